"""Working beside operators, injectors, scalers and admission."""

import pytest

from tests.support.fleet import annotated, claim, config_map, crd, deployment, job, namespace, service
from tests.support.waiting import until

pytestmark = pytest.mark.clusters_on_demand


def widget(fleet, version="v1", **spec):
    return {
        "apiVersion": f"{fleet.name}.example.com/{version}",
        "kind": "Widget",
        "metadata": {"name": "one"},
        "spec": spec,
    }


def schema(**properties):
    return {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}


def path_of(fleet, version="v1"):
    return f"/apis/{fleet.name}.example.com/{version}/namespaces/{fleet.name}/widgets/one"


def test_a_custom_resource_goes_up_a_version_that_has_a_defaulted_field(fleet, clusters):
    size = {"size": {"type": "integer"}}
    fleet.intent(
        "shop",
        crd(f"{fleet.name}.example.com", "Widget", versions=("v1beta1",), schema=schema(**size)),
        widget(fleet, "v1beta1", size=1),
    )
    fleet.reconcile()
    both = crd(f"{fleet.name}.example.com", "Widget", versions=("v1", "v1beta1"), schema=schema(**size))
    both["spec"]["versions"][0] = both["spec"]["versions"][0] | {
        "schema": {"openAPIV3Schema": schema(**size, mode={"type": "string", "default": "fast"})}
    }
    for number in (1, 2):
        fleet.intent("shop", both, widget(fleet, size=number))
        fleet.reconcile()
        assert clusters.a.call("GET", path_of(fleet))["spec"] == {"size": number, "mode": "fast"}
    fleet.assert_idle(clusters)


def test_an_operator_is_deleted_only_once_its_resource_has_gone(fleet, clusters):
    fleet.intent(
        "shop",
        crd(f"{fleet.name}.example.com", "Widget"),
        widget(fleet),
        deployment("operator"),
        config_map("settings"),
    )
    fleet.reconcile()
    clusters.a.call(
        "PATCH", path_of(fleet), {"metadata": {"finalizers": ["example.com/tidy"]}}, "application/merge-patch+json"
    )
    fleet.remove("intents/shop.yaml")
    assert fleet.reconcile().changes == ["delete a Widget/one"]
    assert fleet.run().changes == []
    clusters.a.call("PATCH", path_of(fleet), {"metadata": {"finalizers": None}}, "application/merge-patch+json")
    assert fleet.run().changes == ["delete a ConfigMap/settings", "delete a Deployment/operator"]


def test_whatever_is_refused_only_as_a_change_may_be_replaced(fleet):
    rule = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "pick once"}]}
    definition = crd(f"{fleet.name}.example.com", "Widget", schema=schema(zone=rule))

    def push(value, ok=True, **consent):
        head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": fleet.name}}
        objects = (widget(fleet, zone=value), head | {"provisioner": f"example.com/{value}"})
        fleet.intent("shop", definition, *(annotated(each, **consent) for each in objects))
        return fleet.reconcile(ok=ok)

    push("a")
    assert [error["code"] for error in push("b", ok=False).errors] == ["immutable"] * 2
    assert push("b", replace="true").changes == [f"replace a StorageClass/{fleet.name}", "replace a Widget/one"]


def test_a_service_with_a_fixed_node_port_can_be_renamed(fleet, clusters):
    for name in ("old", "new"):
        body = service(name)
        body["spec"] |= {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30000 + int(fleet.name[1:])}]}
        fleet.intent("shop", body)
        run = fleet.previewed()
    assert run.changes == ["create a Service/new", "delete a Service/old"]
    fleet.assert_idle(clusters)


@pytest.mark.parametrize("limit", ["raised", "removed"])
def test_an_object_may_need_another_change_of_its_commit_to_be_admitted(fleet, clusters, limit):
    def bound(most):
        limits = [{"type": "PersistentVolumeClaim", "max": {"storage": most}}]
        return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "claims"}, "spec": {"limits": limits}}

    fleet.intent("shop", bound("1Mi"))
    fleet.reconcile()
    probe = f"{clusters.a.path('PersistentVolumeClaim', fleet.at(''))}?dryRun=All"
    until(lambda: clusters.a.call("POST", probe, claim("probe"), excused=403) is None)
    fleet.intent("shop", claim("data"), *[bound("2Gi")] * (limit == "raised"))
    assert "create a PersistentVolumeClaim/data" in fleet.previewed().changes


