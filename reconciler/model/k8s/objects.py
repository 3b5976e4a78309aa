"""Kubernetes objects: their identity, and the labels and annotations that reconciler reads and writes."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from reconciler.model.k8s.paths import without
from reconciler.model.k8s.policy import PLAIN, SyncPolicy
from reconciler.model.k8s.workloads import Shape
from reconciler.model.problems import FieldPath, Origin
from reconciler.model.structs import equal_but_for
from reconciler.model.values import Json, dig, digest

FLEET_LABEL = "reconciler/fleet"
INTENT_LABEL = "reconciler/intent"
HASH_ANNOTATION = "reconciler/hash"
PRUNE_ANNOTATION = "reconciler/prune"
REPLACE_ANNOTATION = "reconciler/replace"
ORDER_ANNOTATION = "reconciler/order"
ENCRYPTED_ANNOTATION = "reconciler/encrypted-fields"
RUN_ANNOTATION = "reconciler/run"
ATTEMPT_ANNOTATION = "reconciler/attempt"
CONFIG_ANNOTATION = "reconciler/config"
SKIP_ANNOTATION = "reconciler/skip"
PAUSED_ANNOTATION = "reconciler/paused"
LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"

SYSTEM_NAMESPACE = "reconciler-system"
"""reconciler's own namespace on every cluster. Managed clusters may deny writes to kube-system."""

REPLICAS = ("spec", "replicas")
_EMPTY: Json = {}

_BUILT_IN_GROUPS = (
    "admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization", "certificates",
    "coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "networking", "node",
    "rbac.authorization", "resource", "scheduling", "storage", "storagemigration",
)  # fmt: skip


class GroupKind(NamedTuple):
    group: str
    kind: str

    @classmethod
    def of(cls, body: Json) -> "GroupKind":
        return cls.at(body["apiVersion"], body["kind"])

    @staticmethod
    @lru_cache(maxsize=1024)
    def at(api_version: str, kind: str) -> "GroupKind":
        return GroupKind(api_version.rpartition("/")[0], kind)

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(text: str) -> "GroupKind":
        kind, _, group = text.partition(".")
        return GroupKind(group, kind)

    @property
    def is_custom(self) -> bool:
        return "." in self.group and self.group.removesuffix(".k8s.io") not in _BUILT_IN_GROUPS

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


NAMESPACE = GroupKind("", "Namespace")
SECRET = GroupKind("", "Secret")
CONFIG_MAP = GroupKind("", "ConfigMap")
POD = GroupKind("", "Pod")
JOB = GroupKind("batch", "Job")
AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")
CRD = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")


class ObjectId(NamedTuple):
    """An object's identity. The API version is no part of it, so a new version is an update."""

    type: GroupKind
    namespace: str
    """Empty for a cluster-scoped object."""
    name: str

    @classmethod
    def of(cls, body: Json) -> "ObjectId":
        kind, metadata = GroupKind.at(body["apiVersion"], body["kind"]), body["metadata"]
        return tuple.__new__(cls, (kind, metadata.get("namespace", ""), metadata["name"]))

    @classmethod
    def parse(cls, text: str) -> "ObjectId":
        kind, _, rest = text.partition(" ")
        namespace, _, name = rest.rpartition("/")
        return cls(GroupKind.parse(kind), namespace, name)

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def key(self) -> str:
        """The form that `parse` reads: `Deployment.apps shop/web`."""
        (group, kind), namespace, name = self
        return f"{kind}{'.' if group else ''}{group} {namespace}{'/' if namespace else ''}{name}"

    def __str__(self) -> str:
        return f"{self.type.kind} {self.path}"


class Generated(Struct, frozen=True):
    """The random values that a chart generated for an object."""

    paths: tuple[FieldPath, ...]
    tokens: frozenset[str]
    """The random strings. Everything else at those paths comes from git."""
    inputs: str
    """The digest of the chart's values."""


