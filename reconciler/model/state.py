"""The state branch as a whole: the accepted commit, every decision and every status."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct, field

from reconciler.model.decisions import Blame, Decision, Phase, Target
from reconciler.model.facts import Capabilities, ClusterFacts
from reconciler.model.problems import Problem
from reconciler.model.record import Record
from reconciler.model.status import UNSEEN, ClusterStatus, Health, HookRun, JobRun, TargetStatus
from reconciler.model.values import Json

FORMAT = 2


class SourceRef(Record):
    ref: str
    path: str = "."


class FleetRecord(Record):
    format: int
    name: str
    lineage: str
    """Distinguishes this state branch from that of another fleet with the same name."""
    source: SourceRef
    commit: str
    """The latest source commit that was accepted."""
    epoch: int
    """Incremented by every push of new decisions. A cluster that has seen a higher epoch is not synced."""
    epoch_id: str | None = None
    """Distinguishes these decisions from others that got the same epoch after the branch was rewound."""
    recovered_until: datetime | None = None
    """After a recovery, no controller deletes anything before this time or the next commit."""
    recovered_epoch: int | None = None
    """The latest recovery covers what the clusters had seen up to this epoch, from any state commit."""
    lost_files: dict[str, str] | None = None
    """Files whose documents are no longer loaded, each with the path that they moved to, or "" if it was emptied."""

    def dump(self, *, defaults: bool = False) -> Json:
        """People read this file, so it names the source's folder even if that is the default."""
        return super().dump(defaults=defaults) | {"source": self.source.dump(defaults=True)}

    def precedes(self, other: "FleetRecord") -> bool:
        """Whether this record is older than `other`, and has no recovery that `other` lacks."""
        is_recovered = (self.recovered_epoch or 0) > (other.recovered_epoch or 0)
        is_recovered |= self.recovered_until not in (None, other.recovered_until)
        return other.supersedes(self) and not is_recovered

    def supersedes(self, other: "FleetRecord") -> bool:
        return (self.lineage, self.source.path) == (other.lineage, other.source.path) and self.epoch > other.epoch


class RefusedCommit(Record):
    by: Blame
    cause: Blame
    """The last commit that touched the faulty files: `by`, or an earlier one."""
    since: datetime
    problems: tuple[Problem, ...]


class Problems(Record):
    """What is wrong with the source. No decision reads it."""

    refused: RefusedCommit | None = None
    """The source's tip, while an earlier commit stays in force."""
    planned: tuple[Problem, ...] = ()
    """The problems found in planning the accepted commit."""


class RemovedCluster(Record):
    """What was left running on a cluster that is no longer in the inventory."""

    since: datetime
    status: ClusterStatus
    decisions: tuple[Decision, ...] = ()
    """Each decision has only this cluster's target."""


class HistoryEntry(Record):
    """An entry of an intent's history."""

    time: datetime
    state: str
    revision: int | None = None
    commit: str
    author: str | None = None
    clusters: tuple[str, ...] = ()
    reason: str | None = None


class StateBackup(Record):
    """What a cluster keeps of the state, so that a lost state branch can be made again."""

    home: str
    """The state branch's location. This backup may restore only a state branch at the same location."""
    fleet: FleetRecord
    decisions: tuple[Decision, ...]
    """Each decision has only this cluster's target."""
    jobs: dict[str, dict[str, JobRun]] = field(default_factory=dict)
    hooks: dict[str, HookRun] = field(default_factory=dict)
    capabilities: tuple[Capabilities, ...] = ()

    @property
    def status(self) -> dict[str, TargetStatus]:
        """A partial status: only the Jobs and hooks that must not run again."""
        intents = sorted({*self.jobs, *self.hooks})
        return {name: TargetStatus(jobs=self.jobs.get(name, {}), hooks=self.hooks.get(name)) for name in intents}


class State(Struct, frozen=True):
    """Everything that a decision may depend on, which leaves out history."""

    fleet: FleetRecord | None = None
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    status: Mapping[str, ClusterStatus] = field(default_factory=dict)
    removed: Mapping[str, RemovedCluster] = field(default_factory=dict)
    facts: Mapping[str, ClusterFacts] = field(default_factory=dict)
    capabilities: Mapping[str, Capabilities] = field(default_factory=dict)
    """The Capabilities that targets are pinned to, by digest."""
    problems: Problems = field(default_factory=Problems)

    def status_of(self, intent: str, cluster: str) -> TargetStatus:
        status = self.status.get(cluster)
        return status.targets.get(intent, UNSEEN) if status else UNSEEN

    def scaled(self, target: Target) -> dict[str, int]:
        """By workload, the current replicas, where an autoscaler has scaled above the decided number."""
        if not ((facts := self.facts.get(target.cluster)) and facts.replicas) and not target.size.initial:
            return {}
        seen = {**target.size.initial, **((facts and facts.replicas) or {})}
        grown = (each for each in target.pods if 0 < each.count < seen.get(each.workload, 0))
        return {each.workload: seen[each.workload] for each in grown}

    def is_reachable(self, cluster: str) -> bool:
        return cluster not in self.status or self.status[cluster].reachable

    def is_healthy(self, intent: str, target: Target) -> bool:
        """Counts only health observed for the target's current pin, and none from an earlier stay on the cluster."""
        status = self.status_of(intent, target.cluster)
        if status.health != Health.HEALTHY or target.dormant or not status.runs(target):
            return False
        return target.phase != Phase.JOINING or status.joined == target.since
