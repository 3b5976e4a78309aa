"""The step that the command, the dry run and the controller share: load, merge reports, decide, record, assign."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial

from msgspec import Struct, field

from reconciler.engine.convergence import has_new_trouble, has_run_a_job, is_in_motion
from reconciler.engine.facts import FactsReader
from reconciler.engine.inputs import Loaded
from reconciler.engine.load import Loader
from reconciler.engine.pacing import WINDOW, Urgency, next_push
from reconciler.engine.preflight import WrongSource
from reconciler.engine.problems import lasting, refused_commit
from reconciler.engine.quiet import QuietClusters
from reconciler.engine.recovery import BAN, deletion_ban
from reconciler.engine.reports import PendingReports
from reconciler.engine.request import Request
from reconciler.engine.shard import Shard
from reconciler.git.access import without_password
from reconciler.git.store import GitError, PushConflict
from reconciler.model.assignment import Assignment
from reconciler.model.problems import Problem, Refusal, has_errors
from reconciler.model.state import HistoryEntry, Problems, RefusedCommit, State
from reconciler.model.structs import replace
from reconciler.model.wait import Wait
from reconciler.plan.assignments import assign
from reconciler.plan.facts import newly_denied
from reconciler.plan.planner import Plan
from reconciler.plan.resting import Resting
from reconciler.rollout.clock import Clock, Deadline
from reconciler.rollout.targets import settle
from reconciler.state.branch import Update
from reconciler.sync.cluster import SyncReport

MAX_CONFLICTS = 20
TOO_MANY_CONFLICTS = Problem("git-raced", f"other passes moved the state branch {MAX_CONFLICTS} times. Run again.")


class StepInput(Struct, frozen=True):
    reports: Sequence[SyncReport] = ()
    decides: bool = True
    """False follows the recorded decisions."""
    owns: Shard | None = field(default_factory=Shard)
    """None on standby."""
    fetch: bool = False
    """Fetch the source's tip. Otherwise the last one read is used, unless another writer has decided since."""
    flush: bool = False
    """Push status now. Otherwise it waits to be pushed with a decision."""
    is_last: bool = False
    """The process is ending, and cannot wait for its turn to push."""
    may_push: Callable[[], bool] | None = lambda: True
    """Called before each push. None makes the step a preview."""
    looked: Mapping[str, datetime] = field(default_factory=dict)
    """For other shards' clusters, when their recorded status was last confirmed."""
    is_lazy: bool = False
    """Resting intents' targets are left for their syncs to render, if need be. No step may run beside those."""


class StepResult(Struct, frozen=True):
    loaded: Loaded | None = None
    state: State = field(default_factory=State)
    """With the latest status, pushed or not."""
    assignments: Mapping[str, Assignment] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    deadlines: Sequence[Deadline] = ()
    failure: Sequence[Problem] = ()
    """Why the step stopped. What was decided before stands."""
    refused: RefusedCommit | None = None
    """The commit that stopped the step, if a refused commit was the cause."""
    is_overtaken: bool = False
    """The step was to decide, but followed another writer's decisions instead."""
    history: Mapping[str, Sequence[HistoryEntry]] = field(default_factory=dict)
    """The history entries that the step added, by intent."""
    tip: str | None = None
    """The tip of the state branch."""
    has_flushed: bool = False
    is_pending: bool = False
    """Some status has yet to be pushed."""
    push_at: datetime | None = None
    """When a push that is due will be within the git host's limit."""
    looked: Mapping[str, datetime] = field(default_factory=dict)
    """For our own clusters, when their recorded status was last confirmed."""
    quiet: QuietClusters | None = None
    """In an offline preview, the clusters that were skipped and have no assignment."""


class _TooSoon(Exception):
    """Decisions cannot be pushed yet, so nothing may be done about them."""

    def __init__(self, push_at: datetime, urgency: Urgency) -> None:
        self.push_at, self.urgency = push_at, urgency


