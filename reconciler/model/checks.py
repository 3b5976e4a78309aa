"""One target's rollout checks: the plan requests them, and the sync records their results."""

from datetime import datetime, timedelta

from msgspec import Struct

from reconciler.model.decisions import Target, Wave
from reconciler.model.spec.rollout import Check
from reconciler.model.status import CheckResult, Health, TargetStatus
from reconciler.model.values import digest


class Soak(Struct, frozen=True):
    checks: tuple[Check, ...]
    length: timedelta
    earliest: datetime
    """When the revision reached the target. Earlier samples say nothing about that revision."""

    @classmethod
    def of(cls, checks: list[Check], length: timedelta, wave: Wave, target: Target) -> "Soak":
        return cls(() if wave.is_revert else tuple(checks), length, target.updated or wave.since)

    def start(self, status: TargetStatus) -> datetime | None:
        is_healthy = status.health == Health.HEALTHY
        return max(self.earliest, status.healthy_since) if is_healthy and status.healthy_since else None

    def asked(self, check: Check, start: datetime) -> str:
        bounds = (check.query, check.min, check.max, check.failures, check.interval.total_seconds())
        return digest([*bounds, self.length.total_seconds(), start.timestamp()])[:12]

    def result(self, check: Check, status: TargetStatus) -> CheckResult | None:
        """The recorded result, if it is for exactly this check and this soak."""
        start, found = self.start(status), status.checks.get(check.name)
        return found if start and found and found.asked == self.asked(check, start) else None
