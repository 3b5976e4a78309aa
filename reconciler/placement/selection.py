"""Choosing some of an intent's candidate clusters, within its spread and its groups."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

from msgspec import Struct

from reconciler.model.problems import counted, listing
from reconciler.placement.request import Rejection
from reconciler.placement.subject import Subject


class Balance(Struct, frozen=True):
    """A spread rule, with the number of domains that the intent could use."""

    key: str
    max_skew: int
    domains: int
    by: str

    def counts(self, subject: Subject, clusters: Iterable[str]) -> dict[str, int]:
        counts: dict[str, int] = {}
        for name in clusters:
            domain = subject.clusters[name].metadata.labels[self.key]
            counts[domain] = counts.get(domain, 0) + 1
        return counts

    def least(self, counts: Mapping[str, int]) -> int:
        return min(counts.values()) if counts and len(counts) >= self.domains else 0


def balances(subject: Subject, *, as_recorded: bool = False) -> list[Balance]:
    """With `as_recorded`, domains that have appeared since the clusters were chosen do not count."""
    found = []
    for rule in subject.rules.spread:
        key = rule.value.topology_key
        domains = subject.eligible.domains(key)
        if (divide := subject.rules.divide) and divide.weights:
            clusters = map(subject.cluster, subject.eligible.open)
            domains = frozenset(cluster.labels[key] for cluster in clusters if divide.weight_of(cluster).takes_any)
        if subject.running:  # Some may be tainted.
            domains |= {subject.cluster(name).labels[key] for name in subject.running if subject.allows(name)}
        count = len(domains)
        count = min(count, subject.intent.spread_over.get(key, count)) if as_recorded else count
        found.append(Balance(key, rule.value.max_skew, count, rule.by))
    return found


def refusal(subject: Subject, spread: Collection[Balance], name: str, chosen: Collection[str]) -> Rejection | None:
    """Why a cluster cannot join those chosen so far."""
    for balance in spread:
        counts, domain = balance.counts(subject, chosen), subject.clusters[name].metadata.labels[balance.key]
        if (count := counts.get(domain, 0) + 1) - (least := balance.least(counts)) > balance.max_skew:
            reason = f"{balance.key} {domain} would have {count} and another {least}"
            return Rejection("spread", f"spread{balance.by}: {reason}, over maxSkew {balance.max_skew}")
    return subject.group_refusal(name, chosen) if subject.constraints else None


def breach(subject: Subject, clusters: Collection[str]) -> str | None:
    """How a whole set of clusters breaks the intent's spread or groups. A division gives each with its share."""
    for balance in balances(subject, as_recorded=set(clusters) == subject.running.keys()):
        counts = balance.counts(subject, clusters)
        if (skew := max(counts.values(), default=0) - balance.least(counts)) > balance.max_skew:
            return f"spread{balance.by}: the skew over {balance.key} would be {skew}, over maxSkew {balance.max_skew}"
    return group_breach(subject, clusters)


def group_breach(subject: Subject, clusters: Collection[str]) -> str | None:
    ordered = list(clusters)
    for index, name in enumerate(ordered if subject.constraints else ()):
        if rejection := subject.group_refusal(name, ordered[:index]):
            return rejection.reason
    for constraint in subject.constraints:
        if isinstance(clusters, dict) and (excess := constraint.excess(clusters, subject.cluster)):
            return f"{constraint.occupancy.title}: {listing(excess[0], 3)} may have {counted(excess[1], 'replica')}"
        if missing := constraint.uncovered(map(subject.cluster, clusters)):
            return f"{constraint.occupancy.title}: the other members are also in {listing(sorted(missing), 3)}"
    return None


def select(subject: Subject, candidates: Iterable[str], count: int) -> list[str]:
    """Up to `count`, each time the first candidate that the rules let in. They are always within its spread."""
    spread = balances(subject)
    unseen: Iterator[str] = iter(candidates)
    waiting: list[str] = []
    chosen: list[str] = []

    def covers(name: str) -> bool:
        """Reserves the last picks for the affinity domains that the intent has no target in yet."""
        cluster, left = subject.cluster(name), count - len(chosen)
        for constraint in subject.constraints:
            missing = constraint.uncovered(map(subject.cluster, chosen))
            if len(missing) >= left and constraint.occupancy.domain(cluster) not in missing:
                return False
        return True

    while len(chosen) < count:
        again, waiting = iter(waiting), []
        for name in chain(again, unseen):
            if refusal(subject, spread, name, chosen) or (subject.constraints and not covers(name)):
                waiting.append(name)
            else:
                chosen.append(name)
                waiting += again
                break
        else:
            break
    return chosen
