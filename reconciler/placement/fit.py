"""Fitting an intent's workloads onto the pools of one cluster."""

import math
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter

from msgspec import Struct

from reconciler.model.k8s.demand import Demand, Option, PodSet, readable
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.spec.fields import MAX_COUNT
from reconciler.model.structs import replace
from reconciler.placement.inventory import NO_CHARGE, Charge, Ledger, NodePool
from reconciler.placement.packing.cluster import ClusterNodes
from reconciler.placement.pick import Pick, Recorded
from reconciler.placement.request import Pending, PodChange, Rejection

MAY_NOT_RUN = "may-not-run"
_POOL = itemgetter(0)


class Room(Struct, frozen=True):
    """One cluster's room, as one intent may use it."""

    ledger: Ledger
    pools: Sequence[NodePool]
    """The pools that pass the intent's filters."""
    every_pool: Sequence[NodePool]
    nodes: ClusterNodes
    running: Recorded | None
    kept: Charge
    """The intent's current charge on this cluster. It may keep that much even if a pool is over capacity."""

    def free(self, pool: NodePool, resource: str) -> float:
        return max(self.ledger.free(pool, resource), self.kept.get((pool, resource), 0))

    def fit(
        self,
        option: Option,
        level: int,
        first: Mapping[str, NodePool],
        share: int | None = None,
        *,
        must_run: bool = False,
    ) -> Pick | Rejection:
        """Each workload tries its pool in `first`, then the others. With `must_run`, observed facts must agree too."""
        failed: dict[tuple[str, NodePool], Rejection] = {}
        while isinstance(pick := self._within_totals(option, level, first, share, failed), Pick):
            if pending := self.unpacked(pick):
                rejection = Rejection("capacity", _worded(pending, pick))
            elif must_run and not self.is_in_place(pick) and (pending := self._pending(pick)):
                rejection = Rejection(MAY_NOT_RUN, _worded(pending, pick))
            else:
                return pick
            if pending.workload not in pick.pools:
                return rejection
            failed[pending.workload, pick.pools[pending.workload]] = rejection
        return next(iter(failed.values()), pick)

    def change(self, pick: Pick) -> PodChange:
        if self.running is None:
            return PodChange.GROWN
        if not (before := self.running.target.pods):
            was = self.running.inventory.recorded(self.running.target)
            return PodChange.GROWN if pick.decided - was else PodChange.NONE
        former = self.running.target.former_pods
        if pick.pods == before or (pick.pods == former and self.running.is_behind):
            return PodChange.NONE
        if _outgrows(pick.pods, before) and _outgrows(pick.pods, former):
            return PodChange.GROWN
        templates = {each.demand.workload: each.demand.template for each in self.running.live}
        is_replaced = any(templates.get(pods.workload) != pods.template for pods in pick.pods if pods.count)
        return PodChange.REPLACED if is_replaced or self.running.target.may_not_run else PodChange.NONE

    def is_in_place(self, pick: Pick) -> bool:
        """Whether the target already runs at this flavor and on these pools. If so, no observed fact can move it."""
        if self.running is None:
            return False
        ours, theirs = pick.size, self.running.target.size
        return (ours.flavor, ours.pool, ours.pools) == (theirs.flavor, theirs.pool, theirs.pools)

    def unpacked(self, pick: Pick) -> Pending | None:
        """Why the pick's new pods do not fit on the inventory's declared nodes, or None if they do."""
        if self.running is None or (self.change(pick) is PodChange.GROWN and not self._fits_where_it_is(pick)):
            for pool in self._tight(pick):
                if found := self.nodes.declared(pool).pending(pick.workloads):
                    return replace(found, reason=f"in pool {pool.name}, {found.reason}")
        return None

    def _fits_where_it_is(self, pick: Pick) -> bool:
        """Whether the pick's pods, even if more numerous, request no more in total and are no harder to schedule."""
        had = {pods.workload: pods for pods in self.running.target.pods} if self.running else {}
        is_easy = all(pods.workload in had and not pods.is_harder_than(had[pods.workload]) for pods in pick.pods)
        is_apart = any(pods.scheduling.host_ports or pods.scheduling.anti_affinity for pods in pick.pods)
        return is_easy and all(resource == "pods" and not is_apart for _, resource in pick.charge - self.kept)

    def may_not_run(self, pick: Pick) -> str | None:
        """Why the cluster's facts predict that some of the pick's new pods will not run, or None."""
        return _worded(pending, pick) if (pending := self._pending(pick)) else None

    def _pending(self, pick: Pick) -> Pending | None:
        if not self.nodes.is_observed or self.change(pick) is PodChange.NONE:
            return None
        if missing := self.nodes.missing_kinds(pick.option):
            return Pending("", missing)
        before = self.running.live if self.running else ()
        return self.nodes.observed.pending(pick.workloads, before, pick.option.brings)

    def _tight(self, pick: Pick) -> list[NodePool]:
        """The pools so full that totals do not prove a fit, so pods must be packed onto nodes."""
        charge, used, tight = pick.charge, self.ledger.used, []
        for pool in dict.fromkeys(map(_POOL, charge)):
            if not self.nodes.surely_fit(pool, pick.workloads, used, charge):
                tight.append(pool)
        return tight

    def _within_totals(
        self,
        option: Option,
        level: int,
        first: Mapping[str, NodePool],
        share: int | None,
        failed: Collection[tuple[str, NodePool]],
    ) -> Pick | Rejection:
        daemons = self.daemons(option)
        if isinstance(daemons, Rejection):
            return daemons
        if daemons and (reason := self._shortfall(daemons, NO_CHARGE)):
            return Rejection("capacity", reason)
        taken = dict(daemons)
        chosen: dict[str, NodePool] = {}
        for demand in option.demands:
            if demand.on_every_node:
                continue
            pods, reasons = demand.count(share if demand is option.demands[0] else None), []
            for pool in self.pools if len(self.pools) == 1 else self._in_order(demand, first, chosen):
                if (demand.name, pool) in failed:
                    continue
                need = pool.charge(demand, pods)
                if not (reason := self._cannot_run(pool, demand) or self._shortfall(need, taken)):
                    chosen[demand.name] = pool
                    taken |= {key: taken.get(key, 0) + amount for key, amount in need.items()} if taken else need
                    break
                reasons.append(reason)
            else:
                return Rejection("capacity", "; ".join(reasons))
        return Pick(self.pools[0].cluster_name, option, level, chosen, daemons, share)

    def _cannot_run(self, pool: NodePool, demand: Demand) -> str | None:
        if self.running and not self.running.target.size.pools_custom_kinds:
            # A custom workload that ran here before its kind was known stays, whatever the declared nodes allow.
            is_same = demand.recorded(pool.name, demand.pods) in self.running.target.pods
            if is_same and ObjectId.parse(demand.workload).type.is_custom:
                return None
        return pool.cannot_run(demand, runs_here=self.running is not None)

    def could_hold(self, pool: NodePool, demand: Demand, pods: int | None = None) -> bool:
        """Whether a pool has room for this one workload."""
        needs = (demand.count(pods) * amount <= self.free(pool, r) for r, amount in demand.requests.items())
        return not self._cannot_run(pool, demand) and all(needs)

    def might_fit(self, option: Option, share: int | None) -> bool:
        """Whether each workload fits some pool by itself. They may not all fit together."""
        return all(
            demand.on_every_node or any(self.could_hold(pool, demand, None if index else share) for pool in self.pools)
            for index, demand in enumerate(option.demands)
        )

    def most(self, pick: Pick, freed: Charge | None = None) -> int:
        """How many replicas of a divided pick's main workload the pool's totals have room for, with any `freed`."""
        main, charge = pick.option.demands[0], pick.charge
        pool = pick.pools[main.name]
        free = {r: self.ledger.free(pool, r) + freed[pool, r] if freed else self.free(pool, r) for r in main.requests}
        spare = [(free[r] - charge[pool, r], amount) for r, amount in main.requests.items() if amount]
        more = min((int(left) // amount for left, amount in spare if left != math.inf), default=MAX_COUNT)
        return min(int((main.count(pick.share) + more) / main.growth), MAX_COUNT)

    def most_packed(self, pick: Pick, wanted: int) -> int:
        """How many of `wanted` replicas fit on the declared nodes. Running replicas always count as fitting."""
        pool, running = pick.pools[pick.option.demands[0].name], self.share(pick)
        if running >= wanted or pool not in self._tight(replace(pick, share=wanted)):
            return wanted
        main = pick.option.demands[0]
        least = max(int(self.nodes.declared(pool).most(pick.workloads, main.count(wanted)) / main.growth), running, 1)
        least = min(least, wanted)
        # More may fit if the pool's existing pods are repacked too.
        tries = range(least + 1, wanted + 1)
        if not tries or self.unpacked(replace(pick, share=least + 1)):
            return least
        return least + bisect_left(tries, True, key=lambda share: bool(self.unpacked(replace(pick, share=share))))

    def most_running(self, pick: Pick, wanted: int) -> int:
        """How many replicas fit on the observed nodes. Above `wanted`, the number is an estimate."""
        if not self.nodes.is_observed:
            return self.most(pick)
        if self.nodes.missing_kinds(pick.option):
            return 0
        before = self.running.live if self.running else ()
        main, brings = pick.option.demands[0], pick.option.brings
        pods = self.nodes.observed.most(pick.workloads, before, brings, main.count(self.most(pick)), main.count(wanted))
        return int(pods / main.growth)

    def share(self, pick: Pick) -> int:
        """How many of the replicas running here the pick leaves unchanged."""
        share = self.running.target.size.share if self.running and self.is_in_place(pick) else 0
        return 0 if self.change(replace(pick, share=share)) is PodChange.GROWN else share

    def daemons(self, option: Option) -> Charge | Rejection:
        """A DaemonSet's pod is charged to every node that its own nodeSelector allows."""
        charge = NO_CHARGE
        for demand in option.demands:
            for pool in self.every_pool if demand.on_every_node else ():
                if pool.is_selected_by(demand):
                    if reason := self._cannot_run(pool, demand):
                        return Rejection("capacity", reason)
                    (charge := charge.copy()).update(pool.charge(demand, pool.spec.nodes if pool.spec else 1))
        return charge

    def _in_order(
        self, demand: Demand, first: Mapping[str, NodePool], chosen: Mapping[str, NodePool]
    ) -> list[NodePool]:
        own, lead = first.get(demand.name), next(iter(chosen.values()), None)
        return sorted(self.pools, key=lambda pool: (pool is not own, pool.is_special(demand), pool is not lead))

    def _shortfall(
        self, need: Mapping[tuple[NodePool, str], int], taken: Mapping[tuple[NodePool, str], int]
    ) -> str | None:
        used = self.ledger.used
        for key, amount in need.items():
            (pool, resource), own = key, taken.get(key, 0)
            if amount + own + used.get(key, 0) > pool.limits[resource] and amount > (
                free := self.free(pool, resource) - own
            ):
                has, needs = readable(resource, int(free)), readable(resource, amount)
                return f"pool {pool.name} has {has} {resource} free, needs {needs}"
        return None


def _worded(pending: Pending, pick: Pick) -> str:
    return f"{pending.workload}: {pending.reason}" if pending.workload and len(pick.workloads) > 1 else pending.reason


def _outgrows(pods: Sequence[PodSet], before: Sequence[PodSet]) -> bool:
    had = {each.workload: each for each in before}
    pairs = ((each, had.get(each.workload)) for each in pods if each.count)
    return any(old is None or new.count > old.count or new.is_harder_than(old) for new, old in pairs)
