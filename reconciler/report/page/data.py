"""What the page shows. Targets that are alike but for their cluster are one entry, so that large fleets stay small."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from reconciler.model.decisions import Decision, Phase, Size
from reconciler.model.k8s.demand import readable
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.k8s.units import moment, span
from reconciler.model.results.overview import Overview
from reconciler.model.results.rows import SUMMARIES, Row
from reconciler.model.results.summaries import in_words, progress, timing
from reconciler.model.spec.rollout import RolloutFields, WaveSpec
from reconciler.model.spec.tenant import TENANT_LABEL
from reconciler.model.state import HistoryEntry
from reconciler.model.values import Json
from reconciler.report.as_json import attention

LATEST_ACTIONS = 15


def of(
    overview: Overview, rollouts: Mapping[str, RolloutFields], histories: Mapping[str, Sequence[HistoryEntry]]
) -> Json:
    state, fleet = overview.state, overview.state.fleet
    return {
        "name": fleet and fleet.name,
        "commit": fleet and fleet.commit,
        "branch": fleet and fleet.source.ref.removeprefix("refs/heads/"),
        "verdict": overview.verdict,
        "healthy": overview.is_healthy,
        "summaries": [str(word) for word in SUMMARIES],
        "tally": overview.tally,
        "cost": overview.monthly_cost,
        "attention": [attention(item) | {"clusters": _in_order(item.clusters)} for item in overview.attention],
        "clusters": list(_clusters(overview)),
        "intents": [
            _intent(state.decisions[name], overview, rollouts.get(name), histories.get(name, ()))
            for name in _in_order(overview.by_intent)
        ],
        **freshness(overview),
    }


def freshness(overview: Overview) -> Json:
    """The part that changes with time alone."""
    answered = {name: moment(time) for name in overview.state.status if (time := overview.answered(name))}
    return {"asOf": overview.time and moment(overview.time), "answered": answered}


def _clusters(overview: Overview) -> Iterator[Json]:
    pools = defaultdict(list)
    for pool in overview.pools:
        uses = [
            {
                "name": r,
                "share": use.used / (use.total or 1),
                "text": f"{readable(r, use.used)} of {readable(r, use.total)}",
            }
            for r, use in pool.resources.items()
        ]
        pools[pool.cluster].append({"name": pool.pool, "uses": uses, "cost": pool.monthly_cost})
    for name in _in_order(overview.clusters):
        status, written = overview.state.status.get(name), overview.inventory.get(name)
        facts = overview.state.facts.get(name)
        yield {
            "name": name,
            "labels": written.labels if written else {},
            "suspended": bool(written and written.spec.suspend),
            "kubernetes": facts and facts.capabilities and facts.capabilities.version,
            "reachable": status and status.reachable,
            "leftBehind": [str(ObjectId.parse(key)) for key in status.left_behind] if status else [],
            "pools": pools[name],
        }


def _intent(
    decision: Decision, overview: Overview, rollout: RolloutFields | None, history: Sequence[HistoryEntry]
) -> Json:
    name, rows = decision.intent, overview.by_intent[decision.intent]
    alike: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        status, target = row.status, row.target
        own = (row.summary, row.message, row.version, status.images, status.revision, status.objects)
        alike[*own, target.phase, target.reason, _size(target.current_size), overview.cost_of(row)].append(row)
    objects = list(dict.fromkeys(row.status.objects for row in rows))
    blame = decision.desired and decision.desired.blame
    return {
        "name": name,
        "file": decision.file,
        "namespace": decision.namespace,
        "labels": {key: value for key, value in decision.labels.items() if key != TENANT_LABEL},
        "tenant": decision.labels.get(TENANT_LABEL),
        "dependsOn": list(decision.depends_on),
        "revisions": overview.revisions(name),
        "by": blame and blame.dump(defaults=True),
        "cost": overview.intent_costs.get(name),
        "why": [*decision.why, *timing(decision)],
        "objects": [[str(ObjectId.parse(key)) for key in keys] for keys in objects],
        "targets": [
            _targets(some, overview) | {"objects": objects.index(some[0].status.objects)} for some in alike.values()
        ],
        "rollout": _rollout(decision, overview, rollout),
        "moves": list(_moves(decision)),
        "history": [_action(action) for action in reversed(history[-LATEST_ACTIONS:])],
    }


def _targets(rows: Sequence[Row], overview: Overview) -> Json:
    row = rows[0]
    return {
        "clusters": _in_order(each.target.cluster for each in rows),
        "summary": str(row.summary),
        "message": row.message,
        "phase": str(row.target.phase),
        "revision": row.status.revision,
        "chart": row.status.chart,
        "images": list(row.status.images),
        "size": _size(row.target.current_size),
        "cost": overview.cost_of(row),
        # Drop the cost at placement time: the history has it, and beside today's cost it would mislead.
        "reason": re.sub(r": [0-9,.]+ a month", "", row.target.reason),
    }


def _size(size: Size) -> str:
    replicas = None if size.replicas is None else f"{size.replicas} replica" + "s" * (size.replicas != 1)
    return ", ".join(filter(None, (replicas, size.flavor, size.pool and f"pool {size.pool}")))


def _rollout(decision: Decision, overview: Overview, rollout: RolloutFields | None) -> Json | None:
    if not (text := progress(decision, overview.state)) or decision.desired is None or decision.removed:
        return None
    by_wave: dict[int, list[Row]] = defaultdict(list)
    for row in (row for row in overview.by_intent[decision.intent] if row.target.phase != Phase.RETIRING):
        cluster = overview.inventory.get(row.target.cluster)
        by_wave[rollout.wave_of(cluster) if rollout and cluster else 1].append(row)
    waves = []
    for number, rows in sorted(by_wave.items()):
        has_it = [row for row in rows if row.target.revision == decision.desired.number and not row.target.dormant]
        wait = next((row.wait for row in rows if row.wait and not decision.failed), None)
        is_past = decision.wave.number > number if decision.wave else len(has_it) == len(rows)
        is_current = decision.wave.number == number if decision.wave else not is_past
        waves.append(
            {
                "name": (rollout and rollout.wave(number).name) or (f"wave {number}" if rollout else "all at once"),
                "step": "stopped" if decision.failed else "done" if is_past else "now" if is_current else "next",
                "gates": list(_gates(rollout.wave(number))) if rollout else [],
                "wait": wait and wait.in_full,
                "updated": len(has_it),
                "clusters": _in_order(row.target.cluster for row in rows),
            }
        )
    return {"text": text, "failed": decision.failed is not None, "waves": waves}


def _gates(wave: WaveSpec) -> Iterator[str]:
    yield from ["approval"] * wave.approval
    yield from [f"soak {span(wave.soak)}"] if wave.soak else []
    yield from (f"check {check.name}" for check in wave.checks)


def _moves(decision: Decision) -> Iterator[Json]:
    for target in (target for target in decision.targets if target.phase == Phase.RETIRING):
        to = [each.cluster for each in decision.targets if target.cluster in each.replaces]
        yield {"from": target.cluster, "to": to, "reason": target.reason, "wait": target.wait and target.wait.in_full}


def _action(action: HistoryEntry) -> Json:
    return action.dump(defaults=True) | {
        "state": in_words(action.state),
        "clusters": _in_order(action.clusters)[:9],
    }


def _in_order(names: Iterable[str]) -> list[str]:
    """Natural order, so that edge-2 comes before edge-10."""

    def natural(name: str) -> tuple[list[str | int], str]:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))], name

    return sorted(names, key=natural)
