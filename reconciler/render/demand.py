"""What a workload asks for, as the Kubernetes scheduler counts it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from reconciler.model.k8s.demand import Claim, Container, Demand, Role, pod_total, to_units
from reconciler.model.k8s.objects import CRD, GroupKind, Manifest, defined_kind
from reconciler.model.k8s.quota import limits_in, write_amounts
from reconciler.model.k8s.scheduling import DAEMON_LABEL
from reconciler.model.k8s.units import written_quantity
from reconciler.model.spec.requires import Test
from reconciler.model.values import Json, dig, digest, maps_in
from reconciler.render.autoscalers import is_autoscaled
from reconciler.render.kinds import pod_containers
from reconciler.render.scheduling import scheduling_of
from reconciler.render.workloads import Workload, workloads_in

_CLAIM = GroupKind("", "PersistentVolumeClaim")
_REVISION_LABELS = {"Deployment.apps": "pod-template-hash", "StatefulSet.apps": "controller-revision-hash"}


def demand_of(workload: Workload, requires: Mapping[str, Test], manifests: Sequence[Manifest] = ()) -> Demand:
    """`manifests` are all the objects of the workload's intent."""
    pod, manifest, kind = workload.pod, workload.manifest, str(workload.manifest.id.type)
    containers = containers_of(workload)
    template, written = digest(whole := workload.template)[:10], dig(whole, "metadata", "labels")
    labels = {str(key): str(value) for key, value in written.items()} if isinstance(written, dict) else {}
    labels |= {DAEMON_LABEL: "1"} if workload.is_daemon else {}
    revision = {_REVISION_LABELS[kind]: template} if kind in _REVISION_LABELS else {}
    scheduling = scheduling_of(pod, manifest.id.namespace, labels | revision)
    # The controller's revision label is kept only if an affinity or spread term selects on it.
    labels |= {key: template for term in scheduling.terms for key in revision if key in term.selector}
    return Demand(
        name=workload.name,
        requests={**pod_amounts(workload, containers, "requests"), "pods": 1},
        pods=workload.pods,
        on_every_node=workload.is_daemon,
        is_idle=bool(manifest.policy.hook or manifest.policy.is_skipped or dig(manifest.body, "spec", "suspend")),
        requires=requires,
        namespace=manifest.id.namespace,
        workload=manifest.id.key,
        limits=pod_amounts(workload, containers, "limits"),
        containers=() if pod.get("resources") else containers,
        labels=labels,
        scheduling=scheduling,
        claims=tuple(_claims(workload, manifests)),
        template=template,
        rolling=_rolling(manifest.body) if kind == "Deployment.apps" else None,
        is_autoscaled=is_autoscaled(workload, manifests),
    )


def containers_of(workload: Workload) -> tuple[Container, ...]:
    """The pod's containers, in start order."""

    def sized(role: Role, container: Json) -> Container:
        limits = _units(workload, container, "limits")
        return Container(role, limits | _units(workload, container, "requests"), limits)

    first = workload.listed("initContainers")
    return (
        *[sized("sidecar" if each.get("restartPolicy") == "Always" else "init", each) for each in first],
        *[sized("main", each) for each in pod_containers(workload)],
    )


def pod_amounts(
    workload: Workload, containers: Sequence[Container], side: Literal["requests", "limits"]
) -> dict[str, int]:
    pod, total = workload.pod, pod_total(containers, side)
    if not (pod.get("resources") or pod.get("overhead")):
        return total
    for resource, amount in _asked(workload, pod, side).items():  # Pod-level resources, if there are any.
        if resource not in total or resource in workload.amounts(pod, side):
            total[resource] = amount
    overhead = requests_of(workload, {"name": "overhead", "resources": {"requests": pod.get("overhead")}})
    return Counter(total) + Counter({r: amount for r, amount in overhead.items() if side == "requests" or r in total})


