"""A removed Cluster's objects keep running. Its targets are remembered, and managed again if it is restored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from reconciler.model.decisions import Decision, Phase
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, listing
from reconciler.model.state import RemovedCluster, State
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import replace
from reconciler.rollout.targets import retire


def remembered(state: State, fleet: Fleet, now: datetime) -> dict[str, RemovedCluster]:
    """The removed clusters: those already recorded, and any that have targets but have left the inventory."""
    current, left = _by_any_name(state.decisions), defaultdict[str, dict[str, Decision]](dict)
    for name, removed in state.removed.items():
        for kept in removed.decisions:  # Use the intent's latest deletion policy.
            left[name][kept.intent] = kept.replace(orphans=current.get(kept.intent, kept).orphans)
    for intent, decision in state.decisions.items():
        for target in decision.targets:
            if target.cluster not in fleet.clusters and not target.dormant:
                left[target.cluster][intent] = decision.replace(targets=(target,), hold=None, why=())

    def record(name: str) -> RemovedCluster:
        status = state.status.get(name) or ClusterStatus(cluster=name, reachable=True, since=now)
        first = state.removed.get(name) or RemovedCluster(since=now, status=status)
        return first.replace(decisions=tuple(decision for _, decision in sorted(left[name].items())))

    return {name: record(name) for name in left}


def left_running(state: State, fleet: Fleet) -> Iterator[Problem]:
    """A warning for each cluster that still has targets, and has left the inventory."""
    intents: dict[str, list[str]] = defaultdict(list)
    for name, decision in state.decisions.items():
        for target in decision.targets:
            if target.cluster not in fleet.clusters:
                intents[target.cluster].append(name)
    for cluster, names in intents.items():
        message = f"{cluster} has left the inventory. The objects of {listing(names)} keep running there."
        message += " If it has only changed its name, give the new Cluster renamedFrom."
        yield Problem("cluster-removed", message, "warning", cluster=cluster)


def returned(state: State, fleet: Fleet) -> State:
    """Restores the targets of re-added Clusters as retiring, so they are removed as usual unless placed there again."""
    for name, cluster in fleet.clusters.items() if state.removed else ():
        former = name if name in state.removed else cluster.spec.renamed_from or ""
        if former in state.removed and name not in state.status and (former == name or former not in fleet.clusters):
            state = _with_returned(state, fleet, name, state.removed[former])
    return state


def _with_returned(state: State, fleet: Fleet, name: str, removed: RemovedCluster) -> State:
    current, decisions, seen = _by_any_name(state.decisions), dict(state.decisions), {}
    for kept in removed.decisions:
        decision = current.get(kept.intent) or kept.replace(targets=(), removed=True)
        decision, intent = decisions.get(decision.intent, decision), fleet.intents.get(decision.intent)
        if status := removed.status.targets.get(kept.intent):
            seen[decision.intent] = status.unseen
        if decision.target_on(name):  # The intent was held throughout, so it never lost this target.
            continue
        is_divided = bool(intent and intent.spec.placement.divide)
        is_replaced = any(is_divided or target.since >= removed.since for target in decision.staying)
        (left,) = retire(kept.targets, lambda _: "it was left running when its Cluster was removed", removed.since)
        left = left.replace(cluster=name, cleared=left.cleared or is_replaced, replaced=left.replaced or is_replaced)
        others = (t.replace(replaces=(*t.replaces, name)) if t.phase == Phase.JOINING else t for t in decision.targets)
        decisions[decision.intent] = decision.replace(
            targets=tuple(sorted((*others, left), key=lambda t: t.cluster)),
            topologies=kept.topologies | decision.topologies,
        )
    found = removed.status.replace(cluster=name, reachable=True, message=None, targets=seen)
    rest = {other: each for other, each in state.removed.items() if each is not removed}
    return replace(state, decisions=decisions, status={**state.status, name: found}, removed=rest)


def _by_any_name(decisions: Mapping[str, Decision]) -> dict[str, Decision]:
    return {name: d for d in decisions.values() for name in d.former_names} | dict(decisions)
