"""The moves that would save the most. Placement is sticky, so each is proposed as `rebalance: true`."""

from collections.abc import Mapping, Sequence
from typing import Any

from reconciler.model.fleet import Fleet
from reconciler.model.k8s.demand import HOURS_A_MONTH, to_amounts, units_a_price
from reconciler.model.k8s.objects import JOB, POD, ObjectId
from reconciler.model.problems import FieldPath
from reconciler.model.results.advice import ProposedMove
from reconciler.model.results.result import Scope
from reconciler.model.spec.placement import Preference
from reconciler.model.spec.rules import Rule
from reconciler.model.structs import replace
from reconciler.placement.engine import Placement, place
from reconciler.placement.request import IntentRequest, PlacementResult
from reconciler.plan.planner import Plan

MAX_MOVES = 10
LEAST_SAVING = 0.05
"""As a fraction of the intent's cost. A move recreates all its pods, which a smaller saving does not justify."""

_CHEAPEST = {"minimize": "cost"}


def best_moves(plan: Plan, fleet: Fleet, scope: Scope) -> list[ProposedMove]:
    """The savings are computed with all the moves made together, as they may compete for the same capacity."""
    placement, down = plan.placement, {name for name, status in plan.status.items() if not status.reachable}
    names = [each.name for each in placement.request.intents if _could_move(each, fleet, scope)]
    while names:
        found = (move for move in _moves(placement, fleet, names) if down.isdisjoint((*move.leaves, *move.joins)))
        moves = sorted(found, key=lambda move: -move.monthly_saving)[:MAX_MOVES]
        if len(moves) == len(names):
            return moves
        names = [move.intent for move in moves]
    return []


def edits_for(intent: IntentRequest) -> dict[FieldPath, Any]:
    prefer: dict[FieldPath, Any] = {} if intent.rules.prefer else {("spec", "placement", "prefer"): [_CHEAPEST]}
    return {**prefer, ("spec", "placement", "rebalance"): True}


def _could_move(intent: IntentRequest, fleet: Fleet, scope: Scope) -> bool:
    """An explicit `rebalance` setting is respected, and Jobs are left alone because a move would restart them."""
    written = fleet.intents[intent.name].spec.placement
    policies = (
        policy.spec
        for name, policy in fleet.policies.items()
        if name == written.policy or (policy.spec.enforce_on and policy.spec.enforce_on.matches(intent.labels))
    )
    is_said = any("rebalance" in each.given for each in (written, *policies))
    has_job = any(
        ObjectId.parse(pods.workload).type in (JOB, POD) for t in intent.targets for pods in t.pods if pods.count
    )
    is_shown = scope.has(intent=intent.name) and any(scope.has(cluster=target.cluster) for target in intent.targets)
    return bool(intent.rules.count and is_shown and not (intent.rules.divide or is_said or has_job))


def _moves(placement: Placement, fleet: Fleet, names: Sequence[str]) -> list[ProposedMove]:
    def rebalanced(intent: IntentRequest) -> IntentRequest:
        prefer = intent.rules.prefer or (Rule(Preference.parse(_CHEAPEST), intent.rules.origin),)
        return replace(intent, rules=replace(intent.rules, rebalance=True, prefer=prefer))

    chosen, request = set(names), placement.request
    after = place(replace(request, intents=[rebalanced(i) if i.name in chosen else i for i in request.intents])).results
    moves = []
    for name in names:
        old, new = placement.results[name].choices or {}, after[name].choices or {}
        was, now = _cost(placement.results[name], fleet), _cost(after[name], fleet)
        is_sound = all(
            not choice.may_not_run and len(choice.passed_over) <= max(len(each.passed_over) for each in old.values())
            for choice in (new.values() if old else ())
        )
        if was and now and is_sound and old.keys() != new.keys() and was - now >= was * LEAST_SAVING:
            leaves, joins = (tuple(sorted(one.keys() - other.keys())) for one, other in ((old, new), (new, old)))
            moves.append(ProposedMove(name, leaves, joins, round(was - now, 2)))
    return moves


def _cost(result: PlacementResult, fleet: Fleet) -> float | None:
    """The monthly cost. None if any part is on a pool with no prices."""
    hourly = 0.0
    for cluster, choice in (result.choices or {}).items():
        for name, quantities in choice.demand.items():
            prices: Mapping[str, float] = pool.price if (pool := fleet.clusters[cluster].pool(name)) else {}
            if not prices:
                return None
            hourly += sum(n / units_a_price(r) * prices.get(r, 0) for r, n in to_amounts(quantities).items())
    return hourly * HOURS_A_MONTH
