"""What an intent needs of a cluster, in the units that the Kubernetes scheduler counts in."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct, field

from reconciler.model.k8s.objects import ObjectId
from reconciler.model.k8s.scheduling import UNCONSTRAINED, Scheduling
from reconciler.model.k8s.units import quantity
from reconciler.model.record import Record
from reconciler.model.spec.requires import Test
from reconciler.model.structs import equal_but_for

HOURS_A_MONTH = 730
_BYTES_A_MILLICORE = 4 * 2**30 / 1000  # For comparing sizes: a core is worth about 4 GiB.

Amounts = Mapping[str, int]
"""By resource: thousandths of a core, bytes, or whole units."""

ON_EVERY_NODE = ("cpu", "memory", "ephemeral-storage", "pods")


def is_extended(resource: str) -> bool:
    """A pool that does not list an extended resource has none of it. Any other unlisted resource is not checked."""
    return resource not in ON_EVERY_NODE


def _is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


def to_units(resource: str, value: Fraction) -> int:
    return -(-value.numerator * (1000 if resource == "cpu" else 1) // value.denominator)


def to_amounts(resources: Mapping[str, str]) -> dict[str, int]:
    return {resource: _amount(resource, text) for resource, text in resources.items()}


@lru_cache(maxsize=4096)
def _amount(resource: str, text: str) -> int:
    return to_units(resource, quantity(text))


def units_a_price(resource: str) -> int:
    """Prices are for a core, a GiB or a unit."""
    return 1000 if resource == "cpu" else 2**30 if _is_bytes(resource) else 1


@lru_cache(maxsize=4096)
def exact(resource: str, amount: int) -> str:
    """A quantity that reads back as the same amount."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, size in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)):
        if _is_bytes(resource) and amount and amount % size == 0:
            return f"{amount // size}{suffix}"
    return str(amount)


def readable(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount / 1000:.3f}".rstrip("0").rstrip(".")
    if _is_bytes(resource) and amount >= 2**20:
        suffix, size = ("Gi", 2**30) if amount >= 2**30 else ("Mi", 2**20)
        return f"{amount / size:.2f}".rstrip("0").rstrip(".") + suffix
    return str(amount)


def bulk(amounts: Amounts) -> tuple[int, float]:
    """A key that orders sizes: by extended resources, and then by CPU and memory together."""
    extended = sum(amount for resource, amount in amounts.items() if is_extended(resource))
    return extended, amounts.get("cpu", 0) + amounts.get("memory", 0) / _BYTES_A_MILLICORE


def to_quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: exact(resource, amount) for resource, amount in sorted(amounts.items())}


Role = Literal["init", "sidecar", "main"]


class Container(NamedTuple):
    role: Role
    requests: Amounts
    limits: Amounts


def pod_total(containers: Iterable[Container], side: Literal["requests", "limits"]) -> dict[str, int]:
    """A pod's effective requests or limits. An init container runs alone, apart from sidecars started before it."""
    running: dict[str, int] = {}
    at_start: dict[str, int] = {}
    for container in containers:
        total = running.copy()
        for resource, amount in getattr(container, side).items():
            total[resource] = total.get(resource, 0) + amount
        if container.role == "init":
            at_start = _larger(at_start, total)
        else:
            running = total
    return _larger(running, at_start)


def _larger(one: Amounts, other: Amounts) -> dict[str, int]:
    most = (
        {**one, **{resource: max(amount, one.get(resource, 0)) for resource, amount in other.items()}} if other else one
    )
    return {resource: amount for resource, amount in most.items() if amount > 0}


class Claim(NamedTuple):
    storage_class: str | None
    """None is the cluster's default."""
    size: int
    is_per_pod: bool


