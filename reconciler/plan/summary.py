"""What a plan does to the whole fleet: which targets come, go and change size, and how pool allocation changes."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from reconciler.model.decisions import Decision, Phase, Size, Target
from reconciler.model.fleet import Fleet
from reconciler.model.results.allocation import PoolAllocation
from reconciler.model.results.result import Move, PlanSummary, Scope
from reconciler.model.spec.cluster import Cluster
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.placement.allocation import allocate
from reconciler.plan.renames import renamed


def summary(
    before: State, after: Mapping[str, Decision], fleet: Fleet, earlier: Callable[[], Fleet], scope: Scope
) -> PlanSummary:
    """`earlier` loads the fleet that `before` was decided from."""
    moves = tuple(_moves(renamed(before, fleet).decisions, after, fleet, earlier, scope))
    if not any(cluster.spec.pools for cluster in fleet.clusters.values()):
        return PlanSummary(moves)
    then, now = earlier(), _allocation(fleet.clusters.values(), after, before, scope)
    names = {
        c.spec.renamed_from: name for name, c in fleet.clusters.items() if c.spec.renamed_from not in fleet.clusters
    }
    pairs = ((before.decisions.get(name), after.get(name)) for name in {*before.decisions, *after})
    touched = {t.cluster for old, new in pairs if old != new for each in (old, new) if each for t in each.targets}
    same = {name for name, each in then.clusters.items() if name not in touched and fleet.clusters.get(name) == each}
    others = [cluster for name, cluster in then.clusters.items() if name not in same]
    was = [*(pool for pool in now if pool.cluster in same), *_allocation(others, before.decisions, before, scope)]
    was.sort(key=lambda pool: pool.cluster)
    return PlanSummary(moves, [replace(p, cluster=names.get(p.cluster, p.cluster)) for p in was], now)


def with_reasons(later: PlanSummary, earlier: PlanSummary) -> PlanSummary:
    """The later summary with the earlier one's reasons for leaving, as a deleted target no longer has its reason."""
    known = {move.intent: move.leaves for move in earlier.moves}
    moves = [
        replace(m, leaves={c: known.get(m.intent, {}).get(c, why) for c, why in m.leaves.items()}) for m in later.moves
    ]
    return replace(later, moves=moves)


def _moves(
    before: Mapping[str, Decision],
    after: Mapping[str, Decision],
    fleet: Fleet,
    earlier: Callable[[], Fleet],
    scope: Scope,
) -> Iterator[Move]:
    def by_cluster(targets: Iterable[Target]) -> dict[str, Target]:
        return {t.cluster: t if t.scheduled is None else t.replace(size=t.current_size) for t in targets}

    for name in sorted(name for name in {*before, *after} if scope.has(intent=name)):
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        was, now = by_cluster(old.ending if old else ()), by_cluster(new.ending if new else ())
        retiring = by_cluster(new.targets if new else ())
        gone = {c: "it had not started there" if c in fleet.clusters else "the cluster is gone" for c in was}
        leaves = {c: retiring[c].reason if c in retiring else gone[c] for c in was if c not in now}
        joins = {c: target.reason for c, target in now.items() if c not in was}
        resizes = {
            c: (was[c].size, target.size)
            for c, target in now.items()
            if c in was and not was[c].size.is_like(_as_sized(target, was[c]))
        }
        if any(scope.has(cluster=cluster) for cluster in (*leaves, *joins, *resizes)):
            is_edited = old is None or earlier().intents.get(name) != fleet.intents.get(name)
            yield Move(name, (new or before[name]).file, leaves, joins, resizes, is_edited)


def _as_sized(target: Target, before: Target) -> Size:
    """The size to compare. Getting a pool is not a resize for a target that was charged to none."""
    return target.size if before.demand else target.size.replace(pool=before.size.pool, pools=before.size.pools)


def _allocation(
    clusters: Iterable[Cluster], decisions: Mapping[str, Decision], state: State, scope: Scope
) -> list[PoolAllocation]:
    shown = {cluster.name: cluster for cluster in clusters if scope.has(cluster=cluster.name)}
    targets = (
        t for each in decisions.values() for t in each.targets if t.cluster in shown and t.phase != Phase.RETIRING
    )
    return allocate(shown.values(), targets, state)
