"""One target during a sync: its desired objects, and its progress and problems."""

from collections.abc import Collection, Container, Sequence
from datetime import datetime, timedelta

from msgspec import Struct, field

from reconciler.kube.api import Api
from reconciler.model.assignment import Goal, TargetWork
from reconciler.model.k8s.objects import (
    JOB,
    PAUSED_ANNOTATION,
    GroupKind,
    Manifest,
    ObjectId,
    annotation,
)
from reconciler.model.k8s.policy import FLUX, PLAIN, SyncPolicy, mark
from reconciler.model.k8s.secrets import redact
from reconciler.model.problems import FieldPath, Origin, Problem
from reconciler.model.results.result import Change
from reconciler.model.spec.settings import HealthRule
from reconciler.model.status import Health, HookRun, JobRun, TargetStatus
from reconciler.model.values import Json, dig
from reconciler.model.wait import Wait
from reconciler.sync.health import jobs, operators
from reconciler.sync.health.rules import HEALTHY, Verdict, assess
from reconciler.sync.observe import Observation
from reconciler.sync.order import order_of

_FLUX_PAUSES = {f"{FLUX}/reconcile": "disabled", f"{FLUX}/ssa": "ignore"}
_PAUSES = {PAUSED_ANNOTATION, *_FLUX_PAUSES}
FIRST_STATUS = timedelta(minutes=2)
"""How long to wait for a custom resource's first status. The wait goes on if others of its kind have a status."""


class DesiredObject(Struct, frozen=True):
    id: ObjectId
    body: Json
    """For an encrypted Secret, with ciphertext in place of its values. That is never sent."""
    manifest: Manifest | None
    """None for what only has to exist: the intent's own namespace, and the live objects of an unrendered target."""
    set_once: tuple[FieldPath, ...] = ()
    is_changed: bool = False
    """Apply the object even if its hash is unchanged."""

    @property
    def origin(self) -> Origin | None:
        return self.manifest.origin if self.manifest else None

    @property
    def policy(self) -> SyncPolicy:
        return self.manifest.policy if self.manifest else PLAIN

    @property
    def order(self) -> int | None:
        return order_of(self.id.type, self.body, self.manifest.policy.order if self.manifest else None)


