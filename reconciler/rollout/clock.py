"""Time, as gates see it."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field


class Deadline(NamedTuple):
    """A moment at which time alone changes a plan."""

    time: datetime
    intent: str | None = None
    cluster: str | None = None
    """If set, the deadline passes only once this cluster is synced after it, as recorded status may be hours old."""


class Clock(Struct, frozen=True):
    now: datetime
    looked: Mapping[str, Mapping[str | None, datetime]] = field(default_factory=dict)
    """When each cluster was last synced, or tried: by intent, and under None for all its intents."""

    def has_passed(self, deadline: Deadline) -> bool:
        if deadline.cluster is None:
            return self.now >= deadline.time
        looks = self.looked.get(deadline.cluster, {})
        return any(key in looks and looks[key] >= deadline.time for key in (None, deadline.intent))
