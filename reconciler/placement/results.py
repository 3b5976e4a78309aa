"""Turns an intent's layout into a PlacementResult, with its errors and warnings."""

from collections.abc import Iterator
from contextlib import nullcontext

from reconciler.model.decisions import Size
from reconciler.model.problems import Problem
from reconciler.placement import reasons
from reconciler.placement.attempt import attempt, guarded
from reconciler.placement.greedy import CROWDED, Shortfall
from reconciler.placement.inventory import to_record
from reconciler.placement.measured import Breach
from reconciler.placement.pick import Pick
from reconciler.placement.request import Choice, PlacementResult, PodChange
from reconciler.placement.selection import balances
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.subject import Layout, Subject

_NONE: frozenset[str] = frozenset()


def shortfall(subject: Subject) -> Shortfall:
    found = attempt(subject)
    return found if isinstance(found, Shortfall) else Shortfall("fits only if other intents give way", found.picks)


def result_of(snapshot: FleetSnapshot, subject: Subject) -> PlacementResult:
    layout, origin = subject.layout, subject.rules.origin
    if layout is None and not subject.errors:
        with guarded(subject), snapshot.without(subject):
            message = reasons.unplaced(snapshot, subject, shortfall(subject))
            return PlacementResult(None, (origin.problem("unplaced", message),))
    if layout is None or subject.errors:
        return PlacementResult(None, subject.errors)
    changes = {
        name: subject.room(name).change(pick) if name in subject.running else PodChange.GROWN
        for name, pick in layout.picks.items()
    }
    with snapshot.without(subject) if snapshot.has_facts and any(changes.values()) else nullcontext():
        choices = {name: _choice(subject, pick, changes[name]) for name, pick in layout.picks.items()}
    is_unmoved = layout.picks.keys() == subject.running.keys()
    is_kept = layout.is_kept and is_unmoved and not any(changes.values()) and snapshot.overfull.isdisjoint(choices)
    is_tied = subject.constraints or subject.rules.rebalance
    return PlacementResult(
        choices,
        tuple(_notices(snapshot, subject, layout)),
        stuck=frozenset(subject.stuck_in(layout)) or _NONE,
        why=layout.why,
        avoided=layout.avoided,
        spread_over={balance.key: balance.domains for balance in balances(subject, as_recorded=is_unmoved)},
        is_settled=is_kept and not is_tied and not any(subject.options(name)[0].brings for name in choices),
    )


def _choice(subject: Subject, pick: Pick, change: PodChange) -> Choice:
    return Choice(
        _size(subject, pick),
        to_record(pick.decided),
        pick.reason or "matches the placement",
        tuple(option.flavor or "" for option in subject.options(pick.cluster)[: pick.level]) if pick.level else (),
        pick.pods,
        change,
        reasons.may_not_run(subject, pick),
    )


def _size(subject: Subject, pick: Pick) -> Size:
    """A new target starts at the size that autoscalers have given those that it replaces."""
    if running := subject.running.get(pick.cluster):
        return pick.size.replace(initial=running.size.initial)
    initial = {demand.workload: count for demand, _, count in pick.workloads if count > pick.replicas(demand)}
    return pick.size.replace(initial=initial) if initial else pick.size


def _notices(snapshot: FleetSnapshot, subject: Subject, layout: Layout) -> Iterator[Problem]:
    origin, name = subject.rules.origin, subject.name
    if layout.refused:
        with snapshot.without(subject):
            for cluster, rejection in layout.refused.items():
                if rejection is CROWDED:
                    rejection = reasons.verdict(snapshot, subject, cluster, layout.picks) or rejection
                outcome = "stays as it is on" if cluster in subject.running else "cannot run on"
                message = f"{name} {outcome} {cluster}: {rejection.reason}."
                yield origin.problem("target-unplaced", message).about(cluster=cluster)
    if subject.is_everywhere and not subject.allowed:
        message = reasons.unplaced(snapshot, subject, Shortfall("matches no cluster, so it runs nowhere"))
        yield origin.problem("no-clusters", message).as_warning()
    for cluster in layout.picks if subject.intent.shunned or subject.eligible.tainted or snapshot.anchors else ():
        shunned, taints = subject.intent.shunned.get(cluster), subject.eligible.tainted.get(cluster, ())
        broken = next((each for each in taints if isinstance(each, Breach) and each.effect == "NoExecute"), None)
        is_stuck = (shunned or broken) and not subject.is_movable
        cause = "has volume claims or is not movable" if is_stuck else "has nowhere to go"
        if shunned and shunned.effect == "NoExecute":
            code, message = "failover-blocked", f"does not fail over from {cluster}, as it {cause}"
        elif broken and cluster not in subject.intent.finished_on:
            code, message = "requires-broken", f"stays on {cluster}, as it {cause}, although {broken.reason}"
        elif (name, cluster) in snapshot.anchors:
            code, message = "drain-blocked", f"stays on {cluster}, which is being drained, as it has nowhere to go"
        else:
            continue
        yield origin.problem(code, f'{name} {message}. See "reconcile explain".').about(cluster=cluster).as_warning()
