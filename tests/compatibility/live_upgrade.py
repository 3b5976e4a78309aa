"""The first release's own code begins a rollout on real control planes, and this code finishes it.

`make upgrade` runs it. It needs that commit, so it does not work in a shallow clone.
"""

import re
import shutil
import subprocess

import pytest

from benchmarks.versions import RELEASE, ROOT, versions
from reconciler.documents.folder import Folder
from reconciler.documents.load import load_fleet
from tests.support.clusters import Clusters
from tests.support.controller import arguments
from tests.support.fleet import deployment, job, secret, tool
from tests.support.waiting import until
from tests.sync.test_hooks import helm_hook

pytestmark = pytest.mark.usefixtures("tools")

PRODUCTION = ("eu-1", "us-1")
OUR_OWN = re.compile(r"/(leases|events)|/reconciler-|/namespaces\?")
"""Leases, Events, and the marker with its new Namespace."""


@pytest.fixture
def example(repo, programs, tmp_path):
    """The released example fleet, on clusters of its own."""
    shutil.rmtree(repo.root / "clusters")
    tool("git", "archive", f"--output={tmp_path}/example.tar", f"{RELEASE}:examples/repo", folder=ROOT)
    tool("tar", "-xf", tmp_path / "example.tar", folder=repo.root)
    with Clusters.started(programs, *load_fleet(Folder(repo.root)).clusters.values(), pods=True) as clusters:
        repo.kubeconfig = clusters.kubeconfig
        yield repo, clusters


def release_chart(fleet, version, soak):
    image = "web:{{ .Values.version }}"
    hooks = (
        helm_hook(job("seed"), "pre-install"),
        helm_hook(job("migrate", image), "pre-install,pre-upgrade"),
        helm_hook(job("warm", image), "post-install,post-upgrade"),
    )
    source = fleet.chart([deployment("web", image=image), secret("login", password="{{ randAlphaNum 16 }}"), *hooks])
    rollout = {"waves": [{"clusters": ["staging"], "soak": soak}]}
    fleet.intent("chart", source=source, values={"version": version}, placement={"selector": {}}, rollout=rollout)
    fleet.push()


def running(clusters):
    """By cluster, kind, namespace and name, what a restart, a second run or a new password would change."""
    return {
        (kube.name, kind, *map(each["metadata"].get, ("namespace", "name"))): (
            each["metadata"]["uid"],
            each.get("data"),
        )
        for kube in clusters.all
        for kind in ("Pod", "Job", "Secret", "Service", "PersistentVolumeClaim")
        for each in kube.list(kind)
        if not each["metadata"]["name"].startswith("sales-report")  # A CronJob's.
    }


def is_calm(kube, namespace, version):
    pods = [each for each in kube.list("Pod", namespace) if each["metadata"]["name"].startswith("web-")]
    warm = kube.get("Job", f"{namespace}/warm")
    images = [each["spec"]["containers"][0]["image"] for each in (*pods, warm and warm["spec"]["template"]) if each]
    return images == [f"web:{version}"] * 2 and warm["status"].get("completionTime")


@pytest.mark.parametrize("driver", ["command", "standby"])
def test_a_rollout_goes_on_with_nothing_restarted_or_run_again(example, driver, spawn, tmp_path):
    (fleet, clusters), (now, released) = example, versions(tmp_path)
    where = f"--repo={fleet.url}", f"--kubeconfig={fleet.kubeconfig}"

    def controller(version):
        options = arguments(fleet, tmp_path / "secret", "--lease=default/upgrade", "--status-interval=1s")
        return spawn(options, version.env, version.source)

    release_chart(fleet, "1", "0s")
    subprocess.run(released.command(*where, "--wait=3m"), check=True)
    release_chart(fleet, "2", "1h")
    if driver == "command":
        until(lambda: subprocess.run(released.command(*where), check=True) and is_calm(clusters.staging, fleet.name, 2))
    else:
        (leader := controller(released)).logs("leading")
        (standby := controller(released)).logs("standby")
        until(lambda: is_calm(clusters.staging, fleet.name, 2))
    before, history = running(clusters), fleet.history("storefront")
    assert fleet.state("fleet.yaml")["format"] == 1

    with clusters.audit() as requests:
        if driver == "command":
            assert fleet.run().changes == []
        else:  # As a rolling update replaces them.
            standby.process.terminate()
            (successor := controller(now)).logs("standby")
            leader.process.terminate()
            successor.logs("leading")
            controller(now).logs("standby")
            until(lambda: successor.metric("sync_seconds_count") >= 3 and not successor.metric("busy"))
    assert [uri for *_, uri in requests.writes if not OUR_OWN.search(uri)] == []
    assert running(clusters) == before
    assert [fleet.status()["chart", name]["wait"]["kind"] for name in PRODUCTION] == ["soak"] * 2

    release_chart(fleet, "2", "0s")
    successor.webhook() if driver == "standby" else fleet.run("--wait=3m")
    until(lambda: all(is_calm(kube, fleet.name, 2) for kube in clusters.all))
    until(lambda: fleet.run("status", "--check", ok=None).exit_code == 0)
    after = running(clusters)
    changed = {(key[0], key[2], key[3].partition("-")[0]) for key in before if before[key] != after.get(key)}
    assert changed == {(name, fleet.name, part) for name in PRODUCTION for part in ("web", "migrate", "warm")}
    assert (fleet.state("fleet.yaml")["format"], fleet.history("storefront")[: len(history)]) == (2, history)
