"""Placing a fleet: running targets first, then by priority, most constrained first. The solver retries the rest."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import groupby

from msgspec import Struct

from reconciler.model.decisions import Size
from reconciler.model.k8s.demand import Option
from reconciler.model.problems import Refusal
from reconciler.model.results.explanation import Finding
from reconciler.model.structs import replace
from reconciler.placement import reasons
from reconciler.placement.attempt import attempt, guarded
from reconciler.placement.greedy import Shortfall
from reconciler.placement.groups import quorum_limit
from reconciler.placement.request import PlacementRequest, PlacementResult
from reconciler.placement.results import result_of, shortfall
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.solver.costs import lower_costs
from reconciler.placement.solver.repair import Repairer, is_short
from reconciler.placement.solver.swaps import swap_unschedulable
from reconciler.placement.stickiness import stay
from reconciler.placement.subject import Layout, Subject

_REBALANCE_ROUNDS = 4


class Placement(Struct, frozen=True):
    request: PlacementRequest
    results: dict[str, PlacementResult]
    overfull: Collection[str]
    """The clusters with a pool that has less room than what runs on it."""
    _snapshots: dict[str, tuple[FleetSnapshot, Subject]]

    def findings(self, intent: str) -> list[Finding]:
        """Why each cluster was or was not chosen for an intent, with all other intents in place."""
        snapshot, subject = self._snapshots[intent]
        layout = subject.layout
        with snapshot.without(subject), suppress(Refusal):
            return list(reasons.findings(snapshot, subject, layout or shortfall(subject)))
        return []

    def release(self) -> None:
        """Breaks reference cycles, so that memory is freed without the garbage collector. Do not use it afterwards."""
        for snapshot, _ in self._snapshots.values():
            vars(snapshot).clear()
        self._snapshots.clear()
        self.results.clear()

    def candidates(self, intent: str) -> list[str]:
        """The clusters that pass an intent's filters, tainted or not."""
        subject = self._snapshots[intent][1]
        return [] if subject.errors else list(subject.eligible.pools)

    def options(self, intent: str, cluster: str) -> Sequence[Option]:
        with suppress(Refusal):
            return self._snapshots[intent][1].options(cluster)
        return []

    def objection(self, intent: str, cluster: str) -> str:
        """Why an intent is not on a cluster that it ran on."""
        snapshot, subject = self._snapshots[intent]
        with snapshot.without(subject), suppress(Refusal):
            if rejection := reasons.verdict(snapshot, subject, cluster, subject.layout.picks if subject.layout else ()):
                return rejection.reason
        return "another cluster scores better" if subject.rebalances else "it is no longer needed"


def place(request: PlacementRequest) -> Placement:
    """The same request gets the same result, in whatever order its parts are listed."""
    steered = _place(request)
    if _left_out(steered) and any(result.avoided and result.choices for result in steered.results.values()):
        # Room that one intent took because of observed facts may be the only room that another could use.
        is_observed = any(each.room and each.room.nodes for each in request.facts.values())
        if is_observed and _left_out(plain := _place(request, steers=False)) < _left_out(steered):
            return plain
    return steered


def _left_out(placement: Placement) -> int:
    return sum(problem.severity == "error" for result in placement.results.values() for problem in result.problems)


def _place(request: PlacementRequest, *, steers: bool = True) -> Placement:
    """Each round assumes that every intent is placed, and is redone if one that others relied on is not."""
    results: dict[str, PlacementResult] = {}
    snapshots: dict[str, tuple[FleetSnapshot, Subject]] = {}
    anchors: set[tuple[str, str]] = set()
    quorums: dict[str, int] = {}
    remaining = request
    while True:
        snapshot = FleetSnapshot(remaining, anchors)
        with nullcontext() if steers else snapshot.ignoring_facts():
            _lay_out(snapshot, quorums)
        snapshots |= {subject.name: (snapshot, subject) for subject in snapshot.subjects}
        stranded = [subject for subject in snapshot.subjects if subject.layout is None and subject.running]
        if drained := {(subject.name, name) for subject in stranded for name in _draining(subject)[:1]}:
            anchors |= drained  # With nowhere to go, it stays.
        elif bound := [subject for subject in stranded if subject.constraints]:
            results |= {subject.name: result_of(snapshot, subject) for subject in bound}
            held = [subject.intent.as_occupant for subject in bound]
            intents = [intent for intent in remaining.intents if intent.name not in results]
            remaining = replace(remaining, intents=intents, occupants=[*remaining.occupants, *held])
        elif smaller := _overestimated_quorums(snapshot):
            quorums |= smaller
        else:
            results |= {subject.name: result_of(snapshot, subject) for subject in snapshot.subjects}
            return Placement(request, results, snapshot.overfull, snapshots)


