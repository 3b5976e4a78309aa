import os
import pty
import subprocess
import sys

import pytest
import yaml

from tests.support.fleet import cli, config_map, secret


def test_help_imports_nothing_heavy():
    code = "import sys; from reconciler.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "click" in loaded
    assert not loaded & {
        "pydantic_core",
        "pygit2",
        "aiohttp",
        "pycurl",
        "jinja2",
        "rich",
        "yaml",
        "deepdiff",
        "asyncio",
    }


@pytest.mark.parametrize(
    "arguments",
    [["--exit-code"], ["--dry-run", "--wait", "1m"], ["--wait", "5"], ["--dry-run", "status"], ["stauts"], ["history"]],
)
def test_wrong_usage_exits_2(arguments):
    assert cli(*arguments).exit_code == 2


def test_options_work_before_the_command_and_from_the_environment(files):
    files.intent("one", config_map("one"))
    files.intent("two", config_map("two"))
    run = cli("--repo", files.root, "validate", env={"RECONCILER_FORMAT": "json", "RECONCILER_INTENT": "two"})
    assert [decision["intent"] for decision in run.json["decisions"]] == ["two"]


def test_options_work_before_a_command_of_two_words(files, tmp_path):
    run = cli("--repo", files.root, "--format", "json", "sandbox", "up", "--programs", tmp_path)
    assert "lacks etcd" in run.errors[0]["message"]


@pytest.mark.parametrize("command", [[], ["--dry-run"], ["validate"], ["render"], ["status"], ["history", "shop"]])
def test_a_failure_is_json_too(tmp_path, command):
    run = cli(*command, "--repo", tmp_path / "nothing", "--format", "json")
    assert (run.exit_code, run.json["ok"], run.codes) == (1, False, ["no-fleet"])
    assert run.json.keys() >= {"format", "commit", "decisions", "changes"}
    assert run.problems[0].keys() == {"severity", "code", "message", "file", "line", "intent", "cluster"}


def test_a_plain_folder_can_be_previewed_and_not_applied(files, clusters):
    files.kubeconfig = clusters.kubeconfig
    files.intent("shop", config_map("one"))
    assert files.run("--dry-run").changes == ["create a ConfigMap/one"]
    assert files.run(ok=False).codes == ["not-a-repository"]


def test_text_from_the_repository_is_neither_markup_nor_an_escape(files):
    files.intent("shop", source={"path": "[bold]x\x1b[2J"})
    assert "[bold]x\\x1b[2J" in files.run("validate", format="text", ok=False).stdout


def test_the_text_report_shows_a_change_once_for_all_its_clusters(fleet):
    fleet.intent("shop", config_map("one", key="old"), on="ab")
    fleet.reconcile()
    fleet.intent("shop", config_map("one", key="new"), on="ab")
    assert fleet.run("--dry-run", repo=fleet.root, format="text").stdout.splitlines() == [
        "Changes",
        "  shop on a, b",
        f"    ~ ConfigMap {fleet.at('one')}",
        '        ~ data.key: "old" → "new"',
        "",
        "Plan: 2 to update, on 2 clusters.",
    ]
    assert fleet.run("status", format="text").stdout.splitlines()[3].split()[:5] == [
        "shop",
        "a",
        "1",
        "Applied",
        "Healthy",
    ]


@pytest.mark.parametrize(("answer", "names"), [(b"n\n", []), (b"y\n", ["one"])])
def test_on_a_terminal_it_asks_first(fleet, clusters, answer, names):
    fleet.intent("shop", config_map("one"))
    fleet.push()
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [sys.executable, "-m", "reconciler", "--repo", fleet.url, "--kubeconfig", fleet.kubeconfig]
    done = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE)
    assert b"+ ConfigMap" in os.read(ours, 65536)
    assert (done.returncode, clusters.a.names("ConfigMap", fleet.name)) == (0 if names else 1, names)


def test_render_prints_yaml_and_masks_secrets(files):
    files.intent("shop", config_map("one", key="y"), secret("login", password="hunter2"), on="ab")
    one, login = yaml.safe_load_all(files.run("render", "--cluster", "b", format="text").stdout)
    assert (one["data"], login["data"]) == ({"key": "y"}, {"password": "(secret)"})
    assert files.render()["Secret/login"]["data"] == {"password": "aHVudGVyMg=="}


@pytest.mark.parametrize("command", [["render"], ["validate"], ["--dry-run", "--offline"]])
def test_a_filter_does_not_hide_the_error_on_another_cluster_that_holds_an_intent(files, command):
    files.intent("first", config_map("one"))
    files.intent("second", config_map("one"), on="ab")
    (error,) = files.run(*command, "--cluster", "b", ok=False).errors
    assert (error["code"], error["intent"], error["cluster"]) == ("object-conflict", "second", "a")
    assert files.run(*command, "--intent", "first").exit_code == 0


def test_render_prints_no_part_of_a_fleet_with_errors(files):
    files.intent("good", config_map("one"))
    files.intent("bad", source={"path": "nothing"})
    run = files.run("render", format="text", ok=False)
    assert (run.stdout, "intents/bad.yaml" in run.stderr) == ("", True)
    assert "kind: ConfigMap" in files.run("render", "--intent", "good", format="text").stdout


def test_render_out_replaces_its_own_files_and_no_others(files, tmp_path):
    out = tmp_path / "out"
    files.intent("shop", config_map("one"), on="ab")
    files.run("render", "--out", out)
    (out / "a/mine.yaml").write_text("mine")
    files.intent("shop", config_map("one"), on="a")
    files.run("render", "--out", out)
    assert sorted(str(path.relative_to(out)) for path in out.glob("*/*")) == ["a/mine.yaml", "a/shop.yaml"]
    files.intent("mine", config_map("two"))
    assert files.run("render", "--out", out, ok=False).codes == ["file-exists"]


def test_render_follows_the_recorded_placement(fleet):
    fleet.intent("shop", config_map("one"), placement={"count": 1})
    (preferred,) = fleet.validate().placed("shop")
    other = "b" if preferred == "a" else "a"
    fleet.intent("shop", config_map("one"), on=other)
    fleet.reconcile()
    fleet.intent("shop", config_map("one"), placement={"count": 1})
    assert list(fleet.render(other)) == ["ConfigMap/one"]


def test_contexts_that_come_to_one_name_each_get_a_cluster(tmp_path):
    assert cli("init", tmp_path, "--context=eu-3", "--context=eu", "--context=EU").exit_code == 0
    assert sorted(file.stem for file in tmp_path.glob("clusters/*")) == ["eu", "eu-3", "eu-4"]


def test_approving_an_intent_that_never_ran_and_is_gone_is_refused(repo):
    repo.intent("kept", config_map("one"))
    repo.intent("gone", config_map("two"), placement={"count": 9})
    repo.reconcile(ok=False)
    repo.remove("intents/gone.yaml")
    assert repo.run("approve", "gone", repo=repo.root, ok=False).codes == ["removed"]


def test_init_starts_a_valid_fleet_and_never_overwrites(tmp_path):
    root = tmp_path / "My Fleet"
    assert cli("init", root, "--context", "arn:aws:eks:eu-west-1:1:cluster/Shop", "--context", "no").exit_code == 0
    assert cli("validate", "--repo", root, "--format", "json").placed("hello") == [
        "arn-aws-eks-eu-west-1-1-cluster-shop"
    ]
    assert cli("init", root, "--format", "json").codes == ["file-exists"]
