"""Each cluster's recorded status. Timestamps mark transitions, so an idle pass changes nothing."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import field

from reconciler.model.decisions import Target
from reconciler.model.record import Record
from reconciler.model.wait import Wait


class Sync(StrEnum):
    PENDING = "Pending"
    APPLIED = "Applied"
    FAILED = "Failed"
    TERMINATING = "Terminating"


class Health(StrEnum):
    """From best to worst."""

    HEALTHY = "Healthy"
    SUSPENDED = "Suspended"
    PROGRESSING = "Progressing"
    UNKNOWN = "Unknown"
    DEGRADED = "Degraded"


class JobRun(Record):
    """A Job that has been started. It runs again only with another hash, even if it has since been deleted."""

    hash: str
    outcome: Literal["started", "succeeded", "failed", "lost", "gone"]
    """`lost`: deleted before its outcome was seen. State format 1 recorded that as `gone`, which is not a failure."""
    attempt: int = 1

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "lost")


Event = Literal["install", "upgrade", "rollback", "delete", "none"]


Outcome = Literal["started", "succeeded", "failed"]


class HookRun(Record):
    """How far the hooks of one revision, or of a target's removal, have come."""

    revision: int
    event: Event
    results: dict[str, Outcome] = field(default_factory=dict)
    """By phase and object."""
    is_done: bool = False
    has_delete_hooks: bool = False

    @property
    def failures(self) -> list[str]:
        return [key for key, outcome in self.results.items() if outcome == "failed"]


class CheckResult(Record):
    """The outcome of one check so far. It holds no value that changes with every sample."""

    asked: str
    """The digest of the check, the soak and its start."""
    outcome: Literal["measuring", "no-data", "passed", "failed"]
    since: datetime
    message: str | None = None


class TargetStatus(Record):
    sync: Sync = Sync.PENDING
    health: Health = Health.UNKNOWN
    message: str | None = None
    revision: int | None = None
    """The last revision that was fully applied. `digest` is the digest of its render."""
    digest: str | None = None
    joined: datetime | None = None
    """The `since` of the joining target that this status was observed for."""
    healthy_since: datetime | None = None
    unhealthy_since: datetime | None = None
    unschedulable_since: datetime | None = None
    jobs: dict[str, JobRun] = field(default_factory=dict)
    hooks: HookRun | None = None
    objects: tuple[str, ...] = ()
    starting: tuple[str, ...] = ()
    """Workloads added to a running target that are not yet healthy. What they replace stays until they are."""
    unreported: dict[str, datetime] = field(default_factory=dict)
    """New custom resources that their controller has yet to give a status, and since when."""
    tried: int | None = None
    """The revision that the latest sync attempted, if that is not `revision`."""
    applying: int | None = None
    """The revision that is partly applied."""
    failed: int | None = None
    """The revision in which a Job or a hook failed."""
    wait: Wait | None = None
    """What the target's remaining changes wait for on the cluster."""
    paused: dict[str, str] = field(default_factory=dict)
    """The objects that are annotated to be left alone, each with that annotation."""
    checks: dict[str, CheckResult] = field(default_factory=dict)
    errors: tuple[str, ...] = ()
    """Further errors. The first is in `message`."""
    cause: str | None = None
    """Why its pods cannot run, as soon as their status reports it."""
    images: tuple[str, ...] = ()
    """The images of its live workloads."""
    chart: str | None = None
    """The name and version of the last applied Helm chart."""

    @property
    def is_failing(self) -> bool:
        return self.sync == Sync.FAILED or self.health == Health.DEGRADED or self.cause is not None

    def has_begun(self, target: Target) -> bool:
        """Whether the target's pin has reached the cluster, at least in part."""
        if self is UNSEEN or (self.revision == target.revision and self.digest == target.digest):
            return self is not UNSEEN
        revisions = range(target.same_as or target.revision, target.revision + 1)
        has_run_hooks = bool(self.hooks and self.hooks.results and self.hooks.revision == target.revision)
        is_partial = self.applying in revisions or (has_run_hooks and self.revision != target.revision)
        return is_partial or (self.revision in revisions and self.digest == target.digest)

    def runs(self, target: Target) -> bool:
        return self.sync == Sync.APPLIED and (self.revision, self.digest) == (target.revision, target.digest)

    @property
    def unseen(self) -> "TargetStatus":
        times = dict.fromkeys(("healthy_since", "unhealthy_since", "unschedulable_since"))
        return self.replace(health=Health.UNKNOWN, message=None, errors=(), cause=None, wait=None, checks={}, **times)


class ClusterStatus(Record):
    cluster: str
    reachable: bool
    since: datetime
    message: str | None = None
    answered: datetime | None = None
    """When the cluster last responded, as of this record. A change to this field alone is never written."""
    id: str | None = None
    """The cluster's identity. `address` is the digest of the server URL and CA at which it was first found."""
    address: str | None = None
    rebuilt: datetime | None = None
    """When the cluster was last found to have lost everything that the fleet had applied."""
    targets: dict[str, TargetStatus] = field(default_factory=dict)
    left_behind: tuple[str, ...] = ()
    emptied: dict[str, datetime] = field(default_factory=dict)
    """By intent, the `since` of a retiring target that has no objects left here. Cleared when the target is dropped."""


UNSEEN = TargetStatus()