def _lay_out(snapshot: FleetSnapshot, quorums: Mapping[str, int]) -> None:
    for subject in snapshot.subjects:
        with guarded(subject):
            snapshot.units.check(subject.rules)
            for constraint in subject.constraints:
                votes = subject.total if constraint.counts_replicas else subject.wanted
                constraint.occupancy.expected += votes * constraint.is_member
    for group in snapshot.groups:
        group.expected = quorums.get(group.group.name, group.expected)
    _keep_what_runs(snapshot)
    repairer, seen, tiers = Repairer(snapshot), [], []
    for _, same_priority in groupby(snapshot.subjects, lambda subject: subject.intent.priority):
        tier = [subject for subject in same_priority if is_short(subject)]
        for subject in sorted(tier, key=_difficulty):
            _try(snapshot, subject, attempt)
        seen += tier
        repairer.repair(tier, seen)
        tiers.append(tier)
    for tier in tiers:
        swap_unschedulable(snapshot, tier)
        repairer.rounds = lower_costs(snapshot, tier, repairer.rounds)
    # One intent's move changes another's scores. Settling that here leaves the next pass nothing to do.
    restless = [each for each in snapshot.subjects if each.layout and not each.errors and each.rebalances]
    for _ in range(_REBALANCE_ROUNDS):
        if not sum(_rebalance(snapshot, subject) for subject in restless):
            break


def _keep_what_runs(snapshot: FleetSnapshot) -> None:
    """Keeps running targets in place. Repeats while that helps, as one intent's shrinking may let another grow."""
    waiting = [subject for subject in snapshot.subjects if subject.running and not subject.errors]
    waiting.sort(key=lambda subject: bool(subject.constraints) and subject.could_go)
    for strictly in (True, False):
        while sum(_try(snapshot, subject, partial(stay, strictly=strictly)) for subject in waiting):
            waiting = [subject for subject in waiting if subject.layout is None and not subject.errors]
    for subject in (subject for subject in waiting if not subject.errors and not subject.is_whole):
        _try(snapshot, subject, partial(attempt, only=subject.running))
    for subject in waiting:
        # Its still-valid targets keep their places in the groups, so that new intents placed earlier cannot take them.
        if subject.constraints and not (subject.layout or subject.errors or subject.has_affinity):
            valid = [name for name in subject.running if subject.allows(name) and not subject.group_refusal(name, ())]
            snapshot.count(subject, {name: subject.shares[name] for name in valid})


def _try(snapshot: FleetSnapshot, subject: Subject, find: Callable[[Subject], Layout | Shortfall | None]) -> bool:
    found = None
    with guarded(subject), snapshot.without(subject):
        found = find(subject)
    if isinstance(found, Layout):
        snapshot.put(subject, found)
    return isinstance(found, Layout)


def _difficulty(subject: Subject) -> tuple[int, float]:
    """A sort key: the intents with the fewest spare clusters first, and among those the largest."""
    with guarded(subject):
        for name in subject.allowed[:1]:
            pool, demands = subject.eligible.pools[name][0], subject.options(name)[0].demands
            parts = (amount * d.pods / (pool.limit(r) or 1) for d in demands for r, amount in d.requests.items())
            flows = subject.rules.divide is not None and subject.rules.count is None
            return len(subject.allowed) - (0 if flows else subject.wanted), -max(parts, default=0)
    return 0, 0


def _rebalance(snapshot: FleetSnapshot, subject: Subject) -> bool:
    def sizes(layout: Layout | None) -> dict[str, Size]:
        return {name: pick.size for name, pick in layout.picks.items()} if layout else {}

    def better(subject: Subject) -> Layout | None:
        found = attempt(subject)
        return found if isinstance(found, Layout) and len(found.refused) <= refused and sizes(found) != now else None

    now, refused = sizes(subject.layout), len(subject.layout.refused) if subject.layout else 0
    return _try(snapshot, subject, better)


def _draining(subject: Subject) -> list[str]:
    if subject.errors or not subject.is_movable:
        return []
    return [name for name in subject.running if name in subject.eligible.pools and subject.taint_on(name)]


def _overestimated_quorums(snapshot: FleetSnapshot) -> dict[str, int]:
    smaller = {}
    for group in snapshot.groups:
        loads = [group.load(domain) for domain in group.members]
        if group.rule == "quorum" and sum(loads) < group.expected and max(loads, default=0) > quorum_limit(sum(loads)):
            smaller[group.group.name] = sum(loads)
    return smaller
