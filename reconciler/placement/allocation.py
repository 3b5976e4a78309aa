"""Adding up the recorded targets' demand, and what autoscalers have added, pool by pool."""

from collections.abc import Iterable, Mapping

from reconciler.model.decisions import Target
from reconciler.model.k8s.demand import HOURS_A_MONTH, units_a_price
from reconciler.model.results.allocation import PoolAllocation, Use
from reconciler.model.results.rows import Row
from reconciler.model.spec.cluster import Cluster
from reconciler.model.state import State
from reconciler.placement.inventory import Inventory, Ledger, NodePool


def allocate(clusters: Iterable[Cluster], targets: Iterable[Target], state: State) -> list[PoolAllocation]:
    inventory, ledger = Inventory(clusters), Ledger()
    ledger.add(*[inventory.recorded(target, state.scaled(target)) for target in targets])
    allocations = []
    for pool in inventory.pools:
        if pool.spec:
            uses = {resource: Use(ledger.used[pool, resource], total) for resource, total in pool.total.items()}
            cost = _monthly({(pool, r): ledger.used[pool, r] for r in pool.spec.price})
            allocations.append(
                PoolAllocation(pool.cluster.name, pool.name, uses, round(cost, 2) if pool.spec.price else None)
            )
    return allocations


def costs(clusters: Iterable[Cluster], rows: Iterable[Row], state: State) -> dict[tuple[str, str], float]:
    """Monthly cost by intent and cluster, for clusters that have prices."""
    inventory = Inventory(cluster for cluster in clusters if any(pool.price for pool in cluster.spec.pools))
    return {
        (row.decision.intent, row.target.cluster): _monthly(inventory.recorded(row.target, state.scaled(row.target)))
        for row in rows
        if row.target.cluster in inventory.clusters
    }


def _monthly(charge: Mapping[tuple[NodePool, str], int]) -> float:
    prices = (
        (amount / units_a_price(r), pool.spec.price.get(r, 0)) for (pool, r), amount in charge.items() if pool.spec
    )
    return sum(amount * price for amount, price in prices) * HOURS_A_MONTH
