"""A Job with `startWithin` starts at the hour with the lowest carbon intensity."""

from reconciler.model.decisions import Target
from reconciler.model.wait import Wait
from reconciler.rollout.gates.context import Action, GateContext


def gate(target: Target, action: Action, context: GateContext) -> Wait | None:
    start = context.goal.starts.get(target.cluster) if context.goal.starts and action.brings_revision else None
    return Wait(kind="start-time", until=start.at) if start and context.clock.now < start.at else None
