"""Minimizes the total cost of new intents that prefer low cost and compete for the cheap clusters.

Greedy placement gives the cheapest cluster's room to the intent that comes first, not to the one that saves most.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse

from reconciler.model.problems import Refusal
from reconciler.placement.pick import Pick
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.solver.rounds import FRUITLESS, MAX_CANDIDATES, MAX_CLUSTERS, count_may_not_run, rearrange
from reconciler.placement.subject import Subject

_SCALE = 10_000
"""A round's starting cost is scaled to this in the program, whose other rewards add up to less than 1."""
_GAP = 0.002
"""A fraction of the cost. The search stops this close to its bound, and a round that saves less is fruitless."""


def lower_costs(snapshot: FleetSnapshot, tier: Sequence[Subject], rounds: int) -> int:
    """`tier` has the intents of one priority. Returns how many rounds are left."""
    thrifty = [subject for subject in tier if _wants_only_cheap(subject)]
    seeds = deque(subject for subject in thrifty if subject.layout and subject.layout.is_crowded)
    numbered = {subject.name: (number, subject) for number, subject in enumerate(thrifty)}
    while seeds and rounds > 0:
        flexible, region = _neighbourhood(seeds.popleft(), snapshot, numbered)
        seeds = deque(filterfalse(set(flexible).__contains__, seeds))
        before = _cost(flexible)
        if len(flexible) > 1 and _might_save(snapshot, flexible, region):
            _solve(snapshot, flexible, region)
        is_cheaper = _cost(flexible) < before * (1 - _GAP)
        seeds += flexible[-1:] * is_cheaper  # Another round from this solution may save more.
        rounds -= 1 if is_cheaper else FRUITLESS
    return rounds


def _wants_only_cheap(subject: Subject) -> bool:
    rules, layout = subject.rules, subject.layout
    if not (layout and rules.count and rules.prefer) or subject.intent.targets or rules.divide:
        return False
    is_priced = all((lead := pick.lead) and lead.spec and lead.spec.price for pick in layout.picks.values())
    is_alike = len({pick.level for pick in layout.picks.values()}) == 1
    return is_priced and is_alike and all(rule.value.minimize == "cost" and rule.value.weight for rule in rules.prefer)


def _neighbourhood(
    seed: Subject, snapshot: FleetSnapshot, thrifty: Mapping[str, tuple[int, Subject]]
) -> tuple[list[Subject], set[str]]:
    """Expands from one intent: its cheapest clusters, the intents on those, their cheapest clusters, and so on."""
    flexible, region, reach, size = {seed: None}, set[str](), deque([seed]), 0
    while reach:
        subject = reach.popleft()
        for name in _cheapest_first(subject) if len(region) < MAX_CLUSTERS else ():
            if name not in region and len(region) < MAX_CLUSTERS:
                region.add(name)
                there = sorted(filter(None, map(thrifty.get, snapshot.nodes[name].residents.by_intent)))
                for other in (other for _, other in there if other not in flexible and size < MAX_CANDIDATES):
                    flexible[other], size = None, size + min(len(other.allowed), MAX_CLUSTERS)
                    reach.append(other)
    return list(flexible), region | {n for each in flexible if len(each.allowed) <= MAX_CLUSTERS for n in each.allowed}


def _cheapest_first(subject: Subject) -> list[str]:
    assert subject.layout is not None
    pick = next(iter(subject.layout.picks.values()))
    return sorted(subject.allowed, key=lambda name: min(map(pick.cost_at, subject.eligible.pools[name])))


def _might_save(snapshot: FleetSnapshot, flexible: Sequence[Subject], region: set[str]) -> bool:
    """Targets of one size save nothing by changing places, so they need a cheaper pool that has room."""
    picks = [pick for subject in flexible if subject.layout for pick in subject.layout.picks.values()]
    options = (option for each in flexible for name in region if each.allows(name) for option in each.options(name))
    with suppress(Refusal):
        sizes = {
            tuple([(d.size, d.count(), d.on_every_node) for d in each.demands])
            for each in (*options, *(pick.option for pick in picks))
        }
        (demand, *others), ledger = picks[0].option.demands, snapshot.ledger
        if len(sizes) == 1 and not (others or demand.on_every_node):
            dearest = max(pick.cost_at(pick.lead) for pick in picks if pick.lead)
            pools = (pool for name in region for pool in snapshot.inventory.pools_of[name])
            return any(
                all(amount <= ledger.free(*key) for key, amount in pool.charge(demand, demand.count()).items())
                for pool in pools
                if picks[0].cost_at(pool) < dearest
            )
    return True


def _solve(snapshot: FleetSnapshot, flexible: Sequence[Subject], region: set[str]) -> None:
    total = _cost(flexible)
    levels = {s: next(iter(s.layout.picks.values())).level for s in flexible if s.layout}
    at_risk = sum(count_may_not_run(snapshot, subject) for subject in flexible)

    def worth(subject: Subject, pick: Pick) -> float | None:
        is_priced = pick.lead and pick.lead.spec and pick.lead.spec.price
        if (
            pick.lead is None
            or not is_priced
            or pick.level != levels[subject]
            or subject.room(pick.cluster).may_not_run(pick)
        ):
            return None
        return -pick.cost_at(pick.lead) / total * _SCALE

    def merit(subjects: Sequence[Subject]) -> float:
        """No saving is worth a later flavor, or a pod that stays pending."""
        picks = ((s, pick) for s in subjects if s.layout for pick in s.layout.picks.values())
        is_worse = (
            any(pick.level > levels[s] for s, pick in picks)
            or sum(count_may_not_run(snapshot, s) for s in subjects) > at_risk
        )
        return -total if is_worse else -_cost(subjects)

    if total:
        with suppress(Refusal):
            rearrange(snapshot, flexible, flexible, region, gap=_GAP * _SCALE, merit=merit, worth=worth)


def _cost(subjects: Sequence[Subject]) -> float:
    picks = (pick for subject in subjects if subject.layout for pick in subject.layout.picks.values())
    return sum(pick.cost_at(pick.lead) for pick in picks if pick.lead)
