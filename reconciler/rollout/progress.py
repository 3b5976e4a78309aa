"""Holding targets back from what the repository asks for, until it is safe for them to have it."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from reconciler.model.decisions import Decision, Phase, Pin, Revision, Target, Wave
from reconciler.model.k8s.units import quantity
from reconciler.model.structs import replace
from reconciler.model.wait import Wait
from reconciler.rollout.clock import Deadline
from reconciler.rollout.gates import approval, freeze, in_turn, wait_for
from reconciler.rollout.gates.context import Action, GateContext
from reconciler.rollout.targets import awaited
from reconciler.rollout.waves import Waves, stand_in


class RolloutContext(GateContext, kw_only=True):
    waves: Mapping[str, int]
    suspended: Collection[str]
    short_of_room: Collection[str]
    unaffected: Collection[str]
    """The clusters where this plan's new revision renders exactly what already runs."""
    is_revert: bool
    repin: Callable[[Target, Pin | Revision, int | None], Pin | None]
    """Pins a target at another revision, with these replicas if any are given. None if that cannot be rendered."""
    total_at: Callable[[Target, str], int | None]
    """The replicas that a commit asks for."""


def gated(context: RolloutContext) -> tuple[Decision, list[Deadline]]:
    """The decision with each target at what it may run now."""
    before, goal, state = context.before, context.goal, context.state
    assert goal.desired is not None
    if goal == before and not (
        goal.wave or goal.failed or any(t.dormant or t.good or t.updated or t.wait for t in goal.targets)
    ):
        return before, []  # At rest.
    number = goal.desired.number
    running = {target.cluster: target for target in before.targets if not target.dormant}
    goal, waves = _with_wave(context, running)
    if running:
        goal = goal.replace(targets=tuple(_as_revert(t, running.get(t.cluster), goal) for t in goal.targets))
    context = context if goal is context.goal else replace(context, goal=goal)
    waits: dict[str, Wait | None] = {}
    if goal.failed:
        # A target that was unreachable when its turn came is pinned to the revision, but never applied it.
        missed = [
            old
            for t in goal.staying
            if (old := running.get(t.cluster)) and old.revision == number and not state.is_reachable(t.cluster)
            if not state.status_of(goal.intent, t.cluster).runs(old)
        ]
        running |= {old.cluster: old.at(old.good).replace(is_rollback=True) for old in missed if old.good}
    actions = {t.cluster: _action(t, running.get(t.cluster), context) for t in goal.staying if t.revision == number}
    for target in goal.staying:
        if action := actions.get(target.cluster):
            is_spared = goal.failed and action.brings_revision
            waits[target.cluster] = (
                Wait(kind="failed-revision", number=number) if is_spared else wait_for(target, action, context)
            )
    if waves and goal.wave:
        behind = [name for name, action in actions.items() if action and action.brings_revision]
        # A target with another wait takes no maxConcurrent slot, but still reports if its wave is yet to come.
        asking = [name for name in behind if not waits[name] or waves.numbers.get(name, 0) > goal.wave.number]
        turns, soak = waves.waits(goal.wave, asking), waves.rollout.wave(goal.wave.number).soak
        # A freeze that begins before the soak can end is reported now.
        later = replace(context, calendar=context.calendar.at(goal.wave.soaks_until or context.clock.now + soak))
        for target in (target for target in goal.staying if target.cluster in turns):
            name, action = target.cluster, actions[target.cluster]
            waits[name] = wait = in_turn(waits[name], turns[name])
            if wait and action and turns[name].number and "freeze" not in wait.deliberate:
                waits[name] = Wait.first_of(wait, freeze.gate(target, action, later))
    targets = (
        _held(target, running.get(target.cluster), waits.get(target.cluster), context)
        if target.cluster in actions
        else target
        for target in goal.targets
    )
    return goal.replace(targets=tuple(targets)), waves.deadlines(goal.wave) if waves and goal.wave else []


