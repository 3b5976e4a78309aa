"""One cluster's nodes, declared and observed. Both are built lazily, so that numpy is imported only if needed."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from operator import truediv
from typing import TYPE_CHECKING

from reconciler.model.facts import ClusterFacts
from reconciler.model.k8s.demand import Amounts, Demand, Option
from reconciler.model.k8s.scheduling import HOSTNAME, UNCONSTRAINED
from reconciler.model.problems import listing
from reconciler.model.spec.cluster import Cluster
from reconciler.placement.inventory import Charge, NodePool
from reconciler.placement.packing.residents import EVERY_POOL, Residents, Workload, shape_of

if TYPE_CHECKING:
    from reconciler.placement.packing.declared import DeclaredNodes
    from reconciler.placement.packing.observed import ObservedNodes


class ClusterNodes:
    def __init__(self, cluster: Cluster, facts: ClusterFacts | None, brought: Callable[[], Collection[str]]) -> None:
        self._cluster, self._facts, self._brought = cluster, facts, brought
        self.residents = Residents()
        self._declared: dict[NodePool, DeclaredNodes] = {}
        self.is_observed = bool(facts and facts.room and facts.room.nodes)
        """False if no nodes were recorded. Placement then relies on the inventory alone."""

    @cached_property
    def observed(self) -> "ObservedNodes":
        from reconciler.placement.packing.observed import ObservedNodes

        assert self._facts is not None and self._facts.room is not None
        return ObservedNodes(self._cluster, self._facts.room, self.residents, self._brought)

    def declared(self, pool: NodePool) -> "DeclaredNodes":
        from reconciler.placement.packing.declared import DeclaredNodes

        if pool not in self._declared:
            self._declared[pool] = DeclaredNodes(pool, self.residents)
        return self._declared[pool]

    def missing_kinds(self, option: Option) -> str | None:
        known = self._facts and self._facts.capabilities
        missing = option.needs - option.brings - known.served if known and option.needs else frozenset()
        missing = missing and missing.difference(self._brought())
        return f"it does not serve {listing(sorted(missing), 3)}" if missing else None

    def surely_fit(self, pool: NodePool, workloads: Sequence[Workload], used: Charge, charge: Charge) -> bool:
        """Whether the pool has so much to spare that these pods fit however its nodes are filled.

        `charge` is theirs, and `used` all others'. A node rejects a pod only if it has less than its requests free.
        """
        if not pool.packs:
            return True
        assert pool.spec is not None
        node, nodes = pool.node, pool.spec.nodes
        for demand, own, count in workloads:
            rules = demand.scheduling
            if not count or not (pool.is_selected_by(demand) if demand.on_every_node else own is pool.spec):
                continue
            is_apart = rules is not UNCONSTRAINED and (
                rules.host_ports or any(t.topology_key == HOSTNAME for t in rules.terms)
            )
            if is_apart or (self.residents.repelling and self._is_repelled(demand.namespace, demand.labels)):
                return False
            sizes, full = {}, 0
            for resource, amount in demand.size:
                if amount and resource in node:
                    sizes[resource], spare = amount, node[resource] - amount
                    full += (used.get(key := (pool, resource), 0) + charge[key] - amount) // (
                        spare + 1 if spare > 0 else 1
                    )
            if demand.on_every_node and full:
                return False
            if full >= nodes and self._most_full(pool, workloads, demand, sizes) >= nodes:
                return False
        return True

    def _most_full(self, pool: NodePool, workloads: Sequence[Workload], demand: Demand, sizes: Amounts) -> float:
        """A tighter bound on how many nodes could be too full for the last pod: each pod counts for one resource."""
        counts = {tuple(sizes.values()): -1}
        for (own, requests), count in (*self.residents.shapes.items(), *map(shape_of, workloads)):
            if pool.spec and own in (EVERY_POOL, pool.name):
                shape = tuple(map(dict(requests).get, sizes, repeat(0)))
                counts[shape] = counts.get(shape, 0) + count * (pool.spec.nodes if own == EVERY_POOL else 1)
        steps = map(math.gcd, *counts, [0] * len(sizes))
        full = [
            ((pool.node[r] - amount) // step + 1) * step for (r, amount), step in zip(sizes.items(), steps, strict=True)
        ]
        return sum(count * max(map(truediv, shape, full)) for shape, count in counts.items()) * (1 + 1e-9)

    def _is_repelled(self, namespace: str, labels: Mapping[str, str]) -> bool:
        workloads = (each for name in self.residents.repelling for each in self.residents.by_intent[name].workloads)
        terms = (term for each in workloads for term in each.demand.scheduling.anti_affinity)
        return any(term.matches(namespace, labels, {}) for term in terms)
