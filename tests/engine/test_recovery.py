"""A lost state branch, and a rewritten source branch."""

from contextlib import closing

from reconciler.engine.clusters import sync_all
from reconciler.engine.request import Request
from reconciler.engine.step import Reconciler, StepInput
from reconciler.git.repository import Address
from reconciler.model.results.result import Scope
from reconciler.sync.cluster import Mode, SyncOptions
from tests.support.fleet import STATE, config_map, deployment, job
from tests.support.git_server import git

CANARY = {"waves": [{"clusters": ["a"]}], "timeout": "5m", "onFailure": "rollback"}


def lose_state(fleet):
    git(fleet.origin, "branch", "--delete", "--force", STATE)


def test_deleting_the_state_branch_changes_nothing_on_any_cluster(fleet, clusters):
    for name in "bc":
        fleet.cluster(name, taints=[{"key": "later", "effect": "NoSchedule"}])
    fleet.intent("one", config_map("one"), placement={"count": 1, "prefer": [{"match": {"env": "new"}}]})
    fleet.intent("shares", deployment("shares"), replicas=4, placement={"divide": {}})
    fleet.intent("once", job("once", ttlSecondsAfterFinished=0))
    fleet.intent("web", config_map("web"), on="ab", rollout=CANARY)
    fleet.at_minute(0)
    clusters.a.finish(fleet.at("once"))
    for name in "bc":
        fleet.cluster(name, labels={"env": "new"})
    fleet.intent("web", config_map("web"), deployment("never-ready"), on="ab", rollout=CANARY)
    fleet.at_minute(1)
    clusters.a.delete("Job", fleet.at("once"))
    assert fleet.at_minute(9).state.decisions["web"].failed
    before = fleet.run(ok=False).json["decisions"]

    lose_state(fleet)
    with clusters.audit() as requests:
        preview, run = fleet.run("--dry-run", ok=False), fleet.run(ok=False)
    assert (run.codes, preview.changes, requests.writes) == (["rollout-failed", "state-recovered"], [], [])
    assert run.json["decisions"] == before and fleet.state_log().count("Recover at") == 1
    fleet.assert_idle(clusters, ok=False)


def test_the_pass_that_recovers_deletes_nothing_and_the_next_does(fleet, clusters):
    fleet.intent("old", config_map("old"))
    fleet.intent("web", config_map("web"), config_map("extra"), on="abc")
    fleet.reconcile()
    lose_state(fleet)
    fleet.remove("intents/old.yaml")
    fleet.intent("web", config_map("web"), on="abc")
    assert fleet.reconcile().changes == []
    assert len(fleet.run().changes) == 4


def test_recovery_waits_for_a_cluster_that_cannot_be_seen_unless_it_is_asked_for(fleet, clusters, tmp_path):
    fleet.intent("web", config_map("web"), on="ab")
    fleet.reconcile()
    lose_state(fleet)
    fleet.cluster("b", connection={"context": "absent"})
    assert fleet.reconcile(ok=False).codes == ["state-lost", "unreachable"] and not fleet.has_state
    assert fleet.run("--recover", ok=False).codes == ["state-recovered", "unreachable"]


def test_a_state_branch_that_was_wound_back_is_mended_on_request(fleet, clusters):
    fleet.intent("web", config_map("web"))
    fleet.reconcile()
    early = git(fleet.origin, "rev-parse", STATE)
    for value in "23":
        fleet.intent("web", config_map("web", key=value))
        fleet.reconcile()
    git(fleet.origin, "branch", "--force", STATE, early)
    assert fleet.run(ok=False).codes == ["superseded"]
    assert fleet.run("--recover").decision("web")["revision"] == 3
    fleet.assert_idle(clusters)


def test_a_force_push_changes_nothing_and_moves_the_pins_to_commits_that_exist(fleet, clusters):
    fleet.intent("web", config_map("web"))
    fleet.reconcile()
    fleet.git("commit", "--quiet", "--amend", "--message", "Rewritten")
    tip = fleet.push()
    run = fleet.run()
    assert (run.codes, run.changes, run.decision("web")["revision"]) == (["source-rewritten"], [], 1)
    decision = fleet.state("decisions/web.yaml")
    assert decision["targets"][0]["commit"] == decision["lastGood"]["commit"] == tip
    fleet.assert_idle(clusters)


def test_a_sync_that_lands_after_a_controllers_recovery_does_not_lock_it_out(fleet, clusters):
    def sync(step):
        options = SyncOptions(Mode.APPLY, Scope(), request.now(), 30)
        with request.connected() as connections:
            return [p.code for report in sync_all(step.assignments, options, connections) for p in report.problems]

    def decide(value):
        fleet.intent("web", config_map("web", key=value))
        fleet.push()
        return reconciler.step(StepInput(fetch=True))

    request = Request(Address(fleet.url), str(fleet.kubeconfig), is_continuous=True)
    with closing(Reconciler(request)) as reconciler:
        sync(decide("1"))
        decide("2")
        under_way = decide("3")
        lose_state(fleet)
        recovery = reconciler.step(StepInput(fetch=True))
        assert [problem.code for problem in recovery.problems] == ["state-recovered"]
        assert "superseded" not in (*sync(under_way), *sync(decide("4")))
    assert clusters.a.get("ConfigMap", fleet.at("web"))["data"] == {"key": "4"}
