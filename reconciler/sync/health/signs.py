"""Health rules as data: an ordered list of signs (tests of the status). The first that matches gives the verdict."""

from collections.abc import Mapping

from msgspec import Struct

from reconciler.model.status import Health
from reconciler.model.values import Json, dig
from reconciler.sync.health.verdict import HEALTHY, NOT_OBSERVED, Verdict, condition, is_behind, progressing, why


class Condition(Struct, frozen=True):
    """Matches a condition with this status, whose reason is in `reasons` (if given) and not in `but`."""

    type: str
    status: str
    health: Health
    reasons: tuple[str, ...] = ()
    but: tuple[str, ...] = ()

    def read(self, live: Json) -> Verdict | None:
        found = condition(live, self.type)
        reason = found.get("reason")
        if found.get("status") != self.status or reason in self.but or (self.reasons and reason not in self.reasons):
            return None
        return NOT_OBSERVED if is_behind(live, found.get("observedGeneration")) else Verdict(self.health, why(found))


class Current(Struct, frozen=True):
    """A condition whose `observedGeneration` applies to the whole status."""

    type: str

    def read(self, live: Json) -> Verdict | None:
        return NOT_OBSERVED if is_behind(live, condition(live, self.type).get("observedGeneration")) else None


class Field(Struct, frozen=True):
    """Matches a status field with one of these values. `detail` names the status field that has the message."""

    name: str
    values: Mapping[Health, tuple[object, ...]]
    detail: str = "message"

    def read(self, live: Json) -> Verdict | None:
        value = dig(live, "status", self.name)
        health = next((health for health, values in self.values.items() if value in values), None)
        if health is None:
            return None
        return HEALTHY if health == Health.HEALTHY else Verdict(health, self.said(live))

    def said(self, live: Json) -> str:
        value, detail = dig(live, "status", self.name), dig(live, "status", self.detail)
        if value in (None, ""):
            return f"it has no {self.name} in its status yet"
        shown = str(value).lower() if isinstance(value, bool) else value
        return f'{self.name} is "{shown}"' + (f": {detail}" if detail else "")


class Ready:
    """Healthy once all of these conditions are true."""

    def __init__(self, *types: str) -> None:
        self.types = types

    def read(self, live: Json) -> Verdict | None:
        found = [condition(live, name) for name in self.types]
        if is_behind(live, *(each.get("observedGeneration") for each in found)):
            return NOT_OBSERVED
        return HEALTHY if all(each.get("status") == "True" for each in found) else None

    def said(self, live: Json) -> str:
        name = next(name for name in self.types if condition(live, name).get("status") != "True")
        return why(found) if (found := condition(live, name)) else f"it has no {name} condition yet"


class Signs:
    """A health rule. An object that matches none of the signs is Progressing."""

    def __init__(self, *signs: Condition | Current | Field | Ready, observed: str = "observedGeneration") -> None:
        self._signs, self._observed = signs, observed

    def __call__(self, live: Json) -> Verdict:
        if is_behind(live, dig(live, "status", self._observed)):
            return NOT_OBSERVED
        for sign in self._signs:
            if verdict := sign.read(live):
                return verdict
        return progressing(next(sign for sign in self._signs if isinstance(sign, Field | Ready)).said(live))
