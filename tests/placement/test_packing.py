"""Pods on nodes: the declared ones, which are a limit, and those that were seen, which steer."""

from random import Random

import pytest
from msgspec.structs import replace

from reconciler.documents.write import write
from reconciler.model.facts import ClusterFacts
from reconciler.model.state import State
from reconciler.state.files import state_edits
from tests.support import nodes
from tests.support.fleet import claim, job, marked
from tests.support.nodes import HOST, ZONE, foreign_pod, node, workload
from tests.support.planning import Model, pool

PORT = {"ports": [{"containerPort": 80, "hostPort": 8080}]}
CHEAPEST = {"count": 1, "policy": "cheapest"}


@pytest.mark.parametrize(
    ("offer", "asked", "words"),
    [
        (pool(5, 2), [workload(replicas=3, cpu=3)], "in pool main, 2 of 3 pods fit; 2 nodes have 2 cpu free"),
        (pool(5, 2, overcommit={"cpu": 1.1}), [workload(replicas=3, cpu=3)], None),
        (pool(7, 2), [workload("big", 2, 3), workload("small", 4, 2)], None),
        (pool(9, 2), [workload(replicas=3, affinity=nodes.apart())], "2 nodes are ruled out by its anti-affinity"),
        (pool(9, 2), [workload(replicas=3, affinity=nodes.apart(nodes.term(ZONE)))], None),
        (pool(9, 2), [workload(replicas=3, container=PORT)], "2 nodes are using host port 8080/TCP"),
        (pool(4, 2), [workload(cpu=3.5), workload("agent", kind="DaemonSet")], "Deployment/web: in pool main, 0 of 1"),
        (pool(1, 2**31 - 1), [workload(replicas=2**30, container=PORT)], None),
    ],
)
def test_new_pods_must_pack_onto_the_declared_nodes(offer, asked, words):
    model = Model()
    model.cluster("a", offer)
    model.intent("shop", *asked, count=1)
    assert model.plan().on("shop") == ("" if words else "a")
    assert words is None or words in model.message


def test_the_pods_of_held_intents_keep_their_nodes():
    model = Model()
    model.cluster("a", pool(5, 2))
    model.intent("old", workload("old", 2, 3), count=1)
    model.plan().spec("Intent", "old")["typo"] = 1
    model.intent("new", cpu=3, count=1)
    assert model.plan().on("new") == ""


@pytest.mark.parametrize("has_shapes", [True, False])
def test_what_was_let_in_by_totals_stays_and_is_updated(has_shapes):
    model = Model()
    model.cluster("a", pool(10))
    model.intent("shop", workload(replicas=3, cpu=3), count=1)
    (target,) = model.plan().state.decisions["shop"].targets
    model.state.decisions["shop"] = model.state.decisions["shop"].replace(
        targets=(target.replace(pods=target.pods * has_shapes),)
    )
    model.cluster("a", pool(5, 2))
    model.cluster("b", pool(99))
    model.intent("shop", workload(replicas=3, cpu=3, container={"image": "web:2"}, labels={"version": "2"}), count=1)
    model.intent("small", workload("small"), clusters=["a"])
    assert (model.plan().on("shop"), model.on("small"), model.codes) == ("a", "a", [])


def test_a_pool_that_the_pods_node_affinity_rules_out_is_not_written_into_it():
    model = Model()
    model.cluster("a", *(pool(8, name=name, nodeSelector={"pool": name}) for name in ("general", "fast")))
    model.intent("shop", workload(affinity=nodes.on_nodes(("pool", "NotIn", "general"))), count=1)
    assert model.plan().sizes("shop")["a"].pool == "fast"


def test_a_division_gives_no_cluster_more_than_its_nodes_hold():
    model = Model()
    model.cluster("a", pool(5, 2))
    model.cluster("b", pool(99))
    model.intent("shop", cpu=3, replicas=6, divide={})
    assert model.plan().shares("shop") == {"a": 2, "b": 4}


