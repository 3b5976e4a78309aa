"""What each intent has on one cluster, as placement puts intents down and takes them up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from reconciler.model.k8s.demand import Demand
from reconciler.model.spec.cluster import Pool


class Workload(NamedTuple):
    demand: Demand
    pool: Pool | None
    count: int  # type: ignore[assignment]


class Resident(Protocol):
    @property
    def workloads(self) -> Sequence[Workload]: ...

    @property
    def repels(self) -> bool:
        """Some of its pods have an anti-affinity."""


class Residents:
    def __init__(self) -> None:
        self.by_intent: dict[str, Resident] = {}
        self.repelling: set[str] = set()
        self._followers: list[set[str]] = []

    def __iter__(self) -> Iterator[Workload]:
        return (each for resident in self.by_intent.values() for each in resident.workloads)

    def seat(self, intent: str, resident: Resident | None) -> None:
        if resident is None:
            self.by_intent.pop(intent, None)
        else:
            self.by_intent[intent] = resident
        (self.repelling.add if resident and resident.repels else self.repelling.discard)(intent)
        for changed in self._followers:
            changed.add(intent)

    def follow(self) -> set[str]:
        """A set that gains each intent that changes, for whoever keeps a copy."""
        self._followers.append(changed := set(self.by_intent))
        return changed