class Manifest(Struct):
    """A rendered object. It is shared between targets, so it and its body are copied, never changed."""

    body: Json
    origin: Origin
    set_once: tuple[FieldPath, ...] = ()
    """Fields that are set at creation, and keep their live values after that."""
    pinned: Json | None = None
    """What the digest is computed from, if not the body."""
    policy: SyncPolicy = PLAIN
    generated: Generated | None = None
    unseal: Callable[[], "Manifest"] | None = None
    """If it was rendered with placeholders for encrypted values, renders it again with the decrypted ones."""
    secrets: tuple[str, ...] = ()
    """The decrypted values."""
    salt: str | None = None
    """Added to the digest, so that a change to an encrypted value counts even if no placeholder shows it."""
    chart: str | None = None
    """The name and version of the Helm chart that it comes from."""
    shape: Shape | None = None
    """For a custom resource that makes pods."""
    id: ObjectId = ObjectId(NAMESPACE, "", "")
    """Taken from the body."""
    _digest: str = ""
    _marked: tuple[str, str, Json] | None = None

    __eq__ = equal_but_for("origin", "unseal", "chart", "shape", "_digest", "_marked")

    def __post_init__(self) -> None:
        self.id, self._digest, self._marked = ObjectId.of(self.body), "", None

    @property
    def lasting(self) -> Json:
        """The body without its `set_once` fields."""
        body: Json = without(self.body, self.set_once) if self.set_once else self.body
        return body

    @property
    def digest(self) -> str:
        if not self._digest:
            body = self.pinned or self.lasting
            self._digest = digest([body, self.salt] if self.salt else body)
        return self._digest

    def marked(self, fleet: str, intent: str) -> Json:
        """The body to apply, with the fleet's labels and hash. Built once for all clusters and syncs."""
        if (marked := self._marked) is None or marked[:2] != (fleet, intent):
            marked = self._marked = fleet, intent, with_marks(self.body, fleet, intent, self.hash_for(intent))
        return marked[2]

    def hash_for(self, intent: str) -> str:
        return digest([self.digest, intent])


def label(body: Json, key: str) -> str | None:
    """Like `annotation`, it tolerates malformed metadata, as the body may not have been validated yet."""
    try:
        value: str | None = body.get("metadata", _EMPTY).get("labels", _EMPTY).get(key)
    except AttributeError:
        return None
    return value


def annotation(body: Json, key: str) -> str | None:
    try:
        value: str | None = body.get("metadata", _EMPTY).get("annotations", _EMPTY).get(key)
    except AttributeError:
        return None
    return value


def with_metadata(body: Json, **entries: dict[str, str]) -> Json:
    """A copy with more `labels` or `annotations`."""
    metadata = body["metadata"]
    added = {key: {**(metadata.get(key) or {}), **more} for key, more in entries.items() if more}
    return {**body, "metadata": {**metadata, **added}}


def with_marks(body: Json, fleet: str, intent: str, content_hash: str) -> Json:
    metadata = dict(body["metadata"])
    metadata["labels"] = {**(metadata.get("labels") or _EMPTY), FLEET_LABEL: fleet, INTENT_LABEL: intent}
    metadata["annotations"] = {**(metadata.get("annotations") or _EMPTY), HASH_ANNOTATION: content_hash}
    return {**body, "metadata": metadata}


def in_namespace(body: Json, namespace: str) -> Json:
    """A copy in this namespace, or in none if it is empty."""
    metadata = {**body["metadata"], "namespace": namespace}
    if not namespace:
        del metadata["namespace"]
    return {**body, "metadata": metadata}


def defined_kind(crd: Json) -> GroupKind:
    return GroupKind(str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind")))


def is_scaled_by(workload: ObjectId, autoscaler: Json) -> bool:
    target = (
        dig(autoscaler, "metadata", "namespace"),
        *(dig(autoscaler, "spec", "scaleTargetRef", k) for k in ("kind", "name")),
    )
    return target == (workload.namespace, workload.type.kind, workload.name)
