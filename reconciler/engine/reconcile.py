"""The command and the dry run, as drivers of the step."""

import logging
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta

from reconciler.documents.manifest_cache import keeping_manifests
from reconciler.engine.clusters import sync_all
from reconciler.engine.convergence import unsettled
from reconciler.engine.request import Request
from reconciler.engine.run import Run, SyncAll
from reconciler.engine.step import MAX_CONFLICTS, TOO_MANY_CONFLICTS, Reconciler, StepInput, StepResult
from reconciler.engine.undo import undoing
from reconciler.model.problems import Problem, Refusal
from reconciler.model.results.result import Result
from reconciler.model.structs import replace
from reconciler.sync.cluster import Mode

log = logging.getLogger(__name__)

MAX_RETURNS = 10
"""How often a pass may repeat a round with the same targets. More would mean an endless loop."""
POLL_SECONDS = 0.5


def reconcile(request: Request, sync: SyncAll = sync_all) -> Result:
    # A preview must be complete, so it waits for every download. A pass runs another round for a late one.
    on_download = None if request.dry_run or request.confirm else lambda: None
    with (
        request.connected() as connections,
        closing(Reconciler(replace(request, connections=connections), on_download)) as reconciler,
        keeping_manifests(request.address.place),
    ):
        run = Run(request, reconciler, sync, connections)
        try:
            if request.dry_run:
                _dry_run(run, request)
            else:
                _converge(run, request, _first_step(run, request))
        except Refusal as refusal:
            return run.result(refusal.problems)
        return run.result()


def _dry_run(run: Run, request: Request) -> None:
    step = run.step(StepInput(fetch=True, may_push=None))
    if any(deadline.cluster and deadline.time <= request.now() for deadline in step.deadlines):
        message = "a soak, a timeout or a failover is due. The next pass may act on it, which is not shown here."
        run.notes.append(Problem("gate-due", message, "warning"))
    has_state = step.loaded and step.loaded.inputs.repository.state_store
    run.sync(Mode.OFFLINE if request.offline else Mode.DRY_RUN if has_state else Mode.GUEST)


def _first_step(run: Run, request: Request) -> StepResult:
    """With a prompt, only what was shown is decided. If another pass decides meanwhile, it asks again."""
    if request.confirm is None:
        return run.step(StepInput(fetch=True))
    for _ in range(MAX_CONFLICTS):
        run.step(StepInput(fetch=True, may_push=None))
        run.sync(Mode.DRY_RUN)
        is_confirmed = request.confirm(replace(run.result(), dry_run=True))
        run.changes, run.findings = [], []
        if not is_confirmed:
            raise Refusal.of("declined", "the pass was called off")
        if not (step := run.step(StepInput())).is_overtaken:
            return step
    raise Refusal(TOO_MANY_CONFLICTS)


def _converge(run: Run, request: Request, step: StepResult) -> None:
    """Sync, and go round again when that opens a gate, or while `--wait` has something to wait for."""
    end, returns = request.clock() + (request.wait or timedelta()), Counter[object]()
    while True:
        before, step = step, run.step(StepInput(run.sync(Mode.APPLY)))
        if step.is_overtaken:
            break
        if step.state.fleet != before.state.fleet or any(
            each.changed_since(before.assignments[name]) != frozenset() for name, each in step.assignments.items()
        ):
            works = (work for each in step.assignments.values() for work in each.targets)
            key = tuple((w.intent, w.goal, w.target.cluster, w.target.digest, w.target.scheduled) for w in works)
            returns[key] += 1
            if returns[key] <= MAX_RETURNS:
                continue
        if not _wait(run, request, step, end):
            before, step = step, run.step(StepInput(flush=True))
            if step.is_overtaken or not (step.loaded and step.loaded.inputs.repository.downloads.finish()):
                break
    if step.is_overtaken:
        message = "another pass has moved the state branch, and will record the status"
        run.notes.append(Problem("overtaken", message, "warning"))
        _undo(run, before, step)


def _wait(run: Run, request: Request, step: StepResult, end: datetime) -> bool:
    """Sleeps briefly if `--wait` has time left and something that can still succeed. Returns whether it slept."""
    if request.wait is None:
        return False
    found = unsettled(step.state, request.scope, run.findings, end)
    announced, run.waiting = set(run.waiting), [each.problem for each in found]
    is_due = any(deadline.cluster and request.now() <= deadline.time < end for deadline in step.deadlines)
    if not (is_due or any(each.may_settle for each in found)) or request.clock() >= end:
        return False
    for problem in (problem for problem in run.waiting if problem not in announced):
        log.info("Waiting for %s: %s", problem.subject, problem.message)
    request.sleep(POLL_SECONDS)
    return True


def _undo(run: Run, before: StepResult, step: StepResult) -> None:
    """Applies the overtaking pass's decisions over our writes, and repeats if those are overtaken too."""
    ours, record, written = before.assignments, before.state.fleet, list(run.changes)
    for _ in range(MAX_CONFLICTS):
        if not (written and record and step.state.fleet and step.state.fleet.supersedes(record)):
            return
        ours, scope = undoing(step.assignments, ours, written)
        record, written = step.state.fleet, run.undo(ours, scope)
        step = run.step(StepInput(decides=False, fetch=True, may_push=None))