def test_what_injectors_write_is_left_to_them(fleet, clusters):
    hook = {
        "name": "a.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": ""},
        "sideEffects": "None",
    }
    hook |= {
        "admissionReviewVersions": ["v1"],
        "namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
    }
    kind = "ValidatingWebhookConfiguration"
    hooks = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": fleet.name},
        "webhooks": [hook],
    }
    web = deployment("web")
    web["spec"]["template"]["spec"]["tolerations"] = [{"key": "ours", "operator": "Exists"}]
    fleet.intent("shop", hooks, web, config_map("trust", ca=""))
    fleet.reconcile()
    added = {"key": "theirs", "operator": "Exists"}
    patch = [
        {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="},
        {"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": added},
    ]
    clusters.a.patch(kind, fleet.name, patch, by="cainjector")
    clusters.a.patch("ConfigMap", fleet.at("trust"), {"data": {"ca": "bundle"}}, by="trust-manager")
    clusters.a.patch(
        "Deployment",
        fleet.at("web"),
        [{"op": "add", "path": "/spec/template/spec/tolerations/-", "value": added}],
        by="autopilot",
    )
    assert fleet.assert_idle(clusters).dry_runs == []

    hook["timeoutSeconds"] = 5
    fleet.intent("shop", hooks, web, config_map("trust", ca=""))
    assert fleet.previewed().changes == [f"update a {kind}/{fleet.name}"]
    assert clusters.a.get(kind, fleet.name)["webhooks"][0]["clientConfig"]["caBundle"] == "Y2E="


def test_a_workload_that_keda_has_scaled_to_zero_stays_there(fleet, clusters):
    fleet.intent("shop", deployment("web", 2))
    fleet.reconcile()
    metadata = {"name": "keda-hpa-web", "labels": {"scaledobject.keda.sh/name": "web"}}
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 5}
    clusters.a.create({"kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec}, fleet.name)
    scale = f"{clusters.a.path('Deployment', fleet.at('web'))}/scale"
    clusters.a.call("PATCH", scale, {"spec": {"replicas": 0}}, "application/merge-patch+json", by="keda")
    assert fleet.run().changes == []
    fleet.intent("shop", deployment("web", 2, image="web:2"))
    fleet.previewed()
    assert clusters.a.get("Deployment", fleet.at("web"))["spec"]["replicas"] == 0


def test_what_counts_a_divided_workloads_pods_follows_its_share(files):
    def shares(body, *more):
        files.intent("shop", body, *more, replicas=7, placement={"selector": {}, "divide": {}})
        return [files.render(cluster) for cluster in "abc"]

    jobs = [each["Job/work"]["spec"] for each in shares(job("work", completions=20))]
    assert (sum(each["completions"] for each in jobs), sum(each["parallelism"] for each in jobs)) == (20, 7)
    spec = {"minAvailable": 6, "selector": {"matchLabels": {"app": "web"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    for each in shares(deployment("web"), budget):
        assert each["PodDisruptionBudget/web"]["spec"]["minAvailable"] == each["Deployment/web"]["spec"]["replicas"] - 1


def test_the_servers_warnings_are_shown(fleet):
    fleet.intent("base", namespace(fleet.name, labels={"pod-security.kubernetes.io/warn": "restricted"}))
    fleet.reconcile()
    fleet.intent("shop", deployment("web"))
    fleet.push()
    assert "would violate PodSecurity" in fleet.run("--dry-run", format="markdown").stdout
    (warning,) = fleet.run().problems
    assert (warning["code"], warning["file"], 'PodSecurity "restricted' in warning["message"]) == (
        "server-warning",
        "intents/shop.yaml",
        True,
    )
