"""Listing the changes that a sync would make, those behind a gate included."""

from collections.abc import Iterable, Sequence

from reconciler.model.decisions import Phase
from reconciler.model.structs import replace
from reconciler.model.wait import Wait
from reconciler.sync.held_back import paused_changes
from reconciler.sync.hooks.steps import planned_changes
from reconciler.sync.observe import Observation
from reconciler.sync.operation import Operation
from reconciler.sync.ownership import Ownership
from reconciler.sync.prune.delete import deletion, not_yet_deleted
from reconciler.sync.prune.selection import Pruning, at_the_end
from reconciler.sync.target import TargetSync

_SHOWN = ("in-use", "replacement", "hook", "paused")


def list_changes(
    targets: Sequence[TargetSync],
    ops: Iterable[tuple[Operation, Wait | None]],
    pruning: Pruning,
    seen: Observation,
    ownership: Ownership,
) -> None:
    """Adds the changes to their targets. Each operation comes with what it waits for."""
    gates = {target: target.work.wait for target in targets if target.work.upcoming}
    for op, stage in ops:
        gate = (op.target.work.upcoming and op.target.work.wait) or stage
        changes = [*op.claim_changes, op.change] if op.claims else [op.change]
        if gate:
            gates[op.target], changes = gate, [replace(change, wait=gate) for change in changes]
        op.target.changes += changes
    for target in targets:
        target.changes += planned_changes(target, seen) if target.run else ()
        for change in paused_changes(target, seen) if target.paused and target.is_clear else ():
            gates.setdefault(target, wait := target.paused[change.id])
            target.changes.append(replace(change, wait=(target.work.upcoming and target.work.wait) or wait))
    for identity in not_yet_deleted(pruning.doomed, seen):
        target = pruning.doomed[identity]
        target.changes.append(deletion(target, seen.live[identity], gates.get(target)))
    for identity, (target, gate) in pruning.waiting.items():
        target.changes += [deletion(target, seen.live[identity], gate)] if gate.kind in _SHOWN else []
    for target in targets:
        if target.in_scope and target.work.wait and target.work.target.phase == Phase.RETIRING:
            ending = at_the_end(target, seen.live, ownership)
            target.changes += [deletion(target, seen.live[identity], target.work.wait) for identity in ending]
