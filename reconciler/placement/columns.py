"""Per-pool values for the whole inventory, as numpy arrays."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reconciler.model.k8s.demand import HOURS_A_MONTH, units_a_price
from reconciler.model.spec.requires import Test
from reconciler.placement.inventory import Inventory, Ledger, NodePool

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Columns:
    def __init__(self, inventory: Inventory, ledger: Ledger) -> None:
        self.pools, self._ledger = inventory.pools, ledger
        numbers = {name: number for number, name in enumerate(inventory.clusters)}
        self.cluster = np.array([numbers[pool.cluster.name] for pool in self.pools], dtype=np.intp)
        self._has_siblings = len(self.pools) > len(numbers)
        self._columns: dict[object, Floats] = {}
        self._free: dict[str, Floats] = {}

    def of(self, key: object, value: Callable[..., Any]) -> Floats:
        """`value(pool)` for every pool, cached under `key`. None becomes NaN."""
        if key not in self._columns:
            self._columns[key] = np.array([value(pool) for pool in self.pools], dtype=np.float64)
        return self._columns[key]

    def price(self, resource: str) -> Floats:
        monthly = HOURS_A_MONTH / units_a_price(resource)
        return self.of(("price", resource), lambda s: s.spec.price.get(resource, 0) * monthly if s.spec else 0)

    def passing(self, key: str, test: Test) -> Floats:
        return self.of(("test", key, repr(test)), lambda pool: test.passes(pool.facts.get(key)))

    def is_limited(self, resource: str) -> bool:
        """Whether any pool could run out of it."""
        return bool(np.isfinite(self.of(("limit", resource), lambda pool: pool.limit(resource))).any())

    def free(self, resource: str) -> Floats:
        ledger = self._ledger
        while ledger.changed:
            pool, changed = key = ledger.changed.pop()
            if changed in self._free:
                self._free[changed][pool.index] = pool.limits[changed] - ledger.used[key]
        if resource not in self._free:
            self._free[resource] = np.array([self._ledger.free(pool, resource) for pool in self.pools], np.float64)
        return self._free[resource]

    def by_cluster(self, pools: Indices, values: Floats) -> Floats:
        """For each of `pools`, the sum of `values` over those of `pools` in the same cluster."""
        if not self._has_siblings:
            return values
        clusters = self.cluster[pools]
        return np.bincount(clusters, values).astype(np.float64, copy=False)[clusters]


def indices(pools: Iterable[NodePool]) -> Indices:
    return np.fromiter((pool.index for pool in pools), dtype=np.intp)
