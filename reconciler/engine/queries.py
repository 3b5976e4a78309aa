"""The commands that contact no cluster and write nothing."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from reconciler.engine import overview
from reconciler.engine.inputs import Inputs, read_inputs, without_state
from reconciler.engine.preflight import require_known, require_same_source
from reconciler.git.repository import Address, Repository
from reconciler.model.k8s.objects import Manifest
from reconciler.model.problems import Problem, Refusal
from reconciler.model.results.explanation import Explanation
from reconciler.model.results.freshness import room_seen
from reconciler.model.results.overview import Overview
from reconciler.model.results.result import Result, Scope
from reconciler.model.results.summaries import timing, waits
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.rollout import RolloutFields
from reconciler.model.state import HistoryEntry, State
from reconciler.model.structs import replace
from reconciler.placement.fit import MAY_NOT_RUN
from reconciler.plan.planner import Plan
from reconciler.plan.remedies import remedies
from reconciler.render import schemas
from reconciler.rollout.clock import Clock

Rendering = dict[tuple[str, str], tuple[Manifest, ...]]
"""By cluster and intent."""


def validate(address: Address, scope: Scope) -> Result:
    """Load, place and render the files alone, as if nothing ran yet."""
    with Repository(address) as repository:
        try:
            plan, result = planned(inputs := without_state(repository), scope)
            return replace(result, problems=(*result.problems, *dict.fromkeys(_malformed(inputs, plan, scope))))
        except Refusal as refusal:
            return Result(dry_run=True, problems=refusal.problems, path=repository.path)


def _malformed(inputs: Inputs, plan: Plan, scope: Scope) -> Iterator[Problem]:
    """The objects that no API server would take."""
    checked: set[tuple[str, str, str | None]] = set()
    for name, decision in plan.decisions.items():
        for target in (target for target in decision.staying if scope.has(intent=name, cluster=target.cluster)):
            version = inputs.fleet.clusters[target.cluster].spec.kubernetes_version
            if (key := (name, target.as_desired.digest, version)) not in checked:
                checked.add(key)
                manifests = inputs.planner.work(decision, target).at_the_end.manifests
                found = (p for m in manifests if not m.policy.is_skipped for p in schemas.check(m, version, None))
                yield from (inputs.fleet.located(problem.about(intent=name)) for problem in found)


def render(address: Address, scope: Scope, at: datetime | None = None) -> tuple[Rendering, Result]:
    with Repository(address) as repository:
        inputs, warnings = with_state_if_reachable(repository)
        plan, result = planned(inputs, scope, at)
        works = [
            inputs.planner.work(decision, target).at_the_end
            for decision in plan.decisions.values()
            for target in decision.staying
            if target.cluster in inputs.fleet.clusters and scope.has(intent=decision.intent, cluster=target.cluster)
        ]
    order = {name: index for index, name in enumerate(inputs.fleet.clusters)}
    works.sort(key=lambda work: order[work.target.cluster])
    rendering = {(work.target.cluster, work.intent): work.manifests for work in works if work.manifests}
    return rendering, replace(result, problems=(*result.problems, *warnings))


def status(address: Address, scope: Scope) -> Overview:
    with Repository(address) as repository:
        inputs = read_inputs(repository, repository.working)
        require_known(scope, inputs.branch.state)
        return overview.recorded(inputs, scope)


def status_in_full(
    address: Address, scope: Scope
) -> tuple[Overview, Mapping[str, RolloutFields], Mapping[str, Sequence[HistoryEntry]]]:
    """The status, with the rollouts' waves and the intents' histories."""
    with Repository(address) as repository:
        inputs = read_inputs(repository, repository.working)
        require_known(scope, state := inputs.branch.state)
        is_rolling = any(decision.wave or decision.failed for decision in state.decisions.values())
        rollouts = overview.rollouts(state, inputs.fleet_of(state)) if is_rolling else {}
        return overview.recorded(inputs, scope), rollouts, inputs.branch.histories()


def explain(address: Address, intent: str, scope: Scope, at: datetime | None = None) -> Explanation:
    with Repository(address) as repository:
        inputs, warnings = with_state_if_reachable(repository)
        plan, result = planned(inputs, Scope(frozenset({intent}), scope.clusters), at)
        decision = plan.decisions.get(intent)
        placed = bool(decision and not decision.is_held_by_error and decision.staying)
        problems = (*(problem for problem in result.problems if problem.intent == intent), *warnings)
        held_back = waits(decision, plan.state(None), scope) if decision else {}
        now = overview.recorded(inputs, Scope(frozenset({intent}), scope.clusters))
        if intent not in plan.placement.results:
            removed = Problem("removed", f"{intent} is being removed", "warning")
            return Explanation(intent, placed, problems or (removed,), waits=held_back, recorded=now)
        findings = plan.placement.findings(intent)
        is_short = bool(plan.placement.results[intent].problems) or any(p.code == MAY_NOT_RUN for p in problems)
        ways = remedies(inputs.planner, plan, intent, findings) if is_short else []
    shown = tuple(finding for finding in findings if scope.has(cluster=finding.cluster))
    assert decision is not None
    seen = room_seen(plan.facts, (finding.cluster for finding in shown), result.time)
    return Explanation(
        intent, placed, problems, shown, ways, tuple(timing(decision)), decision.starts, seen, held_back, now
    )


def history(address: Address, intent: str, scope: Scope) -> list[HistoryEntry]:
    with Repository(address) as repository:
        actions = read_inputs(repository, repository.working).branch.history(intent)
    return [a for a in actions if not a.clusters or any(scope.has(cluster=cluster) for cluster in a.clusters)]


def clusters(address: Address, scope: Scope) -> list[Cluster]:
    with Repository(address) as repository:
        fleet = without_state(repository).fleet
    require_known(scope, State(), fleet)
    if fleet.fatal:
        raise Refusal(*fleet.fatal)
    return [cluster for name, cluster in fleet.clusters.items() if scope.has(cluster=name)]


def with_state_if_reachable(repository: Repository) -> tuple[Inputs, list[Problem]]:
    try:
        inputs = read_inputs(repository, repository.working)
        require_same_source(inputs, inputs.branch.state, ref=False)
    except Refusal as refusal:
        message = f"placed as if nothing ran yet, without the recorded decisions: {refusal}"
        return without_state(repository), [Problem("no-state", message, "warning")]
    return inputs, []


def planned(inputs: Inputs, scope: Scope, at: datetime | None = None) -> tuple[Plan, Result]:
    state = inputs.branch.state
    require_known(scope, state, inputs.fleet)
    plan = inputs.planner.plan(state, Clock(now := at or datetime.now(UTC).replace(microsecond=0)))
    problems = scope.narrow(plan.problems, plan.decisions)
    decided = replace(state, decisions=plan.decisions)
    return plan, Result(
        inputs.snapshot.commit, True, problems, (), decided, scope, path=inputs.repository.path, time=now
    )
