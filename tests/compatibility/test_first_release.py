"""What the first release itself has applied goes on under this one, with nothing restarted or run again."""

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import STATE, config_map, deployment, job, marked, secret
from tests.support.git_server import git
from tests.sync.test_hooks import VERSION, argo, helm_hook

pytestmark = [pytest.mark.usefixtures("tools"), pytest.mark.clusters_on_demand]

ASKED = '{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }} {{ .Release.IsUpgrade }}'


def versions(fleet, kube):
    found = (each for kind in ("Deployment", "Job", "ConfigMap", "Secret") for each in kube.list(kind, fleet.name))
    return {(each["metadata"]["uid"], each["metadata"]["resourceVersion"]) for each in found}


def shop(fleet, version="1", **spec):
    web = deployment("web", env=[{"name": "ASKED", "value": ASKED}])
    web["spec"]["template"]["metadata"]["annotations"] = {"checksum/login": "{{ randAlphaNum 8 | sha256sum }}"}
    hooks = (
        helm_hook(job("seed"), "pre-install", deleted="hook-succeeded"),
        helm_hook(job("migrate"), "pre-install,pre-upgrade", weight=1),
        helm_hook(job("warm", ttlSecondsAfterFinished=60), "post-install,post-upgrade"),
        helm_hook(job("backup"), "pre-delete"),
    )
    source = fleet.chart([VERSION, web, secret("login", password="{{ randAlphaNum 16 }}"), *hooks])
    fleet.intent("shop", source=source, values={"version": version}, **spec)


def test_a_chart_with_hooks_keeps_its_pin_until_its_next_revision(fleet, clusters, released, driver):
    shop(fleet)
    for name in ("seed", "migrate"):
        released()
        clusters.a.finish(fleet.at(name))
    released()
    clusters.a.mark_ready(fleet.at("web"))
    released()
    clusters.a.finish(fleet.at("warm"))
    released()
    clusters.a.call("DELETE", clusters.a.path("Job", fleet.at("warm")), {"propagationPolicy": "Background"})
    released()
    before = versions(fleet, clusters.a)

    driver.run()
    driver.stop()
    run = fleet.run()
    assert (versions(fleet, clusters.a), run.codes) == (before, ["capabilities-changed"])
    assert (run.decision("shop")["revision"], fleet.status()["shop", "a"]["health"]) == (1, "Healthy")
    fleet.assert_idle(clusters)

    password = clusters.a.get("Secret", fleet.at("login"))["data"]
    shop(fleet, "2")
    assert fleet.reconcile().changes == ["replace a Job/migrate"]
    clusters.a.finish(fleet.at("migrate"))
    run = fleet.run()
    assert (run.changes, run.codes) == (["create a Job/warm", "update a ConfigMap/app", "update a Deployment/web"], [])
    (container,) = clusters.a.get("Deployment", fleet.at("web"))["spec"]["template"]["spec"]["containers"]
    assert (container["env"][0]["value"], clusters.a.get("Secret", fleet.at("login"))["data"]) == (
        "true true",
        password,
    )


def test_an_install_that_is_halfway_through_its_hooks_goes_on_from_there(fleet, clusters, released):
    shop(fleet)
    released()
    clusters.a.finish(fleet.at("seed"))
    assert released().changes == ["create a Job/migrate"]
    assert [change for change in fleet.run().changes if not change.startswith("delete")] == []
    clusters.a.finish(fleet.at("migrate"))
    created = [change for change in fleet.run().changes if not change.startswith("delete")]
    assert created == [f"create a {each}" for each in ("ConfigMap/app", "Deployment/web", "Job/warm", "Secret/login")]


def test_jobs_that_it_ran_as_plain_objects_do_not_run_again_as_hooks(fleet, clusters, released):
    jobs = [argo(job(name.lower()), hook=name) for name in ("PreSync", "PostSync", "PostDelete", "SyncFail")]
    fleet.intent("shop", marked(config_map("app"), {"argocd.argoproj.io/sync-wave": "2"}), *jobs)
    released()
    for each in jobs:
        clusters.a.finish(fleet.at(each["metadata"]["name"]))
    released()
    before = versions(fleet, clusters.a)
    assert (fleet.run().changes, versions(fleet, clusters.a)) == ([], before)
    assert fleet.status()["shop", "a"]["health"] == "Healthy"


def test_a_divided_job_keeps_its_completions(fleet, clusters, released):
    fleet.intent("batch", job("work", completions=20), replicas=4, placement={"clusters": ["a", "b"], "divide": {}})
    released()
    run = fleet.run()
    assert (run.changes, run.codes) == ([], [])
    assert [kube.get("Job", fleet.at("work"))["spec"]["completions"] for kube in (clusters.a, clusters.b)] == [20, 20]


def markers(fleet, kube):
    found = {
        space: kube.get("ConfigMap", f"{space}-system/reconciler-{fleet.name}") for space in ("kube", "reconciler")
    }
    return {space: live for space, live in found.items() if live}


def test_its_marker_moves_out_of_kube_system_whole(fleet, clusters, released, driver):
    fleet.intent("shop", job("seed"), secret("login", password="x"))
    released()
    clusters.a.finish(fleet.at("seed"))
    released()
    clusters.a.call("DELETE", clusters.a.path("Job", fleet.at("seed")), {"propagationPolicy": "Background"})
    old = markers(fleet, clusters.a)["kube"]
    assert fleet.run("--dry-run").changes == []
    assert list(markers(fleet, clusters.a)) == ["kube"]

    driver.run()
    driver.close()
    ((where, new),) = markers(fleet, clusters.a).items()
    # The decisions have gained their pods, and so a new epoch.
    changed = {key for key, _ in old["data"].items() - new["data"].items()}
    assert (where, changed, int(new["data"]["epoch"])) == ("reconciler", {"epoch"}, int(old["data"]["epoch"]) + 1)
    git(fleet.origin, "branch", "--delete", "--force", STATE)
    run = fleet.run()
    assert (run.changes, run.codes, clusters.a.names("Job", fleet.name)) == ([], ["state-recovered"], [])


def test_its_marker_goes_on_working_where_it_may_not_be_moved(fleet, clusters, released, tmp_path):
    fleet.intent("shop", config_map("one"))
    released()

    def deny(method, path):
        return (403, b'{"message": "forbidden"}') if "/reconciler-system/" in path else None

    with Interceptor(clusters.a, deny) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        fleet.intent("shop", config_map("two"))
        assert fleet.reconcile().changes == ["create a ConfigMap/two", "delete a ConfigMap/one"]
    assert markers(fleet, clusters.a)["kube"]["data"]["epoch"] == str(fleet.state("fleet.yaml")["epoch"])
