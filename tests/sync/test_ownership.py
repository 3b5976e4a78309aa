"""One owner an object."""

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import GitFleet, config_map, crd, namespace

pytestmark = pytest.mark.clusters_on_demand


def test_an_object_that_someone_else_made_is_refused(fleet, clusters):
    clusters.a.namespace(fleet.name)
    clusters.a.create(config_map("one", key="theirs"), fleet.name)
    fleet.intent("shop", config_map("one"), config_map("two"))
    run = fleet.previewed(ok=False)
    assert (run.codes, run.changes) == (["not-ours"], [])
    fleet.remove("intents/shop.yaml")
    assert fleet.previewed().changes == []
    assert clusters.a.get("ConfigMap", fleet.at("one"))["data"] == {"key": "theirs"}


def test_copied_labels_do_not_make_an_object_ours_but_a_restore_from_a_backup_does(fleet, clusters):
    fleet.intent("shop", config_map("restored"))
    fleet.reconcile()
    live = clusters.a.get("ConfigMap", fleet.at("restored"))
    clusters.a.delete("ConfigMap", fleet.at("restored"))
    kept = {key: live["metadata"][key] for key in ("name", "labels", "annotations")}
    clusters.a.create(live | {"metadata": kept}, fleet.name)
    fleet.run()
    theirs = clusters.a.create(live | {"metadata": {"name": "theirs", "labels": kept["labels"]}}, fleet.name)
    fleet.intent("shop", config_map("restored"), config_map("theirs"))
    assert [each["code"] for each in fleet.reconcile(ok=False).errors] == ["not-ours"]
    assert clusters.a.get("ConfigMap", fleet.at("theirs")) == theirs


def test_an_object_that_appears_just_before_our_create_is_not_taken_over(fleet, clusters, tmp_path):
    def get_there_first(method, path):
        if method == "PATCH" and "/configmaps/one" in path:
            clusters.a.create(config_map("one", key="theirs"), fleet.name)

    fleet.intent("shop", config_map("one"))
    with Interceptor(clusters.a, get_there_first) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert fleet.reconcile(ok=False).codes == ["not-ours"]
    assert clusters.a.get("ConfigMap", fleet.at("one"))["data"] == {"key": "theirs"}


def test_two_fleets_on_one_cluster_leave_each_other_alone(fleet, clusters, git_server, tmp_path):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    other = GitFleet(tmp_path / "other", f"{fleet.name}-other", git_server)
    other.kubeconfig = clusters.kubeconfig
    other.intent("shop", config_map("two"), namespace=fleet.name)
    assert other.reconcile().changes == ["create a ConfigMap/two"]
    other.intent("shop", config_map("one"), namespace=fleet.name)
    assert f'made by fleet "{fleet.name}"' in other.reconcile(ok=False).errors[0]["message"]
    fleet.assert_idle(clusters)


def test_a_newcomer_that_renders_another_intents_object_is_held(fleet, clusters):
    fleet.intent("zebra", config_map("one", key="zebra"))
    fleet.intent("aardvark", config_map("two"))
    fleet.reconcile()
    fleet.intent("aardvark", config_map("one", key="aardvark"))
    run = fleet.previewed(ok=False)
    assert [(error["code"], error["intent"]) for error in run.errors] == [("object-conflict", "aardvark")]
    assert run.changes == []


def test_a_contest_is_found_with_no_cluster(files):
    files.intent("first", config_map("one"))
    files.intent("second", config_map("one"))
    error = files.error()
    assert (error["code"], error["intent"]) == ("object-conflict", "second")


def test_a_contest_that_only_the_server_can_see_has_one_winner(fleet, clusters):
    group = f"{fleet.name}.example.com"
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "one"}}
    fleet.intent("operator", crd(group, "Widget", "Cluster"))
    fleet.intent("zebra", widget, namespace="here")
    fleet.reconcile()
    fleet.intent("aardvark", widget, namespace="there")
    run = fleet.previewed(ok=False)
    assert ([error["intent"] for error in run.errors], run.changes) == (["aardvark"], [])


def test_intents_share_a_namespace_and_its_labels(fleet, clusters):
    fleet.intent("one", namespace(fleet.name, labels={"one": "1"}), config_map("one"))
    fleet.intent("two", namespace(fleet.name, labels={"two": "2"}), config_map("two"))
    fleet.intent("three", config_map("three"))
    fleet.previewed()
    assert {"one", "two"} <= clusters.a.get("Namespace", fleet.name)["metadata"]["labels"].keys()
    fleet.assert_idle(clusters)
    fleet.remove("intents/one.yaml")
    assert fleet.previewed().changes == ["delete a ConfigMap/one", f"update a Namespace/{fleet.name}"]
    assert "one" not in clusters.a.get("Namespace", fleet.name)["metadata"]["labels"]


def test_a_namespace_that_exists_is_used_and_not_touched(fleet, clusters):
    before = clusters.a.namespace(fleet.name)
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    assert clusters.a.get("Namespace", fleet.name) == before
    fleet.assert_idle(clusters)


def test_marks_that_were_removed_by_hand_are_put_back(fleet, clusters):
    fleet.intent("shop", config_map("one"), config_map("two"))
    fleet.reconcile()
    clusters.a.patch("ConfigMap", fleet.at("one"), {"metadata": {"labels": None}})
    clusters.a.patch("ConfigMap", fleet.at("two"), {"metadata": {"annotations": None}})
    assert fleet.previewed().changes == ["update a ConfigMap/one", "update a ConfigMap/two"]
    assert fleet.assert_idle(clusters).dry_runs == []


def test_a_context_that_reaches_another_cluster_of_the_fleet_is_refused(fleet, clusters, tmp_path):
    fleet.intent("shop", config_map("one"), on="ab", overrides=[])
    fleet.intent("extra", config_map("two"), on="b")
    fleet.reconcile()
    fleet.intent("shop", config_map("one"), on="b")
    with Interceptor(clusters.b, lambda method, path: None) as alias:
        for address in (clusters.b.url, alias.url):
            fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": address})
            run = fleet.previewed(ok=False)
            assert [(error["code"], error["cluster"]) for error in run.errors] == [("wrong-cluster", "a")]
            assert run.changes == []


def test_the_default_service_account_may_be_filled_in(fleet, clusters):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
    clusters.a.namespace(fleet.name)
    clusters.a.create(account, fleet.name)
    fleet.intent("shop", account | {"imagePullSecrets": [{"name": "registry"}]})
    assert fleet.previewed().changes == ["update a ServiceAccount/default"]
