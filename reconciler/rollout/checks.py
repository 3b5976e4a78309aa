"""Evaluates a wave's recorded check results. A check with no data never passes: it waits, and then times out."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from reconciler.model.checks import Soak
from reconciler.model.k8s.units import span
from reconciler.model.spec.rollout import Check
from reconciler.model.state import State
from reconciler.model.status import CheckResult
from reconciler.model.wait import Wait
from reconciler.rollout.clock import Clock, Deadline


class _Running(NamedTuple):
    cluster: str
    check: Check
    soak: Soak
    start: datetime
    result: CheckResult | None


class Checks(Struct, frozen=True, dict=True):
    intent: str
    soaks: Mapping[str, Soak]
    """By cluster, for the wave's targets that are healthy at the revision."""
    timeout: timedelta
    state: State
    clock: Clock

    @property
    def failure(self) -> str | None:
        for each in self._running:
            about = f"check {each.check.name} on {each.cluster}"
            if each.result and each.result.outcome == "failed":
                return f"{about} failed: {each.result.message}"
            if each.result and (timeout := self._timeout(each)) and self.clock.has_passed(timeout):
                return f"{about} had no data for {span(self.timeout)} after the soak: {each.result.message}"
        return None

    @property
    def wait(self) -> Wait | None:
        """A wait for the first check that has not passed. A check with no data goes first, as it needs attention."""
        open_ = [each for each in self._running if not (each.result and each.result.outcome == "passed")]
        if not open_:
            return None
        first = min(open_, key=lambda each: self._timeout(each) is None)
        alike = [
            e.cluster for e in open_ if e.check == first.check and bool(self._timeout(e)) == bool(self._timeout(first))
        ]
        message = first.result.message if first.result and self._timeout(first) else None
        return Wait(kind="check", name=first.check.name, message=message).on(alike, 3)

    @property
    def deadlines(self) -> Iterator[Deadline]:
        for each in self._running:
            step = each.check.step(each.soak.length)
            yield Deadline(each.start + step * ((self.clock.now - each.start) // step + 1), self.intent, each.cluster)
            yield from filter(None, [self._timeout(each)])

    def _timeout(self, each: _Running) -> Deadline | None:
        if each.result is None or each.result.outcome != "no-data":
            return None
        return Deadline(max(each.result.since, each.start + each.soak.length) + self.timeout, self.intent, each.cluster)

    @cached_property
    def _running(self) -> list[_Running]:
        return [
            _Running(cluster, check, soak, start, soak.result(check, status))
            for cluster, soak in self.soaks.items()
            for check in soak.checks
            if (start := soak.start(status := self.state.status_of(self.intent, cluster)))
        ]
