"""Group rules over several intents' targets, and which intents occupy each domain."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

from msgspec import Struct, field

from reconciler.model.problems import counted, listing
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.placement import Group


def quorum_limit(targets: int) -> int:
    """The most votes that one domain may have, so that losing it leaves a majority."""
    return max((targets - 1) // 2, 1)


class Occupancy(Struct, eq=False):
    """One group's members and outsiders, by domain. Retiring targets do not count."""

    group: Group
    expected: int = 0
    """For a quorum, the members' expected votes: one per target, or one per replica if replicas are divided."""
    members: dict[str, Counter[str]] = field(default_factory=dict)
    """By domain, each member's votes."""
    outsiders: dict[str, Counter[str]] = field(default_factory=dict)

    @property
    def rule(self) -> str:
        return self.group.spec.rule

    @property
    def limit(self) -> int | None:
        return {"diversity": 1, "quorum": quorum_limit(self.expected)}.get(self.rule)

    @property
    def title(self) -> str:
        return f"group {self.group.name} ({self.rule})"

    def has(self, labels: Mapping[str, str]) -> bool:
        return self.group.spec.members.matches(labels)

    def keeps_out(self, labels: Mapping[str, str]) -> bool:
        allowed = self.group.spec.except_
        return self.rule == "exclusivity" and not self.has(labels) and not (allowed and allowed.matches(labels))

    def domain(self, cluster: Cluster) -> str | None:
        key = self.group.spec.topology_key
        return cluster.labels.get(key) if key else cluster.name

    def load(self, domain: str | None) -> int:
        return self.members[domain].total() if domain in self.members else 0


class GroupConstraint(Struct, frozen=True):
    """One intent's relation to one group: a member, or an outsider to an exclusive group."""

    occupancy: Occupancy
    is_member: bool
    counts_replicas: bool

    def votes(self, share: int | None) -> int:
        return share if self.counts_replicas and share is not None else 1

    def count(self, intent: str, shares: Iterable[tuple[Cluster, int | None]], sign: int) -> None:
        side = self.occupancy.members if self.is_member else self.occupancy.outsiders
        for cluster, share in shares:
            if domain := self.occupancy.domain(cluster):
                side[domain] = side.get(domain, Counter()) + Counter({intent: sign * self.votes(share)})
                if not side[domain]:
                    del side[domain]

    def excess(self, shares: Mapping[str, int], cluster: Callable[[str], Cluster]) -> tuple[list[str], int] | None:
        """A domain in which a division has too many replicas: its clusters, and how many they may have."""
        group, domains = self.occupancy, dict[str | None, list[str]]()
        for name in shares if self.counts_replicas else ():
            domains.setdefault(group.domain(cluster(name)), []).append(name)
        rooms = ((names, max((group.limit or 0) - group.load(domain), 0)) for domain, names in domains.items())
        return next(((names, room) for names, room in rooms if sum(shares[name] for name in names) > room), None)

    @property
    def shared_domains(self) -> Collection[str]:
        """The domains that an affinity's other members have settled on, if any have."""
        return self.occupancy.members.keys() if self.occupancy.rule == "affinity" else ()

    def refusal(self, cluster: Cluster, own: Collection[Cluster]) -> str | None:
        """Why the intent, which has chosen `own` so far, cannot add this cluster."""
        group = self.occupancy
        domain = group.domain(cluster)
        if group.rule == "exclusivity":
            rivals = (group.outsiders if self.is_member else group.members).get(domain or "")
            return (rivals and f"{group.title}: {domain} has {listing(sorted(rivals), 3)}") or None
        if group.limit is not None:
            there = group.load(domain) + sum(group.domain(other) == domain for other in own)
            if there >= group.limit:
                has = counted(there, "replica" if self.counts_replicas else "target")
                return f"{group.title}: {domain} already has {has}, and may have {group.limit}"
        if self.shared_domains and domain not in self.shared_domains:
            return f"{group.title}: the other members are in {listing(sorted(self.shared_domains), 3)}"
        return None

    def uncovered(self, own: Iterable[Cluster]) -> set[str]:
        return set(self.shared_domains).difference(map(self.occupancy.domain, own))
