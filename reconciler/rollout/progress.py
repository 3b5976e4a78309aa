"""Holding targets back from what the repository asks for, until it is safe for them to have it."""

from collections.abc import Sequence

from reconciler.model.k8s.units import quantity
from reconciler.model.state import Decision, Phase, Pin, Target, Wave
from reconciler.model.wait import Wait
from reconciler.rollout.clock import Deadline
from reconciler.rollout.gates import first_wait
from reconciler.rollout.gates.context import GateContext
from reconciler.rollout.targets import awaited
from reconciler.rollout.waves import Waves, with_canary


def gated(context: GateContext) -> tuple[Decision, list[Deadline]]:
    """The decision with each target at what it may run now."""
    before, goal, state, clock = context.before, context.goal, context.state, context.clock
    assert goal.desired is not None
    if goal == before and not (
        goal.wave or goal.failed or any(t.dormant or t.good or t.updated or t.wait for t in goal.targets)
    ):
        return before, []  # At rest.
    number = goal.desired.number
    running = {target.cluster: target for target in before.targets if not target.dormant}
    if before.desired is None or before.desired.number != number:
        first = Wave(number=min(context.waves.values(), default=1), since=clock.now, is_revert=context.is_revert)
        goal = goal.replace(failed=None, failure=None, wave=first)
    updated = {t.cluster: old for t in goal.staying if (old := running.get(t.cluster)) and old.revision == number}
    behind = [t for t in goal.staying if t.cluster not in updated and t.revision == number]
    waves = None
    if context.rollout and goal.wave and goal.staying:
        numbers = with_canary(context.waves, goal.wave, updated, state)
        waves = Waves(goal.intent, context.rollout, numbers, updated, context.frozen, state, clock)
    left = [old for name, old in running.items() if old.updated and old.revision == number and name not in updated]
    goal = _judged(goal, waves, left)
    waits: dict[str, Wait] = {}
    if goal.failed:
        # One that was out of reach when its turn came has the revision only on paper.
        missed = [
            c
            for c, old in updated.items()
            if not state.is_reachable(c) and not state.status_of(goal.intent, c).runs(old)
        ]
        running |= {c: running[c].at(good) for c in missed if (good := running[c].good)}
        spared = (t.cluster for t in goal.staying if t.cluster not in running or running[t.cluster].revision != number)
        waits = dict.fromkeys(spared, Wait(kind="failed-revision", number=number))
    else:
        behind = [target for target in behind if target.cluster not in context.unaffected]
        waits |= {t.cluster: why for t in behind if (why := first_wait(t, context))}
        if waves and goal.wave:
            waits |= waves.waits(goal.wave, [t.cluster for t in behind if t.cluster not in waits])
    targets = (
        target
        if target.phase == Phase.RETIRING or target.revision != number
        else _held(target, running.get(target.cluster), waits.get(target.cluster), goal, context)
        for target in goal.targets
    )
    return goal.replace(targets=tuple(targets)), waves.deadlines(goal.wave) if waves and goal.wave else []


def _judged(goal: Decision, waves: Waves | None, left: Sequence[Target]) -> Decision:
    if waves is None or goal.wave is None:
        return goal.replace(wave=None)
    if failure := waves.failure(goal.wave, left):
        return goal.replace(wave=None, failed=goal.desired, failure=failure)
    wave = waves.progress(goal.wave)
    return goal.replace(wave=wave, last_good=goal.last_good if wave else goal.desired)


def _held(desired: Target, old: Target | None, wait: Wait | None, goal: Decision, context: GateContext) -> Target:
    good, is_rolling, now = goal.last_good, bool(goal.wave or goal.failed), context.clock.now
    desired = desired.replace(dormant=False, wait=None, next=None, good=None, updated=None)
    if old is None:
        if wait is None:
            return desired.replace(updated=now if is_rolling else None)
        pin = None
        if good and good.number != desired.revision and not first_wait(desired.replace(revision=good.number), context):
            pin = context.repin(desired, good, desired.size.replicas if context.is_divided else None)
        return desired.at(pin).replace(next=desired.pin, wait=wait) if pin else desired.replace(dormant=True, wait=wait)

    way_back = old.good or (old.pin if good and old.revision == good.number else None)
    pin = old.pin if wait else desired.pin
    rolls_back = goal.failed and context.rollout and context.rollout.on_failure == "rollback"
    if rolls_back and good and old.revision > good.number and (back := context.repin(desired, way_back or good, None)):
        pin, wait = back, Wait(kind="failed-revision", number=desired.revision)
    if context.is_divided:
        pin, wait = _with_share(desired, old, pin, wait, goal, context)
    is_new = pin.revision != old.revision and desired.cluster not in context.unaffected
    target = desired.at(pin).replace(
        wait=wait,
        next=None if pin == desired.pin else desired.pin,
        good=way_back if is_rolling and way_back and way_back.revision != pin.revision else None,
        updated=(now if is_new else old.updated) if goal.wave and pin.revision == desired.revision else None,
    )
    if not (target.next or target.good):
        return target
    former = old.former_pods or old.pods
    return target.replace(
        demand=_most(old.demand, desired.demand),
        former_pods=() if former == desired.pods else former,
        may_not_run=None if goal.failed and target.next else target.may_not_run,
    )


def _with_share(
    desired: Target, old: Target, pin: Pin, wait: Wait | None, goal: Decision, context: GateContext
) -> tuple[Pin, Wait | None]:
    """A share grows at once, at whatever revision. It shrinks in its turn, once its successors are healthy."""
    share = max(pin.size.share, desired.size.share)
    if share < old.size.share and (successors := awaited(desired, goal.targets)):
        wait, share = wait or Wait(kind="replacement", name=goal.intent).on(successors), old.size.share
        if pin.size.replace(replicas=share) != old.size:  # It has room for that many only as they are.
            pin = old.pin
    return (pin if pin.size.share == share else context.repin(desired, pin, share) or old.pin), wait


def _most(one: dict[str, dict[str, str]], other: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    merged = {pool: dict(amounts) for pool, amounts in other.items()}
    for pool, amounts in one.items():
        for resource, amount in amounts.items():
            into = merged.setdefault(pool, {})
            into[resource] = max(amount, into.get(resource, "0"), key=quantity)
    return merged
