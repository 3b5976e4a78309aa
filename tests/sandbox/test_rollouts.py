"""Rollouts, moves and failover, under real controllers and with the time passed in."""

from tests.support.fleet import annotated, claim, deployment
from tests.support.git_server import git
from tests.support.waiting import until


def settle(fleet, minute, holds):
    """Passes at one instant, until the controllers have caught up."""
    return until(lambda: holds(result := fleet.at_minute(minute)) and result, tries=300)


def is_healthy(result):
    decisions = result.state.decisions.items()
    return all(result.state.is_healthy(name, t) and t.phase == "active" for name, d in decisions for t in d.targets)


def images(kube, fleet):
    """All that the cluster has ever been asked to run."""
    return sorted(r["spec"]["template"]["spec"]["containers"][0]["image"] for r in kube.list("ReplicaSet", fleet.name))


def test_a_broken_image_stops_at_the_canary_and_is_rolled_back(fleet, sandbox):
    rollout = {"waves": [{"clusters": ["a"], "soak": "10m"}], "timeout": "5m", "onFailure": "rollback"}
    fleet.intent("web", deployment("web", 2), on="abc", rollout=rollout)
    settle(fleet, 0, lambda result: result.state.decisions["web"].wave.soaks_until)
    assert "wave 1 soaks until 2030-01-01T00:10:00Z" in fleet.run("status", format="text").stdout
    assert fleet.status()["web", "b"]["waitsFor"] == "wave 1 to finish"
    settle(fleet, 10, lambda result: result.state.decisions["web"].last_good)

    fleet.intent("web", deployment("web", 2, image="broken:2"), on="abc", rollout=rollout)
    for mode in ((), ("--offline",)):
        preview = fleet.run("--dry-run", *mode, repo=fleet.root).json["changes"]
        assert [c["waitsFor"] for c in preview] == [None, "wave 1 to finish", "wave 1 to finish"]
    settle(fleet, 20, lambda result: "crash loop" in (result.state.status_of("web", "a").message or ""))
    sandbox.b.patch("Deployment", fleet.at("web"), {"spec": {"replicas": 1}}, by="kubectl-edit")
    assert [(c.cluster, c.cause) for c in fleet.at_minute(24).changes] == [("b", "drift")]
    (problem,) = fleet.at_minute(25).problems
    assert "revision 2 was rolled back to 1" in problem.message and "crash loop" in problem.message
    settle(fleet, 99, is_healthy)
    assert [images(kube, fleet) for kube in (sandbox.a, sandbox.b, sandbox.c)] == [
        ["broken:2", "web:1"],
        ["web:1"],
        ["web:1"],
    ]
    assert sandbox.a.get("Deployment", fleet.at("web"))["spec"]["template"]["spec"]["containers"][0]["image"] == "web:1"
    fleet.assert_idle(sandbox, ok=False)

    story = [state for state in fleet.history("web") if state not in ("Placed", "Applied", "Healthy", "Repaired")]
    assert story == ["Rolling", "Rolling", "RolledOut", "Revised", "Rolling", "Failing", "Halted", "RolledBack"]
    assert "Revision 2 was rolled back to 1" in git(fleet.origin, "show", "reconciler/state:README.md")
    assert "web: rolled back on a (from revision 2)" in fleet.state_log()


def test_a_move_and_a_drain_never_leave_fewer_ready_replicas_than_are_wanted(fleet, sandbox):
    wanted = {"moved": 2, "divided": 6}

    def has_enough(result):
        for name, least in wanted.items():
            found = [kube.get("Deployment", fleet.at(name)) for kube in (sandbox.a, sandbox.b, sandbox.c)]
            ready = sum(min(d["status"].get("readyReplicas", 0), d["spec"]["replicas"]) for d in found if d)
            assert ready >= least, name
        return is_healthy(result) and not any(t.next for d in result.state.decisions.values() for t in d.targets)

    def divide(*weights):
        listed = [{"clusters": [name], "weight": weight} for name, weight in zip("abc", weights, strict=True)]
        fleet.intent(
            "divided", deployment("divided"), replicas=6, placement={"divide": {"weights": listed}, "rebalance": True}
        )

    fleet.intent("moved", deployment("moved", 2), placement={"clusters": ["a"], "count": 1})
    divide(4, 1, 1)
    settle(fleet, 0, is_healthy)
    fleet.intent("moved", deployment("moved", 2), placement={"clusters": ["b", "c"], "count": 1})
    divide(1, 4, 1)
    (host,) = settle(fleet, 1, has_enough).state.decisions["moved"].targets
    fleet.cluster(host.cluster, taints=[{"key": "old", "effect": "NoExecute"}])
    settle(fleet, 2, has_enough)
    assert getattr(sandbox, host.cluster).names("Deployment", fleet.name) == []
    assert sandbox.a.names("Deployment", fleet.name) == ["divided"]


