import json
from fractions import Fraction
from random import Random

from reconciler.placement.webster import Bidder, divide, proportionally
from tests.support.planning import Model, pods, pool


def fleet(**rooms):
    model = Model()
    for name, room in rooms.items():
        model.cluster(name, *([] if room is None else [room]))
    return model


def test_the_replica_cases_of_kubefed_and_karmada_get_an_accepted_answer(corpus):
    cases = json.loads((corpus / "replicas/cases.json").read_text())
    assert len(cases) == 30
    for case in cases:
        clusters = {cluster["name"].lower(): cluster for cluster in case["clusters"]}
        model = fleet(**{name: cluster.get("capacity") for name, cluster in clusters.items()})
        if current := {name: cluster["current"] for name, cluster in clusters.items() if cluster.get("current")}:
            pinned = [{"clusters": [name], "min": share, "max": share} for name, share in current.items()]
            model.intent("shop", replicas=sum(current.values()), divide={"weights": pinned})
            assert model.plan().shares("shop") == current
        weights = [
            {"clusters": [name]} | {key: cluster[key] for key in ("weight", "min", "max") if key in cluster}
            for name, cluster in clusters.items()
            if "weight" in cluster
        ]
        model.intent("shop", replicas=case["replicas"], divide={"weights": weights}, rebalance=case["rebalance"])
        accepted = [{name.lower(): share for name, share in answer.items()} for answer in case["accepted"]]
        model.plan()
        if sum(accepted[0].values()) < case["replicas"]:
            assert model.codes == ["unplaced"], case["name"]
        else:
            assert {name: share for name, share in model.shares("shop").items() if share} in accepted, case["name"]
            assert model.codes == [], case["name"]


def test_the_bulk_step_gives_what_one_replica_at_a_time_would():
    random = Random(0)
    for _ in range(500):
        bidders = [
            Bidder(random.choice([1, 2, 3, 7, 1000]), random.randint(1, 99)) for _ in range(random.randint(1, 5))
        ]
        total, shares = random.randint(0, 150), [0] * len(bidders)
        for _ in range(total):
            if open_ := [i for i, bidder in enumerate(bidders) if shares[i] < bidder.cap]:
                shares[max(open_, key=lambda i: Fraction(bidders[i].weight, 2 * shares[i] + 1))] += 1
        assert divide(total, bidders, proportionally) == shares


def test_a_share_of_zero_gets_no_target_and_the_shares_are_rendered():
    model = fleet(a=None, b=None, c=None)
    model.intent(
        "shop", pods(replicas=9), divide={"weights": [{"clusters": ["a"], "weight": 2}, {"clusters": ["a", "b"]}]}
    )
    assert model.plan().shares("shop") == {"a": 6, "b": 3}
    assert model.assignment("b").targets[0].manifests[0].body["spec"]["replicas"] == 3


def test_by_capacity_follows_the_room_that_others_leave():
    model = fleet(a=40, b=10, c=10)
    model.intent("other", cpu=10, clusters=["a"])
    model.intent("shop", replicas=10, divide={"by": "capacity"})
    assert model.plan().shares("shop") == {"a": 6, "b": 2, "c": 2}


def test_pack_uses_the_fewest_clusters_and_fills_those_in_use_first():
    model = fleet(a=3, b=10, c=6)
    model.intent("shop", replicas=8, divide={"by": "pack"})
    assert model.plan().shares("shop") == {"b": 8}
    model.intent("shop", replicas=15, divide={"by": "pack"})
    assert model.plan().shares("shop") == {"b": 10, "c": 5}


def test_with_a_count_each_of_that_many_clusters_gets_a_share():
    model = fleet(a=2, b=9, c=9)
    model.intent(
        "shop", replicas=3, count=2, divide={"weights": [{"clusters": ["b"], "weight": 100}, {"clusters": ["a"]}]}
    )
    assert model.plan().shares("shop") == {"a": 1, "b": 2}
    model = fleet(a=2, b=9, c=9)
    model.intent("shop", replicas=18, count=2, divide={})
    assert model.plan().shares("shop") == {"b": 9, "c": 9}


def test_new_weights_move_replicas_only_when_rebalancing():
    model = fleet(a=None, b=None)
    model.intent("shop", replicas=8, divide={})
    model.plan()
    weights = {"weights": [{"clusters": ["a"], "weight": 3}, {}]}
    model.intent("shop", replicas=8, divide=weights)
    assert model.plan().shares("shop") == {"a": 4, "b": 4}
    model.intent("shop", replicas=8, divide=weights, rebalance=True)
    assert model.plan().shares("shop") == {"a": 6, "b": 2}
    assert model.last.decisions["shop"].desired.number == 1


def test_a_division_is_whole_or_not_at_all():
    model = fleet(a=3, b=4)
    model.intent("shop", replicas=7, divide={})
    model.plan().intent("shop", replicas=8, divide={})
    assert model.plan().shares("shop") == {"a": 3, "b": 4}
    assert "needs 8 replicas and its rules leave room for 7" in model.message


def test_the_other_workloads_go_whole_to_every_cluster():
    model = fleet(a=5, b=5, c=2)
    model.intent("shop", pods("web"), pods("cache", cpu=2), spec={"main": "web"}, replicas=6, divide={})
    assert model.plan().shares("shop") == {"a": 3, "b": 3}


def test_a_division_takes_a_roomier_pool_when_it_must():
    model = Model()
    model.cluster("a", pool(2, name="small"), pool(8, name="large"))
    model.intent("shop", replicas=5, divide={})
    assert model.plan().sizes("shop")["a"].pool == "large"


def quorum_over_regions(regions, replicas):
    model = Model()
    for name, region in zip("abcd", regions, strict=False):
        model.cluster(name, 99, labels={"region": region})
    model.add("Group", "store", members={"matchLabels": {"app": "store"}}, rule="quorum", topologyKey="region")
    model.intent(
        "shop", labels={"app": "store"}, replicas=replicas, divide={"weights": [{"clusters": ["a"], "weight": 9}, {}]}
    )
    return model


def test_a_quorum_counts_divided_replicas():
    model = quorum_over_regions("xxyz", 5).plan()
    assert model.shares("shop") == {"a": 2, "c": 1, "d": 2}
    model.spec("Intent", "shop")["replicas"] = 7
    assert model.plan().shares("shop") == {"a": 3, "c": 2, "d": 2}


def test_two_domains_cannot_hold_a_quorum_of_divided_replicas():
    assert quorum_over_regions("xxyy", 5).plan().codes == ["unplaced"]


def test_a_quorum_also_holds_outside_the_windows_of_a_schedule():
    model = quorum_over_regions("xyz", 3)
    model.spec("Intent", "shop")["placement"]["divide"]["weights"][0]["clusters"] = ["a", "b"]
    model.spec("Intent", "shop")["schedule"] = [{"start": "0 9 * * *", "end": "0 17 * * *", "replicas": 9}]
    assert model.plan().shares("shop") == {"a": 4, "b": 4, "c": 1}
    assert [target.scheduled for target in model.decisions["shop"].targets] == [1, 1, 1]
