import json

import pytest
from msgspec.structs import replace

from tests.support.fleet import crd, deployment
from tests.support.simulation import Simulation

SUBNET = {"name": "main", "cidr": "10.1.0.0/24", "gateway": "10.1.0.1", "exclude": ["10.1.0.100..10.1.0.199"]}


def network(fleet, name="storage", env=None, **spec):
    where = {"clusterSelector": {"matchLabels": {"env": env}}} if env else {}
    spec = {"cni": "macvlan", "subnets": [SUBNET], "namespace": fleet.name, **where, **spec}
    spec = ({} if spec["cni"] == "ovn4nfv" else {"ipam": "host-local"}) | spec
    fleet.document(f"clusters/{name}.yaml", "Network", name, **spec)


def with_multus(kube):
    definition = crd("k8s.cni.cncf.io", "NetworkAttachmentDefinition")
    kube.kubectl("apply", "-f", "-", input=json.dumps(definition))
    kube.kubectl("wait", "--for=condition=Established", f"crd/{definition['metadata']['name']}")


def attached(fleet, name="web", replicas=1, **attachment):
    fleet.intent(name, deployment(name, replicas), networks=[{"name": "storage", **attachment}])


def test_multus_gets_a_definition_and_an_annotation(files):
    network(files, provider={"interface": "eth1", "vlan": 20})
    attached(files, ip="10.1.0.5", interface="san", defaultGateway=True)
    rendered = files.render()
    config = json.loads(rendered["NetworkAttachmentDefinition/storage"]["spec"]["config"])
    assert (config["type"], config["master"]) == ("macvlan", "eth1.20")
    assert [(each["rangeStart"], each["rangeEnd"]) for each in config["ipam"]["ranges"][0]] == [
        ("10.1.0.1", "10.1.0.99"),
        ("10.1.0.200", "10.1.0.254"),
    ]
    annotations = rendered["Deployment/web"]["spec"]["template"]["metadata"]["annotations"]
    entry = {"interface": "san", "ips": ["10.1.0.5/24"], "default-route": ["10.1.0.1"]}
    assert json.loads(annotations["k8s.v1.cni.cncf.io/networks"]) == [
        {"name": "storage", "namespace": files.name, **entry}
    ]


def test_the_networks_that_a_pod_has_stay(files):
    network(files)
    web = deployment("web")
    web["spec"]["template"]["metadata"]["annotations"] = {"k8s.v1.cni.cncf.io/networks": "ops/backup@eth9"}
    files.intent("web", web, networks=[{"name": "storage"}])
    annotations = files.render()["Deployment/web"]["spec"]["template"]["metadata"]["annotations"]
    assert [entry["name"] for entry in json.loads(annotations["k8s.v1.cni.cncf.io/networks"])] == ["backup", "storage"]


def test_an_intent_is_placed_only_where_its_networks_are(files):
    network(files, env="test")
    files.intent("web", deployment("web"), networks=[{"name": "storage"}], placement={"count": 1})
    assert files.validate().placed("web") == ["c"]
    reasons = {each["cluster"]: each["reason"] for each in files.run("explain", "web").json["clusters"]}
    assert "storage" in reasons["a"]


@pytest.mark.parametrize(
    ("ip", "cause"),
    [
        ("10.2.0.5", "no host's address"),
        ("10.1.0.255", "no host's address"),
        ("10.1.0.1", "is the gateway"),
        ("10.1.0.150", "is excluded"),
        ("10.1.0.5/24", "no prefix length"),
    ],
)
def test_an_address_that_no_pod_can_have_is_an_error(files, ip, cause):
    network(files)
    attached(files, ip=ip)
    assert cause in files.error()["message"]


@pytest.mark.parametrize("address", [{"ip": "10.1.0.5"}, {"mac": "02:00:00:00:00:01"}])
def test_an_address_goes_to_one_pod(files, address):
    network(files)
    attached(files, "one", **address)
    attached(files, "two", **address)
    assert "is taken by intent one" in files.error()["message"]
    files.remove("intents/two.yaml")
    attached(files, "one", replicas=2, **address)
    assert "each of the pods" in files.error()["message"]


def test_subnets_may_overlap_only_on_different_clusters(files):
    network(files, "one", env="prod")
    network(files, "two", env="test")
    assert files.validate().errors == []
    network(files, "two", subnets=[{"name": "wide", "cidr": "10.0.0.0/8"}])
    assert "overlaps 10.1.0.0/24 of network one" in files.error()["message"]


def test_a_network_comes_before_its_users_and_outlives_them(fleet, clusters):
    kind = "NetworkAttachmentDefinition"
    with_multus(clusters.c)
    network(fleet, env="test")
    fleet.intent("web", deployment("web"), on="c", networks=[{"name": "storage"}])
    with clusters.audit() as requests:
        assert fleet.reconcile().changes == ["create c Deployment/web", f"create c {kind}/storage"]
    created = [path.split("?")[0].split("/")[-1] for _, _, path in requests.writes if f"/{fleet.name}/" in path]
    assert created == ["storage", "web"]

    fleet.remove("clusters/storage.yaml")
    assert "unknown-reference" in fleet.reconcile(ok=False).codes
    assert clusters.c.get(kind, fleet.at("storage"))

    fleet.remove("intents/web.yaml")
    with clusters.audit() as requests:
        fleet.reconcile()
    deleted = [path.split("/")[-2] for _, verb, path in requests if verb == "delete"]
    assert deleted == ["deployments", f"{kind.lower()}s"]


