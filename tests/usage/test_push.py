"""The proposal branch."""

import pytest

from tests.support.fleet import STATE
from tests.support.git_server import git
from tests.support.usage import nightly, recommend, runs, watch

BRANCH = "reconciler/sizes"


@pytest.fixture
def shop(repo, prometheus):
    watch(repo, prometheus)
    runs(repo, "report", nightly(), flavor="large")
    repo.push()
    return repo


def push(shop, branch=BRANCH, **options):
    return recommend(shop, "--push", branch, **options)


@pytest.mark.parametrize("where", ["url", "root", "origin"])
def test_the_branch_stays_one_commit_ahead_of_the_source(shop, where):
    location = getattr(shop, where)
    assert push(shop, repo=location).json["pushed"]
    refs = shop.refs()
    assert not push(shop, repo=location).json["pushed"] and shop.refs() == refs

    shop.write("README.md", "More.")
    tip = shop.push()
    assert push(shop, repo=location).json["pushed"]
    assert git(shop.origin, "rev-parse", "main", f"{BRANCH}^").split() == [tip, tip]
    assert git(shop.origin, "diff", "--numstat", "main", BRANCH) == "1\t1\tintents/report.yaml"
    assert "large (2 cpu, 4Gi memory) → small" in git(shop.origin, "log", "-1", BRANCH)
    assert shop.git("status", "--porcelain") == ""


def test_a_proposal_that_is_no_longer_needed_is_emptied_and_none_is_begun_for_nothing(shop):
    push(shop)
    runs(shop, "report", nightly(), flavor="small")
    shop.push()
    assert push(shop).json["pushed"] and git(shop.origin, "diff", "main", BRANCH) == ""
    assert not push(shop, "other").json["pushed"] and "refs/heads/other" not in shop.refs()


def test_a_prometheus_that_fails_leaves_the_proposal_as_it_is(shop, prometheus):
    push(shop)
    watch(shop, f"{prometheus}/nowhere")
    shop.push()
    refs = shop.refs()
    assert push(shop, ok=False).codes == ["prometheus-failed"] and shop.refs() == refs


@pytest.mark.parametrize("how", [["--message", "Mine"], ["--amend", "--no-edit"]])
def test_someone_elses_work_on_the_branch_is_never_overwritten(shop, tmp_path, how):
    push(shop)
    git(tmp_path, "clone", "--quiet", "--branch", BRANCH, str(shop.origin), "theirs")
    git(tmp_path / "theirs", "commit", "--allow-empty", *how)
    git(tmp_path / "theirs", "push", "--force")
    refs = shop.refs()
    assert push(shop, ok=False).codes == ["wrong-branch"] and shop.refs() == refs


@pytest.mark.parametrize("branch", ["main", STATE, "refs/heads/main", "a..b", ""])
def test_the_fleets_own_branches_and_bad_names_are_refused(shop, branch):
    refs = shop.refs()
    assert push(shop, branch, ok=False).codes == ["wrong-branch"] and shop.refs() == refs


def test_unpushed_commits_are_not_published(shop):
    shop.commit()
    assert push(shop, ok=False).codes == ["checkout-behind"]


def test_a_fleet_in_a_folder_is_edited_there(shop):
    (shop.root / "fleet").mkdir()
    shop.git("mv", "clusters", "intents", "reconciler.yaml", "fleet")
    shop.push()
    recommend(shop, "--push", BRANCH, "--path", "fleet", repo=shop.url)
    assert git(shop.origin, "diff", "--name-only", "main", BRANCH) == "fleet/intents/report.yaml"


def test_write_needs_a_working_tree(shop):
    assert recommend(shop, "--write", repo=shop.url, ok=False).codes == ["no-working-tree"]