def two_clusters(*on_a):
    """b is dearer, and shows no nodes."""
    model = Model()
    for name, price in (("a", 1), ("b", 2)):
        model.cluster(name, pool(64, 9, price={"cpu": price}))
    model.has("a", *on_a)
    return model


def storage_class(name, is_default=False, **more):
    marks = {"storageclass.kubernetes.io/is-default-class": str(is_default).lower()}
    return {"kind": "StorageClass", "metadata": {"name": name, "annotations": marks}, **more}


def with_claim(**spec):
    body = claim("data")
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return [workload(volumes=volumes), body | {"spec": body["spec"] | spec}]


ONE, TAINT = node("n", labels={ZONE: "x"}), {"key": "team", "value": "ml", "effect": "NoSchedule"}
IN_Y = [{"matchLabelExpressions": [{"key": ZONE, "values": ["y"]}]}]
SIZED = {"resources": {"requests": {"cpu": 1}, "limits": {"cpu": 3}}}


@pytest.mark.parametrize(
    ("there", "asked", "words"),
    [
        ([node("n", pods=2), foreign_pod("p", "n")], [workload(replicas=2)], "no pod slot free after 1 pod of others"),
        ([node("n", taints=[TAINT])], [workload()], "1 node is tainted team=ml:NoSchedule"),
        ([node("n", taints=[TAINT])], [workload(tolerations=[{"key": "team", "operator": "Exists"}])], None),
        ([node("n", taints=[TAINT | {"effect": "PreferNoSchedule"}])], [workload()], None),
        ([node("n", cordoned=True)], [workload(kind="DaemonSet")], None),
        ([ONE, node("m"), foreign_pod("p", "m", 4)], [workload(kind="DaemonSet")], "1 of 2 pods fits"),
        ([ONE, foreign_pod("p", "n", container=PORT)], [workload(container=PORT)], "using host port 8080/TCP"),
        ([ONE], [workload(nodeName="m")], "not selected by metadata.name=m"),
        ([ONE], [workload(nodeSelector={HOST: "n"})], None),
        ([ONE], [workload(affinity=nodes.near(nodes.term(ZONE, app="db")))], "not near the pods that its affinity"),
        ([ONE], [workload(affinity=nodes.near(nodes.term(ZONE, app="db"))), workload("db", cpu="1m")], None),
        ([ONE, foreign_pod("p", "n", affinity=nodes.apart())], [workload()], "by other pods' anti-affinity"),
        ([node("n")], [workload(topologySpreadConstraints=[nodes.spread()])], f"without the label {ZONE}"),
        ([ONE, nodes.quota(limits_cpu=9)], [workload()], "wants limits.cpu set on every container"),
        ([ONE, nodes.quota(limits_cpu=9), nodes.limit_range(default={"cpu": "2"})], [workload()], None),
        ([ONE, nodes.quota(pods=1, scopes=["BestEffort"])], [workload(replicas=2)], None),
        ([ONE, nodes.quota(pods=1)], [workload(replicas=2), nodes.quota(pods=2)], None),
        ([ONE, nodes.quota(pods=2), foreign_pod("p", "n")], [workload(replicas=2)], "has 1 pods left, and it needs 2"),
        ([ONE, nodes.limit_range(max={"cpu": "2"})], [workload(container=SIZED)], "no cpu limit, or one over 2"),
        ([ONE, nodes.limit_range(min={"cpu": "2"})], [workload()], "a cpu request under 2"),
        ([ONE, nodes.limit_range(default={"cpu": "500m"})], [workload()], "above the default limit of 500m"),
        (
            [ONE, nodes.limit_range(maxLimitRequestRatio={"cpu": "2"})],
            [workload(container=SIZED)],
            "2 times its request",
        ),
        ([ONE], with_claim(), "the cluster has no default storage class"),
        ([ONE, storage_class("slow", True)], with_claim(), None),
        ([ONE, storage_class("slow", True)], with_claim(storageClassName="fast"), 'no storage class "fast"'),
        ([ONE, {"kind": "PersistentVolume", "metadata": {"name": "v"}, "spec": {}}], with_claim(), None),
        ([ONE, storage_class("slow", True, allowedTopologies=IN_Y)], with_claim(), "out of reach of its storage class"),
        (
            [ONE, storage_class("s", True), nodes.quota(requests_storage="1Mi")],
            with_claim(),
            "1Mi requests.storage left",
        ),
    ],
)
def test_the_facts_steer_and_say_why(there, asked, words):
    model = two_clusters(*there)
    model.intent("shop", *asked, **CHEAPEST)
    assert (model.plan().on("shop"), model.codes) == ("b" if words else "a", [])
    assert words is None or words in model.findings("shop")["a"].reason


