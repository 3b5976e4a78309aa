"""Each way out of a tenant's bounds that shows in the files."""

import pytest

from tests.support.fleet import config_map, crd, deployment, namespace, service
from tests.support.planning import pods, pool


@pytest.fixture
def fleet(repo):
    """Recorded, with no cluster: the platform's `core`, and `bank` of the other tenant."""
    for name in ("shop", "bank"):
        spec = {"paths": [f"intents/{name}", f"apps/{name}"], "namespaces": [name], "quota": {"requests.cpu": 4}}
        repo.document(f"policies/{name}.yaml", "Tenant", name, clusterSelector={"matchLabels": {"env": "prod"}}, **spec)
    repo.cluster("a", labels={"env": "prod", "region": "eu"}, pools=[pool(64)])
    repo.write("apps/bank/keys.yaml", config_map("keys", key="marker"))
    repo.write("apps/bank/chart/Chart.yaml", {"apiVersion": "v2", "name": "chart", "version": "1.0.0"})
    repo.intent("core", config_map("core") | {"metadata": {"name": "core", "namespace": "shop"}}, namespace="core")
    own(repo, "bank", tenant="bank", source={"path": "apps/bank/keys.yaml"})
    repo.kubeconfig = repo.root / "no-kubeconfig"
    assert repo.reconcile(ok=False).codes == ["unreachable"]
    return repo


def own(fleet, name="web", *manifests, tenant="shop", **spec):
    defaults = {
        "namespace": tenant,
        "source": {"manifests": list(manifests) or [config_map(name)]},
        "placement": {"selector": {}},
    }
    fleet.document(f"intents/{tenant}/{name}.yaml", "Intent", name, **defaults | spec)


def plan(fleet, ok=False):
    return fleet.run("--dry-run", "--offline", "--base", "HEAD", repo=fleet.root, ok=ok)


def refused(fleet):
    run = plan(fleet)
    assert run.json["changes"] == [] and "marker" not in run.stdout
    return " ".join(error["message"] for error in run.errors)


def test_within_its_bounds_a_tenant_runs_on_its_clusters_after_its_ground(fleet):
    fleet.write(
        "templates/mine/map.yaml.j2",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ intent.labels['reconciler/tenant'] }}}",
    )
    own(fleet, source={"template": "mine"}, dependsOn=["core"])
    run = plan(fleet, ok=True)
    assert run.changes == ["create a ConfigMap/shop", "create b ConfigMap/shop"]


def elsewhere(body, where):
    return body | {"metadata": {**body["metadata"], "namespace": where}}


def on_node(body):
    body["spec"]["template"]["spec"]["nodeName"] = "control-plane"
    return body


MOVED = [{"target": {"kind": "ConfigMap"}, "json": [{"op": "add", "path": "/metadata/namespace", "value": "bank"}]}]
ESCAPES = {
    "the intent's namespace": ({"namespace": "bank"}, "outside the namespaces"),
    "an object's namespace": ({"source": {"manifests": [elsewhere(service("x"), "bank")]}}, "outside the namespaces"),
    "a list": (
        {"source": {"manifests": [{"kind": "List", "items": [elsewhere(service("x"), "bank")]}]}},
        "outside the namespaces",
    ),
    "a patch": ({"patches": MOVED}, "outside the namespaces"),
    "an override": ({"overrides": [{"clusters": ["b"], "patches": MOVED}]}, "outside the namespaces"),
    "an expression": (
        {"source": {"manifests": [elsewhere(service("x"), "${{ cluster.name }}")]}},
        "outside the namespaces",
    ),
    "its own Namespace": ({"source": {"manifests": [namespace("shop")]}}, "cluster-scoped"),
    "a CRD": ({"source": {"manifests": [crd("x.test", "Thing")]}}, "cluster-scoped"),
    "the fleet's objects": (
        {"source": {"manifests": [config_map("reconciler-tenant")]}, "adopt": True},
        "kept for the fleet",
    ),
    "a quota": ({"source": {"manifests": [{**config_map("q"), "kind": "ResourceQuota"}]}}, "for the Tenant to do"),
    "a node": ({"source": {"manifests": [on_node(deployment("web"))]}}, "names its node"),
    "another intent's object": (
        {"source": {"manifests": [config_map("core")]}, "adopt": True},
        "belongs to intent core",
    ),
    "another cluster": ({"placement": {"clusters": ["c"], "count": 1}}, "needs 1 cluster"),
    "more than its quota": ({"source": {"manifests": [pods(cpu=5)]}}, "has a quota of 4"),
    "reserved room": ({"reserve": {"cpu": 60}}, "has a quota of 4"),
    "a folder above its own": ({"source": {"path": "apps"}}, "outside the paths"),
    "a path": ({"source": {"path": "apps/bank/keys.yaml"}}, "outside the paths"),
    "dots": ({"source": {"path": "intents/shop/../../apps/bank"}}, "outside the paths"),
    "a chart": ({"source": {"helm": {"chart": "apps/bank/chart"}}}, "outside the paths"),
    "the fleet as another repository": (
        {"source": {"git": {"url": ".", "ref": "v1"}, "path": "apps/bank"}},
        "may not read",
    ),
    "a chart repository": (
        {"source": {"helm": {"repo": "http://127.0.0.1:1", "chart": "x", "version": "1.0.0"}}},
        "may not read",
    ),
    "a dependency": ({"dependsOn": ["bank"]}, "another tenant's"),
}


