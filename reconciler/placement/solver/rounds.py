"""One round of the exact search: some intents are taken up, solved together, and put down if that is better."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from reconciler.model.problems import Refusal
from reconciler.placement.attempt import attempt, forbidden_move
from reconciler.placement.snapshot import FleetSnapshot, Layout, Subject
from reconciler.placement.solver.formulation import Formulation, Worth

MAX_ROUNDS = 40
FRUITLESS = 5
"""A round that gains nothing counts as this many."""
MAX_CLUSTERS = 40
MAX_CANDIDATES = 900
"""Pairs of an intent and a cluster in one round."""
WORK_A_ROUND = 30_000
"""Search nodes times variables, so that a small problem is searched to its end."""
_MOST_SOLUTIONS = 10
"""A small problem is solved again while its solution does not pack."""


def placed(subjects: Sequence[Subject]) -> int:
    return sum(_count(each, each.layout) for each in subjects)


def doubts(snapshot: FleetSnapshot, subject: Subject) -> int:
    """How many of its targets the facts say may not run."""
    if not ((layout := subject.layout) and snapshot.has_facts):
        return 0
    with snapshot.without(subject):
        return sum(bool(subject.room(name).doubt(pick)) for name, pick in layout.picks.items())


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
    """Those in `sure` keep a place. Returns whether the merit has risen."""
    before, merit_before = {subject: subject.layout for subject in flexible}, merit(flexible)
    counted = {subject: subject.counted_on for subject in flexible}

    def take_up() -> None:
        for subject, layout in before.items():
            snapshot.put(subject, None)
            snapshot.count(subject, {name: subject.shares[name] for name in subject.stuck_in(layout)})

    take_up()
    with suppress(Refusal):  # An intent that does not render on a cluster that it had no need of until now.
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
    """The solver works on totals and in floating point, so its result counts only as far as it holds on nodes.

    Gives the clusters where it does not, or None if none of it counts.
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
    """The solver finds room. Scores, flavors and proportions come from choosing again within what it left."""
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
