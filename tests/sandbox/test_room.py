"""Placing by what two clusters really have, with their schedulers as the judge. a is always the cheaper."""

from random import Random

import pytest

from tests.proofs.scheduling import all_run
from tests.support import nodes
from tests.support.fleet import crd
from tests.support.nodes import HOST, ZONE, foreign_pod, node, workload
from tests.support.waiting import until

CLUSTERS = "ab"
CHEAPEST = {"count": 1, "policy": "cheapest"}


def pool(count, cpu, price, **more):
    return {"name": "main", "nodes": count, "node": {"cpu": cpu}, "price": {"cpu": price}, **more}


@pytest.fixture
def fleet(repo, bare):
    """b has four nodes of 8 cores, and the inventory says the same of a."""
    repo.kubeconfig = bare.kubeconfig
    repo.remove("clusters/c.yaml")
    for kube, price in ((bare.a, 1), (bare.b, 2)):
        repo.cluster(kube.name, pools=[pool(4, 8, price)])
        for namespace in ("others", repo.name):
            nodes.open_namespace(kube, namespace)
    for number in range(4):
        bare.b.create(node(f"b{number}", 8, {ZONE: f"z{number}", "disk": "ssd"}))
    yield repo
    for kube in bare.all:
        nodes.clear(kube, repo.name, "others")


def give(kube, count=4, cpu=8, **more):
    for number in range(count):
        kube.create(node(f"a{number}", cpu, **more))


def crowd(kube, cpu, count=4, name="theirs"):
    for number in range(count):
        kube.create(foreign_pod(f"{name}-{number}", f"a{number}", cpu), "others")


def autoscaler(name="web"):
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "maxReplicas": 20}
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}}
    return {**head, "spec": spec | {"minReplicas": 2}}


def doubts(run):
    return [problem["message"] for problem in run.problems if problem["code"] == "may-not-run"]


def fragments(fleet, a, b):
    give(a, 2, 5)
    return [workload(replicas=3, cpu=3)], "2 of 3 pods fit; 2 nodes have 2 cpu free, and a pod needs 3"


def pods_of_others(fleet, a, b):
    give(a)
    crowd(a, 6)
    return [workload(cpu=3)], "0 of 1 pod fit; 4 nodes have 2 cpu free after 4 pods of others, and a pod needs 3"


def cordons(fleet, a, b):
    give(a, cordoned=True)
    return [workload()], "4 nodes are cordoned"


def anti_affinity(fleet, a, b):
    give(a, 2, 16)
    return [workload(replicas=3, affinity=nodes.apart())], "2 of 3 pods fit; 2 nodes are ruled out by its anti-affinity"


def topology_spread(fleet, a, b):
    give(a, 3, labels={ZONE: "x"})
    a.create(node("small", 1, {ZONE: "y"}))
    return [
        workload(replicas=4, topologySpreadConstraints=[nodes.spread()])
    ], f"3 nodes are over its maxSkew for {ZONE}"


def node_selector(fleet, a, b):
    give(a)
    return [workload(nodeSelector={"disk": "ssd"})], "4 nodes are not selected by disk=ssd"


def resource_quota(fleet, a, b):
    give(a)
    a.create(nodes.quota(cpu=2), fleet.name)
    return [workload(replicas=3)], f"ResourceQuota {fleet.name}/main has 2 requests.cpu left, and it needs 3"


def missing_crd(fleet, a, b):
    give(a)
    b.create(crd(group := f"{fleet.name}.example.com", "Widget"))
    until(lambda: b.call("GET", f"/apis/{group}/v1"))
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "one"}}
    return [workload(), widget], f"it does not serve {group}/v1/Widget"


def grown_autoscaler(fleet, a, b):
    give(a)
    busy = workload("busy", cpu=2, replicas=None)
    fleet.intent("busy", busy, autoscaler("busy"), placement=CHEAPEST)
    fleet.reconcile()
    a.patch("Deployment", fleet.at("busy"), {"spec": {"replicas": 16}}, by="kube-controller-manager")
    return [workload(cpu=2)], "pool main has 0 cpu free, needs 2"


SITUATIONS = [fragments, pods_of_others, cordons, anti_affinity, topology_spread, node_selector, resource_quota]


