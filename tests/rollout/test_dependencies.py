"""dependsOn: in after, and out before."""

from reconciler.model.wait import Wait
from reconciler.rollout import gates
from tests.support.simulation import Simulation


def pair(db=None, app=None):
    fleet = Simulation("ab")
    fleet.app("db", placement=db)
    fleet.app(dependsOn=["db"], placement=app)
    return fleet


def test_a_target_starts_after_its_dependency_on_the_same_cluster():
    fleet = pair()
    fleet.slow.add(("db", "b"))
    assert (fleet.run().images(), fleet.waits()) == ("a=web:1", {"b": "dependency"})
    fleet.slow.clear()
    assert fleet.run().images() == "a=web:1 b=web:1"


def test_a_dependency_that_is_elsewhere_must_be_healthy_everywhere():
    fleet = pair(db={"clusters": ["a"]}, app={"clusters": ["b"]})
    fleet.slow.add("a")
    assert fleet.run().decisions["app"].targets[0].wait == Wait(kind="dependency", name="db", among=("a",))


def test_a_new_revision_waits_for_the_dependencys_new_revision_and_the_old_one_is_still_applied():
    fleet = pair().run()
    fleet.app("db", image="slow")
    fleet.app(image="web:2", dependsOn=["db"])
    fleet.live.clear()
    assert fleet.run().images() == "a=web:1 b=web:1"
    fleet.app("db", image="db:2")
    assert fleet.run().images() == "a=web:2 b=web:2"


def test_deletion_goes_in_reverse():
    fleet = pair().run()
    for name in "xyz":
        fleet.app(name)
    fleet.run()
    del fleet.documents["Intent", "db"], fleet.documents["Intent", "app"]
    fleet.seen.clear()
    fleet.run()
    assert [sorted({name for name, _ in live} - set("xyz")) for live in fleet.seen][:2] == [["db"], []]


def test_what_is_still_depended_on_stays():
    fleet = pair().run()
    fleet.app("db", placement={"clusters": ["a"]})
    assert (fleet.run().images("db"), fleet.waits("db")) == ("a=web:1 b=web:1", {"b": "dependents"})
    del fleet.documents["Intent", "db"]
    assert (fleet.run().images("db"), fleet.codes) == ("a=web:1 b=web:1", ["unknown-reference"])


def test_a_dependency_may_move_away_from_what_uses_it():
    fleet = pair(db={"clusters": ["a"]}).run()
    fleet.app("db", placement={"clusters": ["b"]})
    assert fleet.run().images("db") == "b=web:1"


def test_a_cycle_is_refused_and_others_go_ahead():
    fleet = pair()
    fleet.app("db", dependsOn=["app"])
    fleet.app("self", dependsOn=["self"])
    fleet.app("other")
    assert fleet.run().codes == ["dependency-cycle"] * 3
    assert {name for name, _ in fleet.live} == {"other"}
    assert any("app → db → app" in problem.message for problem in fleet.last.problems)


def test_a_new_gate_needs_only_its_function_and_says_what_it_waits_for(monkeypatch):
    def gate(target, action, context):
        return Wait(kind="load", message="the load to {drop}") if target.cluster == "b" else None

    fleet = Simulation()
    fleet.app(placement={"clusters": ["a", "b"]})
    with monkeypatch.context() as patch:
        patch.setattr(gates, "GATES", [*gates.GATES, gate])
        fleet.run()
        waits = [
            target.wait and (target.wait.kind, str(target.wait)) for target in fleet.state.decisions["app"].targets
        ]
        assert waits == [None, ("load", "the load to {drop}")]
    fleet.run()
    assert [target.wait for target in fleet.state.decisions["app"].targets] == [None, None]
