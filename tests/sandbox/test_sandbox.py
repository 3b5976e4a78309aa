import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.fleet import cli, deployment, tool
from tests.support.waiting import until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def processes_in(folder, running=b""):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if str(link.readlink()).startswith(str(folder)) and running in link.with_name("cmdline").read_bytes():
                found.append(link.parent)
        except OSError:
            continue
    return found


def open_files(process):
    with suppress(FileNotFoundError, ProcessLookupError):  # It has ended.
        for fd in (process / "fd").iterdir():
            with suppress(FileNotFoundError):  # It was closed.
                yield str(fd.readlink())


def listening_addresses(processes):
    sockets = {file for process in processes for file in open_files(process)}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


@pytest.fixture
def demo(programs, tmp_path, request, files):
    """Starts the demo with a temporary folder and a home of its own. A `stuck` one has one cluster, and never ends."""
    program = ["-m", "reconciler"]
    if getattr(request, "param", None) == "stuck":
        for name in "bc":
            files.remove(f"clusters/{name}.yaml")
        files.intent("web", deployment("web", image="missing:1"))
        other = f"from reconciler.sandbox import demo; demo.EXAMPLE = demo.Path({str(files.root)!r})"
        program = ["-c", f"{other}; from reconciler.cli import run; run()"]
    for folder in ("tmp", "home"):
        (tmp_path / folder).mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp"), "HOME": str(tmp_path / "home")}
    command = [sys.executable, *program, "demo", "--programs", programs]
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A shell's background job inherits it ignored.
    ) as process:
        yield process
        process.kill()


@linux_only
def test_the_demo_takes_the_example_fleet_to_healthy_and_leaves_nothing(demo, tmp_path):
    output = demo.communicate()[0]
    assert demo.returncode == 0, output
    assert re.findall(r"Targets: (\d+) Healthy\.", output) == ["29"] * 4 + ["30"]
    assert "Wrote policies/approvals/storefront.yaml" in output
    assert "spec.replicas: 1 → 3" in output
    assert "search is placed on eu-1" in output
    assert "after 3 pods of others" in " ".join(output.split())
    assert "decisions/storefront.yaml" in output
    assert (processes_in(tmp_path), list((tmp_path / "tmp").iterdir())) == ([], [])
    assert not (tmp_path / "home/.kube").exists()


@linux_only
@pytest.mark.parametrize("demo", ["stuck"], indirect=True)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_binds_to_loopback_and_cleans_up_however_it_ends(demo, tmp_path, ending):
    assert any("reconcile --yes" in line for line in demo.stdout)
    assert listening_addresses(processes_in(tmp_path / "tmp")) == {"0100007F"}
    (step,) = until(lambda: processes_in(tmp_path, running=b"--yes"))
    assert os.getpgid(int(step.name)) != demo.pid  # Or Ctrl-C, while its Python starts, would print a traceback.
    os.killpg(demo.pid, ending)
    assert "Traceback" not in demo.communicate()[0]
    assert until(lambda: not processes_in(tmp_path) and not list((tmp_path / "tmp").iterdir()))


@linux_only
def test_up_serves_a_fleet_with_real_controllers_until_down(repo, programs, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    pools = [{"name": "small", "nodes": 2, "node": {"cpu": 2, "memory": "4Gi"}}]
    repo.cluster("a", connection={"context": "team/a:admin"}, pools=pools)
    repo.intent("good", source={"template": "stateful"}, values={"image": "db:1"})
    repo.intent("bad", source={"template": "job"}, values={"image": "broken:1", "retries": 0})
    repo.push()
    up = ("sandbox", "up", "--cluster", "a", "--programs", programs)
    try:
        repo.kubeconfig = repo.run(*up).json["kubeconfig"]
        assert "already running" in repo.run(*up, ok=False).stdout
        repo.run("--intent", "bad")
        repo.run("--intent", "good", "--wait", "2m")
        until(lambda: repo.run("--intent", "bad") and repo.status()["bad", "a"]["health"] == "Degraded", tries=200)
    finally:
        assert cli("sandbox", "down").stdout == "The sandbox is down.\n"
    assert processes_in(tmp_path / "cache") == []
    assert not Path(repo.kubeconfig).parent.exists()
    assert cli("sandbox", "down").stdout == "No sandbox is running.\n"


def test_down_takes_the_shared_options_but_cannot_choose_a_cluster(files):
    assert files.run("sandbox", "down").json == {"format": 1, "ok": True, "problems": [], "stopped": False}
    assert cli("sandbox", "down", "--cluster", "a").exit_code == 2


def test_a_folder_without_the_programs_is_named(files, tmp_path):
    assert "lacks etcd, kube-apiserver" in files.run("sandbox", "up", "--programs", tmp_path, ok=False).stdout


def test_after_a_failed_start_the_shell_no_longer_reaches_real_clusters(files, tmp_path):
    said = cli("sandbox", "up", "--repo", files.root, "--programs", tmp_path).stdout
    script = 'KUBECONFIG=production; eval "$1" || echo failed; test -e "$KUBECONFIG" || echo "${KUBECONFIG##*/}"'
    assert tool("sh", "-c", script, "sh", said).split() == ["failed", "kubeconfig"]


def test_a_machine_that_has_no_packages_is_told_at_once(files, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setattr("reconciler.sandbox.programs.install", lambda _: pytest.fail("it began to download"))
    for command in (["demo"], ["sandbox", "up", "--repo", files.root]):
        run = cli(*command)
        assert (
            run.exit_code == 1
            and "this is Darwin on arm64" in " ".join(run.stderr.split())
            and "--programs" in run.stderr
        )
