"""A slow, dead or odd cluster costs only its own targets."""

import json
import socket
import threading

import pytest

from reconciler.sandbox.processes import free_ports
from tests.support.clusters import Interceptor
from tests.support.fleet import config_map, deployment
from tests.support.nodes import node


@pytest.fixture
def running(fleet):
    fleet.intent("shop", config_map("one"), config_map("two"), on="ab")
    fleet.reconcile()
    fleet.intent("shop", config_map("one", key="new"), on="ab")
    return fleet


def only_b_goes_ahead(fleet, *arguments):
    run = fleet.reconcile(*arguments, ok=False)
    assert run.changes == ["delete b ConfigMap/two", "update b ConfigMap/one"]
    assert [(error["code"], error["cluster"]) for error in run.errors] == [("unreachable", "a")]
    status = fleet.status()
    assert [(status["shop", c]["sync"], status["shop", c]["health"]) for c in "ab"] == [
        ("Pending", "Unknown"),
        ("Applied", "Healthy"),
    ]
    return run.errors[0]["message"]


def test_a_dead_cluster_is_unknown_commits_once_and_catches_up(running, clusters, tmp_path):
    nowhere = f"https://127.0.0.1:{free_ports(1)[0]}"
    running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": nowhere})
    assert "Connection refused" in only_b_goes_ahead(running)
    running.assert_idle(clusters, ok=False)
    running.kubeconfig = clusters.kubeconfig
    assert running.run().changes == ["delete a ConfigMap/two", "update a ConfigMap/one"]


def test_a_cluster_that_never_answers_meets_its_deadline(running, clusters, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"https://127.0.0.1:{silent.getsockname()[1]}"
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": address})
        assert "no answer in 2s" in only_b_goes_ahead(running, "--timeout", "2s")


def test_a_whole_sync_has_a_deadline_besides_that_of_each_request(fleet, clusters, tmp_path, monkeypatch):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    monkeypatch.setattr("reconciler.sync.cluster.DEADLINES_A_SYNC", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"https://127.0.0.1:{silent.getsockname()[1]}"
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": address})
        (error,) = fleet.run("--cluster", "a", "--timeout", "10s", ok=False).errors
    assert "the sync did not finish in 0.1s" in error["message"]


@pytest.mark.parametrize("answer", [(200, b"<html>Sign in</html>"), (200, b'{"data": 7}'), (502, b""), (302, b"")])
def test_a_server_that_is_not_kubernetes_fails_alone(running, clusters, tmp_path, answer):
    with Interceptor(clusters.a, lambda method, path: answer) as proxy:
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        only_b_goes_ahead(running)


def test_a_missing_context_fails_alone(running):
    running.cluster("a", connection={"context": "bb"})
    assert 'no context "bb". Did you mean "b"?' in only_b_goes_ahead(running)


def test_one_cluster_finishes_while_another_is_stuck(running, clusters, tmp_path):
    b_is_done, waits = threading.Event(), []
    with (
        Interceptor(clusters.a, lambda method, path: waits.append(b_is_done.wait(20))) as a,
        Interceptor(clusters.b, lambda method, path: b_is_done.set() if method == "DELETE" else None) as b,
    ):
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": a.url, "b": b.url})
        assert len(running.reconcile().changes) == 4
    assert all(waits)


def test_a_cluster_that_dies_part_way_still_reports_what_was_done(running, clusters, tmp_path):
    with Interceptor(clusters.a, lambda method, path: (200, b"") if method == "DELETE" else None) as proxy:
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert "update a ConfigMap/one" in running.reconcile(ok=False).changes


def test_a_fact_of_the_wrong_type_is_not_recorded_and_stops_no_push(running, clusters, tmp_path):
    odd = {"metadata": {"name": 7, "namespace": running.name}, "spec": {"hard": {"pods": "5"}}}

    def answer(method, path):
        items = {"/api/v1/nodes": [node("one")], "/api/v1/resourcequotas": [odd]}.get(path.partition("?")[0])
        return items and (200, json.dumps({"metadata": {}, "items": items}).encode())

    running.intent("web", deployment("web"))
    with Interceptor(clusters.a, answer) as proxy:
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert "update b ConfigMap/one" in running.reconcile(ok=None).changes
    assert "quotas" not in running.state_log()
