"""The clusters' pools, and what is charged to each."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from reconciler.model.decisions import Target
from reconciler.model.facts import ClusterFacts, Measurement
from reconciler.model.k8s.demand import Amounts, Demand, exact, is_extended, readable, to_amounts
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.k8s.scheduling import MAX_NODES, UNCONSTRAINED
from reconciler.model.k8s.selectors import selects
from reconciler.model.spec.cluster import Cluster, Pool
from reconciler.model.spec.requires import Test, shown

UNPOOLED = "*"
"""The pool name in recorded demand, for a cluster that declares no pools."""


class NodePool(Struct, frozen=True, eq=False):
    """A pool of a cluster. A cluster that lists none is one pool with no limits."""

    index: int
    cluster: Cluster
    cluster_name: str
    spec: Pool | None
    node: Amounts
    total: Amounts
    facts: Mapping[str, Any]
    """What `requires` sees: the cluster's labels, then its properties, then the pool's, then what is measured."""
    measured: Mapping[str, Measurement]
    selects_on: frozenset[str]
    """The node labels that tell this cluster's pools apart."""
    name: str
    packs: bool
    """Whether new pods must pack onto its declared nodes."""
    limits: "_Limits"
    _charges: "dict[object, Charge]" = field(default_factory=dict)
    _fitting: set[object] = field(default_factory=set)
    """The sizes of pod that are known to fit on an empty node."""

    @property
    def carbon(self) -> float | None:
        found = self.measured.get("carbon")
        return float(found.latest) if found else self.cluster.mean_carbon

    def limit(self, resource: str) -> float:
        return self.limits[resource]

    def charge(self, demand: Demand, pods: int) -> "Charge":
        """The resources that this many pods take. The result is cached and shared, so do not mutate it."""
        if (charge := self._charges.get(key := (pods, demand.size))) is None:
            charge = self._charges[key] = Counter({(self, resource): amount * pods for resource, amount in demand.size})
        return charge

    def is_special(self, demand: Demand) -> bool:
        """Whether the pool is tainted, or has extended resources that this workload does not request."""
        unused = any(is_extended(r) and amount and r not in demand.requests for r, amount in self.node.items())
        return unused or bool(self.spec and self.spec.tolerations)

    def is_selected_by(self, demand: Demand) -> bool:
        if (rules := demand.scheduling) is UNCONSTRAINED:
            return True
        labels, own, terms = self.spec.node_selector if self.spec else {}, rules.node_selector, rules.node_affinity
        return (not own or selects(own, labels, lambda asked: asked.key in self.selects_on)) and (
            not terms or any(selects(term, labels, lambda asked: asked.key in labels) for term in terms)
        )

    def fails(self, key: str, test: Test) -> str | None:
        value = self.facts.get(key)
        if test.passes(value):
            return None
        return f"{key} is {'not set' if value is None else shown(value)}, needs {test.text}"

    def cannot_run(self, demand: Demand, *, runs_here: bool = False) -> str | None:
        """Why not even an empty node here could run one such pod. Measured properties do not count if `runs_here`."""
        is_plain = (
            not (demand.requires or demand.on_every_node or demand.is_reserve) and demand.scheduling is UNCONSTRAINED
        )
        if is_plain and demand.size in self._fitting:
            return None
        where = f"pool {self.name}: " if self.spec else ""
        for key, test in demand.requires.items():
            if not (runs_here and key in self.cluster.spec.measured) and (failure := self.fails(key, test)):
                return f"{where}{failure} for the flavor of {demand.name}"
        if self.spec is None:
            return None
        if not self.is_selected_by(demand):
            rule = "node affinity" if demand.scheduling.node_affinity else "nodeSelector"
            return f"{where}the {rule} of {demand.name} does not select it"
        if not self.spec.nodes and not demand.on_every_node:
            return f"pool {self.name} has no nodes"
        for resource, amount in () if demand.is_reserve else demand.requests.items():
            if amount > (offered := self.node[resource] if resource in self.node else self.limit(resource)):
                has, needs = readable(resource, int(offered)), readable(resource, amount)
                return f"{where}a node has {has} {resource}, and one pod of {demand.name} needs {needs}"
        self._fitting.update([demand.size] * is_plain)
        return None


class _Limits(dict[str, float]):
    """A pool's total of any resource, listed or not."""

    def __init__(self, total: Amounts, spec: Pool | None) -> None:
        super().__init__(total)
        self._is_declared = spec is not None

    def __missing__(self, resource: str) -> float:
        return self.setdefault(resource, 0 if self._is_declared and is_extended(resource) else math.inf)


Charge = Counter[tuple[NodePool, str]]
NO_CHARGE: Charge = Counter()
"""Shared, so never mutate it."""