def test_a_stopped_server_is_failed_over_from_and_its_return_leaves_just_the_wanted_targets(fleet, sandbox):
    fleet.cluster("a", labels={"tier": "first"})
    home = {"count": 1, "prefer": [{"match": {"tier": "first"}}]}
    fleet.intent("leaves", deployment("leaves"), placement=home | {"failover": {"after": "5m"}})
    fleet.intent("returns", deployment("returns"), placement=home | {"failover": {"after": "5m", "failback": True}})
    fleet.intent("db", deployment("db"), claim("data"), placement=home | {"failover": {"after": "5m"}})
    fleet.intent("all", deployment("all"), on="abc")
    settle(fleet, 0, is_healthy)
    uids = {d["metadata"]["name"]: d["metadata"]["uid"] for d in sandbox.a.list("Deployment", fleet.name)}

    def where(result):
        return {name: "".join(t.cluster for t in d.staying) for name, d in result.state.decisions.items()}

    sandbox.sandbox.stop_server(sandbox.a.name)
    try:
        assert (
            where(fleet.at_minute(1))
            == where(fleet.at_minute(5))
            == {"leaves": "a", "returns": "a", "db": "a", "all": "abc"}
        )
        assert {target["health"] for (_, cluster), target in fleet.status().items() if cluster == "a"} == {"Unknown"}
        away = fleet.at_minute(6)
        assert where(away)["db"] == "a" and "a" not in where(away)["leaves"] + where(away)["returns"]
        assert "has failed over from a" in fleet.run("status", format="text").stdout
    finally:
        sandbox.sandbox.start_server(sandbox.a.name)
    fleet.at_minute(10)
    back = settle(fleet, 15, is_healthy)
    assert where(back) == where(away) | {"returns": "a"}
    for name in "abc":
        wanted = sorted(intent for intent, clusters in where(back).items() if name in clusters)
        assert getattr(sandbox, name).names("Deployment", fleet.name) == wanted
    assert all(uids[d["metadata"]["name"]] == d["metadata"]["uid"] for d in sandbox.a.list("Deployment", fleet.name))
    assert {"FailedOver", "FailedBack"} <= set(fleet.history("returns"))


def test_pods_that_the_scheduler_cannot_place_fail_over(fleet, sandbox):
    body = deployment("model")
    body["spec"]["template"]["spec"] |= {"nodeSelector": {"pool": "gpu"}, "tolerations": [{"operator": "Exists"}]}
    has_gpu = next(name for name in "abc" if getattr(sandbox, name).name == "us-1")
    fleet.cluster("a", labels={"tier": "first"})
    placement = {"clusters": ["a", has_gpu], "count": 1, "prefer": [{"match": {"tier": "first"}}], "failover": {}}
    fleet.intent("model", body, placement=placement | {"clusters": ["a"]})
    settle(fleet, 0, lambda result: result.state.status_of("model", "a").unschedulable_since)
    fleet.intent("model", body, placement=placement)
    assert [target.cluster for target in fleet.at_minute(1).state.decisions["model"].targets] == ["a"]
    assert [target.cluster for target in settle(fleet, 5, is_healthy).state.decisions["model"].targets] == [has_gpu]


def test_a_stateful_set_that_is_replaced_keeps_its_pods_and_the_claims_that_it_owns(fleet, sandbox):
    def database(**spec):
        body = deployment("db") | {"kind": "StatefulSet"}
        body["spec"] |= spec
        fleet.intent("db", annotated(body, replace="true"))
        fleet.reconcile("--wait=2m")
        return [
            sandbox.a.get(kind, fleet.at(name))["metadata"]["uid"]
            for kind, name in (("StatefulSet", "db"), ("Pod", "db-0"))
        ]

    before, after = database(), database(podManagementPolicy="Parallel")
    assert before[0] != after[0] and before[1] == after[1]
