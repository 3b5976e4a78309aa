"""A fleet and its state as a request for placement."""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from reconciler.model.decisions import Decision, Phase, Target
from reconciler.model.k8s.demand import Option
from reconciler.model.k8s.objects import JOB, POD
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster, Taint
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.placement.request import IntentRequest, Occupant, PlacementRequest, Scaled
from reconciler.plan.schedules import start_times
from reconciler.plan.uncharged import as_charged
from reconciler.render.intent import IntentRenderer
from reconciler.render.renderer import Renderer
from reconciler.render.workloads import workloads_in
from reconciler.rollout.calendar import Calendar
from reconciler.rollout.failover import is_isolated

_UNREACHABLE = Taint(key="reconciler/unreachable", effect="NoSchedule")


def placement_request(
    renderer: Renderer,
    state: State,
    held: Collection[str],
    resting: Container[str],
    starts: Mapping[str, Sequence[Target]],
    calendar: Calendar,
    now: datetime,
) -> PlacementRequest:
    """`starts` has the targets that placement should treat as running."""
    fleet = renderer.fleet
    unreachable = [] if is_isolated(state, fleet.clusters) else [c for c in fleet.clusters if not state.is_reachable(c)]
    intents = []
    for name, intent in fleet.intents.items():
        if name not in held and name not in resting:
            running = [as_charged(target, renderer.of(intent), state) for target in starts.get(name, ())]
            whole = intent_request(renderer.of(intent), state.decisions.get(name), running, unreachable)
            homes = [fleet.clusters[t.cluster] for t in whole.targets if t.cluster in fleet.clusters]
            if calendar.wait(name, intent.labels, homes) or any(
                c.spec.suspend or intent.is_suspended_on(c) for c in homes
            ):
                whole = replace(whole, lingers=True)
            if times := start_times(intent, state.decisions.get(name), now):
                # Carbon intensity changes hourly, and a Job that moved to follow it would run again and again.
                settled = replace(whole.rules, rebalance=False)
                whole = replace(whole, rules=settled, hours=tuple(sorted({time.hour for time in times})))
            whole = replace(whole, scaled=scaled) if (scaled := _scaled(whole.targets, state)) else whole
            intents.append(_less_finished_jobs(whole, renderer, state))
    occupants = []
    # Intents rest only on pools that have room for them, so if all do, there is nothing to add up.
    for name, decision in state.decisions.items() if intents or not all(n in resting for n in state.decisions) else ():
        if name in held:
            occupants.append(occupant(_with_division(decision, renderer), state))
        elif name in resting:
            occupants.append(occupant(decision, state, partial(_options, renderer, name)))
        elif name not in fleet.intents:  # A removed intent still takes up room, but no longer counts in a group.
            retiring = tuple(target.replace(phase=Phase.RETIRING) for target in decision.targets)
            occupants.append(occupant(decision.replace(targets=retiring), state))
    # The measurements of an unreachable cluster are stale, so drop them.
    facts = {n: each if state.is_reachable(n) else each.replace(measured=None) for n, each in state.facts.items()}
    return PlacementRequest(list(fleet.clusters.values()), intents, occupants, list(fleet.groups.values()), facts)


def _options(renderer: Renderer, intent: str, cluster: Cluster) -> Sequence[Option]:
    return renderer.of(renderer.fleet.intents[intent]).on(cluster).options


def occupant(
    decision: Decision, state: State, options: Callable[[Cluster], Sequence[Option]] | None = None
) -> Occupant:
    scaled = _scaled(decision.targets, state)
    return Occupant(decision.intent, decision.labels, decision.targets, scaled, decision.is_divided, options)


def _with_division(decision: Decision, renderer: Renderer) -> Decision:
    """State format 1 did not record whether replicas are divided."""
    intent = renderer.fleet.intents.get(decision.intent)
    with suppress(Refusal):
        if intent and not any(target.pods for target in decision.targets):
            return decision.replace(is_divided=renderer.of(intent).rules.divide is not None)
    return decision


def _scaled(targets: Sequence[Target], state: State) -> Scaled:
    return {target.cluster: found for target in targets if (found := state.scaled(target))}


def intent_request(
    renderer: IntentRenderer, previous: Decision | None, targets: Sequence[Target] = (), unreachable: Sequence[str] = ()
) -> IntentRequest:
    spec, failover = renderer.intent.spec, renderer.rules.failover
    shunned = dict.fromkeys(unreachable if failover else (), _UNREACHABLE)
    for name, outage in previous.outages.items() if previous else ():
        shunned[name] = Taint(key=f"reconciler/{outage.cause}", effect="NoExecute")
    return IntentRequest(
        name=renderer.intent.name,
        rules=renderer.rules,
        options=lambda cluster: renderer.on(cluster).options,
        is_uniform=lambda: renderer.is_uniform,
        has_volumes=lambda cluster: renderer.on(cluster).has_volume_claims,
        labels=renderer.intent.labels,
        priority=spec.priority,
        targets=[target.as_desired for target in targets],
        behind=[target.cluster for target in targets if target.next],
        shunned=shunned,
        lingers=bool(renderer.rollout or spec.depends_on),
        spread_over=previous.spread_over if previous else {},
    )


def _less_finished_jobs(whole: IntentRequest, renderer: Renderer, state: State) -> IntentRequest:
    """A Job that has run, and has not changed since, needs no room."""
    seen = ((target, state.status_of(whole.name, target.cluster)) for target in whole.targets)
    ran = {target.cluster: (target, status) for target, status in seen if status.jobs or status.hooks}
    if not ran:
        return whole

    @cache
    def options_on(name: str) -> list[Option]:
        (target, status), cluster = ran[name], renderer.fleet.clusters[name]
        variant = renderer.of(renderer.fleet.intents[whole.name]).on(cluster)
        done = {
            job.name
            for job in workloads_in(variant.sized(target.size, cluster))
            if (job.manifest.policy.hook and job.manifest.id.type in (JOB, POD) and status.revision == target.revision)
            or (
                (run := status.jobs.get(job.manifest.id.key))
                and run.outcome != "started"
                and run.hash in map(job.manifest.hash_for, (whole.name, *state.decisions[whole.name].former_names))
            )
        }
        return [
            replace(option, demands=tuple(replace(d, pods=0) if d.name in done else d for d in option.demands))
            if option.flavor == target.size.flavor and option.replicas == target.size.replicas
            else option
            for option in variant.options
        ]

    def options(cluster: Cluster) -> Sequence[Option]:
        return options_on(cluster.name) if cluster.name in ran else whole.options(cluster)

    def is_finished(name: str) -> bool:
        try:
            return name in renderer.fleet.clusters and any(
                option.demands and not any(demand.pods for demand in option.demands if not demand.is_reserve)
                for option in options_on(name)
            )
        except Refusal:  # Placement hits the same error, and holds the intent.
            return False

    return replace(whole, options=options, is_uniform=lambda: False, finished_on=frozenset(filter(is_finished, ran)))
