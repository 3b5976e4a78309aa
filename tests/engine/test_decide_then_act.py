"""Decide, push, then act."""

import pytest
import yaml

from reconciler.git.repository import Repository
from tests.support.clusters import Interceptor
from tests.support.fleet import STATE, GitFleet, config_map
from tests.support.git_server import git


@pytest.fixture
def running(fleet):
    fleet.intent("shop", config_map("one"), config_map("two"))
    fleet.reconcile()
    return fleet


def test_a_refused_push_changes_no_cluster(running, clusters):
    hook = running.origin / "hooks/update"
    hook.write_text(f'#!/bin/sh\n[ "$1" != refs/heads/{STATE} ]\n')
    hook.chmod(0o755)
    running.remove("intents/shop.yaml")
    with clusters.audit() as requests:
        (error,) = running.reconcile(ok=False).errors
    assert (error["code"], requests) == ("git-refused", [])
    assert "hook declined" in error["message"]


@pytest.mark.parametrize("moment", ["info/refs?service=git-receive-pack", "git-receive-pack"])
def test_the_loser_of_a_race_decides_again_from_the_newer_tip(running, clusters, moment):
    running.intent("shop", config_map("one"))
    running.push()

    def overtake():
        running.intent("shop", config_map("one"), config_map("two"), config_map("three"))
        running.push()
        record = running.state("fleet.yaml")
        running.edit_state("fleet.yaml", yaml.safe_dump(record | {"epoch": 7}))

    running.server.before[f"/{running.name}.git/{moment}"] = overtake
    assert running.run().changes == ["create a ConfigMap/three"]
    assert running.state("fleet.yaml")["epoch"] == 8


def test_a_tip_is_never_paired_with_state_that_was_decided_after_it(running, clusters, monkeypatch):
    def overtaken_once_read(repository):
        monkeypatch.undo()
        tip = repository.committed()
        running.intent("shop", config_map("one"), config_map("two"), config_map("three"))
        running.at_minute(1)
        return tip

    running.intent("shop", config_map("one"))
    monkeypatch.setattr(Repository, "committed", overtaken_once_read)
    assert running.at_minute(2).changes == ()
    assert clusters.a.names("ConfigMap", running.name) == ["one", "three", "two"]


def test_a_writer_stops_at_a_higher_epoch(running, clusters):
    clusters.a.patch("ConfigMap", f"reconciler-system/reconciler-{running.name}", {"data": {"epoch": "99"}})
    running.intent("shop", config_map("three"), on="ab")
    run = running.previewed(ok=False)
    assert [(error["code"], error["cluster"]) for error in run.errors] == [("superseded", "a")]
    assert run.changes == ["create b ConfigMap/three"]


def test_an_epoch_that_rises_just_before_ours_is_written_is_not_lowered(running, clusters, tmp_path):
    marker = f"reconciler-system/reconciler-{running.name}"

    def overtake(method, path):
        if method == "PATCH" and "/reconciler-system/" in path:
            clusters.a.patch("ConfigMap", marker, {"data": {"epoch": "99"}})

    running.intent("shop", config_map("one"))
    with Interceptor(clusters.a, overtake) as proxy:
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        run = running.reconcile(ok=False)
    assert (run.codes, run.changes) == (["superseded"], [])
    assert clusters.a.get("ConfigMap", marker)["data"]["epoch"] == "99"


def test_a_writer_that_is_overtaken_while_it_applies_deletes_nothing(running, clusters, tmp_path):
    running.intent("shop", config_map("one", key="new"))
    running.push()

    def overtake(method, path):
        if method == "PATCH" and "/configmaps/one" in path and "dryRun" not in path:
            running.kubeconfig = clusters.kubeconfig
            running.intent("shop", config_map("one", key="new"), config_map("two"))
            running.push()
            running.run_apart()

    with Interceptor(clusters.a, overtake) as proxy:
        running.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        run = running.run(ok=False)
    assert run.codes == ["superseded"]
    assert clusters.a.names("ConfigMap", running.name) == ["one", "two"]
    running.assert_idle(clusters)