class Reconciler:
    """Owns git, and the reports that are not pushed yet. A step blocks, so beside syncs it runs in `thread`."""

    def __init__(self, request: Request, on_download: Callable[[], object] | None = None) -> None:
        """With `on_download`, a step does not wait for a source that failed before. It is called when that arrives."""
        self.thread, self.loader = ThreadPoolExecutor(1, "step"), Loader(request, on_download)
        self._request, self._reports, self._last = request, PendingReports(), StepResult()
        self._facts = FactsReader(request, self._reports.add_facts)
        self._plan: Plan | None = None
        self._settled: State | None = None
        self._planned_from: tuple[Loaded, str | None] | None = None
        self._assigned: tuple[object, Mapping[str, Assignment]] = None, {}
        self._is_sound, self._is_behind, self._confirmed_at = False, False, 0.0

    def step(self, given: StepInput) -> StepResult:
        self._reports.add(given.reports, self._last.assignments.keys() if given.owns else None)
        fetch, self._is_sound = given.fetch or not self._is_sound, False
        try:
            for _ in range(MAX_CONFLICTS):
                loaded = self.loader.load(fetch=fetch, decides=given.decides, afresh=has_errors(self._last.problems))
                try:
                    self._last, self._is_sound, self._is_behind = self._step(loaded, given), True, False
                    return self._last
                except PushConflict:
                    loaded.inputs.branch.fetch()
            raise Refusal(TOO_MANY_CONFLICTS)
        except _TooSoon as wait:
            # The new commit may restore what the recorded decisions delete.
            self._is_sound, self._is_behind = True, wait.urgency is Urgency.COMMIT
            return replace(self._as_before(keeps=bool(given.owns)), push_at=wait.push_at)
        except Refusal as refusal:
            refused = self._record_refusal(refusal, given)
            result = self._as_before(keeps=bool(given.owns) and not isinstance(refusal, WrongSource))
            return replace(result, failure=refusal.problems, refused=refused)
        except GitError as error:
            failure = Problem("git-failed", f"git has failed: {without_password(str(error))}")
            return replace(self._as_before(keeps=bool(given.owns)), failure=[failure])

    def _record_refusal(self, refusal: Refusal, given: StepInput) -> RefusedCommit | None:
        """Records a refused commit. A command stops there, while a controller continues with the previous commit."""
        if not (given.decides and given.may_push and given.may_push()):
            return None
        tip, now = self.loader.tip, self._request.now()
        refused = refused_commit(tip, refusal.problems, now)
        if tip and refused and (state := tip.branch.state).fleet:
            with suppress(PushConflict, Refusal):
                state = replace(state, problems=state.problems.replace(refused=refused))
                tip.branch.record([Update(state, f"Refuse {refused.by.commit[:7]}")], now)
        return refused

    def _as_before(self, *, keeps: bool) -> StepResult:
        """The last step's decisions, with the latest status."""
        state = self._reports.merged(self._last.state if self._last.loaded else self.loader.recorded)
        kept = {
            name: replace(each, status=state.status.get(name)) for name, each in self._last.assignments.items() if keeps
        }
        self._last = replace(self._last, state=state, assignments=kept, history={}, has_flushed=False, push_at=None)
        return self._last

    def _step(self, loaded: Loaded, given: StepInput) -> StepResult:
        now, recorded, decides = self._request.now(), loaded.state, given.decides and loaded.may_decide
        is_overtaken = given.decides and not decides
        state = seen = self._reports.merged(recorded, loaded.planner.fleet.clusters)
        if decides:
            seen = self._settle(seen, now)
            state = self._decide(loaded, seen, Clock(now, self._reports.looks(given.looked)), given)
            refused = refused_commit(self.loader.tip, loaded.refused, now)
            planned = lasting(self._plan.problems if self._plan else ())
            state = replace(state, problems=Problems(refused=refused, planned=planned))
        plan, result = self._plan if decides else None, StepResult(loaded, state, is_overtaken=is_overtaken)
        if given.may_push and state.fleet and not is_overtaken:
            result = self._record(loaded, seen, result, given, given.may_push)
            self._facts.forget()
            # A plan's own changes may free the capacity or open the gate that its problems are about.
            is_final = plan and (not plan.problems or state.decisions == seen.decisions)
            self._planned_from = (loaded, loaded.inputs.branch.tip) if is_final else None
        ban, warnings = deletion_ban(state, self._request, has_recovered=loaded.has_recovered)
        owned = [
            name
            for name in loaded.planner.fleet.clusters
            if given.owns and given.owns.has(name) and self._request.scope.has(cluster=name)
        ]
        quiet = QuietClusters(plan, loaded.baseline, owned) if plan and self._request.offline else None
        owned = [name for name in owned if name not in quiet] if quiet else owned
        if state.fleet:
            assignments = self._assign(loaded, state, owned, ban, plan.resting if plan and given.is_lazy else None)
        else:  # Until a lost state branch is recovered, a follower goes on repairing.
            assignments = self._last.assignments if given.owns else {}
        notices = (work.notice for each in assignments.values() for work in each.targets if work.notice)
        warnings = [*warnings, *newly_denied(recorded, state)]
        return replace(
            result,
            assignments={name: replace(each, refusal=loaded.overlaps.get(name)) for name, each in assignments.items()},
            problems=tuple(dict.fromkeys((*loaded.problems, *warnings, *(plan.problems if plan else ()), *notices))),
            deadlines=(*(plan.deadlines if plan else ()), *([Deadline(ban.until)] if ban and ban.until else ())),
            tip=loaded.inputs.branch.tip,
            quiet=quiet,
            looked=self._last.looked if result.is_pending else self._reports.looked,
        )

    def _settle(self, state: State, now: datetime) -> State:
        settled = state if state == self._settled else settle(state, now)
        self._settled = state if settled == state else None
        return settled

    def _assign(
        self, loaded: Loaded, state: State, owned: Sequence[str], ban: Wait | None, resting: Resting | None
    ) -> Mapping[str, Assignment]:
        inputs = loaded.inputs
        if (key := (loaded, inputs.branch.tip, resting, owned, ban, state)) != self._assigned[0]:
            history = inputs.branch.ancestry()
            self._assigned = key, assign(loaded.planner, state, inputs.home, owned, ban, history, resting)
        return self._assigned[1]

    def _decide(self, loaded: Loaded, seen: State, clock: Clock, given: StepInput) -> State:
        """A fleet at rest is not planned twice."""
        if (
            self._plan
            and self._planned_from == (loaded, loaded.inputs.branch.tip)
            and not any(map(clock.has_passed, self._plan.deadlines))
            and not ((given.reports or given.fetch) and is_in_motion(loaded.state, seen))
        ):
            return seen
        self._planned_from, is_rewritten = None, loaded.inputs.is_rewritten(seen)
        plan = partial(
            loaded.planner.plan,
            clock=clock,
            allow_prune=self._request.allow_prune,
            is_rewritten=is_rewritten,
            memo=self.loader.memo,
        )
        self._plan = self._facts.planned(loaded, seen, plan, is_preview=given.may_push is None)
        self._plan.placement.release()
        record = loaded.inputs.record_after(seen, self._plan.decisions)
        if loaded.has_recovered and loaded.start and seen.fleet:
            record = record.replace(recovered_until=clock.now + BAN, recovered_epoch=seen.fleet.epoch)
        return self._plan.state(record)

    def _record(
        self, loaded: Loaded, seen: State, result: StepResult, given: StepInput, may_push: Callable[[], bool]
    ) -> StepResult:
        """Pushes decisions as soon as allowed, and also status that a Job or another process's gate depends on."""
        branch, snapshot, state = loaded.inputs.branch, loaded.inputs.snapshot, result.state
        recorded, changes = branch.state, self._reports.changes
        has_decided = state.fleet != recorded.fleet or loaded.start is not None
        if state != recorded or changes or (given.decides and branch.wants_signature):
            is_awaited = has_run_a_job(recorded, state) or (not given.decides and is_in_motion(recorded, state))
            is_awaited |= state.problems.refused != recorded.problems.refused or has_new_trouble(recorded, state)
            is_awaited |= bool(self._request.git_host) and state.decisions != recorded.decisions  # A commit's outcome.
            if not (has_decided or given.flush or is_awaited):
                return replace(result, is_pending=True)
            is_new = recorded.fleet is None or recorded.fleet.commit != snapshot.commit
            urgency = Urgency.COMMIT if is_new or given.is_last else Urgency.DECISION if has_decided else Urgency.STATUS
            now = self._request.now()
            if push_at := next_push(branch.pushes(now - WINDOW), self._request.pushes_per_minute, urgency, now):
                if has_decided:
                    raise _TooSoon(push_at, urgency)
                return replace(result, is_pending=True, push_at=push_at)
            if not may_push():
                raise Refusal(Problem("not-leader", "the Lease has run out, so nothing is pushed", "warning"))
            author = snapshot.author if seen.fleet and seen.fleet.commit == snapshot.commit else None
            updates = [Update(seen, "Report", author, changes)] if seen.fleet and not loaded.start else []
            subject = f"{'Recover at' if loaded.start else 'Decide on'} {snapshot.commit[:7]}"
            if (refused := state.problems.refused) and refused != recorded.problems.refused:
                subject = f"Refuse {refused.by.commit[:7]}"
            history = branch.record([*updates, Update(state, subject, snapshot.author)], now)
            result = replace(result, history=history, has_flushed=not has_decided)
        loaded.start, loaded.record = None, state.fleet
        self._reports.clear()
        return result

    async def is_current(self, assignment: Assignment) -> bool:
        """Whether the decisions now in git still give this assignment. False if git cannot confirm it."""
        asked = time.monotonic()

        def check() -> bool:
            loaded, latest = self._last.loaded, self._last.assignments.get(assignment.cluster.name)
            if self._is_behind or not (self._is_sound and loaded and latest):
                return False
            if self._confirmed_at < asked:  # Many clusters may ask at once, and one answer does for all.
                began = time.monotonic()
                loaded.inputs.branch.fetch()
                self._confirmed_at = began
            is_recorded = loaded.inputs.branch.state.fleet == latest.context.fleet
            return is_recorded and latest.changed_since(assignment) == frozenset()

        try:
            async with asyncio.timeout(self._request.address.timeout):
                return await asyncio.get_running_loop().run_in_executor(self.thread, check)
        except (Refusal, TimeoutError):
            return False

    def close(self) -> None:
        self.thread.shutdown()
        self.loader.memo.save()
        self.loader.close()
