"""Swaps between new intents, for when one has taken the only room in which another's pods would run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from reconciler.model.problems import Refusal
from reconciler.placement.attempt import attempt
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.solver.rounds import count_may_not_run, placed
from reconciler.placement.subject import Layout, Subject

MAX_SWAPS = 200
"""The most swaps tried for the intents of one priority."""


def swap_unschedulable(snapshot: FleetSnapshot, tier: Sequence[Subject]) -> None:
    """Places an intent that may not run again, with other new ones, and keeps the result if more targets will run."""
    new = [subject for subject in tier if snapshot.has_facts and subject.layout and not subject.intent.targets]
    tries = MAX_SWAPS
    for subject in (subject for subject in new if subject.layout and subject.layout.avoided):
        for chosen, avoided in _changes(subject, new) if count_may_not_run(snapshot, subject) else ():
            if (tries := tries - 1) < 0:
                return
            if _choose_again(snapshot, chosen, avoided) and not count_may_not_run(snapshot, subject):
                break


def _changes(subject: Subject, new: Sequence[Subject]) -> Iterator[tuple[list[Subject], set[str]]]:
    """The swaps to try: the intents to place again, in order, and the clusters that they must avoid."""
    bonds = {constraint.occupancy for constraint in subject.constraints if constraint.occupancy.rule == "affinity"}
    # An affinity group's first member chose the domain for all, without considering the others.
    members = [other for other in new if any(constraint.occupancy in bonds for constraint in other.constraints)]
    for name in subject.allowed if len(members) > 1 and subject.rules.count else ():
        yield members, set(subject.allowed) - {name} if subject.rules.count == 1 else {name}
    for other in new:
        is_rival = other is not subject and other.layout and any(map(subject.allows, other.layout.picks))
        if is_rival and not other.is_everywhere:
            yield [subject, other], set()


def _choose_again(snapshot: FleetSnapshot, chosen: Sequence[Subject], avoided: set[str]) -> bool:
    before = {subject: subject.layout for subject in chosen}
    targets, at_risk = placed(chosen), sum(count_may_not_run(snapshot, subject) for subject in chosen)
    for subject in chosen:
        snapshot.put(subject, None)
    with suppress(Refusal):
        for subject in chosen:
            with snapshot.without(subject):
                found = attempt(subject, set(subject.allowed) - avoided if avoided else None)
            snapshot.put(subject, found if isinstance(found, Layout) else None)
        if placed(chosen) >= targets and sum(count_may_not_run(snapshot, subject) for subject in chosen) < at_risk:
            return True
    for subject, layout in before.items():
        snapshot.put(subject, layout)
    return False
