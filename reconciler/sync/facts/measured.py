"""A Cluster's measured properties. Prometheus keeps their history, so we need no timers of our own for `for`."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal

from reconciler.kube.api import Api
from reconciler.kube.prometheus import PrometheusClient, Unanswered
from reconciler.model.facts import Measurement
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.cluster import Measured
from reconciler.model.spec.requires import Test, comparable
from reconciler.sync.facts.context import FactContext, Synced

SAMPLES = 20
"""Samples over the `for` duration, or one a second if that is fewer."""
MATERIAL_CHANGE = 0.2
TIMEOUT_SECONDS = 5


async def after_sync(api: Api, context: FactContext, sync: Synced) -> dict[str, Measurement] | None:
    return await read_measured(context, is_needed=False) if sync.is_whole else None


async def read_measured(context: FactContext, *, is_needed: bool) -> dict[str, Measurement] | None:
    """Unless `is_needed`, None if the figures have not changed enough to matter."""
    known = context.known.measured
    if not (context.assignment.cluster.spec.measured or known):
        return None
    found = await _measure(context)
    return found if is_needed or is_news(found, known, context.assignment.context.tests) else None


async def _measure(context: FactContext) -> dict[str, Measurement]:
    """A property that cannot be measured is left out, with a warning."""
    cluster, timeout = context.assignment.cluster, min(context.timeout, TIMEOUT_SECONDS)
    found, problems = dict[str, Measurement](), list[Problem]()

    async def one(name: str, asked: Measured) -> None:
        try:
            if cluster.spec.prometheus is None:
                raise Unanswered("the base names no Prometheus for it.")
            prometheus = PrometheusClient(cluster.spec.prometheus.url, context.prometheus(), timeout)
            found[name] = await _measurement(prometheus, asked, int(context.now.timestamp()))
        except (Unanswered, Refusal, OSError) as error:
            message = f"{name} is not measured, so it moves no target and its declared value is used: {error}"
            problems.append(Problem("not-measured", message, "warning", cluster=cluster.name))

    await asyncio.gather(*(one(name, asked) for name, asked in cluster.spec.measured.items()))
    context.problems += sorted(problems, key=str)
    return dict(sorted(found.items()))


async def _measurement(prometheus: PrometheusClient, asked: Measured, end: int) -> Measurement:
    length = math.ceil(asked.for_.total_seconds())
    step = max(math.ceil(length / SAMPLES), 1)
    times = range(end - math.ceil(length / step) * step, end + 1, step)
    points = await prometheus.points("query_range", query=asked.query, start=times[0], end=end, step=step)
    points = [(time, value) for time, value in points if math.isfinite(value)]
    if sum(time == end for time, _ in points) > 1:
        raise Unanswered("its query gives several series. Aggregate them, as with max().")
    figures = {time: _written(value, asked.unit) for time, value in points}
    if end not in figures:
        raise Unanswered("its query gives no data.")
    window = {_written(value, asked.unit): value for _, value in points} if len(figures) == len(times) else {}
    return Measurement(query=asked.digest, latest=figures[end], window=tuple(sorted(window, key=window.__getitem__)))


def _written(value: float, unit: str) -> str:
    """Formats a value to six significant digits, with no exponent, and in milliseconds if it is under a second."""
    value, unit = (value * 1000, "ms") if unit == "s" and 0 < value < 1 else (value, unit)
    return f"{Decimal(f'{round(value, 12):.6g}'):f}{unit}"


def is_news(
    found: Mapping[str, Measurement], known: Mapping[str, Measurement] | None, tests: Mapping[str, Sequence[Test]]
) -> bool:
    """Whether to record new measurements: a value has stayed across a threshold or moved far, and not just hovered."""
    if known is None or found.keys() != known.keys():
        return True

    def sides(values: Sequence[str], test: Test) -> set[bool]:
        return set(map(test.passes, values))

    def differs(name: str, new: Measurement, old: Measurement) -> bool:
        for test in tests.get(name, ()):
            now, then = sides(new.window, test), sides(old.window, test)
            # A recorded sustained breach is what moves a target, so it must be cleared as soon as it ends.
            if now != then and (len(now) == 1 or then == {False}):
                return True
        return new.query != old.query or bool(new.window and (not old.window or _has_moved(new.window, old.window)))

    return any(differs(name, found[name], known[name]) for name in found)


def _has_moved(new: Sequence[str], old: Sequence[str]) -> bool:
    """Whether the values left their recorded range, or withdrew from one end of it. Widening alone does not count."""

    def side(one: str, other: str) -> int:
        ours, theirs = map(float, comparable(one, other) or (0, 0))
        return 0 if abs(ours - theirs) <= MATERIAL_CHANGE * max(abs(ours), abs(theirs)) else 1 if ours > theirs else -1

    low, high = side(new[0], old[0]), side(new[-1], old[-1])
    return low > high or side(new[0], old[-1]) > 0 or side(new[-1], old[0]) < 0
