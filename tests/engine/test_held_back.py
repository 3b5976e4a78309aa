"""What a suspension, a pause or a freeze holds back shows as waiting, and lands only when that is lifted."""

from datetime import timedelta

import pytest

from reconciler.engine.reconcile import reconcile
from reconciler.engine.request import Request
from reconciler.git.repository import Address
from tests.support.clusters import Interceptor
from tests.support.fleet import annotated, config_map, deployment, job

pytestmark = pytest.mark.clusters_on_demand

PREVIEWS = [(), ("--offline",), ("--base", "HEAD"), ("--offline", "--base", "HEAD")]


def previews(fleet):
    """Of the working tree. Every kind must say the same."""
    runs = (fleet.run("--dry-run", *flags, repo=fleet.root).json["changes"] for flags in PREVIEWS)
    first, *others = [
        [(c["action"], c["cluster"], c["cause"], c["wait"] and c["wait"]["kind"]) for c in r] for r in runs
    ]
    assert others == [first] * 3
    return first


def version(fleet, kube, name="one"):
    return (kube.get("ConfigMap", fleet.at(name)) or {"data": {}})["data"].get("version")


def waited(fleet, **options):
    request = Request(
        Address(fleet.url), str(fleet.kubeconfig), **{"wait": timedelta(hours=1)} | options, sleep=pytest.fail
    )
    return [problem.message for problem in reconcile(request).problems if problem.code == "not-healthy"]


def assert_waits(fleet, kind, words):
    assert fleet.status()["shop", "a"]["wait"]["kind"] == kind
    assert words in fleet.run("status", format="text").stdout
    assert words in fleet.run("explain", "shop", format="text").stdout
    assert words in fleet.run(format="text").stdout


@pytest.mark.parametrize("rollout", [{}, {"rollout": {"timeout": "1h"}}])
@pytest.mark.parametrize("how", ["cluster", "override", "intent"])
def test_a_suspension_shows_what_it_holds_and_lifting_it_shows_what_rolls(fleet, clusters, how, rollout):
    def write(number, *, suspend):
        fleet.cluster("a", suspend=suspend and how == "cluster")
        overrides = [{"clusters": ["a"], "suspend": suspend and how == "override"}] * (how != "intent")
        body = config_map("one", version=str(number))
        fleet.intent("shop", body, overrides=overrides, suspend=suspend and how == "intent", **rollout)

    write(1, suspend=False)
    fleet.reconcile()
    write(1, suspend=True)
    assert previews(fleet) == fleet.reconcile("--wait=1h").changes == []
    write(2, suspend=True)
    assert previews(fleet) == [("update", "a", "change", "suspended")]
    assert (fleet.reconcile().changes, version(fleet, clusters.a)) == ([], "1")
    assert previews(fleet) == [("update", "a", "pending", "suspended")]
    assert_waits(fleet, "suspended", "suspend to be lifted from")
    assert ["suspend to be lifted" in message for message in waited(fleet)] == [True]
    fleet.assert_idle(clusters)
    write(2, suspend=False)
    assert previews(fleet) == [("update", "a", "change", None)]
    assert fleet.reconcile().changes == ["update a ConfigMap/one"]


@pytest.mark.parametrize("gate", ["suspended", "freeze"])
def test_a_removal_that_is_held_shows_as_waiting(fleet, clusters, gate):
    fleet.intent("shop", config_map("one", version="1"))
    fleet.reconcile()
    fleet.remove("intents/shop.yaml")
    fleet.cluster("a", suspend=True) if gate == "suspended" else fleet.document("policies/f.yaml", "Freeze", "f")
    assert previews(fleet) == [("delete", "a", "change", gate)]
    assert (fleet.reconcile().changes, fleet.status()["shop", "a"]["wait"]["kind"]) == ([], gate)
    fleet.cluster("a") if gate == "suspended" else fleet.remove("policies/f.yaml")
    assert previews(fleet) == [("delete", "a", "change", None)]
    assert fleet.reconcile().changes == ["delete a ConfigMap/one"]


@pytest.mark.parametrize("mark", [{"reconciler/paused": "true"}, {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}])
def test_a_forgotten_pause_hides_no_release(fleet, clusters, mark):
    rollout = {"waves": [{"clusters": ["a"]}], "onFailure": "rollback"}
    fleet.intent("shop", config_map("one", version="1"), on="ab", rollout=rollout)
    fleet.reconcile()
    clusters.a.patch("ConfigMap", fleet.at("one"), {"metadata": {"annotations": mark}, "data": {"version": "by hand"}})
    assert fleet.run("--wait=1h").changes == previews(fleet) == []
    assert fleet.status()["shop", "a"]["sync"] == "Applied"
    fleet.intent("shop", config_map("one", version="2"), on="ab", rollout=rollout)
    assert previews(fleet) == [("update", "a", "change", "paused"), ("update", "b", "change", "wave")]
    assert (fleet.reconcile().changes, fleet.status()["shop", "a"]["sync"]) == ([], "Pending")
    words = f"the annotation {next(iter(mark))} to be removed from ConfigMap {fleet.at('one')}"
    assert_waits(fleet, "paused", words)
    assert words in waited(fleet, wait=timedelta())[0]
    assert fleet.at_minute(0).problems == ()
    clusters.a.patch("ConfigMap", fleet.at("one"), {"metadata": {"annotations": dict.fromkeys(mark)}})
    assert fleet.run().changes == ["update a ConfigMap/one", "update b ConfigMap/one"]


