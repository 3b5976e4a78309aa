"""What the clusters enforce of a tenant's bounds."""

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import config_map, crd, deployment, secret, tool
from tests.support.waiting import until

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def shop(fleet):
    spec = {"paths": ["intents/shop"], "namespaces": [fleet.name], "clusterSelector": {"matchLabels": {"env": "prod"}}}
    spec |= {"quota": {"pods": 5}, "access": [{"group": "shop ${{ devs }}", "role": "edit"}]}
    fleet.document("policies/shop.yaml", "Tenant", "shop", **spec)
    fleet.cluster("a", labels={"env": "prod"})

    def intent(name, *manifests):
        content = {"namespace": fleet.name, "source": {"manifests": list(manifests)}, "placement": {"selector": {}}}
        fleet.document(f"intents/shop/{name}.yaml", "Intent", name, **content)

    fleet.own = intent
    return fleet


def test_a_tenant_gets_its_ground_first_and_loses_it_last(shop, sandbox):
    shop.own("web", deployment("web"))
    preview = shop.reconcile("--dry-run")
    assert shop.run("--wait", "1m").changes == preview.changes
    a = sandbox.a
    assert a.get("ResourceQuota", shop.at("reconciler-tenant"))["spec"]["hard"] == {"pods": "5"}
    assert a.get("RoleBinding", shop.at("reconciler-access-edit"))["subjects"][0]["name"] == "shop ${{ devs }}"
    assert sandbox.b.get("Namespace", shop.name) is None
    shop.assert_idle(sandbox)

    shop.remove("intents/shop/web.yaml")
    shop.remove("policies/shop.yaml")
    shop.reconcile("--allow-prune")
    assert a.names("Deployment", shop.name) == a.names("RoleBinding", shop.name) == []


def test_a_tenant_is_applied_as_its_service_account_so_the_cluster_refuses_the_rest(shop, sandbox):
    group = f"{shop.name}.test"
    shop.intent("platform", crd(group, "Gate", scope="Cluster"))
    shop.reconcile()
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "more"}}
    shop.own("binds", {**head, "kind": "RoleBinding", "roleRef": role, "subjects": [{"kind": "User", "name": "me"}]})
    shop.own(
        "grants", {**head, "kind": "Role", "rules": [{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["*"]}]}
    )
    shop.own("custom", {"apiVersion": f"{group}/v1", "kind": "Gate", "metadata": {"name": "open"}})
    pod = {"containers": [{"name": "main", "image": "web:1"}], "volumes": [{"name": "root", "hostPath": {"path": "/"}}]}
    shop.own("host", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "host"}, "spec": pod})
    until(lambda: sandbox.a.get("ServiceAccount", shop.at("default")))
    said = {error["intent"]: error["message"] for error in shop.reconcile(ok=False).errors}
    assert "not currently held" in said["binds"] and "not currently held" in said["grants"]
    assert "cluster-scoped" in said["custom"] and "violates PodSecurity" in said["host"]
    assert sandbox.a.list("Gate") == sandbox.a.list("Pod", shop.name) == []


def test_a_tenant_cannot_have_anothers_secret_decrypted(shop, sandbox, tools, tmp_path, monkeypatch):
    def encrypt_to(key):
        if not key.exists():
            tool("age-keygen", "-o", key)
        shop.write("plain.yaml", secret("keys", key="value"))
        flags = ("--age", tool("age-keygen", "-y", key).strip(), "--encrypted-regex", "^stringData$")
        shop.write("intents/shop/.secret/keys.yaml", tool("sops", "encrypt", *flags, shop.root / "plain.yaml"))

    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(tmp_path / "fleet.agekey"))
    monkeypatch.setenv("RECONCILER_TENANT_KEYS", str(tmp_path))
    tool("age-keygen", "-o", tmp_path / "shop.agekey")
    content = {"namespace": shop.name, "source": {"path": "intents/shop/.secret/keys.yaml"}, "placement": {"count": 1}}
    shop.document("intents/shop/keys.yaml", "Intent", "keys", **content)
    encrypt_to(tmp_path / "fleet.agekey")
    assert shop.reconcile(ok=False).codes == ["sops"]
    encrypt_to(tmp_path / "shop.agekey")
    assert shop.reconcile().changes == ["create a Secret/keys"]


def test_a_live_preview_takes_tenants_from_the_base(shop):
    shop.own("web", config_map("web"))
    shop.reconcile()
    shop.remove("policies/shop.yaml")
    shop.own("wide", config_map("wide") | {"metadata": {"name": "wide", "namespace": "kube-system"}})
    run = shop.run("--dry-run", "--base", "main", repo=shop.root, ok=False)
    assert (run.codes, run.changes) == (["tenant-bounds", "unvetted"], [])


@pytest.mark.parametrize(
    "change", [lambda asked: {}, lambda asked: asked and asked | {"Impersonate-Group": "system:masters"}]
)
def test_a_proxy_that_would_widen_a_tenants_rights_gets_none_of_its_objects(shop, sandbox, tmp_path, change):
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    head = {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": {"name": "more"}}
    shop.own("binds", {**head, "roleRef": role, "subjects": [{"kind": "User", "name": "me"}]})
    with Interceptor(sandbox.a) as proxy:
        shop.kubeconfig = sandbox.kubeconfig_with(tmp_path / "kubeconfig", servers={sandbox.a.name: proxy.url})
        proxy.impersonation = change
        (error,) = shop.reconcile(ok=False).errors
        assert "gets the rights of" in error["message"]
        proxy.impersonation = lambda asked: asked
        assert "not currently held" in shop.run(ok=False).errors[0]["message"]
    assert sandbox.a.get("RoleBinding", shop.at("more")) is None
