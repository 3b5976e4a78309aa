"""A cluster's observed free capacity. The fleet's own pods are not subtracted, as the decisions account for them."""

from datetime import datetime

from msgspec import field

from reconciler.model.k8s.scheduling import PodTerm
from reconciler.model.record import Record

Quantities = dict[str, str]


class NodeGroup(Record):
    """Nodes of one class that have at least this much free."""

    count: int = 1
    free: Quantities
    others: int = 0
    """The total number of pods from outside the fleet on these nodes."""
    ours: dict[str, int] = field(default_factory=dict)
    """By workload, how many of the fleet's pods were on each node."""


class NodeClass(Record):
    """Nodes that are equivalent for scheduling the fleet's pods, apart from their free capacity."""

    labels: dict[str, str] = field(default_factory=dict)
    """A label that names one node has an empty value, unless a pod selects that node."""
    taints: tuple[str, ...] = ()
    allocatable: Quantities
    host_ports: tuple[str, ...] = ()
    """The host ports that other pods use and that the fleet's pods request."""
    matching: dict[str, int] = field(default_factory=dict)
    """By affinity or spread term of the fleet's pods, how many other pods on each node match it."""
    anti_affinity: tuple[PodTerm, ...] = ()
    """Other pods' anti-affinity terms that match the fleet's pods."""
    groups: tuple[NodeGroup, ...]


class Quota(Record):
    namespace: str
    name: str
    scopes: str = ""
    """A selector, in which each scope is a label."""
    hard: Quantities
    free: Quantities
    """By names like requests.cpu and limits.memory; and pods, persistentvolumeclaims and requests.storage."""


class LimitRange(Record):
    """One entry of a LimitRange's `spec.limits`."""

    namespace: str
    name: str
    type: str
    default: Quantities = field(default_factory=dict)
    default_request: Quantities = field(default_factory=dict)
    min: Quantities = field(default_factory=dict)
    max: Quantities = field(default_factory=dict)
    max_ratio: Quantities = field(default_factory=dict, name="maxLimitRequestRatio")


class Storage(Record):
    default: str | None = None
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The storage classes that can provide a volume, each with the node selectors that it is limited to."""


class RoomFacts(Record):
    seen: datetime
    denied: tuple[str, ...] = ()
    """The resources that the fleet's credentials may not list."""
    kept: tuple[str, ...] = ()
    """The node labels and pod terms that were recorded. Nothing is known about any other."""
    nodes: tuple[NodeClass, ...] = ()
    added: dict[str, Quantities] = field(default_factory=dict)
    """By workload, what admission has added to the requests of each of our pods, as for a sidecar."""
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    """By namespace of the fleet, the labels that some term's namespaceSelector uses."""
    quotas: tuple[Quota, ...] = ()
    limit_ranges: tuple[LimitRange, ...] = ()
    storage: Storage | None = None
