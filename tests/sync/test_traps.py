"""Ways in which a diff, an apply or a prune is known to go wrong."""

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import annotated, claim, config_map, crd, deployment, job, namespace, service
from tests.support.waiting import until

pytestmark = pytest.mark.clusters_on_demand

RBAC = "rbac.authorization.k8s.io/v1"


def container(kube, name):
    return kube.get("Deployment", name)["spec"]["template"]["spec"]["containers"][0]


def widget(fleet, version="v1", **more):
    return {"apiVersion": f"{fleet.name}.example.com/{version}", "kind": "Widget", "metadata": {"name": "one"}, **more}


def test_what_the_server_normalises_is_in_sync_on_the_second_pass(fleet, clusters):
    resources = {"requests": {"cpu": 0.5, "memory": "1024Mi"}, "limits": {"cpu": "1000m"}}
    ports = [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]
    web = deployment("web", resources=resources, env=[], args=None, ports=ports, securityContext={})
    web["spec"]["template"]["metadata"]["creationTimestamp"] = None
    fleet.intent("shop", web, service("web"))
    fleet.reconcile()
    assert fleet.assert_idle(clusters).dry_runs == []
    with clusters.audit() as requests:
        assert fleet.run("--verify").changes == []
    assert (len(requests.dry_runs), requests.writes) == (2, [])


def test_a_huge_crd_its_resource_and_a_namespace_apply_in_one_pass_and_webhooks_go_last(fleet, clusters):
    schema = {"type": "object", "description": "x" * 300_000, "x-kubernetes-preserve-unknown-fields": True}
    hook = {
        "name": "all.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": fleet.name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "objectSelector": {"matchLabels": {"a": "b"}},
    }
    hooks = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "webhooks": [hook],
    }
    definition = crd(f"{fleet.name}.example.com", "Widget", schema=schema)
    fleet.intent("shop", hooks | {"metadata": {"name": fleet.name}}, widget(fleet), definition, namespace(fleet.name))
    with clusters.audit() as requests:
        assert len(fleet.previewed().json["changes"]) == 4
    assert "validatingwebhookconfigurations" in requests.writes[-1][2]
    fleet.assert_idle(clusters)


def test_a_resource_may_use_a_field_that_its_crd_gains_in_the_same_commit(fleet, clusters):
    for fields in ({"a": 1}, {"a": 1, "b": 2}):
        spec = {"type": "object", "properties": {key: {"type": "integer"} for key in fields}}
        definition = crd(f"{fleet.name}.example.com", "Widget", schema={"type": "object", "properties": {"spec": spec}})
        fleet.intent("shop", definition, widget(fleet, spec=fields))
        run = fleet.previewed()
    assert run.json["changes"][-1]["fields"] == [{"path": "spec.b", "before": None, "after": 2}]


def test_what_is_added_by_hand_is_drift_and_what_a_controller_adds_is_not(fleet, clusters):
    fleet.intent("shop", deployment("web", env=[{"name": "A", "value": "1"}]), service("web"))
    fleet.reconcile()
    kube, here = clusters.a, ("--namespace", fleet.name)
    kube.kubectl("rollout", "restart", "deployment/web", *here)
    kube.patch("Deployment", fleet.at("web"), {"metadata": {"annotations": {"injected": "yes"}}})
    fleet.assert_idle(clusters)

    kube.kubectl("set", "env", "deployment/web", "B=2", *here)
    kube.kubectl(
        "patch",
        "deployment/web",
        "-p",
        '{"spec":{"template":{"spec":{"containers":[{"name":"debug","image":"d"}]}}}}',
        *here,
    )
    kube.kubectl("patch", "service/web", "-p", '{"spec":{"ports":[{"name":"extra","port":81}]}}', *here)
    assert fleet.previewed().changes == ["update a Deployment/web", "update a Service/web"]
    live = kube.get("Deployment", fleet.at("web"))
    assert [(c["name"], c["env"]) for c in live["spec"]["template"]["spec"]["containers"]] == [
        ("main", [{"name": "A", "value": "1"}])
    ]
    assert "injected" in live["metadata"]["annotations"]
    assert "kubectl.kubernetes.io/restartedAt" in live["spec"]["template"]["metadata"]["annotations"]
    assert [port["port"] for port in kube.get("Service", fleet.at("web"))["spec"]["ports"]] == [80]
    assert fleet.assert_idle(clusters).dry_runs == []


