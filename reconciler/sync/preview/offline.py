"""A diff with no server: the cluster is assumed to hold exactly what its baseline renders."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat

from reconciler.model.assignment import Assignment, Goal
from reconciler.model.k8s.objects import HASH_ANNOTATION, JOB, NAMESPACE, ObjectId, annotation
from reconciler.model.k8s.units import quantity
from reconciler.model.problems import Problem
from reconciler.model.results.result import FieldChange
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import replace
from reconciler.model.values import Json
from reconciler.model.wait import Wait
from reconciler.render import schemas
from reconciler.sync.diff.fields import differences, overlaps
from reconciler.sync.diff.immutable import known_as_fixed, missing_consent
from reconciler.sync.diff.server_side import with_live_values
from reconciler.sync.observe import Observation
from reconciler.sync.operation import Operation
from reconciler.sync.order import order_of
from reconciler.sync.ownership import Ownership
from reconciler.sync.preview.drift import baseline_objects
from reconciler.sync.target import DesiredObject, TargetSync

_ALWAYS_THERE = ("default", "kube-system", "kube-public", "kube-node-lease")


def presumed(assignment: Assignment, ownership: Ownership) -> Observation:
    objects = baseline_objects(assignment, Observation(), ownership)
    return Observation({identity: ownership.as_applied(desired.body) for identity, desired in objects.items()})


def offline_operations(
    targets: Sequence[TargetSync], assignment: Assignment, status: ClusterStatus, seen: Observation
) -> Iterator[tuple[Operation, Wait | None]]:
    """The operations, each with what it waits for."""
    recorded = [*status.left_behind, *(key for target in status.targets.values() for key in target.objects)]
    namespaces = {*_ALWAYS_THERE, *(ObjectId.parse(key).namespace for key in recorded)}
    namespaces |= {found.name for found in map(ObjectId.parse, status.left_behind) if found.type == NAMESPACE}
    unknown = {earlier.intent: earlier.target for earlier in assignment.baseline or () if not earlier.manifests}
    capabilities = assignment.facts and assignment.facts.capabilities
    version = assignment.cluster.spec.kubernetes_version or (capabilities.version if capabilities else None)
    listed, served = set[ObjectId](), capabilities.served if capabilities else None
    for target in targets:
        if target.work.goal is not Goal.KEEP and (pin := unknown.get(target.intent)):
            message = (
                f"what runs now cannot be rendered from commit {pin.commit[:7]}, so there is nothing to compare with. "
                f'Run "git fetch origin {pin.commit}", or compare with --base.'
            )
            target.fail("missing-commit", message)
        ops, orders = [], []
        for item in target.desired if target.is_clear else ():
            identity, manifest = item.id, item.manifest
            if identity in listed or not (manifest or identity.name not in namespaces) or identity in target.paused:
                continue
            if identity.type == JOB and target.has_run_before(item, seen):
                continue
            listed.add(identity)
            if (live := seen.live.get(identity)) is None:
                ops.append(Operation("create", target, item, item.body, checked=False))
            elif op := _update(target, item, live):
                ops.append(op)
            else:
                continue
            orders.append(order_of(identity.type, item.body, manifest.policy.order if manifest else None))
            if manifest and (found := schemas.check(manifest, version, served)):
                target.notices += (problem.about(intent=target.intent) for problem in found)
        stages = set(orders) - {None}
        if len(stages) < 2:
            yield from zip(ops, repeat(None))
            continue
        first = min(order for order in stages if order is not None)
        wait = Wait(kind="stage", name=str(ops[orders.index(first)].desired.id))
        yield from ((op, None if order in (None, first) else wait) for op, order in zip(ops, orders, strict=True))


def _update(target: TargetSync, desired: DesiredObject, live: Json) -> Operation | None:
    op = Operation("update", target, desired, desired.body, live, checked=False)
    if target.retries(desired, Observation()):
        return replace(op, verb="replace")
    is_same = annotation(desired.body, HASH_ANNOTATION) == annotation(live, HASH_ANNOTATION) and not desired.is_changed
    if desired.manifest is None or desired.policy.is_create_only or is_same:
        return None
    fields = differences(live, with_live_values(desired.body, desired.set_once, live))
    op = replace(op, fields=tuple(filter(_takes_effect, fields)))
    fixed = [path for path in known_as_fixed(live) if any(overlaps(path, field.path) for field in op.fields)]
    if not fixed:
        return op
    if (key := missing_consent(desired.body, desired.policy)) is None:
        return replace(op, verb="replace")
    if desired.id.type != JOB or live.get("spec", {}).get("ttlSecondsAfterFinished") is None:
        message = (
            f'{desired.id}: {", ".join(fixed)} cannot be changed in place. To replace it, annotate it {key}: "true"'
        )
        problem = desired.origin.problem("immutable", message) if desired.origin else Problem("immutable", message)
        target.notices.append(problem.about(intent=target.intent, cluster=target.work.target.cluster).as_warning())
    return op


def _takes_effect(field: FieldChange) -> bool:
    """False for a no-op: dropping `replicas` keeps the live count, and 1Gi equals 1024Mi."""
    if field.path == "spec.replicas":
        return field.after is not None
    with suppress(ValueError):
        return ".resources." not in field.path or quantity(str(field.before)) != quantity(str(field.after))
    return True
