"""One window with more replicas, where that would have been cheaper and no less safe than a flat count."""

import numpy as np
from msgspec import Struct

from reconciler.model.results.advice import Period
from reconciler.model.spec.schedule import Window
from reconciler.usage.forecast import forecast
from reconciler.usage.series import DAY, WEEK, Floats, Hours

LEAST_GAIN = 0.1
_HELD_OUT = {"daily": 3 * DAY, "weekly": WEEK}


class Timetable(Struct, frozen=True):
    usual: int
    peak: int
    start: int
    hours: int
    days: tuple[int, ...]
    """The weekdays on which the window opens. Monday is 0."""

    @property
    def by_hour(self) -> Floats:
        week = np.full(WEEK, float(self.usual))
        for day in self.days:
            week[(day * DAY + self.start + np.arange(self.hours)) % WEEK] = self.peak
        return week

    def window(self, timezone: str) -> Window:
        later, end = divmod(self.start + self.hours, DAY)
        start_at, end_at = f"0 {self.start} * * {_days(self.days, 0)}", f"0 {end} * * {_days(self.days, later)}"
        return Window(start=start_at, end=end_at, timezone=timezone, replicas=self.peak)


def propose_timetable(wanted: Hours, period: Period, least: int, flat: int) -> tuple[Timetable | None, str]:
    """A timetable, backtested on the last days of history, and a sentence on the result. `wanted` is in replicas."""
    cut = len(wanted) - _HELD_OUT[period]
    actual, slots = wanted.peaks[cut:], wanted.of_week[cut:]
    if cut < DAY or np.isnan(wanted.peaks[:cut]).all() or np.isnan(actual).all():
        return None, "there is too little history to backtest a schedule"
    given = _fit(wanted.until(cut), period, least, flat).by_hour[slots]
    gain, short = 1 - given.mean() / flat, int(((given < actual) & (given < flat)).sum())
    tried = f"in a backtest on the last {len(actual) // DAY} days, a schedule"
    if short > 0.03 * len(actual):
        return None, f"{tried} fell short in {short} of {len(actual)} hours, so none is proposed"
    final = _fit(wanted, period, least, flat)
    if min(gain, 1 - final.by_hour.mean() / flat) < LEAST_GAIN:
        return None, f"{tried} saved too little, so none is proposed"
    return final, f"{tried} saved {gain:.0%} of the replica hours, and fell short in {short} of {len(actual)} hours"


def _fit(past: Hours, period: Period, least: int, flat: int) -> Timetable:
    """The cheapest timetable that covers the forecast. Its peak is the flat count, so it needs no more capacity."""
    needed = np.clip(np.ceil(forecast(past, period)), least, flat)
    best = Timetable(flat, flat, 0, 1, ())
    for usual in np.unique(needed)[:-1]:
        busy = np.flatnonzero(needed > usual)
        for start in range(DAY):
            days, offsets = np.divmod((busy - start) % WEEK, DAY)
            found = Timetable(int(usual), flat, start, int(offsets.max()) + 1, tuple(np.unique(days).tolist()))
            if found.hours < DAY and found.by_hour.sum() < best.by_hour.sum():
                best = found
    return best


def _days(days: tuple[int, ...], later: int) -> str:
    numbers = sorted((day + later + 1) % 7 for day in days)  # For cron, Sunday is 0.
    if len(numbers) == 7:
        return "*"
    is_run = len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1
    return f"{numbers[0]}-{numbers[-1]}" if is_run else ",".join(map(str, numbers))
