"""plan → read usage → advise → place again → look for moves → write or push."""

from datetime import datetime, timedelta

from msgspec import Struct

from reconciler.documents.saving import rewrite
from reconciler.engine.inputs import Inputs, read_inputs
from reconciler.engine.preflight import require_known, require_same_source
from reconciler.git.proposal import ProposalBranch
from reconciler.git.repository import Address, Repository
from reconciler.kube.prometheus import PrometheusAccess
from reconciler.model.problems import Problem, Refusal, has_errors
from reconciler.model.results.advice import Advice, Recommendation
from reconciler.model.results.result import Scope
from reconciler.model.spec.settings import DEFAULT_STATE_BRANCH
from reconciler.model.structs import replace
from reconciler.report.advice import change, commit_message
from reconciler.rollout.clock import Clock
from reconciler.state.branch import StateBranch
from reconciler.usage.advise import Proposal, advise
from reconciler.usage.history import Unseen, read_all
from reconciler.usage.moves import best_moves, edits_for
from reconciler.usage.needs import needs_of
from reconciler.usage.replicas import ReplicaPolicy
from reconciler.usage.series import Minutes
from reconciler.usage.subjects import subjects_of
from reconciler.usage.trial import try_out


class RecommendRequest(Struct, frozen=True):
    address: Address
    scope: Scope
    now: datetime
    until: datetime
    history: timedelta
    credentials: PrometheusAccess
    policy: ReplicaPolicy
    write: bool = False
    push: str | None = None


def recommend(request: RecommendRequest) -> Advice:
    with Repository(request.address) as repository:
        inputs, warnings = _read(repository, request)
        if request.write and not inputs.snapshot.is_working_tree:
            message = "--write edits a working tree, and a URL, a bare repository or --ref has none. Use --push."
            raise Refusal.of("no-working-tree", message)
        branch = None
        if request.push is not None:
            recorded = inputs.branch.state.fleet
            reserved = [inputs.fleet.settings.spec.state_branch, *([recorded.source.ref] if recorded else [])]
            branch = ProposalBranch(repository, inputs.snapshot, request.push, reserved)
        advice, originals = _advise(inputs, request, warnings)
        if request.write and (folder := repository.folder):
            as_read = {folder / file: data for file, data in originals.items()}
            rewrite({folder / file: text for file, text in advice.files.items()}, as_read)
            advice = replace(advice, is_written=bool(advice.files))
        # A Prometheus that is down is no reason to empty a proposal that is under review.
        if branch and (advice.files or not has_errors(advice.problems)):
            advice = replace(advice, is_pushed=branch.update(advice.files, commit_message(advice), request.now))
    return advice


def _read(repository: Repository, request: RecommendRequest) -> tuple[Inputs, list[Problem]]:
    source = repository.working if request.push is None else repository.committed
    try:
        inputs = read_inputs(repository, source)
        require_same_source(inputs, inputs.branch.state, ref=False)
    except Refusal as refusal:
        if request.push is not None:
            raise
        message = f"placed as if nothing ran yet, without the recorded decisions: {refusal}"
        stateless = Inputs(repository, StateBranch(None, DEFAULT_STATE_BRANCH), source())
        return stateless, [Problem("no-state", message, "warning")]
    return inputs, []


def _advise(inputs: Inputs, request: RecommendRequest, warnings: list[Problem]) -> tuple[Advice, dict[str, bytes]]:
    """Returns the advice, and the intent files as they were read."""
    fleet, scope, state = inputs.fleet, request.scope, inputs.branch.state
    require_known(scope, state, fleet)
    plan = inputs.planner.plan(state, Clock(request.now))
    has_usage = any(cluster.spec.prometheus for name, cluster in fleet.clusters.items() if scope.has(cluster=name))
    everything = list(subjects_of(inputs.planner, plan)) if has_usage else []
    subjects = [subject for subject in everything if scope.has(intent=subject.intent.name)]
    originals = {file: fleet.tree.read(file) for file in {fleet.origin(subject.intent).file for subject in subjects}}
    minutes = Minutes.before(request.until, request.history)
    seen = read_all(subjects, minutes, scope, request.credentials, request.address.timeout)
    wanted = {s.image for s, found in seen.items() if isinstance(found, Unseen) and found.is_empty}
    lenders = [
        subject for subject in everything if not scope.has(intent=subject.intent.name) and subject.image in wanted
    ]
    needs = needs_of(seen | read_all(lenders, minutes, scope, request.credentials, request.address.timeout))
    proposals = advise(seen, needs, list(fleet.flavors.values()), minutes, request.policy)
    sized = try_out(inputs, plan, originals, proposals, request.now)
    moves = [move for move in best_moves(sized.plan, fleet, scope) if move.intent not in sized.withdrawn]
    if not has_usage:
        problem = Problem("no-prometheus", "no Cluster says where its usage is. Give each one spec.prometheus.url.")
        if not moves:
            raise Refusal(problem)
        warnings = [*warnings, problem.as_warning()]
    requests = {each.name: each for each in sized.plan.placement.request.intents}
    for move in moves:
        proposals.setdefault(move.intent, Proposal()).edits |= edits_for(requests[move.intent])
        originals.setdefault(file := fleet.origins["Intent", move.intent].file, fleet.tree.read(file))
    trial = try_out(inputs, plan, originals, proposals, request.now) if moves else sized
    shown = tuple(
        _standing(recommendation, trial.withdrawn.get(name))
        for name, proposal in proposals.items()
        for recommendation in proposal.recommendations
        if any(scope.has(cluster=cluster) for cluster in recommendation.clusters)
    )
    failures = (found.problem for found in seen.values() if isinstance(found, Unseen) and found.problem)
    found = (*(p.as_warning() for p in plan.problems), *failures, *trial.withdrawn.values())
    problems = (*warnings, *scope.narrow(found, plan.decisions))
    made = tuple(move for move in moves if move.intent not in trial.withdrawn)
    return Advice(request.history, shown, problems, trial.files, sized.moves, made, branch=request.push), originals


def _standing(each: Recommendation, objection: Problem | None) -> Recommendation:
    if not (objection and each.is_change):
        return each
    reasons = (*each.reasons, f"withdrawn: {change(each)}", objection.message)
    return replace(each, proposed=each.current, monthly_saving=None, reasons=reasons)