class Inventory:
    def __init__(self, clusters: Iterable[Cluster], facts: Mapping[str, ClusterFacts] | None = None) -> None:
        self.clusters = {cluster.name: cluster for cluster in sorted(clusters, key=lambda cluster: cluster.name)}
        self.pools: list[NodePool] = []
        self._charges: dict[object, Charge] = {}
        self.pools_of: dict[str, list[NodePool]] = defaultdict(list)
        for cluster in self.clusters.values():
            specs: Sequence[Pool | None] = cluster.spec.pools or [None]
            selects_on = frozenset(key for spec in cluster.spec.pools for key in spec.node_selector)
            measured = measurements(cluster, (facts or {}).get(cluster.name))
            latest = {name: each.latest for name, each in measured.items()}
            for spec in specs:
                node = to_amounts(spec.node) if spec else {}
                known = {**cluster.labels, **cluster.spec.properties, **(spec.properties if spec else {}), **latest}
                total, name = _total(spec, node), spec.name if spec else UNPOOLED
                packs = bool(spec and 0 < spec.nodes <= MAX_NODES and max(spec.overcommit.values(), default=1) <= 1)
                pool = NodePool(
                    len(self.pools),
                    cluster,
                    cluster.name,
                    spec,
                    node,
                    total,
                    known,
                    measured,
                    selects_on,
                    name,
                    packs,
                    _Limits(total, spec),
                )
                self.pools.append(pool)
                self.pools_of[cluster.name].append(pool)

    def recorded(self, target: Target, scaled: Mapping[str, int] | None = None) -> Charge:
        """A target's recorded charge, plus what autoscalers have added. The result may be shared between targets."""
        if target.cluster not in self.clusters:
            return NO_CHARGE
        key = (target.cluster, *[(pool, *amounts.items()) for pool, amounts in target.demand.items()])
        if (charge := self._charges.get(key)) is None:
            charge = self._charges[key] = Counter()
            for name, resources in target.demand.items():
                charge.update({(self.pool(target.cluster, name), r): n for r, n in to_amounts(resources).items()})
        for pods in target.pods if scaled else ():
            if scaled and pods.workload in scaled:
                added = self.pool(target.cluster, pods.pool).charge(pods.demand, scaled[pods.workload] - pods.count)
                (charge := charge.copy()).update(added)
        return charge

    def agreed(self, target: Target) -> Charge:
        """A target's charge without custom workloads that ran before their kind was known. Those displace nothing."""
        charge = self.recorded(target)
        for pods in () if target.size.pools_custom_kinds or not charge else target.pods:
            if ObjectId.parse(pods.workload).type.is_custom:
                charge = charge - self.pool(target.cluster, pods.pool).charge(pods.demand, pods.count)
        return charge

    def pool(self, cluster: str, name: str | None) -> NodePool:
        """The named pool. Falls back to the cluster's first, as the pods of a removed pool still run somewhere."""
        pools = self.pools_of[cluster]
        return next((pool for pool in pools if pool.name == (name or UNPOOLED)), pools[0])


def measurements(cluster: Cluster, facts: ClusterFacts | None) -> dict[str, Measurement]:
    """The recorded measurements whose queries still match the Cluster's spec."""
    asked, found = cluster.spec.measured, (facts and facts.measured) or {}
    return {name: each for name, each in found.items() if name in asked and asked[name].digest == each.query}


def to_record(charge: Charge) -> dict[str, dict[str, str]]:
    """A charge in its stored form. Equal charges share one dict."""
    return _as_record(*[(pool.name, resource, amount) for (pool, resource), amount in charge.items() if amount])


@lru_cache(maxsize=4096)
def _as_record(*amounts: tuple[str, str, int]) -> dict[str, dict[str, str]]:
    record: dict[str, dict[str, str]] = {}
    for pool, resource, amount in sorted(amounts):
        record.setdefault(pool, {})[resource] = exact(resource, amount)
    return record


def _total(pool: Pool | None, node: Amounts) -> Amounts:
    if pool is None:
        return {}
    factors = {resource: Fraction(str(factor)) for resource, factor in pool.overcommit.items()}
    return {resource: math.floor(amount * pool.nodes * factors.get(resource, 1)) for resource, amount in node.items()}


class Ledger:
    def __init__(self) -> None:
        self.used: Charge = Counter()
        self.changed: set[tuple[NodePool, str]] = set()
        """The keys changed since `Columns` last updated its arrays."""

    def add(self, *charges: Charge, sign: int = 1) -> None:
        used = self.used
        for charge in charges:
            for key, amount in charge.items():
                used[key] = used.get(key, 0) + sign * amount
            self.changed.update(charge)

    def free(self, pool: NodePool, resource: str) -> float:
        return pool.limits[resource] - self.used.get((pool, resource), 0)
