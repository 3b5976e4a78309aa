"""What is renamed, scaled to nothing or made anew loses nothing on the way."""

import pytest

from tests.support.fleet import annotated, config_map, crd, deployment, job, service
from tests.support.waiting import until

pytestmark = pytest.mark.clusters_on_demand


@pytest.mark.parametrize("what", ["namespace", "name"])
def test_a_workload_with_a_new_name_or_namespace_is_healthy_before_the_old_one_goes(fleet, clusters, what):
    fleet.intent("web", deployment("web"), config_map("web"))
    fleet.reconcile()
    name, namespace = ("next", fleet.name) if what == "name" else ("web", f"{fleet.name}-next")
    fleet.intent("web", deployment(name), config_map(name), namespace=namespace)
    for preview in (fleet.run("--dry-run", "--offline", repo=fleet.root), fleet.reconcile("--dry-run")):
        assert [c["wait"]["kind"] for c in preview.json["changes"] if c["action"] == "delete"] == ["replacement"] * 2
    assert fleet.run().changes == [f"create a ConfigMap/{name}", f"create a Deployment/{name}"]
    fleet.assert_idle(clusters)
    clusters.a.mark_ready(f"{namespace}/{name}")
    assert fleet.previewed().changes == ["delete a ConfigMap/web", "delete a Deployment/web"]


def test_a_workload_that_nothing_replaces_or_that_holds_its_successors_port_goes_at_once(fleet):
    port = {"ports": [{"containerPort": 80, "hostPort": 80}]}
    fleet.intent("web", deployment("web"), deployment("extra"), deployment("edge", **port))
    fleet.reconcile()
    fleet.intent("web", deployment("web"), deployment("edge", **port))
    assert fleet.previewed().changes == ["delete a Deployment/extra"]
    fleet.intent("web", deployment("web"), deployment("gate", **port))
    assert fleet.previewed().changes == ["create a Deployment/gate", "delete a Deployment/edge"]


def test_dividing_no_replicas_keeps_the_targets_at_zero(fleet, clusters):
    def scale(replicas):
        placement = {"clusters": ["a", "b"], "divide": {}}
        fleet.intent("web", deployment("web"), service("web"), replicas=replicas, placement=placement)
        run = fleet.previewed()
        return run.changes, [target["replicas"] for target in run.decision("web")["targets"]]

    scale(4)
    assert scale(0) == (["update a Deployment/web", "update b Deployment/web"], [0, 0])
    fleet.assert_idle(clusters)
    assert scale(4) == (["update a Deployment/web", "update b Deployment/web"], [2, 2])