@pytest.mark.parametrize(
    "rules",
    [
        {"affinity": "none"},
        {"affinity": {"nodeAffinity": {nodes.REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{}, 1]}]}}}},
        {"affinity": nodes.apart({"labelSelector": {"matchLabels": {"a(,": None}}, "namespaces": "x"})},
        {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule", "maxSkew": "1"}], "nodeSelector": []},
    ],
)
def test_rules_that_no_server_would_take_are_left_for_it_to_refuse(rules):
    model = two_clusters(ONE)
    model.intent("shop", workload(**rules), **CHEAPEST)
    assert model.plan().codes == []


def test_a_label_that_was_not_looked_for_is_not_taken_to_be_missing():
    model = two_clusters(node("n", labels={"disk": "ssd"}))
    model.intent("first", workload("first"), **CHEAPEST)
    model.plan().objects = {}
    model.intent("shop", workload(nodeSelector={"disk": "ssd"}), **CHEAPEST)
    assert model.plan().on("shop") == "a"


def test_where_it_will_run_comes_before_the_order_of_flavors():
    model = Model()
    model.cluster("a", 9)
    model.has("a", node("n", "1500m"))
    model.intent("shop", spec={"flavor": ["large", "medium"]}, count=1)
    assert (model.plan().flavors("shop"), model.codes) == ({"a": "medium"}, [])


def test_our_pods_count_from_the_moment_that_they_are_decided():
    model = two_clusters(ONE)
    model.intent("one", workload("one", cpu=3), **CHEAPEST)
    model.plan().intent("two", workload("two", cpu=3), **CHEAPEST)
    assert (model.plan().on("one"), model.on("two")) == ("a", "b")


def test_a_newcomer_that_could_go_elsewhere_leaves_the_room_to_one_that_could_not():
    model = two_clusters(node("n", labels={"disk": "ssd"}))
    model.has("b", node("m"))
    model.intent("large", workload("large", cpu=4), **CHEAPEST)
    model.intent("picky", workload("picky", nodeSelector={"disk": "ssd"}), **CHEAPEST)
    assert (model.plan().on("large"), model.on("picky"), model.codes) == ("b", "a", [])


def test_what_grows_stays_and_is_warned_of_with_a_remedy():
    model = two_clusters(ONE)
    model.intent("shop", replicas=2, **CHEAPEST)
    model.plan().intent("shop", replicas=6, **CHEAPEST)
    assert (model.plan().on("shop"), model.codes) == ("a", ["may-not-run"])
    assert model.remedies("shop") == ["add 1 node to pool main of a", "lower replicas from 6 to 4"]
    model.intent("shop", replicas=4, **CHEAPEST)
    assert model.plan().codes == []


def test_a_division_grows_where_there_is_room_and_takes_nothing_from_a_full_cluster():
    model = two_clusters(ONE)
    model.intent("shop", replicas=4, divide={})
    assert model.plan().shares("shop") == {"a": 2, "b": 2}
    model.has("a", foreign_pod("burst", "n", 4))
    model.intent("shop", replicas=8, divide={})
    assert (model.plan().shares("shop"), model.codes) == ({"a": 2, "b": 6}, [])


