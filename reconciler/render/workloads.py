"""The objects that make pods, and where their parts are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from msgspec import Struct

from reconciler.model.k8s.objects import GroupKind, Manifest
from reconciler.model.k8s.paths import value_at, with_value
from reconciler.model.k8s.units import written_quantity
from reconciler.model.k8s.workloads import Path, Shape
from reconciler.model.problems import Origin, Refusal, listing, suggestion
from reconciler.model.spec.fields import MAX_COUNT
from reconciler.model.structs import replace
from reconciler.model.values import Json

TEMPLATE = ("spec", "template", "spec")
_REPLICATED = Shape(TEMPLATE, ("spec", "replicas"))
SHAPES = {
    GroupKind("apps", "Deployment"): _REPLICATED,
    GroupKind("apps", "StatefulSet"): _REPLICATED,
    GroupKind("apps", "ReplicaSet"): _REPLICATED,
    GroupKind("", "ReplicationController"): _REPLICATED,
    GroupKind("apps", "DaemonSet"): Shape(TEMPLATE, None),
    GroupKind("batch", "Job"): Shape(TEMPLATE, ("spec", "parallelism")),
    GroupKind("batch", "CronJob"): Shape(
        ("spec", "jobTemplate", *TEMPLATE), ("spec", "jobTemplate", "spec", "parallelism")
    ),
    GroupKind("", "Pod"): Shape(("spec",), None),
}


class Workload(Struct):
    manifest: Manifest
    alias: str | None = None
    """The workload's name where KIND/NAME alone is not unique."""
    shape: Shape = Shape(None, None)
    """This and the rest are taken from the manifest."""
    name: str = ""
    pod: Json = {}
    is_custom: bool = False
    is_daemon: bool = False

    def __post_init__(self) -> None:
        manifest, (kind, _, name) = self.manifest, self.manifest.id
        self.shape, self.name = manifest.shape or SHAPES[kind], self.alias or f"{kind.kind}/{name}"
        pod = value_at(manifest.body, self.shape.pod) if self.shape.pod else None
        self.pod = pod if isinstance(pod, dict) else {}
        self.is_custom, self.is_daemon = manifest.shape is not None, kind == ("apps", "DaemonSet")

    @property
    def template(self) -> Json:
        """The pod's metadata and spec, less what is set only at creation."""
        found = value_at(self.manifest.lasting, self.shape.pod[:-1] if self.shape.pod else self.shape.requests or ())
        return found if isinstance(found, dict) else {}

    @property
    def pods(self) -> int:
        """How many pods run at once."""
        if self.shape.replicas is None:
            return 1
        pods = self._count(self.shape.replicas)
        completions = None if self.is_custom else self._count((*self.shape.replicas[:-1], "completions"))
        # A count in an annotation is a minimum scale. At zero, the workload still needs room to scale up to one pod.
        pods = 1 if pods is None or (self._counts_in_text and not pods) else pods
        return pods if completions is None else min(pods, completions)

    @property
    def _counts_in_text(self) -> bool:
        return (self.shape.replicas or ())[-2:-1] == ("annotations",)

    def _count(self, path: Path) -> int | None:
        count = value_at(self.manifest.body, path)
        count = int(count) if self._counts_in_text and re.fullmatch("[0-9]{1,9}", str(count)) else count
        if count is not None and (type(count) is not int or not 0 <= count <= MAX_COUNT):
            raise self._invalid(path, "must be a whole number from 0 up, with no quotes")
        return count

    def listed(self, key: str) -> list[Json]:
        """One of the pod's lists of maps."""
        items = self.pod.get(key) or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self._invalid((*self._pod_path, key), "must be a list of maps; check its dashes and indentation")
        return items

    def containers(self) -> list[Json]:
        """For a kind with no container list, one synthetic container stands for the whole pod."""
        if self.shape.requests:
            resources = {side: value_at(self.manifest.body, path) for side, path in self._resource_paths.items()}
            return [{"name": "main", "resources": resources}]
        if containers := self.listed("containers"):
            return containers
        raise self._invalid((*self._pod_path, "containers"), "is missing; check the indentation")

    @property
    def _pod_path(self) -> Path:
        return self.shape.pod or ()

    @property
    def _resource_paths(self) -> dict[str, Path]:
        path = self.shape.requests or ()
        return {"requests": path} | ({"limits": (*path[:-1], "limits")} if path[-1] == "requests" else {})

    def _invalid(self, path: Path, complaint: str) -> Refusal:
        return self.manifest.origin.at(*path).refusal("invalid-object", f"{self.name}: {'.'.join(path)} {complaint}")

    def amounts(self, container: Json, side: str) -> dict[str, Fraction]:
        """A container's `requests` or `limits`."""
        resources = container.get("resources") or {}
        written = (resources.get(side) or {}) if isinstance(resources, dict) else None
        try:
            if not isinstance(written, dict):
                raise ValueError("this must be a map, like {cpu: 500m}")
            return {name: written_quantity(str(amount)) for name, amount in written.items() if amount is not None}
        except ValueError as error:
            message = f"{self.name}, container {container.get('name')}, resources.{side}: {error}"
            raise self.manifest.origin.at(*self._pod_path).refusal("invalid-object", message) from None

    def with_value(self, path: Sequence[str], value: Any) -> "Workload":
        return replace(self, manifest=replace(self.manifest, body=with_value(self.manifest.body, tuple(path), value)))

    def in_pod(self, path: Path, value: Any) -> "Workload":
        return self.with_value((*self._pod_path, *path), value)

    def in_pod_metadata(self, path: Path, value: Any) -> "Workload":
        return self.with_value((*self._pod_path[:-1], "metadata", *path), value)

    def with_replicas(self, count: int) -> "Workload":
        return self.with_value(self.shape.replicas or (), str(count) if self._counts_in_text else count)

    def with_resources(self, container: Json, resources: Json) -> "Workload":
        if not self.shape.requests:
            containers = [{**each, "resources": resources} if each is container else each for each in self.containers()]
            return self.in_pod(("containers",), containers)
        changed = self
        for side, path in self._resource_paths.items():
            changed = changed.with_value(path, resources[side]) if resources.get(side) else changed
        return changed


