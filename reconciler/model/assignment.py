"""What a plan asks of each cluster."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto
from typing import Any

from msgspec import Struct, field

from reconciler.model.checks import Soak
from reconciler.model.decisions import Decision, Phase, Target
from reconciler.model.facts import Capabilities, ClusterFacts, FactsRequest
from reconciler.model.k8s.objects import Manifest, ObjectId
from reconciler.model.problems import Problem
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.requires import Test
from reconciler.model.spec.settings import HealthRule
from reconciler.model.state import FleetRecord
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import equal_but_for, replace
from reconciler.model.wait import Wait


class Goal(Enum):
    RUN = auto()
    """Apply the manifests, and prune what they omit."""
    KEEP = auto()
    """The target's desired manifests are unknown: change nothing."""
    RETIRE = auto()


class Unrendered(Struct, frozen=True, eq=False):
    """A resting intent's target, which need not be rendered if its objects are as an earlier sync left them."""

    digest: str
    """Of all that the render and the decision depend on."""
    kinds: Collection[tuple[str, str]]
    """The apiVersion and kind of its objects."""
    render: Callable[[], "TargetWork"]


class TargetWork(Struct, frozen=True):
    intent: str
    target: Target
    goal: Goal
    manifests: tuple[Manifest, ...] = ()
    namespace: str | None = None
    """The intent's own namespace, which is created if absent."""
    wait: Wait | None = None
    """Why the target must stay unchanged for now."""
    upcoming: tuple[Manifest, ...] = ()
    """The manifests to apply once `wait` is over."""
    hooks: tuple[Manifest, ...] | None = ()
    """The delete hooks of a retiring target. None if they cannot be rendered."""
    is_desired: bool = False
    """The target is rendered from the accepted commit, so it can be pinned again once its cluster's facts are read."""
    former_names: tuple[str, ...] = ()
    tenant: str | None = None
    user: str | None = None
    """The user to impersonate when applying its objects, if any."""
    adopts: bool = False
    orphans: bool = False
    suspended: bool = False
    notice: Problem | None = None
    soak: Soak | None = None
    queries: Mapping[str, str] = field(default_factory=dict)
    """The PromQL query of each of the soak's checks, by check name."""
    unrendered: Unrendered | None = None
    """With this, the goal is KEEP until the target is rendered or found to be unchanged."""

    def replace(self, **changes: Any) -> "TargetWork":
        return replace(self, **changes)

    @property
    def rendered(self) -> "TargetWork":
        return self.unrendered.render() if self.unrendered else self

    @property
    def previewed(self) -> "TargetWork":
        """Like `at_the_end`, but also with the target's next pin, which decides whether its Jobs and hooks run."""
        work, target = self.at_the_end, self.target
        if not (self.upcoming and target.next):
            return work
        returns = target.good is not None and target.good.digest == target.next.digest
        return work.replace(target=target.as_desired.replace(is_rollback=returns))

    @property
    def at_the_end(self) -> "TargetWork":
        return self.replace(goal=Goal.RUN, manifests=self.upcoming) if self.upcoming else self


class PruneExclusion(Struct, frozen=True):
    """A held intent, whose objects are not pruned: an object that left another intent may have moved to it."""

    intent: str
    namespaces: frozenset[str] = frozenset()
    """The namespaces that its objects may be in, if those are unknown. The empty name stands for cluster scope."""
    objects: frozenset[ObjectId] = frozenset()

    def may_want(self, identity: ObjectId) -> bool:
        return identity.namespace in self.namespaces or identity in self.objects


class StateHistory(Struct, frozen=True):
    """The state commit that holds the decisions, and a test of whether a commit is in its history."""

    commit: str
    contains: Callable[[str], bool]


class SyncContext(Struct, frozen=True):
    """The inputs to a sync that all clusters share."""

    fleet: FleetRecord
    decisions: Mapping[str, Decision]
    home: str
    """Where the state branch is."""
    inventory: Collection[str]
    health_rules: Sequence[HealthRule]
    exclusions: tuple[PruneExclusion, ...]
    ban: Wait | None
    """If set, no deletion may happen until this wait is over."""
    guarded: frozenset[str]
    """The tenants whose deletions the prune guard holds. The empty name stands for everyone."""
    capabilities: Mapping[str, Capabilities]
    tests: Mapping[str, Sequence[Test]] = field(default_factory=dict)
    """By measured property, every test that the fleet applies to it."""
    history: StateHistory | None = None

    __eq__ = equal_but_for("history")

    def deletion_wait(self, tenant: str | None) -> Wait | None:
        return self.ban or (Wait(kind="prune-guard") if self.guarded & {"", tenant} else None)


class Assignment(Struct, frozen=True):
    cluster: Cluster
    context: SyncContext
    targets: tuple[TargetWork, ...]
    status: ClusterStatus | None
    """The cluster's latest known status."""
    facts: ClusterFacts | None = None
    asked: FactsRequest | None = None
    """The facts to read, if the cluster is contacted only for those."""
    refusal: Problem | None = None
    """Why the cluster must not be contacted."""
    is_behind_proxy: bool = False
    """Another cluster has the same server address, so the address does not identify this one."""
    deletable: frozenset[ObjectId] | None = None
    """If given, nothing else is deleted."""
    baseline: tuple[TargetWork, ...] | None = None
    """The cluster's targets before this plan. Given if each change is to be labelled with its cause."""
    waiting: frozenset[str] = frozenset()
    """The intents whose changes were already waiting, and that this plan neither alters nor releases."""

    def changed_since(self, before: "Assignment") -> frozenset[str] | None:
        """The intents that need another sync. None stands for the whole cluster."""
        if self._settings != before._settings:
            return None
        old, new = ({work.intent: work for work in each.targets} for each in (before, self))
        return frozenset(old.keys() ^ new.keys()).union(
            name
            for name, work in new.items()
            if name in old
            and work is not old[name]
            and (
                self._fingerprint(work) != before._fingerprint(old[name])
                or (work.target.phase != Phase.ACTIVE and work.target.since != old[name].target.since)
            )
        )

    @property
    def _settings(self) -> tuple[object, ...]:
        shared, own = self.context, (self.cluster, self.refusal)
        return own, shared.exclusions, shared.ban, shared.guarded, shared.health_rules, shared.fleet.lineage

    def _fingerprint(self, work: TargetWork) -> tuple[object, ...]:
        """Omits the manifests, which follow from the pin. Includes `failed`, which must reach the cluster's backup."""
        t, failed = work.target, self.context.decisions[work.intent].failed
        goal = Goal.RUN if work.unrendered else work.goal
        options = (goal, work.namespace, work.user, work.adopts, work.orphans, work.suspended, work.former_names)
        pin = (t.revision, t.digest, t.release, t.topology, t.next, t.scheduled, t.deferred)
        return *options, *pin, failed, t.phase == Phase.RETIRING, work.soak, work.queries
