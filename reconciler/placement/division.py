"""`divide`: an intent's replicas shared out over clusters."""

from collections.abc import Collection, Iterator
from functools import cache

from msgspec import Struct

from reconciler.model.problems import counted, listing
from reconciler.model.spec.fields import MAX_COUNT
from reconciler.model.structs import replace
from reconciler.placement.greedy import Candidates, Shortfall
from reconciler.placement.inventory import NodePool
from reconciler.placement.pick import Pick
from reconciler.placement.selection import breach, select
from reconciler.placement.stickiness import keep, levels_to_try, running_pools
from reconciler.placement.subject import Layout, Subject
from reconciler.placement.webster import Bidder, Filler, divide, packed, proportionally

_Ranked = dict[str, dict[int, list[tuple[NodePool, int]]]]
"""By cluster and flavor: its pools with their entries in the ranking, the best first."""


class Offer(Struct, frozen=True):
    pick: Pick
    room: int
    bidder: Bidder


def offer(subject: Subject, pick: Pick, *, must_run: bool = False) -> Offer | None:
    """How many of the divided replicas a cluster can take, given a pick of one replica there."""
    assert subject.rules.divide is not None
    weight, room = subject.rules.divide.weight_of(subject.cluster(pick.cluster)), subject.room(pick.cluster)
    current = 0 if subject.rebalances else subject.shares.get(pick.cluster, 0)
    ceiling = MAX_COUNT if weight.max is None else weight.max
    cap = min(most := room.most(pick), ceiling, MAX_COUNT if weight.weight else max(weight.min, current))
    if (packed := room.most_packed(pick, wanted := min(cap, subject.total))) < wanted:
        cap = packed
    # Facts must not move replicas: neither through a rebalance's proportions, nor later to make up a minimum.
    if subject.rebalances and subject.running:
        most = max(room.most(pick, subject.scaled_by_others), 1)
    if must_run:
        running = room.most_running(pick, wanted)
        if _sheds_pending(subject):
            cap = min(cap, current)
            current = min(current, running) if cap and subject.running[pick.cluster].has_pending_pods else current
        else:
            cap = min(cap, max(running, room.share(pick), weight.min))
        most = most if subject.rebalances else max(running, 1)
    return Offer(pick, most, Bidder(weight.weight, cap, weight.min, current)) if cap > 0 else None


def divided_layout(subject: Subject, only: Collection[str] | None = None) -> Layout | Shortfall:
    """Divides by the clusters' observed capacity or, if that is too little, by the inventory's declared capacity."""
    if subject.total == 0:
        return _at_zero(Candidates(subject, only))
    found = _divided(Candidates(subject, only), must_run=True) if subject.has_facts else None
    if not isinstance(found, Layout) or _disturbs(subject, found, None):
        plain = _divided(Candidates(subject, only), must_run=False)
        if not (isinstance(found, Layout) and isinstance(plain, Layout)) or _disturbs(subject, found, plain):
            found = plain
    return replace(found, avoided=subject.allowed) if isinstance(found, Layout) else found


def _disturbs(subject: Subject, steered: Layout, plain: Layout | None) -> bool:
    """Whether the facts-based layout removes or restarts running replicas that the inventory-based one does not."""
    for name, target in subject.running.items():
        pick, other = steered.picks.get(name), plain.picks.get(name) if plain else None
        kept = min(target.size.share, (other and other.share) or 0) if plain else target.size.share
        if ((pick and pick.share) or 0) < kept and not _sheds_pending(subject):
            return True
        is_resized = pick and not subject.room(name).is_in_place(pick)
        if pick and is_resized and not (other and (pick.level, pick.pools) == (other.level, other.pools)):
            return True
    return False


def _sheds_pending(subject: Subject) -> bool:
    """Whether the intent is scaling down while it has pending replicas. Those are removed first, and nothing moves."""
    is_smaller = subject.total < sum(subject.shares.values()) and all(map(subject.allows, subject.running))
    return is_smaller and not subject.rebalances and any(target.has_pending_pods for target in subject.running.values())


