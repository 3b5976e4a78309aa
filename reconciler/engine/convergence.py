"""Whether a pass has reason to go round again."""

from collections.abc import Iterator, Sequence

from reconciler.model.k8s.units import moment
from reconciler.model.problems import Problem
from reconciler.model.results.result import Scope
from reconciler.model.spec.network import NETWORK
from reconciler.model.state import Health, State, Sync


def is_in_motion(before: State, after: State) -> bool:
    """Whether what a sync has seen could change a decision."""
    if before.facts != after.facts or any(t.may_not_run for d in before.decisions.values() for t in d.targets):
        return True
    for name, decision in after.decisions.items():
        if decision.wave or decision.outages:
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
    return any(
        (status.jobs, status.hooks) != ((earlier := before.status_of(intent, name)).jobs, earlier.hooks)
        for name, cluster in after.status.items()
        for intent, status in cluster.targets.items()
    )


def unsettled(state: State, scope: Scope, findings: Sequence[Problem]) -> Iterator[Problem]:
    """What `--wait` waits for. What has failed or cannot be seen is an error already."""
    lost = {problem.cluster for problem in findings if problem.severity == "error" and problem.intent is None}
    for name, decision in state.decisions.items():
        failed = decision.failed.number if decision.failed else None
        for target in decision.targets:
            cluster = target.cluster
            if not scope.has(intent=name, cluster=cluster) or cluster in lost or cluster not in state.status:
                continue
            status = state.status_of(name, cluster)
            if status.health == Health.SUSPENDED or status.sync == Sync.FAILED or target.revision == failed:
                continue
            if target.wait and not (failed or decision.hold) and target.wait.kind not in ("prune-guard", "start-time"):
                yield Problem("not-healthy", f"it waits for {target.wait}", intent=name, cluster=cluster)
            elif not state.is_healthy(name, target) and not target.dormant:
                word = status.health if status.sync == Sync.APPLIED else status.sync
                message = f"{word}, {status.message}" if status.message else word
                yield Problem("not-healthy", message, intent=name, cluster=cluster)
        if decision.wave and decision.wave.soaks_until and not decision.hold and scope.has(intent=name):
            message = f"wave {decision.wave.number} soaks until {moment(decision.wave.soaks_until)}"
            yield Problem("not-healthy", message, intent=name)