def test_two_passes_with_the_same_decisions_keep_each_others_status(fleet, clusters, tmp_path):
    fleet.intent("shop", config_map("one"), on="ab")
    fleet.push()

    def meanwhile(method, path):
        if method == "PATCH" and "/configmaps/one" in path:
            fleet.kubeconfig = clusters.kubeconfig
            fleet.run_apart("--cluster", "b")

    with Interceptor(clusters.a, meanwhile) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert fleet.run("--cluster", "a").problems == []
    assert [(target["health"], target["phase"]) for target in fleet.status().values()] == [("Healthy", "active")] * 2


def test_a_pass_from_another_ref_is_refused_until_the_source_is_switched(running):
    running.git("checkout", "--quiet", "-b", "experiment")
    running.intent("shop", config_map("one"))
    running.push()
    (error,) = running.run("--ref", "experiment", ok=False).errors
    assert error["code"] == "wrong-source"
    assert "--ref main" in error["message"]
    assert running.run(repo=running.root, ok=False).codes == ["wrong-source"]
    assert running.run("--ref", "experiment", "--dry-run").changes == ["delete a ConfigMap/two"]
    assert running.run("--ref", "experiment", "--switch-source").changes == ["delete a ConfigMap/two"]
    assert running.run(ok=False).codes == ["wrong-source"]


def test_a_pass_from_another_folder_is_refused(running):
    running.document("elsewhere/clusters/a.yaml", "Cluster", "a")
    assert running.reconcile("--path", "elsewhere", ok=False).codes == ["wrong-source"]


def test_a_fleet_cannot_be_renamed(running):
    running.document("reconciler.yaml", "Settings", "another")
    assert running.reconcile(ok=False).codes == ["fleet-renamed"]


def test_a_checkout_that_is_behind_is_refused(running, clusters):
    running.intent("new", config_map("three"))
    running.reconcile()
    running.git("reset", "--quiet", "--hard", "HEAD~")
    with clusters.audit() as requests:
        (error,) = running.run(repo=running.root, ok=False).errors
    assert (error["code"], requests) == ("checkout-behind", [])
    assert "git pull" in error["message"]


def test_a_checkout_applies_committed_work_only_and_keeps_state_on_origin(running):
    running.intent("shop", config_map("one"), config_map("two"), config_map("committed"))
    commit = running.commit()
    running.intent("shop", config_map("uncommitted"))
    run = running.run(repo=running.root)
    assert (run.changes, run.codes) == (["create a ConfigMap/committed"], ["uncommitted", "unpushed"])
    assert running.state("fleet.yaml")["commit"] == commit
    assert STATE not in running.git("for-each-ref")


def test_a_ci_clone_runs_at_the_tip_and_fetches_the_pins_that_it_lacks(running, clusters, tmp_path):
    running.intent("shop", config_map("one"), flavour="small")
    running.push()
    clone = tmp_path / "ci"
    git(tmp_path, "clone", "--quiet", "--depth=1", "--single-branch", running.url, str(clone))
    git(clone, "checkout", "--quiet", "--detach")
    clusters.a.delete("ConfigMap", running.at("two"))
    run = running.run(repo=clone, ok=False)
    assert (run.changes, run.codes) == (["create a ConfigMap/two"], ["unknown-field"])

    git(clone, "commit", "--quiet", "--allow-empty", "--message", "A pull request's merge")
    assert running.run(repo=clone, ok=False).codes == ["checkout-behind"]


def test_a_repository_with_no_origin_keeps_its_own_state(fleet):
    fleet.git("remote", "remove", "origin")
    fleet.intent("shop", config_map("one"))
    commit = fleet.commit()
    assert fleet.run(repo=fleet.root).changes == ["create a ConfigMap/one"]
    assert commit in fleet.git("show", f"{STATE}:fleet.yaml")
    assert (fleet.git("rev-parse", "HEAD"), fleet.git("status", "--porcelain")) == (commit, "")


