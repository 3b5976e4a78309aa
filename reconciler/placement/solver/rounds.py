"""One round of the exact search: some intents are placed again together, and the result is kept if it is better."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from reconciler.model.problems import Refusal
from reconciler.placement.attempt import attempt, forbidden_move
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.solver.formulation import Formulation, Worth
from reconciler.placement.subject import Layout, Subject

MAX_ROUNDS = 40
FRUITLESS = 5
"""A round that gains nothing counts as this many."""
MAX_CLUSTERS = 40
MAX_CANDIDATES = 900
"""The most (intent, cluster) pairs in one round."""
WORK_A_ROUND = 30_000
"""The budget of search nodes times variables, so that a small problem is searched exhaustively."""
_MOST_SOLUTIONS = 10
"""A small problem is solved again while its solution does not pack."""


def placed(subjects: Sequence[Subject]) -> int:
    return sum(_count(each, each.layout) for each in subjects)


def count_may_not_run(snapshot: FleetSnapshot, subject: Subject) -> int:
    """How many of the intent's targets may not run, according to the clusters' facts."""
    if not ((layout := subject.layout) and snapshot.has_facts):
        return 0
    with snapshot.without(subject):
        return sum(bool(subject.room(name).may_not_run(pick)) for name, pick in layout.picks.items())


def rearrange(
    snapshot: FleetSnapshot,
    flexible: Sequence[Subject],
    sure: Collection[Subject],
    region: Collection[str],
    *,
    gap: float,
    merit: Callable[[Sequence[Subject]], float],
    worth: Worth | None = None,
) -> bool:
    """Places `flexible` again, keeping the intents in `sure` placed. Returns whether `merit` improved."""
    before, merit_before = {subject: subject.layout for subject in flexible}, merit(flexible)
    counted = {subject: subject.counted_on for subject in flexible}

    def take_up() -> None:
        for subject, layout in before.items():
            snapshot.put(subject, None)
            snapshot.count(subject, {name: subject.shares[name] for name in subject.stuck_in(layout)})

    take_up()
    with suppress(Refusal):  # An intent may fail to render for a cluster that it has not needed until now.
        formulation = Formulation(snapshot, before, sure, region, worth)
        for _ in range(min(MAX_CANDIDATES // len(formulation.program) + 1, _MOST_SOLUTIONS)):
            values = formulation.program.solve(work=WORK_A_ROUND, gap=gap)
            if not values or (unpacked := _put(snapshot, dict(formulation.layouts(values)))) is None:
                break
            for subject in flexible:
                _polish(snapshot, subject)
            is_kept = all(_count(each, each.layout) >= _count(each, before[each]) for each in sure)
            if is_kept and merit(flexible) > merit_before:
                return True
            if not unpacked:
                break
            take_up()
            formulation.rule_out(values, unpacked)
    for subject, layout in before.items():
        snapshot.put(subject, layout)
        snapshot.count(subject, counted[subject])
    return False


def _count(subject: Subject, layout: Layout | None) -> int:
    return 0 if layout is None else 1 if subject.is_whole else len(layout.picks)


def _put(snapshot: FleetSnapshot, layouts: Mapping[Subject, Layout | None]) -> list[str] | None:
    """Applies a solution and checks it exactly, as the solver uses pool totals and floating point.

    Returns the clusters where the pods do not pack onto nodes, or None if the whole solution is invalid.
    """
    base = snapshot.ledger.used.copy()
    for subject, layout in layouts.items():
        snapshot.put(subject, layout)
    is_exact = all(used <= max(key[0].limit(key[1]), base[key]) for key, used in snapshot.ledger.used.items())
    if not is_exact or any(forbidden_move(subject, layout) for subject, layout in layouts.items() if layout):
        return None
    unpacked = []
    for subject, layout in reversed(list(layouts.items())):
        with snapshot.without(subject):
            found = [
                name for name, pick in (layout.picks if layout else {}).items() if subject.room(name).unpacked(pick)
            ]
        if found:
            snapshot.put(subject, None)
            unpacked += found
    return sorted(set(unpacked))


def _polish(snapshot: FleetSnapshot, subject: Subject) -> None:
    """Reruns greedy placement in the room that the solver left, to get the best scores, flavors and proportions."""
    layout = subject.layout
    least = len(layout.picks) if layout and not subject.is_whole else 0
    with snapshot.without(subject), suppress(Refusal):
        for only in (None, layout.picks) if layout else (None,):
            found = attempt(subject, only)
            if isinstance(found, Layout) and len(found.picks) >= least:
                layout = found
                break
    if layout:
        snapshot.put(subject, layout)
