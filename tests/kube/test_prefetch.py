"""LISTs that are sent while a command loads, and the connections that its rounds share."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from reconciler.documents.cache import Cached
from reconciler.kube import prefetch
from reconciler.kube.connections import Connections
from reconciler.kube.connector import Connector
from reconciler.kube.discovery import CONFIG_MAPS
from reconciler.model.spec.cluster import Cluster
from tests.support.clusters import Interceptor
from tests.support.fleet import config_map

CLUSTER = Cluster.parse({"apiVersion": "reconciler/v1", "kind": "Cluster", "metadata": {"name": "a"}})


def listed(connections, namespace, between=lambda: None):
    """As a sync reads: the marker, and then what has a label."""

    async def read():
        for each in connections._prefetches.values():
            await connections._loop._background
            assert each._lists
        between()
        async with connections.api(CLUSTER, "test", 30, lambda: None) as api:
            await api.get(CONFIG_MAPS, namespace, "marker")
            found.extend(item["metadata"]["name"] for item in await api.list(CONFIG_MAPS, "ours", namespace))

    found = []
    connections.run(read())
    return found


@pytest.fixture
def started(clusters, name):
    def start(kubeconfig=clusters.kubeconfig):
        (connections := Connections(Connector(str(kubeconfig), 30))).prefetch(Cached("reads", name), 30)
        return closing(connections)

    clusters.a.namespace(name)
    clusters.a.create(config_map("marker"), name)
    with start() as connections:
        assert listed(connections, name) == []
    return start


@pytest.mark.parametrize(
    ("since", "expected"), [("nothing", []), ("another writer began", ["new"]), ("seconds went by", ["new"])]
)
def test_a_prefetched_list_is_used_once_and_only_while_it_is_fresh(
    started, clusters, name, monkeypatch, since, expected
):
    def between():
        clusters.a.create({**config_map("new"), "metadata": {"name": "new", "labels": {"ours": "yes"}}}, name)
        if since == "another writer began":
            clusters.a.patch("ConfigMap", f"{name}/marker", {"data": {"epoch": "2"}})
        clock.monotonic = lambda: prefetch.MAX_AGE_SECONDS * (since == "seconds went by")

    monkeypatch.setattr(prefetch, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    with started() as connections:
        assert listed(connections, name, between) == expected
        assert listed(connections, name) == ["new"]


def test_nobody_is_asked_to_sign_in_to_a_cluster_that_may_have_left_the_fleet(started, clusters, tmp_path):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(tmp_path / "ran")]}
    with started(clusters.kubeconfig_with(tmp_path / "config", user={"exec": plugin})) as connections:
        assert not connections._prefetches
    assert not (tmp_path / "ran").exists()


def test_the_rounds_of_a_command_share_a_connection(started, clusters, name, tmp_path, monkeypatch):
    accepted, accept = [], Interceptor.get_request
    monkeypatch.setattr(Interceptor, "get_request", lambda server: accepted.append(server) or accept(server))
    with Interceptor(clusters.a) as front:
        with started(clusters.kubeconfig_with(tmp_path / "config", servers={"a": front.url})) as connections:
            assert listed(connections, name) == listed(connections, name) == []
        assert len(accepted) == 1
