"""Placing one intent, with the strategy that its rules call for: `count`, `all` or `divide`."""

from collections.abc import Collection
from typing import Any

from reconciler.model.problems import Refusal, contained, listing
from reconciler.placement.division import divided_layout
from reconciler.placement.greedy import Shortfall, counted_layout, everywhere_layout
from reconciler.placement.subject import Layout, Subject


class guarded(contained):
    """Records an error in the intent's rules or render on the subject, so that other intents go on."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._origin = subject, subject.rules.origin

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        if isinstance(error, Exception):
            self._subject.errors = (error if isinstance(error, Refusal) else self.as_refusal(error)).problems
        return isinstance(error, Exception)


def attempt(subject: Subject, only: Collection[str] | None = None) -> Layout | Shortfall:
    """Call this inside `snapshot.without(subject)`. `only` limits the candidate clusters."""
    if subject.is_everywhere and subject.running and not subject.allowed:
        return Shortfall("matches no cluster. To delete what it runs, remove the intent")
    strategy = divided_layout if subject.rules.divide else counted_layout if subject.is_whole else everywhere_layout
    layout = strategy(subject, only)
    return forbidden_move(subject, layout) or layout if isinstance(layout, Layout) else layout


def forbidden_move(subject: Subject, layout: Layout) -> Shortfall | None:
    """Refuses to move an immovable intent. A move takes from one cluster and gives to another; resizing is not one."""
    if not subject.running:
        return None
    before = {name: (subject.rules.divide and subject.shares[name]) or 1 for name in subject.running}
    after = {name: 1 for name in layout.refused if subject.allows(name)}  # Not there yet, but on its way.
    after |= {name: pick.share or 1 for name, pick in layout.picks.items()}
    losing = [name for name in before if after.get(name, 0) < before[name]]
    gaining = [name for name in after if after[name] > before.get(name, 0)]
    if losing and gaining and not subject.is_movable:
        cause = "has volume claims" if subject.rules.movable is None else "is not movable"
        move = f"would have to move from {listing(losing)} to {listing(gaining)}"
        return Shortfall(f"{move}, and {cause}. To allow that, set placement.movable: true", after)
    return None
