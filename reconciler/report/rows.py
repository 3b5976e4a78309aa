"""A fleet's status as one row a target, for every format to share."""

from collections.abc import Iterator
from typing import NamedTuple

from reconciler.model.results.result import Scope
from reconciler.model.state import Decision, Health, State, Sync, Target, TargetStatus
from reconciler.model.wait import Wait


class Row(NamedTuple):
    decision: Decision
    target: Target
    status: TargetStatus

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
        return "; ".join(filter(None, (wait, None if is_said else self.status.message, *checks)))

    @property
    def summary(self) -> Sync | Health:
        return self.status.health if self.sync == Sync.APPLIED else self.sync


def status_rows(state: State, scope: Scope) -> Iterator[Row]:
    for name, decision in sorted(state.decisions.items()):
        for target in decision.targets:
            if scope.has(intent=name, cluster=target.cluster):
                yield Row(decision, target, state.status_of(name, target.cluster))