@pytest.mark.parametrize("situation", [*SITUATIONS, missing_crd, grown_autoscaler])
def test_an_intent_goes_where_it_will_run_on_the_first_pass(fleet, bare, situation):
    manifests, words = situation(fleet, bare.a, bare.b)
    fleet.intent("shop", *manifests, placement=CHEAPEST)
    run = fleet.previewed()
    assert (run.placed("shop"), doubts(run)) == (["b"], [])
    assert all_run(bare.b, fleet.name, manifests[:1])
    (finding,) = [each for each in fleet.run("explain", "shop").json["clusters"] if each["cluster"] == "a"]
    assert words in finding["reason"]


def test_the_report_says_why_the_cheaper_cluster_was_passed_over(fleet, bare):
    manifests, words = pods_of_others(fleet, bare.a, bare.b)
    fleet.intent("shop", *manifests, placement=CHEAPEST)
    fleet.push()
    assert f"It would not run on a: {words}" in fleet.run("--dry-run", format="markdown").stdout.replace("\\", "")


def test_with_nowhere_to_run_the_inventory_stands_and_a_warning_lasts_until_it_is_healthy(fleet, bare):
    manifests, words = cordons(fleet, bare.a, bare.b)
    fleet.intent("shop", *manifests)
    for run in (fleet.reconcile("--dry-run"), fleet.run(), fleet.run()):
        assert doubts(run) == [f"shop may not run on a: 0 of 1 pod fit; {words}."]
    assert fleet.run("explain", "shop").json["remedies"][0] == "uncordon 4 nodes of a"
    bare.a.patch("Node", "a0", {"spec": {"unschedulable": False}})
    assert doubts(fleet.run("--wait", "2m")) == doubts(fleet.run()) == []


def test_a_rolling_update_with_no_room_for_its_surge_is_told_before_the_merge(fleet, bare):
    give(bare.a, 2)
    fleet.intent("shop", workload(replicas=2, affinity=nodes.apart()))
    assert doubts(fleet.reconcile("--wait", "2m")) == []
    fleet.intent("shop", update := workload(replicas=2, affinity=nodes.apart(), container={"image": "web:2"}))
    for flags in ((), ("--offline",)):
        (doubt,) = doubts(fleet.run("--dry-run", *flags, repo=fleet.root))
        assert "while 2 old pods must stay up, 0 of 2 pods fit" in doubt
    fleet.reconcile()
    assert not all_run(bare.a, fleet.name, [update])


def test_an_offline_preview_uses_the_recorded_facts_and_says_how_old_they_are(fleet, bare):
    manifests, _ = pods_of_others(fleet, bare.a, bare.b)
    fleet.at_minute(0)
    fleet.intent("shop", *manifests, placement=CHEAPEST)
    preview = ("--dry-run", "--offline", "--at", "2030-01-01T03:20")
    run = fleet.run(*preview, repo=fleet.root)
    assert (run.placed("shop"), run.json["roomSeen"]["a"]) == (["b"], "2030-01-01T00:00:00Z")
    assert "up to 3h20m ago" in fleet.run(*preview, repo=fleet.root, format="markdown").stdout
    assert "theirs" not in fleet.state_log()


def test_other_peoples_pods_move_nothing_cost_no_commit_and_are_not_read_by_an_idle_pass(fleet, bare):
    give(bare.a)
    fleet.intent("shop", workload(replicas=2), placement=CHEAPEST | {"rebalance": True})
    fleet.intent("wide", workload("wide"), replicas=4, placement={"divide": {"by": "capacity"}, "rebalance": True})
    before = fleet.reconcile("--wait", "2m").json["decisions"]
    refs, random, living = fleet.refs(), Random(0), []
    with bare.audit() as requests:
        for minute in range(0, 61, 5):
            crowd(bare.a, random.choice(["100m", 1, 7]), name=f"at{minute}")
            for name in living[-4:]:
                bare.a.call("DELETE", bare.a.path("Pod", f"others/{name}") + "?gracePeriodSeconds=0")
            living += [f"at{minute}-{number}" for number in range(4)]
            assert fleet.at_minute(minute).ok
    of_kubelets = ("/api/v1/pods?labelSelector=&", "/api/v1/namespaces/others/pods/")
    assert [uri for _, _, uri in requests if "/pods" in uri and not uri.startswith(of_kubelets)] == []
    assert fleet.refs() == refs

    crowd(bare.a, 8, name="burst")
    fleet.intent("new", workload("new"), placement=CHEAPEST)
    run = fleet.reconcile()
    assert (run.placed("new"), [each for each in run.json["decisions"] if each["intent"] != "new"]) == (["b"], before)


