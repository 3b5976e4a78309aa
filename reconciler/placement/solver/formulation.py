"""Some intents' placement as a mixed-integer program.

A *slot* is an intent on a cluster at a flavor. Each of its workloads takes one pool, and a divided one also
a number of replicas. Everything else in the snapshot is a constant.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import Struct, field

from reconciler.model.k8s.demand import Demand
from reconciler.model.structs import replace
from reconciler.placement.division import offer
from reconciler.placement.greedy import CROWDED, with_leavers
from reconciler.placement.groups import Occupancy
from reconciler.placement.inventory import NodePool
from reconciler.placement.pick import Pick
from reconciler.placement.request import Rejection
from reconciler.placement.selection import balances
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.solver.program import Program, Terms
from reconciler.placement.stickiness import keep
from reconciler.placement.subject import Layout, Subject

_LARGE = 5
"""A pod is large if a node holds fewer than this many of it."""
_NUDGES = 0.4
"""All the rewards for keeping a flavor or a running target add up to less than this, and an intent is worth 1."""

Worth = Callable[[Subject, Pick], float | None]
"""The reward for a pick. None rules it out."""


class _Slot(Struct):
    pick: Pick
    """Its pools are filled in from the solution, unless the slot has no choice of them."""
    used: int
    pools: dict[str, dict[NodePool, int]] = field(default_factory=dict)
    shares: list[int] = field(default_factory=list)


class _Part(Struct, eq=False):
    """One intent's variables."""

    subject: Subject
    placed: int
    slots: dict[str, list[_Slot]] = field(default_factory=dict)

    def on(self, clusters: Collection[str], sign: float = 1) -> list[tuple[int, float]]:
        return [(slot.used, sign) for name in clusters for slot in self.slots[name]]

    def votes(self, clusters: Collection[str], group: Occupancy) -> list[tuple[int, float]]:
        if not (self.subject.rules.divide and group.rule == "quorum"):
            return self.on(clusters)
        return [(share, 1) for name in clusters for slot in self.slots[name] for share in slot.shares]


