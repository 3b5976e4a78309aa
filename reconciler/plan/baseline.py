"""The baseline: what each cluster was to run before a plan, so that the two can be compared without the cluster."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from reconciler.model.assignment import Assignment, Goal, TargetWork
from reconciler.model.decisions import Decision, Phase, Target
from reconciler.model.problems import Refusal
from reconciler.model.state import State
from reconciler.model.status import UNSEEN, ClusterStatus, Health, Sync, TargetStatus
from reconciler.model.structs import replace
from reconciler.plan.planner import Plan, Planner
from reconciler.plan.removed_clusters import returned
from reconciler.plan.renames import renamed


def with_baseline(planner: Planner, assignments: Mapping[str, Assignment], before: State) -> dict[str, Assignment]:
    """Adds the baseline to each assignment. A baseline target that cannot be rendered again has no manifests."""
    planner.renderer.capabilities.update(before.capabilities)
    planned = {(work.intent, name): work for name, each in assignments.items() for work in each.targets}
    baseline: dict[str, list[TargetWork]] = defaultdict(list)
    waiting: dict[str, set[str]] = defaultdict(set)
    after = next((each.context.decisions for each in assignments.values()), {})
    for name, decision in returned(renamed(before, planner.fleet), planner.fleet).decisions.items():
        if not any(target.cluster in assignments for target in decision.targets):
            continue
        label = next((old for old in (name, *reversed(decision.former_names)) if old in before.decisions), name)
        for cluster in _still_waiting(decision, after[name]) if name in after else ():
            waiting[cluster].add(name)
        for target in decision.targets:
            if target.dormant or (now := planned.get((name, target.cluster))) is None:
                continue
            is_same = _pin(now.target) == _pin(target)
            manifests, unrendered = (now.manifests, now.unrendered) if is_same else ((), None)
            if not (manifests or unrendered) and (now.unrendered or now.at_the_end.goal is not Goal.KEEP):
                with suppress(Refusal):
                    manifests = planner.pins.running(decision, target)
            baseline[target.cluster].append(
                TargetWork(
                    label, target, Goal.RUN, manifests, decision.namespace, tenant=now.tenant, unrendered=unrendered
                )
            )
    return {
        name: replace(each, baseline=tuple(baseline[name]), waiting=frozenset(waiting[name]))
        for name, each in assignments.items()
    }


def _shut(decision: Decision) -> set[tuple[str, str]]:
    """The (cluster, gate kind) pairs for the gates that people close on purpose, such as freezes and approvals."""
    return {(target.cluster, kind) for target in decision.targets if target.wait for kind in target.wait.deliberate}


def _still_waiting(before: Decision, after: Decision) -> Iterator[str]:
    """The clusters whose changes were already waiting before this plan, and that it neither alters nor releases."""

    def goal(target: Target) -> object:
        return target.phase == Phase.RETIRING or (target.as_desired.digest, target.as_desired.revision)

    for target in before.targets if _shut(before) <= _shut(after) else ():
        is_told_later = before.next_topology and before.next_topology == after.next_topology
        if (
            (target.wait or is_told_later)
            and (later := after.target_on(target.cluster))
            and goal(later) == goal(target)
        ):
            yield target.cluster


def carried_out(
    plan: Plan, state: State, clusters: Iterable[str], commit: str, now: datetime, *, stops_at: Collection[str]
) -> State:
    """The state after a plan of `commit` is fully carried out. Targets that the prune guard holds remain.

    An intent with a target at one of the gates `stops_at` stays as planned, and so does what depends on it.
    """
    decisions = {}
    stopped = {
        name for name, decision in plan.decisions.items() if any(kind in stops_at for _, kind in _shut(decision))
    }
    while more := {
        name
        for name, decision in plan.decisions.items()
        if name not in stopped and any(t.wait and t.wait.name in stopped for t in decision.targets)
    }:
        stopped |= more
    for name, decision in plan.decisions.items():
        if name in stopped:
            decisions[name] = decision
            continue
        is_held = decision.failed or decision.is_held_by_error
        done: dict[str, object] = {"phase": Phase.ACTIVE, "replaces": (), "good": None, "updated": None}
        done |= {} if is_held else {"dormant": False, "deferred": False, "wait": None}
        kept = (t for t in decision.targets if t.wait and t.wait.kind == "prune-guard")
        targets = tuple(
            sorted((*(t.replace(**done) for t in decision.ending), *kept), key=lambda target: target.cluster)
        )
        if targets or not decision.removed:
            good = decision.last_good if is_held else decision.desired
            decisions[name] = decision.replace(targets=targets, wave=None, last_good=good, serving=())
    assert state.fleet is not None
    status = {name: ClusterStatus(cluster=name, reachable=True, since=now) for name in clusters} | dict(plan.status)
    applied: dict[str, dict[str, TargetStatus]] = defaultdict(dict)
    for name, decision in decisions.items():
        last = UNSEEN
        for t in decision.staying:
            if not ((seen := state.status_of(name, t.cluster)).runs(t) or t.dormant or t.deferred):
                seen = seen.replace(sync=Sync.APPLIED, health=Health.HEALTHY, revision=t.revision, digest=t.digest)
                applied[t.cluster][name] = last = last if last == seen else seen  # Shared, to save memory.
    status = {name: found.replace(targets=found.targets | applied[name]) for name, found in status.items()}
    return replace(plan.state(state.fleet.replace(commit=commit)), decisions=decisions, status=status)


def _pin(target: Target) -> tuple[object, ...]:
    return target.revision, target.commit, target.digest, target.topology, target.scheduled