def test_nodes_that_come_and_go_are_recorded_only_when_they_are_many(fleet, bare):
    def recorded():
        fleet.run()
        return sum(
            group.get("count", 1) for each in fleet.state("facts/a.yaml")["room"]["nodes"] for group in each["groups"]
        )

    give(bare.a, 10)
    fleet.push()
    assert recorded() == 10
    bare.a.delete("Node", "a0")
    assert recorded() == 10
    for number in (1, 2):
        bare.a.delete("Node", f"a{number}")
    assert recorded() == 7


@pytest.mark.parametrize("kind", ["nodes", "pods"])
def test_what_may_not_be_listed_is_said_once_and_the_intent_is_placed_without_it(fleet, bare, tmp_path, kind):
    manifests, _ = pods_of_others(fleet, bare.a, bare.b)
    core = ["namespaces", "configmaps", "resourcequotas", "limitranges", *({"nodes", "pods"} - {kind})]
    rules = [{"apiGroups": [""], "resources": core}, {"apiGroups": ["apps", "storage.k8s.io"], "resources": ["*"]}]
    for kube in bare.all:
        kube.user(fleet.name, *(rule | {"verbs": ["get", "list", "create", "patch", "update"]} for rule in rules))
    fleet.kubeconfig = bare.kubeconfig_with(tmp_path / "kubeconfig", user={"token": bare.a.token, "as": fleet.name})
    fleet.intent("shop", *manifests, placement=CHEAPEST)
    run = fleet.reconcile()
    assert (run.placed("shop"), run.codes) == (["a"], ["facts-denied"])
    assert f"may not list its {kind}" in run.problems[0]["message"]
    fleet.intent("more", workload("more"), placement=CHEAPEST)
    assert fleet.reconcile().codes == []


def test_a_cluster_that_shows_no_nodes_is_judged_by_the_inventory_alone(fleet, bare):
    bare.a.create(nodes.quota(cpu=0), fleet.name)
    fleet.intent("shop", workload(nodeSelector={"disk": "ssd"}), placement=CHEAPEST)
    run = fleet.reconcile()
    assert (run.placed("shop"), doubts(run)) == (["a"], [])


@pytest.mark.parametrize(("autoscale", "cluster"), [(True, "a"), (False, "b")])
def test_an_empty_pool_is_woken_only_if_it_autoscales(fleet, bare, autoscale, cluster):
    give(bare.a, 1)
    fleet.cluster("a", pools=[pool(4, 8, 1, autoscale=autoscale, nodeSelector={"pool": "batch"})])
    fleet.intent("shop", workload(replicas=4, cpu=7), placement=CHEAPEST)
    run = fleet.reconcile()
    assert (run.placed("shop"), run.codes) == ([cluster], [] if autoscale else ["inventory-overstated"])


def test_replicas_are_divided_by_real_room(fleet, bare):
    give(bare.a)
    crowd(bare.a, 6)
    fleet.intent("shop", workload(cpu=2), replicas=10, placement={"divide": {"by": "capacity"}})
    targets = fleet.reconcile("--wait", "2m").decision("shop")["targets"]
    assert {each["cluster"]: each["replicas"] for each in targets} == {"a": 2, "b": 8}


def test_an_autoscaled_workload_moves_at_the_size_that_it_runs(fleet, bare, driver):
    give(bare.a)
    fleet.intent("shop", workload(replicas=None), autoscaler(), replicas=2, placement=CHEAPEST)
    fleet.push()
    driver.run()
    bare.a.patch("Deployment", fleet.at("web"), {"spec": {"replicas": 8}}, by="kube-controller-manager")
    fleet.cluster("a", pools=[pool(4, 8, 1)], taints=[{"key": "drain", "effect": "NoExecute"}])
    fleet.push()
    until(lambda: driver.run() or not bare.a.get("Deployment", fleet.at("web")), tries=200)
    assert bare.b.get("Deployment", fleet.at("web"))["status"]["availableReplicas"] == 8
    assert bare.b.get("HorizontalPodAutoscaler", fleet.at("web"))["spec"]["minReplicas"] == 2
    bare.b.patch("Deployment", fleet.at("web"), {"spec": {"replicas": 3}}, by="kube-controller-manager")
    driver.stop()
    assert fleet.run().changes == []
    assert [each["resources"]["cpu"]["used"] for each in fleet.run("status").json["allocation"]] == ["0", "3"]


