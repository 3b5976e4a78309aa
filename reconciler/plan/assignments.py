"""Turning recorded decisions into each cluster's assignment, the same way for the leader and for its followers."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from reconciler.model.assignment import Assignment, StateHistory, SyncContext, TargetWork
from reconciler.model.spec.cluster import Cluster, managers
from reconciler.model.state import State
from reconciler.model.wait import Wait
from reconciler.plan.facts import tests_of_measured
from reconciler.plan.guard import guarded_tenants
from reconciler.plan.holds import exclusions
from reconciler.plan.planner import Planner
from reconciler.plan.resting import Resting


def assign(
    planner: Planner,
    state: State,
    home: str,
    clusters: Collection[str],
    ban: Wait | None = None,
    history: StateHistory | None = None,
    resting: Resting | None = None,
) -> dict[str, Assignment]:
    """`planner` must be for the state's accepted commit. With a `ban`, every deletion waits for it."""
    assert state.fleet is not None
    planner.learn(state)
    fleet, targets = planner.fleet, {name: list[TargetWork]() for name in clusters}
    for _, decision in sorted(state.decisions.items()):
        for work in planner.works(decision, targets, resting):
            targets[work.target.cluster].append(work)
    context = SyncContext(
        fleet=state.fleet,
        decisions=state.decisions,
        home=home,
        inventory=fleet.clusters.keys(),
        health_rules=fleet.settings.spec.health,
        exclusions=tuple(exclusions(fleet, state, planner.objects)),
        ban=ban,
        guarded=guarded_tenants(state.decisions),
        capabilities=state.capabilities,
        tests=tests_of_measured(fleet),
        history=history,
    )
    proxied = set(_behind_proxies(fleet.clusters, state))
    return {
        name: Assignment(
            fleet.clusters[name],
            context,
            tuple(work),
            state.status.get(name),
            state.facts.get(name),
            is_behind_proxy=name in proxied,
        )
        for name, work in targets.items()
    }


def _behind_proxies(clusters: Mapping[str, Cluster], state: State) -> Iterator[str]:
    """The clusters that share an address and namespaces with another, and yet were found to be distinct."""
    by_address: dict[str, list[Cluster]] = defaultdict(list)
    for name, status in state.status.items():
        if status.address and name in clusters:
            by_address[status.address].append(clusters[name])
    for group in by_address.values():
        yield from (each.name for rivals in managers(group).values() if len(rivals) > 1 for each in rivals)