def test_a_freeze_repairs_drift_to_what_ran_and_lifting_it_shows_what_rolls(fleet, clusters):
    fleet.intent("shop", config_map("one", version="1"))
    fleet.reconcile()
    fleet.document("policies/f.yaml", "Freeze", "f")
    fleet.intent("shop", config_map("one", version="2"))
    assert previews(fleet) == [("update", "a", "change", "freeze")]
    clusters.a.patch("ConfigMap", fleet.at("one"), {"data": {"version": "by hand"}}, by="kubectl-edit")
    assert (fleet.reconcile().changes, version(fleet, clusters.a)) == (["update a ConfigMap/one"], "1")
    assert_waits(fleet, "freeze", "freeze f to be removed")
    assert len(waited(fleet)) == 1
    fleet.assert_idle(clusters)
    fleet.remove("policies/f.yaml")
    assert previews(fleet) == [("update", "a", "change", None)]


@pytest.mark.parametrize("edit", ["update", "prune", "remove"])
def test_what_was_decided_for_a_cluster_out_of_reach_does_not_land_in_a_freeze(fleet, clusters, edit):
    one, two = config_map("one", version="1"), config_map("two", version="1")
    fleet.intent("shop", one, two)
    fleet.reconcile()
    fleet.intent("shop", *[config_map("one", version="2"), two] if edit == "update" else [one])
    if edit == "remove":
        fleet.remove("intents/shop.yaml")
    fleet.document(
        "policies/f.yaml", "Freeze", "f", **{"from": "2030-01-01T00:10:00Z", "until": "2030-01-01T09:00:00Z"}
    )
    with Interceptor(clusters.a, lambda *_: (503, b"")) as down:
        fleet.kubeconfig = clusters.kubeconfig_with(fleet.root.with_suffix(".down"), servers={"a": down.url})
        assert not fleet.at_minute(9).ok
    fleet.kubeconfig = clusters.kubeconfig
    assert [change.wait.kind for change in fleet.at_minute(10, dry_run=True).changes][:1] == ["freeze"]
    assert fleet.at_minute(10).changes == fleet.at_minute(539).changes == ()
    assert fleet.status()["shop", "a"]["wait"]["kind"] == "freeze"
    assert fleet.at_minute(540).changes and not fleet.status().get(("shop", "a"), {}).get("wait")


def test_a_sync_that_has_begun_its_stages_finishes(fleet, clusters):
    fleet.intent("shop", annotated(job("migrate"), order="-1"), deployment("web"))
    assert fleet.reconcile().changes == ["create a Job/migrate"]
    fleet.document("policies/f.yaml", "Freeze", "f")
    assert fleet.reconcile().changes == []
    clusters.a.finish(fleet.at("migrate"))
    assert fleet.run().changes == ["create a Deployment/web"]


def test_a_freeze_still_repairs_after_the_state_is_recovered(fleet, clusters):
    fleet.intent("shop", config_map("one", version="1"))
    fleet.reconcile()
    fleet.document("policies/f.yaml", "Freeze", "f")
    fleet.git("push", "--quiet", str(fleet.origin), ":reconciler/state")
    assert fleet.reconcile().codes == ["state-recovered"]
    clusters.a.delete("ConfigMap", fleet.at("one"))
    assert fleet.run().changes == ["create a ConfigMap/one"]


@pytest.mark.usefixtures("tools")
@pytest.mark.parametrize("kind", ["template", "chart", "chart with a secret"])
def test_a_comment_makes_no_revision_and_keeps_an_approval(fleet, clusters, kind):
    def write(number, comment=""):
        text = f"{comment}\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: one}}\ndata: {{version: '{number}'}}\n"
        if "secret" in kind:
            text += "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
            text += "stringData: {k: '{{ .Capabilities.KubeVersion.Major }}{{ randAlpha 9 }}'}\n"
        source = {"template": "own"} if kind == "template" else fleet.chart(text)
        fleet.write("templates/own/all.yaml.j2", text)
        waves = [{"clusters": ["a"], "soak": "10m"}, {"clusters": ["b"], "approval": True}]
        fleet.intent("shop", source=source, on="ab", rollout={"waves": waves})

    for number, minute in ((1, 0), (2, 20)):
        write(number)
        fleet.run("approve", "shop", repo=fleet.root)
        before = fleet.at_minute(minute).state.decisions["shop"]
        write(number, "# Only a remark.")
        after = fleet.at_minute(minute + 9).state.decisions["shop"]
        assert (after.desired.number, after.wave) == (number, before.wave)
        if number == 1:
            fleet.run("approve", "shop", repo=fleet.root)
        fleet.at_minute(minute + 10)
        assert version(fleet, clusters.b) == str(number)
