import pytest

from reconciler.documents.write import write
from tests.support.fleet import deployment
from tests.support.planning import Model, pods, pool


@pytest.fixture
def model():
    model = Model()
    model.cluster("a", pool(4, nodes=4), labels={"region": "eu"}, properties={"latency": "20ms"})
    model.cluster("b", pool(4), labels={"region": "eu"}, properties={"latency": "20ms"})
    model.cluster("c", pool(64), labels={"region": "us"}, properties={"latency": "90ms"})
    return model


def test_an_unplaced_intent_names_the_nearest_misses_with_their_numbers(model):
    model.intent("shop", cpu=2.5, replicas=2, count=2, requires={"latency": {"max": "50ms"}})
    assert model.plan().message == (
        "shop needs 2 clusters and 1 fits. b: pool main has 4 cpu free, needs 5. c: latency is 90ms, needs max 50ms."
    )
    assert {name: finding.rule for name, finding in model.findings("shop").items()} == {
        "a": "fits",
        "b": "capacity",
        "c": "requires",
    }


@pytest.mark.parametrize(
    ("intent", "smallest"),
    [
        ({"replicas": 17, "clusters": ["a"], "count": 1}, "lower replicas from 17 to 16"),
        ({"cpu": 4, "spec": {"reserve": {"cpu": 13}}, "clusters": ["a"], "count": 1}, "add 1 node to pool main of a"),
        (
            {"cpu": 9, "count": 1, "requires": {"latency": {"max": "80ms"}}},
            "change the max of latency from 80ms to 90ms",
        ),
        ({"cpu": 9, "count": 1, "requires": {"region": "eu"}}, "drop the requirement on region"),
        ({"cpu": 9, "count": 1, "clusters": ["a"]}, "add c to the clusters"),
        ({"count": 4}, "lower count from 4 to 3"),
        ({"spec": {"flavor": "huge"}, "count": 1}, "add xlarge as a fallback flavor"),
        ({"replicas": 21, "clusters": ["a", "b"], "divide": {}}, "lower replicas from 21 to 20"),
    ],
)
def test_the_smallest_change_that_would_place_it(model, intent, smallest):
    model.add("Flavor", "huge", requests={"cpu": 99})
    model.intent("shop", **intent)
    assert model.plan().remedies("shop")[0] == smallest


def test_taints_spread_and_groups_have_remedies_too(model):
    model.spec("Cluster", "c")["taints"] = [{"key": "new", "effect": "NoSchedule"}]
    model.intent("tainted", pods("tainted", cpu=9), count=1)
    model.cluster("d", pool("100m"), labels={"region": "asia"})
    model.intent("skewed", pods("skewed"), count=2, spread=[{"topologyKey": "region"}])
    model.add("Group", "g", members={"matchLabels": {"in": "g"}}, rule="diversity", topologyKey="region")
    model.intent("grouped", pods("grouped"), labels={"in": "g"}, count=2)
    model.plan()
    assert model.remedies("tainted") == ["tolerate the taint new"]
    assert "raise the maxSkew over region from 1 to 2" in model.remedies("skewed")
    assert "exempt it from group g" in model.remedies("grouped")


def test_the_recorded_reasons_stay_short_with_a_thousand_clusters_and_do_not_churn():
    model = Model()
    for number in range(1000):
        offer = pool(1 + number % 4, price={"cpu": 1 + number})
        model.cluster(f"c{number}", offer, labels={"env": "ab"[number % 2]}, properties={"tier": number % 5})
    rules = {"selector": {"matchLabels": {"env": "a"}}, "requires": {"tier": {"max": 3}}, "policy": "cheapest"}
    model.intent("shop", cpu=2, count=2, **rules)
    model.intent("huge", pods("huge", cpu=99), count=2, **rules)
    decisions = model.plan().last.decisions
    assert decisions["shop"].why == (
        "500 clusters left out by selector",
        "100 clusters left out by requires tier: max 3",
        "200 clusters had no room",
        "198 other clusters not chosen; the first of them is c10, scoring 0.99",
    )
    assert all(len(write(decision.dump())) < 2500 for decision in decisions.values())
    model.cluster("another", 1, labels={"env": "b"})
    assert model.plan().last.decisions["shop"] == decisions["shop"].replace(
        targets=model.last.decisions["shop"].targets
    )


def test_explain_and_status_on_a_running_fleet(fleet):
    for name, price in (("a", 0.04), ("b", 0.02)):
        fleet.cluster(
            name, labels={"env": "prod"}, pools=[pool(4, 2, memory="8Gi", price={"cpu": price, "memory": 0.01})]
        )
    placement = {"selector": {"matchLabels": {"env": "prod"}}, "count": 1, "policy": "cheapest"}
    fleet.intent("shop", deployment("web"), flavor="large", placement=placement)
    assert fleet.previewed().decision("shop")["targets"] == [
        {"cluster": "b", "pool": "main", "flavor": "large", "replicas": None}
    ]

    a, b, c = fleet.run("explain", "shop").json["clusters"]
    assert (a["chosen"], a["rule"], a["scores"]) == (
        False,
        "score",
        [{"preference": "minimize cost", "value": "87.60 a month", "points": 0}],
    )
    assert (b["chosen"], b["score"], c["rule"]) == (True, 1, "selector")

    status = fleet.run("status").json
    assert status["allocation"][1]["resources"] == {
        "cpu": {"used": "2", "total": "8"},
        "memory": {"used": "4Gi", "total": "16Gi"},
    }
    assert status["monthlyCost"] == 58.4
    assert "2/8 (25%)  4Gi/16Gi (25%)  58.40" in fleet.run("status", format="text").stdout

    fleet.intent("shop", deployment("web"), flavor="large", replicas=5, placement=placement)
    text = fleet.run("explain", "shop", repo=fleet.root, format="text", ok=False).stdout
    assert "The smallest change that would place it: lower replicas from 5 to 4." in text
