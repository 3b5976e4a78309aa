"""Starting hooks in order, recording their outcomes, and deleting them according to their delete policies."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from msgspec import Struct

from reconciler.kube.api import Api
from reconciler.kube.errors import ApiError
from reconciler.model.k8s.objects import HASH_ANNOTATION, JOB, RUN_ANNOTATION, SKIP_ANNOTATION, ObjectId, annotation
from reconciler.model.k8s.paths import without
from reconciler.model.status import Health, Outcome
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig
from reconciler.sync.apply import apply_by_kind
from reconciler.sync.diff.differ import Differ
from reconciler.sync.health.jobs import TTL, time_to_live
from reconciler.sync.health.rules import condition
from reconciler.sync.hooks.steps import PHASES, Step, remaining, steps_of, update_gate
from reconciler.sync.observe import Observation
from reconciler.sync.ownership import Ownership
from reconciler.sync.prune.delete import IsCurrent, deletion
from reconciler.sync.prune.selection import HOLD_DATA
from reconciler.sync.stages import first_unready
from reconciler.sync.target import TargetSync


class HookRunner(Struct):
    api: Api
    seen: Observation
    ownership: Ownership
    differ: Callable[[], Differ]
    is_current: IsCurrent
    keep: Callable[[], Awaitable[bool]]
    """Saves the targets' hook runs in the marker, and returns whether that succeeded."""

    async def advance(self, target: TargetSync, unfinished: Collection[ObjectId]) -> bool:
        """Runs the target's due hooks, and returns whether its gate has moved.

        `unfinished` are its objects that are not yet applied or, if it is retiring, not yet deleted.
        """
        if not target.in_scope or target.run is None or target.run.is_done or target.pending:
            return False
        gate, was_clear = target.gate, target.is_clear
        for group in remaining(target) if was_clear else ():
            if not self._is_due(target, group[0], unfinished) or not await self._run(target, group):
                break
        is_degraded = any(target.verdict(item, self.seen).health == Health.DEGRADED for item in target.desired)
        has_failed = target.run.failures or (not was_clear and target.changes) or (is_degraded and target.gate)
        if has_failed and target.run.event != "delete":
            problems, target.problems = target.problems, []
            for group in remaining(target, ("fail",)):
                if not await self._run(target, group):
                    break
            target.problems[:0] = problems
        await self._clear_away(target)
        update_gate(target)
        if target.gate is None and target.is_clear and not unfinished:
            target.run = target.run.replace(is_done=True)
        return target.gate != gate or (target.run.is_done and target.run.event == "delete")

    def _is_due(self, target: TargetSync, step: Step, unfinished: Collection[ObjectId]) -> bool:
        assert target.run is not None
        if step.key in target.run.results or (target.run.event == "delete" and step.phase == "pre"):
            return True
        if target.run.event == "delete":
            return not unfinished
        if any(item.id in unfinished and (item.order is None or item.order <= step.order) for item in target.desired):
            return False
        return step.hook.is_serial or not first_unready(target, unfinished, self.seen, below=step.order)

    async def _run(self, target: TargetSync, group: Sequence[Step]) -> bool:
        """Starts the group's hooks, and returns whether all have succeeded."""
        assert target.run is not None
        if fresh := [step for step in group if self._outcome(target, step) is None]:
            if target.run.event == "delete" and not await self.is_current():
                return False
            # A Job gets its ttlSecondsAfterFinished only after its result is saved.
            items = [
                replace(s.item, body=without(s.item.body, (("spec", TTL),) * (s.item.id.type == JOB))) for s in fresh
            ]
            ops = [replace(op, checked=False) for op in await self.differ().of_hooks(target, items)]
            await apply_by_kind(self.api, ops, self.seen, self.ownership, self.is_current)
        outcomes = {step.key: self._outcome(target, step) for step in group}
        outcomes |= {step.key: "succeeded" for step in fresh if target.is_clear and not step.runs_pods}
        target.run = target.run.replace(
            results=target.run.results | {key: found for key, found in outcomes.items() if found}
        )
        return all(outcome == "succeeded" for outcome in outcomes.values())

    def _outcome(self, target: TargetSync, step: Step) -> Outcome | None:
        """None if the hook has not been started, or was deleted before it finished."""
        assert target.run is not None
        recorded, live = target.run.results.get(step.key), self._live(target, step)
        if live is None:
            # Deleting the Job is how a failed delete hook is tried again.
            return None if recorded == "started" or target.run.event == "delete" else recorded
        if not step.runs_pods or annotation(live, SKIP_ANNOTATION) == "true":
            return "succeeded"
        ends = (("succeeded", "Complete", "Succeeded"), ("failed", "Failed", "Failed"))
        for outcome, name, phase in ends:
            if condition(live, name).get("status") == "True" or dig(live, "status", "phase") == phase:
                return "succeeded" if outcome == "succeeded" else "failed"
        return "started"

    def _live(self, target: TargetSync, step: Step) -> Json | None:
        """The live object, if this step created it."""
        live = self.seen.live.get(step.item.id)
        if live is None or target.run is None:
            return None
        # A hook with a result but no run annotation was started under state format 1.
        key = (
            RUN_ANNOTATION
            if annotation(live, RUN_ANNOTATION) or step.key not in target.run.results
            else HASH_ANNOTATION
        )
        return live if annotation(live, key) == annotation(step.item.body, key) else None

    async def _clear_away(self, target: TargetSync) -> None:
        """As with Helm, no hook is deleted until its phase has ended, as a later hook may use it."""
        assert target.run is not None
        results, ordinary = target.run.results, {item.id for item in target.desired}
        for phase in (*PHASES, "fail"):
            steps = steps_of(target, (phase,))
            outcomes = [results.get(step.key) for step in steps]
            is_over = "started" not in outcomes and ("failed" in outcomes or all(outcomes))
            if target.run.event == "delete" and "failed" in outcomes:
                continue
            for step, outcome in reversed(list(zip(steps, outcomes, strict=True))) if is_over else ():
                live = self._live(target, step)
                if not live or "deletionTimestamp" in live["metadata"] or not self.ownership.is_ours(live):
                    continue
                goes = outcome in step.hook.deleted_when and step.item.id not in ordinary
                if goes and step.item.id.type not in HOLD_DATA:
                    await self._finish(target, step, live, None)
                elif step.item.id.type == JOB and time_to_live(step.item.body) != time_to_live(live):
                    await self._finish(target, step, live, {"spec": {TTL: time_to_live(step.item.body)}})

    async def _finish(self, target: TargetSync, step: Step, live: Json, patch: Json | None) -> None:
        """Patches the hook's object or, with no patch, deletes it."""
        if not await self.keep():
            return
        try:
            resource = self.seen.resource_of(live)
            left = await (self.api.patch(resource, live, patch) if patch else self.api.delete(resource, live))
        except ApiError as error:
            target.fail("delete-refused", f"{step.item.id} could not be cleaned up: {error}")
            return
        target.changes += [] if patch else [replace(deletion(target, live), cause="pending")]
        self.seen.live.update({step.item.id: left}) if left else self.seen.live.pop(step.item.id)


def report(target: TargetSync) -> None:
    """Fails the target if a hook has failed, or makes it wait for an unfinished hook."""
    if not target.in_scope or (run := target.run) is None or run.is_done:
        return
    if failed := [step for step in steps_of(target) if step.key in run.failures]:
        way_out = "Push a fix, or raise rollout.attempt."
        if run.event == "delete":
            way_out = f'Delete it to try again, or annotate it {SKIP_ANNOTATION}: "true" to go on.'
        item = failed[0].item
        target.fail(
            "hook-failed", f"its {failed[0].phase}-{run.event} hook {item.id} has failed. {way_out}", item.origin
        )
    elif target.gate and not target.problems:
        target.waits_for(target.gate[1])
