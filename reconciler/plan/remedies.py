"""The smallest single change that would place an intent.

Each candidate is tested by placing the intent again with that one change, and with other intents where they are.
A change's size is the fraction by which a number changes. Dropping a rule has size 1.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from reconciler.model.k8s.demand import Option, bulk
from reconciler.model.k8s.scheduling import CORDON
from reconciler.model.problems import Refusal, counted
from reconciler.model.results.explanation import Finding
from reconciler.model.room import RoomFacts
from reconciler.model.spec.cluster import Cluster, Pool, Toleration
from reconciler.model.spec.requires import Test, comparable, shown
from reconciler.model.spec.rules import PropertyTest
from reconciler.model.spec.selector import ClusterChoice
from reconciler.model.structs import replace
from reconciler.placement.engine import place
from reconciler.placement.fit import MAY_NOT_RUN
from reconciler.placement.inventory import measurements
from reconciler.placement.packing.autoscale import like, members
from reconciler.plan.placement_input import intent_request, occupant
from reconciler.plan.planner import Plan, Planner
from reconciler.render.sizing import offered

Remedy = tuple[float, str]

_MOST_TRIES = 8
"""The most candidates to try for each kind of change."""
_MOST_NODES = 1024


def remedies(planner: Planner, plan: Plan, intent: str, findings: Sequence[Finding]) -> list[str]:
    search = _Search(planner, plan, intent, findings)
    kinds = (search.replicas, search.flavor, search.count, search.requires, search.taints, search.nodes)
    found = [remedy for kind in (*kinds, search.clusters, search.facts, search.others) for remedy in kind()]
    return [text for _, text in sorted(found)]


class _Search:
    def __init__(self, planner: Planner, plan: Plan, intent: str, findings: Sequence[Finding]) -> None:
        self._planner, self._findings = planner, findings
        self._intent = planner.fleet.intents[intent]
        self._own = next(each for each in plan.placement.request.intents if each.name == intent)
        self._rules = self._own.rules
        # Treat pods that have never run as new ones.
        targets = [t.replace(demand={}, pods=(), former_pods=()) if t.may_not_run else t for t in self._own.targets]
        self._own = replace(self._own, targets=targets)
        others = [occupant(d, plan.state(None)) for name, d in plan.decisions.items() if name != intent]
        self._must_run = not plan.placement.results[intent].problems
        self._request = replace(plan.placement.request, intents=[self._own], occupants=others)

    def _places(self, **changes: Any) -> list[str]:
        """The clusters that the intent would get with these changes. Empty unless it would be fully placed."""
        result = place(replace(self._request, **changes)).results[self._own.name]
        may_not_run = self._must_run and any(choice.may_not_run for choice in (result.choices or {}).values())
        return [] if result.problems or may_not_run else list(result.choices or ())

    def _with(self, **rules: Any) -> list[str]:
        return self._places(intents=[replace(self._own, rules=replace(self._rules, **rules))])

    def _fits_as(self, options: Callable[[Cluster], Sequence[Option]]) -> bool:
        return bool(self._places(intents=[replace(self._own, options=options)]))

    def _refused_by(self, rule: str) -> list[Cluster]:
        return [self._planner.fleet.clusters[finding.cluster] for finding in self._findings if finding.rule == rule]

    def replicas(self) -> Iterator[Remedy]:
        def works(replicas: int) -> bool:
            def fewer(option: Option) -> Option:
                main, *others = option.demands
                is_own = option.replicas == written
                return (
                    replace(option, replicas=replicas, demands=(replace(main, pods=replicas), *others))
                    if is_own
                    else option
                )

            return self._fits_as(lambda cluster: list(map(fewer, self._own.options(cluster))))

        if (written := self._intent.spec.replicas) and (most := _first(range(written - 1, 0, -1), works)):
            yield 1 - most / written, f"lower replicas from {written} to {most}"

    def flavor(self) -> Iterator[Remedy]:
        known, intent = self._planner.fleet.flavors, self._intent
        if not intent.spec.flavor or intent.spec.flavor[-1] not in known:
            return
        extended, size = bulk(offered(known[intent.spec.flavor[-1]]))
        sizes = {name: bulk(offered(flavor)) for name, flavor in known.items()}
        smaller = [name for name, (e, s) in sizes.items() if bool(e) == bool(extended) and (e, s) < (extended, size)]
        for name in sorted(smaller, key=sizes.__getitem__, reverse=True)[:_MOST_TRIES]:
            edited = intent.replace(spec=intent.spec.replace(flavor=[name]))
            with suppress(Refusal):
                if self._fits_as(intent_request(self._planner.renderer.of(edited), None).options):
                    yield abs(1 - sizes[name][1] / (size or 1)), f"add {name} as a fallback flavor"
                    return

    def count(self) -> Iterator[Remedy]:
        count = self._rules.count or 0
        tries = range(min(count - 1, len(self._request.clusters)), 0, -1)
        if most := _first(tries, lambda fewer: bool(self._with(count=fewer))):
            yield 1 - most / count, f"lower count from {count} to {most}"

    def requires(self) -> Iterator[Remedy]:
        for rule in self._rules.requires:
            key, test = rule.value
            others = tuple(other for other in self._rules.requires if other is not rule)
            if not self._with(requires=others):
                continue
            for size, side, value in self._nearest_bounds(key, test):
                eased = Test.parse({**test.dump(by_alias=True, exclude_unset=True), side: value})
                if self._with(requires=(*others, replace(rule, value=PropertyTest(key, eased)))):
                    yield size, f"change the {side} of {key} from {getattr(test, side)} to {value}{rule.by}"
                    break
            else:
                yield 1, f"drop the requirement on {key}{rule.by}"

    def _nearest_bounds(self, key: str, test: Test) -> list[tuple[float, str, str]]:
        def latest(cluster: Cluster) -> dict[str, str]:
            return {name: m.latest for name, m in measurements(cluster, self._request.facts.get(cluster.name)).items()}

        layers = (
            facts
            for cluster in self._request.clusters
            for facts in (
                cluster.labels,
                cluster.spec.properties,
                *(pool.properties for pool in cluster.spec.pools),
                latest(cluster),
            )
        )
        found = []
        for value in {shown(facts[key]) for facts in layers if key in facts}:
            for side, sign in (("min", -1), ("max", 1)):
                if (pair := comparable(value, getattr(test, side))) and sign * (pair[0] - pair[1]) > 0:
                    found.append((float(abs(pair[0] - pair[1]) / max(map(abs, pair))), side, value))
        return sorted(found)[:_MOST_TRIES]

    def taints(self) -> Iterator[Remedy]:
        taints = {(taint.key, taint.value) for cluster in self._refused_by("taint") for taint in cluster.spec.taints}
        for key, value in sorted(taints)[:_MOST_TRIES]:
            if self._with(tolerations=(*self._rules.tolerations, Toleration(key=key, value=value))):
                yield 0.5, f"tolerate the taint {key}" + (f"={value}" if value else "")

    def nodes(self) -> Iterator[Remedy]:
        full = (
            self._refused_by("capacity")
            + self._refused_by(MAY_NOT_RUN)
            + (self._refused_by("fits") if self._rules.divide else [])
        )
        pools = [(cluster, pool) for cluster in full for pool in cluster.spec.pools]
        found = [remedy for cluster, pool in pools[:_MOST_TRIES] if (remedy := self._more_nodes(cluster, pool))]
        yield from sorted(found)[:1]

    def _more_nodes(self, cluster: Cluster, pool: Pool) -> Remedy | None:
        def works(more: int) -> bool:
            pools = [p.replace(nodes=p.nodes + more) if p is pool else p for p in cluster.spec.pools]
            grown = cluster.replace(spec=cluster.spec.replace(pools=pools))
            changes = {"clusters": [grown if c is cluster else c for c in self._request.clusters]}
            if (room := self._room(cluster.name)) and not pool.autoscale:
                added = like(pool, members(pool, cluster.spec.pools, room.nodes), more)
                return bool(self._seen_as(cluster.name, room.replace(nodes=(*room.nodes, *added)), **changes))
            return bool(self._places(**changes))

        if (more := _first(range(1, _MOST_NODES), works)) is None:
            return None
        return more / (pool.nodes + more), f"add {counted(more, 'node')} to pool {pool.name} of {cluster.name}"

    def _room(self, cluster: str) -> RoomFacts | None:
        facts = self._request.facts.get(cluster)
        return facts.room if facts and facts.room and facts.room.nodes else None

    def _seen_as(self, cluster: str, room: RoomFacts, **changes: Any) -> list[str]:
        facts = self._request.facts
        return self._places(facts={**facts, cluster: facts[cluster].replace(room=room)}, **changes)

    def facts(self) -> Iterator[Remedy]:
        """Changes to a cluster, and not to the repository."""
        for name in [cluster.name for cluster in self._refused_by(MAY_NOT_RUN)][:_MOST_TRIES]:
            if not (room := self._room(name)):
                continue
            cordoned = sum(group.count for each in room.nodes if CORDON in each.taints for group in each.groups)
            opened = tuple(each.replace(taints=tuple(t for t in each.taints if t != CORDON)) for each in room.nodes)
            if cordoned and self._seen_as(name, room.replace(nodes=opened)):
                yield 0.1, f"uncordon {counted(cordoned, 'node')} of {name}"
            for quota in (quota for quota in room.quotas if quota.namespace == self._rules.namespace):
                if self._seen_as(name, room.replace(quotas=tuple(each for each in room.quotas if each is not quota))):
                    yield 0.25, f"raise ResourceQuota {quota.namespace}/{quota.name} on {name}"

    def clusters(self) -> Iterator[Remedy]:
        for rule in self._rules.choices:
            others = tuple(other for other in self._rules.choices if other is not rule)
            known = self._planner.fleet.clusters
            outside = [name for name in self._with(choices=others) if not rule.value.includes(known[name])]
            for name in outside[:_MOST_TRIES]:
                wider = ClusterChoice(clusters=[*(rule.value.clusters or ()), name]).replace(
                    selector=rule.value.selector
                )
                if self._with(choices=(*others, replace(rule, value=wider))):
                    yield 0.75, f"add {name} to the clusters{rule.by}"
                    break

    def others(self) -> Iterator[Remedy]:
        rules, groups = self._rules, self._request.groups
        if rules.movable is not True and self._with(movable=True):
            yield 0.5, "set movable: true"
        for rule in rules.spread:
            skew, key = rule.value.max_skew, rule.value.topology_key

            def with_skew(wider: int, rule: Any = rule) -> bool:
                eased = replace(rule, value=rule.value.replace(max_skew=wider))
                return bool(self._with(spread=tuple(eased if other is rule else other for other in rules.spread)))

            if wider := _first(range(skew + 1, len(self._request.clusters) + 1), with_skew):
                yield 1 - skew / wider, f"raise the maxSkew over {key} from {skew} to {wider}{rule.by}"
            elif self._with(spread=tuple(other for other in rules.spread if other is not rule)):
                yield 1, f"drop the spread over {key}{rule.by}"
        if rules.divide and rules.divide.weights and self._with(divide=rules.divide.replace(weights=[])):
            yield 1, "drop the weights and maximums of divide"
        for group in groups if self._refused_by("group") or self._refused_by("fits") else ():
            if self._places(groups=[other for other in groups if other is not group]):
                yield 1, f"exempt it from group {group.name}"


def _first(tries: range, works: Callable[[int], bool]) -> int | None:
    """Binary search for the first value that works, assuming that all later values work too."""
    if not tries or not works(tries[-1]):
        return None
    return tries[bisect_left(tries, True, hi=len(tries) - 1, key=works)]