class PodSet(Record):
    """One workload's pods, as a decision records them."""

    workload: str
    pool: str | None = None
    count: int = 1
    requests: dict[str, str] = field(default_factory=dict)
    limits: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    scheduling: Scheduling = UNCONSTRAINED
    template: str = ""
    is_autoscaled: bool = False

    @property
    def demand(self) -> "Demand":
        identity = ObjectId.parse(self.workload)
        return Demand(
            name=f"{identity.type.kind}/{identity.name}",
            requests={**to_amounts(self.requests), "pods": 1},
            pods=self.count,
            on_every_node=str(identity.type) == "DaemonSet.apps",
            namespace=identity.namespace,
            workload=self.workload,
            limits=to_amounts(self.limits),
            labels=self.labels,
            scheduling=self.scheduling,
            template=self.template,
            is_autoscaled=self.is_autoscaled,
        )

    def is_harder_than(self, other: "PodSet") -> bool:
        """Whether these pods are on another pool, request more, or have more host ports, anti-affinity or spread."""
        if self == other:
            return False
        had, ours, theirs = to_amounts(other.requests), self.scheduling, other.scheduling
        return (
            self.pool != other.pool
            or any(amount > had.get(resource, 0) for resource, amount in to_amounts(self.requests).items())
            or not set(ours.host_ports) <= set(theirs.host_ports)
            or len(ours.anti_affinity) > len(theirs.anti_affinity)
            or len(ours.spread) > len(theirs.spread)
        )


@lru_cache(maxsize=4096)
def _shared(size: tuple[tuple[str, int], ...]) -> tuple[tuple[str, int], ...]:
    return size


@lru_cache(maxsize=4096)
def _quantities(amounts: tuple[tuple[str, int], ...], but: str = "") -> dict[str, str]:
    return to_quantities({resource: amount for resource, amount in amounts if resource != but})


class Demand(Struct):
    """What one workload needs of a cluster."""

    name: str
    requests: Amounts
    """The requests of one pod."""
    pods: int = 1
    on_every_node: bool = False
    is_reserve: bool = False
    """Reserved capacity with no pod behind it, so it need not fit on one node."""
    is_idle: bool = False
    """A hook or a suspended workload. It is charged but not packed, as its pods do not run alongside the others."""
    requires: Mapping[str, Test] = field(default_factory=dict)
    namespace: str = ""
    workload: str = ""
    """The workload's `ObjectId.key`."""
    limits: Amounts = field(default_factory=dict)
    containers: tuple[Container, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    scheduling: Scheduling = UNCONSTRAINED
    claims: tuple[Claim, ...] = ()
    template: str = ""
    """A digest that changes when the pods would be replaced."""
    rolling: tuple[int | str, int | str] | None = None
    """The maxSurge and maxUnavailable of a Deployment with the RollingUpdate strategy."""
    is_autoscaled: bool = False
    """An autoscaler sets the replicas, and `pods` is the minimum."""
    scaled_to: int = 0
    """The replicas that the autoscaler has set."""
    growth: float = 1
    """For divided replicas that are moving, the ratio of autoscaled pods to decided replicas."""
    size: tuple[tuple[str, int], ...] = ()
    """Taken from `requests`, as a hashable form."""
    _recorded: dict[tuple[str | None, int], PodSet] = {}

    __eq__ = equal_but_for("_recorded")

    def __post_init__(self) -> None:
        self.size, self._recorded = _shared(tuple(self.requests.items())), {}

    def count(self, share: int | None = None) -> int:
        """How many pods it runs, where `share` replicas are decided."""
        decided = self.pods if share is None else share
        if self.growth == 1 and not self.scaled_to:
            return decided
        return decided and max(math.ceil(decided * self.growth), self.scaled_to)

    def recorded(self, pool: str | None, count: int) -> PodSet:
        if (pool, count) not in self._recorded:
            self._recorded[pool, count] = PodSet(
                workload=self.workload,
                pool=pool,
                count=count,
                requests=_quantities(self.size, "pods"),
                limits=_quantities(tuple(self.limits.items())),
                labels=dict(self.labels),
                scheduling=self.scheduling,
                template=self.template,
                is_autoscaled=self.is_autoscaled,
            )
        return self._recorded[pool, count]


class Option(Struct, eq=False):
    """An intent's workloads on one cluster, at one of its flavors."""

    flavor: str | None
    replicas: int | None
    demands: tuple[Demand, ...]
    """The main workload first. Without one, the largest."""
    needs: frozenset[str] = frozenset()
    """The custom kinds that its objects need, like example.com/v1/Widget."""
    brings: frozenset[str] = frozenset()
    """What it adds to the cluster: its CRDs' kinds, and objects like StorageClass/fast and ResourceQuota/shop/main."""
