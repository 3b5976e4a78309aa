"""Keeping Jobs from running twice. A Job gets its TTL only after its result is saved in the marker."""

from collections.abc import Sequence

from reconciler.model.k8s.objects import ATTEMPT_ANNOTATION, JOB, with_metadata
from reconciler.model.k8s.paths import without
from reconciler.model.status import JobRun
from reconciler.model.structs import replace
from reconciler.sync.health.jobs import TTL, time_to_live
from reconciler.sync.marker import Marker
from reconciler.sync.observe import Observation
from reconciler.sync.target import TargetSync


def hold_back_times_to_live(targets: Sequence[TargetSync], seen: Observation) -> None:
    for target in targets:
        for index, item in enumerate(target.desired):
            if item.id.type == JOB and time_to_live(item.body) is not None:
                run = target.job_run(item, seen)
                if run is None or (run.outcome == "started" and time_to_live(seen.live.get(item.id)) is None):
                    target.desired[index] = replace(item, body=without(item.body, (("spec", TTL),)))


def recall_results(targets: Sequence[TargetSync], seen: Observation, marker: Marker) -> None:
    """Restores the results of deleted Jobs from the marker, in case the pass that saw them finish failed to push."""
    missing = [
        (target, item.id.key)
        for target in targets
        for item in target.desired
        if item.id.type == JOB
        and item.id not in seen.live
        and (
            not (run := target.earlier.jobs.get(item.id.key)) or run.outcome == "started" or target.retries(item, seen)
        )
    ]
    backup = marker.backup if missing and marker.known_as else None
    for target, key in missing:
        if backup and (kept := backup.jobs.get(target.intent, {}).get(key)) and kept.outcome != "started":
            target.earlier = target.earlier.replace(jobs=target.earlier.jobs | {key: kept})


def spare_on_rollback(targets: Sequence[TargetSync], seen: Observation) -> None:
    """On a rollback, counts the old revision's Jobs as done: an old migration must not run on the new schema."""
    for target in (t for t in targets if t.work.target.is_rollback and t.earlier.revision is not None):
        for item in (item for item in target.desired if item.id.type == JOB):
            if item.manifest and target.job_run(item, seen) is None and not target.retries(item, seen):
                run = JobRun(hash=item.manifest.hash_for(target.intent), outcome="succeeded")
                target.earlier = target.earlier.replace(jobs=target.earlier.jobs | {item.id.key: run})


def mark_attempts(targets: Sequence[TargetSync], seen: Observation) -> None:
    """Annotates each Job with its attempt, so that an attempt retries it only once, even if status is lost."""
    for target in targets:
        for index, item in enumerate(target.desired):
            if item.id.type == JOB:
                run = target.job_run(item, seen)
                if (attempt := run.attempt if run else target.work.target.attempt) != 1:
                    marked = with_metadata(item.body, annotations={ATTEMPT_ANNOTATION: str(attempt)})
                    target.desired[index] = replace(item, body=marked)
