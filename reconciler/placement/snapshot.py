"""Placement in progress: the resources charged and the groups' occupancy, as intents are added and removed."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from reconciler.model.problems import Refusal
from reconciler.placement.filters import FilterCache
from reconciler.placement.groups import GroupConstraint, Occupancy
from reconciler.placement.inventory import NO_CHARGE, Charge, Inventory, Ledger
from reconciler.placement.packing.cluster import ClusterNodes
from reconciler.placement.pick import Pick, Recorded
from reconciler.placement.request import Occupant, PlacementRequest, staying
from reconciler.placement.subject import Layout, Subject
from reconciler.placement.units import Units

if TYPE_CHECKING:
    from reconciler.placement.ranking import Ranker


_UNSCALED: Mapping[str, int] = {}


class FleetSnapshot:
    def __init__(self, request: PlacementRequest, anchors: Collection[tuple[str, str]]) -> None:
        """`anchors` are the (intent, cluster) of targets that a drain is to leave alone."""
        self.inventory = Inventory(request.clusters, request.facts)
        self.ledger, self.filter_cache, self.units = Ledger(), FilterCache(self.inventory), Units(self.inventory)
        self.groups = [Occupancy(g) for g in sorted(request.groups, key=lambda g: g.name) if g.spec.binds_clusters]
        self.nodes = {
            name: ClusterNodes(cluster, request.facts.get(name), cache(partial(self._brought, name)))
            for name, cluster in self.inventory.clusters.items()
        }
        self.has_facts = any(nodes.is_observed for nodes in self.nodes.values())
        self.has_measured = any(cluster.spec.measured for cluster in request.clusters)
        self.scaled: Charge = Counter()
        self.overfull: set[str] = set()
        """The clusters with a pool that has less room than what runs on it."""
        self.crowded_out: set[tuple[str, str]] = set()
        self.anchors = frozenset(anchors)
        intents = sorted(request.intents, key=lambda intent: (-intent.priority, intent.name))
        self.subjects = [Subject(intent, self) for intent in intents]
        for occupant in request.occupants:
            self._seat(occupant)
        for subject in self.subjects:
            self.ledger.add(*subject.recorded.values())
            self._settle(subject.name, subject.records)
            self._add_scaled(subject.records.values())
        self._find_crowded_out(request)

    @cached_property
    def ranker(self) -> "Ranker":
        from reconciler.placement.ranking import Ranker

        return Ranker(self.inventory, self.ledger, self.units)

    def constraints(self, labels: Mapping[str, str], *, is_divided: bool) -> list[GroupConstraint]:
        if not self.groups:
            return []
        binding = (group for group in self.groups if group.has(labels) or group.keeps_out(labels))
        return [GroupConstraint(group, group.has(labels), is_divided and group.rule == "quorum") for group in binding]

    def put(self, subject: Subject, layout: Layout | None) -> None:
        """Replaces an intent's layout. With None, only its recorded targets stay charged."""
        for sign, which in ((-1, subject.layout), (1, layout)):
            lingers = which is not None and subject.lingers(which)
            for name, pick in which.picks.items() if which else ():
                recorded = subject.recorded.get(name, NO_CHARGE)
                self.ledger.add(pick.charge | recorded if lingers else pick.charge, sign=sign)
                if recorded:
                    self.ledger.add(recorded, sign=-sign)
        before, subject.layout = subject.layout, layout
        if before or subject.records:
            self._settle(subject.name, {**dict.fromkeys(before.picks if before else ()), **subject.records})
        picks = layout.picks if layout else {}
        if layout and subject.lingers(layout):  # Larger pods keep their nodes until they have really gone.
            picks = {name: pick for name, pick in picks.items() if not subject.shrinks_to(pick)}
        if records := subject.records:
            picks = {
                name: pick for name, pick in picks.items() if name not in records or not records[name].is_kept_by(pick)
            }
        self._settle(subject.name, picks)
        self.count(subject, subject.votes(layout) if subject.constraints else {})

    def count(self, subject: Subject, shares: Mapping[str, int | None]) -> None:
        """Have the groups count an intent on these clusters."""
        for constraint in subject.constraints:
            for sign, each in ((-1, subject.counted_on), (1, shares)):
                constraint.count(subject.name, ((subject.cluster(name), each[name]) for name in each), sign)
        subject.counted_on = shares

    def without(self, subject: Subject) -> AbstractContextManager[None]:
        """Temporarily removes the intent's own charges, pods and group votes, so that it can choose again."""
        return self._taken_up(subject) if subject.layout or subject.records or subject.counted_on else nullcontext()

    @contextmanager
    def _taken_up(self, subject: Subject) -> Iterator[None]:
        layout, counted_on = subject.layout, subject.counted_on
        self.put(subject, None)
        self.ledger.add(*subject.recorded.values(), sign=-1)
        self._settle(subject.name, dict.fromkeys(subject.records))
        try:
            yield
        finally:
            self.ledger.add(*subject.recorded.values())
            self.put(subject, layout)
            self.count(subject, counted_on)

    @contextmanager
    def ignoring_facts(self) -> Iterator[None]:
        observed = [nodes for nodes in self.nodes.values() if nodes.is_observed]
        for nodes in observed:
            nodes.is_observed = False
        yield
        for nodes in observed:
            nodes.is_observed = True

    def _settle(self, intent: str, residents: Mapping[str, Pick | Recorded | None]) -> None:
        for name, resident in residents.items():
            if name in self.nodes:
                self.nodes[name].residents.seat(intent, resident)

    def _add_scaled(self, records: Iterable[Recorded]) -> None:
        for record in records:
            if record.scaled:
                self.scaled.update(record.added)

    def _brought(self, cluster: str) -> set[str]:
        """The `Option.brings` of all intents that are on a cluster, or may yet be placed there."""
        found: set[str] = set()
        for subject in self.subjects:
            with suppress(Refusal):
                if cluster in subject.layout.picks if subject.layout else subject.allows(cluster):
                    found |= subject.options(cluster)[0].brings
        return found

    def _seat(self, occupant: Occupant) -> None:
        clusters = self.inventory.clusters
        for target in (target for target in occupant.targets if target.cluster in clusters):
            record = Recorded(target, occupant.scaled.get(target.cluster, _UNSCALED), self.inventory, occupant.options)
            self.ledger.add(record.charge)
            self.nodes[target.cluster].residents.seat(occupant.name, record)
            self._add_scaled([record] if record.scaled else ())
        for constraint in self.constraints(occupant.labels, is_divided=occupant.is_divided):
            there = [
                (clusters[name], t.size.share) for name, t in staying(occupant.targets).items() if name in clusters
            ]
            constraint.count(occupant.name, there, 1)
            constraint.occupancy.expected += sum(constraint.votes(share) for _, share in there) * constraint.is_member

    def _find_crowded_out(self, request: PlacementRequest) -> None:
        """Finds the targets that lose their place because a pool has shrunk below what runs on it.

        Targets that cannot move keep their places first, and then those with higher priority. Retiring targets do not
        count. Nor does what autoscalers add, as that would move running targets.
        """
        over = {key for key, used in self.ledger.used.items() if used > key[0].limit(key[1])}
        if not over:
            return
        self.overfull = {pool.cluster.name for pool, _ in over}
        kept: Charge = Counter()
        for occupant in request.occupants:
            for target in staying(occupant.targets).values():
                kept.update(self.inventory.agreed(target))

        concerned = [s for s in self.subjects if any(over & s.recorded[name].keys() for name in s.running)]
        for subject in sorted(concerned, key=lambda subject: subject.could_go):
            for name in subject.running:
                charge = self.inventory.agreed(subject.running[name])
                if any(kept[key] + charge[key] > key[0].limit(key[1]) for key in over & charge.keys()):
                    self.crowded_out.add((subject.name, name))
                else:
                    kept.update(charge)
