"""Correcting a pass's writes after a later pass has overtaken it.

The later pass may have read a cluster before our writes landed, and no further pass may follow. So its decisions are
applied again to whatever we wrote. The only objects that this can delete are those that we have just created.
"""

from collections.abc import Mapping, Sequence

from reconciler.model.assignment import Assignment, Goal
from reconciler.model.results.result import Change, Scope
from reconciler.model.structs import replace


def undoing(
    theirs: Mapping[str, Assignment], ours: Mapping[str, Assignment], written: Sequence[Change]
) -> tuple[dict[str, Assignment], Scope]:
    """What to sync, and for which intents. `ours` are the assignments that led to `written`."""
    touched = {change.cluster for change in written} & ours.keys()
    assignments = {
        name: _undoing(each, ours[name], written)
        for name, each in theirs.items()
        if name in touched and not each.cluster.spec.suspend
    }
    objects = {change.id for change in written}
    heirs = (t.intent for each in assignments.values() for t in each.targets if objects & {m.id for m in t.manifests})
    return assignments, Scope(frozenset({*heirs, *(change.intent for change in written)}))


def _undoing(theirs: Assignment, ours: Assignment, written: Sequence[Change]) -> Assignment:
    """The later pass's assignment, plus the retirement of our targets that it found empty and dropped."""
    kept = theirs.status.left_behind if theirs.status else ()
    made = (c.id for c in written if c.cluster == ours.cluster.name and c.action in ("create", "replace"))
    known = {name for target in theirs.targets for name in (target.intent, *target.former_names)}
    dropped = (
        t.replace(goal=Goal.RETIRE, manifests=(), upcoming=(), hooks=(), unrendered=None)
        for t in ours.targets
        if t.intent not in known
    )
    deletable = frozenset(identity for identity in made if identity.key not in kept)
    return replace(theirs, targets=(*theirs.targets, *dropped), deletable=deletable)