def requests_of(workload: Workload, container: Json) -> Counter[str]:
    return +Counter(_asked(workload, container, "requests"))


def _asked(workload: Workload, container: Json, side: str) -> dict[str, int]:
    """As in Kubernetes, a missing request defaults to the limit."""
    return _units(workload, container, "limits") | _units(workload, container, side)


def _units(workload: Workload, container: Json, side: str) -> dict[str, int]:
    return {resource: to_units(resource, amount) for resource, amount in workload.amounts(container, side).items()}


def _rolling(body: Json) -> tuple[int | str, int | str] | None:
    if dig(body, "spec", "strategy", "type") == "Recreate":
        return None
    surge, unavailable = (dig(body, "spec", "strategy", "rollingUpdate", key) for key in ("maxSurge", "maxUnavailable"))
    return "25%" if surge is None else surge, "25%" if unavailable is None else unavailable


def _claims(workload: Workload, manifests: Sequence[Manifest]) -> Iterator[Claim]:
    volumes, namespace = workload.listed("volumes"), workload.manifest.id.namespace
    if not (volumes or dig(workload.manifest.body, "spec", "volumeClaimTemplates")):
        return
    names = [dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes]
    shared = (m.body for m in manifests if m.id.type == _CLAIM and m.id.namespace == namespace and m.id.name in names)
    own = maps_in(dig(workload.manifest.body, "spec", "volumeClaimTemplates"))
    own += maps_in([dig(volume, "ephemeral", "volumeClaimTemplate") for volume in volumes])
    for claim in (*shared, *own):
        name = dig(claim, "spec", "storageClassName")
        with suppress(ValueError):  # The API server will report an invalid size.
            size = to_units("storage", written_quantity(str(dig(claim, "spec", "resources", "requests", "storage"))))
            if not dig(claim, "spec", "volumeName"):
                yield Claim(None if name is None else str(name), size, claim in own)


def has_volume_claims(manifests: Sequence[Manifest]) -> bool:
    return any(m.id.type == _CLAIM or dig(m.body, "spec", "volumeClaimTemplates") for m in manifests) or any(
        volume.get("persistentVolumeClaim") or volume.get("dataVolume")
        for workload in workloads_in(manifests)
        for volume in workload.listed("volumes")
    )


def custom_kinds(manifests: Sequence[Manifest]) -> frozenset[str]:
    custom = [manifest for manifest in manifests if "." in manifest.id.type.group and manifest.id.type.is_custom]
    applied = (m for m in custom if not (m.policy.is_skipped or m.policy.may_lack_kind or m.policy.is_extra))
    return frozenset(f"{m.body['apiVersion']}/{m.id.type.kind}" for m in applied)


def provisions(manifests: Sequence[Manifest]) -> Iterator[str]:
    """The APIs, StorageClasses, quotas and limit ranges that these objects bring, overriding observed cluster facts."""
    for manifest in manifests:
        body, identity, kind = manifest.body, manifest.id, manifest.id.type.kind
        if identity.type == CRD:
            group, defined = defined_kind(body)
            yield from (f"{group}/{each.get('name')}/{defined}" for each in maps_in(dig(body, "spec", "versions")))
        elif kind == "PersistentVolume":
            yield f"StorageClass/{dig(body, 'spec', 'storageClassName') or ''}"
        elif kind == "StorageClass":
            yield f"{kind}/{identity.name}"
            yield from [f"{kind}/"] * is_default_class(body)
        elif kind in ("ResourceQuota", "LimitRange"):
            yield f"{kind}/{identity.path}"
            with suppress(ValueError, AttributeError):
                yield f"{kind}/{identity.path} {write_amounts(limits_in(dig(body, 'spec', 'hard')))}"


def is_default_class(body: Json) -> bool:
    marks = (f"storageclass.{stage}kubernetes.io/is-default-class" for stage in ("", "beta."))
    return any(dig(body, "metadata", "annotations", mark) == "true" for mark in marks)
