"""The controller as a driver: triggers and timers wake the step, whose assignments go to the workers."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TypeVar

from reconciler.controller.config import Config
from reconciler.controller.election import Election
from reconciler.controller.metrics import Metrics
from reconciler.controller.notify import Notifier
from reconciler.controller.worker import Worker
from reconciler.engine.overview import priced
from reconciler.engine.shard import Shard
from reconciler.engine.step import Reconciler, StepInput, StepResult
from reconciler.kube.queue import SyncQueue
from reconciler.model.assignment import Assignment
from reconciler.model.problems import Problem, has_errors
from reconciler.model.results.overview import Overview
from reconciler.model.state import HistoryEntry, State
from reconciler.model.structs import replace
from reconciler.sync.cluster import SyncReport

log = logging.getLogger(__name__)

T = TypeVar("T")

GATHER_SECONDS = 0.002
"""A delay to batch reports. A new commit is fetched without it."""
SLOW_STEP, LONGEST_STEP = 15, 900
_FIRST_RETRY = 1


class Controller:
    def __init__(self, config: Config) -> None:
        self.config, self.result = config, StepResult()
        self.election = Election(config, self._on_role, partial(self.trigger, "peer"), self._log_problems)
        self.metrics = Metrics(self)
        self.notifier = Notifier(config, self.election)
        on_download = partial(asyncio.get_running_loop().call_soon_threadsafe, self.trigger, "source")
        self._reconciler = Reconciler(config.request, on_download)
        self._workers: dict[str, Worker] = {}
        self._queue = SyncQueue()
        self._reports: list[SyncReport] = []
        self._findings: dict[str, list[Problem]] = {}
        self._logged: set[Problem] = set()
        self._standing: set[tuple[str, str | None, str | None]] = set()
        self._woken = asyncio.Event()
        self._wants_fetch, self._was_on_standby = True, False
        self._poll_at = self._flush_at = self._retry_at = self._retry_after = 0.0
        self._step_began: float | None = None
        self._rung_at: datetime | None = None
        self._overview = Overview(State())
        self._histories: tuple[str | None, Mapping[str, Sequence[HistoryEntry]]] = None, {}
        self._reachable: dict[str, bool] = {}

    @property
    def trouble(self) -> Sequence[Problem]:
        """Why the source's tip is not what runs, or why git cannot be used."""
        return self.result.failure or (self.result.loaded.refused if self.result.loaded else ())

    @property
    def problems(self) -> list[Problem]:
        findings = (problem for found in self._findings.values() for problem in found)
        return list(dict.fromkeys((*self.election.trouble, *self.trouble, *self.result.problems, *findings)))

    @property
    def overview(self) -> Overview:
        """The overview, with what the workers have seen since the last step, as the next may be waiting for git.

        It is the same object for as long as nothing in it changes.
        """
        result = self.result
        live = {name: worker.status for name, worker in self._workers.items() if worker.status}
        state = replace(result.state, status={**result.state.status, **live})
        troubles = [*self.election.trouble, *result.failure, *self._git_trouble()]
        if result.refused:
            state = replace(state, problems=state.problems.replace(refused=result.refused))
        elif not state.problems.refused:
            troubles += result.loaded.refused if result.loaded else ()
        if (self._overview.state, self._overview.troubles) != (state, troubles):
            clusters = result.loaded.planner.fleet.clusters.values() if result.loaded else ()
            self._overview = priced(Overview(state, troubles=troubles), clusters)
        return self._overview

    @property
    def answers(self) -> dict[str, datetime]:
        own = {name: worker.answered for name, worker in self._workers.items() if worker.answered}
        return {name: time for name, time in self.election.peers.items() if self.result.state.is_reachable(name)} | own

    def _git_trouble(self) -> list[Problem]:
        if self._step_began is None or time.monotonic() - self._step_began < SLOW_STEP:
            return []
        message = f"fetching, planning or pushing has taken over {SLOW_STEP}s, so new commits wait. Check the git host."
        return [Problem("slow-step", message, "warning")]

    @property
    def is_stuck(self) -> bool:
        return self._step_began is not None and time.monotonic() - self._step_began > LONGEST_STEP

    @property
    def busy(self) -> dict[tuple[str], bool]:
        """Whether work is queued or under way: for each cluster that we sync, and under "" for the step."""
        steps = self._wants_fetch or self._woken.is_set() or self._step_began is not None or bool(self.result.push_at)
        return {("",): steps, **{(name,): worker.is_busy for name, worker in self._workers.items()}}

    def trigger(self, cause: str) -> None:
        """Signals that the repository may have changed. Any number of calls during a step cause one more step."""
        log.debug("woken by %s", cause)
        self.metrics.triggers.labels(cause).inc()
        self._wants_fetch, self._retry_at = True, 0
        self._woken.set()

    async def histories(self) -> Mapping[str, Sequence[HistoryEntry]]:
        """The intents' histories. While a step is using the repository, returns the last ones read."""
        loaded, tip = self.result.loaded, self.result.tip
        if loaded and tip != self._histories[0] and self._step_began is None:
            with suppress(TimeoutError):
                self._histories = tip, await asyncio.wait_for(self._in_thread(loaded.inputs.branch.histories), 3)
        return self._histories[1]

    async def run(self) -> None:
        while True:
            if time.monotonic() >= self._poll_at:
                self._wants_fetch, self._poll_at = True, time.monotonic() + self.config.interval
            self._ring()
            self._woken.clear()
            if time.monotonic() >= self._retry_at:
                await self._step()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), self._sleep())
            await asyncio.sleep(0 if self._wants_fetch else GATHER_SECONDS)

    async def stop(self) -> None:
        """Cancels the syncs, which is safe as the next one converges, and records the status known so far."""
        await asyncio.gather(*self._dismiss(list(self._workers)), return_exceptions=True)
        if self.result.loaded and self.election.syncs() and not self.result.failure:
            await self._in_thread(
                partial(self._reconciler.step, replace(self._input(), fetch=False, flush=True, is_last=True))
            )

    async def _step(self) -> None:
        before, given, self._step_began = self.result, self._input(), time.monotonic()
        try:
            result = await self._in_thread(partial(self._reconciler.step, given))
        except Exception as error:  # Whatever a commit holds, the workers must go on repairing.
            log.exception("a step has failed")
            problem = Problem(
                "internal",
                f"planning has met a bug ({type(error).__name__}). Report it, with the log's traceback.",
            )
            result = replace(
                before, failure=[problem], history={}, assignments=before.assignments if given.owns else {}
            )
        now, self.result = time.monotonic(), result
        self.metrics.steps.observe(now - self._step_began)
        self._step_began = None
        self._hand_out({} if self._was_on_standby else result.assignments)
        if (fleet := result.state.fleet) and fleet.commit != (before.state.fleet and before.state.fleet.commit):
            log.info("the fleet is at commit %s", fleet.commit[:7])
        if result.is_overtaken or (self.election.role.syncs and not given.owns):
            self.trigger("epoch" if given.owns else "lease")
        if result.has_flushed:
            self._flush_at = now + self.config.status_interval
        self._retry_after = min(max(2 * self._retry_after, _FIRST_RETRY), self.config.interval) if result.failure else 0
        self._retry_at = now + self._retry_after if result.failure and not self._wants_fetch else 0
        self.election.tell(result.tip, result.looked)
        self.notifier.tell(result.history, [p for p in self.trouble if p.severity == "error" and p not in self._logged])
        if self.election.role.leads:
            self.notifier.answer(result)
        self._log_problems()

    def _input(self) -> StepInput:
        """Snapshots the role. After any time on standby, one step runs as standby too, to drop stale reports."""
        election, role, alarm, looked = self.election, self.election.role, self.election.alarm, self.result.looked
        is_awaited = not role.leads and alarm and any(n not in looked or looked[n] < alarm for n in self._workers)
        given = StepInput(
            reports=self._reports,
            decides=role.leads,
            owns=(self.config.shard or Shard()) if role.syncs and not self._was_on_standby else None,
            fetch=self._wants_fetch,
            flush=bool(is_awaited) or time.monotonic() >= self._flush_at,
            may_push=election.leads if role.leads else election.syncs,
            looked=election.peers,
        )
        self._wants_fetch, self._was_on_standby, self._reports = False, False, []
        return given

    def _deadlines(self) -> list[datetime]:
        """The deadlines that have not fired. One that fired and still awaits a sync does not block the others."""
        times = (*(deadline.time for deadline in self.result.deadlines), self.election.alarm)
        return [time for time in times if time and not (self._rung_at and time <= self._rung_at)]

    def _ring(self) -> None:
        """When a gate's deadline passes, syncs every cluster again, as the gate needs fresh status to open."""
        now = self.config.request.now()
        if any(time <= now for time in self._deadlines()):
            self._rung_at = now
            self.election.ring(now)
            self.metrics.triggers.labels("timer").inc()
            for worker in self._workers.values():
                worker.wake()

    def _sleep(self) -> float:
        now, clock = time.monotonic(), self.config.request.clock()
        moments = [self._poll_at, *(now + (time - clock).total_seconds() for time in self._deadlines())]
        if self.result.failure:
            moments.append(self._retry_at)
        elif self.result.push_at:  # Jitter, so that no shard is always second.
            moments.append(now + (self.result.push_at - clock).total_seconds() + random.uniform(0, 0.5))
        elif self.result.is_pending:
            moments.append(self._flush_at)
        return max(0, min(moments) - now)

    def _hand_out(self, assignments: Mapping[str, Assignment]) -> None:
        self._dismiss([name for name in self._workers if name not in assignments])
        unread = {report.cluster for report in self._reports}
        for name, assignment in assignments.items():
            if name in self._workers:
                self._workers[name].assign(assignment, has_latest_status=name not in unread)
            else:
                self._workers[name] = Worker(
                    assignment, self.config, self._queue, self.election.syncs, self._is_current, self._on_report
                )

    def _dismiss(self, clusters: Sequence[str]) -> list[asyncio.Task[None]]:
        self._reachable = {name: known for name, known in self._reachable.items() if name not in clusters}
        tasks = [self._workers.pop(name).task for name in clusters]
        for task in tasks:
            task.cancel()
        return tasks

    async def _is_current(self, assignment: Assignment) -> bool:
        if not (is_current := await self._reconciler.is_current(assignment)) and not self.result.failure:
            self.trigger("epoch")
        return is_current

    def _on_role(self) -> None:
        if not self.election.role.syncs:
            self._dismiss(list(self._workers))
            self._was_on_standby = True
        self.trigger("lease")

    def _on_report(self, report: SyncReport, seconds: float | None, is_news: bool) -> None:
        name, intents = report.cluster, report.options.scope.intents
        self._reports.append(report)
        self.metrics.count(report, seconds)
        if report.status:
            if report.status.reachable != self._reachable.get(name, self.result.state.is_reachable(name)):
                self.notifier.tell_of(report.status)
            self._reachable[name] = report.status.reachable
        for change in report.changes:
            log.info("%s %s", change.action, change.id, extra={"intent": change.intent, "cluster": name})
        if any(problem.code in ("superseded", "other-fleet") for problem in report.problems):
            self.trigger("epoch")
        if report.status or report.problems:
            kept = [p for p in self._findings.get(name, ()) if intents and p.intent not in intents]
            self._findings[name] = list(dict.fromkeys((*kept, *report.problems)))
        if is_news or self.result.deadlines or self._step_began or not self.election.role.leads:
            self._woken.set()
        self._log_problems()

    def _log_problems(self) -> None:
        self._findings = {name: found for name, found in self._findings.items() if name in self._workers}
        problems = self.problems
        for problem in (problem for problem in problems if problem not in self._logged):
            details = {"code": problem.code, "intent": problem.intent, "cluster": problem.cluster}
            log.log(logging.ERROR if has_errors([problem]) else logging.WARNING, "%s", problem, extra=details)
        self._logged = set(problems)
        standing = {(problem.code, problem.intent, problem.cluster) for problem in problems if has_errors([problem])}
        # A failed step hides what it did not get to, and a process on standby sees few problems.
        if not self.result.failure and self.election.syncs():
            for code, intent, cluster in sorted(self._standing - standing, key=str):
                log.info("cleared: %s", code, extra={"intent": intent, "cluster": cluster})
            self._standing = set()
        self._standing = self._standing | standing if self.election.syncs() else standing

    async def _in_thread(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reconciler.thread, job)
