"""A fleet's status as one row per target, shared by every view."""

from collections.abc import Iterator

from msgspec import Struct

from reconciler.model.decisions import Decision, Target
from reconciler.model.results.result import Scope
from reconciler.model.state import State
from reconciler.model.status import Health, Sync, TargetStatus
from reconciler.model.wait import Wait

FAILING, WAITING = "Failing", "Waiting"
SUMMARIES = (
    Sync.FAILED, Health.DEGRADED, FAILING, Health.UNKNOWN, Sync.PENDING, Health.PROGRESSING, Sync.TERMINATING, WAITING,
    Health.SUSPENDED, Health.HEALTHY,
)  # fmt: skip
"""From worst to best."""


class Row(Struct):
    decision: Decision
    target: Target
    status: TargetStatus
    is_reachable: bool = True
    summary: str = ""
    """Sync and health in one word, worked out from the rest. Failing means that the pods report why they cannot run."""

    def __post_init__(self) -> None:
        self.summary = self._summary()

    @property
    def sync(self) -> Sync:
        """A target that was applied at an earlier decision is pending."""
        is_outdated = self.status.sync == Sync.APPLIED and not self.status.runs(self.target)
        return Sync.PENDING if is_outdated else self.status.sync

    @property
    def wait(self) -> Wait | None:
        return self.target.wait or self.status.wait

    @property
    def message(self) -> str:
        wait = f"waits for {self.target.wait.in_full}" if self.target.wait else None
        is_said = wait and self.status.wait and self.status.wait.deliberate
        checks = (f"check {name}: {result.message or result.outcome}" for name, result in self.status.checks.items())
        return "; ".join(filter(None, (wait, None if is_said else self.status.message, *self.status.errors, *checks)))

    def _summary(self) -> str:
        status, sync, wait = self.status, self.sync, self.wait
        if not self.is_reachable:
            return Health.UNKNOWN
        if sync == Sync.FAILED or status.health == Health.DEGRADED:
            return Sync.FAILED if sync == Sync.FAILED else Health.DEGRADED
        if status.cause:
            return FAILING
        if wait and wait.kind not in ("failed-revision", "stage", "hook"):
            target = self.target
            if target.dormant or target.deferred or status.health in (Health.HEALTHY, Health.SUSPENDED):
                return WAITING
        return status.health if sync == Sync.APPLIED or status.health == Health.SUSPENDED else sync

    @property
    def version(self) -> str:
        """The images, or the chart. A chart that has one image shows that too, as values often set it."""
        chart, images = self.status.chart, ", ".join(self.status.images)
        return f"{chart} ({images})" if chart and len(self.status.images) == 1 else chart or images


def status_rows(state: State, scope: Scope) -> Iterator[Row]:
    for name, decision in sorted(state.decisions.items()):
        for target in decision.targets:
            if scope.has(intent=name, cluster=target.cluster):
                yield Row(decision, target, state.status_of(name, target.cluster), state.is_reachable(target.cluster))
