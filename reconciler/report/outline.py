"""A result's report as sections, the most important first. Text and Markdown only lay them out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from reconciler.model.decisions import Size
from reconciler.model.k8s.demand import readable
from reconciler.model.problems import Problem, counted, listing
from reconciler.model.results.allocation import PoolAllocation, Use, monthly_cost
from reconciler.model.results.freshness import in_words
from reconciler.model.results.result import Cause, Change, Move, PlanSummary, Result
from reconciler.model.results.rows import status_rows
from reconciler.model.results.summaries import waits
from reconciler.model.structs import replace
from reconciler.report.diffs import Block, blocks

GUARD, GUARD_TITLE = "prune-guard", "Prune guard"
FEW_CLUSTERS = 6
"""With more clusters than this, a heading gives their count, and their names go below it."""

_PAST = {"create": "created", "update": "updated", "replace": "replaced", "delete": "deleted"}
_MOST_WORKLOADS = 4
"""The most restarting workloads of one intent that get a row each."""
_UNUSED = Use(0, 0)


class ProblemGroup(NamedTuple):
    """A problem, with the intent and clusters that it affects."""

    problem: Problem
    about: str


class Section(Struct, frozen=True):
    title: str
    blocks: Sequence[Block] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    text: str = ""
    is_detail: bool = False
    """Detail sections are the first to be folded or cut."""


def findings(problems: Iterable[Problem]) -> list[ProblemGroup]:
    """Errors first. The same problem on several clusters is one finding."""
    clusters: dict[Problem, list[str]] = {}
    for problem in sorted(problems, key=lambda problem: problem.severity):
        clusters.setdefault(replace(problem, cluster=None), []).extend(filter(None, [problem.cluster]))
    return [ProblemGroup(p, " on ".join(filter(None, (p.intent, listing(where))))) for p, where in clusters.items()]


def leading(result: Result) -> list[Problem]:
    """The problems to list first. The prune guard has its own section, after the deletions that it holds back."""
    return [problem for problem in result.problems if problem.code != GUARD]


def sections(result: Result) -> list[Section]:
    def diffs(title: str, changes: Iterable[Change], *, is_detail: bool = True) -> Section:
        return Section(title, blocks(changes, mark_unchecked=asks_servers), is_detail=is_detail)

    asks_servers = result.dry_run and not result.offline
    # A change that waits only for its own target's hook needs no note, as the hooks have their own section.
    has_hooks = {(change.intent, change.cluster) for change in result.changes if change.is_hook}
    changes = [
        replace(c, wait=None) if c.wait and c.wait.kind == "hook" and (c.intent, c.cluster) in has_hooks else c
        for c in result.changes
        if not c.is_hook
    ]
    losses = [change for change in changes if change.action in ("delete", "replace")]
    by_cause = _by_cause([change for change in changes if change.action in ("create", "update")])
    found = (
        diffs("Deletions and replacements", losses, is_detail=False),
        Section("Placement", header=("Intent", "From", "To", "Why"), rows=list(_moves(result.summary.moves))),
        Section("Pods that restart", header=("Workload", "Pods", "Clusters"), rows=_restarts(result.changes)),
        Section("Hooks that run", header=("Intent", "Clusters", "Hooks"), rows=_hooks(result.changes)),
        diffs("Changes", by_cause["change"]),
        diffs("Drift" + ", which is repaired whether or not this is merged" * result.dry_run, by_cause["drift"]),
        diffs("Decided earlier" + ", and not applied yet" * result.dry_run, by_cause["pending"]),
        Section("Waiting", header=("Intent", "Clusters", "For"), rows=_waiting(result)),
        _allocation(result.summary),
        Section(GUARD_TITLE, text=" ".join(p.message for p in result.problems if p.code == GUARD)),
    )
    return [section for section in found if section.blocks or section.rows or section.text]


def tally(result: Result) -> str:
    counts = Counter[str](map(attrgetter("action"), result.changes))
    parts = [f"{counts[v]} {f'to {v}' if result.dry_run else past}" for v, past in _PAST.items() if v in counts]
    if result.dry_run and not result.is_planned and not result.ok and not parts:
        return "There is no plan."
    if not parts:
        return "No changes." if result.ok else "Nothing would change." if result.dry_run else "Nothing was changed."
    clusters = counted(len({change.cluster for change in result.changes}), "cluster")
    return f"{'Plan' if result.dry_run else 'Done'}: {', '.join(parts)}, on {clusters}."


def validity(result: Result) -> str:
    if errors := sum(finding.problem.severity == "error" for finding in findings(result.problems)):
        return f"{counted(errors, 'error')}."
    intents = [name for name in result.state.decisions if result.scope.has(intent=name)]
    targets = list(status_rows(result.state, result.scope))
    return f"Valid: {counted(len(intents), 'intent')}, {counted(len(targets), 'target')}."


def survival(result: Result) -> str | None:
    """Whether the fleet survives losing the clusters in `result.without`, as a sentence."""
    if not result.without:
        return None
    lost = listing(result.without)
    if troubled := sorted({p.intent for p in result.problems if p.intent and p.severity == "error"}):
        return f"The fleet does not survive losing {lost}: {listing(troubled)} cannot be placed in full."
    shown = "What the filters show" if result.scope.intents or result.scope.clusters else "The fleet"
    return f"{shown} survives losing {lost}." if result.ok else None


def basis(result: Result) -> str | None:
    if not result.offline or not result.is_planned:
        return None
    base = f"commit {result.base[:7]}" if result.base else "an empty fleet"
    compared = None if result.without else f"Compared offline with {base}: no server has checked this."
    return " ".join(filter(None, (compared, in_words(result.room_seen)))) or None


def _by_cause(changes: Iterable[Change]) -> Mapping[Cause, list[Change]]:
    found: dict[Cause, list[Change]] = defaultdict(list)
    for change in changes:
        if not change.drifted:
            found[change.cause].append(change)
            continue
        drifted = tuple(field for field in change.fields if field.path in change.drifted)
        found[change.cause].append(replace(change, fields=tuple(f for f in change.fields if f not in drifted)))
        found["drift"].append(replace(change, fields=drifted))
    return found


def _moves(moves: Sequence[Move]) -> Iterator[Sequence[str]]:
    for move in sorted(moves, key=lambda move: (not move.leaves, not move.joins)):
        name = move.intent + " (not edited)" * (not move.is_edited)
        if move.leaves or move.joins:
            growing = [c for c, (old, new) in move.resizes.items() if (old.replicas or 0) < (new.replicas or 0)]
            yield name, _names(move.leaves), _names([*move.joins, *growing] if move.leaves else move.joins), why(move)
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for cluster, (before, after) in move.resizes.items():
            alike[_sized(before, after), _sized(after, before)].append(cluster)
        for (old, new), clusters in alike.items():
            yield name, old, new, f"resized on {_names(clusters)}"


def why(move: Move) -> str:
    clusters: dict[str, list[str]] = defaultdict(list)
    for cluster, reason in (*move.leaves.items(), *move.joins.items()):
        clusters[reason.partition(" (")[0] if cluster in move.joins else reason].append(cluster)
    if len(clusters) == 1:
        return next(iter(clusters))
    return listing((f"{listing(where, 3)}: {reason}" for reason, where in clusters.items()), 4, "; ")


def _names(clusters: Iterable[str]) -> str:
    return listing(clusters, 4) or "-"


def _sized(size: Size, other: Size) -> str:
    """The parts of `size` that differ from `other`."""
    parts = [f"pool {size.pool or 'none'}"] * (size.pool != other.pool)
    parts += [f"{name} on pool {pool}" for name, pool in size.pools.items() if other.pools.get(name) != pool]
    parts += [size.flavor or "no flavor"] * (size.flavor != other.flavor)
    if size.replicas != other.replicas:
        parts.append("replicas as written" if size.replicas is None else counted(size.replicas, "replica"))
    return ", ".join(parts) or "-"


def _waiting(result: Result) -> list[Sequence[str]]:
    """What a pass has left undone. A dry run says so beside each change."""
    return [
        (name, _names(clusters), wait.in_full)
        for name, decision in (() if result.dry_run else sorted(result.state.decisions.items()))
        for wait, clusters in waits(decision, result.state, result.scope).items()
        if wait.kind != GUARD
    ]


def _restarts(changes: Iterable[Change]) -> list[Sequence[str]]:
    found: dict[str, list[Change]] = defaultdict(list)
    for change in (change for change in changes if change.restarts):
        found[str(change.id)].append(change)
    together: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for alike in found.values():
        together[alike[0].intent, _names(sorted(change.cluster for change in alike))] += alike
    rows: list[Sequence[str]] = []
    for (intent, clusters), some in sorted(together.items()):
        names = sorted({str(change.id) for change in some})
        if len(names) > _MOST_WORKLOADS:
            rows.append(
                (
                    f"{len(names)} workloads of {intent}",
                    _pods(some),
                    f"{clusters} ({', '.join(sorted({c.id.name for c in some}))})",
                )
            )
        else:
            rows += ((name, _pods(found[name]), clusters) for name in names)
    return rows


def _pods(changes: Sequence[Change]) -> str:
    known, on_nodes = sum(change.pods or 0 for change in changes), any(change.pods is None for change in changes)
    return " and ".join(filter(None, (str(known or ""), "one a node" * on_nodes)))


def _hooks(changes: Iterable[Change]) -> list[Sequence[str]]:
    by_target: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in (change for change in changes if change.is_hook):
        by_target[change.intent, change.cluster].append(change)
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (intent, cluster), hooks in sorted(by_target.items()):
        gate = next((f" (waits for {c.wait.in_full})" for c in hooks if c.wait and c.wait.kind != "hook"), "")
        alike[intent, ", ".join(dict.fromkeys(f"{c.id.type.kind} {c.id.name}" for c in hooks)) + gate].append(cluster)
    return [(intent, _names(clusters), text) for (intent, text), clusters in alike.items()]


def _allocation(summary: PlanSummary) -> Section:
    before, after = ({(p.cluster, p.pool): p for p in pools} for pools in (summary.before, summary.after))
    pairs = {key: (before.get(key), after.get(key)) for key in sorted({*before, *after})}
    changed = {key: (old, new) for key, (old, new) in pairs.items() if old != new}
    named = ((r, pair) for pair in changed.values() for pool in pair if pool for r in pool.resources)
    resources = list(dict.fromkeys(r for r, pair in named if len(set(_uses(r, *pair))) > 1))
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (cluster, pool), (old, new) in changed.items():
        cost = _money(old.monthly_cost if old else None, new.monthly_cost if new else None)
        alike[(pool, *(_use(resource, old, new) for resource in resources), cost)].append(cluster)
    old_cost, new_cost = monthly_cost(summary.before), monthly_cost(summary.after)
    return Section(
        "Allocation",
        header=("Clusters", "Pool", *resources, "Monthly cost"),
        rows=[(_names(clusters), *cells) for cells, clusters in alike.items()],
        text=f"Monthly cost of the fleet: {_money(old_cost, new_cost)}" if (old_cost or 0) != (new_cost or 0) else "",
    )


def _uses(resource: str, *pools: PoolAllocation | None) -> list[Use]:
    return [pool.resources.get(resource, _UNUSED) if pool else _UNUSED for pool in pools]


def _use(resource: str, old: PoolAllocation | None, new: PoolAllocation | None) -> str:
    def figure(before: int, after: int) -> str:
        return " → ".join(readable(resource, amount) for amount in dict.fromkeys((before, after)))

    was, now = _uses(resource, old, new)
    if new is None:
        return "gone" if was.total else "-"
    share = f" ({now.used / now.total:.0%})" if now.total else ""
    return f"{figure(was.used, now.used)} of {figure(was.total, now.total)}{share}" if was.total or now.total else "-"


def _money(before: float | None, after: float | None) -> str:
    old, new = before or 0, after or 0
    if old == new:
        return "-" if after is None else f"{new:,.2f}"
    return f"{old:,.2f} → {new:,.2f} ({new - old:+,.2f})"
