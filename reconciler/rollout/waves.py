"""How far a revision may go: wave by wave, a few targets at a time, and no further once it has failed."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from reconciler.model.checks import Soak
from reconciler.model.decisions import Target, Wave
from reconciler.model.k8s.units import span
from reconciler.model.spec.rollout import RolloutFields
from reconciler.model.state import State
from reconciler.model.status import Health
from reconciler.model.wait import Wait
from reconciler.rollout.checks import Checks
from reconciler.rollout.clock import Clock, Deadline


def stand_in(numbers: Mapping[str, int], wave: Wave, updated: Collection[str], state: State) -> str | None:
    """If the current wave has lost all its targets, the cluster from a later wave that tries the revision alone."""
    later = [name for name, number in numbers.items() if number > wave.number]
    if wave.number in numbers.values() or not later:
        return None
    return min(later, key=lambda name: (not state.is_reachable(name), numbers[name], name not in updated, name))


class Waves(Struct, frozen=True):
    """One intent's rollout of its desired revision, as the latest status has it."""

    intent: str
    rollout: RolloutFields
    numbers: Mapping[str, int]
    """By cluster, the wave number of each target that has not yet proved its desired render healthy."""
    total: int
    """The number of targets in all waves."""
    updated: Mapping[str, Target]
    """The targets that have been given the revision."""
    stuck: Collection[str]
    """The clusters where the target cannot change: suspended, or short of room."""
    suspended: Collection[str]
    urgent: Collection[str]
    """The clusters where the revision only follows a failover. Their health cannot fail the revision."""
    state: State
    clock: Clock

    def failure(self, wave: Wave, left: Sequence[Target]) -> str | None:
        """Why the revision has failed, if it has. An outage never fails it. `left` are updated targets now retiring."""
        for target in left:
            if self.state.status_of(self.intent, target.cluster).unhealthy_since:
                return f"it left {target.cluster} before it was healthy there"
        for cluster, timeout in self._timeouts(wave).items():
            target, status = self.updated[cluster], self.state.status_of(self.intent, cluster)
            detail = f": {status.message}" if status.message else ""
            if target.updated and status.health == Health.DEGRADED and status.runs(target):
                return f"it is degraded on {cluster}{detail}"
            if status.failed == target.revision:
                return f"it failed on {cluster}{detail}"
            if self.clock.has_passed(timeout):
                return f"it was not healthy on {cluster} within {span(self.rollout.timeout)}{detail}"
        return self._checks(wave).failure

    def progress(self, wave: Wave) -> Wave | None:
        """The wave that the rollout has reached, or None when the last one has finished."""
        for number in sorted({number for number in self.numbers.values() if number >= wave.number}):
            if number != wave.number:
                wave = Wave(number=number, since=self.clock.now, is_revert=wave.is_revert)
            spec, soaks, check = self.rollout.wave(number), self._soaks(wave), self._checks(wave).wait
            has_soaked = bool(soaks) and all(map(self.clock.has_passed, soaks))
            if check or not has_soaked:
                return wave.replace(
                    name=spec.name,
                    soaks_until=soaks[0].time if soaks and spec.soak and not (wave.is_revert or has_soaked) else None,
                    check=check if check and (has_soaked or check.message) else None,
                )
        return None

    def deadlines(self, wave: Wave) -> list[Deadline]:
        return [*self._timeouts(wave).values(), *self._soaks(wave), *self._checks(wave).deadlines]

    def waits(self, wave: Wave, candidates: Collection[str]) -> dict[str, Wait]:
        """What each candidate must wait for before it gets the revision. Those left out may have it now."""
        changing = sum(not self._is_healthy(name) and not self._is_excused(name) for name in self.updated)
        room, found = self.rollout.most_at_once(self.total) - changing, {}
        for_wave: Wait | None = None
        # Unhealthy targets go first: they have the least to lose, and the most to gain.
        for name in sorted(candidates, key=lambda name: (self.numbers[name], self._was_well(name), name)):
            if self.numbers[name] > wave.number:
                found[name] = for_wave = for_wave or self._for_wave(wave)
            elif self._is_out(name):
                found[name] = Wait(kind="cluster")
            elif (room := room - 1) < 0:
                found[name] = Wait(kind="max-concurrent")
        return found

    def _for_wave(self, wave: Wave) -> Wait:
        if wave.check or wave.soaks_until:
            wait = wave.check or Wait(kind="soak", until=wave.soaks_until)
        else:
            spec = self.rollout.wave(wave.number)
            due = (
                name
                for name, its in self.numbers.items()
                if its <= wave.number and name in self.updated and self._is_due(name, wave)
            )
            seen = ((name, self.state.status_of(self.intent, name)) for name in due)
            still = next((f"on {name}, {s.message}" for name, s in seen if s.health == Health.SUSPENDED), None)
            wait = Wait(kind="wave", message=still)
            if not wave.is_revert:
                wait = wait.replace(soak=span(spec.soak) if spec.soak else None).on([c.name for c in spec.checks], 3)
        return wait.replace(number=wave.number, wave=wave.name)

    def _checks(self, wave: Wave) -> Checks:
        spec = self.rollout.wave(wave.number)
        soaks = {
            name: Soak.of(spec.checks, spec.soak, wave, target)
            for name, target in (self.updated.items() if spec.checks else ())
            if self.numbers[name] == wave.number and name not in self.stuck and self._is_healthy(name)
        }
        return Checks(self.intent, soaks, self.rollout.timeout, self.state, self.clock)

    def _timeouts(self, wave: Wave) -> dict[str, Deadline]:
        return {
            name: Deadline(max(target.updated or wave.since, since) + self.rollout.timeout, self.intent, name)
            for name, target in self.updated.items()
            if (since := self.state.status_of(self.intent, name).unhealthy_since)
            and self.numbers[name] <= wave.number
            and not (self._is_out(name) or name in self.urgent)
        }

    def _soaks(self, wave: Wave) -> list[Deadline]:
        """The end of the wave's soak on each of its clusters. There is none until it is healthy."""
        due = [name for name, its in self.numbers.items() if its <= wave.number and self._is_due(name, wave)]
        own = [name for name in due if self.numbers[name] == wave.number]
        is_last = wave.number == max(self.numbers.values())
        if not (own or (is_last and due)) or not all(map(self._is_healthy, due)):
            return []
        end = max(self._healthy_since(name, wave) for name in own or due) + self.rollout.wave(wave.number).soak * (
            not wave.is_revert
        )
        return [Deadline(end, self.intent, name) for name in own or due]

    def _is_out(self, cluster: str) -> bool:
        return cluster in self.stuck or not self.state.is_reachable(cluster)

    def _is_due(self, cluster: str, wave: Wave) -> bool:
        """Whether the wave needs this target healthy. A target suspended after its update in this wave still counts."""
        target = self.updated.get(cluster)
        is_on_trial = bool(target and target.updated and self.numbers[cluster] == wave.number)
        return (is_on_trial and cluster in self.suspended) or not self._is_excused(cluster)

    def _is_excused(self, cluster: str) -> bool:
        """Whether a wave may skip this target. Not if it became unreachable once updated: the revision may be why."""
        has_it = cluster in self.updated and self.state.status_of(self.intent, cluster).runs(self.updated[cluster])
        return cluster in self.stuck or (self._is_out(cluster) and not has_it)

    def _is_healthy(self, cluster: str) -> bool:
        return cluster in self.updated and self.state.is_healthy(self.intent, self.updated[cluster])

    def _was_well(self, cluster: str) -> bool:
        return self.state.status_of(self.intent, cluster).health == Health.HEALTHY

    def _healthy_since(self, cluster: str, wave: Wave) -> datetime:
        reached = self.updated[cluster].updated or wave.since
        return max(self.state.status_of(self.intent, cluster).healthy_since or reached, reached)
