"""Telling the changes that the files cause from drift and pending work, by comparing with the baseline's objects."""

from collections.abc import Iterator, Mapping, Sequence

from reconciler.model.assignment import Assignment, TargetWork
from reconciler.model.decisions import Phase
from reconciler.model.k8s.objects import CRD, HASH_ANNOTATION, JOB, NAMESPACE, ObjectId, annotation
from reconciler.model.results.result import Change
from reconciler.model.status import UNSEEN
from reconciler.model.structs import replace
from reconciler.model.values import Json
from reconciler.sync.desired import fill_desired
from reconciler.sync.diff.fields import differences, overlaps
from reconciler.sync.diff.server_side import is_in_sync
from reconciler.sync.observe import Observation
from reconciler.sync.ownership import Ownership
from reconciler.sync.target import DesiredObject, TargetSync


def baseline_objects(assignment: Assignment, seen: Observation, ownership: Ownership) -> dict[ObjectId, DesiredObject]:
    targets = [TargetSync(target, True, UNSEEN) for target in assignment.baseline or ()]
    fill_desired(targets, seen, ownership, assignment.cluster.spec.namespaces)
    return {desired.id: desired for target in reversed(targets) for desired in target.desired}


def attributed(
    changes: Sequence[Change],
    targets: Sequence[TargetSync],
    assignment: Assignment,
    seen: Observation,
    ownership: Ownership,
) -> Iterator[Change]:
    """The changes, each with its cause. `seen` is the cluster before any write."""
    earlier = baseline_objects(replace(assignment, baseline=_concerned(assignment, changes)), seen, ownership)
    pins = {target.intent: target for target in assignment.baseline or ()}
    targets = [target for target in targets if not target.work.unrendered]  # Those have no changes.
    desired = {item.id: item for target in targets for item in target.desired}
    hooks = {item.id for target in targets for item in target.hooks} - desired.keys()
    status = {target.intent: target.earlier for target in targets}
    attempts = {target.intent: target.work.target.as_desired.attempt for target in targets}
    held = {t.intent for t in targets if t.work.suspended or t.work.target.deferred}
    for change in changes:
        pin, was = pins.get(change.intent), earlier.get(change.id)
        is_edit = was is None or change.id not in desired or _hash(was) != _hash(desired[change.id])
        if change.intent in assignment.waiting and (is_edit or change.intent in held):
            yield replace(change, cause="pending")
        elif pin is None or not pin.manifests or change.cause == "pending" or change.id in hooks:
            yield change
        elif change.action == "delete":
            was_held = pin.target.wait and pin.target.wait.deliberate
            is_decided = was is None or (pin.target.phase == Phase.RETIRING and not was_held)
            yield replace(change, cause="pending") if is_decided else change
        elif was is None or (change.id.type == JOB and pin.target.attempt != attempts[change.intent]):
            yield change
        else:
            was_applied = status[change.intent].runs(pin.target) and change.intent not in held
            yield _of_write(change, was, desired[change.id], seen.live, ownership, was_applied=was_applied)


def _concerned(assignment: Assignment, changes: Sequence[Change]) -> tuple[TargetWork, ...]:
    """The baseline's targets that can bear on these objects. A CRD decides whether its kind has a namespace."""
    names, is_shared = {change.id.name for change in changes}, any(change.id.type == NAMESPACE for change in changes)
    return tuple(
        work
        for work in assignment.baseline or ()
        if is_shared or any(each.id.name in names or each.id.type == CRD for each in work.manifests)
    )


def _of_write(
    change: Change,
    was: DesiredObject,
    now: DesiredObject,
    live: Mapping[ObjectId, Json],
    ownership: Ownership,
    *,
    was_applied: bool,
) -> Change:
    if _hash(was) == _hash(now) and not now.is_changed:
        return replace(change, cause="drift", wait=None) if was_applied else replace(change, cause="pending")
    if not was_applied or change.id not in live or is_in_sync(was.body, was.set_once, live[change.id], ownership):
        return change
    edited = [field.path for field in differences(was.body, now.body)]
    drifted = (field.path for field in change.fields if not any(overlaps(field.path, path) for path in edited))
    return replace(change, drifted=tuple(drifted))


def _hash(desired: DesiredObject) -> str | None:
    return annotation(desired.body, HASH_ANNOTATION)
