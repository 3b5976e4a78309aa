"""What an action on a target may have to wait for. The first closed gate is the one that is reported."""

from collections.abc import Callable
from importlib import import_module

from reconciler.model.decisions import Target
from reconciler.model.wait import Wait
from reconciler.rollout.gates.context import Action, GateContext

GATES: list[Callable[[Target, Action, GateContext], Wait | None]] = [
    import_module(f"{__name__}.{module}").gate
    for module in ("suspension", "start_time", "dependency", "group", "approval", "freeze")
]


def wait_for(target: Target, action: Action, context: GateContext) -> Wait | None:
    """`target` is as the action would leave it."""
    closed: tuple[Wait, ...] = ()
    for gate in GATES:
        if wait := gate(target, action, context):
            closed += (wait,)
    return Wait.first_of(*closed) if closed else None


def in_turn(gates: Wait | None, turn: Wait | None) -> Wait | None:
    """A target's turn in a rollout or a move comes before an approval or a freeze, and after the other gates."""
    is_later = gates is not None and gates.kind in ("approval", "freeze")
    return Wait.first_of(turn, gates) if is_later else Wait.first_of(gates, turn)
