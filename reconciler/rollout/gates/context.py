"""The inputs of every gate: the action on a target, and its intent's context."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto

from msgspec import Struct

from reconciler.model.decisions import Decision, Target
from reconciler.model.fleet import Fleet
from reconciler.model.spec.placement import Group
from reconciler.model.spec.rollout import RolloutFields
from reconciler.model.state import State
from reconciler.rollout.calendar import Calendar
from reconciler.rollout.clock import Clock


class Action(Enum):
    CREATE = auto()
    UPDATE = auto()
    """To another revision."""
    RESIZE = auto()
    """To another share, flavor or pool, at the revision that it has."""
    APPLY = auto()
    """What was decided earlier, and has yet to reach the cluster."""
    DELETE = auto()

    @property
    def brings_revision(self) -> bool:
        return self in _WITH_REVISION


_WITH_REVISION = (Action.CREATE, Action.UPDATE)


class GateContext(Struct):
    before: Decision
    goal: Decision
    """The decision with every target as the repository asks for it."""
    decided: Mapping[str, Decision]
    """The intents that this plan has decided so far, which include this one's dependencies."""
    fleet: Fleet
    state: State
    clock: Clock
    calendar: Calendar
    groups: Sequence[Group] = ()
    readdressed: Collection[str] = ()
    """The clusters where the desired revision changes only the addresses of peers and dependencies."""
    rollout: RolloutFields | None = None
    content: Callable[[str, str | None], str | None] = lambda *_: None
    """The digest that an Approval needs for a cluster at a commit (None: the tip). None if it lacks that cluster."""

    def failing_over(self, target: Target) -> list[Target]:
        """The targets on failed clusters that `target` replaces. Each has one successor, except with `divide`."""
        goal, started = self.goal, {old.cluster for old in self.before.targets if not old.dormant}
        lost = [old for old in self.before.targets if old.cluster in target.replaces and old.cluster in goal.outages]
        if goal.is_divided or not lost:
            return lost
        since = min(goal.outages[old.cluster].since for old in lost)
        heirs = (
            each.cluster
            for each in goal.staying
            if any(old.cluster in each.replaces for old in lost) or (each.cluster in started and each.since > since)
        )
        return lost if target.cluster in sorted(heirs, key=lambda name: name not in started)[: len(lost)] else []

    def revision_on(self, target: Target) -> int:
        """The revision that has reached the target's cluster."""
        status = self.state.status_of(self.goal.intent, target.cluster)
        return target.revision if status.has_begun(target) or status.revision is None else status.revision
