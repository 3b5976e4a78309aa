"""A target's life: it joins, becomes active when healthy, and retires once nothing waits for it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from msgspec import Struct, field

from reconciler.model.decisions import Decision, Phase, Release, Size, Target
from reconciler.model.k8s.demand import PodSet
from reconciler.model.state import State
from reconciler.model.status import Health
from reconciler.model.structs import replace
from reconciler.model.topology import TopologyRef
from reconciler.rollout.members import indexes

_PLACED = ("demand", "demand_elsewhere", "pods", "former_pods", "passed_over", "may_not_run")
_CLUSTER = attrgetter("cluster")


class DesiredTarget(Struct, frozen=True):
    """What the tip of the repository asks for on one cluster."""

    size: Size
    digest: str
    reason: str
    demand: dict[str, dict[str, str]] = field(default_factory=dict)
    passed_over: tuple[str, ...] = ()
    demand_elsewhere: dict[str, dict[str, str]] = field(default_factory=dict)
    release: Release | None = None
    pods: tuple[PodSet, ...] = ()
    may_not_run: str | None = None
    topology: TopologyRef | None = None


def advance(
    targets: Sequence[Target],
    desired: Mapping[str, DesiredTarget | None],
    revision: int,
    commit: str,
    attempt: int,
    now: datetime,
    *,
    divided: bool,
    was_divided: bool,
    is_restored: bool,
    in_pairs: bool,
    objection: Callable[[str], str],
) -> tuple[Target, ...]:
    """The targets if no gate held any back. Those not desired retire, and the newcomers replace them.

    A desired target of None leaves that cluster's target as it is. `objection` says why the intent leaves a cluster.
    """
    known = {target.cluster: target for target in targets}
    going = [target for target in targets if target.cluster not in desired and not target.dormant]
    fresh = [target.cluster for target in going if target.phase != Phase.RETIRING]
    giving = [t.cluster for t in going if t.phase != Phase.RETIRING or is_restored or awaited(t, targets)]
    kept = {name: want.size.share for name, want in desired.items() if divided and want and name in known}
    giving += [name for name, share in kept.items() if share < known[name].size.share]
    arriving = [name for name in desired if name not in known or known[name].phase == Phase.RETIRING]
    pairs = (
        dict(zip(arriving, giving, strict=True)) if in_pairs and not divided and len(arriving) == len(giving) else {}
    )
    serving = [target.cluster for target in targets if target.phase == Phase.ACTIVE]
    is_thinning = sum(name in desired for name in serving) < max(1, min(len(desired), len(serving)))
    staying = []
    for cluster, want in desired.items():
        if want is None:
            staying.append(known[cluster])
            continue
        has_revision = cluster in known and known[cluster].as_desired.revision == revision
        replaces = (
            (pairs[cluster],) if pairs.get(cluster) else tuple([n for n in giving if n != cluster] if giving else ())
        )
        arrival = Target(
            cluster=cluster,
            phase=Phase.JOINING,
            since=now,
            replaces=replaces,
            reason=want.reason,
            revision=revision,
            commit=commit,
            digest=want.digest,
            size=want.size,
            release=want.release,
            topology=want.topology,
            # Format 1 recorded no attempt, and one that rose now would run failed Jobs again.
            attempt=known[cluster].as_desired.attempt if has_revision else attempt,
            demand=want.demand,
            demand_elsewhere=want.demand_elsewhere,
            pods=want.pods,
            passed_over=want.passed_over,
            may_not_run=want.may_not_run,
        )
        if cluster in arriving:
            staying.append(arrival)
        else:
            target = known[cluster].as_desired
            if (divided or was_divided) and replaces and _grows(known[cluster].size, want.size):  # It takes over.
                if target.phase != Phase.JOINING or _grows(target.size, want.size):
                    target = target.replace(phase=Phase.JOINING, since=now)
                target = target.replace(replaces=replaces)
            if target.phase == Phase.JOINING and is_thinning:  # A move may be made in two commits.
                target = target.replace(replaces=tuple(dict.fromkeys((*target.replaces, *fresh))))
            pin, placed = arrival.pin, {name: getattr(arrival, name) for name in _PLACED}
            is_same = target.pin == pin.replace(commit=target.commit, inventory=target.inventory)
            staying.append((target if is_same else target.at(pin)).replace(**placed))
    if arriving or any(target.index is None for target in staying):
        numbers = indexes(targets, desired, {target.cluster: target.replaces for target in staying})
        staying = [replace(target, index=numbers[target.cluster]) for target in staying]
    if not going:
        return tuple(sorted(staying, key=_CLUSTER))
    # Each newcomer stands in for one that leaves now. Divided replicas all go to those that stay.
    replaced = fresh if divided and desired else fresh[: len(arriving)]
    retiring = [
        t.replace(cleared=True, replaced=True) if t.cluster in replaced else t for t in retire(going, objection, now)
    ]
    return tuple(sorted((*staying, *retiring), key=_CLUSTER))


def _grows(size: Size, to: Size) -> bool:
    """`to.replicas` of None means the source's own count, which may be any number, so it counts as growth."""
    return size.replicas is not None and (to.replicas is None or to.replicas > size.replicas)


