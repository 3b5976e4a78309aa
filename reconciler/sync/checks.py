"""Running a soak's checks against Prometheus. It keeps the history, so each sync evaluates all the samples again."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from reconciler.kube.prometheus import PrometheusAccess, PrometheusClient, Unanswered
from reconciler.model.assignment import TargetWork
from reconciler.model.checks import Soak
from reconciler.model.k8s.units import moment
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.rollout import MAX_SAMPLES, Check
from reconciler.model.status import CheckResult, ClusterStatus, TargetStatus

TIMEOUT_SECONDS = 10


async def checked(
    status: ClusterStatus,
    works: Sequence[TargetWork],
    cluster: Cluster,
    credentials: Callable[[], PrometheusAccess],
    now: datetime,
    timeout: float,
) -> ClusterStatus:
    """The cluster's status, updated with the results of the checks that apply to these targets."""

    async def result(work: TargetWork, soak: Soak, check: Check, seen: TargetStatus, start: datetime) -> CheckResult:
        earlier, found = (
            soak.result(check, seen),
            CheckResult(asked=soak.asked(check, start), outcome="no-data", since=now),
        )
        if earlier and earlier.outcome == "failed":
            return earlier
        try:
            if cluster.spec.prometheus is None or check.name not in work.queries:
                raise Unanswered("it has no valid query or no Prometheus. Run reconcile validate.")
            prometheus = PrometheusClient(cluster.spec.prometheus.url, credentials(), min(timeout, TIMEOUT_SECONDS))
            samples = await _samples(prometheus, work.queries[check.name], check, soak, start, now)
            found = _judged(found, samples, check, soak)
        except (Unanswered, Refusal, OSError) as error:
            found = found.replace(message=str(error)[:300])
        # Keep the first message while the outcome is the same, as each new message would be a state commit.
        return earlier if earlier and earlier.outcome == found.outcome else found

    async def of_target(work: TargetWork) -> TargetStatus:
        seen, soak = status.targets[work.intent], work.soak
        if soak is None or not seen.runs(work.target) or (start := soak.start(seen)) is None:
            return seen.replace(checks={})
        results = await asyncio.gather(*(result(work, soak, check, seen, start) for check in soak.checks))
        return seen.replace(checks={check.name: each for check, each in zip(soak.checks, results, strict=True)})

    due = [w for w in works if w.intent in status.targets and (w.soak or status.targets[w.intent].checks)]
    found = await asyncio.gather(*map(of_target, due))
    return status.replace(targets=status.targets | {w.intent: each for w, each in zip(due, found, strict=True)})


async def _samples(
    prometheus: PrometheusClient, query: str, check: Check, soak: Soak, start: datetime, now: datetime
) -> list[tuple[datetime, list[float]]]:
    """The samples from the start of the soak until now, each with the values of all the query's series."""
    step, first = check.step(soak.length), int(start.timestamp())
    times = [start + n * step for n in range(min(max((now - start) // step, 0), 2 * MAX_SAMPLES) + 1)]
    end, values = int(times[-1].timestamp()), defaultdict[float, list[float]](list)
    for time, value in await prometheus.points(
        "query_range", query=query, start=first, end=end, step=int(step.total_seconds())
    ):
        values[time].append(value)
    return [(time, values[time.timestamp()]) for time in times]


def _judged(
    result: CheckResult, samples: Sequence[tuple[datetime, list[float]]], check: Check, soak: Soak
) -> CheckResult:
    """Evaluates a check. The first sample predates the revision, and only shows whether the query has data.

    Time with no data does not count towards the soak, and does not end a run of consecutive breaches.
    """
    counted, in_a_row, has_passed = 0, 0, False
    for time, values in samples[1:]:
        if breach := _breach(values, check):
            counted, in_a_row = counted + 1, in_a_row + 1
            if in_a_row >= check.failures:
                return result.replace(outcome="failed", message=f"it was {breach} at {moment(time)}")
        elif _is_data(values):
            counted, in_a_row = counted + 1, 0
            has_passed |= counted >= check.samples(soak.length)
    if has_passed and not in_a_row:
        return result.replace(outcome="passed")
    if _is_data(latest := samples[-1][1]) or _breach(latest, check):
        return result.replace(outcome="measuring")
    return result.replace(message="its query gives NaN or infinity" if latest else "its query gives no data")


def _is_data(values: Sequence[float]) -> bool:
    return bool(values) and all(map(math.isfinite, values))


def _breach(values: Sequence[float], check: Check) -> str | None:
    if check.max is not None and (above := [value for value in values if value > check.max]):
        return f"{max(above):.6g}, above its max of {check.max:g},"
    if check.min is not None and (below := [value for value in values if value < check.min]):
        return f"{min(below):.6g}, below its min of {check.min:g},"
    return None
