"""Resting intents, which a plan can skip: an earlier plan of the same inputs left their decisions unchanged.

An intent may rest only if no other intent and no passing of time can change its decision. It still takes up capacity
and wins or loses ownership conflicts, as it would if it were planned.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from graphlib import TopologicalSorter

from msgspec import json

from reconciler.model.assignment import TargetWork
from reconciler.model.decisions import Decision, Phase, Target
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Refusal
from reconciler.model.record import checksum
from reconciler.model.recording import Answers
from reconciler.model.spec.intent import Intent
from reconciler.model.state import State
from reconciler.model.values import digest
from reconciler.plan.memo import Memo, Page
from reconciler.programs import PACKAGES, build_of
from reconciler.rollout.calendar import Calendar

Objects = list[tuple[str, str, str, str]]
"""The apiVersion, kind, namespace and name of each."""


class Resting:
    def __init__(self, memo: Memo | None, fleet: Fleet, state: State, calendar: Calendar) -> None:
        self._fleet, self._state, self._answers = fleet, state, Answers(fleet.tree)
        self._is_on = bool(memo and state.decisions and not fleet.fatal)
        self.page = memo.page(fleet.name, _shared(fleet, state, calendar)) if memo and self._is_on else Page()
        self._last = memo.last_digests if memo else {}
        for name in self._last.keys() - fleet.intents.keys():
            del self._last[name]
        self._entries = self.page.intents
        self.digests: dict[str, str] = {}
        """The digests of the resting intents, in dependency order."""
        for name, needs in self._in_order(self.page.intents):
            noted, _, *reads = self.page.intents[name]
            if self._digest(name, needs, reads) == noted:
                self.digests[name] = noted

    def __contains__(self, name: object) -> bool:
        return name in self.digests

    def wake(self, names: Iterable[str], clusters: Collection[str]) -> bool:
        """Wakes the named intents, those on these clusters, and their dependents. Returns whether any was resting."""
        woken = self.digests.keys() & names
        for name in list(self.digests) if woken or clusters else ():
            is_there = any(target.cluster in clusters for target in self._state.decisions[name].targets)
            if name in woken or is_there or not woken.isdisjoint(self._fleet.intents[name].needs):
                woken.add(name)
                del self.digests[name]
        return bool(woken)

    def objects(self, decision: Decision) -> Objects:
        """A resting intent's objects. Empty if it must be rendered to know."""
        if (name := decision.intent) not in self.digests or decision != self._state.decisions.get(name):
            return []
        return json.decode(self._entries[name][1] or "[]", type=Objects)

    def note(self, unchanged: dict[str, list[str]], works: Callable[[Decision], list[TargetWork]]) -> None:
        """Caches the planned intents whose decisions did not change. `unchanged` maps each to what its sources read."""
        kept = {name: self.page.intents[name] for name in self.digests}
        for name, needs in self._in_order(unchanged) if self._is_on else ():
            intent, decision = self._fleet.intents[name], self._state.decisions[name]
            if _may_rest(intent, decision) and (found := self._digest(name, needs, unchanged[name])):
                objects = "" if intent.spec.networks else _objects(works(decision))
                self.digests[name], kept[name] = found, [found, objects, *unchanged[name]]
        self.page.intents = self._entries = kept

    def _in_order(self, names: Collection[str]) -> list[tuple[str, Sequence[str]]]:
        """The intents, each after its dependencies and with them."""
        intents = self._fleet.intents
        needs = {name: intents[name].needs for name in names if name in intents}
        dependents = {name: each for name, each in needs.items() if each}
        later = (name for name in TopologicalSorter(dependents).static_order() if name in dependents)
        return [*(pair for pair in needs.items() if not pair[1]), *((name, needs[name]) for name in later)]

    def _digest(self, name: str, needs: Sequence[str], reads: Sequence[str]) -> str | None:
        state, below = self._state, list(map(self.digests.get, needs))
        if (decision := state.decisions.get(name)) is None or None in below:
            return None
        file, targets = self._fleet.origins["Intent", name].file, decision.targets
        seen = [(state.status_of(name, target.cluster), state.scaled(target)) for target in targets]
        try:
            files = file, self._fleet.digests.get(file), reads, list(map(self._answers.__getitem__, reads))
            inputs, last = (files, decision, seen, below), self._last.get(name)
            if last is None or last[0] != inputs:
                last = self._last[name] = inputs, checksum(inputs)
        except (Refusal, UnicodeError):  # A file that cannot be read, or has no name in UTF-8.
            return None
        return last[1]


def _shared(fleet: Fleet, state: State, calendar: Calendar) -> str:
    """The digest of the shared inputs. It omits Approvals and free capacity, which matter only to a change."""
    files = {origin.file for (kind, _), origin in fleet.origins.items() if kind not in ("Intent", "Approval")}
    facts = [each.replace(room=None, replicas=None) for each in state.facts.values()]  # Replicas count by intent.
    return digest(
        [
            list(map(build_of, PACKAGES)),
            {file: fleet.digests.get(file) for file in files},
            # A preview may take these from its base, or leave a cluster out.
            {name: repr(cluster.spec.prometheus) for name, cluster in fleet.clusters.items()},
            repr(fleet.tenants),
            [name for name, status in state.status.items() if not status.reachable],
            checksum(facts),
            list(state.capabilities),
            [freeze.name for freeze in calendar.active],
        ]
    )


def kinds_of(objects: Objects) -> set[tuple[str, str]]:
    return {(version, kind) for version, kind, *_ in objects}


def _objects(works: Sequence[TargetWork]) -> str:
    """Empty unless every target is simply to run the same objects."""
    renders = {id(work.manifests): work.manifests for work in works}.values()
    listed = ([(m.body["apiVersion"], m.id.type.kind, m.id.namespace, m.id.name) for m in each] for each in renders)
    first, *others = {json.encode(each).decode() for each in listed} or {""}
    is_plain = all(work.is_desired and not (work.wait or work.upcoming or work.soak) for work in works)
    return first if is_plain and not others else ""


def _may_rest(intent: Intent, decision: Decision) -> bool:
    is_timed = intent.spec.schedule or intent.spec.start_within is not None
    is_moving = decision.wave or decision.serving or decision.next_topology or decision.outages or decision.home
    return not (is_timed or is_moving or decision.hold or decision.failed) and all(map(_is_still, decision.targets))


def _is_still(target: Target) -> bool:
    is_waiting = target.wait or target.next or target.dormant or target.deferred or target.replaces
    is_untold = target.release and target.release.capabilities == ""
    return not (is_waiting or is_untold or target.good or target.updated or target.phase == Phase.RETIRING)
