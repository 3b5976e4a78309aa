"""A workload's replicas and any schedule, across all the clusters that get them from the same field of the intent."""

import math
from collections.abc import Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from reconciler.model.results.advice import Period
from reconciler.model.spec.schedule import Window
from reconciler.model.structs import replace
from reconciler.usage.flavors import Choice, requests_at
from reconciler.usage.history import LEAST_MINUTES, History, Seen
from reconciler.usage.periods import find_period
from reconciler.usage.schedules import Timetable, propose_timetable
from reconciler.usage.series import Hours, Minutes, p95
from reconciler.usage.subjects import MAIN_REPLICAS, Subject

UTILIZATION = 0.5


class ReplicaPolicy(Struct, frozen=True):
    min_replicas: int
    timezone: str


class Count(Struct, frozen=True):
    current: int | None
    flat: int | None
    """The proposed replicas without a schedule."""
    timetable: Timetable | None = None
    period: Period | None = None
    reasons: tuple[str, ...] = ()
    schedule: tuple[Window, ...] = ()
    """The timetable, in the form of an intent's `schedule`."""

    @property
    def usual(self) -> int | None:
        return self.timetable.usual if self.timetable else self.flat


def choose_count(
    subjects: Sequence[Subject],
    seen: Mapping[Subject, Seen],
    choices: Mapping[Subject, Choice],
    minutes: Minutes,
    policy: ReplicaPolicy,
) -> Count:
    first = subjects[0]
    counts = [subject.pods for subject in subjects]
    current = sum(counts) if first.is_divided else max(counts)
    kept = Count(current, current) if first.source.shape.replicas else Count(None, None)
    histories = {s: h for s in subjects if isinstance(h := seen[s], History) and h.evidence.minutes >= LEAST_MINUTES}
    cores = {s: requests_at(s, choices[s].flavor).get("cpu", 0) / 1000 for s in histories}
    if not (histories and current and all(cores.values())):
        return kept
    each = np.array([history.total_cpu / (UTILIZATION * cores[s]) for s, history in histories.items()])
    wanted = each.sum(axis=0) if first.is_divided else np.fmax.reduce(each)
    if np.isnan(wanted).all():
        return kept
    is_solid = len(histories) == len(subjects) and not any(history.low_confidence for history in histories.values())
    zone, used = ZoneInfo(policy.timezone), np.sum([history.total_cpu for history in histories.values()], axis=0)
    period = find_period(Hours.of(used, minutes.start, zone)) if is_solid else None
    reasons = [f"its CPU has a {period} period" if period else "its CPU has no daily or weekly period"] * is_solid
    if first.kind != "Deployment":  # A StatefulSet's count is a matter of its data or its quorum.
        return replace(kept, period=period, reasons=tuple(reasons))
    if owner := _decided_by(subjects):
        return replace(kept, period=period, reasons=(*reasons, f"replicas are left to {owner}"))
    least = min(current, max(policy.min_replicas, len(subjects) if first.is_divided else 1))
    if not is_solid or any(history.evidence.killed_at is not None for history in histories.values()):
        least = current  # With fewer pods, each would use more memory.
    enough = math.ceil(p95(wanted) if first.is_divided else max(map(p95, each)))
    flat = max(least, enough)
    if flat > current and not any(choices[subject].lacks_cpu for subject in subjects):
        flat = current
    if flat != current:
        reasons.append(f"{flat} replicas keep CPU p95 within {UTILIZATION:.0%} of the requests")
    timetable = None
    if period and flat > least and _can_have_schedule(first):
        timetable, outcome = propose_timetable(Hours.of(wanted, minutes.start, zone), period, least, flat)
        reasons.append(outcome)
    schedule = (timetable.window(policy.timezone),) if timetable else ()
    return Count(current, flat, timetable, period, tuple(reasons), schedule)


def _decided_by(subjects: Sequence[Subject]) -> str | None:
    first = subjects[0]
    if any(subject.is_autoscaled for subject in subjects):
        return "its autoscaler"
    is_overridden = first.replicas_at[1] == "overrides" and "workloads" not in first.replicas_at
    if first.intent.spec.schedule and first.is_main and not is_overridden:
        return "its schedule"
    if not first.is_divided and len({subject.pods for subject in subjects}) > 1:
        return "its source, which gives each cluster its own"
    return None


def _can_have_schedule(subject: Subject) -> bool:
    """A schedule would also reach the clusters of an override that counts replicas under `workloads`."""
    sizes = (size for override in subject.intent.spec.overrides for size in override.workloads.values())
    return subject.replicas_at == MAIN_REPLICAS and all(size.replicas is None for size in sizes)
