"""What the reader of each fact is given."""

from collections.abc import Callable, Container
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from reconciler.kube.nodes import Node
from reconciler.kube.prometheus import PrometheusAccess
from reconciler.model.assignment import Assignment
from reconciler.model.facts import ClusterFacts
from reconciler.model.problems import Problem
from reconciler.sync.observe import Observation


class FactContext(Struct):
    assignment: Assignment
    known: ClusterFacts
    """The recorded facts."""
    now: datetime
    timeout: float
    prometheus: Callable[[], PrometheusAccess]
    has_listed_nodes: bool = False
    nodes: list[Node] | None = None
    """None unless they were listed, and that was allowed."""
    problems: list[Problem] = field(default_factory=list)


class Synced(NamedTuple):
    """The sync that has just ended."""

    seen: Observation
    autoscaled: Container[str]
    """The workloads that have an autoscaler from outside their intent."""
    is_whole: bool
    """It was of every intent. The controller also syncs single ones, many times a minute."""
    has_changes: bool
