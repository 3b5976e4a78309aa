"""Recommendations as text, as JSON, and as a commit's message."""

from collections.abc import Iterator, Sequence

from reconciler.model.k8s.demand import exact, readable
from reconciler.model.k8s.units import span
from reconciler.model.problems import counted, listing
from reconciler.model.results.advice import Advice, Evidence, ProposedMove, Recommendation, Sizing
from reconciler.model.values import Json
from reconciler.report.as_json import envelope
from reconciler.report.as_text import problems
from reconciler.report.terminal import Text, printable, styled

_BARS = "▁▂▃▄▅▆▇█"
_GAP = "·"


def text(advice: Advice) -> Iterator[Text]:
    yield from problems(advice.problems)
    for each in advice.recommendations:
        yield styled((_title(each), "bold"), ": ", (change(each), "green" if each.is_change else "dim"))
        for evidence in each.evidence:
            cpu, memory = _figures(evidence)
            yield styled(f"  {evidence.cluster} cpu     ", (sparkline(evidence.cpu_trend), "cyan"), f"  {cpu}")
            yield styled(f"  {evidence.cluster} memory  ", (sparkline(evidence.memory_trend), "cyan"), f"  {memory}")
        yield from (styled(f"  {reason}") for reason in each.reasons)
        yield styled()
    for proposed in advice.proposed_moves:
        yield styled((proposed.intent, "bold"), ": ", (_move(proposed), "green"))
    yield from (styled(f"{move}.") for move in advice.moves)
    yield styled((_tally(advice), "bold"))
    if advice.is_written:
        yield styled(f"Wrote {listing(advice.files)}.")
    elif advice.branch:
        yield styled(f"Pushed {advice.branch}." if advice.is_pushed else f"{advice.branch} is left as it is.")
    elif advice.files:
        yield styled((f"--write or --push would edit {listing(advice.files)}.", "dim"))


def data(advice: Advice) -> Json:
    return envelope(
        advice.problems,
        history=span(advice.history),
        recommendations=[
            {
                "intent": each.intent,
                "workload": each.workload,
                "clusters": list(each.clusters),
                "changes": each.is_change,
                "current": _sizing(each.current),
                "proposed": _sizing(each.proposed),
                "monthlySaving": each.monthly_saving,
                "period": each.period,
                "borrowedFrom": list(each.borrowed_from),
                "reasons": list(each.reasons),
                "evidence": [_evidence(evidence) for evidence in each.evidence],
            }
            for each in advice.recommendations
        ],
        monthlySaving=advice.monthly_saving,
        moves=list(advice.moves),
        proposedMoves=[
            {"intent": m.intent, "from": list(m.leaves), "to": list(m.joins), "monthlySaving": m.monthly_saving}
            for m in advice.proposed_moves
        ],
        files=list(advice.files),
        written=advice.is_written,
        branch=advice.branch,
        pushed=advice.is_pushed,
    )


def commit_message(advice: Advice) -> str:
    changes = [each for each in advice.recommendations if each.is_change]
    parts = [f"resize {counted(len(changes), 'workload')} to fit usage"] * bool(changes)
    parts += [f"move {counted(len(advice.proposed_moves), 'intent')} to save"] * bool(advice.proposed_moves)
    lines = [", and ".join(parts).capitalize() or "Propose no new sizes", ""]
    for each in changes:
        lines.append(f"{_title(each)}: {change(each)}")
        lines += ["  {}: cpu {}; memory {}".format(evidence.cluster, *_figures(evidence)) for evidence in each.evidence]
        lines += [*(f"  {reason}" for reason in each.reasons), ""]
    lines += (f"{move.intent}: {_move(move)}" for move in advice.proposed_moves)
    return "\n".join(map(printable, (*lines, *advice.moves, _tally(advice))))


def sparkline(values: Sequence[float | None]) -> str:
    """Scaled from zero to the peak, so that a steady series does not look volatile."""
    top = max((value for value in values if value), default=1)
    return "".join(_GAP if value is None else _BARS[round(value / top * (len(_BARS) - 1))] for value in values)


def _title(each: Recommendation) -> str:
    return f"{each.intent} {each.workload} on {listing(each.clusters)}"


def change(each: Recommendation) -> str:
    old, new = each.current, each.proposed
    if not each.is_change:
        return f"keep {_size(old)}"
    parts = [f"{_size(old)} → {_size(new)}"] * ((old.flavor, old.requests) != (new.flavor, new.requests))
    parts += [f"replicas {old.replicas} → {new.replicas}"] * (old.replicas != new.replicas)
    parts += [f'{w.replicas} from "{w.start}" to "{w.end}" {w.timezone}' for w in new.schedule]
    return ", ".join(parts) + _money(each.monthly_saving)


def _move(move: ProposedMove) -> str:
    return (
        f"rebalance, which moves it from {listing(move.leaves)} to {listing(move.joins)}{_money(move.monthly_saving)}"
    )


def _size(sizing: Sizing) -> str:
    amounts = ", ".join(f"{readable(r, sizing.requests[r])} {r}" for r in ("cpu", "memory") if r in sizing.requests)
    return f"{sizing.flavor} ({amounts})" if sizing.flavor else amounts or "no requests"


def _money(saving: float | None) -> str:
    if not saving:
        return ""
    return f"; saves {saving:,.2f} a month" if saving > 0 else f"; costs {-saving:,.2f} more a month"


def _figures(evidence: Evidence) -> tuple[str, str]:
    cpu = f"p95 {evidence.cpu:.3f} a pod, {evidence.total_cpu:.3f} in all"
    return cpu, f"peak {readable('memory', round(evidence.memory))}"


def _tally(advice: Advice) -> str:
    changes = sum(each.is_change for each in advice.recommendations) + len(advice.proposed_moves)
    is_by_price = advice.proposed_moves and not advice.recommendations
    basis = "From the pools' prices" if is_by_price else f"From {span(advice.history)} of usage"
    if not changes:
        return f"{basis}: nothing to change."
    return f"{basis}: {counted(changes, 'change')}{_money(advice.monthly_saving)}. The result still places."


def _sizing(sizing: Sizing) -> Json:
    return {
        "flavor": sizing.flavor,
        "requests": {resource: exact(resource, amount) for resource, amount in sizing.requests.items()},
        "replicas": sizing.replicas,
        "schedule": [window.dump() for window in sizing.schedule],
    }


def _evidence(evidence: Evidence) -> Json:
    return {
        "cluster": evidence.cluster,
        "minutes": evidence.minutes,
        "cpuP95": evidence.cpu,
        "totalCpuP95": evidence.total_cpu,
        "memoryPeak": evidence.memory,
        "oomKilledAt": evidence.killed_at,
        "cpuTrend": list(evidence.cpu_trend),
        "memoryTrend": list(evidence.memory_trend),
    }
