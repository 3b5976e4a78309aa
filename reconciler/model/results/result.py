"""The outcome of a pass, from which every report is made."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from reconciler.model.decisions import Decision, Size
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.problems import Problem, has_errors
from reconciler.model.results.allocation import PoolAllocation
from reconciler.model.results.freshness import Seen, room_seen
from reconciler.model.state import State
from reconciler.model.wait import Wait

Verb = Literal["create", "update", "replace", "delete"]
Cause = Literal["change", "drift", "pending"]
"""The files under review; an edit made on the cluster; or an earlier decision that is yet to be carried out."""


class FieldChange(Struct, frozen=True):
    path: str
    before: Any
    after: Any


class Change(Struct, frozen=True):
    action: Verb
    cluster: str
    intent: str
    api_version: str
    id: ObjectId
    fields: tuple[FieldChange, ...] = ()
    wait: Wait | None = None
    """In a dry run, the gate that must open first."""
    cause: Cause = "change"
    drifted: tuple[str, ...] = ()
    """For an object that is both edited and drifted, the paths that differ only because of drift."""
    checked: bool = True
    """The change was validated by a server-side dry run."""
    restarts: bool = False
    pods: int | None = None
    """How many pods restart, if known."""
    is_hook: bool = False
    """In a dry run, a hook that is to run."""


class Move(Struct, frozen=True):
    """How an intent's targets change. `leaves` and `joins` give each cluster's reason."""

    intent: str
    file: str
    leaves: Mapping[str, str]
    joins: Mapping[str, str]
    resizes: Mapping[str, tuple[Size, Size]]
    is_edited: bool
    """False if only changes to other files caused the move."""


class PlanSummary(Struct, frozen=True):
    """What a plan does to the fleet as a whole."""

    moves: Sequence[Move] = ()
    before: Sequence[PoolAllocation] = ()
    after: Sequence[PoolAllocation] = ()


class Scope(Struct, frozen=True):
    """The `--intent` and `--cluster` filters. They narrow what is applied and shown, not what is decided."""

    intents: frozenset[str] = frozenset()
    clusters: frozenset[str] = frozenset()

    def has(self, *, intent: str | None = None, cluster: str | None = None) -> bool:
        return (not intent or not self.intents or intent in self.intents) and (
            not cluster or not self.clusters or cluster in self.clusters
        )

    def narrow(self, problems: Iterable[Problem], decisions: Mapping[str, Decision]) -> tuple[Problem, ...]:
        """An error that holds an intent concerns every cluster, wherever it was found."""
        held = {name for name, decision in decisions.items() if decision.hold}
        return tuple(
            p
            for p in dict.fromkeys(problems)
            if self.has(intent=p.intent, cluster=None if p.intent in held and p.severity == "error" else p.cluster)
        )


class Result(Struct, frozen=True):
    commit: str | None = None
    dry_run: bool = False
    problems: tuple[Problem, ...] = ()
    changes: tuple[Change, ...] = ()
    state: State = field(default_factory=State)
    scope: Scope = Scope()
    summary: PlanSummary = PlanSummary()
    is_planned: bool = False
    offline: bool = False
    base: str | None = None
    """The commit that the files were compared with."""
    without: tuple[str, ...] = ()
    """The clusters that a what-if run treats as lost."""
    path: str = "."
    """The fleet's folder in its repository."""
    time: datetime | None = None

    @property
    def room_seen(self) -> tuple[Seen, ...]:
        return room_seen(
            self.state.facts, (name for name in self.state.facts if self.scope.has(cluster=name)), self.time
        )

    @property
    def ok(self) -> bool:
        return not has_errors(self.problems)
