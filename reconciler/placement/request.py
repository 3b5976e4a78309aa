"""What placement takes, and what it returns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct, field

from reconciler.model.decisions import Phase, Size, Target
from reconciler.model.facts import ClusterFacts
from reconciler.model.k8s.demand import Option, PodSet
from reconciler.model.problems import Problem, counted
from reconciler.model.spec.cluster import Cluster, Taint
from reconciler.model.spec.placement import Group
from reconciler.model.spec.rules import Rules

Scaled = Mapping[str, Mapping[str, int]]
"""By cluster and workload, the replicas that an autoscaler has scaled up to."""


class IntentRequest(Struct, eq=False):
    """One intent to place."""

    name: str
    rules: Rules
    options: Callable[[Cluster], Sequence[Option]]
    """Its flavors on a cluster, the preferred first. This may render, and so may raise a Refusal."""
    is_uniform: Callable[[], bool] = lambda: False
    """Whether `options` is known to give the same for every cluster."""
    has_volumes: Callable[[Cluster], bool] = lambda cluster: False
    labels: Mapping[str, str] = field(default_factory=dict)
    priority: int = 0
    targets: Sequence[Target] = ()
    spread_over: Mapping[str, int] = field(default_factory=dict)
    finished_on: frozenset[str] = frozenset()
    """The clusters where the intent has only finished Jobs. Moving those would run them again."""
    shunned: Mapping[str, Taint] = field(default_factory=dict)
    """Failing clusters, each with a taint that applies to this intent alone and cannot be tolerated."""
    hours: tuple[int, ...] = ()
    """For a Job with `startWithin`, the hours that it may start in. It is scored by their lowest carbon."""
    lingers: bool = False
    """Gates may delay its targets' changes, so the room that a change frees is not free yet."""
    scaled: Scaled = field(default_factory=dict)
    behind: Collection[str] = ()
    """The clusters where it still runs its former pods."""

    @property
    def as_occupant(self) -> "Occupant":
        return Occupant(self.name, self.labels, self.targets, self.scaled, self.rules.divide is not None)


class Occupant(Struct, frozen=True):
    """An intent that is not to be placed. Its targets stay as they are."""

    name: str
    labels: Mapping[str, str]
    targets: Sequence[Target]
    scaled: Scaled = field(default_factory=dict)
    is_divided: bool = False
    options: Callable[[Cluster], Sequence[Option]] | None = None
    """Like `IntentRequest.options`, if the intent renders."""


class PlacementRequest(Struct, frozen=True):
    clusters: Sequence[Cluster]
    intents: Sequence[IntentRequest]
    occupants: Sequence[Occupant] = ()
    groups: Sequence[Group] = ()
    facts: Mapping[str, ClusterFacts] = field(default_factory=dict)


class Rejection(NamedTuple):
    """Why not this cluster: the rule, and what it found."""

    rule: str
    reason: str


class Pending(Struct, frozen=True):
    """Why some pods would not run."""

    workload: str
    reason: str

    @classmethod
    def of(cls, workload: str, bound: int, wanted: int, cause: str) -> "Pending":
        return cls(workload, f"{bound} of {counted(wanted, 'pod')} fit{'s' * (bound == 1)}; {cause}")


class PodChange(IntEnum):
    NONE = 0
    REPLACED = 1
    """The pods are replaced, and need no more room afterwards."""
    GROWN = 2


class Choice(Struct, frozen=True):
    size: Size
    demand: dict[str, dict[str, str]]
    reason: str
    passed_over: tuple[str, ...] = ()
    pods: tuple[PodSet, ...] = ()
    change: PodChange = PodChange.NONE
    may_not_run: str | None = None


class PlacementResult(Struct, frozen=True):
    choices: Mapping[str, Choice] | None
    """By cluster. None if the intent cannot be placed, so it is held."""
    problems: tuple[Problem, ...] = ()
    stuck: frozenset[str] = frozenset()
    """Clusters where it runs and has no room to change. Those targets stay as they are."""
    why: tuple[str, ...] = ()
    avoided: Collection[str] = ()
    """Other clusters whose facts influenced the choice."""
    spread_over: Mapping[str, int] = field(default_factory=dict)
    is_settled: bool = False
    """The result does not depend on other intents, and theirs are the same if this one is passed as an Occupant."""


def staying(targets: Sequence[Target]) -> dict[str, Target]:
    return {target.cluster: target for target in targets if target.phase != Phase.RETIRING}