def test_it_fails_over_at_the_size_that_was_last_seen(fleet, bare, tmp_path):
    give(bare.a)
    fleet.intent("shop", workload(replicas=None), autoscaler(), placement=CHEAPEST | {"failover": {"after": "1m"}})
    fleet.at_minute(0)
    bare.a.patch("Deployment", fleet.at("web"), {"spec": {"replicas": 8}}, by="kube-controller-manager")
    fleet.at_minute(1)
    fleet.kubeconfig = bare.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": "https://127.0.0.1:9"})
    for minute in (2, 4):
        fleet.at_minute(minute)
    assert bare.b.get("Deployment", fleet.at("web"))["spec"]["replicas"] == 8


def test_what_admission_adds_to_our_pods_counts(fleet, bare):
    give(bare.a)
    bare.a.create(nodes.limit_range(defaultRequest={"cpu": "5"}), fleet.name)
    fleet.intent("shop", workload(replicas=4, container={"resources": {}}), placement=CHEAPEST)
    assert fleet.reconcile("--wait", "2m").placed("shop") == ["a"]
    fleet.intent("more", workload("more", cpu=4), placement=CHEAPEST)
    assert fleet.reconcile().placed("more") == ["b"]


def test_adopted_pods_are_not_counted_twice(fleet, bare):
    give(bare.a)
    bare.a.create(body := workload(replicas=4, cpu=7), fleet.name)
    assert all_run(bare.a, fleet.name, [body])
    fleet.intent("shop", body, adopt=True, placement=CHEAPEST)
    run = fleet.reconcile()
    assert (run.placed("shop"), doubts(run)) == (["a"], [])


def hosts(kube, namespace, app):
    return sorted(
        pod["spec"]["nodeName"] for pod in kube.list("Pod", namespace) if pod["metadata"]["labels"]["app"] == app
    )


def group(fleet, rule, key=HOST, **more):
    fleet.document(
        "policies/group.yaml",
        "Group",
        "db",
        members={"matchLabels": {"db": "yes"}},
        rule=rule,
        nodeTopologyKey=key,
        **more,
    )


def member(fleet, name, replicas, labels=None, **spec):
    fleet.intent(name, workload(name, replicas), on="b", labels={"db": "yes"} if labels is None else labels, **spec)


def test_diversity_gives_each_pod_a_node_of_its_own_across_namespaces(fleet, bare):
    group(fleet, "diversity")
    member(fleet, "one", 2)
    member(fleet, "two", 2, namespace="others")
    fleet.reconcile("--wait", "2m")
    assert sorted(hosts(bare.b, fleet.name, "one") + hosts(bare.b, "others", "two")) == ["b0", "b1", "b2", "b3"]
    member(fleet, "three", 1)
    (error,) = fleet.reconcile(ok=False).errors
    assert "in pool main, 0 of 1 pod fit; 4 nodes are ruled out by its anti-affinity" in error["message"]


def test_affinity_puts_the_members_on_one_node(fleet, bare):
    group(fleet, "affinity")
    member(fleet, "one", 2)
    member(fleet, "two", 2)
    fleet.reconcile("--wait", "2m")
    assert len(set(hosts(bare.b, fleet.name, "one") + hosts(bare.b, fleet.name, "two"))) == 1


def test_a_quorum_outlives_any_one_domain(fleet, bare):
    bare.b.patch("Node", "b3", {"metadata": {"labels": {ZONE: "z0"}}})
    group(fleet, "quorum", ZONE)
    member(fleet, "one", 5)
    fleet.reconcile("--wait", "2m")
    on = [name.replace("b3", "b0") for name in hosts(bare.b, fleet.name, "one")]
    assert sorted(map(on.count, set(on))) == [1, 2, 2]


def test_exclusivity_keeps_out_all_but_daemon_sets_and_the_exceptions(fleet, bare):
    group(fleet, "exclusivity", **{"except": {"matchLabels": {"guest": "yes"}}})
    fleet.intent("agent", workload("agent", kind="DaemonSet"), on="b")
    fleet.reconcile("--wait", "2m")
    fleet.intent("one", workload("one", nodeSelector={HOST: "b0"}), on="b", labels={"db": "yes"})
    fleet.reconcile("--wait", "2m")
    member(fleet, "outsider", 8, labels={})
    fleet.intent("guest", workload("guest", nodeSelector={HOST: "b0"}), on="b", labels={"guest": "yes"})
    assert doubts(fleet.reconcile("--wait", "2m")) == []
    assert "b0" not in hosts(bare.b, fleet.name, "outsider")
