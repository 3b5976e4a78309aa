"""What needs someone's attention: where, why, from which commit, and what to do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from reconciler.model.decisions import Blame, Decision
from reconciler.model.problems import Problem, listing
from reconciler.model.results.result import Scope
from reconciler.model.results.rows import FAILING, Row
from reconciler.model.results.summaries import outages, progress, waits
from reconciler.model.state import State
from reconciler.model.status import Health, Sync

_RETRY = "Push a fix, or revert that commit."
_ADVICE = {
    Sync.FAILED: _RETRY,
    Health.DEGRADED: "Look at its pods and events. Then push a fix, or revert that commit.",
    FAILING: "Look at its pods and events. If the commit is the cause, revert it.",
}
_CODES = {Sync.FAILED: "apply-refused", Health.DEGRADED: "not-healthy", FAILING: "not-healthy"}


class Item(Struct, frozen=True):
    title: str
    code: str
    problems: tuple[Problem, ...]
    severity: Literal["error", "warning"] = "error"
    intent: str | None = None
    clusters: tuple[str, ...] = ()
    by: Blame | None = None
    since: datetime | None = None
    advice: str | None = None
    """What to do, if the problems' messages do not say."""
    revision: int | None = None
    """The revision that its targets were last synced for."""

    @classmethod
    def of(cls, title: str, code: str, *causes: str, **more: object) -> "Item":
        return cls(title, code, tuple(Problem(code, cause) for cause in causes), **more)  # type: ignore[arg-type]

    @property
    def subject(self) -> str:
        return " on ".join(filter(None, (self.intent, listing(self.clusters, 4))))

    @property
    def causes(self) -> list[str]:
        return list(dict.fromkeys(map(str, self.problems)))

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.title, self.subject, self.causes[0])))


def of_source(state: State, tip: Blame | None) -> Iterator[Item]:
    """`tip` is the source branch's latest commit, if known."""
    if (fleet := state.fleet) is None:
        return
    branch, refused = fleet.source.ref.removeprefix("refs/heads/"), state.problems.refused
    if refused:
        advice = f"{branch} is ahead, at {refused.by.commit[:7]}, and {fleet.commit[:7]} stays in force. {_RETRY}"
        yield Item(
            "Commit refused", "commit-refused", refused.problems, by=refused.cause, since=refused.since, advice=advice
        )
    if tip and tip.commit not in (fleet.commit, refused and refused.by.commit):
        cause = f"{branch} is ahead, at {tip.commit[:7]}, and no pass has taken that up: {fleet.commit[:7]} is in force"
        advice = "If this lasts, check that the controller or pipeline runs, and not from an outdated clone."
        yield Item.of("Not applied yet", "source-ahead", cause, severity="warning", by=tip, advice=advice)


def of_problems(problems: Iterable[Problem], state: State, scope: Scope) -> Iterator[Item]:
    """Groups each intent's errors into one item. Failed rollouts and cluster status are reported separately."""
    groups: dict[tuple[object, ...], list[Problem]] = defaultdict(list)
    for problem in scope.narrow((p for p in problems if p.code != "rollout-failed"), state.decisions):
        is_joint = problem.intent and problem.severity == "error"
        groups[problem.intent, problem.severity, None if is_joint else problem.code].append(problem)
    for name, decision in state.decisions.items():  # Older state has the problem only in the hold.
        if (
            decision.hold
            and decision.is_held_by_error
            and scope.has(intent=name)
            and not any(k[0] == name for k in groups)
        ):
            groups[name, "error", None].append(Problem(decision.hold.code, decision.hold.reason, intent=name))
    for found in groups.values():
        first, known = found[0], state.decisions.get(found[0].intent or "")
        hold = known.hold if known and known.is_held_by_error and first.severity == "error" else None
        yield Item(
            "Held" if hold else first.code.replace("-", " ").capitalize(),
            first.code,
            tuple(found),
            first.severity,
            first.intent,
            tuple(dict.fromkeys(problem.cluster for problem in found if problem.cluster)),
            hold.by if hold else None,
            hold.since if hold else None,
            "What it runs stays as it is until this is fixed." if hold and known and known.targets else None,
        )


def of_clusters(state: State, scope: Scope) -> Iterator[Item]:
    """Unreachable clusters with the same error share one item."""
    lost = defaultdict(list)
    for name, status in state.status.items():
        if not status.reachable and scope.has(cluster=name):
            lost[status.message or "it does not answer"].append(status)
    groups = list(lost.items())
    if len(groups) > 3:
        groups = [(f"on {groups[0][1][0].cluster}: {groups[0][0]}", [each for _, some in groups for each in some])]
    for cause, found in groups:
        clusters, since = tuple(status.cluster for status in found), min(status.since for status in found)
        advice = (
            "What runs there is unknown, and nothing is deleted. Check its API server, the network and the credentials."
        )
        yield Item.of("Unreachable", "unreachable", cause, clusters=clusters, since=since, advice=advice)


def of_intent(decision: Decision, rows: Sequence[Row], state: State, scope: Scope) -> Iterator[Item]:
    name, by = decision.intent, decision.desired and decision.desired.blame
    if decision.failed:
        advice = "Push a new revision, revert that commit, or raise rollout.attempt to try this one again."
        yield Item.of(
            "Rollout failed", "rollout-failed", progress(decision, state) or "", intent=name, by=by, advice=advice
        )
    alike: dict[tuple[str, int], list[Row]] = defaultdict(list)
    for row in (row for row in rows if row.summary in _ADVICE):
        alike[row.summary, row.status.tried or row.status.revision or row.target.revision].append(row)
    for (word, revision), found in alike.items():
        said: dict[str, list[str]] = defaultdict(list)
        for row in found:
            first = row.status.cause if word == FAILING else row.status.message
            for text in filter(None, (first, *row.status.errors)):
                said[text].append(row.target.cluster)
        causes = [t if len(where) == len(found) else f"On {listing(where, 3)}: {t}" for t, where in said.items()]
        yield Item.of(
            str(word),
            _CODES[word],
            *causes[:20] or ["its status gives no cause"],
            intent=name,
            clusters=tuple(row.target.cluster for row in found),
            by=decision.blame_for(revision),
            since=min(filter(None, (row.status.unhealthy_since for row in found)), default=None),
            advice=_ADVICE[word],
            revision=revision,
        )
    for text in outages(decision):
        yield Item.of("Failover", "failed-over", f"it {text}", severity="warning", intent=name)
    for wait, clusters in waits(decision, state, scope).items():
        ways = {
            "approval": f"Run reconcile approve {name}, and commit the file that it writes.",
            "suspended": "Remove suspend to let it go on.",
            "paused": "Remove that annotation with kubectl to let it go on.",
            "wave": wait.message and "Resume what is suspended or paused there to let it go on.",
            "check": wait.message and "Fix the check or its Prometheus, or the revision will fail.",
        }
        if way := ways.get(wait.kind):
            about = {"severity": "warning", "intent": name, "clusters": tuple(clusters), "by": by, "advice": way}
            yield Item.of("Waiting", "waiting", f"it waits for {wait.in_full}", **about)
