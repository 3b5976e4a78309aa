"""Ordering an intent's candidate pools.

This only orders them, and drops those that clearly have no room. `fit` makes the exact check. Intents with the same
rules and demand share their scores until a pool fills up, and only the ties at the top are broken per intent. A pass
that moves nothing never gets here, and so does not import numpy.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from reconciler.model.k8s.demand import Demand, Option, is_extended
from reconciler.model.results.explanation import Score
from reconciler.placement.columns import Columns, Floats, Indices, Mask, indices
from reconciler.placement.filters import Eligible
from reconciler.placement.inventory import Charge, Inventory, Ledger, NodePool
from reconciler.placement.request import IntentRequest
from reconciler.placement.scoring import Scores
from reconciler.placement.units import Units

T = TypeVar("T")

_NO_POD = Demand("", {})
_SLACK = 1 + 1e-9  # Floats must never leave out what exact arithmetic would let in.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_SORTED = 24
_MOST_REMEMBERED = 256


class _Sized:
    """One option's needs and cost on some pools: the part of ranking that does not depend on free capacity."""

    def __init__(self, columns: Columns, option: Option, pools: Indices, *, divided: bool) -> None:
        self._columns = columns
        lead = next((demand for demand in option.demands if not demand.on_every_node), _NO_POD)
        for resource, amount in () if lead.is_reserve else lead.requests.items():
            on_a_node = columns.of(("node", resource), lambda pool, r=resource: pool.node.get(r, pool.limit(r)))
            pools = pools[on_a_node[pools] >= amount]
        self.pools = pools
        """The pools whose nodes are large enough for one pod of the lead workload."""
        self._at = slice(None) if len(pools) == len(columns.pools) and (np.diff(pools) > 0).all() else pools
        self._passes = np.ones(len(pools), dtype=bool)
        for key, test in lead.requires.items():
            self._passes &= columns.passing(key, test)[pools] > 0
        least = {r: amount * (1 if divided else lead.pods) / _SLACK for r, amount in lead.requests.items()}
        self._least = {r: amount for r, amount in least.items() if amount and columns.is_limited(r)}
        pool_nodes = columns.of("nodes", lambda pool: pool.spec.nodes if pool.spec else 1)
        nodes, needs = np.bincount(columns.cluster, pool_nodes)[columns.cluster[pools]], dict[str, Floats]()
        for demand in option.demands:
            many = nodes if demand.on_every_node else 1 if divided and demand is lead else demand.pods
            for resource, amount in demand.requests.items():
                needs[resource] = needs.get(resource, np.zeros(len(pools))) + float(amount) * many
        self.cost = columns.of("priced", lambda pool: 0 if pool.spec and pool.spec.price else np.nan)[pools]
        for resource, need in needs.items():
            self.cost = self.cost + need * columns.price(resource)[pools]
        # An intent that requests nothing is measured as if it requested one core.
        needs = needs if needs.keys() - {"pods"} else {"cpu": np.full(len(pools), 1000.0)}
        self.needs = {r: np.maximum(need, 1e-9) for r, need in needs.items() if columns.is_limited(r)}
        wants = frozenset(filter(is_extended, lead.requests))
        self.special = columns.of(("special", wants), lambda pool: pool.is_special(lead))[pools]

    def fitting(self, is_kept: Mask | None) -> Mask:
        fits = self._passes.copy()
        for resource, least in self._least.items():
            fits &= self._columns.free(resource)[self._at] >= least
        return fits if is_kept is None else fits | is_kept[self.pools]


class _Candidates:
    """One entry for each pool and flavor that has room, grouped by option."""

    def __init__(self, columns: Columns, parts: Sequence[tuple[_Sized, int, Mask]]) -> None:
        self._columns = columns
        self._parts = [(each.pools[fits], {r: n[fits] for r, n in each.needs.items()}) for each, _, fits in parts]
        self.pools = np.concatenate([np.zeros(0, np.intp), *(pools for pools, _ in self._parts)])
        self.levels = np.repeat([level for _, level, _ in parts], [len(p) for p, _ in self._parts]).astype(np.intp)
        self.cost = np.concatenate([np.zeros(0), *(each.cost[fits] for each, _, fits in parts)])
        self.special = np.concatenate([np.zeros(0), *(each.special[fits] for each, _, fits in parts)])
        self.clusters = int(np.count_nonzero(np.bincount(columns.cluster[self.pools])))

    def room(self, freed: Charge | None) -> Floats:
        """How many copies of the whole intent fit each candidate's cluster. Infinite if the cluster has no limit."""
        columns, found = self._columns, []
        for pools, needs in self._parts:
            room = None
            for resource, need in needs.items():
                free = columns.free(resource).take(pools)
                if freed:
                    free += [freed[columns.pools[index], resource] for index in pools]
                copies = columns.by_cluster(pools, np.maximum(free, 0, out=free))
                copies /= need
                room = copies if room is None else np.minimum(room, copies, out=room)
            found.append(np.full(len(pools), np.inf) if room is None else room)
        return found[0] if len(found) == 1 else np.concatenate([np.zeros(0), *found])


class _Run:
    """Some of an order's tiers."""

    def __init__(self, candidates: _Candidates, entries: Indices, tiers: Indices) -> None:
        self.entries, self.tiers, self.pools = entries, tiers, candidates.pools[entries]
        self._levels = candidates.levels

    @cached_property
    def rows(self) -> list[tuple[int, int, int]]:
        """Each entry after its pool and level."""
        return list(zip(self.pools.tolist(), self._levels[self.entries].tolist(), self.entries.tolist(), strict=True))


