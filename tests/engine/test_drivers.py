"""What the command and the controller must both do, as they run on one step."""

import shutil
from contextlib import closing

import pytest

from reconciler.engine.shard import Shard
from tests.support.clusters import Interceptor
from tests.support.drivers import driver_of
from tests.support.fleet import STATE, config_map, deployment
from tests.support.git_server import git
from tests.support.waiting import until

WITH_SHARDS = pytest.mark.parametrize("driver", ["command", "controller", "shards"], indirect=True)


@pytest.fixture
def slow(fleet, clusters, tmp_path):
    """Stands before cluster a."""
    with Interceptor(clusters.a) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        yield proxy


def codes(driver):
    return {problem["code"] for problem in driver.problems}


def deletes(requests):
    return [request for request in requests if request[1] == "delete"]


@WITH_SHARDS
def test_another_folder_of_the_repository_deletes_nothing(fleet, clusters, driver):
    fleet.intent("web", config_map("web"), on="abc")
    (fleet.root / "prod").mkdir()
    for part in ("clusters", "intents", "reconciler.yaml"):
        shutil.move(fleet.root / part, fleet.root / "prod")
    shutil.copytree(fleet.root / "prod", fleet.root / "staging")
    fleet.intent("web", config_map("trial"), on="abc")
    (fleet.root / "intents/web.yaml").rename(fleet.root / "staging/intents/web.yaml")
    fleet.reconcile("--path=prod")
    refs, driver.flags = fleet.refs(), ["--path=staging"]
    with clusters.audit() as requests:
        driver.run()
    assert "wrong-source" in codes(driver)
    assert ([r for r in requests.writes if "/leases" not in r[2] and "/events" not in r[2]], fleet.refs()) == ([], refs)
    assert [kube.names("ConfigMap", fleet.name) for kube in clusters.all] == [["web"]] * 3


@WITH_SHARDS
def test_a_cluster_that_comes_back_is_not_trusted_for_what_it_once_ran(fleet, clusters, driver, slow):
    def move(to):
        fleet.intent("web", config_map("web"), on=to)
        fleet.push()

    move("a")
    driver.run()
    fleet.remove("clusters/a.yaml")
    move("b")
    driver.run()
    clusters.a.wipe(fleet.name)
    with slow.paused():
        fleet.cluster("a")
        for _ in range(2):  # The second commit makes it decide again.
            move("a")
            driver.run(but="a")
        assert clusters.b.names("ConfigMap", fleet.name) == ["web"]
    driver.run()
    assert [kube.names("ConfigMap", fleet.name) for kube in (clusters.a, clusters.b)] == [["web"], []]


@WITH_SHARDS
@pytest.mark.parametrize("removed", ["the intent", "an object"])
def test_a_removal_that_is_reverted_while_its_cluster_is_slow_deletes_nothing(fleet, clusters, driver, slow, removed):
    fleet.intent("web", config_map("web"), config_map("more"))
    fleet.push()
    driver.run()
    with clusters.audit() as requests:
        with slow.paused():
            fleet.remove("intents/web.yaml") if removed == "the intent" else fleet.intent("web", config_map("web"))
            fleet.push()
            driver.begin()
            assert slow.kept_waiting.wait(60)
            fleet.git("revert", "--no-edit", "HEAD")
            fleet.push()
            driver.run(but="a")
        driver.run()
    assert (deletes(requests), clusters.a.names("ConfigMap", fleet.name)) == ([], ["more", "web"])


@pytest.mark.parametrize("kind", ["command", "shard"])
def test_a_gate_that_is_stuck_keeps_no_other_shut(fleet, clusters, kind):
    """The clusters of the shard that is down are never looked at, so a soak there cannot end."""
    ours, theirs = ([name for i in range(99) if Shard(n, 2).has(name := f"s{i}")] for n in range(2))
    for name, kube in zip((ours[0], ours[1], theirs[0]), clusters.all, strict=True):
        fleet.remove(f"clusters/{kube.name}.yaml")
        fleet.cluster(name, connection={"context": kube.name})

    def release(intent, first, soak, key):
        rollout = {"waves": [{"clusters": [first], "soak": soak}]}
        fleet.intent(intent, config_map(intent, key=key), on=(first, ours[1]), rollout=rollout)

    release("stuck", theirs[0], "1m", "new")
    fleet.at_minute(-(10**7))
    release("web", ours[0], "2s", "new")
    fleet.push()
    with closing(driver_of("command" if kind == "command" else "controller", fleet)) as driver:
        if kind == "command":
            driver.flags = [f"--cluster={ours[0]}", f"--cluster={ours[1]}", "--intent=web", "--wait=1m"]
        else:
            driver.flags = [f"--lease=default/{fleet.name}", "--shard=pod-0/2"]
        driver.begin(is_awaited=False)
        until(lambda: clusters.b.get("ConfigMap", fleet.at("web")))
    assert clusters.b.names("ConfigMap", fleet.name) == ["web"]


@WITH_SHARDS
def test_nothing_is_deleted_on_a_recovered_state_until_the_next_commit(fleet, clusters, driver):
    assert [Shard(0, 5).has(name) for name in "abc"] == [True, False, True] and Shard(4, 5).has("b")
    fleet.intent("web", config_map("web"), config_map("old"), on="abc")
    fleet.reconcile()
    git(fleet.origin, "branch", "--delete", "--force", STATE)
    fleet.intent("web", config_map("web", key="new"), on="abc")
    fleet.push()
    with clusters.audit() as requests:
        driver.run()
    assert deletes(requests) == []
    assert {"state-recovered", "prune-waits"} <= codes(driver)
    assert [kube.get("ConfigMap", fleet.at("web"))["data"]["key"] for kube in clusters.all] == ["new"] * 3

    fleet.push()
    driver.run()
    assert [kube.names("ConfigMap", fleet.name) for kube in clusters.all] == [["web"]] * 3


def test_a_move_waits_for_the_new_copy(fleet, clusters, driver):
    for cluster in "ab":
        fleet.intent("web", deployment("web"), on=cluster)
        fleet.push()
        driver.run()
        assert clusters.a.names("Deployment", fleet.name) == ["web"]
        getattr(clusters, cluster).mark_ready(fleet.at("web"))
    until(lambda: driver.run() or not clusters.a.names("Deployment", fleet.name), tries=20)
