"""Watches, against a real server."""

import asyncio

import pytest
import yaml

from reconciler.kube.api import Api, connect
from reconciler.kube.discovery import CONFIG_MAPS, Resource
from reconciler.kube.errors import LeaseLost
from reconciler.kube.informer import Informer
from reconciler.kube.kubeconfig import Kubeconfig
from reconciler.kube.transport import Transport
from tests.support.fleet import config_map, crd
from tests.support.waiting import until


def credentials(clusters):
    return Kubeconfig(str(clusters.kubeconfig)).credentials("a")


def test_an_expired_watch_lists_again_and_tells_what_it_missed(clusters, name):
    kube = clusters.a
    things = Resource(f"{name}.test/v1", f"Thing{name}", f"thing{name}s", namespaced=False)
    kube.create(crd(f"{name}.test", things.kind, scope="Cluster"))
    until(lambda: kube.send("GET", things.path())[0] == 200)

    def make(thing, size=1):
        body = {"apiVersion": things.api_version, "kind": things.kind, "metadata": {"name": thing}, "x": "x" * size}
        kube.call("POST", things.path(), body)

    make("old")

    async def scenario():
        told = asyncio.Queue()
        async with connect(credentials(clusters), "test", 30) as api:
            informer = Informer(
                api, things, {}, "", lambda live: told.put_nowait(live["metadata"]["name"]), pytest.fail
            )
            await informer.ensure()
            informer._version = "1"  # The watch has yet to start, and the server knows nothing this old of the kind.
            kube.call("DELETE", things.path(name="old"))
            make("new")
            assert {await told.get(), await told.get()} == {"old", "new"}
            make("big", 900_000)
            assert await told.get() == "big"
            informer.close()
        return sorted(identity.name for identity in informer.items)

    with clusters.audit() as requests:
        assert asyncio.run(scenario()) == ["big", "new"]
    assert [verb for _, verb, _ in requests] == ["list", "watch", "list", "watch"]


def test_watches_do_not_use_up_the_connections(clusters):
    async def scenario():
        async with connect(credentials(clusters), "test", 30) as api:
            watches = [api.watch(CONFIG_MAPS, {}, "kube-system", "0", 60) for _ in range(110)]
            await asyncio.gather(*map(anext, watches))
            found = await api.list(CONFIG_MAPS, namespace="kube-system")
            await asyncio.gather(*(watch.aclose() for watch in watches))
            return found

    assert asyncio.run(scenario())


def test_a_write_is_not_sent_once_the_right_to_has_run_out(clusters):
    async def scenario():
        async with Transport(credentials(clusters), 30, may_write=lambda: False) as transport:
            await Api(transport, "test").create(
                CONFIG_MAPS, config_map("late") | {"metadata": {"name": "late", "namespace": "default"}}
            )

    with clusters.audit() as requests, pytest.raises(LeaseLost):
        asyncio.run(scenario())
    assert requests == []


def test_a_watch_that_is_forbidden_is_a_warning(clusters, name, tmp_path, caplog):
    clusters.a.user(name, {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]})
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", user=config["users"][0]["user"] | {"as": name})

    async def scenario():
        async with connect(Kubeconfig(str(kubeconfig)).credentials("a"), "test", 30) as api:
            broken = asyncio.Event()
            await Informer(api, CONFIG_MAPS, {}, name, pytest.fail, broken.set).ensure()
            await broken.wait()

    asyncio.run(scenario())
    assert "changes to configmaps are seen late" in caplog.text
