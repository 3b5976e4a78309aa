"""A plan: each intent's decision, as a pure function of the fleet, the recorded state and the time."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from msgspec import Struct

from reconciler.downloads import PENDING
from reconciler.model.assignment import TargetWork, Unrendered
from reconciler.model.decisions import Decision, Target
from reconciler.model.facts import Capabilities, ClusterFacts
from reconciler.model.fleet import Fleet
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.intent import Intent
from reconciler.model.state import FleetRecord, RemovedCluster, State
from reconciler.model.status import ClusterStatus
from reconciler.model.structs import replace
from reconciler.placement.engine import Placement
from reconciler.plan import prefetch
from reconciler.plan.blame import Push
from reconciler.plan.checks import soak_of
from reconciler.plan.draft import Drafter
from reconciler.plan.memo import Memo, Page
from reconciler.plan.networks import require_ipam
from reconciler.plan.pins import Pins
from reconciler.plan.releases import Releases
from reconciler.plan.removed_clusters import left_running, remembered, returned
from reconciler.plan.renames import renamed, require_names_kept
from reconciler.plan.resting import Resting, kinds_of
from reconciler.plan.tenants import require_same_bounds, require_same_gates
from reconciler.plan.topology import estimates_from
from reconciler.plan.work import unrendered_work, work_for
from reconciler.render.renderer import Remotes, Renderer
from reconciler.render.sources.background import background
from reconciler.rollout.calendar import Calendar
from reconciler.rollout.clock import Clock, Deadline
from reconciler.rollout.failover import is_isolated, isolation_warnings, watched

_ECHOES = ("unplaced", "unknown-reference", "removal-blocked")

_Work = dict[tuple[str, str], tuple[Decision, TargetWork]]
"""By intent and cluster, with the decision that it was made from."""
_AtRest = tuple[Page | None, Mapping[str, str]]


class Plan(Struct, frozen=True):
    decisions: Mapping[str, Decision]
    problems: tuple[Problem, ...]
    deadlines: tuple[Deadline, ...]
    """The deadlines that have not passed."""
    placement: Placement
    status: Mapping[str, ClusterStatus]
    """The recorded status, without removed clusters and with renames applied."""
    removed: Mapping[str, RemovedCluster]
    facts: Mapping[str, ClusterFacts]
    capabilities: Mapping[str, Capabilities]
    consulted: frozenset[str]
    """The clusters whose facts went into a new Helm release, and so should be reread."""
    resting: Resting

    def state(self, record: FleetRecord | None) -> State:
        return State(record, self.decisions, self.status, self.removed, self.facts, self.capabilities)


class Planner:
    """Plans one fleet at one commit. `fleet_at` loads the earlier commits that targets are pinned to."""

    def __init__(
        self, fleet: Fleet, commit: str, fleet_at: Callable[[str], Fleet], remotes: Remotes, push: Push | None = None
    ) -> None:
        self.fleet, self._commit, self._push = fleet, commit, push
        self.renderer = Renderer(fleet, remotes)
        self.pins = Pins(self.renderer, fleet_at)
        self._releases: Releases
        self._calendar: Calendar
        self._work: _Work = {}
        self._resting: _AtRest = None, {}
        self._inherited: tuple[_AtRest, _Work] = self._resting, {}

    def inherit(self, earlier: "Planner") -> None:
        """Reuse the results of an earlier commit's planner, where they are still valid."""
        self.renderer.inherit(earlier.renderer)
        self._inherited = earlier._resting, earlier._work

    def plan(
        self,
        state: State,
        clock: Clock,
        allow_prune: str | None = None,
        *,
        is_rewritten: bool = False,
        memo: Memo | None = None,
    ) -> Plan:
        """`is_rewritten` is set after a force-push. With a `memo`, the plan's `placement` may omit resting intents."""
        state = returned(renamed(state, self.fleet), self.fleet)
        self._calendar = Calendar(self.fleet.freezes, clock.now)
        self.learn(state)
        resting = Resting(None if is_rewritten else memo, self.fleet, state, self._calendar)
        self._take_over_work(resting)
        with background():
            while (plan := self._plan(state, resting, clock, allow_prune, is_rewritten)) is None:
                pass
        self._resting = resting.page, resting.digests
        return plan

    def _take_over_work(self, resting: Resting) -> None:
        (page, before), work = self._inherited
        self._inherited = self._resting, {}
        if page is resting.page:
            same = {name for name, digest in resting.digests.items() if before.get(name) == digest}
            self._work |= {key: each for key, each in work.items() if key[0] in same}

    def _prepare(self, intents: Sequence[Intent], state: State, now: datetime) -> dict[str, list[Problem]]:
        """Starts the renders, and returns the problems of the intents that cannot be planned."""
        fleet = self.fleet
        prefetch.start_downloads(self.renderer, intents, state)
        # Prefetching is speculative, so it uses a throwaway Releases and marks no cluster as consulted.
        self.renderer.release_of = Releases(self.renderer, self.pins, state, now).of
        prefetch.start_charts(self.renderer, intents, state)
        prefetch.read_manifests(self.renderer, intents, state)
        self._releases = Releases(self.renderer, self.pins, state, now)
        self.renderer.release_of = self._releases.of
        holds = {name: list(broken.problems) for name, broken in fleet.broken.items()}
        for intent in intents:
            name = intent.name
            try:
                renderer, decision = self.renderer.of(intent), state.decisions.get(name)
                require_names_kept(intent, decision, fleet.origin(intent))
                require_same_bounds(intent, fleet, state)
                require_ipam(intent, fleet)
                require_same_gates(renderer, decision, self._calendar)
            except Refusal as refusal:
                holds[name] = [problem.about(intent=name) for problem in refusal.problems]
                if holds[name][0].code == PENDING and name in state.decisions and (hold := state.decisions[name].hold):
                    holds[name] = [Problem(hold.code, hold.reason, intent=name)]
        return holds

    def _plan(
        self, recorded: State, resting: Resting, clock: Clock, allow_prune: str | None, is_rewritten: bool
    ) -> Plan | None:
        """None if some resting intents turn out to need planning, so the caller must try again."""
        fleet, calendar = self.fleet, self._calendar
        intents = [intent for name, intent in fleet.intents.items() if name not in resting]
        holds = self._prepare(intents, recorded, clock.now)
        state = replace(recorded, removed=remembered(recorded, fleet, clock.now))
        state, starts, deadlines = self._watched(intents, state, holds, clock)
        drafter = Drafter(
            self.renderer,
            self.pins,
            self._releases,
            self.work,
            self._commit,
            self._push,
            state,
            starts,
            resting,
            clock,
            calendar,
            allow_prune,
            is_rewritten,
        )
        while True:
            draft = drafter.draft(holds)
            if resting.wake((problem.intent or "" for problem in draft.errors), draft.placement.overfull):
                return None
            if not draft.errors:
                break
            for problem in draft.errors:
                holds.setdefault(problem.intent or "", []).append(problem)
        reasons = [problem for problems in draft.holds.values() for problem in problems]
        if fleet.fatal:  # Report every problem in one run, except those that are only consequences.
            raise Refusal(*dict.fromkeys((*fleet.problems, *(p for p in reasons if p.code not in _ECHOES))))
        problems = (
            *fleet.unreadable,
            *map(self._unless_suspended, reasons),
            *fleet.notices,
            *draft.notices,
            *left_running(state, fleet),
            *isolation_warnings(state, fleet),
        )
        deadlines += (*draft.deadlines, *calendar.deadlines)
        unsettled = {*(problem.intent for problem in problems), *(deadline.intent for deadline in deadlines)}
        settled = (n for n, d in draft.settled.items() if n not in unsettled and d == recorded.decisions.get(n))
        reads = {n: found for n in settled if (found := self.renderer.of(fleet.intents[n]).reads) is not None}
        resting.note(reads, lambda decision: [self.work(decision, target) for target in decision.targets])
        removed, known = state.removed, self.renderer.capabilities
        pinned = (*draft.decisions.values(), *(each for cluster in removed.values() for each in cluster.decisions))
        return Plan(
            dict(sorted(draft.decisions.items())),
            tuple(dict.fromkeys(problems)),
            tuple(deadline for deadline in deadlines if not clock.has_passed(deadline)),
            draft.placement,
            {name: status for name, status in state.status.items() if name in fleet.clusters},
            removed,
            {name: facts for name, facts in state.facts.items() if name in fleet.clusters},
            {name: known[name] for d in pinned for t in d.targets for name in t.capabilities if name in known}
            if known
            else {},
            frozenset(self._releases.consulted),
            resting,
        )

    def learn(self, state: State) -> None:
        """Gives the renderer the recorded capabilities and topology estimates."""
        self.renderer.capabilities.update(state.capabilities)
        self.renderer.estimates = estimates_from(state, self.renderer.estimates)

    def work(self, decision: Decision, target: Target) -> TargetWork:
        key = (decision.intent, target.cluster)
        if key not in self._work or self._work[key][0] is not decision:
            work = work_for(decision, target, self.fleet, self.pins)
            if decision.wave and not decision.hold and (intent := self.fleet.intents.get(decision.intent)):
                with suppress(Refusal):
                    soak, queries = soak_of(decision, target, self.renderer.of(intent))
                    work = work.replace(soak=soak, queries=queries)
            self._work[key] = decision, work
        return self._work[key][1]

    def works(self, decision: Decision, clusters: Container[str], resting: Resting | None) -> list[TargetWork]:
        """The work on these clusters. With `resting`, a resting intent's is left unrendered."""
        targets = [target for target in decision.targets if target.cluster in clusters]
        if not (resting and targets and (objects := resting.objects(decision))):
            return [self.work(decision, target) for target in targets]
        digest, kinds = resting.digests[decision.intent], kinds_of(objects)
        return [
            unrendered_work(decision, each, self.fleet, Unrendered(digest, kinds, partial(self.work, decision, each)))
            for each in targets
        ]

    def _watched(
        self, intents: Sequence[Intent], state: State, holds: Mapping[str, object], clock: Clock
    ) -> tuple[State, dict[str, tuple[Target, ...]], list[Deadline]]:
        """The state with each intent's outages, the targets that placement starts from, and the failover deadlines."""
        decisions, starts, deadlines, clusters = dict(state.decisions), {}, [], self.fleet.clusters
        may_start = not is_isolated(state, clusters)
        for intent in intents:
            if (name := intent.name) in decisions and name not in holds:
                failover = self.renderer.of(intent).rules.failover
                decisions[name], starts[name], due = watched(
                    decisions[name], failover, state, clusters, clock, may_start=may_start and not intent.is_suspended
                )
                deadlines += due
        return replace(state, decisions=decisions), starts, deadlines

    def _unless_suspended(self, problem: Problem) -> Problem:
        """Turns `unplaced` into a warning for a suspended intent, so that it does not fail the pass."""
        intent = self.fleet.intents.get(problem.intent or "")
        return problem.as_warning() if problem.code == "unplaced" and intent and intent.is_suspended else problem

    def objects(self, intent: str) -> set[ObjectId]:
        """The objects of an intent that renders but is not placed."""
        for cluster in self.fleet.clusters.values():
            with suppress(Refusal):
                intent_renderer = self.renderer.of(self.fleet.intents[intent])
                return {manifest.id for manifest in intent_renderer.on(cluster).manifests}
        return set()
