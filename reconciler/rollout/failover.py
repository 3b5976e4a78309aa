"""Which clusters an intent must leave for now, and when it returns."""

from collections.abc import Collection, Iterator
from datetime import datetime

from reconciler.model.decisions import Decision, Outage, Phase, Target
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem
from reconciler.model.spec.placement import Failover
from reconciler.model.state import State
from reconciler.rollout.clock import Clock, Deadline


def is_isolated(state: State, inventory: Collection[str]) -> bool:
    """Whether most clusters are unreachable. If so, the fault is more likely in reconciler's own network."""
    return 2 * sum(not state.is_reachable(name) for name in inventory) > len(inventory)


def isolation_warnings(state: State, fleet: Fleet) -> Iterator[Problem]:
    if is_isolated(state, fleet.clusters) and any(each.spec.placement.failover for each in fleet.intents.values()):
        message = "over half of the clusters are unreachable, so the fault may be on our side, and nothing fails over"
        yield Problem("failover-blocked", message, "warning")


def watched(
    decision: Decision,
    failover: Failover | None,
    state: State,
    inventory: Collection[str],
    clock: Clock,
    *,
    may_start: bool,
) -> tuple[Decision, tuple[Target, ...], list[Deadline]]:
    """Returns the decision with updated outages, the targets that placement starts from, and the next deadlines."""
    if failover is None:
        return decision.replace(outages={}, home={}) if decision.outages else decision, decision.targets, []
    home = decision.home if failover.failback else {}
    outages = {
        name: outage
        for name, outage in decision.outages.items()
        if name in inventory and _lasts(decision, name, outage, state, awaits_return=name in home)
    }
    recoveries = {name: _recovered_since(decision, name, state) for name in outages if name in home}
    deadlines = [Deadline(since + failover.after, decision.intent, name) for name, since in recoveries.items() if since]
    if home and outages and all(recoveries.values()) and all(map(clock.has_passed, deadlines)):
        as_before = (
            t.replace(phase=Phase.ACTIVE, size=home[t.cluster], next=None)
            if t.cluster in home
            else t.replace(phase=Phase.RETIRING)
            for t in decision.targets
        )
        return decision.replace(outages={}, home={}), tuple(as_before), []
    # A retiring target's cluster is still watched while peers or dependents use its address.
    leaving = [
        t for t in decision.targets if t.wait and t.wait.kind == "consumers" and not state.is_reachable(t.cluster)
    ]
    for target in (*decision.staying, *leaving) if may_start and decision.desired else ():
        name = target.cluster
        found = _trouble(decision, target, state) if name in inventory and name not in outages else None
        if found and found.cause in failover.when:
            deadlines.append(Deadline(found.since + failover.after, decision.intent, name))
            outages |= {name: found} if clock.has_passed(deadlines[-1]) else {}
    if failover.failback and not home and any(target.cluster in outages for target in decision.staying):
        home = {target.cluster: target.as_desired.size for target in decision.staying}
    return decision.replace(outages=outages, home=home if outages else {}), decision.targets, deadlines


def _trouble(decision: Decision, target: Target, state: State) -> Outage | None:
    assert decision.desired is not None
    if not state.is_reachable(target.cluster):
        return Outage(cause="unreachable", since=state.status[target.cluster].since, revision=decision.desired.number)
    since = state.status_of(decision.intent, target.cluster).unschedulable_since
    # If a new revision made the pods unschedulable, they would be so anywhere. The rollout handles that.
    is_suspect = decision.last_good is not None and target.revision > decision.last_good.number
    return (
        Outage(cause="unschedulable", since=since, revision=decision.desired.number)
        if since and not is_suspect
        else None
    )


def _lasts(decision: Decision, cluster: str, outage: Outage, state: State, *, awaits_return: bool) -> bool:
    target = decision.target_on(cluster)
    if target and target.phase != Phase.RETIRING:  # It had nowhere to go.
        return _trouble(decision, target, state) is not None
    if outage.cause == "unreachable":
        return not state.is_reachable(cluster) or (awaits_return and target is not None)
    # Nothing signals when such a cluster has room again, so it is avoided until the intent changes.
    return decision.desired is not None and decision.desired.number == outage.revision


def _recovered_since(decision: Decision, cluster: str, state: State) -> datetime | None:
    if decision.outages[cluster].cause == "unreachable":
        return state.status[cluster].since if cluster in state.status and state.is_reachable(cluster) else None
    return state.status_of(decision.intent, cluster).healthy_since
