"""Facts: what was observed on a cluster, as opposed to what git declares."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct, field
from msgspec.structs import asdict

from reconciler.model.k8s.demand import Demand
from reconciler.model.k8s.objects import defined_kind
from reconciler.model.record import Record
from reconciler.model.room import RoomFacts
from reconciler.model.values import Json, dig, digest


class Capabilities(Record):
    """The cluster's version and APIs, for a Helm chart's `.Capabilities`."""

    version: str
    apis: dict[str, str] = field(default_factory=dict)
    """By API version, its kinds with spaces between."""

    @property
    def digest(self) -> str:
        return digest([self.version, self.apis])

    @property
    def served(self) -> frozenset[str]:
        """As Helm lists them: apps/v1, and apps/v1/Deployment."""
        return _served(tuple(self.apis.items()))

    def with_crds(self, crds: Iterable[Json]) -> "Capabilities":
        apis = dict(self.apis)
        for crd in crds:
            (group, kind), versions = defined_kind(crd), dig(crd, "spec", "versions")
            for each in (each for each in versions if dig(each, "served")) if isinstance(versions, list) else ():
                api = f"{group}/{each.get('name')}"
                apis[api] = " ".join(sorted({kind, *apis.get(api, "").split()}))
        return self.replace(apis=dict(sorted(apis.items())))


@lru_cache(maxsize=64)
def _served(apis: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(name for api, kinds in apis for name in (api, *(f"{api}/{kind}" for kind in kinds.split())))


class Measurement(Record):
    """A measured property's values. Each includes its unit."""

    query: str
    """The digest of the query, its unit and its `for`."""
    latest: str
    window: tuple[str, ...] = ()
    """Every value seen during the last `for`. Empty if the data has a gap."""


class ClusterFacts(Record):
    """A part that is None has not been read."""

    cluster: str
    capabilities: Capabilities | None = None
    replicas: dict[str, int] | None = None
    """By workload, the replicas that autoscalers have given the fleet's workloads."""
    measured: dict[str, Measurement] | None = None
    room: RoomFacts | None = None

    def over(self, earlier: "ClusterFacts | None") -> "ClusterFacts":
        """These facts, with unread parts filled in from `earlier`."""
        return (
            earlier.replace(**{name: part for name, part in asdict(self).items() if part is not None})
            if earlier
            else self
        )

    @property
    def is_empty(self) -> bool:
        return all(getattr(self, name) is None for name in PARTS)


PARTS = tuple(name for name in ClusterFacts.__struct_fields__ if name != "cluster")


class FactsRequest(Struct, frozen=True):
    """The facts that must be read again before a decision."""

    capabilities: bool = False
    replicas: bool = False
    measured: bool = False
    latest: bool = False
    """Record the measurements even if they have not changed enough to matter."""
    room: bool = False
    pods: tuple[Demand, ...] = ()
    """Every workload that the fleet runs on the cluster, or may place there."""

    def covers(self, other: "FactsRequest") -> bool:
        parts = ("capabilities", "replicas", "measured", "latest", "room")
        own, theirs = ({(demand.workload, demand.template) for demand in each.pods} for each in (self, other))
        return all(getattr(self, part) or not getattr(other, part) for part in parts) and own >= theirs
