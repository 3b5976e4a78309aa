"""A file that is emptied, loses its ending or is moved out of sight deletes nothing."""

import shutil

import pytest

from tests.support.fleet import config_map

TENANT = {"paths": ["intents/team"], "namespaces": ["team"], "clusterSelector": {"matchLabels": {"env": "none"}}}


@pytest.fixture
def running(fleet):
    fleet.write("apps/shop/one.yaml", config_map("one"))
    fleet.write("apps/shop/two.yaml", config_map("two"))
    fleet.intent("shop", source={"path": "apps/shop"}, placement={"selector": {"matchLabels": {"env": "prod"}}})
    fleet.document("policies/team.yaml", "Tenant", "team", **TENANT)
    fleet.reconcile()
    return fleet


def assert_held(fleet, clusters, code, *words):
    """Before the merge, at the pass, and after a later commit."""
    runs = [fleet.run("--dry-run", "--offline", repo=fleet.root, ok=False), fleet.reconcile(ok=False)]
    fleet.push()
    for run in (*runs, fleet.run(ok=False)):
        error = next(error for error in run.errors if error["code"] == code)
        assert run.changes == [] and all(word in f"{error['file']} {error['message']}" for word in words)
    assert [kube.names("ConfigMap", fleet.name) for kube in (clusters.a, clusters.b)] == [["one", "two"]] * 2
    assert "status/b.yaml" in fleet.state_files()


@pytest.mark.parametrize(
    ("file", "left"),
    [
        ("intents/shop.yaml", b""),
        ("apps/shop/two.yaml", b"\xef\xbb\xbf \r\n---\n"),
        ("clusters/b.yaml", b"\n"),
        ("intents/shop.yaml", b"null\n"),
        ("apps/shop/two.yaml", b"apiVersion: v1\nitems: []\nkind: List\n"),
        ("policies/team.yaml", b"\xff\xfe"),
    ],
)
def test_a_file_that_had_documents_and_is_blank_is_an_error(running, clusters, file, left):
    running.write(file, left)
    assert_held(running, clusters, "empty-file", file, "delete the file")


def test_it_is_known_to_be_emptied_though_nothing_read_it_at_that_commit(running, clusters):
    running.write("apps/shop/two.yaml", "")
    intact = (running.root / "intents/shop.yaml").read_bytes()
    running.write("intents/shop.yaml", intact + b"typo: 1\n")
    running.reconcile(ok=False)
    running.write("intents/shop.yaml", intact)
    assert_held(running, clusters, "empty-file")
    running.remove("apps/shop/two.yaml")
    assert running.reconcile().changes == ["delete a ConfigMap/two", "delete b ConfigMap/two"]
    assert "lostFiles" not in running.state("fleet.yaml")


def test_a_file_that_was_always_empty_or_is_commented_out_is_ordinary(running):
    running.write("intents/later.yaml", "")
    running.write("apps/shop/two.yaml", "# kind: ConfigMap\n")
    assert running.reconcile().changes == ["delete a ConfigMap/two", "delete b ConfigMap/two"]
    running.write("apps/shop/two.yaml", "")
    assert running.reconcile().errors == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("intents", "workloads", "workloads/shop.yaml"),
        ("intents/shop.yaml", "intents/shop", "intents/shop,"),
        ("intents/shop.yaml", "intents/.shop.yaml", "intents/.shop.yaml"),
        ("clusters/b.yaml", "b.yaml", "b.yaml"),
        ("apps/shop/two.yaml", "apps/shop/two.yaml.orig", "two.yaml.orig"),
        ("apps/shop/two.yaml", "apps/shop/two.yaml.tpl", "two.yaml.tpl"),
    ],
)
def test_files_that_go_where_nothing_reads_them_are_held_and_named(running, clusters, old, new, named):
    shutil.move(running.root / old, running.root / new)
    assert_held(running, clusters, "misplaced", named)


def test_a_file_may_move_within_sight_and_an_old_copy_keeps_nothing(running):
    running.write("examples/shop.yaml", (running.root / "intents/shop.yaml").read_bytes())
    running.write("intents/retail/store.yml", (running.root / "intents/shop.yaml").read_bytes())
    running.remove("intents/shop.yaml")
    assert running.reconcile().changes == []
    running.remove("intents/retail/store.yml")
    assert len(running.reconcile().changes) == 4


