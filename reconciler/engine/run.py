"""One run of the command: its steps and syncs, and the result that they add up to."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain

from reconciler.engine.commit_statuses import CommitReporter
from reconciler.engine.request import Request
from reconciler.engine.step import Reconciler, StepInput, StepResult
from reconciler.kube.connections import Connections
from reconciler.model.assignment import Assignment
from reconciler.model.problems import Problem, Refusal
from reconciler.model.results.result import Change, PlanSummary, Result, Scope
from reconciler.model.structs import replace
from reconciler.plan.baseline import with_baseline
from reconciler.plan.summary import summary, with_reasons
from reconciler.sync.cluster import Mode, SyncOptions, SyncReport
from reconciler.sync.resting import RestingCache

_TOLD_ONCE = ("left-behind", "cluster-rebuilt", "claim-kept", "server-warning", "stale-pods")

SyncAll = Callable[
    [Mapping[str, Assignment], SyncOptions, Connections, Callable[[Assignment], Awaitable[bool]], Collection[str]],
    list[SyncReport],
]


class Run:
    def __init__(self, request: Request, reconciler: Reconciler, sync: SyncAll, connections: Connections) -> None:
        self._request, self._reconciler, self._sync, self._connections = request, reconciler, sync, connections
        self._ours = self._latest = StepResult()
        """The last step that decided, and the last of all."""
        self._summary = PlanSummary()
        self._reporter = CommitReporter(request.git_host) if request.git_host and not request.dry_run else None
        self._has_answered = False
        self.changes: list[Change] = []
        self.findings: list[Problem] = []
        """The problems of the latest sync."""
        self.waiting: list[Problem] = []
        self.notes: list[Problem] = []

    def step(self, given: StepInput) -> StepResult:
        step = self._latest = self._reconciler.step(replace(given, is_lazy=not self._request.offline))
        if self._reporter and given.may_push and not step.is_overtaken:
            self._answer(self._reporter, step)
        if step.failure:
            raise Refusal(*step.failure)
        if (loaded := step.loaded) and loaded.may_decide:
            if (loaded, step.state.fleet) != (self._ours.loaded, self._ours.state.fleet):
                before, fleet, scope = loaded.baseline, loaded.planner.fleet, self._request.scope
                moved = summary(before, step.state.decisions, fleet, lambda: loaded.inputs.fleet_of(before), scope)
                self._summary = with_reasons(moved, self._summary)
            if given.may_push:  # Keep these warnings now, as the next plan will not repeat them.
                self.notes += (p for p in step.problems if p.code in ("cluster-removed", "facts-denied"))
            self._ours = step
        return step

    def _answer(self, reporter: CommitReporter, step: StepResult) -> None:
        loader = self._reconciler.loader
        if not self._has_answered:
            now = self._request.now()
            reporter.resume(loader.recorded, now - ((loader.tip and loader.tip.branch.time) or now))
        reporter.note(step, has_looked=self._has_answered)
        self._has_answered, name = (
            True,
            step.state.fleet.name if step.state.fleet else loader.tip and loader.tip.fleet.name,
        )
        if name and not asyncio.run(reporter.post(name)):
            self._reporter = None  # Each further try could take as long.

    def sync(self, mode: Mode) -> list[SyncReport]:
        request, loaded = self._request, self._ours.loaded
        assert loaded is not None
        assignments = with_baseline(loaded.planner, self._ours.assignments, loaded.baseline)
        fleet, timeout = loaded.planner.fleet, request.address.timeout
        resting = None if mode is Mode.OFFLINE else RestingCache(fleet.name, fleet.settings.spec.health)
        options = SyncOptions(
            mode,
            request.scope,
            request.now(),
            timeout,
            request.verify,
            prometheus=request.prometheus,
            resting=resting,
            thread=self._reconciler.thread,
        )
        reports = self._sync(assignments, options, self._connections, self._reconciler.is_current, loaded.unvetted)
        if resting:
            resting.save()
        if self._ours.quiet:
            self._ours.quiet.note(reports)
        # Each sync reports its problems again, except those that it reports only when it writes.
        self.findings = [p for p in self.findings if p.code in _TOLD_ONCE]
        self.findings += (loaded.inputs.fleet.located(problem) for report in reports for problem in report.problems)
        self.changes += chain.from_iterable(report.changes for report in reports)
        return reports

    def undo(self, assignments: Mapping[str, Assignment], scope: Scope) -> list[Change]:
        def is_current(assignment: Assignment) -> Awaitable[bool]:
            return self._reconciler.is_current(self._latest.assignments[assignment.cluster.name])

        options = SyncOptions(Mode.APPLY, scope, self._request.now(), self._request.address.timeout)
        reports = self._sync(assignments, options, self._connections, is_current, ())
        self.findings += (problem for report in reports for problem in report.problems)
        self.changes += (written := [change for report in reports for change in report.changes])
        return written

    def result(self, refusals: Sequence[Problem] = ()) -> Result:
        """`refusals` are why the run stopped, so no filter hides them."""
        request, step, loader = self._request, self._ours, self._reconciler.loader
        without, compared = (step.loaded.without, step.loaded.baseline.fleet) if step.loaded else ((), None)
        planned: Iterable[Problem] = (
            p for p in step.problems if p.code != "cluster-removed" or p.cluster not in without
        )
        planned = map(_with_flag, planned)
        late = (replace(each, message=f"not finished when --wait ended: {each.message}") for each in self.waiting)
        found = request.scope.narrow((*self.notes, *planned, *self.findings, *late), step.state.decisions)
        return Result(
            commit=inputs.snapshot.commit if (inputs := step.loaded.inputs if step.loaded else loader.tip) else None,
            dry_run=request.dry_run,
            problems=tuple(dict.fromkeys((*refusals, *found))),
            changes=tuple(self.changes),
            state=step.state if step.loaded else self._latest.state,
            scope=request.scope,
            summary=self._summary if self.changes or not refusals else PlanSummary(),
            is_planned=step.loaded is not None,
            offline=request.offline,
            base=compared.commit if compared and not without else None,
            without=without,
            path=loader.repository.path if loader.repository else ".",
            time=request.now(),
        )


def _with_flag(problem: Problem) -> Problem:
    """Adds `--allow-prune` to the prune guard's message. Only the command has that flag."""
    if problem.code != "prune-guard":
        return problem
    return replace(
        problem,
        message=re.sub(
            r"(\w+) in reconciler.yaml.$", r"\1 in reconciler.yaml, or pass --allow-prune \1.", problem.message
        ),
    )
