"""Where placing one intent at a time leaves some out, an exact search rearranges those not yet running.

It is local on purpose. On a whole large fleet the solver does worse in any bearable time than the greedy
start, so each round takes only some unplaced intents, their clusters, and the newcomers on those.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from reconciler.model.problems import Refusal
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.solver.rounds import FRUITLESS, MAX_CANDIDATES, MAX_CLUSTERS, MAX_ROUNDS, placed, rearrange
from reconciler.placement.subject import Subject

_PROVEN = 0.5  # Within this of the bound, no further intent can be placed.


def is_short(subject: Subject) -> bool:
    layout = subject.layout
    return not subject.errors and (layout is None or any(name not in subject.running for name in layout.refused))


class Repairer:
    def __init__(self, snapshot: FleetSnapshot) -> None:
        self._snapshot, self.rounds = snapshot, MAX_ROUNDS

    def repair(self, tier: Sequence[Subject], seen: Sequence[Subject]) -> None:
        """`tier` has the intents of one priority. `seen` also has higher priorities, which must stay placed."""
        pending, gained = deque(filter(is_short, tier)), False
        while pending and self.rounds > 0:
            flexible, region = self._neighbourhood(pending, seen)
            if flexible:
                sure = set(flexible) - set(tier)
                is_better = rearrange(self._snapshot, flexible, sure, region, gap=_PROVEN, merit=placed)
                self.rounds -= 1 if is_better else FRUITLESS
                gained |= is_better and len(flexible) < len(seen)
            if gained and not pending:  # What one round has moved may have opened a way for an earlier one.
                pending, gained = deque(filter(is_short, tier)), False

    def _neighbourhood(self, pending: deque[Subject], seen: Sequence[Subject]) -> tuple[list[Subject], set[str]]:
        newcomers: dict[str, list[Subject]] = defaultdict(list)
        for subject in seen:
            for name in subject.layout.picks if subject.layout else ():
                newcomers[name] += [subject] * (name not in subject.running)
        flexible: set[Subject] = set()
        region: set[str] = set()
        reach: deque[Subject] = deque()
        size = 0

        def add(subject: Subject) -> None:
            nonlocal size
            is_at_zero = subject.rules.divide and not subject.total  # The program would give it no target.
            if subject not in flexible and size < MAX_CANDIDATES and not is_at_zero:
                flexible.add(subject)
                size += min(len(subject.allowed), MAX_CLUSTERS)
                reach.append(subject)

        def spread_out(subject: Subject, clusters: Sequence[str]) -> None:
            for name in clusters:
                if name not in region and len(region) < MAX_CLUSTERS and size < MAX_CANDIDATES:
                    region.add(name)
                    for other in newcomers[name]:
                        add(other)
            groups = {constraint.occupancy for constraint in subject.constraints}
            for other in seen if groups else ():
                is_new = other.layout and other.layout.picks.keys() - other.running.keys()
                if is_new and any(constraint.occupancy in groups for constraint in other.constraints):
                    add(other)

        while pending and size < MAX_CANDIDATES / 2 and len(region) < MAX_CLUSTERS:
            subject = pending.popleft()
            if is_short(subject) and (clusters := self._hopes(subject, newcomers)):
                add(subject)
                spread_out(subject, clusters)
        while reach:
            subject = reach.popleft()
            spread_out(subject, subject.allowed)
        if size < MAX_CANDIDATES:  # Other unplaced intents in this region can join the round.
            for subject in [s for s in pending if is_short(s) and region.issuperset(s.allowed)]:
                if self._hopes(subject, newcomers):
                    add(subject)
        # Beyond those, a newcomer may go to any of its clusters that has room as it is.
        beyond = {name for subject in flexible if len(subject.allowed) <= MAX_CLUSTERS for name in subject.allowed}
        return [subject for subject in seen if subject in flexible], region | beyond

    def _hopes(self, subject: Subject, newcomers: Mapping[str, list[Subject]]) -> list[str]:
        """The clusters where the intent might fit if the newcomers there moved. Empty if there are too few."""
        hopes = []
        with self._snapshot.without(subject), suppress(Refusal):
            for name in subject.allowed:
                charges = [o.layout.picks[name].charge for o in newcomers[name] if o.layout and o is not subject]
                freed = sum(charges, Counter())
                self._snapshot.ledger.add(freed, sign=-1)
                try:
                    room, share = subject.room(name), 1 if subject.rules.divide else None
                    hopes += [name] * any(room.might_fit(option, share) for option in subject.options(name))
                finally:
                    self._snapshot.ledger.add(freed)
                if len(hopes) >= max(MAX_CLUSTERS, subject.wanted):
                    break
        if not subject.is_whole:
            return [name for name in hopes if subject.layout is None or name in subject.layout.refused]
        return hopes if len(hopes) >= (subject.wanted if subject.rules.count or subject.is_everywhere else 1) else []
