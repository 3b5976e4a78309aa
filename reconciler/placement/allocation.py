"""Adding up the recorded targets' demand, and what autoscalers have added, pool by pool."""

from collections.abc import Iterable

from reconciler.model.k8s.demand import HOURS_A_MONTH, units_a_price
from reconciler.model.results.allocation import PoolAllocation, Use
from reconciler.model.spec.cluster import Cluster
from reconciler.model.state import State, Target
from reconciler.placement.inventory import Inventory, Ledger


def allocate(clusters: Iterable[Cluster], targets: Iterable[Target], state: State) -> list[PoolAllocation]:
    inventory, ledger = Inventory(clusters), Ledger()
    ledger.add(*(inventory.recorded(target, state.scaled(target)) for target in targets))
    allocations = []
    for pool in inventory.pools:
        if pool.spec:
            uses = {resource: Use(ledger.used[pool, resource], total) for resource, total in pool.total.items()}
            hourly = sum(ledger.used[pool, r] / units_a_price(r) * price for r, price in pool.spec.price.items())
            cost = round(hourly * HOURS_A_MONTH, 2) if pool.spec.price else None
            allocations.append(PoolAllocation(pool.cluster.name, pool.name, uses, cost))
    return allocations