def test_no_field_leads_out(fleet):
    for way, (spec, said) in ESCAPES.items():
        own(fleet, **spec)
        assert said in refused(fleet), way


def test_no_file_leads_out(fleet, tools):
    def chart(**more):
        fleet.write("apps/shop/chart/Chart.yaml", {"apiVersion": "v2", "name": "mine", "version": "1.0.0", **more})

    fleet.write("apps/shop/base/kustomization.yaml", {"resources": ["../../bank/keys.yaml"]})
    (fleet.root / "apps/shop/link").symlink_to("../bank")
    chart()
    values = {"helm": {"chart": "apps/shop/chart", "valuesFiles": ["apps/bank/keys.yaml"]}}
    for source in ({"path": "apps/shop/base"}, {"path": "apps/shop/link"}, values):
        own(fleet, source=source)
        assert "outside the paths" in refused(fleet), source
    own(fleet, source={"helm": {"chart": "apps/shop/chart"}})
    for repository, said in (("file://../../bank/chart", "outside the paths"), ("http://127.0.0.1:1", "may not read")):
        chart(dependencies=[{"name": "chart", "version": "1.0.0", "repository": repository}])
        assert said in refused(fleet)
    fleet.remove("intents/shop/web.yaml")
    (fleet.root / "intents/shop/link.yaml").symlink_to("../bank/bank.yaml")
    assert "outside the paths" in refused(fleet)


@pytest.mark.parametrize("victim", ["core", "bank", "tenant.bank"])
def test_taking_anothers_name_neither_takes_its_intent_nor_holds_it_up(fleet, victim):
    own(fleet, victim)
    run = plan(fleet)
    assert (run.codes, run.changes, run.decision(victim)["held"]) == (["tenant-bounds"], [], None)


@pytest.mark.parametrize("how", [{"name": "bank"}, {"name": "heir", "renamedFrom": "bank"}])
def test_a_removed_intent_of_another_is_not_inherited(fleet, how):
    fleet.remove("intents/bank/bank.yaml")
    own(fleet, **how)
    run = plan(fleet, ok=how["name"] == "heir")
    assert not any(c["intent"] == how["name"] and c["namespace"] == "bank" for c in run.json["changes"])
    assert "update" not in {change["action"] for change in run.json["changes"]}


def test_the_tenant_label_can_be_neither_set_nor_lost(fleet):
    own(fleet, labels={"reconciler/tenant": "bank"})
    assert "is set from the Tenant" in refused(fleet)
    fleet.remove("intents/shop/web.yaml")
    fleet.remove("policies/bank.yaml")
    assert "would lose the bounds of bank" in plan(fleet).errors[0]["message"]


def test_no_label_and_no_field_escapes_an_enforced_policy(fleet):
    unless = {
        "matchExpressions": [
            {"key": "exempt", "operator": "DoesNotExist"},
            {"key": "reconciler/tenant", "operator": "In", "values": ["shop"]},
        ]
    }
    fleet.document("policies/eu.yaml", "PlacementPolicy", "eu", enforceOn=unless, requires={"region": "eu"})
    own(fleet, labels={"exempt": "yes"}, placement={"selector": {}, "requires": {"region": {"not": "mars"}}})
    assert plan(fleet, ok=True).placed("web") == ["a"]


