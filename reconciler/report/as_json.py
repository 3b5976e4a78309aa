"""The JSON that scripts read. Keys may be added; none is removed or changed."""

from collections.abc import Iterable, Sequence

from msgspec.structs import asdict

from reconciler.model.decisions import SUSPENDED, Decision, Size
from reconciler.model.k8s.demand import exact
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.k8s.units import moment
from reconciler.model.problems import Problem, has_errors
from reconciler.model.record import Record
from reconciler.model.results.allocation import PoolAllocation, monthly_cost
from reconciler.model.results.attention import Item
from reconciler.model.results.explanation import Explanation
from reconciler.model.results.freshness import Seen
from reconciler.model.results.overview import Overview
from reconciler.model.results.result import Change, Move, Result, Scope
from reconciler.model.results.summaries import progress, waits
from reconciler.model.state import HistoryEntry
from reconciler.model.values import Json
from reconciler.model.wait import Wait

FORMAT = 1


def envelope(problems: Sequence[Problem] = (), **content: object) -> Json:
    return {"format": FORMAT, "ok": not has_errors(problems), "problems": [asdict(p) for p in problems], **content}


def result(outcome: Result) -> Json:
    decisions = [
        _decision(decision, outcome.scope)
        for name, decision in outcome.state.decisions.items()
        if outcome.scope.has(intent=name) and not decision.removed
    ]
    return envelope(
        outcome.problems,
        commit=outcome.commit,
        dryRun=outcome.dry_run,
        decisions=decisions,
        changes=[_change(change) for change in outcome.changes],
        waits=[
            {"intent": name, "clusters": clusters, **_wait(wait)}
            for name, decision in outcome.state.decisions.items()
            for wait, clusters in waits(decision, outcome.state, outcome.scope).items()
        ],
        offline=outcome.offline,
        base=outcome.base,
        withoutClusters=list(outcome.without),
        roomSeen=_seen(outcome.room_seen),
        moves=[_move(move) for move in outcome.summary.moves],
        allocation={"before": _allocation(outcome.summary.before), "after": _allocation(outcome.summary.after)},
        monthlyCost={"before": monthly_cost(outcome.summary.before), "after": monthly_cost(outcome.summary.after)},
    )


def status(overview: Overview) -> Json:
    state, scope, refused = overview.state, overview.scope, overview.state.problems.refused
    return envelope(
        overview.problems,
        healthy=overview.is_healthy,
        asOf=overview.time and moment(overview.time),
        commit=state.fleet.commit if state.fleet else None,
        sourceCommit=overview.tip and overview.tip.commit,
        refused=refused and refused.by.dump(defaults=True) | {"since": moment(refused.since)},
        attention=[attention(item) for item in overview.attention],
        targets=[
            {
                "intent": row.decision.intent,
                "cluster": row.target.cluster,
                "phase": row.target.phase,
                "sync": row.sync,
                "health": row.status.health,
                "summary": row.summary,
                "message": row.message or None,
                **_wait(row.wait),
                "checks": [
                    {"name": name, **_some(result, "outcome", "since", "message")}
                    for name, result in row.status.checks.items()
                ],
                "revision": row.target.revision,
                "appliedRevision": row.status.revision,
                "commit": row.target.commit,
                **_size(row.target.current_size),
                "images": list(row.status.images),
                "chart": row.status.chart,
                "monthlyCost": overview.cost_of(row),
                "objects": _objects(row.status.objects),
            }
            for row in overview.rows
        ],
        allocation=_allocation(overview.pools),
        monthlyCost=overview.monthly_cost,
        rollouts=[
            {
                "intent": name,
                "revision": decision.desired.number if decision.desired else None,
                "lastGood": decision.last_good.number if decision.last_good else None,
                "wave": decision.wave.dump(defaults=True) if decision.wave else None,
                "failure": decision.failure,
                "progress": text,
            }
            for name, decision in state.decisions.items()
            if scope.has(intent=name) and (text := progress(decision, state))
        ],
        failovers=[
            {"intent": name, "cluster": cluster, **outage.dump()}
            for name, decision in state.decisions.items()
            for cluster, outage in decision.outages.items()
            if scope.has(intent=name, cluster=cluster)
        ],
        held=[
            {"intent": name, **_some(decision.hold, "code", "reason", "since")}
            for name, decision in state.decisions.items()
            if decision.hold and scope.has(intent=name)
        ],
        clusters=[
            _some(cluster.replace(targets={}), "cluster", "reachable", "since", "message", "answered")
            | {"leftBehind": _objects(cluster.left_behind)}
            for name, cluster in state.status.items()
            if scope.has(cluster=name)
        ],
    )


