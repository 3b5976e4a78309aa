"""The quick start, line by line from its page."""

import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tests.docs.pages import ROOT, blocks
from tests.support.fleet import STATE, cli, tool
from tests.support.git_server import git
from tests.support.waiting import until


def test_it_takes_a_fleet_from_nothing_to_running_and_back(clusters, tmp_path, monkeypatch):
    """A shared API server stands in for the sandbox, and this test for its Deployment controller."""
    _install, *steps = blocks(ROOT / "docs/quick-start.md", "sh")
    kube, kubeconfig = clusters.a, tmp_path / "kubeconfig"
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    config["contexts"] = [{**each, "name": "practice"} for each in config["contexts"] if each["name"] == kube.name]
    kubeconfig.write_text(yaml.safe_dump(config))
    shutil.copy(Path.home() / ".gitconfig", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    said = {}

    def run(line):
        program, *arguments = (os.fspath(Path(w).expanduser()) if w[0] == "~" else w for w in shlex.split(line))
        if line == 'eval "$(reconcile sandbox up)"':
            monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        elif program == "cd":
            monkeypatch.chdir(*arguments)
        elif program == "reconcile":
            done = cli(*arguments)
            assert done.exit_code == 0, (line, done)
            said.setdefault(line, []).append(done.stdout)
        else:
            tool("sh", "-c", line)

    def become_ready():
        until(lambda: kube.get("Deployment", "hello/hello"))
        kube.mark_ready("hello/hello")

    with ThreadPoolExecutor() as background:
        for line in "".join(steps).splitlines():
            if "--wait" in line:
                background.submit(become_ready)
            run(line)

    first, second = said["reconcile --dry-run"]
    assert "+ Deployment hello/hello  (not checked by the server)" in first and "spec.replicas: 2 → 3" in second
    assert "Applied  Healthy" in said["reconcile status"][0]
    assert "hello is placed on practice" in said["reconcile explain hello"][0]
    assert "Revised" in said["reconcile history hello"][0]
    assert "1 updated" in said["reconcile"][0] and "4 deleted" in said["reconcile"][1]
    assert kube.names("Deployment", "hello") == [] and kube.get("Namespace", "hello")
    assert git(tmp_path / "my-fleet.git", "branch", "--list", STATE)
