"""Answering a push, for either driver."""

from reconciler.engine.step import StepResult
from reconciler.kube.git_host import GitHost
from reconciler.model.results.commit_status import CommitStatuses
from reconciler.model.results.overview import Overview
from reconciler.model.state import State


class Answers:
    def __init__(self, host: GitHost) -> None:
        self._host, self._statuses = host, CommitStatuses()

    def follow(self, state: State) -> None:
        """What an earlier process has left pending."""
        self._statuses.follow(Overview(state), with_tip=False)

    async def post(self, step: StepResult, fleet: str) -> bool:
        """Returns whether the host has all there is to tell."""
        if news := list(self._statuses.news(Overview(State() if step.failure else step.state), step.refused)):
            for status in (done := await self._host.post(news, f"reconciler/{fleet}")):
                self._statuses.told(status)
            return len(done) == len(news)
        return True