def stateful_set(size):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    body = deployment("db") | {"kind": "StatefulSet"}
    body["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    return annotated(body, replace="true")


@pytest.mark.parametrize("expands", [True, False])
def test_a_stateful_sets_claims_grow_with_it_or_are_named(fleet, clusters, expands):
    kube = clusters.a
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": fleet.name}}
    kube.create(head | {"provisioner": "example.com/disk", "allowVolumeExpansion": expands})
    fleet.intent("db", stateful_set("1Gi"))
    fleet.reconcile()
    before = kube.get("StatefulSet", fleet.at("db"))["metadata"]["uid"]
    spec = stateful_set("1Gi")["spec"]["volumeClaimTemplates"][0]["spec"] | {"storageClassName": fleet.name}
    for name in ("data-db-0", "data-db-other-0"):
        kube.create({"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}, fleet.name)
        path = kube.path("PersistentVolumeClaim", fleet.at(name)) + "/status"
        kube.call("PATCH", path, {"status": {"phase": "Bound"}}, "application/merge-patch+json")

    fleet.intent("db", stateful_set("2Gi"))
    run = fleet.previewed(ok=expands)
    sizes = [
        each["spec"]["resources"]["requests"]["storage"] for each in kube.list("PersistentVolumeClaim", fleet.name)
    ]
    is_replaced = kube.get("StatefulSet", fleet.at("db"))["metadata"]["uid"] != before
    if expands:
        assert run.changes == ["replace a StatefulSet/db", "update a PersistentVolumeClaim/data-db-0"]
    else:
        assert "its claims data-db-0 cannot follow" in run.errors[0]["message"]
    assert (sizes, is_replaced) == (["2Gi" if expands else "1Gi", "1Gi"], expands)


def delete_job(kube, name):
    kube.call("DELETE", kube.path("Job", name), {"propagationPolicy": "Background"})


def test_a_finished_job_that_was_deleted_does_not_run_again_after_a_rename(fleet, clusters):
    fleet.intent("first", job("run"))
    fleet.reconcile()
    clusters.a.finish(fleet.at("run"))
    fleet.run()
    delete_job(clusters.a, fleet.at("run"))
    fleet.remove("intents/first.yaml")
    fleet.intent("second", job("run"), renamedFrom="first")
    assert (fleet.previewed().changes, fleet.status()["second", "a"]["health"]) == ([], "Healthy")
    fleet.assert_idle(clusters)


@pytest.mark.parametrize("is_pushed", [True, False])
def test_a_job_gets_its_time_to_live_only_once_its_result_is_kept(fleet, clusters, is_pushed):
    kube, name = clusters.a, fleet.at("run")
    fleet.intent("web", job("run", ttlSecondsAfterFinished=0), annotated(config_map("next"), order="1"))
    fleet.reconcile()
    assert "ttlSecondsAfterFinished" not in kube.get("Job", name)["spec"]
    kube.finish(name, succeeded=False)
    (hook := fleet.origin / "hooks/update").write_text(f"#!/bin/sh\nexit {int(not is_pushed)}\n")
    hook.chmod(0o755)
    assert fleet.run(ok=is_pushed).changes == ["update a Job/run"]
    hook.unlink()
    assert kube.get("Job", name)["spec"]["ttlSecondsAfterFinished"] == 0
    delete_job(kube, name)
    assert (fleet.run().changes, fleet.status()["web", "a"]["health"]) == ([], "Degraded")
    assert "it failed" in fleet.status()["web", "a"]["message"]


@pytest.fixture
def queue(fleet, clusters):
    """A custom resource whose CRD has the status subresource."""
    kind = f"Queue{fleet.name}"
    definition = crd(f"{fleet.name}.example.com", kind)
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    clusters.a.create(definition)
    root = f"/apis/{fleet.name}.example.com/v1"
    until(lambda: clusters.a.call("GET", root))
    return lambda name: {"apiVersion": root.removeprefix("/apis/"), "kind": kind, "metadata": {"name": name}}


def report_on(kube, fleet, body):
    path = (
        f"/apis/{body['apiVersion']}/namespaces/{fleet.name}/{body['kind'].lower()}s/{body['metadata']['name']}/status"
    )
    kube.call(
        "PATCH", path, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "application/merge-patch+json"
    )


def test_a_custom_resource_is_progressing_until_its_controller_has_reported(fleet, clusters, queue):
    fleet.intent("web", queue("one"), annotated(config_map("next"), order="1"))
    fleet.at_minute(0)
    assert clusters.a.names("ConfigMap", fleet.name) == []
    report_on(clusters.a, fleet, queue("one"))
    assert [change.id.name for change in fleet.at_minute(1).changes] == ["next"]

    fleet.intent("web", queue("one"), queue("two"), annotated(config_map("next"), order="1"))
    for minute in (2, 60):  # Another of its kind has shown that a status does come.
        assert fleet.at_minute(minute).state.status_of("web", "a").health == "Progressing"


def test_a_kind_that_never_gets_a_status_is_not_waited_for_long(fleet, queue):
    fleet.intent("web", queue("one"))
    healths = [fleet.at_minute(minute).state.status_of("web", "a").health for minute in (0, 1, 2, 3)]
    assert healths == ["Progressing", "Progressing", "Healthy", "Healthy"]