def test_a_controller_holds_them_too(running, clusters, driver):
    driver.run()
    running.write("intents/shop.yaml", "")
    for _ in range(2):
        running.push()
        driver.run()
    assert "empty-file" in {problem["code"] for problem in driver.problems}
    assert clusters.a.names("ConfigMap", running.name) == ["one", "two"]


def test_a_file_that_is_renamed_and_emptied_at_once_is_held(running, clusters):
    running.remove("apps/shop/two.yaml")
    running.write("apps/shop/second.yaml", "")
    assert_held(running, clusters, "empty-file", "second.yaml")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("plain/more", "plain/.more"),
        ("built/Kustomization", "built/Kustomization.bak"),
        ("built/keys.env", None),
        ("charts/app/templates", "charts/app/template"),
    ],
)
def test_a_sources_files_are_held_however_they_go_out_of_sight(repo, tools, old, new):
    generators = [{"name": "keys", "envs": ["keys.env"]}]
    for path, content in {
        "plain/one.yaml": config_map("one"),
        "plain/more/two.yaml": config_map("two"),
        "built/Kustomization": {"namePrefix": "p-", "resources": ["three.yaml"], "secretGenerator": generators},
        "built/three.yaml": config_map("three"),
        "built/keys.env": "key=1",
        "charts/app/charts/sub/Chart.yaml": {"apiVersion": "v2", "name": "sub", "version": "1.0.0"},
        "charts/app/charts/sub/templates/all.yaml": config_map("four"),
    }.items():
        repo.write(path, content)
    for name, source in (
        ("plain", {"path": "plain"}),
        ("built", {"path": "built"}),
        ("app", repo.chart([config_map("five")])),
    ):
        repo.intent(name, source=source)
    repo.push()
    repo.validate()
    shutil.move(repo.root / old, repo.root / new) if new else repo.write(old, "")
    assert [error["code"] for error in repo.validate(ok=False).errors] == ["misplaced" if new else "empty-file"]


def test_a_sources_file_may_be_renamed_or_move_to_where_it_is_read(repo, tools):
    repo.write("plain/one.yaml", config_map("one"))
    repo.intent("plain", source={"path": "plain"})
    repo.intent("app", source=repo.chart([config_map("two")]))
    repo.push()
    shutil.move(repo.root / "plain/one.yaml", repo.root / "plain/first.yml")
    repo.write("plain/later.yaml", "")
    shutil.move(repo.root / "charts/app", repo.root / "charts/shop")
    repo.intent("app", source={"helm": {"chart": "charts/shop"}})
    assert repo.validate().errors == []


@pytest.mark.parametrize("broken", ["", "spec: [", "apiVersion: reconciler/v1\nkind: Intnet\nmetadata: {name: shop}"])
@pytest.mark.parametrize("stray", ["intents/shop", "workloads/app.yaml"])
def test_a_broken_file_that_is_mended_and_misplaced_in_one_push_deletes_nothing(running, clusters, broken, stray):
    intact = (running.root / "intents/shop.yaml").read_bytes()
    running.write("intents/shop.yaml", broken)
    running.reconcile(ok=False)
    running.remove("intents/shop.yaml")
    running.write(stray, intact)
    assert_held(running, clusters, "misplaced", stray)


@pytest.mark.parametrize("rest", ["intents/other.yaml", "intents/shop.yaml"])
def test_a_file_that_is_split_loses_none_of_its_intents_to_an_unread_half(running, clusters, rest):
    running.intent("other", config_map("other"), on="c")
    shop, other = ((running.root / f"intents/{name}.yaml").read_bytes() for name in ("shop", "other"))
    running.remove("intents/other.yaml")
    running.write("intents/shop.yaml", shop + b"---\n" + other)
    running.reconcile()
    running.remove("intents/shop.yaml")
    running.write(rest, other)
    running.write("intents/store", shop)
    assert_held(running, clusters, "misplaced", "intents/store")
    running.write("intents/store.yaml", shop)
    running.remove("intents/store")
    assert (run := running.reconcile()).changes == run.errors == []


def test_a_file_that_is_misplaced_and_broken_in_one_push_deletes_nothing(running, clusters):
    running.write("workloads/shop.yaml", (running.root / "intents/shop.yaml").read_bytes() + b"more: [")
    running.remove("intents/shop.yaml")
    assert_held(running, clusters, "misplaced", "workloads/shop.yaml")
