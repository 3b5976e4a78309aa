import pytest
import yaml

from tests.support.fleet import config_map, deployment, service, tool

pytestmark = pytest.mark.clusters_on_demand


def identities(kube, namespace):
    found = [*kube.list("Deployment", namespace), *kube.list("Service", namespace)]
    return [(live["metadata"]["uid"], live["spec"].get("template"), live["spec"].get("clusterIP")) for live in found]


@pytest.mark.parametrize(
    "how", [["apply"], ["apply", "--server-side", "--field-manager=argocd-controller"], ["create"]]
)
def test_an_app_from_kubectl_or_argo_is_adopted_with_no_restart_and_a_dropped_field_then_goes(fleet, clusters, how):
    def app(*names):
        return (
            deployment("web", env=[{"name": name, "value": "1"} for name in names]),
            service("web"),
            config_map("one", **dict.fromkeys(names, "1")),
        )

    clusters.a.namespace(fleet.name)
    clusters.a.kubectl(*how, "--namespace", fleet.name, "-f", "-", input=yaml.safe_dump_all(app("A", "B")))
    before = identities(clusters.a, fleet.name)
    fleet.intent("shop", *app("A", "B"))
    assert "adopt: true" in fleet.previewed(ok=False).errors[0]["message"]
    fleet.intent("shop", *app("A", "B"), adopt=True)
    run = fleet.previewed()
    assert all(field["path"].startswith("metadata.") for change in run.json["changes"] for field in change["fields"])
    assert identities(clusters.a, fleet.name) == before
    assert fleet.assert_idle(clusters).dry_runs == []

    fleet.intent("shop", *app("A"))
    fleet.previewed()
    assert clusters.a.get("ConfigMap", fleet.at("one"))["data"] == {"A": "1"}
    assert len(identities(clusters.a, fleet.name)[0][1]["spec"]["containers"][0]["env"]) == 1


@pytest.mark.parametrize("server_side", ["true", "false"])
def test_a_helm_release_is_adopted_with_no_restart_and_a_dropped_field_then_goes(fleet, clusters, tools, server_side):
    tool("helm", "create", "web", folder=fleet.root)
    where = (
        "--kubeconfig",
        clusters.kubeconfig,
        "--kube-context",
        "a",
        "--namespace",
        fleet.name,
        "--create-namespace",
    )
    tool(
        "helm",
        "install",
        "shop",
        "./web",
        "--set",
        "podLabels.tier=front",
        f"--server-side={server_side}",
        *where,
        folder=fleet.root,
    )
    before = identities(clusters.a, fleet.name)
    source = {"helm": {"chart": "web", "releaseName": "shop"}}
    fleet.intent("store", source=source, values={"podLabels": {"tier": "front"}}, adopt=True)
    assert {change["action"] for change in fleet.previewed().json["changes"]} == {"update"}
    assert identities(clusters.a, fleet.name) == before
    fleet.assert_idle(clusters)

    fleet.intent("store", source=source)
    fleet.previewed()
    assert "tier" not in identities(clusters.a, fleet.name)[0][1]["metadata"]["labels"]