class Wired(Simulation):
    """Its clusters also take a network's objects."""

    def network(self, on="ab"):
        selector = {"matchExpressions": [{"key": "name", "operator": "In", "values": list(on)}]}
        self.add("Network", "storage", cni="macvlan", subnets=[SUBNET], clusterSelector=selector)
        for name in "ab":
            self.documents["Cluster", name]["metadata"]["labels"] = {"name": name}

    def _status(self, work, earlier):
        return super()._status(work.replace(manifests=(replace(work.manifests[0], body=deployment("any")),)), earlier)

    def has(self, intent):
        return "".join(sorted(cluster for name, cluster in self.live if name == intent))


def test_a_network_that_moves_stays_with_a_user_that_cannot_follow():
    fleet = Wired("ab")
    fleet.network("a")
    fleet.app(networks=[{"name": "storage"}], placement={"clusters": ["a"], "count": 1})
    fleet.run().network("b")
    assert (fleet.run().has("app"), fleet.has("network.storage")) == ("a", "ab")


def test_a_network_that_shrinks_goes_after_its_user_has_moved():
    fleet = Wired("ab")
    fleet.network()
    fleet.app(networks=[{"name": "storage"}], placement={"count": 1, "prefer": [{"match": {"first": True}}]})
    fleet.run().network("b")
    fleet.slow = {("app", "b")}
    assert (fleet.run().has("app"), fleet.has("network.storage")) == ("ab", "ab")
    fleet.slow = set()
    assert (fleet.run(after=1).has("app"), fleet.has("network.storage")) == ("b", "b")


@pytest.mark.parametrize("held", [{"suspend": True}, {"placement": {"clusters": ["a"], "count": 2}}])
def test_an_intent_that_is_held_keeps_its_address(held):
    fleet, fixed = Wired("ab"), {"networks": [{"name": "storage", "ip": "10.1.0.5"}], "placement": {"clusters": ["a"]}}
    fleet.network()
    fleet.app("one", **fixed)
    fleet.run().app("one", **fixed | held)
    fleet.app("two", **fixed)
    assert (fleet.run().has("two"), "address" in fleet.codes) == ("", True)


def test_a_workload_that_an_autoscaler_may_grow_has_no_fixed_address(files):
    network(files)
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    scaler["spec"] = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
    }
    files.intent("web", deployment("web"), scaler, networks=[{"name": "storage", "ip": "10.1.0.5"}])
    assert "each of the pods" in files.error()["message"]


def test_an_ovn_interface_is_not_named_like_one_that_multus_numbers(files):
    network(files)
    network(files, "overlay", cni="ovn4nfv", subnets=[{"name": "main", "cidr": "10.2.0.0/24"}])
    files.intent("web", deployment("web"), networks=[{"name": "overlay"}, {"name": "storage"}])
    annotations = files.render()["Deployment/web"]["spec"]["template"]["metadata"]["annotations"]
    assert len(json.loads(annotations["k8s.v1.cni.cncf.io/networks"])) == 2
    assert json.loads(annotations["k8s.plugin.opnfv.org/nfn-network"])["interface"][0]["interface"] == "net3"


def test_a_pod_has_one_default_route(files):
    network(files)
    network(files, "backup", subnets=[{"name": "main", "cidr": "10.2.0.0/24", "gateway": "10.2.0.1"}])
    routed = [{"name": name, "defaultGateway": True} for name in ("storage", "backup")]
    files.intent("web", deployment("web"), networks=routed)
    assert "already has a default route" in files.error()["message"]


def test_a_mistake_in_a_network_that_is_in_use_is_the_only_error(files):
    network(files, subnets=[{"name": "main", "cidr": "10.1.0.1/24"}])
    attached(files)
    assert "is not a subnet" in files.error()["message"]


def test_a_network_outlives_the_old_pods_of_an_intent_that_leaves_it(fleet, clusters):
    kind, kube = "NetworkAttachmentDefinition", clusters.c
    with_multus(kube)
    network(fleet, env="test")
    fleet.intent("web", deployment("web"), on="c", networks=[{"name": "storage"}])
    fleet.reconcile()
    fleet.remove("clusters/storage.yaml")
    fleet.intent("web", deployment("web"), on="c")
    assert fleet.reconcile().changes == ["update c Deployment/web"]
    kube.mark_ready(fleet.at("web"))
    assert fleet.run().changes == [f"delete c {kind}/storage"]
    fleet.assert_idle(clusters)


def test_leaving_a_network_that_stays_ends_in_an_idle_fleet(fleet, clusters):
    with_multus(clusters.c)
    network(fleet, env="test")
    for networks in ([{"name": "storage"}], []):
        fleet.intent("web", deployment("web"), on="c", networks=networks)
        fleet.reconcile()
        clusters.c.mark_ready(fleet.at("web"))
        fleet.run()
    fleet.assert_idle(clusters)


def test_a_network_that_spans_nodes_must_say_what_hands_out_its_addresses(files):
    network(files, ipam=None)
    error = files.error()
    assert (error["file"], "ipam: whereabouts" in error["message"]) == ("clusters/storage.yaml", True)
    network(files, cni="bridge", ipam=None)
    files.validate()


def test_a_pod_with_a_fixed_address_is_made_anew_and_not_rolled(files):
    network(files)
    attached(files, ip="10.1.0.5")
    attached(files, "other")
    rendered = files.render()
    assert [rendered[f"Deployment/{name}"]["spec"].get("strategy") for name in ("web", "other")] == [
        {"type": "Recreate"},
        None,
    ]
