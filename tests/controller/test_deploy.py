"""deploy/, applied as it is, and run with just the rights that it grants."""

import base64
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.controller import SECRET
from tests.support.fleet import config_map, tool
from tests.support.waiting import until

DEPLOY = Path(__file__).parent.parent.parent / "deploy"


def built(variant):
    return {
        (d["kind"], d["metadata"]["name"]): d for d in yaml.safe_load_all(tool("kustomize", "build", DEPLOY / variant))
    }


def token(kube, account):
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    return kube.call("POST", f"{kube.path('ServiceAccount', account)}/token", request)["status"]["token"]


def member_secret(kube, user):
    authority = base64.b64encode((kube.sandbox.folder / "ca.pem").read_bytes()).decode()
    config = {
        "clusters": [{"name": "m", "cluster": {"server": kube.url, "certificate-authority-data": authority}}],
        "users": [{"name": "m", "user": user}],
        "contexts": [{"name": "m", "context": {"cluster": "m", "user": "m"}}],
    }
    return {"stringData": {"kubeconfig": json.dumps(config)}}


def test_the_deployment_does_the_main_job_in_its_cluster_and_in_a_member(fleet, clusters, spawn, tools, tmp_path):
    home, member = clusters.a, clusters.b
    home.kubectl("apply", "--kustomize", DEPLOY, "--warnings-as-errors")
    member.kubectl("apply", "--kustomize", DEPLOY / "member")
    template = home.get("Deployment", "reconciler/reconciler")["spec"]["template"]
    pod = home.create(
        {"apiVersion": "v1", "kind": "Pod", **template, "metadata": {"name": "reconciler-0"}}, "reconciler"
    )
    assert (
        home.get("Namespace", "reconciler")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    )
    head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "member"}}
    home.create(head | member_secret(member, {"exec": {"command": "true"}}), "reconciler")

    fleet.remove("clusters/c.yaml")
    fleet.cluster("a", connection={"inCluster": True})
    fleet.cluster("b", connection={"secretRef": {"name": "member"}})
    fleet.intent("web", config_map("web"), on="ab")
    fleet.push()

    # What the kubelet would do, but for the ports, which are any free ones on loopback.
    (account := tmp_path / "account").mkdir()
    (keys := tmp_path / ".ssh").mkdir()
    (keys / "webhook-secret").write_bytes(SECRET)
    (account / "ca.crt").write_bytes((clusters.sandbox.folder / "ca.pem").read_bytes())
    (account / "namespace").write_text("reconciler")
    (account / "token").write_text(token(home, "reconciler/reconciler"))
    (container,) = pod["spec"]["containers"]
    env = {
        "RECONCILER_REPO": fleet.url,
        "RECONCILER_SERVICE_ACCOUNT": str(account),
        "LISTEN": "127.0.0.1",
        "HOME": str(tmp_path),
    }
    env |= {"RECONCILER_STATUS_INTERVAL": "0s"}  # Events go out with the status.
    env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(urlsplit(home.url).port)}

    def expanded(text):
        return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], re.sub(":808[01]$", ":0", text))

    for entry in container["env"]:
        field = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "").removeprefix("metadata.")
        env.setdefault(entry["name"], pod["metadata"][field] if field else expanded(entry["value"]))
    controller = spawn(list(map(expanded, container["args"])), env)

    controller.logs("create ConfigMap", cluster="a")
    controller.logs("a kubeconfig in a Secret cannot use exec", cluster="b")
    home.patch(
        "Secret",
        "reconciler/member",
        member_secret(member, {"token": token(member, "reconciler-system/reconciler-member")}),
    )
    controller.logs("create ConfigMap", cluster="b")
    for probe in ("readinessProbe", "livenessProbe"):
        assert controller.ask(container[probe]["httpGet"]["path"])[0] == 200

    # Both tokens are revoked and replaced.
    for kube, variant, name in (
        (home, ".", "reconciler/reconciler"),
        (member, "member", "reconciler-system/reconciler-member"),
    ):
        kube.delete("ServiceAccount", name)
        kube.kubectl("apply", "--kustomize", DEPLOY / variant)
    (account / "token").write_text(token(home, "reconciler/reconciler"))
    home.patch(
        "Secret",
        "reconciler/member",
        member_secret(member, {"token": token(member, "reconciler-system/reconciler-member")}),
    )
    fleet.intent("web", config_map("new"), on="ab")
    fleet.push()
    assert controller.webhook() == 202
    until(lambda: home.names("ConfigMap", fleet.name) == member.names("ConfigMap", fleet.name) == ["new"])
    until(
        lambda: any(e["involvedObject"].get("uid") == pod["metadata"]["uid"] for e in home.list("Event", "reconciler"))
    )


def test_the_variants_are_accepted_and_the_namespaced_one_has_nothing_cluster_wide(clusters, tools):
    clusters.c.kubectl("apply", "--filename", DEPLOY / "base/namespace.yaml")
    for variant in ("namespaced", "sharded"):
        clusters.c.kubectl("apply", "--kustomize", DEPLOY / variant, "--dry-run=server", "--warnings-as-errors")
    assert all(body["metadata"].get("namespace") == "reconciler" for body in built("namespaced").values())
    sharded = built("sharded")["StatefulSet", "reconciler"]["spec"]
    assert sharded["template"]["spec"]["containers"][0]["args"][-1].endswith(f"/{sharded['replicas']}")


def test_the_alerts_name_only_metrics_that_there_are(fleet, start):
    fleet.intent("web", config_map("web"))
    controller = start()
    controller.logs("create ConfigMap")
    served = controller.ask("/metrics")[1]
    named = set(re.findall(r"reconciler_\w+", (DEPLOY / "alerts.yaml").read_text()))
    assert named and [name for name in named if f"# TYPE {name} " not in served] == []
    assert all(line.split()[2].startswith("reconciler_") for line in served.splitlines() if line.startswith("#"))


@pytest.mark.parametrize(
    ("variant", "kind"), [(".", "Deployment"), ("namespaced", "Deployment"), ("sharded", "StatefulSet")]
)
def test_the_page_is_open_only_to_namespaces_that_are_labelled_for_it(tools, variant, kind):
    objects = built(variant)
    policy, pod = objects["NetworkPolicy", "reconciler"]["spec"], objects[kind, "reconciler"]["spec"]["template"]
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    sources = {port["port"]: rule.get("from") for rule in policy["ingress"] for port in rule["ports"]}
    assert sources.keys() == {port["name"] for port in pod["spec"]["containers"][0]["ports"]}
    assert sources == {"http": [{"namespaceSelector": {"matchLabels": {"reconciler/page": "allow"}}}], "webhook": None}
