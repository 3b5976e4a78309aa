"""Defers a target if a gate closes between its decision and its sync, as can happen while a cluster is unreachable."""

from collections.abc import Callable

from reconciler.model.decisions import Decision, Phase, Target
from reconciler.model.state import State
from reconciler.model.wait import Wait
from reconciler.rollout.gates import wait_for
from reconciler.rollout.gates.context import Action, GateContext


def with_deferrals(decision: Decision, state: State, context_of: Callable[[Decision], GateContext]) -> Decision:
    """Keeps each pin: a sync that has not reported yet may already have applied it."""

    unapplied = [
        not target.dormant and not state.status_of(decision.intent, target.cluster).has_begun(target)
        for target in decision.targets
    ]
    if not (any(unapplied) or any(target.deferred for target in decision.targets)):
        return decision
    context = context_of(decision)

    def judged(target: Target, is_unapplied: bool) -> Target:
        if not (is_unapplied or target.deferred):
            return target
        wait = None
        own = target.wait if target.next or target.phase == Phase.RETIRING or not target.deferred else None
        if is_unapplied and target.cluster in context.fleet.clusters and (own or target.phase != Phase.RETIRING):
            wait = wait_for(target, Action.APPLY, context)
        if not (wait or target.wait or target.deferred):
            return target
        is_said = own and wait and wait.deliberate <= own.deliberate
        return target.replace(deferred=wait is not None, wait=own if is_said else Wait.first_of(own, wait))

    return decision.replace(targets=tuple(map(judged, decision.targets, unapplied)))
