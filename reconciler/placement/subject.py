"""An intent while it is being placed: where it runs, where it may go, and its layout so far."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, reduce
from itertools import starmap
from operator import or_
from typing import TYPE_CHECKING

from msgspec import Struct, field

from reconciler.model.k8s.demand import Demand, Option
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.cluster import Cluster, Taint
from reconciler.model.structs import replace
from reconciler.placement.filters import Eligible
from reconciler.placement.fit import Room
from reconciler.placement.inventory import NO_CHARGE, Charge
from reconciler.placement.measured import Breach
from reconciler.placement.pick import Pick, Recorded
from reconciler.placement.request import IntentRequest, Rejection, staying

if TYPE_CHECKING:
    from reconciler.placement.ranking import Ranking
    from reconciler.placement.snapshot import FleetSnapshot


class Layout(Struct, frozen=True):
    """Where one intent goes."""

    picks: Mapping[str, Pick]
    refused: Mapping[str, Rejection] = field(default_factory=dict)
    """With `all`, the clusters that the intent matches but cannot run on."""
    why: tuple[str, ...] = ()
    avoided: Collection[str] = ()
    """Other clusters whose facts influenced the choice."""
    is_crowded: bool = False
    """Some cluster that it may use had no room for it."""
    is_kept: bool = False
    """This is the running layout, kept without trying any alternative."""


class Subject:
    """An intent that is being placed, with its working state in a FleetSnapshot."""

    def __init__(self, intent: IntentRequest, snapshot: "FleetSnapshot") -> None:
        self.intent, self.name, self.rules, self._snapshot = intent, intent.name, intent.rules, snapshot
        self.clusters, self.has_facts = snapshot.inventory.clusters, snapshot.has_facts
        self.running = staying(intent.targets)
        self.shares = {name: target.size.share for name, target in self.running.items()}
        self.records = {
            t.cluster: Recorded(
                t, intent.scaled.get(t.cluster, {}), snapshot.inventory, intent.options, t.cluster in intent.behind
            )
            for t in intent.targets
        }
        self.recorded = {name: each.charge for name, each in self.records.items()}
        self.constraints = snapshot.constraints(intent.labels, is_divided=self.rules.divide is not None)
        self.layout: Layout | None = None
        self.errors: tuple[Problem, ...] = ()
        self.counted_on: Mapping[str, int | None] = {}
        """The clusters that groups currently count the intent on, each with its share if it is divided."""
        self._options: dict[str, Sequence[Option]] = {}
        """By cluster. The empty name stands for all."""

    @cached_property
    def eligible(self) -> Eligible:
        return self._snapshot.filter_cache.eligible(
            self.rules, [constraint.occupancy.group for constraint in self.constraints if constraint.is_member]
        )

    @property
    def is_everywhere(self) -> bool:
        return self.rules.count is None and self.rules.divide is None

    @property
    def has_affinity(self) -> bool:
        return any(constraint.occupancy.rule == "affinity" for constraint in self.constraints)

    @property
    def is_whole(self) -> bool:
        """Whether the intent is placed on all its clusters or none. Otherwise each target is placed independently."""
        return not self.is_everywhere or bool(self.rules.spread) or self.has_affinity

    @property
    def picks_clusters(self) -> bool:
        """For a division: whether placement chooses among the clusters, instead of using all that are eligible."""
        is_grouped = any(constraint.occupancy.rule != "exclusivity" for constraint in self.constraints)
        return bool(self.rules.count or self.rules.spread or is_grouped)

    @property
    def could_go(self) -> bool:
        """Whether the intent could move elsewhere. If two cannot both stay, the one that could move gives way."""
        try:
            return not self.is_everywhere and len(self.allowed) > len(self.running) and self.is_movable
        except Refusal:
            return False

    @cached_property
    def is_movable(self) -> bool:
        if self.rules.movable is not None:
            return self.rules.movable
        clusters = [name for name in self.running if name in self.eligible.pools] or self.eligible.open[:1]
        return not any(self.intent.has_volumes(self.cluster(name)) for name in clusters)

    @property
    def rebalances(self) -> bool:
        """Whether to rebalance now. Never during a move, as the retiring targets would skew the scores."""
        is_at_rest = len(self.running) == len(self.intent.targets) and not self.intent.finished_on
        return self.rules.rebalance and is_at_rest and self.is_movable and not self._lacks_figures

    @cached_property
    def _lacks_figures(self) -> bool:
        """Whether the intent runs, and prefers a measured property that lacks data for part of its `for` window."""
        if not (self.running and self._snapshot.has_measured):
            return False
        keys = {key for rule in self.rules.prefer for key in rule.value.match or [rule.value.measure]}
        pools = (found[0] for found in self.eligible.pools.values())
        asked = ((pool, key) for pool in pools for key in pool.cluster.spec.measured if key in keys)
        return any(key not in pool.measured or not pool.measured[key].window for pool, key in asked)

    @cached_property
    def scaled_by_others(self) -> Charge:
        """What autoscalers have added to other intents. That fluctuates, so rebalancing ignores it."""
        return self._snapshot.scaled - sum((each.added for each in self.records.values()), Counter())

    @cached_property
    def allowed(self) -> list[str]:
        """The clusters that it may be on."""
        if not (self.eligible.tainted or self.intent.shunned):
            return self.eligible.open
        return [name for name in self.eligible.pools if not self.taint_on(name)]

    @cached_property
    def total(self) -> int:
        """The replicas to divide."""
        if not self.allowed:
            return 1
        option = self.options(self.allowed[0])[0]
        return option.demands[0].pods if option.replicas is None else option.replicas

    @property
    def wanted(self) -> int:
        """How many targets it should have; for a division with no count, at most."""
        count = self.rules.count or len(self.allowed)
        return min(count, self.total) if self.rules.divide else count

    def lingers(self, layout: Layout) -> bool:
        """Whether its targets keep the room that they have for a while. Shares shrink only after others have grown."""
        if self.intent.lingers or not (self.rules.divide and self.running):
            return self.intent.lingers
        is_taking_over = any(target.replaces for target in self.running.values())
        return is_taking_over or any(
            (pick.share or 0) > self.shares.get(name, 0) for name, pick in layout.picks.items()
        )

    def shrinks_to(self, pick: Pick) -> bool:
        had = self.recorded.get(pick.cluster, Counter())
        return bool(had - pick.charge and not pick.charge - had and self.records[pick.cluster].workloads)

    def stuck_in(self, layout: Layout | None) -> list[str]:
        """The clusters where it runs and cannot change."""
        return [name for name in layout.refused if name in self.running] if layout else []

    def votes(self, layout: Layout | None) -> dict[str, int | None]:
        stuck = {name: self.shares[name] for name in self.stuck_in(layout)}
        return {**{name: pick.share for name, pick in layout.picks.items()}, **stuck} if layout else {}

    @cached_property
    def scaled_on_arrival(self) -> dict[str, int]:
        """By workload, the autoscaled replicas of the targets that a new target would replace."""
        return dict(reduce(or_, (Counter(self.intent.scaled.get(name, {})) for name in self._replaced), Counter()))

    @cached_property
    def _replaced(self) -> list[str]:
        """The clusters that a new target may replace: those that must be left or else, unless it only adds one, any."""
        leaving = [name for name in self.running if not self.allows(name)]
        is_complete = len(self.running) >= (self.rules.count or len(self.allowed))
        return leaving or (list(self.running) if is_complete else [])

    def cluster(self, name: str) -> Cluster:
        return self.clusters[name]

    def is_known(self, name: str) -> bool:
        return name in self.clusters

    def allows(self, name: str) -> bool:
        eligible = self.eligible
        return name in eligible.pools and not ((eligible.tainted or self.intent.shunned) and self.taint_on(name))

    def taint_on(self, name: str) -> Taint | Breach | None:
        taints = self.eligible.tainted.get(name, [])
        if name in self.intent.shunned and (name not in self.running or self.is_movable):
            taints = [self.intent.shunned[name], *taints]
        if name in self.running:
            is_anchored = (self.name, name) in self._snapshot.anchors
            drains = not (self.is_everywhere or is_anchored or name in self.intent.finished_on)
            taints = [taint for taint in taints if drains and taint.effect == "NoExecute"]
            return next((taint for taint in taints if isinstance(taint, Taint) or self.is_movable), None)
        return next((taint for taint in taints if taint.effect != "PreferNoSchedule" or self._could_stay), None)

    @cached_property
    def _could_stay(self) -> bool:
        """Whether only a rebalance would move the intent to another cluster."""
        is_complete = not self.is_everywhere and len(self.running) >= (self.rules.count or 1)
        return self.rules.rebalance and is_complete and all(map(self.allows, self.running))

    def options(self, name: str) -> Sequence[Option]:
        if (options := self._options.get(name) or self._options.get("")) is None:
            options = self._options_on(name)
            self._options["" if self.intent.is_uniform() and not self.intent.scaled else name] = options
        return options

    def _options_on(self, name: str) -> Sequence[Option]:
        try:
            options = self.intent.options(self.cluster(name))
        except Refusal as refusal:
            raise Refusal(*(problem.about(cluster=name) for problem in refusal.problems)) from None
        for demand in [demand for option in options for demand in option.demands if demand.requires]:
            self._snapshot.units.check_tests(demand.requires, self.rules, self.rules.origin)
        if not self.intent.scaled:
            return options
        scaled = self.intent.scaled.get(name, {}) if name in self.running else self.scaled_on_arrival

        def as_scaled(index: int, demand: Demand) -> Demand:
            # An autoscaler from outside the intent does not move with it.
            if not (demand.workload in scaled and (demand.is_autoscaled or name in self.running)):
                return demand
            if index or not self.rules.divide or name in self.running:
                return replace(demand, scaled_to=scaled[demand.workload], is_autoscaled=True)
            ran = sum(self.intent.scaled.get(n, {}).get(demand.workload, self.shares[n]) for n in self._replaced)
            return replace(demand, growth=ran / (sum(self.shares[n] for n in self._replaced) or ran))

        return [replace(each, demands=tuple(starmap(as_scaled, enumerate(each.demands)))) for each in options]

    def room(self, name: str) -> Room:
        snapshot, running = self._snapshot, self.records[name] if name in self.running else None
        kept = self.recorded[name] if running and (self.name, name) not in snapshot.crowded_out else NO_CHARGE
        pools = self.eligible.pools[name], snapshot.inventory.pools_of[name]
        return Room(snapshot.ledger, *pools, snapshot.nodes[name], running, kept)

    def rank(self) -> "Ranking":
        pools = self.eligible.pools
        tainted = filter(self.taint_on, {*self.eligible.tainted, *self.intent.shunned})
        closed = [pool for name in tainted for pool in pools.get(name, ())]
        kept = [pool for name in self.running for pool in pools.get(name, ())]
        freed = self.scaled_by_others if self.rules.rebalance and self.running else None
        return self._snapshot.ranker.rank(self.intent, self.eligible, closed, kept, freed)

    def group_refusal(self, name: str, chosen: Collection[str]) -> Rejection | None:
        own = [self.cluster(other) for other in chosen] if self.constraints else []
        for constraint in self.constraints:
            if reason := constraint.refusal(self.cluster(name), own):
                return Rejection("group", reason)
        return None