def retire(targets: Sequence[Target], reason: Callable[[str], str], now: datetime) -> tuple[Target, ...]:
    return tuple(
        target
        if target.phase == Phase.RETIRING
        else target.replace(
            phase=Phase.RETIRING,
            since=now,
            reason=reason(target.cluster),
            replaces=(),
            next=None,
            good=None,
            updated=None,
            may_not_run=None,
        )
        for target in targets
        if not target.dormant
    )


def awaited(giving: Target, targets: Sequence[Target]) -> list[str]:
    """Make before break: the clusters that must be healthy before this target may go, or shrink."""
    return [target.cluster for target in targets if target.phase == Phase.JOINING and giving.cluster in target.replaces]


def _proven(target: Target, now: datetime, *, is_divided: bool) -> Target:
    if target.may_not_run and not target.next:
        target = target.replace(may_not_run=None)
    if target.phase != Phase.JOINING:
        return target
    if (is_divided or not target.inventory) and _grows(target.size, target.as_desired.size):
        return target  # It has not grown to its full share yet.
    return target.replace(phase=Phase.ACTIVE, since=now, replaces=())


def _is_done(decision: Decision, state: State) -> bool:
    def is_well(target: Target) -> bool:
        status = state.status_of(decision.intent, target.cluster)
        is_resting = status.health == Health.SUSPENDED and status.digest == target.digest
        return (
            target.phase != Phase.RETIRING
            and not (target.wait or status.wait)
            and (is_resting or state.is_healthy(decision.intent, target))
        )

    return not (decision.wave or decision.failed or decision.is_held_by_error) and all(map(is_well, decision.targets))


def _is_active(decision: Decision) -> bool:
    return not decision.removed and all(t.phase is Phase.ACTIVE and not t.may_not_run for t in decision.targets)


def settle(state: State, now: datetime) -> State:
    """Updates the decisions from the latest status: activates healthy targets, drops emptied ones, sets `last_good`."""
    gone = {(intent, name, since) for name, status in state.status.items() for intent, since in status.emptied.items()}
    settled = {}
    for name, decision in state.decisions.items():
        if decision.last_good == decision.desired and not decision.changed_by and _is_active(decision):
            settled[name] = decision
            continue
        healthy = {target.cluster for target in decision.targets if state.is_healthy(name, target)}
        targets = tuple(
            _proven(target, now, is_divided=decision.is_divided) if target.cluster in healthy else target
            for target in decision.targets
            # An emptied target that has a wait again is being re-created, so it stays.
            if (name, target.cluster, target.since) not in gone or target.phase != Phase.RETIRING or target.wait
        )
        desired, proven = decision.desired, False
        if desired and desired != decision.last_good and not (decision.wave or decision.failed):
            # A rollout in progress sets `last_good` itself.
            seen = [t for t in decision.staying if state.is_reachable(t.cluster)]
            seen = [t for t in seen if t.cluster not in decision.suspended_on]
            proven = bool(seen) and all(t.revision == desired.number and t.cluster in healthy for t in seen)
        if targets or not decision.removed:
            decision = decision.replace(targets=targets, last_good=desired if proven else decision.last_good)
            settled[name] = (
                decision.replace(changed_by=()) if decision.changed_by and _is_done(decision, state) else decision
            )
    status = {name: found.replace(emptied={}) if found.emptied else found for name, found in state.status.items()}
    return replace(state, decisions=settled, status=status)