def test_no_replica_leaves_a_cluster_for_a_flavor_that_would_run_elsewhere():
    model = two_clusters(ONE)
    model.has("b", node("m", 8))
    model.intent("shop", replicas=4, spec={"flavor": ["large", "medium"]}, divide={})
    assert model.plan().shares("shop") == {"a": 2, "b": 2}
    model.has("a", foreign_pod("burst", "n", 4))
    model.spec("Intent", "shop")["replicas"] = 8
    assert (model.plan().shares("shop"), model.flavors("shop")) == ({"a": 4, "b": 4}, {"a": "large", "b": "large"})


@pytest.mark.parametrize("label", ["<<", "a\x00b", "\u2028", "y", "k" * 2000])
def test_odd_labels_and_huge_figures_are_recorded_and_trouble_no_other_intent(label):
    model = two_clusters(node("n", labels={ZONE: "x"}))
    rules = {
        "topologySpreadConstraints": [nodes.spread(maxSkew=10**18, minDomains=10**18)],
        "nodeSelector": {label: label},
    }
    model.cluster("a")
    model.intent("odd", workload("odd", 2**31 - 1, "1E", labels={label: label}, **rules), clusters=["a"])
    model.intent("shop", clusters=["a"])
    assert (model.plan().on("shop"), model.codes) == ("a", ["may-not-run"])
    assert state_edits(State(), model.state)


@pytest.mark.parametrize(
    ("strategy", "codes"),
    [({}, ["may-not-run"]), ({"type": "Recreate"}, []), ({"rollingUpdate": {"maxUnavailable": "50%"}}, [])],
)
@pytest.mark.parametrize("there", [[node("n", 2)], [ONE, nodes.quota(pods=2)]])
def test_an_update_needs_room_for_its_surge(there, strategy, codes):
    model = two_clusters(*there)
    for image in ("web:1", "web:2"):
        model.intent("shop", workload(replicas=2, container={"image": image}, spec={"strategy": strategy}), **CHEAPEST)
        model.plan()
    assert (model.on("shop"), model.codes) == ("a", codes)


def test_future_nodes_are_like_those_that_the_pool_has():
    model = two_clusters(*(node(f"n{zone}", labels={ZONE: zone, "pool": "main"}) for zone in "xy"))
    model.cluster("a", pool(4, 6, price={"cpu": 1}, autoscale=True, nodeSelector={"pool": "main"}))
    for name, zone, replicas in (("fits", "x", 3), ("too-many", "y", 4), ("nowhere", "z", 1)):
        model.intent(name, workload(name, replicas, 3, nodeSelector={ZONE: zone}), **CHEAPEST)
    assert [model.plan().on(name) for name in ("fits", "too-many", "nowhere")] == ["a", "b", "b"]


def test_an_autoscaler_that_outgrows_the_inventory_moves_nothing_and_keeps_others_out():
    model = Model()
    for name in "ab":
        model.cluster(name, pool(8, price={"cpu": 1 + (name == "b")}))
    model.intent("shop", workload(replicas=None), **CHEAPEST)
    model.intent("other", workload("other"), **CHEAPEST)
    before = model.plan().decisions
    facts = {"a": ClusterFacts(cluster="a", replicas={"Deployment.apps shop/web": 12})}
    model.state = replace(model.state, facts=facts)
    model.intent("new", workload("new"), **CHEAPEST)
    assert (model.plan().on("new"), model.codes) == ("b", [])
    assert all(model.decisions[name].ending[0].demand == before[name].targets[0].demand for name in before)
    assert (model.on("shop"), model.on("other")) == ("a", "a")