class TargetSync(Struct, eq=False):
    work: TargetWork
    in_scope: bool
    earlier: TargetStatus
    health_rules: Sequence[HealthRule] = ()
    desired: list[DesiredObject] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notices: list[Problem] = field(default_factory=list)
    """Warnings, which hold nothing up."""
    pending: str | None = None
    """Why the target cannot be fully applied yet."""
    wait: Wait | None = None
    """The reason for `pending`, if it is a gate."""
    paused: dict[ObjectId, Wait] = field(default_factory=dict)
    """Objects that git has changed, but that are paused by an annotation on the cluster."""
    decrypted: list[Json] = field(default_factory=list)
    found: Collection[ObjectId] = ()
    """The target's objects on the cluster before anything was written."""
    hooks: list[DesiredObject] = field(default_factory=list)
    untouched: set[ObjectId] = field(default_factory=set)
    """Objects that are neither repaired nor pruned: hooks, skipped objects, and shared ones that someone else owns."""
    run: HookRun | None = None
    gate: tuple[float, Wait] | None = None
    """The last stage that the hooks allow to be applied, and what the later stages wait for."""
    sealed: dict[ObjectId, list[str]] = field(default_factory=dict)
    """By object, the paths of the fields that contain encrypted values."""
    was_sealed: dict[ObjectId, list[str]] = field(default_factory=dict)
    """Like `sealed`, but for the live objects."""
    late: set[ObjectId] = field(default_factory=set)
    """Objects that can be applied only after the prune."""
    is_optimistic: bool = False
    """The target's objects are created with no dry run, and deleted again if one is refused."""
    digest: str | None = None
    """Of its desired and live objects, if it may rest. The diff clears it unless all pass the fast test."""
    unrendered_digest: str | None = None
    """Like `digest`, but with the inputs of the render in place of its result."""
    is_resting: bool = False

    @property
    def intent(self) -> str:
        return self.work.intent

    @property
    def is_clear(self) -> bool:
        return self.in_scope and not self.problems and not self.pending

    def redacted(self, message: str) -> str:
        manifests = (*self.work.manifests, *(self.work.hooks or ()))
        return redact(
            message, (*(each.body for each in manifests), *self.decrypted), {s for m in manifests for s in m.secrets}
        )

    def warn(self, code: str, message: str, origin: Origin | None = None) -> None:
        problem = origin.problem(code, self.redacted(message)) if origin else Problem(code, self.redacted(message))
        self.notices.append(problem.about(intent=self.intent, cluster=self.work.target.cluster).as_warning())

    def api_for(self, api: Api, item: DesiredObject) -> Api:
        """A client that impersonates the target's user, and records the server's warnings."""
        return api.acting_as(
            self.work.user, lambda text: self.warn("server-warning", f"{item.id}: {text}", item.origin)
        )

    def fail(self, code: str, message: str, origin: Origin | None = None) -> None:
        problem = origin.problem(code, self.redacted(message)) if origin else Problem(code, self.redacted(message))
        self.problems.append(problem.about(intent=self.intent, cluster=self.work.target.cluster))

    def waits_for(self, wait: Wait) -> None:
        if not self.pending:
            self.pending, self.wait = f"waits for {wait}", wait

    def job_run(self, item: DesiredObject, seen: Observation) -> JobRun | None:
        """The Job's last run. None if the Job is to be started or retried."""
        run = self._last_run(item, seen) if item.id.type == JOB else None
        return None if run and run.has_failed and run.attempt < self.work.target.attempt else run

    def retries(self, item: DesiredObject, seen: Observation) -> bool:
        return item.id.type == JOB and self._last_run(item, seen) != self.job_run(item, seen)

    def has_run_before(self, item: DesiredObject, seen: Observation) -> bool:
        """Whether the item is a Job that has finished, and has since been deleted or replaced on the cluster."""
        if item.id.type != JOB:
            return False
        run, live = self.job_run(item, seen), seen.live.get(item.id)
        if run is None or run.outcome == "started" or item.manifest is None:
            return False
        return not jobs.is_live(item.manifest, self._names, live) or "deletionTimestamp" in dig(live, "metadata")

    @property
    def _names(self) -> tuple[str, ...]:
        return self.intent, *self.work.former_names

    def _last_run(self, item: DesiredObject, seen: Observation) -> JobRun | None:
        if item.id.type != JOB or JOB in seen.unseen or item.manifest is None:
            return None
        return jobs.run_of(item.manifest, self._names, seen.live.get(item.id), self.earlier.jobs.get(item.id.key))

    def job_runs(self, seen: Observation) -> dict[str, JobRun]:
        """The runs to record. A changed Job keeps its old record until it starts, in case the change is reverted."""
        if self.work.goal is not Goal.RUN or not self.in_scope:
            return self.earlier.jobs
        runs = {item.id.key: self.job_run(item, seen) for item in self.desired if item.id.type == JOB}
        return {key: run for key, found in runs.items() if (run := found or self.earlier.jobs.get(key))}

    def unreported_since(self, live: Json, seen: Observation) -> datetime | None:
        """Since when a new custom resource has awaited its first status. Some kinds never get one, so this expires."""
        if (
            live.get("status")
            or not (kind := seen.kinds.get(GroupKind.of(live)))
            or not (kind.has_status and kind.type.is_custom)
        ):
            return None
        if operators.rule_for(kind.type) is operators.silent:
            return None
        identity = ObjectId.of(live)
        is_new = identity not in self.found or identity.key not in self.earlier.objects
        since = self.earlier.unreported.get(identity.key) or (seen.time if is_new else None)
        if since and seen.time and seen.time >= since + FIRST_STATUS:
            return (
                since if any(i.type == identity.type and each.get("status") for i, each in seen.live.items()) else None
            )
        return since

    def verdict(self, item: DesiredObject, seen: Observation) -> Verdict:
        live, run = seen.live.get(item.id), self.job_run(item, seen)
        if run and self.has_run_before(item, seen):
            return jobs.VERDICTS[run.outcome]
        verdict = self.assess(live, seen) if live else Verdict(Health.UNKNOWN)
        return Verdict(verdict.health, f"{verdict.message}; {jobs.RETRY}") if run and run.has_failed else verdict

    def assess(self, live: Json, seen: Observation) -> Verdict:
        verdict = assess(live, self.health_rules)
        if is_paused(live) and verdict.health != Health.DEGRADED:
            return Verdict(Health.SUSPENDED, f"it is not corrected while it is annotated {_as_written(live)}")
        if verdict.health == Health.PROGRESSING and awaits_consumer(live, seen.late_binding or ()):
            return HEALTHY
        if verdict.health == Health.HEALTHY and self.unreported_since(live, seen):
            return Verdict(Health.PROGRESSING, "its controller has not reported on it yet")
        if verdict.health != Health.HEALTHY and (cause := seen.causes.get(ObjectId.of(live))):
            return Verdict(verdict.health, f"{verdict.message}; {cause}")
        return verdict


def is_paused(live: Json) -> bool:
    return pause_of(live) in (PAUSED_ANNOTATION, f"{FLUX}/reconcile")


def awaits_consumer(live: Json, classes: Container[str] | None) -> bool:
    """Whether a claim awaits its first consumer. If the late-binding `classes` are unknown, any Pending claim may."""
    is_pending = live["kind"] == "PersistentVolumeClaim" and dig(live, "status", "phase") == "Pending"
    is_late = classes is None or dig(live, "spec", "storageClassName") in classes
    return is_pending and is_late and not annotation(live, "volume.kubernetes.io/selected-node")


def pause_of(live: Json) -> str | None:
    """The annotation or label that pauses a live object, if any."""
    metadata = live.get("metadata", {})
    if _PAUSES.isdisjoint(metadata.get("annotations") or ()) and _PAUSES.isdisjoint(metadata.get("labels") or ()):
        return None
    if annotation(live, PAUSED_ANNOTATION) == "true":
        return PAUSED_ANNOTATION
    return next((key for key, value in _FLUX_PAUSES.items() if mark(live, key) == value), None)


def pause_wait(identity: ObjectId, key: str) -> Wait:
    return Wait(kind="paused", name=str(identity), message=None if key == PAUSED_ANNOTATION else key)


def _as_written(live: Json) -> str:
    return f'{PAUSED_ANNOTATION}: "true"' if annotation(live, PAUSED_ANNOTATION) else f"{FLUX}/reconcile: disabled"
