"""Delete only what is retired or omitted, provably ours, and wanted by nobody."""

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import annotated, claim, config_map, crd, deployment, namespace

pytestmark = pytest.mark.clusters_on_demand

ALL = {"apiGroups": ["*"], "resources": ["*"]}


def test_an_object_that_only_copies_our_marks_is_never_pruned(fleet, clusters):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    marks = clusters.a.get("ConfigMap", fleet.at("one"))["metadata"]
    copy = {"name": "copy", "labels": marks["labels"], "annotations": marks["annotations"]}
    clusters.a.create(config_map("copy") | {"metadata": copy}, fleet.name)
    fleet.remove("intents/shop.yaml")
    assert fleet.previewed().changes == ["delete a ConfigMap/one"]
    assert clusters.a.names("ConfigMap", fleet.name) == ["copy"]


def test_an_object_of_an_intent_that_no_decision_retired_is_only_reported(fleet, clusters):
    fleet.intent("shop", config_map("one"), placement={"selector": {}})
    fleet.reconcile()
    stray = clusters.b.get("ConfigMap", fleet.at("one"))
    fleet.remove("intents/shop.yaml")
    fleet.reconcile()
    marks = {key: stray["metadata"][key] for key in ("name", "labels", "annotations")}
    path = f"{clusters.b.path('ConfigMap', fleet.at('one'))}?fieldManager=reconciler/{fleet.name}"
    clusters.b.call("PATCH", path, stray | {"metadata": marks}, "application/apply-patch+yaml")
    fleet.intent("bystander", config_map("two"), on="b")
    run = fleet.previewed()
    assert run.changes == ["create b ConfigMap/two"]
    assert f"ConfigMap {fleet.at('one')} is left behind: no recorded target" in run.stdout


def test_an_object_that_moves_between_intents_is_relabelled(fleet, clusters):
    fleet.intent("old", config_map("one"))
    fleet.reconcile()
    uid = clusters.a.get("ConfigMap", fleet.at("one"))["metadata"]["uid"]
    fleet.remove("intents/old.yaml")
    fleet.intent("new", config_map("one"))
    assert fleet.previewed("--intent", "old").changes == []
    assert fleet.previewed().changes == ["update a ConfigMap/one"]
    live = clusters.a.get("ConfigMap", fleet.at("one"))["metadata"]
    assert (live["uid"], live["labels"]["reconciler/intent"]) == (uid, "new")
    assert list(fleet.status()) == [("new", "a")]


def test_an_object_stays_for_an_intent_that_wants_it_and_has_yet_to_start(fleet, clusters):
    fleet.intent("old", config_map("one"), config_map("two"))
    fleet.reconcile()
    fleet.intent("old", config_map("two"))
    fleet.intent("db", deployment("db"))
    fleet.intent("new", config_map("one"), dependsOn=["db"])
    assert fleet.reconcile().changes == ["create a Deployment/db"]
    assert clusters.a.names("ConfigMap", fleet.name) == ["one", "two"]


def test_what_holds_data_is_left_behind_and_reported_once(fleet, clusters):
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": fleet.name},
        "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}},
    }
    kept = annotated(config_map("kept"), prune="false")
    fleet.intent("shop", claim("data"), volume, crd(f"{fleet.name}.example.com", "Widget"), kept, config_map("gone"))
    fleet.reconcile()
    fleet.remove("intents/shop.yaml")
    run = fleet.previewed()
    assert run.changes == ["delete a ConfigMap/gone"]
    kinds = ["ConfigMap", "CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"]
    assert sorted(p["message"].split()[0] for p in run.problems if p["code"] == "left-behind") == kinds
    assert sorted(found["kind"] for found in fleet.run("status").json["clusters"][0]["leftBehind"]) == kinds
    assert fleet.run().problems == []


def test_what_holds_data_goes_if_it_is_annotated(fleet):
    fleet.intent("shop", annotated(namespace(fleet.name), prune="true"), annotated(claim("data"), prune="true"))
    fleet.reconcile()
    fleet.remove("intents/shop.yaml")
    assert fleet.previewed().changes == [f"delete a Namespace/{fleet.name}", "delete a PersistentVolumeClaim/data"]


