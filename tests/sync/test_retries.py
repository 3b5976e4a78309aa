"""A failed Job runs again for a later attempt, and nothing that has run does so for a rollback."""

from datetime import timedelta

import pytest

from reconciler.engine.reconcile import reconcile
from reconciler.engine.request import Request
from reconciler.git.repository import Address
from tests.support.fleet import annotated, config_map, deployment, job, marked

pytestmark = pytest.mark.clusters_on_demand


def migration(version, name="migrate", **spec):
    return annotated(job(name, f"migrate:{version}", **spec), order="-1", replace="true")


def release(fleet, version, *jobs, ok=True, **rollout):
    fleet.intent("shop", config_map("app", version=str(version)), *jobs, **{"rollout": rollout} if rollout else {})
    return fleet.reconcile(ok=ok)


def waited(fleet):
    """The problems of a pass that must not wait."""
    request = Request(Address(fleet.url), str(fleet.kubeconfig), wait=timedelta(hours=1), sleep=pytest.fail)
    return " ".join(f"{problem.code}: {problem.message}" for problem in reconcile(request).problems)


@pytest.mark.parametrize("fate", ["stays", "is deleted", "has a time to live"])
def test_a_failed_job_fails_the_rollout_at_once_and_each_attempt_runs_it_once_more(fleet, clusters, fate):
    body = annotated(job("migrate", **{"ttlSecondsAfterFinished": 600} if "time" in fate else {}), order="-1")
    done = annotated(job("seed"), order="-2")
    release(fleet, 1, done, body, timeout="1h")
    clusters.a.finish(fleet.at("seed"))
    for attempt in (2, 3):
        fleet.run()
        clusters.a.finish(fleet.at("migrate"), succeeded=False)
        assert "rollout-failed: revision" in (said := waited(fleet)) and "raise rollout.attempt" in said
        if fate != "stays":
            clusters.a.call("DELETE", clusters.a.path("Job", fleet.at("migrate")), {"propagationPolicy": "Background"})
        assert fleet.run(ok=False).changes == []
        fleet.intent("shop", config_map("app", version="1"), done, body, rollout={"attempt": attempt})
        offline = fleet.run("--dry-run", "--offline", repo=fleet.root).changes
        assert "replace a Job/migrate" in offline and "replace a Job/seed" not in offline
        assert fleet.reconcile().changes == [f"{'replace' if fate == 'stays' else 'create'} a Job/migrate"]
    clusters.a.finish(fleet.at("migrate"))
    assert "create a ConfigMap/app" in fleet.run().changes
    assert release(fleet, 1, done, body, attempt=4).changes == []
    fleet.assert_idle(clusters)


def test_wait_ends_when_all_that_is_left_depends_on_a_failed_job(fleet, clusters):
    fleet.intent("web", deployment("web"), dependsOn=["shop"])
    release(fleet, 1, migration(1))
    clusters.a.finish(fleet.at("migrate"), succeeded=False)
    assert "it waits for shop to be healthy" in (said := waited(fleet)) and "raise rollout.attempt" in said


def test_an_attempt_is_a_change_that_a_freeze_holds(fleet, clusters):
    release(fleet, 1, migration(1))
    clusters.a.finish(fleet.at("migrate"), succeeded=False)
    fleet.run()
    fleet.document("policies/freeze.yaml", "Freeze", "all")
    assert release(fleet, 1, migration(1), attempt=2).changes == []
    fleet.remove("policies/freeze.yaml")
    assert fleet.reconcile().changes == ["replace a Job/migrate"]


def argo_hook(version):
    return marked(job("migrate", f"migrate:{version}"), {"argocd.argoproj.io/hook": "PreSync"})


def helm_hook(version):
    return marked(job("migrate", f"migrate:{version}"), {"helm.sh/hook": "pre-install,pre-upgrade"})


def named(version):
    return migration(version, f"migrate-{version}")


