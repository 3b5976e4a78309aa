"""One cluster's sync. A failure in here affects only this cluster's targets."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from enum import Enum, auto
from functools import cache
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from reconciler.kube.api import Api
from reconciler.kube.errors import ApiError, LeaseLost, Unreachable
from reconciler.kube.prometheus import PrometheusAccess
from reconciler.model.assignment import Assignment, TargetWork
from reconciler.model.facts import ClusterFacts
from reconciler.model.k8s.objects import INTENT_LABEL, JOB, NAMESPACE, GroupKind, label
from reconciler.model.problems import Problem, Refusal
from reconciler.model.results.result import Change, Scope
from reconciler.model.state import StateBackup
from reconciler.model.status import UNSEEN, ClusterStatus, TargetStatus
from reconciler.model.structs import replace
from reconciler.model.wait import Wait
from reconciler.sync import status
from reconciler.sync.apply import split_at_gates
from reconciler.sync.checks import checked
from reconciler.sync.desired import fill_desired
from reconciler.sync.diff.differ import Differ
from reconciler.sync.facts.collector import Collector
from reconciler.sync.facts.context import Synced
from reconciler.sync.facts.replicas import scaled_by_others
from reconciler.sync.facts.storage import find_late_binding
from reconciler.sync.health.pods import causes
from reconciler.sync.held_back import defer, find_paused_changes, pauses
from reconciler.sync.hooks.events import begin
from reconciler.sync.identity import identified
from reconciler.sync.job_results import hold_back_times_to_live, mark_attempts, recall_results, spare_on_rollback
from reconciler.sync.marker import Marker, marker_namespace
from reconciler.sync.observe import Observation, observe
from reconciler.sync.operation import Operation
from reconciler.sync.ownership import Ownership
from reconciler.sync.preview.changes import list_changes
from reconciler.sync.preview.drift import attributed
from reconciler.sync.prune.delete import IsCurrent
from reconciler.sync.prune.selection import HOLD_DATA, Pruning, by_label, select
from reconciler.sync.prune.successors import spare_until_replaced
from reconciler.sync.restarts import warn_of_old_values
from reconciler.sync.resting import RestingCache
from reconciler.sync.sealed import masked, unseal
from reconciler.sync.target import TargetSync
from reconciler.sync.unrendered import affected, render, render_now, render_unless_resting, with_rendered_baseline
from reconciler.sync.write import Writer, to_prune

log = logging.getLogger(__name__)

DEADLINES_A_SYNC = 30
"""A whole sync may take this many times the timeout of one request."""


class Mode(Enum):
    APPLY = auto()
    DRY_RUN = auto()
    GUEST = auto()
    """A dry run from files with no state branch, and so with no epoch to compare with the cluster's."""
    OFFLINE = auto()
    """A dry run that contacts no cluster."""
    FACTS = auto()
    """Only read the cluster facts that the assignment asks for."""
    PROBE = auto()
    """Only find out whether a fleet of this name uses the cluster, and read its state backup."""


class SyncOptions(Struct, frozen=True):
    mode: Mode
    scope: Scope
    now: datetime
    timeout: float
    verify: bool = False
    limit: float | None = None
    """The timeout of the whole sync, in seconds."""
    prometheus: Callable[[], PrometheusAccess] = PrometheusAccess
    answered: datetime | None = None
    """When the cluster last answered, if the caller knows a later time than the recorded status."""
    resting: RestingCache | None = None
    thread: Executor | None = None
    """The one thread in which unrendered targets may be rendered."""


class SyncReport(Struct, frozen=True):
    cluster: str
    options: SyncOptions
    status: ClusterStatus | None
    """None if the sync has no status to record."""
    changes: tuple[Change, ...]
    problems: tuple[Problem, ...] = ()
    backup: StateBackup | None = None
    facts: ClusterFacts | None = None