def test_a_large_cluster_is_recorded_in_little_space_and_never_with_more_room_than_it_has():
    random, model = Random(0), Model()
    model.cluster("a")
    used = [(random.randint(0, 15_000), random.randint(0, 15_000)) for _ in range(1500)]
    model.has("a", *(node(f"n{number}", 16, {ZONE: "xyz"[number % 3]}) for number in range(len(used))))
    model.has("a", *(foreign_pod(f"p{n}", f"n{n}", f"{cpu}m", f"{memory}Mi") for n, (cpu, memory) in enumerate(used)))
    fitting = sum(min((16_000 - cpu) // 3000, (16_384 - memory) // 2048) for cpu, memory in used)
    for replicas, codes in ((int(fitting * 0.93), []), (fitting + 1, ["may-not-run"])):
        other, asked = model.fork(), {"resources": {"requests": {"cpu": 3, "memory": "2Gi"}}}
        other.intent("shop", workload(replicas=replicas, container=asked), count=1)
        assert other.plan().codes == codes
    assert len(write(other.last.facts["a"].dump())) < 100_000


def test_a_division_that_gains_a_workload_keeps_its_targets():
    model = two_clusters(ONE)
    model.intent("shop", replicas=6, divide={})
    model.plan().has("a", foreign_pod("burst", "n", 4))
    model.intent("shop", workload(), workload("worker", cpu=3), replicas=7, spec={"main": "web"}, divide={})
    assert (min(model.plan().shares("shop").values()), model.on("shop"), model.codes) == (3, "ab", ["may-not-run"])


def test_one_more_replica_changes_neither_the_flavor_nor_the_pool_of_those_that_run():
    model = Model()
    model.cluster("a", *(pool(12, name=name, nodeSelector={"pool": name}) for name in "pq"))
    model.has("a", node("p", 6, {"pool": "p"}))
    model.intent("shop", replicas=3, spec={"flavor": ["large", "medium"]}, divide={})
    before = model.plan().sizes("shop")["a"]
    model.has("a", node("q", 12, {"pool": "q"}))
    model.spec("Intent", "shop")["replicas"] = 4
    assert (model.plan().sizes("shop")["a"], model.codes) == (before.replace(replicas=4), ["may-not-run"])


def test_what_is_pending_goes_first_when_replicas_or_count_are_lowered():
    model = two_clusters(node("n", 1))
    model.has("b", node("m", 6))
    model.intent("shop", replicas=8, divide={})
    model.intent("both", workload("both", cpu=2), count=2, policy="cheapest")
    assert model.plan().shares("shop") == {"a": 4, "b": 4}
    model.spec("Intent", "shop")["replicas"] = 5
    model.spec("Intent", "both")["placement"]["count"] = 1
    assert (model.plan().shares("shop"), model.on("both"), model.codes) == ({"a": 1, "b": 4}, "b", [])


def scale(model, replicas):
    model.state = replace(
        model.state, facts={"a": ClusterFacts(cluster="a", replicas={"Deployment.apps shop/web": replicas})}
    )


def test_an_edit_that_takes_no_more_room_moves_nothing_from_a_pool_that_an_autoscaler_has_filled():
    model = Model()
    for name in "ab":
        model.cluster(name, pool(4, 2, price={"cpu": 1 + (name == "b")}))
    paths = {"ignoreDifferences": [{"kind": "Deployment", "name": "web", "paths": ["/spec/replicas"]}]}
    model.intent("shop", replicas=2, spec=paths, **CHEAPEST)
    model.intent("other", workload("other", cpu=2), **CHEAPEST)
    scale(model.plan(), 10)
    model.spec("Intent", "shop")["replicas"] = 3
    model.intent("other", workload("other", 2, "500m"), **CHEAPEST)
    assert (model.plan().on("shop"), model.on("other"), model.codes) == ("a", "a", [])


@pytest.mark.parametrize("rules", [{"divide": {"by": "capacity"}}, {"count": 1, "policy": "spread"}])
def test_no_rebalance_follows_a_neighbours_autoscaler(rules):
    model = Model()
    model.cluster("a", 15)
    model.cluster("b", 12)
    model.intent("shop", workload(replicas=None), clusters=["a"])
    model.intent("restless", workload("restless"), replicas=6, rebalance=True, **rules)
    before = model.plan().sizes("restless")
    scale(model, 8)
    assert model.plan().sizes("restless") == before


def test_a_workload_that_is_handed_to_another_intent_is_counted_once():
    model = two_clusters(ONE)
    model.cluster("a", pool(64, 1, price={"cpu": 1}))
    body, spec = workload(cpu=3, affinity=nodes.apart()), {"namespace": "shop"}
    model.intent("shop", body, spec=spec, **CHEAPEST)
    del model.plan().documents["Intent", "shop"]
    model.intent("store", body, spec=spec, **CHEAPEST)
    assert (model.plan().on("store"), model.codes) == ("a", [])


def test_a_workload_under_a_new_name_needs_room_beside_the_old_one():
    model = two_clusters(ONE)
    model.intent("shop", workload(cpu=3), **CHEAPEST)
    model.plan().intent("shop", workload("site", cpu=3), **CHEAPEST)
    assert (model.plan().on("shop"), model.codes) == ("a", ["may-not-run"])


def test_the_members_of_an_affinity_go_where_all_of_them_will_run():
    model = two_clusters(ONE, node("m"))
    model.has("b", node("large", 8))
    model.add("Group", "pair", members={"matchLabels": {"pair": "yes"}}, rule="affinity", nodeTopologyKey=HOST)
    for name in ("one", "two"):
        model.intent(name, workload(name, cpu=3), labels={"pair": "yes"}, **CHEAPEST)
    assert (model.plan().on("one"), model.on("two"), model.codes) == ("b", "b", [])


def test_divided_replicas_that_an_autoscaler_has_grown_need_room_for_all_when_they_move():
    model = Model()
    for name, cpu in (("a", 99), ("b", 4), ("c", 99)):
        model.cluster(name, pool(cpu, price={"cpu": ord(name)}))
    head = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    autoscaler = head | {"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 50}}
    model.intent("shop", workload(), autoscaler, replicas=2, divide={}, **CHEAPEST)
    scale(model.plan(), 30)
    model.spec("Cluster", "a")["taints"] = [{"key": "drain", "effect": "NoExecute"}]
    assert {name: size.initial for name, size in model.plan().sizes("shop").items()} == {
        "c": {"Deployment.apps shop/web": 30}
    }


def test_a_quota_that_the_same_commit_raises_is_not_held_against_an_intent():
    model = two_clusters(ONE, nodes.quota(pods=1))
    model.intent("limits", nodes.quota(pods=1), spec={"namespace": "shop"}, clusters=["a"])
    model.intent("shop", workload(replicas=2), **CHEAPEST)
    assert model.fork().plan().on("shop") == "b"
    model.intent("limits", nodes.quota(pods=2), spec={"namespace": "shop"}, clusters=["a"])
    assert (model.plan().on("shop"), model.codes) == ("a", [])


@pytest.mark.parametrize("phase", ["pre-install", "test"])
def test_a_hook_is_not_packed_beside_the_pods_that_it_never_meets(phase):
    model = two_clusters(ONE)
    hook = marked(job("check"), {"helm.sh/hook": phase})
    hook["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 3}}
    model.intent("shop", workload(cpu=3), hook, **CHEAPEST)
    assert (model.plan().on("shop"), model.codes) == ("a", [])


def test_a_quota_must_hold_the_old_pods_beside_the_first_new_one():
    model = two_clusters(node("n", 99), nodes.quota(cpu=6))
    model.intent("shop", workload(replicas=2, cpu=3), **CHEAPEST)
    model.plan().intent("shop", workload(replicas=2, cpu=1), **CHEAPEST)
    assert "has 6 requests.cpu left, and it needs 7" in model.plan().message
