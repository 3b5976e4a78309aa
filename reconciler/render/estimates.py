"""Estimated topology, for the renders that come before placement.

Placement needs an intent's demand before it can choose clusters, so the demand must not depend on the topology.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, islice

from msgspec import Struct

from reconciler.model.fleet import Fleet
from reconciler.model.k8s.demand import Demand, Option
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.rules import rules_of
from reconciler.model.structs import replace
from reconciler.model.topology import Member, Members, Topology
from reconciler.model.values import Json, merge
from reconciler.render.topology import View, described


class Estimates(Struct, dict=True):
    fleet: Fleet
    recorded: Callable[[str], tuple[Members, Members]] = lambda _: ((), ())
    """Given an intent's name, returns the members that its renders currently see, and the planned members."""

    def __post_init__(self) -> None:
        self._topologies: dict[tuple[str, bool], Topology] = {}

    def view(self, intent: Intent, cluster: Cluster, *, is_padded: bool = False) -> View:
        """The recorded view. Padding fills up the member count, and gives each member every Cluster's keys."""
        if (key := (intent.name, is_padded)) not in self._topologies:
            needs = {name: self.members(name, is_padded=is_padded) for name in intent.spec.depends_on}
            self._topologies[key] = Topology(members=self.members(intent.name, is_padded=is_padded), dependencies=needs)
        topology = self._topologies[key]
        known = chain(topology.members or (), self.recorded(intent.name)[1])
        own = next((each for each in known if each.cluster == cluster.name), None)

        def find(name: str) -> Json:
            found = described(self.fleet.clusters.get(name, cluster))
            return merge(self._every_key, found) if is_padded else found

        return View.of(topology, own or Member(cluster=cluster.name, index=0, replicas=_replicas(intent)), find)

    def members(self, name: str, *, is_padded: bool = False) -> Members:
        """The recorded members. With none, or when padded, the first eligible clusters make up the count."""
        members, intent = self.recorded(name)[0], self.fleet.intents.get(name)
        if intent is None or (members and not is_padded):
            return members
        choice, taken = intent.spec.placement, {each.cluster for each in members}
        free = (
            n for n, c in self.fleet.clusters.items() if n not in taken and (choice.includes(c) or not choice.chooses)
        )
        wanted = rules_of(intent, self.fleet).count
        more = zip(islice(free, wanted and max(wanted - len(members), 0)), _free_indexes(members), strict=False)
        return (*members, *(Member(cluster=n, index=index, replicas=_replicas(intent)) for n, index in more))

    @cached_property
    def _every_key(self) -> Json:
        found: Json = {}
        for cluster in self.fleet.clusters.values():
            found = merge(found, described(cluster))
        return found


def _replicas(intent: Intent) -> int:
    return intent.spec.replicas or 1


def _free_indexes(members: Members) -> Iterator[int]:
    taken = {each.index for each in members}
    return (index for index in count() if index not in taken)


def varied(view: View) -> View:
    """The view with another index, other replicas and one more member a list, to expose what depends on them."""

    def more(members: Members) -> Members:
        grown = [each.replace(replicas=each.replicas + 1) for each in members]
        return (*grown, *(each.replace(index=next(_free_indexes(members))) for each in grown[-1:]))

    topology, own = view.topology, view.own
    needs = {name: more(members) for name, members in topology.dependencies.items()}
    own = own.replace(index=0 if own.index else 1, replicas=own.replicas + 1)
    return replace(view, topology=Topology(members=more(topology.members or ()), dependencies=needs), own=own)


def asks_alike(one: Sequence[Option], other: Sequence[Option]) -> bool:
    """Whether two renders have the same demand. Names and labels may differ, as they do between shards."""

    def asked(demand: Demand) -> tuple[object, ...]:
        rules = demand.scheduling
        where = (rules.node_selector, rules.node_affinity, rules.tolerations, rules.host_ports, len(rules.terms))
        return demand.namespace, demand.requests, demand.limits, demand.pods, demand.claims, *where

    ours, theirs = (
        [(o.flavor, o.replicas, o.needs, list(map(asked, o.demands))) for o in each] for each in (one, other)
    )
    return ours == theirs
