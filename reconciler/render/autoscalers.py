"""Autoscaled workloads: the intent's replicas set the autoscaler's minimum, and the live replica count is kept."""

from collections.abc import Iterable

from reconciler.model.k8s.objects import AUTOSCALER, REPLICAS, GroupKind, Manifest, is_scaled_by
from reconciler.model.structs import replace
from reconciler.model.values import dig
from reconciler.render.workloads import Workload

_SCALED_OBJECT = GroupKind("keda.sh", "ScaledObject")


def autoscaler_of(workload: Workload, manifests: Iterable[Manifest]) -> Manifest | None:
    return next((m for m in manifests if m.id.type == AUTOSCALER and is_scaled_by(workload.manifest.id, m.body)), None)


def least_replicas(autoscaler: Manifest) -> int:
    least = dig(autoscaler.body, "spec", "minReplicas")
    return least if type(least) is int and least > 0 else 1


def with_minimum(autoscaler: Manifest, replicas: int) -> Manifest:
    spec, most = autoscaler.body["spec"], dig(autoscaler.body, "spec", "maxReplicas")
    bounds = {"minReplicas": replicas, "maxReplicas": max(most, replicas) if type(most) is int else most}
    return replace(autoscaler, body={**autoscaler.body, "spec": spec | bounds})


def left_to_autoscaler(workload: Workload) -> Workload:
    manifest = workload.manifest
    if workload.is_custom:  # State format 1 hashed its replicas, and a new digest would run its hooks again.
        manifest = replace(manifest, pinned=manifest.pinned or manifest.lasting)
    return replace(
        workload, manifest=replace(manifest, set_once=(*manifest.set_once, workload.shape.replicas or REPLICAS))
    )


def is_scaled_by_keda(workload: Workload, manifest: Manifest) -> bool:
    own = workload.manifest.id
    is_near = (manifest.id.type, manifest.id.namespace) == (_SCALED_OBJECT, own.namespace)
    return is_near and dig(manifest.body, "spec", "scaleTargetRef", "name") == own.name


def is_autoscaled(workload: Workload, manifests: Iterable[Manifest]) -> bool:
    """Whether `spec.replicas` is unset or set only at creation, or a KEDA ScaledObject targets the workload."""
    is_open = dig(workload.manifest.lasting, *REPLICAS) is None
    scalers = [each for each in manifests if each.id.type == _SCALED_OBJECT and is_scaled_by_keda(workload, each)]
    return workload.shape.replicas == REPLICAS and (is_open or bool(scalers))


def starting_at(workload: Workload, replicas: int) -> Manifest:
    """Set the replicas that an autoscaled workload is created with, without changing its digest."""
    manifest, written = workload.manifest, dig(workload.manifest.body, *REPLICAS)
    scaled = workload.with_value(REPLICAS, max(replicas, written or 0))
    if written is None and REPLICAS not in manifest.set_once:
        scaled = left_to_autoscaler(scaled)
    return manifest if written == 0 else replace(scaled.manifest, pinned=manifest.pinned or manifest.lasting)
