"""Why an intent runs where it does, or why it cannot."""

from collections.abc import Mapping

from msgspec import Struct, field

from reconciler.model.decisions import Size, Start
from reconciler.model.problems import Problem
from reconciler.model.results.freshness import Seen
from reconciler.model.results.overview import Overview
from reconciler.model.wait import Wait


class Score(Struct, frozen=True):
    """One preference's part of a cluster's score."""

    preference: str
    value: str
    points: float


class Finding(Struct, frozen=True):
    cluster: str
    chosen: bool
    rule: str
    """The deciding rule, such as `requires`, `capacity` or `score`."""
    reason: str
    size: Size | None = None
    scores: tuple[Score, ...] = ()

    @property
    def score(self) -> float | None:
        return round(sum(score.points for score in self.scores), 6) if self.scores else None


class Explanation(Struct, frozen=True):
    intent: str
    placed: bool
    problems: tuple[Problem, ...]
    findings: tuple[Finding, ...] = ()
    remedies: list[str] = field(default_factory=list)
    """Single changes that would place it, the smallest first."""
    timing: tuple[str, ...] = ()
    starts: Mapping[str, Start] = field(default_factory=dict)
    room_seen: tuple[Seen, ...] = ()
    waits: Mapping[Wait, list[str]] = field(default_factory=dict)
    """Each wait, with the clusters that it applies to."""
    recorded: Overview | None = None
    """What runs now, as `status` has it."""