@pytest.mark.parametrize(
    ("make", "succeeds", "on_failure"),
    [
        *((make, succeeds, "rollback") for make in (migration, named, argo_hook) for succeeds in (True, False)),
        *((make, True, "halt") for make in (migration, argo_hook, helm_hook)),
    ],
)
def test_a_rollback_does_not_run_the_old_migration(fleet, clusters, make, succeeds, on_failure):
    def push(version):
        web = deployment("web", image=f"web:{version}")
        fleet.intent("shop", web, make(version), rollout={"onFailure": on_failure})

    def started(result):
        return [c.id.name for c in result.changes if c.id.type.kind == "Job" and c.action != "delete"]

    for version in (1, 2):
        push(version)
        (name,) = started(fleet.at_minute(version))
        clusters.a.finish(fleet.at(name), succeeded=version == 1 or succeeds)
        fleet.at_minute(version)
        if version == 1:
            clusters.a.mark_ready(fleet.at("web"))
            assert fleet.at_minute(1).state.decisions["shop"].last_good
    assert started(result := fleet.at_minute(20)) == [] and result.state.decisions["shop"].failed
    if on_failure == "halt":
        push(1)
        assert started(fleet.at_minute(21, dry_run=True, offline=True)) == started(fleet.at_minute(21)) == []
    clusters.a.mark_ready(fleet.at("web"))
    assert (
        clusters.a.get("Deployment", fleet.at("web"))["spec"]["template"]["spec"]["containers"][0]["image"] == "web:1"
    )
    assert started(fleet.at_minute(22)) == []
    assert [fleet.status()["shop", "a"][key] for key in ("sync", "health")] == ["Applied", "Healthy"]
    push(3)
    assert len(started(fleet.at_minute(23))) == 1


def test_a_rollback_runs_its_rollback_hooks(fleet, clusters):
    undo = marked(job("undo"), {"helm.sh/hook": "pre-rollback"})
    for version in (1, 2):
        fleet.intent("shop", deployment("web", image=f"web:{version}"), undo, rollout={"onFailure": "rollback"})
        fleet.at_minute(version)
        if version == 1:
            clusters.a.mark_ready(fleet.at("web"))
            fleet.at_minute(1)
    assert [change.id.name for change in fleet.at_minute(20).changes] == ["undo"]


CHART = """
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:{{ .Values.version }}"}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: "{{ randAlpha 9 }}", upgraded: "{{ .Release.IsUpgrade }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {extra: "{{ .Values.extra }}"}
"""


@pytest.fixture
def chart(fleet, clusters, tools):
    """Version 1 of a chart that reads its release runs on a and then b. Gives the function that edits it."""

    def write(version, rollout=None, **spec):
        rollout = {"waves": [{"clusters": ["a"]}], **(rollout or {})}
        fleet.intent("shop", source=fleet.chart(CHART), values={"version": version}, on="ab", rollout=rollout, **spec)

    write("1")
    for kube in (clusters.a, clusters.b):
        fleet.reconcile()
        kube.finish(fleet.at("migrate-1"))
    fleet.run("--wait=1m")
    return write


def jobs(run):
    return [change for change in run.changes if "Job" in change and not change.startswith("delete")]


def test_a_revert_after_two_attempts_runs_no_migration_of_a_chart_that_reads_its_release(fleet, clusters, chart):
    for attempt in (1, 2):
        chart("2", {"attempt": attempt})
        assert len(jobs(fleet.run("--dry-run", "--offline", repo=fleet.root))) == 2
        (started,) = jobs(fleet.reconcile())
        clusters.a.finish(fleet.at(started.rpartition("/")[2]), succeeded=False)
        assert "rollout-failed" in fleet.run(ok=False).codes
    fleet.document("policies/freeze.yaml", "Freeze", "all")
    chart("1", {"attempt": 2})
    assert jobs(fleet.reconcile("--wait=1m")) == []


def test_an_override_for_one_cluster_upgrades_a_chart_with_a_secret_on_no_other(fleet, chart):
    chart("1", overrides=[{"clusters": ["b"], "values": {"extra": "x"}}])
    assert fleet.reconcile().changes == ["create b Job/migrate-2"]


def test_a_rollback_from_a_hook_that_failed_after_the_objects_runs_its_rollback_hooks(fleet, clusters):
    hooks = [
        marked(job(name), {"helm.sh/hook": phase})
        for name, phase in (("undo", "pre-rollback"), ("warm", "post-upgrade"))
    ]
    for version in (1, 2):
        release(fleet, version, *hooks, onFailure="rollback")
    clusters.a.finish(fleet.at("warm"), succeeded=False)
    assert fleet.run(ok=False).changes == ["create a Job/undo"]
