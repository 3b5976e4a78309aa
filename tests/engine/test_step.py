"""The step itself, given what a command or a controller would give it."""

from contextlib import closing
from datetime import timedelta

import pytest
from msgspec.structs import replace

from reconciler.engine.recovery import BAN
from reconciler.engine.step import Reconciler, StepInput
from reconciler.model.assignment import Goal
from reconciler.model.results.result import Scope
from reconciler.state.branch import Update
from reconciler.sync.cluster import Mode, SyncOptions
from tests.support.simulation import Simulation


@pytest.fixture
def fleet():
    return Simulation()


@pytest.fixture(params=["command", "controller"])
def reconciler(request, fleet):
    with closing(Reconciler(fleet.request(is_continuous=request.param == "controller"))) as reconciler:
        yield reconciler


def synced(fleet, step, *intents):
    return fleet.sync(step.assignments, SyncOptions(Mode.APPLY, Scope(frozenset(intents)), fleet.now, 1))


def goals(step):
    return {(work.intent, name): work.goal for name, each in step.assignments.items() for work in each.targets}


def test_a_lease_that_lapses_during_a_step_leaves_the_work_as_it_was_decided(fleet, reconciler):
    fleet.app(placement={"clusters": ["a"]})
    fleet.run()
    before = reconciler.step(StepInput(fetch=True))
    fleet.app(placement={"clusters": ["b"]})
    fleet.push()
    after = reconciler.step(StepInput(fetch=True, may_push=lambda: False))
    assert [problem.code for problem in after.failure] == ["not-leader"]
    assert goals(after) == goals(before) == {("app", "a"): Goal.RUN}
    assert reconciler.step(StepInput(decides=False, fetch=True)).tip == before.tip


def test_a_sync_of_one_intent_ends_no_soak_of_another(fleet, reconciler):
    fleet.app(placement={"clusters": ["a", "b"]}, rollout={"waves": [{"clusters": ["a"], "soak": "10m"}]})
    fleet.app("other", placement={"clusters": ["a"]})
    fleet.run()
    step = reconciler.step(StepInput(fetch=True))
    fleet.now += timedelta(minutes=11)
    step = reconciler.step(StepInput(synced(fleet, step, "other")))
    assert step.state.decisions["app"].target_on("b").wait.kind == "soak"
    step = reconciler.step(StepInput(synced(fleet, step, "app")))
    assert step.state.decisions["app"].target_on("b").wait is None


def test_every_deadline_is_returned_and_not_only_the_first(fleet, reconciler):
    for name, soak in (("app", "10m"), ("other", "20m")):
        fleet.app(name, placement={"clusters": ["a", "b"]}, rollout={"waves": [{"clusters": ["a"], "soak": soak}]})
    fleet.run()
    fleet.now += timedelta(minutes=15)
    deadlines = reconciler.step(StepInput(fetch=True)).deadlines
    assert {(each.intent, (each.time - fleet.now).total_seconds() / 60) for each in deadlines} == {
        ("app", -5),
        ("other", 5),
    }


def test_a_follower_is_given_the_same_work_as_the_leader(fleet, reconciler):
    fleet.app(placement={"clusters": ["a", "b"]}, rollout={"waves": [{"clusters": ["a"], "soak": "10m"}]})
    fleet.app("other", placement={"clusters": ["a"]})
    fleet.run()
    fleet.app("other", placement={"clusters": ["nowhere"]})
    fleet.push()
    led = reconciler.step(StepInput(fetch=True))
    with closing(Reconciler(fleet.request(is_continuous=True))) as follower:
        followed = follower.step(StepInput(decides=False, fetch=True))
    assert led.state.decisions["other"].hold
    for name, theirs in followed.assignments.items():
        assert (theirs.targets, theirs.context) == (led.assignments[name].targets, led.assignments[name].context)


@pytest.mark.parametrize(("after", "is_pushed"), [(["a"], False), (["b"], True)])
def test_a_follower_holds_status_back_unless_a_gate_waits_for_it(fleet, reconciler, after, is_pushed):
    fleet.app(placement={"clusters": ["a"]})
    fleet.run()
    fleet.app(image="web:2", placement={"clusters": after})
    fleet.push()
    decided = reconciler.step(StepInput(fetch=True))
    with closing(Reconciler(fleet.request(is_continuous=True))) as follower:
        step = follower.step(given := StepInput(decides=False, fetch=True))
        step = follower.step(replace(given, reports=synced(fleet, step)))
    assert (step.tip != decided.tip, step.is_pending) == (is_pushed, not is_pushed)


def test_a_follower_reports_at_once_that_it_has_emptied_a_target(fleet, reconciler):
    """Another intent may be unplaced until the leader knows that the room is free."""
    fleet.app(placement={"clusters": ["a"]})
    fleet.run()
    fleet.app(placement={"clusters": ["b"]})
    fleet.push()
    step = reconciler.step(StepInput(fetch=True))
    step = reconciler.step(StepInput(synced(fleet, step), flush=True))
    assert goals(step)["app", "a"] is Goal.RETIRE
    with closing(Reconciler(fleet.request(is_continuous=True))) as follower:
        step = follower.step(given := StepInput(decides=False, fetch=True))
        follower.step(replace(given, reports=synced(fleet, step)))
    assert reconciler.step(StepInput(fetch=True)).state.decisions["app"].target_on("a") is None


def test_status_that_was_held_back_is_dropped_on_standby(fleet, reconciler):
    fleet.app(placement={"clusters": ["a"]})
    fleet.run()
    step = reconciler.step(StepInput(fetch=True))
    fleet.slow.add("a")
    assert reconciler.step(StepInput(synced(fleet, step))).is_pending
    assert reconciler.step(StepInput(decides=False, owns=None)).assignments == {}
    assert reconciler.step(StepInput(fetch=True, flush=True)).tip == step.tip


def test_a_controller_deletes_again_when_the_ban_after_a_recovery_has_run_out(fleet):
    fleet.app(placement={"clusters": ["a"]})
    fleet.run()
    with closing(Reconciler(fleet.request(is_continuous=True))) as reconciler:
        step = reconciler.step(StepInput(fetch=True))
        record = step.state.fleet.replace(recovered_until=fleet.now + BAN)
        step.loaded.inputs.branch.record([Update(replace(step.state, fleet=record), "Recover")], fleet.now)
        step = reconciler.step(StepInput(fetch=True))
        assert step.assignments["a"].context.ban.kind == "recovery"
        assert [deadline.time for deadline in step.deadlines] == [fleet.now + BAN]
        fleet.now += BAN
        assert reconciler.step(StepInput()).assignments["a"].context.ban is None
