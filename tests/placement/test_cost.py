"""What new intents cost together, and the moves that would save."""

import pytest
import yaml

from tests.support.nodes import node
from tests.support.planning import Model, pods, pool


def contest(**of_small):
    """`large` chooses first, and has a second cluster that costs hardly more. `small` has only a dear one."""
    model = Model()
    for name, price in (("a", 1), ("b", 1.1), ("c", 9)):
        model.cluster(name, pool(4, price={"cpu": price}))
    model.intent("large", pods("large", 4), clusters=["a", "b"], count=1, policy="cheapest")
    model.intent("small", pods("small", 3), clusters=["a", "c"], count=1, **{"policy": "cheapest"} | of_small)
    return model


def test_cheap_room_goes_to_whoever_saves_most_by_it():
    model = contest().plan()
    assert (model.on("large"), model.on("small")) == ("b", "a")


def test_no_saving_is_made_at_the_expense_of_a_higher_priority_or_of_what_runs():
    model = contest(spec={"priority": -1}).plan()
    assert (model.on("large"), model.on("small")) == ("a", "c")
    model = contest()
    small = model.documents.pop(("Intent", "small"))
    model.plan().documents["Intent", "small"] = small
    assert (model.plan().on("large"), model.on("small")) == ("a", "c")


def test_no_saving_is_worth_a_pod_that_stays_pending():
    model = contest()
    model.has("b", node("n", 2))
    assert (model.plan().on("large"), model.on("small"), model.codes) == ("a", "c", [])


@pytest.fixture
def dear(fleet, clusters):
    """Three intents run on a. Then b is added, at a quarter of the price, with room for 5 cores."""
    fleet.remove("clusters/c.yaml")
    fleet.remove("clusters/b.yaml")
    fleet.cluster("a", pools=[pool(20, price={"cpu": 0.04})])
    fleet.intent("large", pods("large", 4), placement={"count": 1, "policy": "cheapest"})
    fleet.intent("small", pods("small", 1), placement={"count": 1})
    fleet.intent("fixed", pods("fixed", 1), placement={"count": 1, "movable": False})
    fleet.reconcile()
    for name in ("large", "small", "fixed"):
        clusters.a.mark_ready(fleet.at(name))
    fleet.cluster("b", pools=[pool(5, price={"cpu": 0.01})])
    fleet.reconcile()
    return fleet


def test_recommend_proposes_the_moves_that_save_most_and_the_edits_make_them(dear):
    run = dear.run("recommend", "--write", repo=dear.root)
    assert run.json["proposedMoves"] == [
        {"intent": "large", "from": ["a"], "to": ["b"], "monthlySaving": 87.6},
        {"intent": "small", "from": ["a"], "to": ["b"], "monthlySaving": 21.9},
    ]
    written = yaml.safe_load((dear.root / "intents/small.yaml").read_text())["spec"]["placement"]
    assert written == {"count": 1, "prefer": [{"minimize": "cost"}], "rebalance": True}
    cost = dear.run("--dry-run", "--offline", repo=dear.root).json["monthlyCost"]
    assert cost["before"] - cost["after"] == pytest.approx(run.json["monthlySaving"])


def test_an_intent_that_says_it_does_not_rebalance_is_left_alone(dear):
    dear.intent("large", pods("large", 4), placement={"count": 1, "policy": "cheapest", "rebalance": False})
    text = dear.run("recommend", repo=dear.root, format="text").stdout
    assert "small: rebalance, which moves it from a to b; saves 21.90 a month" in text
    assert "large" not in text


def test_no_move_is_proposed_to_a_cluster_that_is_out_of_reach(dear, clusters, tmp_path):
    dear.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"b": "https://127.0.0.1:9"})
    dear.run(ok=False)
    assert dear.run("recommend", repo=dear.root, ok=False).codes == ["no-prometheus"]


def alike(*clusters, **placement):
    """Two intents of one size. Each cluster is a name, a price and how many of them it holds."""
    model = Model()
    for name, price, room in clusters:
        model.cluster(name, pool(4 * room, price={"cpu": price}), labels={"region": name})
    for name in ("one", "two"):
        model.intent(name, pods(name, 4), policy="cheapest", **placement)
    return model.plan()


def test_intents_of_one_size_change_places_to_use_a_cheaper_pool_that_has_room():
    model = alike(("a", 3, 9), ("b", 1, 1), ("c", 2, 1), ("d", 100, 9), count=2, spread=[{"topologyKey": "region"}])
    assert {model.on("one"), model.on("two")} == {"ab", "ac"}


def test_the_solver_is_not_asked_about_intents_of_one_size_that_fill_the_cheaper_pools(monkeypatch):
    monkeypatch.setattr("reconciler.placement.solver.costs.rearrange", None)
    model = alike(("a", 1, 1), ("b", 2, 9), count=1)
    assert ({model.on("one"), model.on("two")}, model.codes) == ({"a", "b"}, [])
