"""Figures at even steps of time, with NaN where there is none."""

from datetime import datetime, timedelta, tzinfo

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]

STEP = 60
DAY = 24
WEEK = 7 * DAY
_EPOCH_HOUR_OF_WEEK = 3 * DAY  # 1970 began on a Thursday.


class Minutes(Struct, frozen=True):
    start: int
    count: int

    @classmethod
    def before(cls, now: datetime, length: timedelta) -> "Minutes":
        count = int(length.total_seconds()) // STEP
        return cls((int(now.timestamp()) // STEP - count + 1) * STEP, count)

    @property
    def end(self) -> int:
        return self.start + (self.count - 1) * STEP


class Hours(Struct, frozen=True):
    """Hourly peaks and means by wall-clock time, so that daylight saving does not shift a pattern."""

    peaks: Floats
    means: Floats
    first: int = 0
    """The first entry's hour of the week, from Monday 00:00."""

    @classmethod
    def of(cls, values: Floats, start: int, zone: tzinfo) -> "Hours":
        times = start + STEP * np.arange(len(values))
        quarters, which = np.unique(times // 900, return_inverse=True)
        offsets = [datetime.fromtimestamp(int(q) * 900, zone).utcoffset() or timedelta() for q in quarters]
        hours = (times + np.array([int(offset.total_seconds()) for offset in offsets])[which]) // 3600
        first, known = int(hours.min()), ~np.isnan(values)
        peaks = np.full(int(hours.max()) - first + 1, np.nan)
        np.fmax.at(peaks, hours - first, values)
        sums, counts = (np.bincount(hours[known] - first, w, len(peaks)) for w in (values[known], None))
        means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
        return cls(peaks, means, (first + _EPOCH_HOUR_OF_WEEK) % WEEK)

    def __len__(self) -> int:
        return len(self.peaks)

    def until(self, end: int) -> "Hours":
        return Hours(self.peaks[:end], self.means[:end], self.first)

    @property
    def of_week(self) -> NDArray[np.int64]:
        return (self.first + np.arange(len(self), dtype=np.int64)) % WEEK


def p95(values: Floats) -> float:
    return float(np.nanpercentile(values, 95))


def peak(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmax(values))


def trend(values: Floats, points: int = 42) -> tuple[float | None, ...]:
    return tuple(peak(part) for part in np.array_split(values, min(points, len(values))))
