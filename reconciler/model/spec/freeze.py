"""The Freeze document: times at which some intents may not change on some clusters."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from reconciler.model.spec.fields import Document, Name
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.schedule import TimeWindow
from reconciler.model.spec.selector import Selector
from reconciler.model.spec.tenant import binds
from reconciler.model.spec.validators import instead, limits


def _time(value: Any) -> datetime:
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        time = None
    if time is None or not 2000 < time.year < 2200:
        raise ValueError("write a time like 2030-12-20T00:00:00Z, or 2030-12-20T00:00:00+01:00")
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC).replace(microsecond=0)


Time = Annotated[datetime, instead(_time, str)]


class FreezeSpec(Part):
    cluster_selector: Selector = field("The frozen clusters. Default: all.", default_factory=Selector)
    intents: Selector = field("Selects the frozen intents. Default: all.", default_factory=Selector)
    except_: list[Name] = field("The names of intents that go ahead, as for a hotfix.", default_factory=list)
    windows: list[TimeWindow] = field(
        "The freeze applies while one is open. Default: all the time.", default_factory=list
    )
    from_: Time | None = field("The freeze does not apply before this time.", default=None)
    until: Time | None = field("The freeze ends at this time.", default=None)
    reason: Annotated[str, limits(max_length=200)] | None = field("Shown to whoever waits.", default=None)

    never_blank = ("clusterSelector", "intents", "windows")

    @check
    def _has_a_length(self) -> None:
        if self.from_ and self.until and self.until <= self.from_:
            raise Invalid("it ends before it begins; give a time after from", "until")


class Freeze(Document):
    """Times at which some intents may not change on some clusters."""

    kind: Literal["Freeze"]
    spec: FreezeSpec = field(default_factory=FreezeSpec)

    def covers(self, intent: str, labels: Mapping[str, str]) -> bool:
        return intent not in self.spec.except_ and binds(self.spec.intents, labels)

    def is_active(self, now: datetime) -> bool:
        spec = self.spec
        is_in_span = (spec.from_ is None or spec.from_ <= now) and (spec.until is None or now < spec.until)
        return is_in_span and (not spec.windows or any(window.is_open(now) for window in spec.windows))

    def next_change(self, now: datetime) -> datetime | None:
        """The next time at which the freeze may begin or end."""
        spec = self.spec
        if spec.from_ and now < spec.from_:
            return spec.from_
        if spec.until and spec.until <= now:
            return None
        return min(filter(None, (spec.until, *(window.next_change(now) for window in spec.windows))), default=None)
