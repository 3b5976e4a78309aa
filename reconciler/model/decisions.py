"""What the state branch records of each intent: its revisions, and where each target is and what it runs."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import field
from msgspec.structs import asdict

from reconciler.model.k8s.demand import PodSet
from reconciler.model.record import Record
from reconciler.model.spec.schedule import Window
from reconciler.model.topology import Members, Topology, TopologyRef
from reconciler.model.wait import Wait

SUSPENDED = "suspended"
"""The only hold code that does not mean an error."""


class Blame(Record):
    """The source commit that something comes from."""

    commit: str
    author: str | None = None

    def __str__(self) -> str:
        return f"commit {self.commit[:7]}" + (f" by {self.author}" if self.author else "")


class Revision(Record):
    number: int
    commit: str
    inputs: str | None = None
    """The digest of the render inputs. Absent if they contain a Secret's values."""
    by: Blame | None = None
    """Of the commits that came in one push, the last that touched the intent's files."""

    @property
    def blame(self) -> Blame:
        return self.by or Blame(commit=self.commit)


class Phase(StrEnum):
    JOINING = "joining"
    ACTIVE = "active"
    RETIRING = "retiring"


_RETIRING = Phase.RETIRING  # An enum's member is slow to look up.


class Size(Record):
    """What placement writes into a target's workloads. `pool`, `flavor` and `replicas` are the main workload's."""

    pool: str | None = None
    flavor: str | None = None
    replicas: int | None = None
    pools: dict[str, str] = field(default_factory=dict)
    """By workload, its pool, for workloads that are not on `pool`."""
    part: tuple[int, int] | None = None
    """For divided replicas: (the replicas on earlier targets, the total). Set only if the render uses these."""
    initial: dict[str, int] = field(default_factory=dict)
    """By autoscaled workload, the replicas to create it with: those of the target that this one replaced."""
    pools_custom_kinds: bool = False
    """Whether custom workloads' pods get their pool's selector too.

    False for pods that ran before their kind was known as a workload, until the next revision.
    """

    @property
    def share(self) -> int:
        """The target's share of the divided replicas."""
        return self.replicas or 0

    def is_like(self, other: "Size") -> bool:
        """Whether the sizes are equal, ignoring `part`, `initial` and `pools_custom_kinds`."""
        return (
            self.replace(part=other.part, initial=other.initial, pools_custom_kinds=other.pools_custom_kinds) == other
        )


class Release(Record):
    """The Helm release data that a target's chart was rendered with. What the chart never reads is None."""

    number: int = 1
    is_upgrade: bool | None = None
    capabilities: str | None = None
    """The digest of the cluster's Capabilities. Empty until they have been read."""
    time: datetime | None = None
    """What the chart's `now` returns: the time that this install or upgrade was decided."""


class Pin(Record):
    """All that it takes to render a target again, and to check the result."""

    revision: int
    commit: str
    digest: str
    size: Size = Size()
    inventory: str | None = None
    """The commit to read the Cluster from, if the Cluster is newer than the revision."""
    release: Release | None = None
    topology: TopologyRef | None = None
    attempt: int = 1


class Schedule(Record):
    """A replica schedule, recorded so that it still runs while the intent's file is broken or an edit is frozen."""

    windows: tuple[Window, ...]
    usual: int
    """The replicas outside the windows. For divided replicas, this and `peak` are totals over all clusters."""
    peak: int


class Target(Record):
    cluster: str
    index: int | None = None
    """Absent in state format 1, until the target is next placed."""
    phase: Phase
    since: datetime
    replaces: tuple[str, ...] = ()
    """Clusters whose targets stay, and keep their replicas, until this one is healthy."""
    cleared: bool = False
    """For a retiring target: it has a replacement, or has passed the prune guard."""
    replaced: bool = False
    reason: str
    revision: int
    commit: str
    digest: str
    size: Size = Size()
    inventory: str | None = None
    release: Release | None = None
    topology: TopologyRef | None = None
    attempt: int = 1
    same_as: int | None = None
    """The earlier revision that last changed this target, if `revision` did not change it."""
    is_rollback: bool = False
    """The target is back at what it ran before, so its Jobs and hooks have already run."""
    follows_failover: bool = False
    """The desired revision only removes a failed cluster from this target's peers or dependencies."""
    deferred: bool = False
    """A freeze or a suspension began after the target was pinned, and before a sync applied the pin."""
    demand: dict[str, dict[str, str]] = field(default_factory=dict)
    """The resources charged to the target, by pool and resource. During a change, the larger of old and new."""
    demand_elsewhere: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a tenant's quotas: the part of `demand` outside the intent's own namespace, by namespace."""
    pods: tuple[PodSet, ...] = ()
    """The pods that make up `demand`. Empty in state format 1, until the target is next placed."""
    former_pods: tuple[PodSet, ...] = ()
    """The pods of the pin that the target still runs, or may roll back to, if they differ from `pods`."""
    may_not_run: str | None = None
    """Why the cluster's facts predict that its pods will not run. Cleared once the target is healthy."""
    passed_over: tuple[str, ...] = ()
    """Preferred flavors that had no room. The target is not resized when room appears."""
    schedule: Schedule | None = None
    scheduled: int | None = None
    """With a schedule, the current replicas. `size` has the peak replicas."""
    dormant: bool = False
    """The target has room reserved, but has not been started."""
    wait: Wait | None = None
    next: Pin | None = None
    """The pin that the repository asks for, while the target still runs another."""
    good: Pin | None = None
    """The pin that a rollback returns to."""
    updated: datetime | None = None
    """When the current rollout reached this target."""

    @property
    def pin(self) -> Pin:
        return Pin(**{name: getattr(self, name) for name in Pin.__struct_fields__})

    @property
    def capabilities(self) -> set[str]:
        """The digests of the Capabilities that its pins refer to."""
        releases = (self.release, *(pin.release for pin in (self.next, self.good) if pin))
        return {release.capabilities for release in releases if release and release.capabilities}

    @property
    def as_desired(self) -> "Target":
        return self.at(self.next).replace(next=None) if self.next else self

    @property
    def live_pods(self) -> tuple[PodSet, ...]:
        return self.former_pods if self.next and self.former_pods else self.pods

    @property
    def has_pending_pods(self) -> bool:
        """As placement predicted, not as observed."""
        return bool(self.may_not_run and not self.former_pods)

    @property
    def current_size(self) -> Size:
        return self.size if self.scheduled is None else self.size.replace(replicas=self.scheduled)

    def at(self, pin: Pin) -> "Target":
        return self.replace(**asdict(pin))


