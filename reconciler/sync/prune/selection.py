"""Which objects may be deleted. Pure, and the only place that decides it.

An object goes only if it is provably ours, a pushed decision retires its target or a successful render
omits it, and no intent wants it or may want it.
"""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from reconciler.model.assignment import Assignment, Goal
from reconciler.model.k8s.objects import (
    CRD,
    INTENT_LABEL,
    NAMESPACE,
    PRUNE_ANNOTATION,
    SECRET,
    GroupKind,
    ObjectId,
    annotation,
    defined_kind,
    label,
)
from reconciler.model.k8s.policy import kept_by
from reconciler.model.values import Json
from reconciler.model.wait import Wait
from reconciler.render.hooks import helm
from reconciler.sync.ownership import Ownership
from reconciler.sync.target import TargetSync, is_paused, pause_of, pause_wait

HOLD_DATA = frozenset({NAMESPACE, CRD, GroupKind("", "PersistentVolumeClaim"), GroupKind("", "PersistentVolume")})
"""Deleting one of these destroys more than git can bring back."""


class Pruning(Struct):
    desired: set[ObjectId]
    doomed: dict[ObjectId, TargetSync] = field(default_factory=dict)
    waiting: dict[ObjectId, tuple[TargetSync, Wait]] = field(default_factory=dict)
    """Objects whose deletion is delayed, each with its target and what it waits for."""
    left_behind: dict[ObjectId, str] = field(default_factory=dict)
    """Unwanted objects that we will not delete, each with the reason."""


def select(
    targets: Sequence[TargetSync], live: Mapping[ObjectId, Json], assignment: Assignment, ownership: Ownership
) -> Pruning:
    by_intent, context = by_label(targets), assignment.context
    pruning = Pruning({item.id for target in targets for item in target.desired})
    desired = pruning.desired
    for target in targets:
        if target.work.upcoming:
            desired.update(manifest.id for manifest in target.work.upcoming)
        # Delete hooks may use what any other hook has made, and all of them need their Namespace.
        if target.untouched and (target.work.goal is not Goal.RETIRE or (target.run and not target.run.is_done)):
            desired |= target.untouched | {ObjectId(NAMESPACE, "", item.id.namespace) for item in target.hooks}
        if target.work.goal is Goal.KEEP:
            for identity in map(ObjectId.parse, target.earlier.objects):
                desired |= {identity, ObjectId(NAMESPACE, "", identity.namespace)}
    for identity in sorted(live.keys() - desired):
        body = live[identity]
        if not ownership.is_ours(body):
            continue
        owner = by_intent.get(label(body, INTENT_LABEL))
        if owner is None:
            pruning.left_behind[identity] = "no recorded target accounts for it"
        elif reason := _protection(identity, body, owner, is_retiring=owner.work.goal is Goal.RETIRE):
            pruning.left_behind[identity] = reason
        elif (
            owner.work.goal is Goal.KEEP
            or not owner.is_clear
            or (assignment.deletable is not None and identity not in assignment.deletable)
        ):
            continue
        elif is_paused(body):
            pruning.waiting[identity] = (owner, pause_wait(identity, pause_of(body) or ""))
        elif wait := context.deletion_wait(owner.work.tenant):
            pruning.waiting[identity] = (owner, wait)
        elif owner.work.goal is Goal.RETIRE and owner.gate and owner.gate[0] < math.inf:
            pruning.waiting[identity] = (owner, owner.gate[1])
        elif held := next((e for e in context.exclusions if e.intent != owner.intent and e.may_want(identity)), None):
            pruning.waiting[identity] = (owner, Wait(kind="held-intent", name=held.intent))
        else:
            pruning.doomed[identity] = owner
    if pruning.doomed:
        _spare_containers(pruning, desired | {i for i, body in live.items() if ownership.is_ours(body)}, live)
    return pruning


def at_the_end(target: TargetSync, live: Mapping[ObjectId, Json], ownership: Ownership) -> list[ObjectId]:
    """The objects that will be deleted when a target that is waiting to retire does retire."""
    return [
        item.id
        for item in target.desired
        if item.id in live
        and ownership.is_ours(live[item.id])
        and not _protection(item.id, live[item.id], target, is_retiring=True)
    ]


def by_label(targets: Sequence[TargetSync]) -> dict[str | None, TargetSync]:
    """Targets by the value of the intent label. Former names count too, until the objects are relabelled."""
    former: dict[str | None, TargetSync] = {name: target for target in targets for name in target.work.former_names}
    return former | {target.work.intent: target for target in targets}


def _protection(identity: ObjectId, body: Json, owner: TargetSync, *, is_retiring: bool) -> str | None:
    if is_retiring and owner.work.orphans:
        return "its intent has deletionPolicy: orphan"
    choice = annotation(body, PRUNE_ANNOTATION)
    if choice == "false":
        return f'it is annotated {PRUNE_ANNOTATION}: "false"'
    if choice != "true" and (theirs := kept_by(body, is_retiring=is_retiring)):
        return f"it has {theirs}"
    if choice != "true" and identity.type == SECRET and annotation(body, helm.HOOK):
        return "Helm leaves a Secret that a hook has made, and it may have the only copy of a password"
    if identity.type in HOLD_DATA and choice != "true":
        return f'a {identity.type.kind} is deleted only if annotated {PRUNE_ANNOTATION}: "true"'
    return None


def _spare_containers(pruning: Pruning, known: set[ObjectId], live: Mapping[ObjectId, Json]) -> None:
    """Deleting a Namespace or a CRD deletes everything in it, so all of that must be going too."""
    for container in [identity for identity in pruning.doomed if identity.type in (NAMESPACE, CRD)]:
        kind = defined_kind(live[container]) if container.type == CRD else None
        inside = (
            identity
            for identity in sorted(known - pruning.doomed.keys())
            if (identity.type == kind if kind else identity.namespace == container.name)
        )
        if survivor := next(inside, None):
            del pruning.doomed[container]
            pruning.left_behind[container] = f"deleting it would delete {survivor}"