class _Order:
    """Candidates sorted by the keys that intents with equal rules and demand share. Those in one tier are tied."""

    def __init__(self, candidates: _Candidates, scores: Scores, is_kept: Mask) -> None:
        self.candidates, self.scores = candidates, scores
        # The last key is the first to count. The sort is stable, so a cluster's pools stay in their listed order.
        keys = np.array(
            (candidates.special, ~is_kept[candidates.pools], scores.unknown, -scores.total, candidates.levels)
        )
        order = np.lexsort(keys)
        tiers = np.cumsum((np.diff(keys[:, order], prepend=np.nan) != 0).any(axis=0))
        cut = int(np.searchsorted(tiers, tiers[:_FIRST_SORTED].max(initial=0), side="right"))
        self.runs = [_Run(candidates, order[part], tiers[part]) for part in (slice(cut), slice(cut, None))]
        """The first few tiers, which are all that most intents look at, and the rest."""


class Ranking:
    """One intent's candidates in order. Each entry is a pool at a flavor."""

    def __init__(
        self, pools: Sequence[NodePool], order: _Order, room: Floats | None, lots: NDArray[np.uint64], name: str
    ) -> None:
        self._pools, self._order, self._room, self._lots, self._name = pools, order, room, lots, name
        self._sorted: list[list[int]] = []
        self.level, self.score = order.candidates.levels, order.scores.total
        self.clusters = order.candidates.clusters
        """How many clusters have a candidate."""

    def __iter__(self) -> Iterator[tuple[NodePool, int, int]]:
        """Each pool, level and entry, the best first."""
        for number, run in enumerate(self._order.runs):
            if number == len(self._sorted):
                self._sorted.append(self._untied(run))
            for index, level, entry in map(run.rows.__getitem__, self._sorted[number]):
                yield self._pools[index], level, entry

    def scores(self, entry: int) -> tuple[Score, ...]:
        return self._order.scores.of(entry)

    def _untied(self, run: _Run) -> list[int]:
        """The order of its rows. Ties are broken by free room, then by a hash of the intent's and cluster's names."""
        lot = (self._lots[run.pools] ^ np.uint64(_hash(self._name))) * _MIXER
        if self._room is None:
            order = np.lexsort((lot, run.tiers))
        else:
            room = -self._room[run.entries]
            room[room == -np.inf] = 1
            order = np.lexsort((lot, room, run.tiers))
        rows: list[int] = order.tolist()
        return rows


class Ranker:
    def __init__(self, inventory: Inventory, ledger: Ledger, units: Units) -> None:
        self._columns, self._pools, self._units = Columns(inventory, ledger), inventory.pools, units
        self._lots = np.array([_hash(pool.cluster.name) for pool in self._pools], dtype=np.uint64)
        self._eligible = cache(lambda each: indices(p for found in each.pools.values() for p in found).tobytes())
        self._sized: dict[object, _Sized] = {}
        self._orders: dict[object, _Order] = {}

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
        rules, is_kept = intent.rules, np.zeros(len(self._pools), dtype=bool)
        if kept:
            is_kept[indices(kept)] = True
        pools = self._eligible(eligible)
        pools = np.setdiff1d(np.frombuffer(pools, np.intp), indices(closed)).tobytes() if closed else pools
        parts = [
            (sized := self._sized_for(option, some, intent), level, sized.fitting(is_kept if kept else None))
            for options, some in self._variants(intent, pools)
            for level, option in enumerate(options)
        ]
        preferences = [rule.value for rule in rules.prefer]
        key = (
            *[(each, level, fits.tobytes()) for each, level, fits in parts],
            *[(each.minimize, each.maximize, each.weight, each.match and repr(each.match)) for each in preferences],
            (intent.hours, rules.rebalance, *kept),
        )
        order = self._orders.get(key)
        candidates = order.candidates if order else _Candidates(self._columns, parts)
        room = candidates.room(freed)
        if order is None or any(each.measure == "free" for each in preferences):
            figures = {"cost": candidates.cost, "free": np.where(np.isinf(room), np.nan, room)}
            scores = Scores(self._columns, self._units, intent, candidates.pools, candidates.levels, figures, is_kept)
            order = _remember(self._orders, key, _Order(candidates, scores, is_kept))
        # Free room changes with other intents, so it breaks no ties for a division, which must stay stable.
        return Ranking(self._pools, order, None if rules.divide else room, self._lots, intent.name)

    def _variants(self, intent: IntentRequest, pools: bytes) -> Iterator[tuple[Sequence[Option], bytes]]:
        """Groups the pools by their rendered options. Pools are passed as index bytes, which are hashable."""
        if not len(numbers := np.frombuffer(pools, np.intp)):
            return
        first = intent.options(self._pools[numbers[0]].cluster)
        if intent.is_uniform():
            yield first, pools
            return
        alike: dict[tuple[Option, ...], list[int]] = {}
        for index in numbers.tolist():
            alike.setdefault(tuple(intent.options(self._pools[index].cluster)), []).append(index)
        yield from ((options, np.array(some, dtype=np.intp).tobytes()) for options, some in alike.items())

    def _sized_for(self, option: Option, pools: bytes, intent: IntentRequest) -> _Sized:
        divided = intent.rules.divide is not None
        demands = [(d.size, d.pods, d.on_every_node, d.is_reserve, repr(d.requires)) for d in option.demands]
        return self._sized.get(key := (pools, divided, *demands)) or _remember(
            self._sized, key, _Sized(self._columns, option, np.frombuffer(pools, np.intp), divided=divided)
        )


def _remember(known: dict[object, T], key: object, value: T) -> T:
    if len(known) >= _MOST_REMEMBERED:
        del known[next(iter(known))]
    known[key] = value
    return value


def _hash(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