def _action(desired: Target, old: Target | None, context: RolloutContext) -> Action | None:
    if old is None:
        return Action.CREATE
    if old.revision != desired.revision:
        return None if desired.cluster in context.unaffected else Action.UPDATE
    return None if old.digest == desired.digest else Action.RESIZE


def _with_wave(context: RolloutContext, running: Mapping[str, Target]) -> tuple[Decision, Waves | None]:
    """The goal, with how far its rollout has come or why it has failed."""
    before, goal, state, good = context.before, context.goal, context.state, context.goal.last_good
    assert goal.desired is not None
    number = goal.desired.number
    is_restored = before.removed and not (good and good.number == number)
    is_begun = before.desired is None or before.desired.number != number or is_restored
    goal = goal.replace(failed=None, failure=None) if is_begun else goal
    if not (context.rollout and (is_begun or goal.wave) and goal.staying):
        return goal.replace(wave=None), None
    updated = {t.cluster: old for t in goal.staying if (old := running.get(t.cluster)) and old.revision == number}
    # A target that is unchanged since the last good revision does not count in the rollout, whatever its health.
    proven = {
        name
        for name, old in running.items()
        if good and (name in context.unaffected or (name in updated and old.same_as))
        if (old.same_as or old.revision) <= good.number
    }
    numbers = {name: wave for name, wave in context.waves.items() if name not in proven}
    # A target that refers to a failed cluster cannot wait for its wave, and has nothing to roll back to.
    urgent = {target.cluster for target in goal.staying if target.follows_failover}
    numbers |= dict.fromkeys(urgent & numbers.keys(), min(numbers.values(), default=1))
    wave = goal.wave
    if is_begun or wave is None:
        wave = Wave(number=min(numbers.values(), default=1), since=context.clock.now, is_revert=context.is_revert)
    left = [old for name, old in running.items() if old.updated and old.revision == number and name not in updated]
    updated = {name: old for name, old in updated.items() if name not in proven}
    canary = stand_in(numbers, wave, updated, state)
    numbers |= {canary: wave.number} if canary else {}
    total = len(context.waves)
    stuck = {*context.suspended, *context.short_of_room}
    waves = Waves(
        goal.intent, context.rollout, numbers, total, updated, stuck, context.suspended, urgent, state, context.clock
    )
    return _judged(goal, wave.replace(stand_in=canary), waves, left), waves


def _judged(goal: Decision, under_way: Wave, waves: Waves, left: Sequence[Target]) -> Decision:
    if failure := waves.failure(under_way, left):
        return goal.replace(wave=None, failed=goal.desired, failure=failure)
    wave = waves.progress(under_way)
    return goal.replace(wave=wave, last_good=goal.last_good if wave else goal.desired)


def _as_revert(desired: Target, old: Target | None, goal: Decision) -> Target:
    """A git revert counts as a rollback for a target that it returns to exactly what the target ran before."""
    if old is None or desired.phase == Phase.RETIRING:
        return desired
    if old.revision == desired.revision:
        return desired.replace(is_rollback=old.is_rollback and old.digest == desired.digest)
    back = old.good if goal.wave and goal.wave.is_revert else None
    is_good = back and goal.last_good and back.revision == goal.last_good.number
    return desired.replace(is_rollback=bool(back and is_good and back.digest == desired.digest))


