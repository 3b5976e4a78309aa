"""The writes of one sync, in order: the marker, hooks and stages, the prune, and what had to wait for the prune."""

from collections.abc import Callable, Collection, Sequence

from reconciler.kube.api import Api
from reconciler.kube.errors import ApiError
from reconciler.model.assignment import Assignment, Goal
from reconciler.model.k8s.objects import GroupKind, ObjectId
from reconciler.model.problems import listing
from reconciler.model.state import StateBackup
from reconciler.model.status import ClusterStatus, HookRun, JobRun
from reconciler.sync.apply import apply, apply_by_kind
from reconciler.sync.diff.differ import Differ
from reconciler.sync.hooks.runner import HookRunner, report
from reconciler.sync.marker import Marker
from reconciler.sync.observe import Observation
from reconciler.sync.operation import Operation
from reconciler.sync.optimistic import undo
from reconciler.sync.ownership import Ownership
from reconciler.sync.prune.delete import IsCurrent, delete, not_yet_deleted
from reconciler.sync.prune.in_use import spare_those_in_use
from reconciler.sync.prune.selection import Pruning, select
from reconciler.sync.prune.successors import spare_until_replaced
from reconciler.sync.target import TargetSync

Results = tuple[dict[str, dict[str, JobRun]], dict[str, HookRun]]
"""By intent, the Jobs and the hooks that must not run again."""


async def to_prune(api: Api, targets: Sequence[TargetSync], seen: Observation, assignment: Assignment) -> Pruning:
    pruning = select(targets, seen.live, assignment, Ownership(assignment.context.fleet.name))
    spare_until_replaced(pruning, seen)
    await spare_those_in_use(api, pruning)
    return pruning


def _keeps_run(target: TargetSync) -> bool:
    return bool(target.hooks) or target.work.goal is Goal.KEEP


