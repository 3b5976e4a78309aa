"""Rebuilding a lost state branch from the backups in the clusters' markers."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from reconciler.engine.clusters import sync_all
from reconciler.engine.inputs import Inputs
from reconciler.engine.overlaps import overlaps
from reconciler.engine.preflight import require_same_source
from reconciler.engine.request import Request
from reconciler.model.decisions import Decision
from reconciler.model.k8s.units import moment
from reconciler.model.problems import Problem, Refusal, listing
from reconciler.model.results.result import Scope
from reconciler.model.state import State, StateBackup
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import replace
from reconciler.model.wait import Wait
from reconciler.plan.assignments import assign
from reconciler.sync.cluster import Mode, SyncOptions, SyncReport

BAN = timedelta(minutes=10)
"""How long people have to check a controller's recovery before it deletes anything."""


def recovered(inputs: Inputs, request: Request, unvetted: Collection[str] = ()) -> State | None:
    """Before the first state commit, probes the clusters for this fleet's backups, or for another fleet of its name."""
    if inputs.fleet.fatal or (inputs.branch.state.fleet and not request.recover):
        return None
    now, empty = request.now(), State(inputs.record_after(State(), {}))
    idle = assign(inputs.planner, empty, inputs.home, [name for name in inputs.fleet.clusters if name not in unvetted])
    refusals = overlaps((each.cluster for each in idle.values()), {}, request.connector())
    idle = {name: replace(each, refusal=refusals.get(name)) for name, each in idle.items()}
    with request.connected() as connections:
        probes = sync_all(idle, SyncOptions(Mode.PROBE, Scope(), now, request.address.timeout), connections)
    found = _from(probes, inputs, now, is_asked_for=request.recover)
    if found and not request.switch_source:
        require_same_source(inputs, found, ref=not request.dry_run)
    return found


def deletion_ban(state: State, request: Request, *, has_recovered: bool) -> tuple[Wait | None, list[Problem]]:
    """Blocks deletions after a recovery: a command's for one pass, whose warning is read, a controller's for `BAN`."""
    until = state.fleet.recovered_until if state.fleet and request.is_continuous else None
    if not (until and request.now() < until if request.is_continuous else has_recovered):
        return None, []
    ban = f"Nothing is deleted before the next commit or {moment(until)}." if until else "This pass deletes nothing."
    message = f"the state branch was rebuilt. {ban}"
    return Wait(kind="recovery", until=until), [Problem("state-recovered", message, "warning")]


def _from(probes: Sequence[SyncReport], inputs: Inputs, now: datetime, *, is_asked_for: bool) -> State | None:
    kept = {probe.cluster: probe.backup for probe in probes if probe.backup}
    kept = {name: backup for name, backup in kept.items() if is_asked_for or _is_ours(backup, inputs)}
    problems = {probe.cluster: probe.problems[0] for probe in probes if probe.problems and probe.cluster not in kept}
    if taken := [problem for problem in problems.values() if problem.code == "other-fleet"]:
        raise Refusal(*taken)
    if not kept:
        return None
    if problems and not is_asked_for:
        message = (
            f"the state branch is lost, and what runs on {listing(problems)} cannot be seen. Restore the branch, "
            "or wait for them; or pass --recover to go on as if nothing ran there."
        )
        raise Refusal(Problem("state-lost", message), *problems.values())
    return _latest(_joined(kept, now), inputs.branch.lost)


def _latest(backed_up: State, remembered: State | None) -> State:
    """Prefers the decisions that this process last read: a sync may still be taking them to a cluster."""
    ours, theirs = remembered and remembered.fleet, backed_up.fleet
    is_later = (
        ours and theirs and (ours.supersedes(theirs) or (ours.epoch, ours.epoch_id) == (theirs.epoch, theirs.epoch_id))
    )
    return replace(remembered, status=backed_up.status) if remembered and is_later else backed_up


def _is_ours(backup: StateBackup, inputs: Inputs) -> bool:
    return backup.home == inputs.home and inputs.repository.has(backup.fleet.commit)


def _joined(kept: Mapping[str, StateBackup], now: datetime) -> State:
    """Merges the backups. The latest epoch wins for an intent's fields, and each cluster for its own target."""
    decisions: dict[str, Decision] = {}
    status = {}
    for cluster, backup in (by_epoch := sorted(kept.items(), key=lambda item: item[1].fleet.epoch)):
        for decision in backup.decisions:
            earlier = decisions.get(decision.intent) or decision.replace(targets=())
            targets = sorted(
                (*earlier.targets, *(t.replace(cluster=cluster) for t in decision.targets)), key=lambda t: t.cluster
            )
            decisions[decision.intent] = decision.replace(
                targets=tuple(targets), topologies=earlier.topologies | decision.topologies
            )
        status[cluster] = ClusterStatus(cluster=cluster, reachable=True, since=now, targets=backup.status)
    capabilities = {each.digest: each for backup in kept.values() for each in backup.capabilities}
    return State(by_epoch[-1][1].fleet, decisions, status, capabilities=capabilities)
