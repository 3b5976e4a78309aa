"""An error is never an empty set."""

import shutil

import pytest

from tests.support.fleet import STATE, config_map, deployment
from tests.support.git_server import git

pytestmark = pytest.mark.clusters_on_demand

HEAD = "apiVersion: reconciler/v1\nkind: Intent\n"


def unknown_field(fleet):
    fleet.intent("shop", source={"path": "apps/shop"}, replica=3)


BREAKAGES = {
    "unknown-field": unknown_field,
    "syntax": lambda fleet: fleet.write("apps/shop/two.yaml", "kind: [ConfigMap"),
    "missing-file": lambda fleet: shutil.rmtree(fleet.root / "apps/shop"),
    "empty-render": lambda fleet: [fleet.write(f"apps/shop/{name}.yaml", "# gone") for name in ("one", "two")],
    "invalid-object": lambda fleet: fleet.write("apps/shop/two.yaml", "apiVersion: v1\nkind: ConfigMap\n"),
    "unknown-reference": lambda fleet: fleet.intent("shop", source={"path": "apps/shop"}, on="z"),
    "unplaced": lambda fleet: fleet.intent(
        "shop", source={"path": "apps/shop"}, placement={"selector": {"matchLabels": {"env": "prdo"}}}
    ),
    "duplicate-name": lambda fleet: shutil.copy(fleet.root / "intents/shop.yaml", fleet.root / "intents/copy.yaml"),
}


@pytest.fixture
def running(fleet):
    fleet.write("apps/shop/one.yaml", config_map("one"))
    fleet.write("apps/shop/two.yaml", config_map("two"))
    fleet.intent("shop", source={"path": "apps/shop"})
    fleet.intent("other", config_map("kept"), config_map("dropped"), namespace=f"{fleet.name}-other")
    fleet.reconcile()
    return fleet


@pytest.mark.parametrize("code", BREAKAGES)
def test_a_broken_intent_is_held_and_repaired_while_others_go_ahead(running, clusters, code):
    fleet = running
    BREAKAGES[code](fleet)
    fleet.intent("other", config_map("kept", key="new"), namespace=f"{fleet.name}-other")
    clusters.a.delete("ConfigMap", fleet.at("one"))
    run = fleet.previewed(ok=False)
    assert [(error["code"], error["intent"]) for error in run.errors] == [(code, "shop")]
    assert run.changes == ["create a ConfigMap/one", "delete a ConfigMap/dropped", "update a ConfigMap/kept"]
    assert clusters.a.names("ConfigMap", fleet.name) == ["one", "two"]
    assert (run.decision("shop")["placed"], run.placed("shop")) == (False, ["a"])
    fleet.assert_idle(clusters, ok=False)

    fleet.git("revert", "--no-commit", "HEAD")
    assert fleet.reconcile().decision("shop")["revision"] == 1
    assert fleet.history("shop")[-3:] == ["Held", "Repaired", "Resumed"]


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD\nkind: Intent\n=======\n",
        f"{HEAD}metadata: {{nmae: shop}}\n",
        f"{HEAD}metadata: {{name: Shop}}\n",
        "apiVersion: reconciler/v1\nkind: Intnet\nmetadata: {name: shop}\n",
        b"\xff\x00\xfe",
    ],
)
def test_an_unreadable_file_blocks_every_removal(running, clusters, text):
    running.write("intents/shop.yaml", text)
    running.remove("intents/other.yaml")
    run = running.previewed(ok=False)
    assert run.changes == []
    assert {p["intent"] for p in run.problems if p["code"] == "removal-blocked"} == {"shop", "other"}

    running.git("checkout", "HEAD~", "--", "intents/shop.yaml")
    assert running.reconcile().changes == ["delete a ConfigMap/dropped", "delete a ConfigMap/kept"]


def test_a_rename_with_a_mistake_in_it_deletes_nothing(running):
    running.remove("intents/shop.yaml")
    running.intent("store", source={"path": "apps/shpo"}, namespace="elsewhere")
    run = running.previewed(ok=False)
    assert (run.changes, run.codes) == ([], ["missing-file", "removal-blocked"])


