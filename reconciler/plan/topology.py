"""The topology given to an intent's templates: which clusters the intent and its dependencies run on."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from functools import cache

from msgspec import Struct, field

from reconciler.model.decisions import Decision, Target
from reconciler.model.k8s.demand import Demand
from reconciler.model.k8s.secrets import public_digest
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.model.topology import Members, Topology, TopologyRef
from reconciler.model.wait import Wait
from reconciler.plan.pins import Pins
from reconciler.render.content import fingerprint
from reconciler.render.estimates import Estimates, asks_alike, varied
from reconciler.render.intent import IntentRenderer
from reconciler.render.topology import Reads, View, described
from reconciler.rollout.members import members_of, move_of, planned
from reconciler.rollout.targets import DesiredTarget


def estimates_from(state: State, earlier: Estimates) -> Estimates:
    @cache
    def recorded(name: str) -> tuple[Members, Members]:
        decision = state.decisions.get(name)
        return (members_of(decision, earlier.fleet.clusters), planned(decision.targets)) if decision else ((), ())

    return replace(earlier, recorded=recorded)


class Told(Struct, frozen=True):
    """The topology for each of an intent's clusters. Empty if its templates do not read the topology."""

    views: Mapping[str, View] = field(default_factory=dict)
    refs: Mapping[str, TopologyRef] = field(default_factory=dict)
    topologies: Mapping[str, Topology] = field(default_factory=dict)
    next: str | None = None
    wait: Wait | None = None


def told(
    renderer: IntentRenderer,
    own: Decision,
    decided: Mapping[str, Decision],
    chosen: Sequence[str],
    estimates: Estimates,
) -> Told:
    """`own` has the targets that placement chose. Also refuses an intent that would not render after its moves."""
    clusters, needs = renderer.fleet.clusters, [decided[name] for name in renderer.intent.spec.depends_on]
    places = {each.cluster: each for each in planned(own.targets)}

    def topology(members: Callable[[Decision], Members]) -> Topology:
        # A dependency that runs nowhere gets an estimate. Its dependents wait at their gate anyway.
        found = {need.intent: members(need) or estimates.members(need.intent) for need in needs}
        return Topology(members=members(own), dependencies=found)

    def views(whole: Topology) -> dict[str, View]:
        listed = places | {each.cluster: each for each in whole.members or ()}
        return {name: View.of(whole, listed[name], lambda other: described(clusters[other])) for name in chosen}

    now = topology(lambda decision: members_of(decision, clusters))
    final = topology(lambda decision: tuple(each for each in planned(decision.targets) if each.cluster in clusters))
    seen, reads = views(now), Reads()
    for name, view in (*seen.items(), *(views(final).items() if final != now else ())):
        reads |= _checked(renderer, clusters[name], view, is_varied=name == chosen[0])
    now, final, listed = reads.of(now), reads.of(final), {each.cluster for each in now.members or ()}
    pinned = now.digest
    refs = {
        name: TopologyRef(
            digest=pinned,
            index=view.own.index,
            replicas=view.own.replicas if reads.members and name not in listed else None,
        )
        for name, view in seen.items()
    }
    moving = [own] * (now.members != final.members)
    moving += (need for need in needs if now.dependencies.get(need.intent) != final.dependencies.get(need.intent))
    wait = next(filter(None, map(move_of, moving)), None)
    return Told(seen, refs, {pinned: now, final.digest: final}, final.digest if wait else None, wait)


def _checked(renderer: IntentRenderer, cluster: Cluster, view: View, *, is_varied: bool) -> Reads:
    """Refuses resource demands that depend on the topology, when they are committed and not during a failover."""
    variant = renderer.on(cluster, view=view)
    others = [renderer.on(cluster).options]
    with suppress(Refusal):
        others += [renderer.on(cluster, view=varied(view)).options] if is_varied else []
    if not all(asks_alike(variant.options, other) for other in others):
        message = (
            "its replicas, requests, volumes or nodes depend on target, intent.clusters or dependencies. Placement "
            "needs those before it can say where anything runs: use overrides, or placement.divide."
        )
        raise renderer.fleet.origin(renderer.intent).at("spec").refusal("demand-depends", message)
    return variant.reads


def as_rendered(desired: DesiredTarget, estimated: Sequence[Demand], real: Sequence[Demand]) -> DesiredTarget:
    """Updates a target to the real render. Placement used an estimate, whose workload names and labels may differ."""
    pairs = list(zip(estimated, real, strict=True))
    names, by_key = {old.name: new.name for old, new in pairs}, {old.workload: new for old, new in pairs}
    return replace(
        desired,
        size=desired.size.replace(pools={names[name]: pool for name, pool in desired.size.pools.items()}),
        pods=tuple(by_key[each.workload].recorded(each.pool, each.count) for each in desired.pods),
    )


def readdressed(goal: Decision, before: Decision, renderer: IntentRenderer, pins: Pins, state: State) -> set[str]:
    """The clusters where the next revision changes nothing but the topology."""

    def is_same_source(target: Target) -> bool:
        old = before.target_on(target.cluster)
        if not (old and old.revision != target.revision and before.told(old)):
            return False
        try:
            cluster, view = renderer.fleet.clusters[old.cluster], pins.view(before, old, None)
            manifests = renderer.sized(cluster, old.size, old.release, view)
            is_same = state.status_of(goal.intent, old.cluster).has_begun(old) and old.attempt == target.attempt
            is_same = is_same and public_digest(manifests) == old.digest and pins.renders_as_at(before, old, old.commit)
            return is_same and fingerprint(manifests) == fingerprint(pins.render(before, old))
        except Refusal:
            return False

    return {target.cluster for target in goal.staying if is_same_source(target)} if before.topologies else set()


def with_failovers(
    goal: Decision, before: Decision, decided: Mapping[str, Decision], clusters: Container[str], state: State
) -> Decision:
    """Marks the targets whose next revision only takes a failed cluster out. `clusters` are those `readdressed`."""

    def has_failed(cluster: str, whose: Decision | None) -> bool:
        is_given_up = cluster in state.removed and not state.removed[cluster].status.reachable
        return is_given_up or bool(whose and cluster in whose.outages)

    def follows(target: Target) -> bool:
        old = before.target_on(target.cluster)
        if old is None or old.revision == target.revision:
            return bool(old and old.follows_failover)
        if target.cluster not in clusters or (topology := before.told(old)) is None:
            return False
        lists = [(goal, topology.members or ()), *((decided.get(n), each) for n, each in topology.dependencies.items())]
        return any(has_failed(each.cluster, whose) for whose, members in lists for each in members)

    if not before.topologies:
        return goal
    staying = {target.cluster for target in goal.staying}
    return goal.replace(
        targets=tuple(t.replace(follows_failover=t.cluster in staying and follows(t)) for t in goal.targets)
    )


def less_unused(decision: Decision) -> Decision:
    if not decision.topologies:
        return decision
    pins = (pin for target in decision.targets for pin in (target, target.next, target.good))
    used = {decision.next_topology, *(pin.topology.digest for pin in pins if pin and pin.topology)}
    return decision.replace(topologies={key: each for key, each in sorted(decision.topologies.items()) if key in used})