def test_a_label_does_not_get_a_tenant_into_anothers_group(fleet):
    fleet.document("policies/g.yaml", "Group", "vault", members={"matchLabels": {"app": "vault"}}, rule="exclusivity")
    own(fleet, labels={"app": "vault"})
    assert "group vault" in refused(fleet)


@pytest.mark.parametrize(
    "spec",
    [
        {"paths": ["."]},
        {"paths": ["policies/x"]},
        {"paths": ["apps"]},
        {"namespaces": ["bank"]},
        {"namespaces": ["kube-system"]},
    ],
)
def test_a_tenant_that_would_have_what_is_not_its_own_refuses_the_commit(files, spec):
    files.document("policies/bank.yaml", "Tenant", "bank", paths=["apps/bank"], namespaces=["bank"])
    files.document("policies/shop.yaml", "Tenant", "shop", **{"paths": ["intents/shop"], "namespaces": ["shop"]} | spec)
    run = files.validate(ok=False)
    assert run.json["decisions"] == [] and {error["file"] for error in run.errors} <= {
        "policies/bank.yaml",
        "policies/shop.yaml",
    }


def test_a_quota_is_charged_in_the_namespace_that_a_workload_names(fleet):
    spec = {"paths": ["intents/shop"], "namespaces": ["shop", "one", "two", "cart"], "quota": {"requests.cpu": 2}}
    fleet.document("policies/shop.yaml", "Tenant", "shop", **spec)
    for name in ("shop", "one", "two"):
        own(fleet, f"from-{name}", elsewhere(pods(name, 2), "cart"), namespace=name)
    errors = [error for error in plan(fleet).errors if error["code"] == "tenant-quota"]
    assert len(errors) == 2 and "namespace cart to 4 cpu" in errors[0]["message"]


def test_a_tenant_may_not_depend_on_another_tenants_ground(fleet):
    own(fleet, dependsOn=["tenant.bank"])
    assert "tenant.bank is another tenant's" in refused(fleet)


def link_to_itself(fleet):
    (fleet.root / "intents/shop/again").symlink_to(".")


def too_many_files(fleet):
    for number in range(30):
        fleet.write(f"intents/shop/notes/{number}.txt", "")


@pytest.mark.parametrize(
    "spoil",
    [
        link_to_itself,
        too_many_files,
        lambda fleet: fleet.write("intents/shop/broken.yaml", "spec: ["),
        lambda fleet: own(fleet, "new", source={"path": "apps/shop/nothing"}),
        lambda fleet: own(fleet, "huge", pods(cpu="1e30")),
    ],
)
def test_what_a_tenant_spoils_delays_nobody_elses_change_or_removal(fleet, spoil, monkeypatch):
    monkeypatch.setattr("reconciler.model.tree.MAX_ENTRIES", 20)
    own(fleet)
    fleet.intent("old", config_map("old"))
    fleet.reconcile(ok=False)
    spoil(fleet)
    fleet.remove("intents/shop/web.yaml")
    fleet.remove("intents/old.yaml")
    fleet.write("apps/bank/keys.yaml", config_map("keys", key="other"))
    assert plan(fleet).changes == ["delete a ConfigMap/old", "update a ConfigMap/keys", "update b ConfigMap/keys"]


def test_a_tenant_that_trips_the_prune_guard_holds_only_its_own_deletions(fleet):
    for number in range(11):
        own(fleet, f"web-{number}", placement={"clusters": ["a"]})
    fleet.reconcile(ok=False)
    for number in range(11):
        fleet.remove(f"intents/shop/web-{number}.yaml")
    fleet.remove("intents/core.yaml")
    run = plan(fleet)
    assert [error["code"] for error in run.errors] == ["prune-guard"]
    assert [change["name"] for change in run.json["changes"] if not change["waitsFor"]] == ["core"]


def test_the_namespaces_of_tenants_do_not_keep_the_prune_guard_from_holding_a_clusters_apps(fleet):
    fleet.intent("web", config_map("web"))
    fleet.reconcile(ok=False)
    for name in ("core", "web"):
        fleet.remove(f"intents/{name}.yaml")
    (error,) = plan(fleet).errors
    assert error["message"].startswith("2 of the 3 targets on a would go")