def test_an_annotated_namespace_stays_while_anything_in_it_stays(fleet):
    fleet.intent("shop", annotated(namespace(fleet.name), prune="true"), claim("data"))
    fleet.reconcile()
    fleet.remove("intents/shop.yaml")
    run = fleet.previewed()
    assert run.changes == []
    assert f"deleting it would delete PersistentVolumeClaim {fleet.at('data')}" in run.stdout


def test_an_annotated_crd_stays_while_another_intent_uses_it(fleet):
    group = f"{fleet.name}.example.com"
    fleet.intent("operator", annotated(crd(group, "Widget"), prune="true"))
    fleet.intent("user", {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "one"}})
    fleet.reconcile()
    fleet.remove("intents/operator.yaml")
    assert fleet.previewed().changes == []


def test_an_object_made_anew_by_someone_else_survives_our_delete(fleet, clusters, tmp_path):
    fleet.intent("shop", config_map("one"), config_map("two"))
    fleet.reconcile()

    def swap(method, path):
        if method == "DELETE":
            clusters.a.delete("ConfigMap", fleet.at("two"))
            clusters.a.create(config_map("two"), fleet.name)

    fleet.intent("shop", config_map("one"))
    with Interceptor(clusters.a, swap) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        run = fleet.reconcile(ok=False)
        assert (run.codes, run.changes) == (["delete-refused"], [])
        assert fleet.run().changes == []
    assert clusters.a.names("ConfigMap", fleet.name) == ["one", "two"]


def test_a_delete_that_waits_for_a_finalizer_stays_tracked(fleet, clusters):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    clusters.a.patch("ConfigMap", fleet.at("one"), {"metadata": {"finalizers": ["example.com/hold"]}})
    fleet.remove("intents/shop.yaml")
    assert fleet.previewed().changes == ["delete a ConfigMap/one"]
    assert fleet.status()["shop", "a"]["sync"] == "Terminating"
    fleet.assert_idle(clusters)
    clusters.a.patch("ConfigMap", fleet.at("one"), {"metadata": {"finalizers": None}})
    fleet.run()
    assert fleet.status() == {}


def test_a_denied_delete_stays_tracked_and_is_tried_again(fleet, clusters, tmp_path):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    clusters.a.user(fleet.name, ALL | {"verbs": ["get", "list", "patch", "create"]})
    fleet.kubeconfig = clusters.kubeconfig_with(
        tmp_path / "kubeconfig", user={"token": clusters.a.token, "as": fleet.name}
    )
    fleet.remove("intents/shop.yaml")
    assert [error["code"] for error in fleet.reconcile("--cluster", "a", ok=False).errors] == ["delete-refused"]
    assert fleet.status()["shop", "a"]["sync"] == "Failed"
    fleet.kubeconfig = clusters.kubeconfig
    assert fleet.run().changes == ["delete a ConfigMap/one"]


def test_a_kind_is_found_again_after_a_pass_was_killed_before_its_status(fleet, clusters):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    status = fleet.git("--git-dir", str(fleet.origin), "show", "reconciler/state:status/a.yaml")
    fleet.intent("shop", config_map("one"), {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "new"}})
    fleet.reconcile()
    fleet.edit_state("status/a.yaml", status)
    fleet.intent("shop", config_map("one"))
    assert fleet.previewed().changes == ["delete a ServiceAccount/new"]


def test_a_config_map_that_old_pods_still_use_waits_for_them(fleet, clusters):
    def app(version):
        return config_map(version), deployment("web", envFrom=[{"configMapRef": {"name": version}}])

    fleet.intent("shop", *app("v1"))
    fleet.reconcile()
    clusters.a.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, fleet.name)
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "old"},
        "spec": app("v1")[1]["spec"]["template"]["spec"],
    }
    clusters.a.create(pod, fleet.name)
    fleet.intent("shop", *app("v2"))
    assert [c["name"] for c in fleet.reconcile("--dry-run").json["changes"] if c["waitsFor"]] == ["v1"]
    assert fleet.run().changes == ["create a ConfigMap/v2", "update a Deployment/web"]
    clusters.a.delete("Pod", fleet.at("old"))
    assert fleet.previewed().changes == ["delete a ConfigMap/v1"]
