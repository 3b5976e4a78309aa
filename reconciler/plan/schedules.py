"""What an intent's decision owes to the hour: its schedule, and the greenest start for its Jobs."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache, partial

from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.schedule import scheduled
from reconciler.model.state import Decision, Phase, Start, Target
from reconciler.placement.groups import Occupancy
from reconciler.placement.webster import Bidder, divide, proportionally
from reconciler.plan.pins import Pins
from reconciler.render.intent import IntentRenderer

_HOUR = timedelta(hours=1)


def with_schedule(decision: Decision, renderer: IntentRenderer, pins: Pins, now: datetime) -> Decision:
    """Placement has made room for the peak, so a window changes the replicas and nothing else."""
    windows = renderer.intent.spec.schedule
    if not windows and all(target.scheduled is None for target in decision.staying):
        return decision
    in_window = scheduled(windows, now)
    peaks = {target.cluster: target.as_desired.size.replicas or 0 for target in decision.staying}
    shares = cache(partial(_shares, peaks=peaks, domains=_quorum_domains(renderer, peaks)))

    def for_now(target: Target) -> int | None:
        # Outside the windows, one that is kept at an earlier revision has the replicas of that revision.
        is_behind = target.revision != target.as_desired.revision
        try:
            own = pins.renderer_of(decision, target.commit) if is_behind else renderer
            variant = own.on(renderer.fleet.clusters[target.cluster])
        except Refusal:
            return target.scheduled
        room = target.size.replicas
        if variant.unscheduled is None or room is None:
            return None
        total = variant.unscheduled if in_window is None else in_window
        if not renderer.rules.divide:
            return min(total, room)
        share = shares(total)[target.cluster]
        if room > peaks[target.cluster]:  # It keeps its part until those that take it over are healthy.
            share = max(share, round(total * room / (variant.options[0].replicas or room)))
        return min(share, room)

    targets = (t if t.phase == Phase.RETIRING else t.replace(scheduled=for_now(t)) for t in decision.targets)
    return decision.replace(targets=tuple(targets))


def _quorum_domains(renderer: IntentRenderer, clusters: Collection[str]) -> list[list[str]]:
    """The clusters by their domain in the intent's quorum. Without one, all are together."""
    fleet, domains = renderer.fleet, dict[str | None, list[str]]()
    quorums = (Occupancy(g) for g in fleet.groups.values() if g.spec.rule == "quorum" and g.spec.binds_clusters)
    quorum = next((each for each in quorums if each.has(renderer.intent.labels)), None)
    for name in clusters:
        domains.setdefault(quorum.domain(fleet.clusters[name]) if quorum else None, []).append(name)
    return list(domains.values())


def _shares(total: int, peaks: dict[str, int], domains: list[list[str]]) -> dict[str, int]:
    """Evenly over the domains, and in each as at the peak."""
    parts = divide(total, [Bidder(weight=1, cap=sum(peaks[name] for name in each)) for each in domains], proportionally)
    shares: dict[str, int] = {}
    for names, part in zip(domains, parts, strict=True):
        bidders = [Bidder(weight=peaks[name], cap=peaks[name]) for name in names]
        shares |= zip(names, divide(part, bidders, proportionally), strict=True)
    return shares


def start_times(intent: Intent, previous: Decision | None, now: datetime) -> list[datetime]:
    """Now, and each full hour after it that is still in time. Carbon repeats each day, so one day is enough."""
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
    """Chosen once for each revision and target, so that no later pass or restart puts it off again."""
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
