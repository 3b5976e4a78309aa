"""What syncs have found that the state branch does not have yet."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from reconciler.model.facts import ClusterFacts
from reconciler.model.results.result import Change
from reconciler.model.state import State
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import replace
from reconciler.sync.cluster import SyncReport


class PendingReports:
    def __init__(self) -> None:
        self._status: dict[str, ClusterStatus] = {}
        self._facts: dict[str, ClusterFacts] = {}
        self._changes: dict[tuple[object, ...], Change] = {}
        self._looks: dict[str, dict[str | None, datetime]] = {}

    def add(self, reports: Sequence[SyncReport], assigned: Collection[str] | None) -> None:
        """Status is kept only while its cluster is assigned to us. On standby (`assigned` is None), nothing is kept."""
        for report in reports:
            self._changes |= {(c.cluster, c.intent, c.id): replace(c, fields=()) for c in report.changes}
            if report.facts:
                self.add_facts(report.facts)
            if status := report.status:
                name, intents, earlier = report.cluster, report.options.scope.intents, self._status.get(report.cluster)
                self._status[name] = status.replace(emptied=earlier.emptied | status.emptied) if earlier else status
                looks = self._looks.get(name, {}) if intents else {}
                self._looks[name] = looks | dict.fromkeys(intents or [None], report.options.now)
        self._changes, self._facts = ({}, {}) if assigned is None else (self._changes, self._facts)
        self._status = {name: status for name, status in self._status.items() if name in (assigned or ())}
        self._looks = {name: looks for name, looks in self._looks.items() if name in (assigned or ())}

    def add_facts(self, facts: ClusterFacts) -> None:
        self._facts[facts.cluster] = facts.over(self._facts.get(facts.cluster))

    def clear(self) -> None:
        """Call once the reports have been pushed."""
        self._status, self._changes, self._facts = {}, {}, {}

    def merged(self, state: State, inventory: Collection[str] | None = None) -> State:
        """The state with the pending reports. Drops those of a removed cluster, which is in no state or inventory."""
        known = (name for name in self._status if inventory is None or name in inventory or name in state.status)
        listed = (name for name in self._facts if inventory is None or name in inventory)
        facts = {name: self._facts[name].over(state.facts.get(name)) for name in listed}
        status = {**state.status, **{name: self._status[name] for name in known}}
        return replace(state, status=status, facts={**state.facts, **facts})

    @property
    def changes(self) -> list[Change]:
        return list(self._changes.values())

    @property
    def looked(self) -> dict[str, datetime]:
        """By cluster, the time of its latest full sync."""
        return {name: looks[None] for name, looks in self._looks.items() if None in looks}

    def looks(self, others: Mapping[str, datetime]) -> dict[str, dict[str | None, datetime]]:
        return {**{name: {None: time} for name, time in others.items()}, **self._looks}