def attention(item: Item) -> Json:
    about = {"severity": item.severity, "title": item.title, "intent": item.intent, "clusters": list(item.clusters)}
    by = {"commit": item.by and item.by.commit, "author": item.by and item.by.author}
    return about | by | {"causes": item.causes, "since": item.since and moment(item.since), "advice": item.advice}


def history(intent: str, actions: Sequence[HistoryEntry]) -> Json:
    return envelope(intent=intent, actions=[action.dump(defaults=True) for action in actions])


def explanation(found: Explanation) -> Json:
    clusters = [
        {
            "cluster": finding.cluster,
            "chosen": finding.chosen,
            "rule": finding.rule,
            "reason": finding.reason,
            **_size(finding.size or Size()),
            "score": finding.score,
            "scores": [asdict(score) for score in finding.scores],
        }
        for finding in found.findings
    ]
    return envelope(
        found.problems,
        intent=found.intent,
        placed=found.placed,
        clusters=clusters,
        remedies=found.remedies,
        attention=[attention(item) for item in found.recorded.attention] if found.recorded else [],
        monthlyCost=found.recorded and found.recorded.intent_costs.get(found.intent),
        waits=[{"clusters": clusters, **_wait(wait)} for wait, clusters in found.waits.items()],
        roomSeen=_seen(found.room_seen),
        starts=[{"cluster": name, **start.dump(defaults=True)} for name, start in found.starts.items()],
    )


def _decision(decision: Decision, scope: Scope) -> Json:
    return {
        "intent": decision.intent,
        "placed": (decision.hold is None or decision.hold.code == SUSPENDED) and bool(decision.staying),
        "held": decision.hold.reason if decision.hold else None,
        "revision": decision.desired.number if decision.desired else None,
        "targets": [
            {"cluster": target.cluster, **_size(target.current_size)}
            for target in decision.ending
            if scope.has(cluster=target.cluster)
        ],
    }


def _wait(wait: Wait | None) -> Json:
    return {"waitsFor": wait and str(wait), "wait": wait and wait.dump()}


def _size(size: Size) -> Json:
    return _some(size, "pool", "flavor", "replicas", *(name for name in ("pools", "initial") if getattr(size, name)))


def _some(record: Record, *keys: str) -> Json:
    return {key: value for key, value in record.dump(defaults=True).items() if key in keys}


def _seen(seen: Iterable[Seen]) -> Json:
    return {each.cluster: moment(each.time) for each in seen}


def _change(change: Change) -> Json:
    return {
        "action": change.action,
        "cluster": change.cluster,
        "intent": change.intent,
        "apiVersion": change.api_version,
        "kind": change.id.type.kind,
        "namespace": change.id.namespace or None,
        "name": change.id.name,
        "fields": [asdict(field) for field in change.fields],
        **_wait(change.wait),
        "cause": change.cause,
        "driftedFields": list(change.drifted),
        "checked": change.checked,
        "restarts": change.restarts,
        "pods": change.pods,
    }


def _move(move: Move) -> Json:
    return {
        "intent": move.intent,
        "edited": move.is_edited,
        "from": [{"cluster": cluster, "reason": reason} for cluster, reason in move.leaves.items()],
        "to": [{"cluster": cluster, "reason": reason} for cluster, reason in move.joins.items()],
        "resized": [
            {"cluster": c, "before": _size(old), "after": _size(new)} for c, (old, new) in move.resizes.items()
        ],
    }


def _allocation(pools: Iterable[PoolAllocation]) -> list[Json]:
    return [
        {
            "cluster": pool.cluster,
            "pool": pool.pool,
            "resources": {r: {"used": exact(r, u.used), "total": exact(r, u.total)} for r, u in pool.resources.items()},
            "monthlyCost": pool.monthly_cost,
        }
        for pool in pools
    ]


def _objects(keys: Iterable[str]) -> list[Json]:
    return [
        {"group": group, "kind": kind, "namespace": namespace or None, "name": name}
        for (group, kind), namespace, name in map(ObjectId.parse, keys)
    ]
