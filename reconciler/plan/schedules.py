"""The time-dependent parts of a decision: the replica schedule, and the lowest-carbon start time for Jobs."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import groupby

from reconciler.model.decisions import Decision, Phase, Schedule, Start, Target
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.schedule import Window, scheduled
from reconciler.placement.groups import Occupancy
from reconciler.placement.webster import Bidder, divide, proportionally
from reconciler.plan.pins import Pins
from reconciler.render.intent import IntentRenderer
from reconciler.rollout.calendar import Calendar
from reconciler.rollout.clock import Deadline

_HOUR = timedelta(hours=1)


def with_schedule(
    decision: Decision, previous: Decision, renderer: IntentRenderer, pins: Pins, calendar: Calendar
) -> Decision:
    """Gives each target its schedule. During a freeze, a running target keeps its old windows."""
    windows = tuple(renderer.intent.spec.schedule)
    if not windows and all(target.scheduled is None for target in decision.staying):
        return decision

    def following(target: Target) -> Target:
        # Outside the windows, a target held at an earlier revision has that revision's replicas.
        is_behind, cluster = target.revision != target.as_desired.revision, renderer.fleet.clusters[target.cluster]
        try:
            variant = (pins.renderer_of(decision, target.commit) if is_behind else renderer).on(cluster)
        except Refusal:
            return target
        usual, peak = variant.unscheduled, variant.options[0].replicas or 0
        wanted = None if usual is None else Schedule(windows=windows, usual=usual, peak=peak)
        old = previous.target_on(target.cluster)
        # A target from state format 1 has `scheduled` but no `schedule`.
        is_known = old is not None and not old.dormant and (old.schedule is not None or old.scheduled is None)
        is_edited = old and is_known and _windows(old.schedule) != _windows(wanted)
        if old and is_edited and (wait := calendar.wait(decision.intent, decision.labels, [cluster])):
            kept = old.schedule and (wanted or old.schedule).replace(windows=old.schedule.windows)
            return target.replace(schedule=kept, wait=target.wait or wait)
        return target.replace(schedule=wanted, scheduled=target.scheduled if wanted else None)

    return decision.replace(targets=tuple(t if t.phase == Phase.RETIRING else following(t) for t in decision.targets))


def _windows(schedule: Schedule | None) -> tuple[Window, ...]:
    return schedule.windows if schedule else ()


def as_scheduled(decision: Decision, fleet: Fleet, now: datetime) -> Decision:
    """Sets each target's scheduled replicas. Placement has reserved room for the peak, so nothing else changes."""
    if not any(target.schedule for target in decision.targets):
        return decision
    peaks = {t.cluster: t.as_desired.size.replicas or 0 for t in decision.staying if t.cluster in fleet.clusters}
    shares = cache(partial(_shares, peaks=peaks, domains=_quorum_domains(fleet, decision.labels, peaks)))

    def for_now(target: Target) -> Target:
        schedule, room = target.schedule, target.size.replicas
        if schedule is None or room is None or target.cluster not in peaks:
            return target
        total = schedule.usual if (in_window := scheduled(schedule.windows, now)) is None else in_window
        share = shares(total)[target.cluster] if decision.is_divided else total
        if decision.is_divided and room > peaks[target.cluster]:  # Keep its share until its successors are healthy.
            share = max(share, round(total * room / (schedule.peak or room)))
        return target.replace(scheduled=min(share, room))

    return decision.replace(targets=tuple(map(for_now, decision.targets)))


def window_changes(decisions: Iterable[Decision], now: datetime) -> Iterator[Deadline]:
    for decision in decisions:
        schedules = [t.schedule for t in decision.targets if t.schedule and t.phase != Phase.RETIRING]
        for schedule, _ in groupby(schedules):
            times = (window.next_change(now) for window in schedule.windows)
            yield from (Deadline(time, decision.intent) for time in times if time)


def _quorum_domains(fleet: Fleet, labels: Mapping[str, str], clusters: Collection[str]) -> list[list[str]]:
    """The clusters, grouped by their domain in the intent's quorum. With no quorum, they form one group."""
    domains = dict[str | None, list[str]]()
    quorums = (Occupancy(g) for g in fleet.groups.values() if g.spec.rule == "quorum" and g.spec.binds_clusters)
    quorum = next((each for each in quorums if each.has(labels)), None)
    for name in clusters:
        domains.setdefault(quorum.domain(fleet.clusters[name]) if quorum else None, []).append(name)
    return list(domains.values())


def _shares(total: int, peaks: dict[str, int], domains: list[list[str]]) -> dict[str, int]:
    """Divides replicas evenly over the domains, and within each in proportion to the clusters' peaks."""
    parts = divide(total, [Bidder(weight=1, cap=sum(peaks[name] for name in each)) for each in domains], proportionally)
    shares: dict[str, int] = {}
    for names, part in zip(domains, parts, strict=True):
        bidders = [Bidder(weight=peaks[name], cap=peaks[name]) for name in names]
        shares |= zip(names, divide(part, bidders, proportionally), strict=True)
    return shares


def start_times(intent: Intent, previous: Decision | None, now: datetime) -> list[datetime]:
    """Now, and each later full hour up to the deadline. Carbon intensity repeats daily, so one day is enough."""
    if intent.spec.start_within is None:
        return []
    last = min(
        previous.start_by if previous and previous.start_by else now + intent.spec.start_within, now + 24 * _HOUR
    )
    hour = now.replace(minute=0, second=0, microsecond=0)
    return [now, *(hour + n * _HOUR for n in range(1, 25) if hour + n * _HOUR <= last)]


def with_starts(
    decision: Decision, previous: Decision, intent: Intent, clusters: list[Cluster], now: datetime
) -> Decision:
    """Chooses start times, once per revision and target, so that no later pass or restart postpones them again."""
    if intent.spec.start_within is None:
        return decision.replace(start_by=None, starts={})
    start_by, starts, started = now + intent.spec.start_within, {}, set[str]()
    if decision.desired == previous.desired:
        start_by = min(start_by, previous.start_by or start_by)  # The window may have been shortened.
        starts = {name: start for name, start in previous.starts.items() if start.at <= start_by}
        started = {target.cluster for target in previous.staying if not (target.dormant or target.next)}
    decision = decision.replace(start_by=start_by)
    times = start_times(intent, decision, now)
    for cluster in clusters:
        if cluster.name not in starts and cluster.name not in started:
            _, best = min((cluster.carbon_at(time.hour) or 0, time) for time in times)
            carbon, instead_of = cluster.carbon_at(best.hour), cluster.carbon_at(now.hour)
            starts[cluster.name] = Start(at=best, carbon=carbon, instead_of=instead_of)
    return decision.replace(
        starts={cluster.name: starts[cluster.name] for cluster in clusters if cluster.name in starts}
    )