def test_an_object_that_may_have_gone_to_a_broken_intent_stays(fleet, clusters):
    fleet.intent("giver", config_map("one"), config_map("gift"))
    fleet.intent("taker", config_map("two"))
    fleet.reconcile()
    uid = clusters.a.get("ConfigMap", fleet.at("gift"))["metadata"]["uid"]
    fleet.intent("giver", config_map("one"))
    fleet.intent("taker", config_map("two"), config_map("gift"), flavour="small")
    run = fleet.previewed(ok=False)
    assert (run.changes, run.codes) == ([], ["prune-waits", "unknown-field"])
    fleet.intent("taker", config_map("two"), config_map("gift"))
    assert fleet.previewed().changes == ["update a ConfigMap/gift"]
    assert clusters.a.get("ConfigMap", fleet.at("gift"))["metadata"]["uid"] == uid


@pytest.mark.parametrize("path", ["clusters/a.yaml", "policies/flavors.yaml", "reconciler.yaml"])
def test_an_error_in_what_all_intents_depend_on_refuses_the_commit(running, clusters, path):
    running.write(path, "kind: [")
    running.remove("intents/other.yaml")
    running.push()
    with clusters.audit() as requests:
        run = running.run(ok=False)
    assert [error["file"] for error in run.errors] == [path]
    recorded = git(running.origin, "show", "--format=", "--name-only", STATE).split()
    assert (requests, recorded) == ([], ["README.md", "problems.yaml"])


def test_a_renamed_intents_folder_is_not_the_removal_of_every_intent(running):
    (running.root / "intents").rename(running.root / "Intents")
    run = running.previewed(ok=False)
    assert (run.changes, run.errors[0]["code"]) == ([], "misplaced")


def test_an_emptied_repository_is_refused(running):
    running.git("rm", "-r", "--quiet", ".")
    assert running.reconcile(ok=False).codes == ["no-fleet"]


def test_a_pin_that_a_force_push_took_away_holds_its_target(running, clusters, monkeypatch, tmp_path):
    running.git("update-ref", "-d", "refs/heads/main")
    unknown_field(running)
    running.push()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cold"))
    run = running.previewed(ok=False)
    assert (run.changes, run.codes) == ([], ["pin-lost", "source-rewritten", "unknown-field"])
    assert len(running.status()["shop", "a"]["objects"]) == 2


def test_an_object_that_the_server_refuses_fails_its_target_whole(running, clusters):
    running.write("apps/shop/one.yaml", config_map("one", key="new"))
    running.write("apps/shop/two.yaml", deployment("web", imagePullPolicy="Sometimes"))
    run = running.previewed(ok=False)
    (error,) = run.errors
    assert (error["code"], error["file"], error["line"]) == ("apply-refused", "apps/shop/two.yaml", 1)
    assert "Sometimes" in error["message"]
    assert run.changes == []
    assert running.status()["shop", "a"]["sync"] == "Failed"
    running.assert_idle(clusters, ok=False)


def test_removing_a_cluster_leaves_its_objects_running_and_says_so(fleet, clusters):
    fleet.intent("shop", config_map("one"), placement={"selector": {}})
    fleet.reconcile()
    fleet.remove("clusters/b.yaml")
    run = fleet.previewed()
    assert (run.changes, run.codes, run.placed("shop")) == ([], ["cluster-removed"], ["a", "c"])
    assert clusters.b.names("ConfigMap", fleet.name) == ["one"]
    assert "status/b.yaml" not in fleet.state_files()


@pytest.mark.parametrize(
    ("file", "ending"),
    [("intents/shop.yaml", ".yam"), ("intents/shop.yaml", ".yaml.txt"), ("apps/shop/two.yaml", ".ymal")],
)
def test_a_mistyped_file_ending_deletes_nothing(running, file, ending):
    (running.root / file).rename((running.root / file).with_suffix(ending))
    run = running.previewed(ok=False)
    assert (run.changes, run.errors[0]["code"]) == ([], "misplaced")