class Hold(Record):
    code: str
    reason: str
    since: datetime
    by: Blame | None = None


class Wave(Record):
    """How far the rollout of the desired revision has come."""

    number: int
    since: datetime
    soaks_until: datetime | None = None
    is_revert: bool = False
    name: str | None = None
    check: Wait | None = None
    """The check that blocks the wave: it has no data, or has not passed by the end of the soak."""
    stand_in: str | None = None
    """A cluster borrowed from a later wave, because this wave has lost all its targets."""

    @property
    def held_by(self) -> Wait | None:
        return self.check and self.check.replace(number=self.number, wave=self.name)

    def __str__(self) -> str:
        return f"wave {self.name or self.number}"


class Start(Record):
    """When a Job with `startWithin` is to start."""

    at: datetime
    carbon: float | None = None
    instead_of: float | None = None
    """The carbon intensity of starting at once, when this was decided."""


class Outage(Record):
    cause: Literal["unreachable", "unschedulable"]
    since: datetime
    revision: int


class Decision(Record):
    intent: str
    file: str
    changed_by: tuple[str, ...] = ()
    """The source commits that have changed the intent since it was last fully applied and healthy."""
    namespace: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    depends_on: tuple[str, ...] = ()
    renamed_from: str | None = None
    former_names: tuple[str, ...] = ()
    """Every name that its objects may still be labelled with."""
    orphans: bool = False
    """Objects stay when a target is removed. Recorded, like `suspended_on`, as it must outlast the intent's file."""
    suspended_on: tuple[str, ...] = ()
    rollout_policy: str | None = None
    """For a tenant's intent, the last RolloutPolicy that supplied its waves."""
    is_divided: bool = False
    removed: bool = False
    """The intent has left the repository. The decision is dropped along with its last target."""
    desired: Revision | None = None
    last_good: Revision | None = None
    failed: Revision | None = None
    """The failed revision, for as long as it is also the desired one. `failure` says why."""
    failure: str | None = None
    hold: Hold | None = None
    wave: Wave | None = None
    start_by: datetime | None = None
    starts: dict[str, Start] = field(default_factory=dict)
    outages: dict[str, Outage] = field(default_factory=dict)
    """By cluster, the outages that the intent is failing over from."""
    home: dict[str, Size] = field(default_factory=dict)
    """By cluster, the sizes that a failback restores."""
    targets: tuple[Target, ...] = ()
    serving: Members = ()
    """During a move, the members that the intent's targets and dependents are rendered with."""
    topologies: dict[str, Topology] = field(default_factory=dict)
    """The topologies that its targets are pinned to, by digest."""
    next_topology: str | None = None
    """The digest of the topology that applies once the current moves finish. `topology_wait` says what it waits for."""
    topology_wait: Wait | None = None
    why: tuple[str, ...] = ()
    """Why the other clusters were not chosen, as of the last placement."""
    spread_over: dict[str, int] = field(default_factory=dict)
    """By topology key, the number of spread domains at that placement. A domain that appears later moves nothing."""

    @property
    def staying(self) -> list[Target]:
        return [target for target in self.targets if target.phase != _RETIRING]

    @property
    def is_held_by_error(self) -> bool:
        """Whether the intent is held for an error. A suspended one is still decided as usual, and its targets wait."""
        return self.hold is not None and self.hold.code != SUSPENDED

    @property
    def ending(self) -> list[Target]:
        """The targets that the intent should end up with."""
        return self.staying if self.failed or self.is_held_by_error else [target.as_desired for target in self.staying]

    def blame_for(self, revision: int | None) -> Blame | None:
        return next((each.blame for each in (self.desired, self.last_good) if each and each.number == revision), None)

    def told(self, pin: Pin | Target) -> Topology | None:
        return self.topologies.get(pin.topology.digest) if pin.topology else None

    def target_on(self, cluster: str) -> Target | None:
        return next((target for target in self.targets if target.cluster == cluster), None)
