"""`discover --hub`. The CRDs here have the real groups, kinds and versions, and no schema."""

import base64
import json

import pytest
import yaml

from tests.controller.test_deploy import member_secret
from tests.support.clusters import Interceptor
from tests.support.fleet import cli, crd
from tests.support.waiting import until

KINDS = {"ClusterProfile": "multicluster.x-k8s.io/v1alpha1", "Cluster": "cluster.x-k8s.io/v1beta2"}


@pytest.fixture
def hub(clusters, name):
    """Puts an object on cluster c."""
    kube, made = clusters.c, []
    for kind, api in KINDS.items():
        kube.create(crd(api.split("/")[0], kind, versions=api.split("/")[1:]), may_exist=True)
        until(lambda api=api: kube.call("GET", f"/apis/{api}"))

    def put(kind, own, namespace=name, labels=None, **more):
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}, may_exist=True)
        path = f"/apis/{KINDS[kind]}/namespaces/{namespace}/{kind.lower()}s"
        kube.call(
            "POST", path, {"apiVersion": KINDS[kind], "kind": kind, "metadata": {"name": own, "labels": labels}, **more}
        )
        made.append(f"{path}/{own}")

    yield put
    for path in made:
        kube.call("DELETE", path)


def discover(clusters, *more):
    return cli("discover", "--hub", "c", "--kubeconfig", clusters.kubeconfig, *more)


def test_a_hubs_clusters_become_a_fleet_that_validates(hub, clusters, files, name):
    hub("Cluster", "edge", labels={"env": "prod"})
    hub("ClusterProfile", "edge", status={"properties": [{"name": "location", "value": "no"}]})
    data = {"value": member_secret(clusters.b, {"token": clusters.b.token})["stringData"]["kubeconfig"]}
    clusters.c.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "edge-kubeconfig"}, "stringData": data}, name
    )
    node = {"metadata": {"name": name}, "status": {"allocatable": {"cpu": "4", "memory": "8Gi"}}}
    clusters.b.create({"apiVersion": "v1", "kind": "Node", **node})
    pem, asked = (clusters.sandbox.folder / "ca.pem").read_text(), []
    with Interceptor(clusters.a, route=asked.append) as server:
        reached = {"server": server.url, "certificate-authority-data": base64.b64encode(pem.encode()).decode()}
        hub("ClusterProfile", "gke", status={"accessProviders": [{"name": "google", "cluster": reached}]})
        hub("ClusterProfile", "twin")
        hub("ClusterProfile", "twin", namespace=f"{name}-other")
        run = discover(clusters, "--out", files.root / "clusters", "--format", "json")
    clusters.b.delete("Node", name)

    written = {file.stem: yaml.safe_load(file.read_text()) for file in files.root.glob("clusters/??*.yaml")}
    assert (sorted(written), asked) == (["edge", "gke", f"{name}-other-twin", f"{name}-twin"], [])
    assert written["edge"]["metadata"]["labels"] == {"env": "prod"}
    assert written["edge"]["spec"] == {
        "connection": {"secretRef": {"name": "edge-kubeconfig", "namespace": name, "key": "value"}},
        "properties": {"location": "no"},
        "pools": [{"name": "default", "nodes": 1, "node": {"cpu": 4, "memory": "8Gi"}}],
    }
    assert written["gke"]["spec"] == {
        "connection": {"server": server.url, "certificateAuthority": pem, "auth": {"gcp": {}}}
    }
    assert {p["code"] for p in run.problems if p["cluster"] == "gke"} == {"check-auth", "unreachable"}
    assert clusters.b.token not in json.dumps(written) + run.stdout
    assert files.validate().errors == []


def test_a_second_run_adds_the_new_clusters_and_overwrites_none(hub, clusters, tmp_path):
    hub("ClusterProfile", "old")
    assert yaml.safe_load(discover(clusters).stdout)["spec"] == {"connection": {"context": "old"}}
    (tmp_path / "old.yaml").write_text("# Edited.\n")
    hub("ClusterProfile", "new")
    assert discover(clusters, "--out", tmp_path).stdout == f"Wrote {tmp_path / 'new.yaml'}\n"
    assert (tmp_path / "old.yaml").read_text() == "# Edited.\n"


def test_a_cluster_that_is_no_hub_says_so(clusters):
    assert discover(clusters, "--format", "json").codes == ["no-clusters"]
