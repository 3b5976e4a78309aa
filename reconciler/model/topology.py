"""Where an intent and its dependencies run, as given to its targets' renders."""

from msgspec import field

from reconciler.model.record import Record
from reconciler.model.values import digest


class Member(Record):
    """One of an intent's targets."""

    cluster: str
    index: int
    replicas: int


Members = tuple[Member, ...]
"""Sorted by index."""


class Topology(Record):
    """A pinned topology holds only the parts that the intent's renders read."""

    members: Members | None = None
    dependencies: dict[str, Members] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return digest(self.dump(defaults=True))[:16]


class TopologyRef(Record):
    """A Topology, which the targets of a decision share, and one target's place in it."""

    digest: str
    index: int
    replicas: int | None = None
    """Set for a target that is not a member yet. Only its own render lists it as one."""
