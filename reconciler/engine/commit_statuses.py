"""Answering a push, for either driver."""

from datetime import timedelta

from reconciler.engine.step import StepResult
from reconciler.kube.git_host import GitHost
from reconciler.model.results.commit_status import CommitStatuses
from reconciler.model.state import State

_REPEATED_FOR = timedelta(hours=1)
"""Not for ever, as GitHub takes only 1,000 statuses for one commit."""


class Answers:
    def __init__(self, host: GitHost) -> None:
        self._host, self._statuses = host, CommitStatuses()

    def resume(self, state: State, age: timedelta) -> None:
        """An earlier process has posted what this says, or has tried to. So for a while it is posted again."""
        self._statuses.note(state)
        if age > _REPEATED_FOR:
            self._statuses.unposted.clear()

    def note(self, step: StepResult, *, has_looked: bool = True) -> None:
        if step.refused or not step.failure:
            self._statuses.note(step.state, step.refused, has_looked=has_looked)

    async def post(self, fleet: str) -> bool:
        """Returns whether the host has all there is to tell."""
        unposted = self._statuses.unposted
        news = list(unposted.values())
        done = await self._host.post(news, f"reconciler/{fleet}") if news else []
        for status in (status for status in done if unposted.get(status.commit) == status):
            del unposted[status.commit]
        return len(done) == len(news)