def _divided(candidates: Candidates, *, must_run: bool) -> Layout | Shortfall:
    subject, total = candidates.subject, candidates.subject.total
    pools: _Ranked = {name: {} for name in candidates.running()}
    for pool, level, entry in candidates.ranking:
        if candidates.includes(pool.cluster.name):
            pools.setdefault(pool.cluster.name, {}).setdefault(level, []).append((pool, entry))
    levels = [level for name in candidates.running()[:1] for level in levels_to_try(subject, name)[0]]
    levels += sorted({level for found in pools.values() for level in found})
    has_pools = any(len(subject.eligible.pools[name]) > 1 for name in pools)
    # An optional cluster must not be added to meet its minimum at the expense of a running target.
    kept = {name: subject.shares[name] for name in candidates.running() if subject.picks_clusters}
    kept = kept if sum(kept.values()) <= total else {}
    best: dict[str, int] = {}
    for level in dict.fromkeys(levels):  # Replicas are interchangeable only if all have one flavor.
        for roomiest in (False, True) if has_pools else (False,):
            division = _Division(candidates, pools, level, roomiest, must_run)
            found, lowers_none = None, False
            for shares in division.attempts():
                best = max(best, shares, key=lambda each: sum(each.values()))
                if sum(shares.values()) == total and _is_allowed(subject, shares):
                    lowers_none = all(shares.get(name, 0) >= share for name, share in kept.items())
                    found = shares if lowers_none else found or shares
                    if lowers_none:
                        break
            if found and not lowers_none and sum(kept.values()) < total and division.still_holds(kept):
                lowered = listing(name for name, share in kept.items() if found.get(name, 0) < share)
                summary = f"can grow to {total} replicas only by leaving {lowered}. To allow that, set rebalance: true"
                return Shortfall(summary, kept)
            if found:
                return candidates.layout({name: division.pick(name, share) for name, share in found.items()})
    if sum(best.values()) == total:
        broken = breach(subject, best) or f"it needs {counted(subject.wanted, 'cluster')} and {len(best)} will do"
        return Shortfall(f"cannot be divided: {broken}", best)
    held = ", ".join(f"{share} on {name}" for name, share in list(best.items())[:4]) + (", …" if len(best) > 4 else "")
    fits = f"its rules leave room for {sum(best.values())} ({held})" if best else "no cluster takes any"
    return Shortfall(f"needs {counted(total, 'replica')} and {fits}", best)


def _at_zero(candidates: Candidates) -> Layout | Shortfall:
    """With 0 replicas, the targets stay for their other objects. An intent with no target gets the best cluster."""
    subject = candidates.subject
    kept = ((name, keep(subject, name, share=0)) for name in subject.running if candidates.includes(name))
    picks = {name: pick for name, pick in kept if isinstance(pick, Pick)}
    for pool, level, entry in () if picks else candidates.ranking:
        if candidates.includes(name := pool.cluster.name) and (pick := candidates.fit(pool, level, share=0)):
            picks[name], candidates.entries[name] = pick, entry
            break
    return candidates.layout(picks) if picks else Shortfall("has 0 replicas, and no cluster takes its other objects")


def _is_allowed(subject: Subject, shares: Collection[str]) -> bool:
    return (subject.rules.count is None or len(shares) == subject.wanted) and not breach(subject, shares)


