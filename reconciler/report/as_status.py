"""The overview of a fleet, for a person at a terminal. What needs attention comes last, where the prompt is."""

import re
from collections.abc import Iterable, Iterator, Sequence

from reconciler.model.decisions import Phase
from reconciler.model.k8s.demand import readable
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.k8s.units import moment
from reconciler.model.problems import listing
from reconciler.model.results.allocation import PoolAllocation, monthly_cost
from reconciler.model.results.attention import Item
from reconciler.model.results.overview import Overview
from reconciler.model.results.rows import FAILING, Row
from reconciler.model.results.summaries import progress
from reconciler.report.terminal import Cell, Text, coloured, figure, styled, table


def status(overview: Overview) -> Iterator[Text]:
    if (fleet := overview.state.fleet) is None:
        yield styled('Nothing is recorded yet. Run "reconcile" to start.')
        return
    as_of = f", as of {moment(overview.time)}" if overview.time else ""
    yield styled((f"Fleet {fleet.name}", "bold"), f" at {fleet.commit[:7]}{as_of}")
    yield styled()
    header = ("INTENT", "CLUSTER", "REVISION", "SYNC", "HEALTH", "OBJECTS", "VERSION", "MESSAGE")
    yield from table(header, map(_cells, overview.rows))
    for paragraph in (
        _allocation(overview.pools) if overview.pools else (),
        _notes(overview),
        attention(overview.attention),
    ):
        if lines := list(paragraph):
            yield from (styled(), *lines)
    has_errors = any(item.severity == "error" for item in overview.attention)
    style = "bold green" if overview.is_healthy else "bold red" if has_errors else "bold yellow"
    targets = ", ".join(f"{count} {word}" for word, count in overview.tally.items())
    yield from (styled(), styled((f"{overview.verdict}.", style), f" Targets: {targets}." if targets else ""))


def attention(items: Iterable[Item]) -> Iterator[Text]:
    for item in items:
        about = ", ".join(filter(None, (str(item.by or ""), f"since {moment(item.since)}" if item.since else "")))
        title = item.title + ": " * bool(item.subject), "bold red" if item.severity == "error" else "bold yellow"
        yield styled(title, (item.subject, "bold"), (f"  ({about})" if about else "", "dim"))
        yield from (styled(f"  {line}") for line in (*item.causes, item.advice) if line)


def _cells(row: Row) -> Sequence[Cell]:
    versions = (
        [row.status.chart]
        if row.status.chart
        else [re.sub(r"^[^/]*[.:][^/]*/", "", image) for image in row.status.images]
    )
    return (
        row.decision.intent,
        row.target.cluster + (" (retiring)" if row.target.phase == Phase.RETIRING else ""),
        "-" if row.target.dormant else str(row.target.revision),
        coloured(row.sync),
        coloured(FAILING if row.summary == FAILING else row.status.health),
        str(len(row.status.objects)),
        listing((re.sub("(@sha256:.{7}).*", r"\1", version) for version in versions), 2) or "-",
        row.message,
    )


def _notes(overview: Overview) -> Iterator[Text]:
    state = overview.state
    for decision in (state.decisions[name] for name in overview.by_intent):
        if decision.hold and not decision.is_held_by_error:
            yield styled((f"{decision.intent} is held: ", "yellow"), decision.hold.reason)
        if not decision.failed and (text := progress(decision, state)):
            yield styled((f"{decision.intent}: ", "yellow"), text)
    for name in (name for name in overview.clusters if name in state.status):
        cluster, answered = state.status[name], overview.answered(name)
        if not cluster.reachable:
            yield styled(
                (f"{name} is unreachable", "red"), f", and last answered at {moment(answered)}" if answered else ""
            )
        if cluster.left_behind:
            objects = listing(str(ObjectId.parse(key)) for key in cluster.left_behind)
            yield styled((f"Left behind on {name}: ", "yellow"), objects)


def _allocation(pools: Sequence[PoolAllocation]) -> Iterator[Text]:
    def used(pool: PoolAllocation, resource: str) -> Cell:
        if resource not in pool.resources:
            return "-"
        use = pool.resources[resource]
        share = f" ({use.used / use.total:.0%})" if use.total else ""
        return f"{readable(resource, use.used)}/{readable(resource, use.total)}{share}", "red" * (use.used > use.total)

    resources = list(dict.fromkeys(resource for pool in pools for resource in pool.resources))
    rows = ((p.cluster, p.pool, *(used(p, r) for r in resources), figure(p.monthly_cost, ",.2f")) for p in pools)
    yield from table(("CLUSTER", "POOL", *map(str.upper, resources), "MONTHLY COST"), rows)
    if (total := monthly_cost(pools)) is not None:
        yield styled((f"Monthly cost: {total:,.2f}", "bold"))
