"""Whether pods will run on a cluster as it was last seen."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from reconciler.model.k8s.demand import Demand, to_amounts
from reconciler.model.k8s.selectors import equalities
from reconciler.model.problems import counted
from reconciler.model.room import LimitRange, Quota, RoomFacts
from reconciler.model.spec.cluster import Cluster
from reconciler.model.structs import replace
from reconciler.placement.packing import admission
from reconciler.placement.packing.autoscale import future_nodes
from reconciler.placement.packing.bindings import Bindings, Pods
from reconciler.placement.packing.nodes import Nodes
from reconciler.placement.packing.occupied import Occupied, hardest_first
from reconciler.placement.packing.residents import Residents, Workload
from reconciler.placement.packing.scheduler import Outcome, as_seen, schedule, schedule_all, unbound, why_pending
from reconciler.placement.packing.updates import roll, unavailable
from reconciler.placement.request import Pending

_DAEMON_TOLERATIONS = (
    *(f"node.kubernetes.io/{name}:NoExecute" for name in ("not-ready", "unreachable")),
    *(f"node.kubernetes.io/{name}:NoSchedule" for name in ("disk-pressure", "memory-pressure", "pid-pressure")),
    "node.kubernetes.io/unschedulable:NoSchedule",
)
"""The DaemonSet controller adds these."""


class ObservedNodes:
    """`brought` returns what the fleet's intents add to the cluster, which may be newer than the recorded facts."""

    def __init__(
        self, cluster: Cluster, room: RoomFacts, residents: Residents, brought: Callable[[], Collection[str]]
    ) -> None:
        self._room, self._brought = room, brought
        nodes = Nodes(room.nodes, list(future_nodes(cluster.spec.pools, room.nodes)), room.kept, room.namespaces)
        self._occupied = Occupied(nodes, residents, self._pods, "LeastAllocated")

    def pending(
        self, workloads: Sequence[Workload], before: Sequence[Workload], own: Collection[str]
    ) -> Pending | None:
        """Why some pods would not run. `before` is what the target runs now, and `own` its intent's `Option.brings`."""
        bound, outcomes, rolling = self._begin(workloads, before)
        if refused := next(self._refusals(outcomes, rolling, before, own), None):
            return refused
        created = [each for each in outcomes if each.pending and all(each is not new for _, new in rolling)]
        found = self._left_pending(bound, outcomes, rolling, created)
        if found is None and sum(not each.pods.demand.on_every_node for each in created) > 1:
            # The scheduler takes pods as they come, so small ones may come first and leave a large one no node.
            bound, outcomes, rolling = self._begin(workloads, before)
            created = [each for each in reversed(outcomes) if all(each is not new for _, new in rolling)]
            created.sort(key=lambda each: not each.pods.demand.on_every_node)
            found = self._left_pending(bound, outcomes, rolling, created)
            return found and replace(found, reason=f"if its smaller pods are scheduled first, {found.reason}")
        return found

    def _left_pending(
        self,
        bound: Bindings,
        outcomes: Sequence[Outcome],
        rolling: Sequence[tuple[Outcome, Outcome]],
        created: Sequence[Outcome],
    ) -> Pending | None:
        schedule_all(bound, created, "LeastAllocated")
        for old, new in rolling:
            roll(bound, old, new)
        if (short := next((each for each in outcomes if each.pending), None)) is None:
            return None
        found = Pending.of(short.pods.demand.name, short.bound, short.wanted, why_pending(bound, short))
        if staying := next((old.bound for old, new in rolling if new is short), 0):
            return replace(found, reason=f"while {counted(staying, 'old pod')} must stay up, {found.reason}")
        return found

    def most(
        self, workloads: Sequence[Workload], before: Sequence[Workload], own: Collection[str], limit: int, wanted: int
    ) -> int:
        """How many pods of the first workload fit beside the others. Above `wanted`, the number is an estimate."""
        main, *others = self._pods([workloads[0]._replace(count=limit), *workloads[1:]], keeps_empty=True)
        bound = self._occupied.trial(workloads)
        outcome, rest = as_seen(bound, main), [as_seen(bound, pods) for pods in others]
        one = Outcome(main, [], 1)
        schedule_all(bound, hardest_first(rest), "LeastAllocated")
        if any(each.pending for each in rest) or any(self._refusals([one, *rest], (), before, own)):
            return 0
        for quota in self._quotas(main):
            free, use = self._left(quota, [one, *rest], rest), admission.quota_use(main, 1)
            limit = min([limit, *(amount // use[name] for name, amount in free.items() if use[name])])
        schedule(bound, outcome, outcome.pending, "LeastAllocated", one_by_one=wanted)
        return min(outcome.bound, limit)

    def _begin(
        self, workloads: Sequence[Workload], before: Sequence[Workload]
    ) -> tuple[Bindings, list[Outcome], list[tuple[Outcome, Outcome]]]:
        """Binds running pods to their nodes. Returns the bindings, each workload's outcome, and the rolling updates."""
        bound, outcomes, rolling = self._occupied.trial(workloads), [], []
        running = {pods.demand.workload: pods for pods in self._pods(before)}
        for pods in self._pods(workloads):
            old = running.get(pods.demand.workload)
            is_replaced = old and (old.demand.template, old.scheduling) != (pods.demand.template, pods.scheduling)
            outcomes.append(unbound(bound, pods) if is_replaced else as_seen(bound, pods))
            if old and is_replaced and pods.demand.rolling:
                rolling.append((as_seen(bound, old), outcomes[-1]))
        # A removed workload stays until any new one is healthy, as the new one may be the same workload renamed.
        keys = {each.demand.workload for each in workloads}
        staying = [as_seen(bound, old) for key, old in running.items() if key not in keys and keys - running.keys()]
        schedule_all(bound, [*staying, *(old for old, _ in rolling)], "LeastAllocated")
        return bound, hardest_first(outcomes), rolling

    def _refusals(
        self,
        outcomes: Sequence[Outcome],
        rolling: Sequence[tuple[Outcome, Outcome]],
        before: Sequence[Workload],
        own: Collection[str],
    ) -> Iterator[Pending]:
        running, uses = {each.demand.workload for each in before}, dict[str, Counter[str]]()
        for outcome in outcomes:
            pods, demand = outcome.pods, outcome.pods.demand
            is_new, ranges = demand.workload not in running, self._ranges(demand, own)
            reasons = [admission.out_of_range(pods, ranges)]
            if is_new and any(admission.missing_storage(demand, self._room.storage, own)):
                reasons.append(admission.missing_storage(demand, self._room.storage, self._brought()))
            peak = admission.quota_use(pods, outcome.wanted, with_claims=is_new)
            for old in (old for old, new in rolling if new is outcome and not unavailable(pods)):
                peak = (peak | admission.quota_use(old.pods, old.wanted)) + admission.quota_use(pods, 1)
            for quota in self._quotas(pods):
                use = uses.setdefault(f"{quota.namespace}/{quota.name}", Counter())
                use.update(peak)
                reasons.append(admission.unspecified(quota, admission.defaulted(demand, ranges)))
                reasons.append(admission.over_quota(quota, self._left(quota, outcomes), use))
            yield from (Pending(demand.name, reason) for reason in chain(*reasons))

    def _left(self, quota: Quota, own: Sequence[Outcome], more: Sequence[Outcome] = ()) -> Mapping[str, int]:
        """What is left of a quota after other intents' pods, and after `more` of this intent's."""
        others = self._occupied.others(each.pods.demand for each in own)
        counted = (each for each in (*others, *more) if admission.counts_for(quota, each.pods))
        return admission.quota_room(quota, (admission.quota_use(each.pods, each.wanted) for each in counted))

    def _quotas(self, pods: Pods) -> Iterator[Quota]:
        """The quotas that apply to these pods, except any that an intent is about to change."""
        for quota in (quota for quota in self._room.quotas if admission.counts_for(quota, pods)):
            name = f"ResourceQuota/{quota.namespace}/{quota.name}"
            if name not in self._brought() or f"{name} {quota.hard}" in self._brought():
                yield quota

    def _ranges(self, demand: Demand, own: Collection[str] = ()) -> list[LimitRange]:
        there = (each for each in self._room.limit_ranges if each.namespace == demand.namespace)
        return [each for each in there if f"LimitRange/{each.namespace}/{each.name}" not in own]

    def _pods(self, workloads: Iterable[Workload], *, keeps_empty: bool = False) -> list[Pods]:
        return [self._as_admitted(each) for each in workloads if each.count or keeps_empty]

    def _as_admitted(self, workload: Workload) -> Pods:
        demand, pool, count = workload
        requests, limits = admission.with_defaults(demand, self._ranges(demand))
        if added := self._room.added.get(demand.workload):
            requests = Counter(requests) | (Counter(demand.requests) + Counter(to_amounts(added)))
        rules, storage = demand.scheduling, self._room.storage
        if demand.on_every_node:
            rules = rules.replace(tolerations=(*rules.tolerations, *_DAEMON_TOLERATIONS))
        elif pool:
            selector = ",".join(filter(None, (rules.node_selector, *equalities(pool.node_selector))))
            rules = rules.replace(node_selector=selector, tolerations=(*rules.tolerations, *pool.pod_tolerations))
        classes = (storage.classes.get(c.storage_class or storage.default or "") for c in demand.claims if storage)
        return Pods(demand, count, requests, limits, rules, tuple(filter(None, classes)))
