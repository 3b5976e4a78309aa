"""The recorded status of a sync. The same findings give the same record, so an idle sync commits nothing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from reconciler.model.assignment import Goal
from reconciler.model.decisions import Phase
from reconciler.model.k8s.objects import INTENT_LABEL, JOB, NAMESPACE, ObjectId, label
from reconciler.model.problems import listing
from reconciler.model.status import UNSEEN, ClusterStatus, Health, Sync, TargetStatus
from reconciler.sync.health.rules import UNSCHEDULABLE, Verdict, worst
from reconciler.sync.held_back import pauses
from reconciler.sync.hooks.steps import steps_of
from reconciler.sync.images import images_of
from reconciler.sync.observe import Observation
from reconciler.sync.ownership import Ownership
from reconciler.sync.prune.selection import Pruning, by_label
from reconciler.sync.prune.successors import starting
from reconciler.sync.resting import RestingTargets
from reconciler.sync.target import TargetSync

_MAX_MESSAGE = 500
_MOST_ERRORS = 20


def reached(
    before: ClusterStatus,
    targets: Sequence[TargetSync],
    seen: Observation,
    pruning: Pruning,
    ownership: Ownership,
    now: datetime,
    resting: RestingTargets | None,
) -> ClusterStatus:
    """A retiring target with nothing left on the cluster is absent from the result."""
    shared = {identity for identity in pruning.desired if identity.type == NAMESPACE}
    kept = {target for target in targets if resting and resting.keeps_status(target, seen)}
    labelled: dict[TargetSync | None, set[ObjectId]] = defaultdict(set)
    owners = {name: target for name, target in by_label(targets).items() if target.in_scope}
    unchanged = {identity for target in kept for identity in target.found}
    for identity in seen.live.keys() - unchanged:
        live = seen.live[identity]
        if (
            (owner := owners.get(label(live, INTENT_LABEL)))
            and (owner not in kept or identity.type == NAMESPACE)
            and identity not in pruning.left_behind
            and identity not in shared
            and ownership.is_ours(live)
        ):
            labelled[owner].add(identity)
    statuses = {}
    for target in targets:
        status = before.targets.get(target.intent)
        if target in kept and not labelled[target]:
            status = target.earlier
        elif target.in_scope:
            status = _target(target, labelled[target], seen, pruning, ownership, now)
            if resting and not any(identity.type == NAMESPACE for identity in labelled[target]):
                resting.note_status(target, seen, status)
        if status:
            statuses[target.intent] = status
    out_of_sight = {key for key in before.left_behind if ObjectId.parse(key).type in seen.unseen}
    return before.replace(
        reachable=True,
        message=None,
        since=before.since if before.reachable else now,
        targets=statuses,
        emptied={
            t.intent: t.work.target.since
            for t in targets
            if t.work.goal is Goal.RETIRE and t.intent not in statuses and (t.in_scope or t.intent in before.emptied)
        },
        left_behind=tuple(sorted({identity.key for identity in pruning.left_behind} | out_of_sight)),
    )


def lost(before: ClusterStatus, targets: Sequence[TargetSync], message: str, now: datetime) -> ClusterStatus:
    """The status of an unreachable cluster. Its targets show Unknown, never their last health."""
    statuses = {}
    for target in targets:
        earlier = target.earlier
        behind = Sync.PENDING if earlier.sync == Sync.APPLIED and not earlier.runs(target.work.target) else earlier.sync
        sync = Sync.TERMINATING if target.work.goal is Goal.RETIRE else behind
        statuses[target.intent] = earlier.unseen.replace(sync=sync)
    if before.reachable:  # The first cause stays: an outage's symptoms vary, and each would be a commit.
        before = before.replace(reachable=False, since=now, message=message[:_MAX_MESSAGE])
    return before.replace(targets=statuses)


def _target(
    target: TargetSync,
    labelled: set[ObjectId],
    seen: Observation,
    pruning: Pruning,
    ownership: Ownership,
    now: datetime,
) -> TargetStatus | None:
    work, earlier = target.work, target.earlier
    theirs = target.untouched - {item.id for item in target.hooks}
    declared = [item.id for item in target.desired if item.origin and item.id not in theirs]
    if work.goal is Goal.KEEP:
        declared = list(map(ObjectId.parse, earlier.objects))
    running = [i for i in declared if i in seen.live and ownership.was_ours(seen.live[i])]
    out_of_sight = {i for i in map(ObjectId.parse, earlier.objects) if i.type in seen.unseen} if seen.unseen else set()
    objects = labelled | out_of_sight | set(declared if work.goal is Goal.KEEP else running)
    status = earlier.replace(hooks=target.run, objects=tuple(sorted(identity.key for identity in objects)))
    waits = next((why for owner, why in pruning.waiting.values() if owner is target), None)
    going = sorted(labelled.difference(declared, target.untouched)) if work.goal is not Goal.KEEP else []
    note = f"waits for {waits}" if waits else f"{listing(map(str, going), 3)} to be deleted" if going else None

    if work.goal is Goal.RETIRE:
        never_recorded = earlier.digest is None and bool(seen.unseen)
        if not (objects or never_recorded or target.pending or target.problems):
            return None
        verdict = Verdict(Health.PROGRESSING, note or "some of its kinds cannot be listed")
        status = status.replace(sync=Sync.TERMINATING)
    else:
        verdict = _health(target, running, declared, seen)
        silent = {i.key: since for i in running if (since := target.unreported_since(seen.live[i], seen))}
        jobs = (
            item.body
            for item in target.desired
            if item.id.type == JOB and not (item.manifest and (item.manifest.unseal or item.manifest.secrets))
        )
        serving = (seen.live[i] for i in running if i.type != JOB)
        status = status.replace(
            jobs=target.job_runs(seen), unreported=silent, images=images_of(serving) or images_of(jobs)
        )
        if work.goal is Goal.RUN:
            status = status.replace(starting=tuple(sorted(item.id.key for item in starting(target, seen))))
            status = status.replace(**_progress(target, seen))
        if work.goal is Goal.RUN and target.is_clear:
            status = status.replace(sync=Sync.APPLIED, revision=work.target.revision, digest=work.target.digest)
            status = status.replace(chart=next((manifest.chart for manifest in work.manifests), None))
        elif target.pending:
            status = status.replace(sync=Sync.PENDING)
    message = target.pending or verdict.message or note
    wait = target.wait.replace(message=None) if target.wait and target.wait.kind == "stage" else target.wait
    wait = wait or (waits if waits and waits.kind == "paused" else None)
    status = status.replace(wait=None if target.problems else wait, paused=pauses(target, seen))
    if target.problems:
        status, message = status.replace(sync=Sync.FAILED), str(target.problems[0])
    # The health timestamps restart when a different digest is applied.
    times = earlier if status.digest == earlier.digest else UNSEEN
    is_well = status.sync == Sync.APPLIED and verdict.health == Health.HEALTHY
    is_put_off = verdict.health == Health.SUSPENDED or bool(wait and (wait.deliberate or wait.kind == "paused"))
    is_ill = work.goal is Goal.RUN and not is_well and not is_put_off
    cause = next((f"{i}: {seen.causes[i]}" for i in running if i in seen.causes), None) if is_ill else None
    is_unschedulable = is_ill and any(UNSCHEDULABLE in seen.causes.get(identity, "") for identity in running)
    return status.replace(
        health=verdict.health,
        joined=work.target.since if work.target.phase == Phase.JOINING else earlier.joined,
        healthy_since=(times.healthy_since or now) if verdict.health == Health.HEALTHY else None,
        unhealthy_since=(times.unhealthy_since or now) if is_ill else None,
        unschedulable_since=(times.unschedulable_since or now) if is_unschedulable else None,
        message=message and target.redacted(message)[:_MAX_MESSAGE],
        errors=tuple(str(problem)[:_MAX_MESSAGE] for problem in target.problems[1:_MOST_ERRORS]),
        cause=cause and target.redacted(cause)[:_MAX_MESSAGE],
    )


def _progress(target: TargetSync, seen: Observation) -> dict[str, int | None]:
    """The status fields for the revision that was tried, is partly applied, or has a failed Job or hook."""
    revision, run = target.work.target.revision, target.run
    is_partial = not target.is_clear and (bool(target.changes) or target.earlier.applying == revision)
    runs = (target.job_run(item, seen) for item in target.desired if item.id.type == JOB)
    has_failed = (run and run.revision == revision and run.failures) or any(each and each.has_failed for each in runs)
    return {
        "tried": None if target.is_clear else revision,
        "applying": revision if is_partial else None,
        "failed": revision if has_failed else None,
    }


def _health(
    target: TargetSync, running: Sequence[ObjectId], declared: Sequence[ObjectId], seen: Observation
) -> Verdict:
    if target.work.suspended:
        return Verdict(Health.SUSPENDED, "it is suspended")
    verdicts = {identity: target.assess(seen.live[identity], seen) for identity in running}
    verdicts |= {item.id: target.verdict(item, seen) for item in target.desired if target.job_run(item, seen)}
    if (run := target.run) and not run.is_done:
        started = (step.item.id for step in steps_of(target) if run.results.get(step.key) == "started")
        verdicts |= {
            identity: target.assess(seen.live[identity], seen) for identity in started if identity in seen.live
        }
        if run.failures:
            return Verdict(Health.DEGRADED)
    verdict = worst(verdicts.items())
    if verdict.health == Health.HEALTHY and (target.gate or (not declared and target.untouched)):
        return Verdict(Health.PROGRESSING if target.gate else Health.HEALTHY)
    if verdict.health == Health.HEALTHY and (not verdicts or len(verdicts) < len(declared)):
        return Verdict(Health.PROGRESSING if target.pending else Health.UNKNOWN)
    return verdict
