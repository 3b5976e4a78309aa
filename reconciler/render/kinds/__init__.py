"""Custom kinds that make pods: those that are built in, and those that Settings name."""

from collections.abc import Callable, Sequence

from reconciler.model.k8s.objects import REPLICAS, GroupKind, Manifest
from reconciler.model.k8s.paths import from_pointer, value_at
from reconciler.model.k8s.workloads import Path, Shape
from reconciler.model.spec.settings import WorkloadKind
from reconciler.model.structs import replace
from reconciler.model.values import Json
from reconciler.render.kinds import knative, kubevirt
from reconciler.render.workloads import TEMPLATE, Workload

BUILT_IN: dict[GroupKind, Callable[[Json], Shape]] = {
    GroupKind("argoproj.io", "Rollout"): lambda _: Shape(TEMPLATE, REPLICAS),
    **dict.fromkeys(knative.KINDS, knative.shape),
    **dict.fromkeys(kubevirt.KINDS, kubevirt.shape),
}
_CONTAINERS = {**dict.fromkeys(knative.KINDS, knative.containers), **dict.fromkeys(kubevirt.KINDS, kubevirt.containers)}


def with_shapes(manifests: Sequence[Manifest], declared: Sequence[WorkloadKind]) -> list[Manifest]:
    named = {GroupKind(each.group, each.kind): each for each in declared}

    def shaped(manifest: Manifest) -> Manifest:
        if kind := named.get(manifest.id.type):
            if kind.template and not isinstance(value_at(manifest.body, from_pointer(kind.template)), dict):
                message = f"{manifest.id} has no pod template at {kind.template}, where workloads in Settings puts it"
                raise manifest.origin.refusal("invalid-object", message)
            pod = _path(kind.template)
            return replace(manifest, shape=Shape(pod and (*pod, "spec"), _path(kind.replicas), _path(kind.requests)))
        shape = BUILT_IN[manifest.id.type](manifest.body) if manifest.id.type in BUILT_IN else None
        # A Rollout may borrow a Deployment's template.
        return replace(manifest, shape=shape) if shape and value_at(manifest.body, shape.pod or ()) else manifest

    return [shaped(each) if each.id.type in named or each.id.type in BUILT_IN else each for each in manifests]


def _path(pointer: str | None) -> Path | None:
    return tuple(map(str, from_pointer(pointer))) if pointer else None


def pod_containers(workload: Workload) -> list[Json]:
    """The containers of the pods that the workload's controller creates."""
    return _CONTAINERS.get(workload.manifest.id.type, Workload.containers)(workload)


def takes(workload: Workload, field: str) -> bool:
    """Whether a pool's `nodeSelector` or `tolerations` can be written into the workload."""
    return workload.shape.pod is not None and (workload.manifest.id.type not in knative.KINDS or field in workload.pod)
