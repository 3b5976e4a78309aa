"""Scoring and ordering an intent's candidate pools, all at once.

This only orders, and leaves out what plainly has no room. `fit` has the exact last word. A pass in which
everything stays where it is never gets here, and so does not import numpy.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reconciler.model.k8s.demand import HOURS_A_MONTH, Demand, Option, is_extended, units_a_price
from reconciler.model.results.explanation import Score
from reconciler.model.spec.placement import Preference
from reconciler.model.spec.requires import Test, readings, shown
from reconciler.placement.filters import Eligible
from reconciler.placement.inventory import Charge, Inventory, Ledger, NodePool
from reconciler.placement.request import IntentRequest
from reconciler.placement.units import BUILT_IN_MEASURES, Units

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_NO_POD = Demand("", {})
_NO_CANDIDATES = (np.zeros(0, dtype=np.intp),) * 2 + (np.zeros(0),) * 3
_SLACK = 1 + 1e-9  # Floats must never leave out what exact arithmetic would let in.


@dataclass(frozen=True)
class Ranking:
    """One entry a candidate: a pool at a flavor."""

    pools: Sequence[NodePool]
    preferences: Sequence[Preference]
    pool_index: Indices
    level: Indices
    values: list[Floats]
    points: list[Floats]
    score: Floats
    order: Indices
    clusters: int
    """How many have a candidate."""

    def __iter__(self) -> Iterator[tuple[NodePool, int, int]]:
        """Each pool, level and entry, the best first."""
        return ((self.pools[self.pool_index[entry]], int(self.level[entry]), entry) for entry in self.order)

    def scores(self, entry: int) -> tuple[Score, ...]:
        facts = self.pools[self.pool_index[entry]].facts
        return tuple(
            Score(preference.text, _worded(preference, values[entry], facts), round(float(points[entry]), 6))
            for preference, values, points in zip(self.preferences, self.values, self.points, strict=True)
        )


def _worded(preference: Preference, value: float, facts: Any) -> str:
    if preference.match:
        return "yes" if value else "no"
    units = {"cost": f"{value:,.2f} a month", "carbon": f"{value:g} gCO2e/kWh", "free": f"room for {value:.1f}"}
    return "unknown" if np.isnan(value) else units.get(preference.measure or "") or shown(facts[preference.measure])


def _hash(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


class Ranker:
    def __init__(self, inventory: Inventory, ledger: Ledger, units: Units) -> None:
        self._pools, self._ledger, self._units = inventory.pools, ledger, units
        numbers = {name: number for number, name in enumerate(inventory.clusters)}
        self._cluster = np.array([numbers[pool.cluster.name] for pool in self._pools], dtype=np.intp)
        self._hashes = np.array([_hash(pool.cluster.name) for pool in self._pools], dtype=np.uint64)
        self._columns: dict[object, Floats] = {}
        self._free: dict[str, Floats] = {}
        self._indices = cache(lambda eligible: _indices(pool for found in eligible.pools.values() for pool in found))

    def rank(
        self,
        intent: IntentRequest,
        eligible: Eligible,
        closed: Sequence[NodePool],
        kept: Sequence[NodePool],
        freed: Charge | None = None,
    ) -> Ranking:
        """`closed` pools are left out. `kept` ones are where it runs, and are never left out for lack of room.

        `freed` counts as free in the score.
        """
        self._catch_up()
        preferences = [rule.value for rule in intent.rules.prefer]
        is_kept = np.zeros(len(self._pools), dtype=bool)
        is_kept[_indices(kept)] = True
        candidates = np.setdiff1d(self._indices(eligible), _indices(closed)) if closed else self._indices(eligible)
        parts = [
            self._measure(option, level, pools, is_kept, freed, divided=intent.rules.divide is not None)
            for options, pools in self._variants(intent, candidates)
            for level, option in enumerate(options)
        ]
        pool, level, cost, free, special = map(np.concatenate, zip(*parts or [_NO_CANDIDATES], strict=True))
        figures = {"cost": cost, "free": free}
        if hours := intent.hours:
            figures["carbon"] = self._column(hours, lambda pool: _least_carbon(pool, hours))[pool]
        values = [self._values(preference, pool, figures) for preference in preferences]
        if intent.rules.rebalance and kept:
            values = [self._lasting(*pair, pool, is_kept) for pair in zip(preferences, values, strict=True)]
        points = [_points(preference, found, level) for preference, found in zip(preferences, values, strict=True)]
        score = np.round(sum(points, np.zeros(len(pool))), 9)
        unknown = sum((np.isnan(found) for found in values), np.zeros(len(pool)))
        lot = (self._hashes[pool] ^ np.uint64(_hash(intent.name))) * np.uint64(0x9E3779B97F4A7C15)
        # Division is steady only if its ties are, so there the free room, which others change, breaks none.
        roomier = np.zeros(len(pool)) if intent.rules.divide else -np.nan_to_num(free, nan=-1)
        # The last key is the first to count. The sort is stable, so a cluster's pools stay in their listed order.
        order = np.lexsort((lot, roomier, special, ~is_kept[pool], unknown, -score, level))
        clusters = int(np.count_nonzero(np.bincount(self._cluster[pool])))
        return Ranking(self._pools, preferences, pool, level, values, points, score, order, clusters)

    def _variants(self, intent: IntentRequest, pools: Indices) -> Iterator[tuple[Sequence[Option], Indices]]:
        if not len(pools):
            return
        first = intent.options(self._pools[pools[0]].cluster)
        if intent.is_uniform():
            yield first, pools
            return
        alike: dict[tuple[Option, ...], list[int]] = {}
        for index in pools.tolist():
            alike.setdefault(tuple(intent.options(self._pools[index].cluster)), []).append(index)
        yield from ((options, np.array(indices, dtype=np.intp)) for options, indices in alike.items())

    def _measure(
        self, option: Option, level: int, pools: Indices, is_kept: Any, freed: Charge | None, *, divided: bool
    ) -> tuple[Any, ...]:
        """The pools that could take the lead workload, with the whole intent's cost and free room at each."""
        lead = next((demand for demand in option.demands if not demand.on_every_node), _NO_POD)
        fits = np.ones(len(pools), dtype=bool)
        for resource, amount in lead.requests.items():
            if not lead.is_reserve:
                on_a_node = self._column(("node", resource), lambda pool, r=resource: pool.node.get(r, pool.limit(r)))
                fits &= on_a_node[pools] >= amount
            pods = 1 if divided else lead.pods
            fits &= is_kept[pools] | (np.maximum(self._free_of(resource)[pools], 0) * _SLACK >= amount * pods)
        for key, test in lead.requires.items():
            fits &= is_kept[pools] | (self._passing(key, test)[pools] > 0)
        pools = pools[fits]
        pool_nodes = self._column("nodes", lambda pool: pool.spec.nodes if pool.spec else 1)
        nodes = np.bincount(self._cluster, pool_nodes)[self._cluster[pools]]
        needs: dict[str, Any] = {}
        for demand in option.demands:
            many = nodes if demand.on_every_node else 1 if divided and demand is lead else demand.pods
            for resource, amount in demand.requests.items():
                needs[resource] = needs.get(resource, 0) + float(amount) * many
        cost = self._column("priced", lambda pool: 0 if pool.spec and pool.spec.price else np.nan)[pools]
        free = np.full(len(pools), np.inf)
        for resource, need in needs.items():
            cost = cost + need * self._price(resource)[pools]
        # An intent that requests nothing is measured as if it requested one core.
        for resource, need in (needs if needs.keys() - {"pods"} else {"cpu": 1000}).items():
            more = np.array([freed[self._pools[index], resource] for index in pools], np.float64) if freed else 0
            spare = np.bincount(self._cluster[pools], np.maximum(self._free_of(resource)[pools] + more, 0))
            free = np.minimum(free, spare[self._cluster[pools]] / np.maximum(need, 1e-9))
        wants = frozenset(filter(is_extended, lead.requests))
        special = self._column(("special", wants), lambda pool: pool.is_special(lead))[pools]
        return pools, np.full(len(pools), level), cost, np.where(np.isinf(free), np.nan, free), special

    def _values(self, preference: Preference, pools: Indices, figures: dict[str, Floats]) -> Floats:
        if preference.match:
            passing = [self._passing(key, test)[pools] for key, test in preference.match.items()]
            return np.prod(passing, axis=0, dtype=np.float64)  # type: ignore[no-any-return]
        key = preference.measure or ""
        if key in figures:
            return figures[key]
        if key == "carbon":
            return self._column(key, lambda pool: pool.carbon)[pools]
        kind = self._units.kind_of(key) or ""
        return self._column(("property", key), lambda pool: readings(pool.facts.get(key)).get(kind))[pools]

    def _lasting(self, preference: Preference, values: Floats, pools: Indices, is_kept: Any) -> Floats:
        """For a measured property, the best of its window where the intent runs, and the worst elsewhere.

        So a rebalance follows only a lead that has lasted.
        """
        values, key = values.copy(), preference.measure or ""
        for entry in np.flatnonzero(self._column("measured", lambda pool: bool(pool.measured))[pools]):
            pool = self._pools[pools[entry]]
            windows = {name: found.window for name, found in pool.measured.items() if found.window}
            if preference.match:
                ever = any if is_kept[pool.index] else all
                tests = preference.match.items()
                values[entry] = all(ever(map(test.passes, windows.get(k, [pool.facts.get(k)]))) for k, test in tests)
            elif key in windows and (key == "carbon" or key not in BUILT_IN_MEASURES):
                figures = [float(readings(each)[self._units.kind_of(key) or "quantity"]) for each in windows[key]]
                values[entry] = (max if bool(preference.maximize) == is_kept[pool.index] else min)(figures)
        return values

    def _price(self, resource: str) -> Floats:
        monthly = HOURS_A_MONTH / units_a_price(resource)
        return self._column(("price", resource), lambda s: s.spec.price.get(resource, 0) * monthly if s.spec else 0)

    def _passing(self, key: str, test: Test) -> Floats:
        return self._column(("test", key, repr(test)), lambda pool: test.passes(pool.facts.get(key)))

    def _column(self, key: object, value: Callable[..., Any]) -> Floats:
        """A figure for every pool, worked out once. None becomes NaN."""
        if key not in self._columns:
            self._columns[key] = np.array([value(pool) for pool in self._pools], dtype=np.float64)
        return self._columns[key]

    def _free_of(self, resource: str) -> Floats:
        if resource not in self._free:
            self._free[resource] = np.array([self._ledger.free(pool, resource) for pool in self._pools], np.float64)
        return self._free[resource]

    def _catch_up(self) -> None:
        for pool, resource in self._ledger.changed:
            if resource in self._free:
                self._free[resource][pool.index] = self._ledger.free(pool, resource)
        self._ledger.changed.clear()


def _indices(pools: Any) -> Indices:
    return np.fromiter((pool.index for pool in pools), dtype=np.intp)


def _points(preference: Preference, values: Floats, levels: Indices) -> Floats:
    """The best value at a flavor gets the whole weight, the worst none, and an unknown one none."""
    if preference.match:
        return values * preference.weight
    points = np.zeros(len(values))
    known = ~np.isnan(values)
    for level in range(int(levels.max(initial=0)) + 1):
        if (among := known & (levels == level)).any():
            good = values[among] if preference.maximize else -values[among]
            span = good.max() - good.min()
            points[among] = (good - good.min()) / span if span else 1
    return points * preference.weight


def _least_carbon(pool: NodePool, hours: Sequence[int]) -> float | None:
    return min(pool.cluster.carbon_at(hour) or 0 for hour in hours) if pool.cluster.spec.carbon else pool.carbon
