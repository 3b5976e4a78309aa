"""One intent's decision: from where placement puts it to what each target runs now."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import product

from msgspec import Struct, field

from reconciler.model.decisions import Decision, Size, Target
from reconciler.model.k8s.units import span
from reconciler.model.problems import Problem, listing
from reconciler.model.results.summaries import progress
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.rollout import DEFAULT_TIMEOUT
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.placement.engine import Placement
from reconciler.placement.fit import MAY_NOT_RUN
from reconciler.placement.request import Choice
from reconciler.plan.approvals import require_approvals_to_apply
from reconciler.plan.checks import unanswerable
from reconciler.plan.pins import Pins
from reconciler.plan.releases import Releases
from reconciler.plan.revisions import Rendered, has_changed, is_revert, revise, unaffected
from reconciler.plan.schedules import as_scheduled, with_schedule, with_starts
from reconciler.plan.tenants import demand_elsewhere
from reconciler.plan.topology import Told, as_rendered, less_unused, readdressed, told, with_failovers
from reconciler.render.intent import IntentRenderer
from reconciler.render.renderer import Renderer
from reconciler.rollout.calendar import Calendar
from reconciler.rollout.clock import Clock, Deadline
from reconciler.rollout.gates.dependency import with_former_networks
from reconciler.rollout.gates.suspension import suspension
from reconciler.rollout.members import serving
from reconciler.rollout.progress import RolloutContext, gated
from reconciler.rollout.targets import DesiredTarget, advance

_NOTHING: dict[str, dict[str, str]] = {}


class Decider(Struct):
    """Must be given each intent after its dependencies."""

    renderer: Renderer
    pins: Pins
    releases: Releases
    commit: str
    state: State
    clock: Clock
    calendar: Calendar
    placement: Placement
    decisions: dict[str, Decision]
    deadlines: list[Deadline] = field(default_factory=list)
    fresh: set[tuple[str, str]] = field(default_factory=set)
    """The intents and clusters that have been rendered from the tip."""

    def decide(self, intent: Intent) -> Decision:
        fleet, result, renderer = self.renderer.fleet, self.placement.results[intent.name], self.renderer.of(intent)
        file = fleet.origin(intent).file
        previous = self.state.decisions.get(intent.name) or Decision(intent=intent.name, file=file)
        groups = [group for group in fleet.groups.values() if group.spec.members.matches(intent.labels)]
        groups = [group for group in groups if group.spec.binds_clusters]
        targets_for = partial(self._targets, renderer, stuck=result.stuck, in_pairs=bool(groups))
        desired, topology = dict(self._placed(renderer, previous, result.choices or {})), Told()
        if not renderer.is_uniform and any(renderer.on(fleet.clusters[name]).reads for name in desired):
            targets = targets_for(previous, desired, 0)
            moved = previous.replace(targets=targets, serving=serving(previous, targets))
            topology = told(renderer, moved, self.decisions, list(desired), self.renderer.estimates)
        rendered = self._render(renderer, desired, topology)
        self.fresh.update(product([intent.name], rendered))
        previous, revision = revise(previous, renderer, rendered, topology.views, self.state, self.pins, self.commit)
        asked, targets = {*desired, *result.stuck}, targets_for(previous, desired, revision.number)
        goal = previous.replace(
            file=file,
            namespace=intent.namespace,
            labels=intent.labels,
            depends_on=tuple(intent.needs),
            renamed_from=intent.spec.renamed_from,
            rollout_policy=(renderer.waves_policy or previous.rollout_policy) if intent.tenant else None,
            is_divided=renderer.rules.divide is not None,
            removed=False,
            desired=revision,
            hold=None,
            targets=targets,
            serving=serving(previous, targets),
            topologies=previous.topologies | dict(topology.topologies),
            next_topology=topology.next,
            topology_wait=topology.wait,
            why=previous.why if asked == {target.cluster for target in previous.staying} else result.why,
            spread_over=result.spread_over,
        )
        rollout, clusters = renderer.rollout, [fleet.clusters[name] for name in sorted(asked)]
        require_approvals_to_apply(renderer, clusters)
        # A canary cluster that the intent has failed over from still counts as its canary.
        awaited = [fleet.clusters[name] for name, outage in previous.outages.items() if outage.cause == "unreachable"]
        goal = with_starts(goal, previous, intent, clusters, self.clock.now)
        only_told = readdressed(goal, previous, renderer, self.pins, self.state)
        goal = with_failovers(goal, previous, self.decisions, only_told, self.state)
        is_new = revision != previous.desired
        context = RolloutContext(
            before=previous,
            goal=goal,
            decided=self.decisions,
            fleet=fleet,
            state=self.state,
            clock=self.clock,
            calendar=self.calendar,
            content=partial(self.pins.content, goal),
            groups=groups,
            readdressed=only_told,
            rollout=rollout,
            waves={cluster.name: rollout.wave_of(cluster) for cluster in (*clusters, *awaited)} if rollout else {},
            suspended={name for name in asked if suspension(goal, name, fleet)} if rollout else (),
            short_of_room=result.stuck,
            unaffected=unaffected(previous, renderer, desired, rendered, self.state, self.pins) if is_new else (),
            is_revert=is_new and rollout is not None and is_revert(previous, renderer, desired, rendered, self.pins),
            total_at=partial(self.pins.total_at, goal),
            repin=partial(self.pins.repin, goal, self.commit),
        )
        decision, deadlines = gated(context)
        times = (target.wait.until for target in decision.targets if target.wait and target.wait.kind == "start-time")
        self.deadlines += (*deadlines, *(Deadline(time, intent.name) for time in times if time))
        decision = less_unused(with_former_networks(decision, previous, self.state))
        decision = with_schedule(decision, previous, renderer, self.pins, self.calendar)
        return as_scheduled(decision, fleet, self.clock.now)

    def _placed(
        self, renderer: IntentRenderer, previous: Decision, choices: Mapping[str, Choice]
    ) -> Iterator[tuple[str, DesiredTarget]]:
        """By cluster, the target that placement has chosen, not yet rendered."""
        intent, before, total = renderer.intent, 0, sum(choice.size.share for choice in choices.values())
        tenant = intent.tenant
        for name, choice in choices.items():
            cluster, size = renderer.fleet.clusters[name], choice.size
            if size.pool and renderer.on(cluster).has_custom_workloads:
                size = size.replace(pools_custom_kinds=not self._runs_off_its_pool(previous, renderer, name))
            if renderer.rules.divide and total and renderer.on(cluster).counts:
                size, before = self._with_part(size, (before, total), previous, renderer, name), before + size.share
            demands = renderer.on(cluster).demands(size.flavor, size.replicas) if tenant else ()
            elsewhere = demand_elsewhere(demands, intent.namespace, cluster) if demands else _NOTHING
            charged = (choice.demand, choice.passed_over, elsewhere)
            yield name, DesiredTarget(size, "", choice.reason, *charged, None, choice.pods, choice.may_not_run)

    def _render(self, renderer: IntentRenderer, desired: dict[str, DesiredTarget], topology: Told) -> Rendered:
        """Renders each target, and stores its digest, Helm release and topology in `desired`."""
        rendered, releases, intent = {}, self.releases.given(topology.views), renderer.intent.name
        for name, want in desired.items():
            cluster, view, ref = renderer.fleet.clusters[name], topology.views.get(name), topology.refs.get(name)
            if view:
                both = (renderer.on(cluster, view=each) for each in (None, view))
                want = as_rendered(want, *(each.demands(want.size.flavor, want.size.replicas) for each in both))
            release = releases.of(renderer, cluster)
            rendered[name], digest = self.pins.from_tip(intent, name, want.size, release, view, ref)
            desired[name] = replace(want, digest=digest, release=release, topology=ref)
        return rendered

    def _targets(
        self,
        renderer: IntentRenderer,
        previous: Decision,
        desired: Mapping[str, DesiredTarget],
        revision: int,
        *,
        stuck: Collection[str],
        in_pairs: bool,
    ) -> tuple[Target, ...]:
        return advance(
            [target for target in previous.targets if target.cluster in renderer.fleet.clusters],
            {**desired, **dict.fromkeys(stuck)},
            revision,
            self.commit,
            renderer.attempt,
            self.clock.now,
            divided=renderer.rules.divide is not None,
            is_restored=previous.removed,
            was_divided=previous.is_divided,
            in_pairs=in_pairs,
            objection=partial(self.placement.objection, renderer.intent.name),
        )

    def _runs_off_its_pool(self, previous: Decision, renderer: IntentRenderer, cluster: str) -> bool:
        """Whether to leave custom kinds without a pool selector: adding one with no new commit would restart pods."""
        old = next((target.as_desired for target in previous.targets if target.cluster == cluster), None)
        clusters = renderer.fleet.clusters.keys() & {target.cluster for target in previous.staying}
        return bool(old and not old.size.pools_custom_kinds) and not has_changed(
            previous, renderer, clusters, self.state, self.pins, {}
        )

    def _with_part(
        self, size: Size, part: tuple[int, int], previous: Decision, renderer: IntentRenderer, cluster: str
    ) -> Size:
        """Sets `size.part`. An otherwise unchanged target keeps its old part, as a Job could not be updated."""
        old = next((t.as_desired.size for t in previous.staying if t.cluster == cluster), None)
        if (
            old
            and old.replace(part=None) == size
            and not has_changed(previous, renderer, [cluster], self.state, self.pins, {})
        ):
            return old
        return size.replace(part=part)

    def notices(self, decision: Decision) -> Iterator[Problem]:
        fleet, name = self.renderer.fleet, decision.intent
        renderer, origin = self.renderer.of(fleet.intents[name]), fleet.origins["Intent", name]
        rollout = renderer.rollout
        yield from unanswerable(decision, renderer)
        if decision.failed:
            message = (progress(decision, self.state) or "").removesuffix(".") + "."
            message += "" if "rollout.attempt" in message else " Push a new revision, or raise rollout.attempt."
            yield origin.at("spec", "rollout").problem("rollout-failed", message).about(intent=name)
        timeout = rollout.timeout if rollout else DEFAULT_TIMEOUT
        for target in decision.staying:
            if target.may_not_run:
                problem = origin.at("spec", "placement").problem(
                    MAY_NOT_RUN, f"{name} may not run on {target.cluster}: {target.may_not_run}."
                )
                yield problem.about(intent=name, cluster=target.cluster).as_warning()
        for target in decision.targets:
            is_put_off = target.wait and target.wait.deliberate
            kept = [cluster for cluster in target.replaces if decision.target_on(cluster) and not is_put_off]
            self.deadlines += [Deadline(target.since + timeout, name)] if kept else []
            if kept and self.clock.now >= target.since + timeout and not self.state.is_healthy(name, target):
                cause = target.wait and f"it waits for {target.wait}"
                cause = cause or self.state.status_of(name, target.cluster).message or "see its status"
                message = f"it is not healthy there after {span(timeout)}, so it stays on {listing(kept)}: {cause}"
                yield origin.problem("move-blocked", message).about(intent=name, cluster=target.cluster).as_warning()
