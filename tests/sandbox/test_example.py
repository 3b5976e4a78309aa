"""The example fleet under the real scheduler."""

import re
import shutil
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from reconciler.model.k8s.demand import to_amounts
from reconciler.sandbox.demo import EXAMPLE
from tests.support.clusters import Interceptor
from tests.support.fleet import cli, deployment
from tests.support.waiting import until


@pytest.fixture
def example(repo, sandbox):
    shutil.rmtree(repo.root / "clusters")
    shutil.copytree(EXAMPLE, repo.root, dirs_exist_ok=True)
    repo.kubeconfig = sandbox.kubeconfig
    return repo


def test_every_pod_is_bound_on_its_pool_and_the_store_moves_in_order(example, sandbox, tmp_path):
    assert example.reconcile("--wait", "3m").problems == []
    status, seen = example.status(), set()
    for kube in sandbox.all:
        pools = {node["metadata"]["name"]: node["metadata"]["labels"]["pool"] for node in kube.list("Node")}
        pods = [pod for pod in kube.list("Pod") if not re.fullmatch(r"t\d+", pod["metadata"]["namespace"])]  # Of tests.
        agents = [pod for pod in pods if pod["metadata"]["namespace"] == "logging"]
        assert sorted(pod["spec"]["nodeName"] for pod in agents) == ([] if kube.name == "staging" else sorted(pools))
        for pod in (pod for pod in pods if pod not in agents):
            target = pod["metadata"]["labels"]["app.kubernetes.io/name"], kube.name
            assert pools[pod["spec"]["nodeName"]] == status[target]["pool"]
            seen.add((*target, status[target]["pool"]))
    assert len(seen) == 19
    assert ("recommender", "us-1", "gpu") in seen
    example.assert_idle(sandbox)
    the_stores_peers_and_then_its_client_follow_a_drain(example, sandbox, tmp_path)


def told(sandbox, intent):
    """By cluster, what its pods were started with, and whether each is ready."""
    return {
        kube.name: [
            (*(each["value"] for each in pod["spec"]["containers"][0]["env"]), is_ready(pod))
            for pod in kube.list("Pod", intent)
            if "deletionTimestamp" not in pod["metadata"]
        ]
        for kube in sandbox.all
        if kube.list("StatefulSet" if intent == "store" else "Deployment", intent)
    }


def is_ready(pod):
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ()))


def the_stores_peers_and_then_its_client_follow_a_drain(example, sandbox, tmp_path):
    old, new = (f"{first}.example.com,de.example.com,us.example.com" for first in ("eu", "ap"))
    before, writes = {name: [(f"member-{n}", old, True)] for n, name in enumerate(("eu-1", "eu-2", "us-1"))}, {}
    after = {name: [(f"member-{n}", new, True)] for n, name in enumerate(("ap-1", "eu-2", "us-1"))}
    assert (told(sandbox, "store"), told(sandbox, "store-client")) == (before, {"ap-1": [(old, True)]})

    def note(cluster, method, path):
        """What runs at the moment of each first write to one of their workloads."""
        found = re.search("/(?:statefulsets|deployments)/(store(?:-client)?)\\b", path)
        if found and method != "GET" and "dryRun" not in path:
            writes.setdefault((method, found[1], cluster), (told(sandbox, "store"), told(sandbox, "store-client")))

    file = example.root / "clusters/eu-1.yaml"
    file.write_text(file.read_text() + "  taints: [{key: maintenance, effect: NoExecute}]\n")
    with ExitStack() as stack:
        servers = {k.name: stack.enter_context(Interceptor(k, partial(note, k.name))).url for k in sandbox.all}
        example.kubeconfig = sandbox.kubeconfig_with(tmp_path / "kubeconfig", servers=servers)
        assert example.reconcile("--wait", "3m").errors == []
    first, *peers, client, last = writes
    assert (first, client, last) == (
        ("PATCH", "store", "ap-1"),
        ("PATCH", "store-client", "ap-1"),
        ("DELETE", "store", "eu-1"),
    )
    assert sorted(peers) == [("PATCH", "store", "eu-2"), ("PATCH", "store", "us-1")]
    assert all(writes[peer][0]["ap-1"] == after["ap-1"] for peer in peers)
    assert writes[client][0] == after | {"eu-1": before["eu-1"]}
    assert writes[last][1] == {"ap-1": [(new, True)]} and told(sandbox, "store") == after


def test_discover_finds_the_pools_and_a_pass_warns_of_an_inventory_that_promises_more(example, sandbox):
    look = ("discover", "--context", "us-1", "--kubeconfig", sandbox.kubeconfig)
    found = yaml.safe_load(cli(*look).stdout)["spec"]["pools"]
    assert [(pool["name"], pool["nodes"], pool["nodeSelector"]) for pool in found] == [
        ("general", 3, {"pool": "general"}),
        ("gpu", 1, {"pool": "gpu"}),
    ]
    assert (
        to_amounts({"cpu": "8", "memory": "32Gi", "nvidia.com/gpu": "2"}).items()
        <= to_amounts({resource: str(amount) for resource, amount in found[1]["node"].items()}).items()
    )
    assert found[1]["tolerations"] == [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]

    file = example.root / "clusters/us-1.yaml"
    assert cli(*look, "--out", file).exit_code == 1
    file.unlink()
    assert cli(*look, "--out", file).exit_code == 0
    shutil.rmtree(example.root / "intents")
    example.document("reconciler.yaml", "Settings", example.name)
    assert example.run("--dry-run", repo=example.root).problems == []
    file.write_text(file.read_text().replace("nodes: 3", "nodes: 5"))
    (warning,) = example.run("--dry-run", repo=example.root).problems
    assert (warning["code"], warning["cluster"]) == ("inventory-overstated", "us-1")
    assert "20 cpu of 12" in warning["message"]


def test_a_message_says_why_pods_are_not_ready(repo, sandbox):
    for name in "bc":
        repo.remove(f"clusters/{name}.yaml")
    repo.cluster("a", connection={"context": "staging"})
    repo.kubeconfig = sandbox.kubeconfig
    repo.intent("pull", deployment("pull", image="missing:1"))
    repo.intent("crash", deployment("crash", image="broken:1"))
    repo.intent("huge", deployment("huge", resources={"requests": {"cpu": 99}}))
    words = {"pull": "image missing:1 cannot be pulled", "crash": "crash loop", "huge": "Insufficient cpu"}

    def all_say_why():
        errors = repo.reconcile("--wait", "0s", ok=False).errors
        return all(words[error["intent"]] in error["message"] for error in errors)

    until(all_say_why, tries=200)
    assert "Waiting for crash on a: Progressing, Deployment" in repo.run("--wait", "2s", ok=False).stderr
