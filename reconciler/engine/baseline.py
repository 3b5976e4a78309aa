"""The state that a dry run's base would leave, which is what the files under review are compared with."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from reconciler.documents.cache import Cached
from reconciler.engine.inputs import Inputs
from reconciler.model.decisions import SUSPENDED, Decision
from reconciler.model.fleet import Fleet
from reconciler.model.record import Record, decoder
from reconciler.model.state import State
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import replace
from reconciler.plan.baseline import carried_out
from reconciler.plan.memo import Memo
from reconciler.plan.planner import Planner
from reconciler.programs import PACKAGES, build_of
from reconciler.rollout.clock import Clock


class _Kept(Record):
    epoch: int
    decisions: Mapping[str, Decision]
    status: Mapping[str, ClusterStatus]


def after(
    inputs: Inputs,
    fleet: Fleet,
    commit: str,
    state: State,
    now: datetime,
    memo: Memo,
    stops_at: Sequence[str] = (),
) -> State:
    return _after(inputs, inputs.planner_of(fleet, commit), commit, state, now, memo, stops_at)


def as_if_run(inputs: Inputs, fleet: Fleet, commit: str, now: datetime, memo: Memo) -> State:
    """The baseline when there is no state. Gates are unknown, so the base is assumed to have run since its commit."""
    since = min(inputs.repository.time_of(commit), now)
    cached = Cached.latest("baseline", fleet.name, commit, inputs.repository.path, since, list(map(build_of, PACKAGES)))
    if data := cached.read():
        kept, record = decoder(_Kept).decode(data), inputs.record_after(State(), {})
        state = State(record.replace(commit=commit, epoch=kept.epoch), kept.decisions, kept.status)
    else:
        planner = Planner(fleet, commit, inputs.fleet_at, inputs.repository)  # No `push`, so the tip cannot affect it.
        state = _after(inputs, planner, commit, State(), since, memo, ())
        holds = {decision.hold.code for decision in state.decisions.values() if decision.hold}
        # Cache only stable results: a remote source's tag may move, and other holds may be due to a host that is down.
        if state.fleet and holds <= {"unplaced", SUSPENDED} and not planner.renderer.has_fetched:
            cached.write(_Kept(epoch=state.fleet.epoch, decisions=state.decisions, status=state.status).json)
    is_timed = any(intent.spec.schedule for intent in fleet.intents.values())
    return after(inputs, fleet, commit, state, now, memo) if is_timed else state


def _after(
    inputs: Inputs, planner: Planner, commit: str, state: State, now: datetime, memo: Memo, stops_at: Sequence[str]
) -> State:
    for _ in range(2):  # The topology follows a move one plan later.
        plan = planner.plan(state, Clock(now), memo=memo)
        before = replace(state, fleet=inputs.record_after(state, plan.decisions))
        state = carried_out(plan, before, planner.fleet.clusters, commit, now, stops_at=stops_at)
        if not any(decision.next_topology for decision in plan.decisions.values()):
            break
    return state
