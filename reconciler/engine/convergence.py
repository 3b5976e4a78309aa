"""Whether a pass needs another round."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from reconciler.model.k8s.units import moment
from reconciler.model.problems import Problem
from reconciler.model.results.result import Scope
from reconciler.model.spec.network import NETWORK
from reconciler.model.state import State
from reconciler.model.status import UNSEEN, Health, Sync, TargetStatus
from reconciler.model.wait import DELIBERATE


def is_in_motion(before: State, after: State) -> bool:
    """Whether what a sync has seen could change a decision."""
    if before.facts != after.facts or any(t.may_not_run for d in before.decisions.values() for t in d.targets):
        return True
    if any(cluster.emptied for cluster in after.status.values()):  # The room is free for another intent.
        return True
    for name, decision in after.decisions.items():
        if decision.wave or decision.outages or decision.serving:
            return True
        for target in decision.targets:
            status, earlier = after.status_of(name, target.cluster), before.status_of(name, target.cluster)
            if (
                target.wait
                or status.unschedulable_since
                or not after.is_reachable(target.cluster)
                or (status.jobs, status.hooks) != (earlier.jobs, earlier.hooks)
                or (status != earlier and any(need.startswith(NETWORK) for need in decision.depends_on))
            ):
                return True
    return any(
        len(d.targets) != len(after.decisions[n].targets) if n in after.decisions else True
        for n, d in before.decisions.items()
    )


def has_run_a_job(before: State, after: State) -> bool:
    """A Job that has run must be on record at once, or a restart could run it again."""
    return any((new.jobs, new.hooks) != (old.jobs, old.hooks) for old, new in _changed(before, after))


def has_new_trouble(before: State, after: State) -> bool:
    """Whether a cluster became unreachable or a target began failing. `status` must show that without delay."""
    is_lost = any(before.is_reachable(name) and not cluster.reachable for name, cluster in after.status.items())
    return is_lost or any(new.is_failing and not old.is_failing for old, new in _changed(before, after))


def _changed(before: State, after: State) -> Iterator[tuple[TargetStatus, TargetStatus]]:
    for name, cluster in after.status.items():
        known = before.status[name].targets if name in before.status else {}
        for intent, status in cluster.targets.items() if cluster.targets is not known else ():
            if (earlier := known.get(intent, UNSEEN)) is not status:
                yield earlier, status


class Unsettled(NamedTuple):
    problem: Problem
    may_settle: bool
    """It can resolve by itself: without another commit, and without another target resolving first."""


def unsettled(state: State, scope: Scope, findings: Sequence[Problem], end: datetime) -> list[Unsettled]:
    """What `--wait` waits for until `end`. Failed and unreachable targets are omitted, as they are errors already."""
    lost = {problem.cluster for problem in findings if problem.severity == "error" and problem.intent is None}
    found, is_retried = [], bool(lost)
    for name, decision in state.decisions.items():
        failed = decision.failed.number if decision.failed else None
        for target in decision.targets:
            cluster = target.cluster
            if not scope.has(intent=name, cluster=cluster) or cluster in lost or cluster not in state.status:
                continue
            status, wait = state.status_of(name, cluster), None if failed or decision.is_held_by_error else target.wait
            if status.sync == Sync.FAILED or target.revision == failed:
                is_retried |= target.revision not in (failed, status.failed)
                continue
            if status.wait and status.wait.kind == "paused":
                found.append(_unsettled(f"it waits for {status.wait}", name, cluster, may_settle=True))
            elif wait and (wait.deliberate or wait.kind not in ("prune-guard", "start-time")):
                opens = wait.kind == "freeze" and not wait.then and wait.until is not None and wait.until < end
                found.append(_unsettled(f"it waits for {wait.in_full}", name, cluster, may_settle=opens))
            elif not (state.is_healthy(name, target) or target.dormant or status.health == Health.SUSPENDED):
                word = status.health if status.sync == Sync.APPLIED else status.sync
                message = f"{word}, {status.message}" if status.message else word
                found.append(_unsettled(message, name, cluster, may_settle=status.failed != target.revision))
        if (wave := decision.wave) and not decision.hold and scope.has(intent=name):
            if wave.check:
                found.append(_unsettled(f"it waits for {wave.held_by}", name, None, may_settle=True))
            elif wave.soaks_until:
                found.append(_unsettled(f"{wave} soaks until {moment(wave.soaks_until)}", name, None, may_settle=True))
    # A target that waits on an unreachable cluster or a refused apply may be released by the next retry.
    return [
        each._replace(may_settle=True) if is_retried and _waits_for_others(each.problem, state) else each
        for each in found
    ]


def _unsettled(message: str, intent: str, cluster: str | None, *, may_settle: bool) -> Unsettled:
    return Unsettled(Problem("not-healthy", message, intent=intent, cluster=cluster), may_settle)


def _waits_for_others(problem: Problem, state: State) -> bool:
    target = state.decisions[problem.intent or ""].target_on(problem.cluster or "")
    return bool(target and target.wait and target.wait.kind not in DELIBERATE)