def _held(desired: Target, old: Target | None, wait: Wait | None, context: RolloutContext) -> Target:
    goal, now = context.goal, context.clock.now
    good, is_rolling = goal.last_good, bool(goal.wave or goal.failed)
    updated = now if is_rolling and old is None and wait is None else None
    desired = desired.replace(dormant=False, deferred=False, wait=None, next=None, good=None, updated=updated)
    if old is None:
        if wait is None:
            return desired
        pin = next(_earlier_pins(desired, context), None)
        return desired.at(pin).replace(next=desired.pin, wait=wait) if pin else desired.replace(dormant=True, wait=wait)

    way_back = old.good or (old.pin if good and old.revision <= good.number else None)
    pin, is_rollback = (old.pin, old.is_rollback) if wait else (desired.pin, desired.is_rollback)
    rolls_back = goal.failed and context.rollout and context.rollout.on_failure == "rollback"
    if rolls_back and good and old.revision > good.number and (back := _rolled_back(desired, way_back, good, context)):
        pin, wait, is_rollback = back, Wait(kind="failed-revision", number=desired.revision), way_back is not None
    if goal.is_divided:
        pin, wait = _with_share(desired, old, pin, wait, context)
    is_unaffected = desired.cluster in context.unaffected and pin.revision == desired.revision
    is_new = pin.revision != old.revision and not is_unaffected
    target = desired.at(pin).replace(
        wait=wait,
        next=None if pin == desired.pin else desired.pin,
        good=way_back if is_rolling and way_back and way_back.revision != pin.revision else None,
        updated=(now if is_new else old.updated) if goal.wave and pin.revision == desired.revision else None,
        same_as=None if is_new else old.same_as or (old.revision if is_unaffected else None),
        is_rollback=is_rollback or (is_unaffected and old.is_rollback),
    )
    if not (target.next or target.good):
        return target
    former = old.former_pods or old.pods
    return target.replace(
        demand=_most(old.demand, desired.demand),
        former_pods=() if former == desired.pods else former,
        may_not_run=None if goal.failed and target.next else target.may_not_run,
    )


def _rolled_back(desired: Target, way_back: Pin | None, good: Revision, context: RolloutContext) -> Pin | None:
    """A target that never ran the last good revision would get it for the first time, which may need approval."""
    earlier = desired.replace(revision=good.number, commit=good.commit)
    is_shut = way_back is None and approval.gate(earlier, Action.CREATE, context)
    return None if is_shut else context.repin(desired, way_back or good, None)


def _earlier_pins(desired: Target, context: RolloutContext) -> Iterator[Pin]:
    """Pins that a waiting new target may start at: the last good revision, or that of the target it fails over from."""
    goal = context.goal
    lost = (Revision(number=old.revision, commit=old.commit) for old in context.failing_over(desired))
    good = goal.last_good
    for revision in (good, *(each for each in lost if each.number < good.number)) if good else ():
        earlier = desired.replace(revision=revision.number, commit=revision.commit)
        is_open = revision.number != desired.revision and not wait_for(earlier, Action.CREATE, context)
        share = _share_at(desired, revision.commit, context) if is_open and goal.is_divided else None
        if is_open and (pin := context.repin(desired, revision, share)):
            yield pin


def _share_at(desired: Target, commit: str, context: RolloutContext) -> int:
    """The target's share of an earlier revision's replicas, so that a takeover does not raise the total."""
    total = sum(target.size.share for target in context.goal.staying)
    then = context.total_at(desired, commit)
    return math.ceil(desired.size.share * then / total) if then is not None and then < total else desired.size.share


def _with_share(
    desired: Target, old: Target, pin: Pin, wait: Wait | None, context: RolloutContext
) -> tuple[Pin, Wait | None]:
    """A share grows without waiting its turn, at any revision. It shrinks in its turn, once successors are healthy."""
    goal, may_grow = context.goal, wait is None or not wait_for(desired, Action.RESIZE, context)
    most = _share_at(desired, pin.commit, context) if may_grow and wait and wait.deliberate else desired.size.share
    share = max(pin.size.share, min(max(most if may_grow else 0, old.size.share), desired.size.share))
    if share < old.size.share and (successors := awaited(desired, goal.targets)):
        wait, share = wait or Wait(kind="replacement", name=goal.intent).on(successors), old.size.share
        if pin.size.replace(replicas=share) != old.size:  # That many fit only at the old flavor and pools.
            pin = old.pin
    return (pin if pin.size.share == share else context.repin(desired, pin, share) or old.pin), wait


def _most(one: dict[str, dict[str, str]], other: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    merged = {pool: dict(amounts) for pool, amounts in other.items()}
    for pool, amounts in one.items():
        for resource, amount in amounts.items():
            into = merged.setdefault(pool, {})
            into[resource] = max(amount, into.get(resource, "0"), key=quantity)
    return merged