class Writer:
    def __init__(
        self,
        api: Api,
        assignment: Assignment,
        targets: Sequence[TargetSync],
        seen: Observation,
        marker: Marker,
        before: ClusterStatus,
        differ: Callable[[], Differ],
        is_current: IsCurrent,
    ) -> None:
        self._api, self._assignment, self._targets, self._seen = api, assignment, targets, seen
        self._marker, self._before, self._differ, self._is_current = marker, before, differ, is_current
        self._ownership = Ownership(assignment.context.fleet.name)
        staying = (target for target in targets if target.work.goal is not Goal.RETIRE)
        self._kept: Results = (
            {target.intent: target.earlier.jobs for target in staying if target.earlier.jobs},
            {target.intent: target.earlier.hooks for target in targets if _keeps_run(target) and target.earlier.hooks},
        )

    async def write(self, ops: Sequence[Operation], kinds: Collection[GroupKind]) -> Pruning:
        """`kinds` are the kinds that the recorded status lists."""
        targets, seen = self._targets, self._seen
        starts_hooks = any(target.gate for target in targets)
        if ops or starts_hooks or self._marker.exists or seen.live:
            items = (item for t in targets if t.is_clear for item in (*t.desired, *(t.hooks if t.gate else ())))
            await self._keep({*kinds, *(item.id.type for item in items)})
        # Not an attribute: the cycle would leave all that the sync has made to the garbage collector.
        hooks = HookRunner(self._api, seen, self._ownership, self._differ, self._is_current, self._keep)
        late = await self._apply(ops, hooks)
        pruning = await self._prune(hooks)
        await apply_by_kind(
            self._api,
            [op for op in late if seen.live.keys().isdisjoint(op.after)],
            seen,
            self._ownership,
            self._is_current,
        )
        for op in (op for op in late if op.target.is_clear and not seen.live.keys().isdisjoint(op.after)):
            op.target.pending = f"{op.desired.id} waits for {listing(map(str, op.after), 3)} to be deleted"
        if self._marker.exists:
            await self._keep()
        return pruning

    async def _apply(self, ops: Sequence[Operation], hooks: HookRunner) -> list[Operation]:
        """Applies stages and hooks, and returns the operations that must wait for the prune.

        A target is diffed again after an undo, and after a hook, which may create what the target needs.
        """
        staying = [target for target in self._targets if target.in_scope and target.work.goal is Goal.RUN]
        while True:
            late = [op for op in ops if op.after]
            held = await apply(
                self._api, [op for op in ops if not op.after], self._seen, self._ownership, self._is_current
            )
            unapplied = {op.desired.id for op, _ in held} | {identity for t in staying for identity in t.paused}
            moved = [
                t for t in staying if t.run and await hooks.advance(t, unapplied & {item.id for item in t.desired})
            ]
            refused = [target for target in staying if target.is_optimistic and target.problems]
            moved += await undo(self._api, refused, self._seen, self._is_current)
            if not moved:
                break
            rest = (op for op in (*(op for op, _ in held), *late) if op.target not in moved)
            ops = [*rest, *await self._differ().operations(moved)]
        for target in staying:
            if target.run and target.run.failures:
                report(target)
        for op, wait in (pair for pair in held if not pair[0].target.problems):
            op.target.waits_for(wait)
        for target in (target for target in staying if not target.problems):
            if target.paused:
                target.waits_for(next(iter(target.paused.values())))
            report(target)
        return late

    async def _prune(self, hooks: HookRunner) -> Pruning:
        retiring = [target for target in self._targets if target.work.goal is Goal.RETIRE]
        while True:
            pruning = await to_prune(self._api, self._targets, self._seen, self._assignment)
            if not_yet_deleted(pruning.doomed, self._seen):
                await self._marker.read()  # Applying may have taken long, and a deletion cannot be undone.
                self._marker.check_epoch()
                await delete(self._api, pruning, self._seen, self._is_current)
            left = {**pruning.doomed, **{identity: target for identity, (target, _) in pruning.waiting.items()}}

            def of(target: TargetSync, left: dict[ObjectId, TargetSync] = left) -> list[ObjectId]:
                return [identity for identity, owner in left.items() if owner is target and identity in self._seen.live]

            is_banned = self._assignment.context.deletion_wait
            if not [t for t in retiring if not is_banned(t.work.tenant) and await hooks.advance(t, of(t))]:
                break
        for target in retiring:
            report(target)
        return pruning

    async def _keep(self, kinds: Collection[GroupKind] = ()) -> bool:
        """Saves Job and hook results in the marker before the Job can be deleted, as a failed push would lose them."""
        if self._assignment.cluster.spec.suspend:
            return False
        staying = (target for target in self._targets if target.work.goal is not Goal.RETIRE)
        jobs = {target.intent: runs for target in staying if (runs := target.job_runs(self._seen))}
        started = ((t.intent, t.run) for t in self._targets if _keeps_run(t))
        hooks = {intent: run for intent, run in started if run and not (run.event == "delete" and run.is_done)}
        marker, is_new = self._marker, (jobs, hooks) != self._kept
        try:
            await marker.move_home()
            await marker.claim(kinds, self._before.rebuilt, lambda: self._backup((jobs, hooks)), renew=is_new)
        except ApiError as error:
            if error.status != 504:
                raise
            for target in self._targets:  # The server answers, so this is no outage to fail over from.
                target.fail("apply-refused", f"ConfigMap {marker.namespace}/{marker.name}: {error}")
            return False
        self._kept = jobs, hooks
        return True

    def _backup(self, results: Results) -> StateBackup:
        context = self._assignment.context
        works = [work for work in self._assignment.targets if work.intent in context.decisions]
        used = {name for work in works for name in work.target.capabilities} if context.capabilities else set()
        pinned = sorted(used & context.capabilities.keys())
        return StateBackup(
            home=context.home,
            fleet=context.fleet,
            decisions=tuple(context.decisions[work.intent].replace(targets=(work.target,)) for work in works),
            jobs=results[0],
            hooks=results[1],
            capabilities=tuple(context.capabilities[name] for name in pinned),
        )
