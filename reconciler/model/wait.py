"""What a target or a change waits for. Code branches on `kind`, and people read the sentence."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from reconciler.model.k8s.objects import PAUSED_ANNOTATION
from reconciler.model.k8s.units import moment
from reconciler.model.record import Record

DELIBERATE = ("approval", "freeze", "suspended")
"""The gates that people close on purpose, and that becoming healthy does not open."""

_SENTENCES = {
    "approval": "approval of wave {wave}",
    "check": "check {name} of wave {wave}{where}{message}",
    "cluster": "its cluster",
    "consumers": "{among} to be healthy without it",
    "dependency": "{name}{need}{where}",
    "dependents": "{among} to leave, or to stop depending on it",
    "failback": "its cluster to recover, for the failback",
    "failed-revision": "a fix, as revision {number} failed",
    "freeze": "freeze {name} to {lifted}{reason}",
    "group": "another move in group {name} to finish",
    "held-intent": "{name} to be mended or placed, as it may want this object",
    "hook": "its hook {name}",
    "in-use": "the pods that use it to be replaced",
    "max-concurrent": "its turn under maxConcurrent",
    "paused": "the annotation {annotation} to be removed{source}",
    "prune-guard": "the prune guard to be released",
    "recovery": "{recovery}",
    "replacement": "{name} to be healthy{where}",
    "scale-in": "{name} to begin to leave {among}",
    "soak": "wave {wave} to finish",
    "stage": "{name} to be healthy{message}",
    "start-time": "its greenest hour, {until}",
    "suspended": "suspend to be lifted from {name}",
    "terminating": "{name} to be gone",
    "unconfirmed": "git to confirm that no later decision keeps it",
    "wave": "wave {wave} to finish{message}",
}
_NEEDS = {"held": ", which is held", "unplaced": " to run somewhere", None: " to be healthy"}


class Wait(Record):
    kind: str
    """One of `_SENTENCES`, or any other if `message` is the whole sentence."""
    name: str | None = None
    """The name of the intent, group, object, check or Freeze."""
    among: tuple[str, ...] = ()
    """Cluster names; intents for `consumers` and `dependents`, and checks for `wave`. `more` counts those left out."""
    more: int = 0
    number: int | None = None
    """The number of the wave or revision."""
    wave: str | None = None
    """The wave's name, if it has one."""
    until: datetime | None = None
    soak: str | None = None
    """How long the wave is to soak, once it is healthy."""
    cause: Literal["held", "unplaced"] | None = None
    """Why a dependency has no health to wait for."""
    message: str | None = None
    then: tuple["Wait", ...] = ()
    """Later gates that are also closed."""

    @staticmethod
    def first_of(*waits: "Wait | None") -> "Wait | None":
        """The first wait that is not None, with the others' deliberate gates in `then`."""
        if not any(waits):
            return None
        gates = [gate for wait in waits if wait for gate in wait.gates]
        return gates[0].replace(then=tuple(g for g in gates[1:] if g.kind in DELIBERATE))

    @property
    def gates(self) -> tuple["Wait", ...]:
        return self.replace(then=()), *self.then

    @property
    def deliberate(self) -> frozenset[str]:
        return frozenset(gate.kind for gate in self.gates if gate.kind in DELIBERATE)

    @property
    def in_full(self) -> str:
        """The sentence, plus the end of any soak and the later gates."""
        end = f"until {moment(self.until)}" if self.kind == "soak" and self.until else self.soak and f"for {self.soak}"
        checks = f"must pass check {', '.join(self.among)}" if self.kind == "wave" and self.among else None
        aside = " and ".join(filter(None, (end and f"soaks {end}", checks)))
        return ", then ".join((f"{self} (it {aside})" if aside else str(self), *map(str, self.then)))

    def on(self, names: Sequence[str], most: int = 8) -> "Wait":
        """A copy that lists the first `most` names and counts the rest, as each target of a large fleet stores one."""
        return self.replace(among=tuple(names[:most]), more=len(names[most:]))

    def __str__(self) -> str:
        if self.kind not in _SENTENCES:
            return self.message or self.kind
        among, until = ", ".join(self.among) + f" and {self.more} more" * bool(self.more), self.until
        return _SENTENCES[self.kind].format(
            name=self.name,
            number=self.number,
            wave=self.wave or self.number,
            lifted=f"end at {moment(until)}" if until else "be removed",
            reason=f" ({self.message})" if self.message else "",
            annotation=self.message or PAUSED_ANNOTATION,
            source=f" from {self.name}" if self.name else "",
            among=among,
            where=among and f" on {among}",
            need=_NEEDS[self.cause],
            message=f": {self.message.removesuffix('.')}" if self.message else "",
            until=until and moment(until),
            recovery=f"the next commit or {moment(until)}, as the state was recovered"
            if until
            else "the next pass, as this one has recovered the state",
        )