def test_a_checkout_that_lacks_what_the_fleet_runs_is_refused_though_origin_lacks_it_too(running):
    running.intent("new", config_map("three"))
    running.commit()
    running.run(repo=running.root)
    running.git("reset", "--quiet", "--hard", "HEAD~")
    running.commit()
    (error,) = running.run(repo=running.root, ok=False).errors
    assert error["code"] == "checkout-behind"
    assert "which the fleet already runs" in error["message"]


def test_state_can_live_in_another_repository_branch_and_the_fleet_in_a_subfolder(fleet, git_server):
    fleet.intent("shop", config_map("one"))
    fleet.document("reconciler.yaml", "Settings", fleet.name, stateBranch="ops/state")
    (fleet.root / "deploy").mkdir()
    for name in ("clusters", "intents", "reconciler.yaml"):
        (fleet.root / name).rename(fleet.root / "deploy" / name)
    state = ("--state-repo", git_server.create(f"{fleet.name}-state"))
    assert fleet.reconcile("--path", "deploy", *state).changes == ["create a ConfigMap/one"]
    assert not fleet.has_state
    assert git(git_server.root / f"{fleet.name}-state.git", "branch") == "ops/state"
    assert fleet.run(*state, repo=fleet.root / "deploy").changes == []


@pytest.mark.parametrize("branch", ["main", "release"])
def test_a_branch_of_the_users_is_never_taken_for_state(fleet, branch):
    fleet.document("reconciler.yaml", "Settings", fleet.name, stateBranch=branch)
    fleet.push()
    git(fleet.origin, "branch", "release", "main")
    refs = fleet.refs()
    assert fleet.run(ok=False).codes == ["wrong-source" if branch == "main" else "state-unreadable"]
    assert fleet.refs() == refs


@pytest.mark.parametrize(
    ("path", "text", "code"),
    [
        ("fleet.yaml", "format: 99\nsomething: new\n", "state-too-new"),
        ("decisions/shop.yaml", "intent: [", "state-unreadable"),
        ("status/a.yaml", "", "state-unreadable"),
    ],
)
def test_state_that_cannot_be_understood_refuses_the_pass(running, clusters, path, text, code):
    running.edit_state(path, text)
    with clusters.audit() as requests:
        assert running.run(ok=False).codes == [code]
    assert requests == []


def test_damaged_history_stops_nothing(running):
    running.edit_state("history/shop.yaml", "actions: [")
    running.intent("shop", config_map("one"))
    assert running.reconcile().changes == ["delete a ConfigMap/two"]


def test_another_repository_with_the_same_fleet_name_is_refused_while_the_first_runs(running, git_server, tmp_path):
    other = GitFleet(tmp_path / "other", f"{running.name}-other", git_server)
    other.kubeconfig = running.kubeconfig
    other.document("reconciler.yaml", "Settings", running.name)
    other.intent("shop", config_map("three"))
    assert other.previewed(ok=False).codes == ["other-fleet"]
    assert other.run("--cluster", "b", ok=False).codes == ["other-fleet"]
    assert not other.has_state

    running.remove("intents/shop.yaml")
    running.reconcile()
    assert other.previewed().changes == ["create a ConfigMap/three"]
    assert running.run(ok=False).codes == ["other-fleet"]


def test_state_from_before_there_was_an_origin_must_be_pushed_and_is_not_started_anew(fleet):
    fleet.git("remote", "remove", "origin")
    fleet.intent("shop", config_map("one"))
    fleet.commit()
    fleet.run(repo=fleet.root)
    fleet.git("remote", "add", "origin", fleet.url)
    fleet.push()
    assert f"git push origin {STATE}" in fleet.run(repo=fleet.root, ok=False).errors[0]["message"]
    fleet.git("push", "--quiet", "origin", STATE)
    assert fleet.run(repo=fleet.root).changes == []


def test_a_dry_run_passes_over_what_git_ignores(running):
    running.write(".gitignore", "local*\nshop.yaml\n")
    running.intent("local", config_map("three"))
    assert running.run("--dry-run", repo=running.root).changes == []
