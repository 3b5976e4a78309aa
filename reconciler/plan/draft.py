"""One attempt at a plan: place, decide, gate the removals, and look for conflicts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from operator import attrgetter

from msgspec import Struct, field

from reconciler.model.assignment import TargetWork
from reconciler.model.decisions import SUSPENDED, Decision, Target
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, Refusal, contained
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.placement.engine import Placement, place
from reconciler.placement.request import PlacementRequest
from reconciler.plan import guard
from reconciler.plan.blame import Push, signed
from reconciler.plan.conflicts import clashes, contests, names_wanted
from reconciler.plan.decide import Decider
from reconciler.plan.holds import blocked_removals, held
from reconciler.plan.pins import Pins
from reconciler.plan.placement_input import placement_request
from reconciler.plan.releases import Releases
from reconciler.plan.resting import Resting
from reconciler.plan.revisions import rewritten
from reconciler.plan.schedules import as_scheduled, window_changes
from reconciler.plan.tenants import over_quota
from reconciler.render.renderer import Renderer
from reconciler.rollout.calendar import Calendar
from reconciler.rollout.clock import Clock, Deadline
from reconciler.rollout.deferral import with_deferrals
from reconciler.rollout.departures import with_departures
from reconciler.rollout.gates.context import GateContext
from reconciler.rollout.targets import retire


class Draft(Struct):
    """A plan so far. It is redone after an error in one intent, which may change where others are placed."""

    placement: Placement
    holds: dict[str, list[Problem]]
    decisions: dict[str, Decision] = field(default_factory=dict)
    notices: list[Problem] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    deadlines: list[Deadline] = field(default_factory=list)
    fresh: set[tuple[str, str]] = field(default_factory=set)
    """The intents and clusters that were rendered from the latest commit."""
    settled: dict[str, Decision] = field(default_factory=dict)
    """The decisions of the intents that placement left unchanged, before fleet-wide steps such as the prune guard."""


class Drafter(Struct):
    """All that stays the same from one draft of a plan to the next."""

    renderer: Renderer
    pins: Pins
    releases: Releases
    work: Callable[[Decision, Target], TargetWork]
    commit: str
    push: Push | None
    state: State
    starts: Mapping[str, tuple[Target, ...]]
    """By intent, the targets that placement starts from."""
    resting: Resting
    clock: Clock
    calendar: Calendar
    allow_prune: str | None
    is_rewritten: bool

    @property
    def fleet(self) -> Fleet:
        return self.renderer.fleet

    def draft(self, holds: Mapping[str, list[Problem]]) -> Draft:
        """Stops at the first step that finds an error."""
        draft = self._place(holds)
        if not draft.errors:
            self._decide(draft)
        if not draft.errors:
            self._gate_removals(draft)
            self._check_conflicts(draft)
        return draft

    def _place(self, known: Mapping[str, list[Problem]]) -> Draft:
        state, resting, starts, clock = self.state, self.resting, self.starts, self.clock
        holds = {**known, **{each.intent or "": [each] for each in blocked_removals(self.fleet, state, known)}}
        request = placement_request(self.renderer, state, holds, resting.digests, starts, self.calendar, clock.now)
        try:
            draft = Draft(place(request), holds)
        except Exception:
            if not (culprits := list(_failing_alone(request))):
                raise
            return Draft(place(replace(request, intents=())), holds, errors=culprits)
        for name, result in sorted(draft.placement.results.items()):
            problems = [problem.about(intent=name) for problem in result.problems]
            if result.choices is not None:
                draft.notices += problems
            elif problems[0].code == "unplaced":
                holds[name] = problems
            else:
                draft.errors += problems
        return draft

    def _decide(self, draft: Draft) -> None:
        fleet, state, resting, clock, holds = self.fleet, self.state, self.resting, self.clock, draft.holds
        for name, problems in holds.items():
            recorded = state.decisions.get(name) or Decision(intent=name, file=fleet.origins["Intent", name].file)
            decision = held(self._with_removal_settings(recorded), problems, clock.now)
            draft.decisions[name] = as_scheduled(decision, fleet, clock.now)
        draft.decisions |= {name: state.decisions[name] for name in resting.digests}
        decider = Decider(
            self.renderer,
            self.pins,
            self.releases,
            self.commit,
            state,
            clock,
            self.calendar,
            draft.placement,
            draft.decisions,
        )
        needs = {name: intent.needs for name, intent in fleet.intents.items() if name not in holds}
        for name in _in_order(needs):
            if name in resting.digests:
                continue
            try:
                with contained(fleet.origins["Intent", name]):
                    decision = self._with_removal_settings(decider.decide(fleet.intents[name]))
                if fleet.intents[name].is_suspended:
                    draft.notices.append(said := Problem(SUSPENDED, f"{name} is suspended", "warning", intent=name))
                    hold = state.decisions[name].hold if name in state.decisions else None
                    decision = held(decision.replace(hold=hold), [said], clock.now)
            except Refusal as refusal:
                draft.errors += [problem.about(intent=name) for problem in refusal.problems]
                decision = Decision(intent=name, file="")  # Stands in until the draft is made again.
            if draft.placement.results[name].is_settled:
                draft.settled[name] = decision
            draft.decisions[name] = rewritten(decision, self.commit) if self.is_rewritten else decision
            draft.notices += (*decider.notices(decision), *self.releases.notices(decision))
        draft.errors += over_quota(draft.decisions, fleet, state)
        draft.deadlines, draft.fresh = decider.deadlines, decider.fresh

    def _gate_removals(self, draft: Draft) -> None:
        """Retires the intents that are gone, and asks the prune guard and the gates about all that is to be deleted."""
        fleet, state, clock = self.fleet, self.state, self.clock
        for name, decision in state.decisions.items():
            if name not in draft.decisions and (
                retiring := retire(self._in_inventory(decision), lambda _: "the intent was removed", clock.now)
            ):
                over = dict.fromkeys(("hold", "wave", "failed", "failure", "next_topology", "topology_wait"))
                draft.decisions[name] = decision.replace(
                    removed=True, targets=retiring, outages={}, home={}, why=(), serving=(), **over
                )
        guarded, held_back = guard.guarded(draft.decisions, fleet.settings.spec.prune, self.allow_prune)

        def context_of(decision: Decision) -> GateContext:
            return GateContext(decision, decision, guarded, fleet, state, clock, self.calendar)

        departing = with_departures(guarded, context_of)
        draft.decisions = {name: with_deferrals(each, state, context_of) for name, each in departing.items()}
        if self.push:
            draft.decisions = signed(draft.decisions, state, fleet, self.commit, self.push)
        draft.deadlines += window_changes(draft.decisions.values(), clock.now)
        draft.notices += held_back

    def _check_conflicts(self, draft: Draft) -> None:
        fleet, state, resting = self.fleet, self.state, self.resting
        # Resting intents have no conflicts with each other, so check only the clusters of planned intents.
        planned = (decision for name, decision in draft.decisions.items() if name not in resting.digests)
        busy = fleet.clusters.keys() & {target.cluster for decision in planned for target in decision.targets}
        there = [d for _, d in sorted(draft.decisions.items()) if any(t.cluster in busy for t in d.targets)]
        known = {each.intent: resting.objects(each) for each in there}
        works = [self.work(d, t) for d in there if not known[d.intent] for t in d.targets if t.cluster in busy]
        if any(known.values()):
            names = names_wanted(works, state)
            rivals = (d for d in there if any(name in names for *_, name in known[d.intent]))
            works += (self.work(d, t) for d in rivals for t in d.targets if t.cluster in busy)
            works.sort(key=attrgetter("intent"))
        draft.notices += (work.notice for work in works if work.notice)
        # A suspended target keeps its current objects, whatever is desired for it.
        ending = [work if work.suspended else work.at_the_end for work in works]
        fresh = draft.fresh | {(work.intent, work.target.cluster) for work in works if work.intent in resting.digests}
        fresh -= {(work.intent, work.target.cluster) for work in works if work.suspended}
        draft.errors += (*contests(ending, fresh, state), *clashes(ending, fresh, fleet, state, self.pins))

    def _with_removal_settings(self, decision: Decision) -> Decision:
        """Records the deletion policy and suspensions, which must still be known when the intent's file is gone."""
        intent, clusters = self.fleet.intents.get(decision.intent), self.fleet.clusters
        if intent is None:
            return decision
        there = self._in_inventory(decision) if intent.spec.suspend or intent.spec.overrides else ()
        suspended = [target.cluster for target in there if intent.is_suspended_on(clusters[target.cluster])]
        return decision.replace(orphans=intent.spec.deletion_policy == "orphan", suspended_on=tuple(suspended))

    def _in_inventory(self, decision: Decision) -> list[Target]:
        """Drops targets on removed clusters. A held intent keeps them, as the removal may be why it is held."""
        return [target for target in decision.targets if target.cluster in self.fleet.clusters]


def _in_order(needs: Mapping[str, Sequence[str]]) -> Iterable[str]:
    """The intents, each after its dependencies."""
    return filter(needs.__contains__, TopologicalSorter(needs).static_order()) if any(needs.values()) else needs


def _failing_alone(request: PlacementRequest) -> Iterator[Problem]:
    """Finds the intents behind an unexpected exception in placement, by placing each one alone."""
    for intent in request.intents:
        try:
            with contained(intent.rules.origin):
                place(replace(request, intents=[intent]))
        except Refusal as refusal:
            yield refusal.problems[0].about(intent=intent.name)
