"""The state branch's README: the fleet at a glance, as a git host shows it."""

from collections.abc import Iterator

from reconciler.documents.markdown import inert
from reconciler.model.problems import listing
from reconciler.model.results.attention import Item
from reconciler.model.results.overview import Overview
from reconciler.model.results.rows import Row
from reconciler.model.results.summaries import outages, progress
from reconciler.model.state import State
from reconciler.model.status import Health

_MOST_ITEMS = 50
_last_lines: dict[str, tuple[list[Row], str]] = {}


def readme(state: State) -> str:
    fleet, overview = state.fleet, Overview(state)
    assert fleet is not None
    targets = ", ".join(f"{count} {word}" for word, count in overview.tally.items())
    lines = [
        f"# Fleet {fleet.name}",
        "",
        f"Written by reconciler from {inert(fleet.source.ref)} at {fleet.commit}. Do not edit this branch.",
        "",
        f"**{inert(overview.verdict)}.**" + f" Targets: {targets}." * bool(targets),
        "",
        *(line for item in overview.attention[:_MOST_ITEMS] for line in _item(item)),
        *[""] * bool(overview.attention),
        "| Intent | Revision | Version | Clusters | State | History |",
        "|---|---|---|---|---|---|",
        *_intent_rows(overview),
        "",
        "| Cluster | Reachable | Since | Targets |",
        "|---|---|---|---|",
    ]
    for name, status in sorted(state.status.items()):
        reachable = "yes" if status.reachable else f"no: {inert(status.message or '')}"
        since = f"{status.since:%Y-%m-%d %H:%M} UTC"
        lines.append(f"| [{name}](status/{name}.yaml) | {reachable} | {since} | {len(status.targets)} |")
    return "\n".join(lines) + "\n"


def _item(item: Item) -> Iterator[str]:
    yield f"- **{inert(item.title)}** {inert(item.subject)}" + (f" ({inert(str(item.by))})" if item.by else "")
    yield from (f"  - {inert(line)}" for line in (*item.causes, item.advice) if line)


def _intent_rows(overview: Overview) -> list[str]:
    """An intent's line follows from its targets' rows, and a commit changes few of those."""
    known = {
        name: last
        if rows and (last := _last_lines.get(name)) and last[0] == rows
        else (rows, _intent_row(name, overview))
        for name, rows in overview.by_intent.items()
    }
    _last_lines.clear()
    _last_lines.update(known)
    return [line for _, line in known.values()]


def _intent_row(name: str, overview: Overview) -> str:
    decision, rows = overview.state.decisions[name], overview.by_intent[name]
    notes = [f"Held: {inert(decision.hold.reason)}"] if decision.hold else []
    stories = (progress(decision, overview.state), *outages(decision))
    notes += [inert(text[0].upper() + text[1:]) for text in stories if text]
    troubled: dict[str, list[str]] = {}
    for row in rows:
        if row.wait and not decision.failed:
            troubled.setdefault(f"Waits for {inert(row.wait.in_full)},", []).append(row.target.cluster)
        elif row.summary != Health.HEALTHY:
            troubled.setdefault(row.summary, []).append(row.target.cluster)
    notes += [f"{word} on {listing(clusters)}" for word, clusters in troubled.items()]
    cells = (
        f"[{name}](decisions/{name}.yaml)",
        overview.revisions(name),
        inert(listing(dict.fromkeys(row.version for row in rows if row.version), 2)),
        listing(target.cluster for target in decision.staying),
        "; ".join(notes) or ("Healthy" if decision.targets else "Runs nowhere"),
        f"[history](history/{name}.yaml)" if decision.hold or decision.targets else "",
    )
    return f"| {' | '.join(cells)} |"
