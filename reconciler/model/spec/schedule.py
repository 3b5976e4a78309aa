"""Recurring time windows, and an intent's `schedule`, which sets its replicas during such windows."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

from reconciler.model.problems import suggestion
from reconciler.model.spec.fields import Count
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.validators import after

_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_CLOCK_CHANGE = timedelta(hours=3)
"""A margin for searches: cron uses wall-clock time, which repeats when daylight saving ends."""


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        if len(text.split()) != 5 or next(CronSim(text, _ANY_TIME), None) is None:
            raise CronSimError("it needs five fields, and a date that exists")
    except CronSimError as error:
        raise ValueError(f'"{text:.60}" is no cron expression ({error}); write it like "0 8 * * 1-5"') from None
    return text


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        ZoneInfo(name if name != "localtime" else "")
    except (KeyError, ValueError, OSError):
        raise ValueError(f'there is no time zone "{name:.60}". {suggestion(name, available_timezones())}') from None
    return name


Cron = Annotated[str, after(_cron)]


class TimeWindow(Part):
    start: Cron = field("When it opens, as a cron expression.")
    end: Cron = field("When it closes, as a cron expression.")
    timezone: Annotated[str, after(_zone)] = field("A time zone, like Europe/Dublin.", default="UTC")

    @check
    def _has_a_length(self) -> None:
        if self.start.split() == self.end.split():
            raise Invalid("it closes as it opens; give it another time", "end")

    def is_open(self, now: datetime) -> bool:
        """It has opened since it last closed."""
        return self._last(self.start, now) > self._last(self.end, now)

    def next_change(self, now: datetime) -> datetime | None:
        times = self._times(self.end if self.is_open(now) else self.start, now - _CLOCK_CHANGE)
        return next((time for time in times if time > now), None)

    def _last(self, cron: str, now: datetime) -> datetime:
        times = self._times(cron, now + _CLOCK_CHANGE, reverse=True)
        return next((time for time in times if time <= now), _ANY_TIME)

    def _times(self, cron: str, since: datetime, *, reverse: bool = False) -> Iterator[datetime]:
        from zoneinfo import ZoneInfo

        from cronsim import CronSim

        local = since.astimezone(ZoneInfo(self.timezone))
        return (time.astimezone(UTC) for time in CronSim(cron, local, reverse=reverse))


class Window(TimeWindow):
    replicas: Count = field("The main workload's replicas while the window is open.")


def scheduled(windows: Sequence[Window], now: datetime) -> int | None:
    return max((window.replicas for window in windows if window.is_open(now)), default=None)
