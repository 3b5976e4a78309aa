"""What a workload has used on a cluster, and how far that can be trusted."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from msgspec import Struct

from reconciler.kube.concurrency import together
from reconciler.kube.prometheus import PrometheusAccess, PrometheusClient, Unanswered
from reconciler.model.k8s.demand import to_units
from reconciler.model.k8s.units import span
from reconciler.model.problems import Problem, counted
from reconciler.model.results.advice import Evidence
from reconciler.model.results.result import Scope
from reconciler.model.structs import replace
from reconciler.usage.promql import Queries
from reconciler.usage.series import STEP, Floats, Minutes, p95, peak, trend
from reconciler.usage.subjects import Subject

LEAST_MINUTES = 100
LEAST_SPAN = timedelta(days=7)
LEAST_COVERAGE = 0.9
MAX_POINTS = 10_000  # The server refuses a range of over 11,000 steps.
_AT_ONCE = 4


class History(Struct, frozen=True):
    evidence: Evidence
    total_cpu: Floats
    low_confidence: str | None
    """Why the history is too sparse to justify shrinking, if it is."""
    resets: int
    is_autoscaled: bool
    """Whether Prometheus knows of an autoscaler for the workload, even one that is not among the intent's objects."""
    scales_on_cpu: bool


class Unseen(Struct, frozen=True):
    reason: str
    is_empty: bool = False
    """Prometheus answered, and has no data for the workload."""
    problem: Problem | None = None


Seen = History | Unseen


def read_all(
    subjects: Sequence[Subject], minutes: Minutes, scope: Scope, credentials: PrometheusAccess, timeout: float
) -> dict[Subject, Seen]:
    urls = {subject.cluster.spec.prometheus.url for subject in subjects if subject.cluster.spec.prometheus}
    servers = {url: PrometheusClient(url, credentials, timeout) for url in urls}

    slots = asyncio.Semaphore(_AT_ONCE)

    async def read(subject: Subject) -> Seen:
        cluster, identity = subject.cluster, subject.source.manifest.id
        if not scope.has(cluster=cluster.name):
            return Unseen("--cluster leaves it out")
        if (source := cluster.spec.prometheus) is None:
            return Unseen("its Cluster has no spec.prometheus")
        queries = Queries(
            identity.namespace, subject.kind, identity.name, str(subject.container.get("name")), source.labels
        )
        try:
            async with slots:
                return await _read(subject, servers[source.url], queries, minutes)
        except Unanswered as error:
            return Unseen(str(error), problem=Problem("prometheus-failed", str(error), cluster=cluster.name))

    found = zip(subjects, asyncio.run(together(map(read, subjects))), strict=True)
    return {_with_autoscaler(subject, seen): seen for subject, seen in found}


def _with_autoscaler(subject: Subject, seen: Seen) -> Subject:
    if isinstance(seen, Unseen) or subject.autoscaler or not seen.is_autoscaled:
        return subject
    return replace(subject, is_scaled_by_others=True, others_scale_on_cpu=seen.scales_on_cpu)


async def _read(subject: Subject, server: PrometheusClient, queries: Queries, minutes: Minutes) -> Seen:
    async def series(query: str) -> Floats:
        """A figure for each minute. What is missing, infinite or negative is NaN."""
        values = np.full(minutes.count, np.nan)
        for first in range(0, minutes.count, MAX_POINTS):
            last = min(first + MAX_POINTS, minutes.count) - 1
            start, end = minutes.start + first * STEP, minutes.start + last * STEP
            for time, value in await server.points("query_range", query=query, start=start, end=end, step=STEP):
                if start <= time <= end and 0 <= value < np.inf:
                    values[round((time - minutes.start) / STEP)] = value
        return values

    cpu, memory = await series(queries.busiest_cpu), await series(queries.memory)
    memory[memory == 0] = np.nan  # A running process always uses some memory.
    if np.isnan(cpu).all() and np.isnan(memory).all():
        return Unseen("Prometheus has no figures for its pods", is_empty=True)
    total = await series(queries.total_cpu)
    known = ~np.isnan(total + cpu + memory)
    if not known.any():
        return Unseen(f"Prometheus has no usable {'memory' if np.isnan(memory).all() else 'CPU'} figures for its pods")
    evidence = Evidence(
        cluster=subject.cluster.name,
        minutes=int(known.sum()),
        cpu=p95(cpu),
        total_cpu=p95(total),
        memory=float(np.nanmax(memory)),
        killed_at=_killed_at(subject, await series(queries.killed_at), memory),
        cpu_trend=trend(total),
        memory_trend=trend(memory),
    )
    since_first = minutes.count - int(known.argmax())
    counts = await server.points("query", query=queries.resets(minutes.count * STEP), time=minutes.end)
    resets = round(sum(value for _, value in counts if 0 <= value < np.inf))
    caveat = _low_confidence(evidence.minutes, since_first, subject.kind == "CronJob")
    is_autoscaled = bool(await server.points("query", query=f"count({queries.autoscalers})", time=minutes.end))
    on_cpu = is_autoscaled and await server.points("query", query=f"count({queries.cpu_autoscalers})", time=minutes.end)
    return History(evidence, total, caveat, resets, is_autoscaled, bool(on_cpu))


def _killed_at(subject: Subject, limits: Floats, memory: Floats) -> float | None:
    """The memory at which a pod was OOM-killed. Samples miss the last spike, so this is at least its limit.

    The limit at the time of the kill is used. Today's would be raised again on each run, for the same kill.
    """
    if (limit := peak(limits)) is None:
        return None
    last = int(np.flatnonzero(~np.isnan(limits))[-1])
    if (
        not limit
        and last == len(limits) - 1
        and (own := subject.sized.amounts(subject.container, "limits").get("memory"))
    ):
        limit = to_units("memory", own)
    return max(limit, peak(memory[: last + 1]) or 0)


def _low_confidence(known: int, since_first: int, runs_at_times: bool) -> str | None:
    if known < LEAST_MINUTES:
        return f"it has only {counted(known, 'minute')} of history"
    if (length := timedelta(seconds=since_first * STEP)) < LEAST_SPAN:
        return f"it has {span(length)} of history, and {span(LEAST_SPAN)} are needed"
    if not runs_at_times and known < LEAST_COVERAGE * since_first:
        return f"gaps and NaN make up {1 - known / since_first:.0%} of its history"
    return None