def workloads_in(manifests: Iterable[Manifest]) -> list[Workload]:
    found = [m for m in manifests if (m.shape or m.id.type in SHAPES) and not m.policy.is_extra]
    if len(found) < 2:
        return list(map(Workload, found))
    uses = Counter((manifest.id.type, manifest.id.name) for manifest in found)
    return [Workload(m, f"{m.id.type.kind}/{m.id.path}" if uses[m.id.type, m.id.name] > 1 else None) for m in found]


def likeliest(workloads: Sequence[Workload]) -> Sequence[Workload]:
    """The candidates for main workload. Built-in kinds win over custom ones, unless all are Jobs or CronJobs."""
    own = [each for each in workloads if not each.is_custom]
    return own if any(each.manifest.id.type.group != "batch" for each in own) else workloads


def find(workloads: Sequence[Workload], name: str | None, origin: Origin) -> Workload:
    """The workload called NAME or KIND/NAME, or with no name the only one."""
    found = [w for w in workloads if name is None or name.lower() in (w.name.lower(), w.manifest.id.name)]
    if len(first := likeliest(found)) == 1:
        return first[0]
    if found:
        way_out = f"write {name} as KIND/NAME" if name else "name the main one in spec.main"
        message = f"this matches several workloads ({listing(w.name for w in found)}); {way_out}"
        raise origin.refusal("ambiguous-workload", message)
    if name is None:
        raise origin.refusal("no-workload", "the source has no workload to size; remove flavor, replicas and divide")
    names = [w.name if "/" in name else w.manifest.id.name for w in workloads]
    raise origin.refusal("unknown-reference", f'the source has no workload "{name}". {suggestion(name, names)}')