class ClusterSync:
    def __init__(self, assignment: Assignment, options: SyncOptions) -> None:
        self._assignment, self._options, self._name = assignment, options, assignment.cluster.name
        self._context = context = assignment.context
        self._before = assignment.status or ClusterStatus(cluster=self._name, reachable=True, since=options.now)
        self._ownership = Ownership(context.fleet.name)
        self._namespaces = assignment.cluster.spec.namespaces
        self._targets = [
            TargetSync(
                target if options.mode is Mode.APPLY else target.previewed,
                options.scope.has(intent=target.intent),
                _status_of(target, self._before),
                context.health_rules,
            )
            for target in assignment.targets
        ]
        self._problems: list[Problem] = []
        self._backup: StateBackup | None = None
        self._collector = Collector(assignment, options.now, options.timeout, options.prometheus)
        self._kinds: set[GroupKind] = set()
        """Those that the recorded status lists."""
        self._found: Observation | None = None
        """The cluster as it was before anything was written."""

    @property
    def changes(self) -> tuple[Change, ...]:
        """The changes so far, with encrypted values masked."""
        return tuple(sorted(chain.from_iterable(map(masked, self._targets)), key=attrgetter("intent", "id")))

    @property
    def _with_baseline(self) -> Assignment:
        return with_rendered_baseline(self._assignment, self._targets)

    async def run(self, connect: Callable[[], AbstractAsyncContextManager[Api]], is_current: IsCurrent) -> SyncReport:
        options = self._options
        limit = options.limit or options.timeout * DEADLINES_A_SYNC
        code = "unreachable"
        try:
            if self._assignment.refusal:
                raise Refusal(self._assignment.refusal)
            if (asked := self._assignment.asked) and asked.measured:
                await self._collector.measure(is_needed=asked.latest)
            if asked and not (asked.capabilities or asked.replicas or asked.room):
                return self._report(None)
            async with asyncio.timeout(limit), connect() as api:
                return await self._sync(api, is_current)
        except LeaseLost:
            raise
        except Refusal as refusal:
            code, message = refusal.problems[0].code, refusal.problems[0].message
        except (Unreachable, ApiError) as error:
            message = str(error)
        except TimeoutError:
            message = f"the sync did not finish in {limit:g}s. Run it again, or raise --timeout."
        except Exception as error:  # A broken server can return anything, and must not stop other clusters.
            log.debug("sync of %s failed", self._name, exc_info=True)
            message = f"its responses or its kubeconfig are invalid ({type(error).__name__}). See --verbose."
        return self.lost(code, message)

    def lost(self, code: str, message: str) -> SyncReport:
        self._problems.append(Problem(code, message, cluster=self._name))
        lost = status.lost(self._before, self._targets, message, self._options.now)
        if self._before.reachable and self._options.answered:
            lost = lost.replace(answered=self._options.answered)
        return self._report(None if code == "superseded" else lost)  # The writer that overtook us has newer status.

    def offline(self) -> SyncReport:
        from reconciler.sync.preview.offline import offline_operations, presumed

        render_now(self._targets)
        assignment, ownership, targets = self._with_baseline, self._ownership, self._targets
        seen = presumed(assignment, ownership)
        fill_desired(targets, seen, ownership, self._namespaces, is_offline=True)
        spare_on_rollback(targets, seen)
        for target in targets:
            find_paused_changes(target, seen, target.earlier.paused)
        ops = list(offline_operations(targets, assignment, self._before, seen))
        self._find(seen)
        begin(targets, bare := [op for op, _ in ops], assignment, lambda: None)
        warn_of_old_values(targets, bare)
        if any(target.gate for target in targets):
            ops = [(op, wait or _behind_hooks(op)) for op, wait in ops]
        pruning = select(targets, seen.live, assignment, ownership)
        spare_until_replaced(pruning, seen)
        self._problems += self._warnings(pruning, seen)
        list_changes(targets, ops, pruning, seen, ownership)
        report = self._report(None)
        old = assignment.waiting
        unchecked = [
            replace(c, checked=False, cause="pending" if c.intent in old else c.cause)
            if c.checked or c.intent in old
            else c
            for c in report.changes
        ]
        return replace(report, changes=tuple(unchecked))

    async def _sync(self, api: Api, is_current: IsCurrent) -> SyncReport:
        options, ownership, targets, only = self._options, self._ownership, self._targets, self._namespaces
        if self._assignment.asked:
            await self._collector.for_decision(api, self._assignment.asked)
            return self._report(None)
        marker = Marker(api, self._context, self._name, marker_namespace(self._assignment.cluster))
        await marker.read()
        self._backup = marker.backup if options.mode is Mode.PROBE else None
        if options.mode is not Mode.GUEST:
            if marker.is_foreign:
                theirs = (await observe(api, ownership, (), marker.kinds, only)).live
                marker.take_over([i for i in theirs if ownership.is_ours(theirs[i]) and i.type not in HOLD_DATA])
            marker.check_epoch()
        if options.mode is Mode.PROBE:
            return self._report(None)
        seen = await self._observe(api, marker)
        if not options.scope.intents and (options.mode is Mode.APPLY or self._assignment.cluster.spec.pools):
            await self._collector.check_inventory(api)

        def differ() -> Differ:
            return Differ(api, ownership, seen, targets, only, verify=options.verify)

        def may_undo(target: TargetSync) -> bool:
            return options.mode is Mode.APPLY and not self._context.deletion_wait(target.work.tenant)

        async def render_late(some: Iterable[TargetSync]) -> None:
            fill_desired(await render(some, options.thread), seen, ownership, only)

        if resting := options.resting.on(self._name) if options.resting and not options.verify else None:
            resting.find_unrendered(targets, seen)
        await render_unless_resting(targets, options.thread)
        self._fill(seen, marker)
        if await unseal(targets, seen, differ().is_settled):
            self._fill(seen, marker)
        if resting:
            resting.find(targets, seen)
        ops = await differ().operations(targets, may_undo)
        await render_late(affected(targets, ops))
        begin(targets, ops, self._assignment, cache(lambda: marker.backup if marker.known_as else None))
        self._found = replace(seen, live=dict(seen.live))
        warn_of_old_values(targets, ops)
        if resting:
            resting.note_diffed(targets, seen)
        if options.mode is not Mode.APPLY:
            if ops and not marker.exists:
                await marker.try_creating()
            await find_late_binding(api, seen)
            ready, held = split_at_gates(ops, seen)
            pruning = await to_prune(api, targets, seen, self._assignment)
            self._problems += self._warnings(pruning, seen)
            list_changes(targets, [*((op, None) for op in ready), *held], pruning, seen, ownership)
            return self._report(None)
        defer(targets, ops, self._before)
        for target in targets:
            target.pending = target.pending or _unknown_to_chart(target)
        writer = Writer(api, self._assignment, targets, seen, marker, self._before, differ, is_current)
        pruning = await writer.write([op for op in ops if op.target.is_clear], self._kinds)
        self._problems += self._warnings(pruning, seen)
        items = (item for target in targets if target.in_scope for item in (*target.desired, *target.hooks))
        seen.causes = await causes(api, (item.id for item in items), seen.live)
        await find_late_binding(api, seen)
        autoscaled = scaled_by_others(targets, seen.live)
        await self._collector.after_sync(api, Synced(seen, autoscaled, not options.scope.intents, bool(self.changes)))
        await render_late(t for t in targets if t.work.unrendered and not (resting and resting.keeps_status(t, seen)))
        after = status.reached(self._before, targets, seen, pruning, ownership, options.now, resting)
        works, cluster = [target.work for target in targets if target.in_scope], self._assignment.cluster
        after = await checked(after, works, cluster, options.prometheus, options.now, options.timeout)
        return self._report(after if after == self._assignment.status else after.replace(answered=options.now))

    def _fill(self, seen: Observation, marker: Marker) -> None:
        fill_desired(self._targets, seen, self._ownership, self._namespaces)
        with_jobs = list(dict.fromkeys([t for t in self._targets for item in t.desired if item.id.type == JOB]))
        recall_results(with_jobs, seen, marker)
        spare_on_rollback(with_jobs, seen)
        mark_attempts(with_jobs, seen)
        hold_back_times_to_live(with_jobs, seen)
        for target in (target for target in self._targets if target.in_scope and not target.work.unrendered):
            find_paused_changes(target, seen, pauses(target, seen))

    async def _observe(self, api: Api, marker: Marker) -> Observation:
        now, before, ownership = self._options.now, self._before, self._ownership
        manifests = (m for target in self._targets for m in (*target.work.manifests, *(target.work.hooks or ())))
        desired = {(each.body["apiVersion"], each.id.type.kind) for each in manifests if not each.policy.is_skipped}
        desired.update(*(target.work.unrendered.kinds for target in self._targets if target.work.unrendered))
        self._kinds = _kinds(before)
        seen = await observe(api, ownership, desired, marker.kinds | self._kinds | {NAMESPACE}, self._namespaces)
        seen.time, runs_ours = now, self._find(seen)
        self._before = await identified(api, self._assignment, marker, before, now, runs_ours=runs_ours)
        self._kinds = self._kinds if self._before.targets is before.targets else _kinds(self._before)
        if self._before.rebuilt != before.rebuilt and any(target.digest for target in before.targets.values()):
            message = "it has none of the fleet's objects, so it was rebuilt. It is refilled, and its Jobs run again."
            self._problems.append(Problem("cluster-rebuilt", message, "warning", cluster=self._name))
        for target in self._targets:
            target.earlier = _status_of(target.work, self._before)
        return seen

    def _find(self, seen: Observation) -> bool:
        """Sets `found` of the targets in scope. Returns whether the fleet has any object here other than Namespaces."""
        owners = {name: target for name, target in by_label(self._targets).items() if target.in_scope}
        found, was_ours = defaultdict(set), self._ownership.was_ours
        for identity, live in seen.live.items():
            if (owner := owners.get(label(live, INTENT_LABEL))) and identity.type != NAMESPACE and was_ours(live):
                found[owner].add(identity)
        for target in self._targets:
            target.found = found.get(target, ())
        return any(identity.type != NAMESPACE and was_ours(live) for identity, live in seen.live.items())

    def _warnings(self, pruning: Pruning, seen: Observation) -> Iterator[Problem]:
        for identity, reason in pruning.left_behind.items():
            if identity.key not in self._before.left_behind:
                intent = label(seen.live[identity], INTENT_LABEL)
                message = f"{identity} is left behind: {reason}"
                yield Problem("left-behind", message, "warning", intent=intent, cluster=self._name)
        for identity, (target, wait) in pruning.waiting.items():
            message = f"{identity} is not deleted yet: that waits for {wait}"
            yield Problem("prune-waits", message, "warning", intent=target.intent, cluster=self._name)
        for kind, reason in sorted(seen.unseen.items()):
            message = f"{kind} cannot be listed, so none is pruned: {reason}"
            yield Problem("kind-unavailable", message, "warning", cluster=self._name)

    def _report(self, after: ClusterStatus | None) -> SyncReport:
        changes = self.changes
        if changes and self._found and self._assignment.baseline is not None:
            changes = tuple(attributed(changes, self._targets, self._with_baseline, self._found, self._ownership))
        problems = [*self._collector.problems, *self._problems]
        problems += (p for t in self._targets if t.in_scope for p in (*t.problems, *t.notices))
        after = after if self._options.mode is Mode.APPLY else None
        return SyncReport(
            self._name,
            self._options,
            after,
            changes,
            tuple(dict.fromkeys(problems)),
            self._backup,
            self._collector.facts,
        )


def _status_of(work: TargetWork, before: ClusterStatus) -> TargetStatus:
    """The target's recorded status. A sync that ran while the intent was renamed reported under the old name."""
    for name in (work.intent, *reversed(work.former_names)):
        if name in before.targets:
            return before.targets[name]
    return UNSEEN


def _kinds(status: ClusterStatus) -> set[GroupKind]:
    return set(
        map(GroupKind.parse, {key.partition(" ")[0] for each in status.targets.values() for key in each.objects})
    )


def _behind_hooks(op: Operation) -> Wait | None:
    gate = op.target.gate
    return gate[1] if gate and (order := op.desired.order) is not None and order > gate[0] else None


def _unknown_to_chart(target: TargetSync) -> str | None:
    """Why an install must wait, if the chart was rendered without capabilities or with a wrong install/upgrade flag.

    The next plan renders it again with what this sync has found.
    """
    release, run = target.work.target.release, target.run
    if not (release and run and target.work.is_desired and target.earlier.revision is None and not run.results):
        return None
    is_wrong = release.is_upgrade is not None and run.event in ("install", "upgrade")
    if release.capabilities == "" or (is_wrong and release.is_upgrade != (run.event == "upgrade")):
        return "waits to be rendered for the cluster as it was found"
    return None
