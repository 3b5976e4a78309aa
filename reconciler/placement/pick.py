"""A target as placement sees it: proposed (`Pick`) or already recorded (`Recorded`)."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache

from msgspec import Struct

from reconciler.model.decisions import Size, Target
from reconciler.model.k8s.demand import Demand, Option, PodSet, bulk, units_a_price
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster
from reconciler.model.structs import equal_but_for
from reconciler.placement.inventory import NO_CHARGE, Charge, Inventory, NodePool
from reconciler.placement.packing.residents import Workload


class Pick(Struct):
    cluster: str
    option: Option
    level: int
    """The index into the intent's flavors. 0 is the preferred one."""
    pools: Mapping[str, NodePool]
    """By workload. A DaemonSet has none."""
    daemons: Charge
    share: int | None = None
    """The main workload's replicas, where they are divided."""
    reason: str = ""
    _charge: Charge | None = None
    _workloads: list[Workload] | None = None
    _pods: tuple[PodSet, ...] | None = None

    __eq__ = equal_but_for("_charge", "_workloads", "_pods")

    def __post_init__(self) -> None:
        """A changed copy must work these out again. There are too many picks for `cached_property` and its lock."""
        self._charge = self._workloads = self._pods = None

    @property
    def lead(self) -> NodePool | None:
        for pool in self.pools.values():
            return pool
        return None

    @property
    def charge(self) -> Charge:
        """The resources that it takes, including what autoscalers have added."""
        if self._charge is None:
            self._charge = self._charged(as_scaled=True)
        return self._charge

    @property
    def decided(self) -> Charge:
        """Without what autoscalers add."""
        for demand in self.option.demands:
            if demand.is_autoscaled:
                return self._charged(as_scaled=False)
        return self.charge

    @property
    def size(self) -> Size:
        lead = self.lead
        others = [(n, pool.name) for n, pool in self.pools.items() if pool is not lead] if len(self.pools) > 1 else ()
        replicas = self.option.replicas if self.share is None else self.share
        return _size(lead.name if lead and lead.spec else None, self.option.flavor, replicas, *others)

    @property
    def workloads(self) -> list[Workload]:
        if self._workloads is None:
            self._workloads, main = [], self.option.demands[0] if self.share is not None else None
            for demand in self.option.demands:
                if demand is main or not (demand.is_reserve or demand.is_idle):
                    pool, count = self.pools.get(demand.name), demand.count(self.share if demand is main else None)
                    self._workloads.append(Workload(demand, pool.spec if pool else None, count))
        return self._workloads

    @property
    def pods(self) -> tuple[PodSet, ...]:
        if self._pods is None:
            pods = [d.recorded(pool.name if pool else None, self.replicas(d)) for d, pool, _ in self.workloads]
            self._pods = tuple(pods)
        return self._pods

    @property
    def repels(self) -> bool:
        return bool([demand for demand in self.option.demands if demand.scheduling.anti_affinity])

    def chosen_for(self, reason: str) -> "Pick":
        """A copy with this reason, which keeps what has been worked out."""
        (chosen := copy(self)).reason = reason
        return chosen

    def cost_at(self, pool: NodePool) -> float:
        """The hourly cost at that pool's prices. A pool with no prices counts as the most expensive."""
        if not (prices := pool.spec.price if pool.spec else {}):
            return math.inf
        return sum(amount / units_a_price(r) * prices.get(r, 0) for (_, r), amount in self.charge.items())

    def replicas(self, demand: Demand) -> int:
        return self.share if self.share is not None and demand is self.option.demands[0] else demand.pods

    def _charged(self, *, as_scaled: bool) -> Charge:
        parts = []
        for demand in self.option.demands:
            if pool := self.pools.get(demand.name):
                replicas = self.replicas(demand)
                parts.append(pool.charge(demand, demand.count(replicas) if as_scaled else replicas))
        if len(parts) == 1 and not self.daemons:
            return parts[0]
        charge = self.daemons.copy()
        for part in parts:
            charge.update(part)
        return charge


@lru_cache(maxsize=4096)
def _size(pool: str | None, flavor: str | None, replicas: int | None, *pools: tuple[str, str]) -> Size:
    return Size(pool=pool, flavor=flavor, replicas=replicas, pools=dict(pools))


class Recorded(Struct, dict=True):
    target: Target
    scaled: Mapping[str, int]
    inventory: Inventory
    options: Callable[[Cluster], Sequence[Option]] | None = None
    is_behind: bool = False

    @property
    def charge(self) -> Charge:
        return self.inventory.recorded(self.target, self.scaled)

    @property
    def added(self) -> Charge:
        """The part of `charge` that autoscalers have added."""
        return self.charge - self.inventory.recorded(self.target) if self.scaled else NO_CHARGE

    @cached_property
    def workloads(self) -> list[Workload]:
        """The target's workloads. While it is between two pins, those of the pin that takes more room."""
        if not self.target.former_pods:
            return self._workloads(self.target.pods, self._rendered())
        both = map(self._workloads, (self.target.pods, self.target.former_pods))
        return max(both, key=lambda found: sum(bulk(each.demand.requests)[1] * each.count for each in found))

    def _rendered(self) -> Sequence[Demand]:
        """The rendered demands, which have details that the record lacks, such as containers and claims."""
        with suppress(Refusal):
            options = self.options(self.inventory.clusters[self.target.cluster]) if self.options else ()
            return next((each.demands for each in options if each.flavor == self.target.size.flavor), ())
        return ()

    def is_kept_by(self, pick: Pick) -> bool:
        return not self.target.former_pods and self.target.pods == pick.pods

    @cached_property
    def live(self) -> list[Workload]:
        return self._workloads(
            self.target.former_pods if self.is_behind and self.target.former_pods else self.target.pods
        )

    @property
    def repels(self) -> bool:
        return any(pods.scheduling.anti_affinity for pods in self.target.pods + self.target.former_pods)

    def _workloads(self, pods: Iterable[PodSet], rendered: Sequence[Demand] = ()) -> list[Workload]:
        def workload(each: PodSet) -> Workload:
            pool = self.inventory.pool(self.target.cluster, each.pool).spec if each.pool else None
            alike = (d for d in rendered if d.workload == each.workload and d.recorded(each.pool, each.count) == each)
            return Workload(next(alike, None) or each.demand, pool, self.scaled.get(each.workload, each.count))

        return list(map(workload, pods))