class Formulation:
    """Clear the subjects' layouts in the snapshot first. `before` has those; subjects in `sure` must stay placed."""

    def __init__(
        self,
        snapshot: FleetSnapshot,
        before: Mapping[Subject, Layout | None],
        sure: Collection[Subject],
        region: Collection[str],
        worth: Worth | None = None,
    ) -> None:
        self.program, self._worth = Program(), worth
        self._pods: dict[NodePool, list[tuple[int, Demand, int]]] = defaultdict(list)
        """The variables that put new pods in each pool, each with their demand and number."""
        self._snapshot, self._before, self._sure, self._region = snapshot, before, sure, region
        self._nudge = _NUDGES / sum(max(subject.wanted, 1) for subject in before)
        self._loads: dict[tuple[NodePool, str], list[tuple[int, int]]] = defaultdict(list)
        self._parts = [self._part(subject) for subject in before]
        self._limit_capacity()
        self._limit_large_pods()
        for group in snapshot.groups:
            self._bind(group)

    def layouts(self, values: Sequence[int]) -> Iterator[tuple[Subject, Layout | None]]:
        for part in self._parts:
            subject = part.subject
            picks = {
                name: replace(
                    slot.pick,
                    pools={w: pool for w, each in slot.pools.items() for pool, v in each.items() if values[v]}
                    or slot.pick.pools,
                    share=sum(values[share] for share in slot.shares) if subject.rules.divide else None,
                    reason=slot.pick.reason or "leaves room for the other intents",
                )
                for name, slots in part.slots.items()
                for slot in slots
                if values[slot.used]
            }
            missed = [] if subject.is_whole else [name for name in subject.allowed if name not in picks]
            refused = with_leavers(subject, dict.fromkeys(missed, CROWDED))
            aim = "they cost less in all" if self._worth else "more of them fit"
            why = (f"chosen together with other intents, so that {aim}",)
            yield subject, Layout(picks, refused, why, self._region, is_crowded=True) if values[part.placed] else None

    def rule_out(self, values: Sequence[int], clusters: Collection[str]) -> None:
        """Excludes a solution whose new pods do not pack on these clusters, and any that adds more pods to them."""
        for name in clusters:
            terms = (term for pool in self._snapshot.inventory.pools_of[name] for term in self._pods[pool])
            if chosen := {variable: values[variable] for variable, _, _ in terms if values[variable]}:
                self.program.not_all(chosen)

    def _part(self, subject: Subject) -> _Part:
        program, before = self.program, self._before[subject]
        is_sure = not subject.is_whole or (before is not None and subject in self._sure)
        part = _Part(subject, program.variable(reward=subject.is_whole, lower=is_sure))
        had, stuck = before.picks if before else {}, subject.stuck_in(before)
        with self._snapshot.without(subject):
            for name in subject.allowed:
                if name not in stuck and (name in self._region or name in had or name in subject.running):
                    part.slots[name] = [] if subject.group_refusal(name, ()) else list(self._slots(subject, name, had))
        kept = [name for name in subject.running if part.slots.get(name)]
        grows = subject.rules.divide and subject.total > sum(subject.shares.values())
        # A running target may have to go for a spread or a group, but not for a division that only grows.
        is_free = len(kept) > subject.wanted or ((subject.rules.spread or subject.constraints) and not grows)
        for name, slots in part.slots.items():
            for slot in slots if self._worth else ():
                program.suggest(slot.used, name in had)
            program.require([*part.on([name]), (part.placed, -1)], most=0)
            must_stay = name in kept and (name in had or not is_free)
            if must_stay or (name in had and not subject.is_whole and subject in self._sure):
                program.equate([*part.on([name]), (part.placed, -1)])
        if subject.is_whole and (subject.rules.count or not subject.rules.divide):
            program.equate([*part.on(part.slots), (part.placed, -subject.wanted)])
        if subject.rules.divide:
            self._divide(part)
        self._spread(part)
        return part

    def _slots(self, subject: Subject, name: str, had: Mapping[str, Pick]) -> Iterator[_Slot]:
        one = 1 if subject.rules.divide else None
        if name in subject.running or name not in self._region:
            pick = replace(had[name], share=one) if name in had else keep(subject, name, share=one)
            if isinstance(pick, Pick) and (slot := self._slot(subject, pick, choices=None)):
                yield slot
            return
        room = subject.room(name)
        for level, option in enumerate(subject.options(name)):
            daemons = room.daemons(option)
            choices = {
                demand.name: [pool for pool in room.pools if room.could_hold(pool, demand, one if index == 0 else None)]
                for index, demand in enumerate(option.demands)
                if not demand.on_every_node
            }
            if not isinstance(daemons, Rejection) and all(choices.values()):
                pick = Pick(name, option, level, {w: pools[0] for w, pools in choices.items()}, daemons, one)
                if slot := self._slot(subject, pick, choices):
                    yield slot

    def _slot(self, subject: Subject, pick: Pick, choices: Mapping[str, list[NodePool]] | None) -> _Slot | None:
        program, divide = self.program, subject.rules.divide
        choices = choices or {workload: [pool] for workload, pool in pick.pools.items()}
        main = pick.option.demands[0] if divide else None
        # The other workloads may still take other pools, so a pool's room is computed for the main workload alone.
        alone = [replace(pick, pools={main.name: pool}) for pool in choices[main.name]] if main else []
        bids = {each.pools[main.name]: bid.bidder for each in alone if main and (bid := offer(subject, each))}
        if main and not bids:
            return None
        rewards: dict[NodePool, float] = {}
        if self._worth and (lead := next(iter(choices), None)):
            found = {
                pool: self._worth(subject, replace(pick, pools={**pick.pools, lead: pool})) for pool in choices[lead]
            }
            if not (rewards := {pool: worth for pool, worth in found.items() if worth is not None}):
                return None
            choices = {**choices, lead: list(rewards)}
        nudge = 1 if pick.cluster in subject.running else 0.5 / (pick.level + 1)
        slot = _Slot(pick, program.variable(reward=(not subject.is_whole) + nudge * self._nudge))
        self._charge(slot.used, pick.daemons)
        self._charge(slot.used, subject.recorded.get(pick.cluster, Counter()), -1)
        for demand in (demand for demand in pick.option.demands if not demand.on_every_node):
            pools = list(bids) if demand is main else choices[demand.name]
            variables = {pool: slot.used if len(pools) == 1 else program.variable() for pool in pools}
            slot.pools[demand.name] = variables
            if len(pools) > 1:
                program.equate([*((variable, 1) for variable in variables.values()), (slot.used, -1)])
            for pool, variable in variables.items():
                program.reward(variable, rewards.pop(pool, 0))
                is_new = pick.cluster not in subject.records
                if demand is not main:
                    self._charge(variable, pool.charge(demand, demand.count()))
                    self._pods[pool] += [(variable, demand, demand.count())] * is_new
                    continue
                cap = min(bids[pool].cap, subject.total)
                keeps = subject.total >= sum(subject.shares.values())
                slot.shares.append(share := program.variable(upper=cap))
                program.require([(share, 1), (variable, -max(min(bids[pool].current, cap) * keeps, 1))], least=0)
                program.require([(share, 1), (variable, -cap)], most=0)
                self._charge(share, pool.charge(demand, 1))
                self._pods[pool] += [(share, demand, 1)] * is_new
        return slot

    def _charge(self, variable: int, charge: Mapping[tuple[NodePool, str], int], times: int = 1) -> None:
        for key, amount in charge.items():
            if amount * times:
                self._loads[key].append((variable, amount * times))

    def _divide(self, part: _Part) -> None:
        program, subject = self.program, part.subject
        slots = [slot for found in part.slots.values() for slot in found]
        program.equate([*((share, 1) for slot in slots for share in slot.shares), (part.placed, -subject.total)])
        levels = [program.variable() for _ in range(max((slot.pick.level for slot in slots), default=0) + 1)]
        program.require(((level, 1) for level in levels), most=1)
        for slot in slots:
            is_last = slot.pick.level == len(subject.options(slot.pick.cluster)) - 1
            allowing = levels[slot.pick.level : None if is_last else slot.pick.level + 1]
            program.require([(slot.used, 1), *((level, -1) for level in allowing)], most=0)

    def _spread(self, part: _Part) -> None:
        for balance in balances(part.subject):
            domains: dict[str, list[str]] = defaultdict(list)
            for name in part.slots:
                domains[part.subject.cluster(name).labels[balance.key]].append(name)
            least = self.program.variable(upper=len(part.slots) if len(domains) >= balance.domains else 0)
            for names in domains.values():
                self.program.require([*part.on(names), (least, -1)], least=0, most=balance.max_skew)

    def _limit_capacity(self) -> None:
        for (pool, resource), terms in self._loads.items():
            if (free := self._snapshot.ledger.free(pool, resource)) != math.inf:
                # Small whole numbers keep the solver's tolerances from mattering.
                unit = math.gcd(*(amount for _, amount in terms))
                room = max(int(free), 0) // unit
                scale = max(max(abs(amount) for _, amount in terms) // unit / 10**6, 1)
                self.program.require(((v, amount // unit / scale) for v, amount in terms), most=room / scale)

    def _limit_large_pods(self) -> None:
        """Totals overstate capacity: two 5-core nodes hold only two 3-core pods. Packing still checks the solution."""
        for pool, terms in self._pods.items():
            if not (pool.packs and pool.spec and pool.spec.nodes > 1):
                continue
            there = [each for each in self._snapshot.nodes[pool.cluster.name].residents if each.pool is pool.spec]
            new = [(variable, demand.requests, pods) for variable, demand, pods in terms if not demand.is_reserve]
            for r, size in pool.node.items():
                for unit in {
                    amounts[r] for _, amounts, _ in new if amounts.get(r, 0) * _LARGE > size and size % amounts[r]
                }:
                    taken = sum(each.demand.requests.get(r, 0) // unit * each.count for each in there)
                    row = ((variable, amounts.get(r, 0) // unit * pods) for variable, amounts, pods in new)
                    self.program.require(row, most=max(size // unit * pool.spec.nodes - taken, 0))

    def _bind(self, group: Occupancy) -> None:
        program = self.program
        members: dict[str, dict[_Part, list[str]]] = defaultdict(lambda: defaultdict(list))
        outsiders: dict[str, dict[_Part, list[str]]] = defaultdict(lambda: defaultdict(list))
        joined = []
        for part in self._parts:
            for constraint in (constraint for constraint in part.subject.constraints if constraint.occupancy is group):
                joined += [part] * constraint.is_member
                for name in part.slots:
                    if domain := group.domain(part.subject.cluster(name)):
                        (members if constraint.is_member else outsiders)[domain][part].append(name)

        def each(side: Mapping[_Part, list[str]]) -> Iterator[Terms]:
            return (part.on([name]) for part, names in side.items() for name in names)

        for domain in sorted({*members, *(group.members if group.rule == "affinity" else ())}):
            inside = members[domain]
            if group.limit is not None:
                votes = (part.votes(names, group) for part, names in inside.items())
                program.require(chain(*votes), most=max(group.limit - group.load(domain), 0))
                continue
            taken = program.variable(lower=group.rule == "affinity" and domain in group.members)
            for terms in each(inside):
                program.require([*terms, (taken, -1)], most=0)
            for terms in each(outsiders[domain]):
                program.require([*terms, (taken, 1)], most=1)
            for part in joined if group.rule == "affinity" else ():
                program.require([*part.on(inside.get(part, ())), (taken, -1), (part.placed, -1)], least=-1)
