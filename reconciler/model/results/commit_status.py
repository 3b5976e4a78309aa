"""What has become of each pushed commit, for whoever pushed it."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from reconciler.model.problems import counted, listing
from reconciler.model.results.overview import Overview
from reconciler.model.state import Health, RefusedCommit, State


class CommitStatus(NamedTuple):
    commit: str
    state: Literal["pending", "success", "failure"]
    description: str


class CommitStatuses:
    """A commit is judged by the intents that it has changed, so another's trouble is not laid at its door."""

    def __init__(self) -> None:
        self._followed: dict[str, Collection[str]] = {}
        self._told: dict[str, CommitStatus] = {}
        self._ended: set[str] = set()

    def follow(self, overview: Overview, *, with_tip: bool = True) -> None:
        """The accepted commit, and earlier ones that still have no outcome."""
        changed = _changed(overview.state)
        for commit, intents in changed.items():
            is_tip = with_tip and overview.state.fleet and commit == overview.state.fleet.commit
            if commit not in self._followed and (
                is_tip or (commit not in self._ended and _judged(commit, intents, overview).state == "pending")
            ):
                self._followed[commit] = intents
        self._ended = {commit for commit in changed if commit not in self._followed}

    def news(self, overview: Overview, refused: RefusedCommit | None = None) -> Iterator[CommitStatus]:
        """What has not been told yet. Success is final, and so is the failure of a commit that is no longer the tip."""
        if refused := refused or overview.state.problems.refused:
            yield from self._if_new(CommitStatus(refused.by.commit, "failure", f"Refused: {refused.problems[0]}"))
        self.follow(overview)
        tip = overview.state.fleet and overview.state.fleet.commit
        for commit, intents in list(self._followed.items()):
            told = self._told.get(commit)
            if told and told.state != "pending" and commit != tip:
                del self._followed[commit], self._told[commit]
                self._ended.add(commit)
            elif not (told and told.state == "success"):
                yield from self._if_new(_judged(commit, intents, overview))

    def told(self, status: CommitStatus) -> None:
        self._told[status.commit] = status

    def _if_new(self, status: CommitStatus) -> list[CommitStatus]:
        return [] if self._told.get(status.commit) == status else [status]


def _changed(state: State) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {state.fleet.commit: set()} if state.fleet else {}
    for name, decision in state.decisions.items():
        if decision.changed_by:
            found.setdefault(decision.changed_by, set()).add(name)
    return found


def _judged(commit: str, intents: Collection[str], overview: Overview) -> CommitStatus:
    state = overview.state
    rows = [row for name in sorted(intents) for row in overview.by_intent.get(name, ())]
    open_ = [row for row in rows if row.summary not in (Health.HEALTHY, Health.SUSPENDED)]
    unapplied = {row.target.cluster for row in open_ if row.wait or not row.status.runs(row.target)}
    for item in (item for item in overview.attention if item.severity == "error" and item.code != "commit-refused"):
        is_of_files = not (item.intent or item.clusters) and state.fleet and commit == state.fleet.commit
        if item.intent in intents or is_of_files or (not item.intent and unapplied.intersection(item.clusters)):
            return CommitStatus(commit, "failure", str(item))
    rolling = [name for name in sorted(intents) if name in state.decisions and state.decisions[name].wave]
    if waiting := next((row for row in open_ if row.target.wait), None):
        return CommitStatus(commit, "pending", f"{waiting.decision.intent} waits for {waiting.target.wait}")
    if open_ or rolling:
        return CommitStatus(commit, "pending", f"Rolling out {listing(sorted(intents), 3)}")
    where = f"{counted(len(intents), 'intent')} on {counted(len({row.target.cluster for row in rows}), 'cluster')}"
    return CommitStatus(commit, "success", f"Applied and healthy: {where}" if rows else "Nothing is left to apply")