def test_a_hand_edit_that_clashes_with_git_is_repaired_too(fleet, clusters):
    env = [{"name": "A", "value": "1"}]
    fleet.intent("shop", deployment("web", env=env))
    fleet.reconcile()
    swapped = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    edit = [{"op": "replace", "path": "/spec/template/spec/containers/0/env/0", "value": swapped}]
    clusters.a.patch("Deployment", fleet.at("web"), edit, by="kubectl-edit")
    assert fleet.previewed().changes == ["update a Deployment/web"]
    assert container(clusters.a, fleet.at("web"))["env"] == env
    fleet.assert_idle(clusters)


def test_dropping_replicas_keeps_the_live_count(fleet, clusters):
    for replicas in (5, None):
        fleet.intent("shop", deployment("web", replicas))
        fleet.previewed()
    assert clusters.a.get("Deployment", fleet.at("web"))["spec"]["replicas"] == 5
    fleet.assert_idle(clusters)


def test_the_rules_of_an_aggregated_role_belong_to_the_cluster(fleet, clusters):
    aggregation = {"clusterRoleSelectors": [{"matchLabels": {"a": fleet.name}}]}
    role = {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": fleet.name}, "aggregationRule": aggregation}
    fleet.intent("shop", role | {"rules": []})
    fleet.reconcile()
    clusters.a.patch(
        "ClusterRole", fleet.name, {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
    )
    fleet.assert_idle(clusters)


def test_a_deployment_can_change_to_recreate_and_back(fleet, clusters):
    for strategy in (None, "Recreate", None):
        web = deployment("web")
        web["spec"] |= {"strategy": {"type": strategy}} if strategy else {}
        fleet.intent("shop", web)
        fleet.previewed()
        assert clusters.a.get("Deployment", fleet.at("web"))["spec"]["strategy"]["type"] == (
            strategy or "RollingUpdate"
        )
        fleet.assert_idle(clusters)


def test_only_a_real_immutable_change_that_is_allowed_and_valid_replaces(fleet, clusters):
    def uid():
        return clusters.a.get("Job", fleet.at("run"))["metadata"]["uid"]

    fleet.intent("shop", job("run"), claim("data"))
    fleet.reconcile()
    first, shared = uid(), claim("data")
    shared["spec"]["accessModes"] = ["ReadWriteMany"]
    for manifests, code in [
        ([job("run", "web:2"), claim("data")], "immutable"),
        ([annotated(job("run", "web:2", backoffLimit=-1), replace="true"), claim("data")], "apply-refused"),
        ([annotated(job("run", backofLimit=1), replace="true"), claim("data")], "apply-refused"),
        ([job("run"), annotated(shared, replace="true")], "immutable"),
    ]:
        fleet.intent("shop", *manifests)
        run = fleet.previewed(ok=False)
        assert (run.codes, run.changes, uid()) == ([code], [], first)
    fleet.intent("shop", annotated(job("run", "web:2"), replace="true"), claim("data"))
    assert fleet.previewed().changes == ["replace a Job/run"]
    assert uid() != first


@pytest.mark.parametrize("mistake", [{"imagee": "web:1"}, {"env": {"A": "1"}}])
def test_what_comes_back_as_500_is_the_users_error_and_not_an_outage(fleet, clusters, mistake):
    clusters.a.namespace(fleet.name)
    fleet.intent("shop", deployment("web", **mistake))
    fleet.intent("other", config_map("one"))
    with clusters.audit() as requests:
        run = fleet.reconcile(ok=False)
    assert ([(e["code"], e["file"]) for e in run.errors], run.changes) == (
        [("apply-refused", "intents/shop.yaml")],
        ["create a ConfigMap/one"],
    )
    assert len([request for request in requests.dry_runs if "deployments" in request[2]]) == 1


def test_a_dead_aggregated_api_affects_only_its_own_kinds(fleet, clusters):
    group = f"{fleet.name}.example.com"
    spec = {
        "group": group,
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
        "insecureSkipTLSVerify": True,
    }
    spec["service"] = {"namespace": "default", "name": "nothing"}
    clusters.c.create(
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": f"v1.{group}"},
            "spec": spec,
        }
    )
    try:
        until(lambda: clusters.c.send("GET", f"/apis/{group}/v1")[0] == 503)
        fleet.intent("shop", widget(fleet), on="c")
        fleet.intent("other", config_map("one"), on="c")
        run = fleet.previewed(ok=False)
        assert ([(e["code"], e["intent"]) for e in run.errors], run.changes) == (
            [("kind-unavailable", "shop")],
            ["create c ConfigMap/one"],
        )
    finally:
        clusters.c.delete("APIService", f"v1.{group}")


def test_a_kind_that_cannot_be_listed_is_not_taken_for_gone(fleet, clusters, tmp_path):
    fleet.intent("shop", config_map("one"), service("web"))
    fleet.reconcile()
    fleet.remove("intents/shop.yaml")
    broken = (500, b'{"message": "conversion webhook failed"}')
    with Interceptor(clusters.a, lambda method, path: broken if "/services" in path else None) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert fleet.reconcile().changes == ["delete a ConfigMap/one"]
    fleet.kubeconfig = clusters.kubeconfig
    assert fleet.run().changes == ["delete a Service/web"]


def test_identity_has_the_servers_scope_and_no_version(fleet, clusters):
    fleet.intent("operator", crd(f"{fleet.name}.example.com", "Widget", "Cluster", versions=("v1", "v2")))
    fleet.intent("shop", widget(fleet) | {"metadata": {"name": "one", "namespace": "stray"}})
    fleet.reconcile()
    fleet.assert_idle(clusters)
    fleet.intent("shop", widget(fleet, "v2"))
    assert fleet.previewed().changes == ["update a Widget/one"]
    fleet.assert_idle(clusters)


def test_a_restore_that_clears_managed_fields_is_adopted_again_and_not_pruned(fleet, clusters):
    fleet.intent("shop", config_map("one", a="1", b="2"), config_map("two"))
    fleet.reconcile()
    for name in ("one", "two"):
        clusters.a.patch("ConfigMap", fleet.at(name), {"metadata": {"managedFields": [{}]}})
    fleet.intent("shop", config_map("one", a="1", b="2"))
    assert fleet.previewed().changes == ["update a ConfigMap/one"]
    fleet.intent("shop", config_map("one", a="1"))
    fleet.previewed()
    assert clusters.a.get("ConfigMap", fleet.at("one"))["data"] == {"a": "1"}
    assert clusters.a.names("ConfigMap", fleet.name) == ["one", "two"]


@pytest.mark.parametrize(("ending", "health"), [(None, "Degraded"), (True, "Healthy"), (False, "Degraded")])
def test_a_job_that_deletes_itself_runs_once_for_each_content(fleet, clusters, ending, health):
    fleet.intent("shop", job("run", ttlSecondsAfterFinished=0))
    fleet.reconcile()
    if ending is not None:
        clusters.a.finish(fleet.at("run"), ending)
        fleet.run()
    clusters.a.call("DELETE", clusters.a.path("Job", fleet.at("run")), {"propagationPolicy": "Background"})
    assert (fleet.previewed().changes, fleet.status()["shop", "a"]["health"]) == ([], health)
    fleet.assert_idle(clusters)
    fleet.intent("shop", job("run", "web:2", ttlSecondsAfterFinished=0))
    assert fleet.previewed().changes == ["create a Job/run"]


def test_a_finished_job_frees_its_room_in_the_pass_that_sees_it(fleet, clusters):
    fleet.cluster("a", pools=[{"name": "main", "nodes": 1, "node": {"cpu": 2}}])
    for name in ("first", "second"):
        fleet.intent(name, job(name), flavor="large", placement={"clusters": ["a"], "count": 1})
    assert fleet.reconcile(ok=False).changes == ["create a Job/first"]
    clusters.a.finish(fleet.at("first"))
    assert fleet.run().changes == ["create a Job/second"]
    fleet.assert_idle(clusters)


def test_a_drain_does_not_run_a_finished_job_again_elsewhere(fleet, clusters):
    fleet.intent("migrate", job("run"), on="a")
    fleet.reconcile()
    clusters.a.finish(fleet.at("run"))
    fleet.run()
    fleet.intent("migrate", job("run"), placement={"count": 1})
    fleet.cluster("a", taints=[{"key": "maintenance", "effect": "NoExecute"}])
    run = fleet.previewed()
    assert (run.changes, run.placed("migrate")) == ([], ["a"])
