"""Where a new intent may not run, another new one may have taken the only room in which it would."""

from collections.abc import Sequence
from contextlib import suppress

from reconciler.model.problems import Refusal
from reconciler.placement.attempt import attempt
from reconciler.placement.snapshot import FleetSnapshot, Layout, Subject
from reconciler.placement.solver.rounds import doubts, placed

MAX_SWAPS = 200
"""Tried for the intents of one priority."""


def swap_doubtful(snapshot: FleetSnapshot, tier: Sequence[Subject]) -> None:
    """Each in turn chooses again before one of those, and the two keep the result if more of them will run."""
    new = [subject for subject in tier if snapshot.has_facts and subject.layout and not subject.intent.targets]
    tries = MAX_SWAPS
    for subject in (subject for subject in new if subject.layout and subject.layout.doubted):
        for other in new if doubts(snapshot, subject) else ():
            is_rival = other is not subject and other.layout and any(map(subject.allows, other.layout.picks))
            if is_rival and not other.is_everywhere:
                if (tries := tries - 1) < 0:
                    return
                if _swap(snapshot, subject, other) and not doubts(snapshot, subject):
                    break


def _swap(snapshot: FleetSnapshot, *pair: Subject) -> bool:
    before = {subject: subject.layout for subject in pair}
    targets, unsure = placed(pair), sum(doubts(snapshot, subject) for subject in pair)
    for subject in pair:
        snapshot.put(subject, None)
    with suppress(Refusal):
        for subject in pair:
            with snapshot.without(subject):
                found = attempt(subject)
            snapshot.put(subject, found if isinstance(found, Layout) else None)
        if placed(pair) >= targets and sum(doubts(snapshot, subject) for subject in pair) < unsure:
            return True
    for subject, layout in before.items():
        snapshot.put(subject, layout)
    return False
