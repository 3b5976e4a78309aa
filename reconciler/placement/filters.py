"""Which clusters an intent may use at all. Each filter gives its reason."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

from msgspec import Struct, field

from reconciler.model.spec.cluster import Cluster, Taint
from reconciler.model.spec.placement import Group
from reconciler.model.spec.requires import Test
from reconciler.model.spec.rules import Rules
from reconciler.model.spec.selector import ClusterChoice
from reconciler.placement.inventory import Inventory, NodePool
from reconciler.placement.measured import Breach, breaches
from reconciler.placement.request import Rejection


class Filter(Struct, frozen=True):
    rule: str
    summary: str
    check: Callable[[NodePool], str | None]
    key: str = ""
    """The cache key: together with `summary`, everything that `check` depends on."""
    only: Collection[str] | None = None
    """If known, the only clusters that can pass."""


def _choices(rules: Rules, groups: Sequence[Group]) -> Iterator[Filter]:
    def chosen(choice: ClusterChoice, by: str) -> Filter:
        parts = {"clusters": choice.clusters, "selector": choice.selector}
        written = " and ".join(name for name, part in parts.items() if part is not None) + by
        reason = f"not chosen by {written}"
        only = choice.clusters if choice.selector is None else None
        return Filter("selector", written, lambda p: None if choice.includes(p.cluster) else reason, repr(parts), only)

    return (chosen(rule.value, rule.by) for rule in rules.choices)


def _requires(rules: Rules, groups: Sequence[Group]) -> Iterator[Filter]:
    def requirement(key: str, test: Test, by: str) -> Filter:
        summary = f"requires {key}: {test.text}{by}"

        def check(pool: NodePool) -> str | None:
            """Skips measured properties, which `breaches` treats as taints."""
            return None if key in pool.cluster.spec.measured else (failure := pool.fails(key, test)) and failure + by

        return Filter("requires", summary, check, repr(test))

    return (requirement(*rule.value, rule.by) for rule in rules.requires)


def _topology(rules: Rules, groups: Sequence[Group]) -> Iterator[Filter]:
    def labelled(rule: str, key: str, user: str) -> Filter:
        reason = f"has no label {key}, which {user} needs"
        return Filter(rule, f"label {key} for {user}", lambda pool: None if key in pool.cluster.labels else reason)

    yield from (labelled("spread", rule.value.topology_key, f"spread{rule.by}") for rule in rules.spread)
    yield from (labelled("group", g.spec.topology_key, f"group {g.name}") for g in groups if g.spec.topology_key)


FILTERS: tuple[Callable[[Rules, Sequence[Group]], Iterator[Filter]], ...] = (_choices, _requires, _topology)


def untolerated(cluster: Cluster, rules: Rules) -> list[Taint]:
    taints = [taint for taint in cluster.spec.taints if not any(t.tolerates(taint) for t in rules.tolerations)]
    # If placement has a choice, a cluster that is suspended or limited to other namespaces counts as tainted.
    if rules.count or rules.divide:
        only = cluster.spec.namespaces
        closed = {"suspend": cluster.spec.suspend, "namespaces": only and rules.namespace not in only}
        taints += [Taint(key=f"reconciler/{key}", effect="NoSchedule") for key in closed if closed[key]]
    return taints


class Eligible(Struct, frozen=True, eq=False, dict=True):
    """The outcome of the filters, which intents with the same rules share."""

    filters: Sequence[Filter]
    pools: dict[str, list[NodePool]]
    """By cluster, in order of name."""
    tainted: dict[str, list[Taint | Breach]]
    """The taints on those clusters. A running target may stay on a tainted cluster, unless it is being drained."""
    dropped: Sequence[tuple[str, int]]
    """How many clusters each filter took out."""
    _domains: dict[str, frozenset[str]] = field(default_factory=dict)

    def domains(self, key: str) -> frozenset[str]:
        """The open clusters' values of a label."""
        if key not in self._domains:
            self._domains[key] = frozenset(self.pools[name][0].cluster.labels[key] for name in self.open)
        return self._domains[key]

    def refusal(self, pools: Sequence[NodePool]) -> Rejection | None:
        """Why a cluster, given as its pools, is not eligible."""
        for each in self.filters:
            reasons = [each.check(pool) for pool in pools]
            if all(reasons):
                return Rejection(each.rule, "; ".join(dict.fromkeys(filter(None, reasons))))
            pools = [pool for pool, reason in zip(pools, reasons, strict=True) if not reason]
        return None

    @cached_property
    def open(self) -> list[str]:
        """The clusters that take a new target."""
        return [name for name in self.pools if all(t.effect == "PreferNoSchedule" for t in self.tainted.get(name, ()))]


class FilterCache:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._passing: dict[tuple[str, str], frozenset[NodePool]] = {}
        self._granted = {name for cluster in inventory.clusters.values() for name in cluster.spec.namespaces or ()}
        self._eligible: dict[object, Eligible] = {}

    def eligible(self, rules: Rules, groups: Sequence[Group]) -> Eligible:
        filters = [each for make in FILTERS for each in make(rules, groups)]
        key: tuple[object, ...] = (*((each.summary, each.key) for each in filters), repr(rules.tolerations))
        key = (*key, bool(rules.count or rules.divide), rules.namespace if rules.namespace in self._granted else None)
        if key not in self._eligible:
            self._eligible[key] = self._sift(filters, rules)
        return self._eligible[key]

    def passing(self, filters: Sequence[Filter]) -> Collection[NodePool]:
        for each in filters:
            if (each.summary, each.key) not in self._passing:
                named = (pool for name in each.only or () for pool in self._inventory.pools_of.get(name, ()))
                pools = self._inventory.pools if each.only is None else named
                self._passing[each.summary, each.key] = frozenset(pool for pool in pools if not each.check(pool))
        passing = [self._passing[each.summary, each.key] for each in filters]
        return frozenset.intersection(*passing) if passing else self._inventory.pools

    def _sift(self, filters: Sequence[Filter], rules: Rules) -> Eligible:
        dropped, left = [], len(self._inventory.clusters)
        for index, each in enumerate(filters):
            if lost := left - (left := len({pool.cluster.name for pool in self.passing(filters[: index + 1])})):
                dropped.append((each.summary, lost))
        by_cluster: dict[str, list[NodePool]] = {}
        for pool in sorted(self.passing(filters), key=lambda pool: pool.index):
            by_cluster.setdefault(pool.cluster.name, []).append(pool)
        taints: dict[str, list[Taint | Breach]] = {
            name: [*untolerated(pools[0].cluster, rules), *breaches(pools, rules)] for name, pools in by_cluster.items()
        }
        return Eligible(filters, by_cluster, {name: found for name, found in taints.items() if found}, dropped)