class _Division:
    """A division at one flavor. Each cluster's replicas go to its preferred pool, or else to its roomiest."""

    def __init__(self, candidates: Candidates, pools: _Ranked, level: int, roomiest: bool, must_run: bool) -> None:
        assert candidates.subject.rules.divide is not None
        self._candidates, self._subject, self._rule = candidates, candidates.subject, candidates.subject.rules.divide
        self._pools, self._level, self._roomiest, self._must_run = pools, level, roomiest, must_run
        self._offer = cache(self._make_offer)

    def pick(self, name: str, share: int) -> Pick:
        return replace(self._sure(name).pick, share=share)

    def still_holds(self, shares: dict[str, int]) -> bool:
        """Whether every running target could keep its share."""
        subject = self._subject
        fits = all((found := self._offer(name)) and found.bidder.cap >= share for name, share in shares.items())
        is_all = shares.keys() == subject.running.keys() and len(shares) <= subject.wanted
        return fits and is_all and not breach(subject, shares)

    def attempts(self) -> Iterator[dict[str, int]]:
        """Divisions to try, the most wanted first."""
        subject, rules = self._subject, self._subject.rules
        names, kept = list(self._pools), set(self._candidates.running())
        if not rules.prefer:
            weights = {name: self._rule.weight_of(subject.cluster(name)) for name in names}
            names.sort(key=lambda name: (name not in kept, not weights[name].min, -weights[name].weight))
        if rules.count is None:
            yield self._shares([n for n in names if not subject.group_refusal(n, ()) and self._offer(n)], floor=0)
            if not subject.picks_clusters:
                return
        for count in self._counts(names):
            yield self._shares(select(subject, filter(self._offer, names), count), floor=1)
        roomy = sorted(filter(self._offer, names), key=lambda name: (name not in kept, -self._sure(name).bidder.cap))
        for count in self._counts(names):
            yield self._shares(select(subject, roomy, count), floor=1)

    def _counts(self, names: list[str]) -> range:
        """The numbers of clusters to try. A new cluster must not take a replica from a running target."""
        subject = self._subject
        if subject.rules.count:
            return range(subject.wanted, subject.wanted + 1)
        bidders = (found.bidder for found in map(self._offer, names) if found)
        running = [min(bidder.current, bidder.cap) for bidder in bidders if bidder.current]
        most = min(len(running) + max(subject.total - sum(running), 0), subject.total)
        most = len(select(subject, filter(self._offer, names), most))
        return range(max(min(len(running), most), 1), most + 1) if self._rule.by == "pack" else range(most, 0, -1)

    def _shares(self, names: list[str], floor: int) -> dict[str, int]:
        by, offers = self._rule.by, [self._sure(name) for name in names]
        # A cluster whose capacity is not checked counts as much as the roomiest one that is.
        largest = max((each.room for each in offers if each.room < MAX_COUNT), default=1)
        weights = (each.bidder.weight * (min(each.room, largest) if by == "capacity" else 1) for each in offers)
        bidders = [replace(o.bidder, floor=floor, weight=weight) for o, weight in zip(offers, weights, strict=True)]
        return self._within_quorums(dict(zip(names, bidders, strict=True)), packed if by == "pack" else proportionally)

    def _within_quorums(self, bidders: dict[str, Bidder], fill: Filler) -> dict[str, int]:
        """Divides the replicas, capping any domain that exceeds a quorum's limit. The excess goes to other domains."""
        subject = self._subject
        for _ in range(len(bidders) * len(subject.constraints) + 1):
            shares = dict(zip(bidders, divide(subject.total, list(bidders.values()), fill), strict=True))
            if not (
                excess := next(filter(None, (c.excess(shares, subject.cluster) for c in subject.constraints)), None)
            ):
                break
            names, room = excess
            for name, cap in zip(names, divide(room, [bidders[name] for name in names], fill), strict=True):
                bidders[name] = replace(bidders[name], cap=cap)
        return {name: share for name, share in shares.items() if share}

    def _sure(self, name: str) -> Offer:
        found = self._offer(name)
        assert found is not None
        return found

    def _make_offer(self, name: str) -> Offer | None:
        subject, candidates = self._subject, self._candidates
        options = subject.options(name)
        level = min(self._level, len(options) - 1)
        offers = []
        if name in subject.running and not subject.rebalances:
            pick = subject.room(name).fit(options[level], level, running_pools(subject, name, level), share=1)
            offers += [offer(subject, pick, must_run=self._must_run)] if isinstance(pick, Pick) else []
        for pool, entry in self._pools[name].get(level, ()):
            if (self._roomiest or not any(offers)) and (found := candidates.fit(pool, level, share=1)):
                offers.append(offer(subject, found, must_run=self._must_run))
                if self._must_run and not any(offers) and (cause := subject.room(name).may_not_run(found)):
                    candidates.may_not_run.setdefault(name, cause)
                candidates.entries.setdefault(name, entry)
        return max(filter(None, offers), key=lambda each: each.bidder.cap, default=None)
