"""What `reconcile recommend` proposes, and on what evidence."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Literal

from msgspec import Struct, field

from reconciler.model.k8s.demand import Amounts
from reconciler.model.problems import Problem
from reconciler.model.spec.schedule import Window

Period = Literal["daily", "weekly"]


class Evidence(Struct, frozen=True):
    """What one workload has used on one cluster."""

    cluster: str
    minutes: int
    """The number of minutes with both a CPU and a memory sample."""
    cpu: float
    """In cores: the 95th percentile of each minute's busiest pod."""
    total_cpu: float
    """The same for all of its pods together."""
    memory: float
    """In bytes: the most that any pod has held."""
    killed_at: float | None
    """The memory at which a pod was OOM-killed."""
    cpu_trend: tuple[float | None, ...]
    memory_trend: tuple[float | None, ...]


class Sizing(Struct, frozen=True):
    flavor: str | None
    requests: Amounts
    """The requests of the container that takes the flavor."""
    replicas: int | None
    schedule: tuple[Window, ...] = ()


class Recommendation(Struct, frozen=True):
    """For one workload, on the clusters that get its flavor and replicas from the same lines of YAML."""

    intent: str
    workload: str
    clusters: tuple[str, ...]
    current: Sizing
    proposed: Sizing
    evidence: tuple[Evidence, ...]
    reasons: tuple[str, ...]
    period: Period | None = None
    borrowed_from: tuple[str, ...] = ()
    monthly_saving: float | None = None
    """None where a pool has no prices."""

    @property
    def is_change(self) -> bool:
        return self.proposed != self.current


class ProposedMove(Struct, frozen=True):
    intent: str
    leaves: tuple[str, ...]
    joins: tuple[str, ...]
    monthly_saving: float


class Advice(Struct, frozen=True):
    history: timedelta
    recommendations: tuple[Recommendation, ...]
    problems: tuple[Problem, ...]
    files: Mapping[str, str] = field(default_factory=dict)
    """The new text of each file that changes. The fleet has been placed with these."""
    moves: tuple[str, ...] = ()
    """The moves that the new sizes would cause."""
    proposed_moves: tuple[ProposedMove, ...] = ()
    is_written: bool = False
    branch: str | None = None
    is_pushed: bool = False

    @property
    def monthly_saving(self) -> float | None:
        savings = [r.monthly_saving for r in self.recommendations if r.monthly_saving is not None]
        savings += (move.monthly_saving for move in self.proposed_moves)
        return round(sum(savings), 2) if savings else None
