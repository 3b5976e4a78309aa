"""Reading clusters' facts afresh, for a decision that needs them."""

from collections.abc import Callable, Mapping

from reconciler.engine.clusters import sync_all
from reconciler.engine.inputs import Loaded
from reconciler.engine.request import Request
from reconciler.model.facts import PARTS, ClusterFacts, FactsRequest
from reconciler.model.problems import Problem, has_errors
from reconciler.model.results.result import Scope
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.plan.assignments import assign
from reconciler.plan.facts import facts_requests
from reconciler.plan.planner import Plan
from reconciler.plan.renames import renamed
from reconciler.sync.cluster import Mode, SyncOptions

PATIENCE_SECONDS = 3
"""Per request, as all intents wait. A slower cluster keeps its recorded facts until a later sync reads them."""
MAX_READINGS = 3


class FactsReader:
    """Reads nothing twice for one decision, so that what a prompt has shown is what is then decided."""

    def __init__(self, request: Request, on_facts: Callable[[ClusterFacts], None]) -> None:
        self._request, self._on_facts = request, on_facts
        self._read: dict[str, FactsRequest] = {}
        self._silent: set[str] = set()
        self._loaded: Loaded | None = None

    def forget(self) -> None:
        """Call once the decision is made, so that the next one reads facts again."""
        self._read, self._silent = {}, set()

    def planned(self, loaded: Loaded, state: State, plan_from: Callable[[State], Plan], *, is_preview: bool) -> Plan:
        """Plans from the recorded facts, rereads the facts that the plan depends on, and plans again if they differ."""
        if loaded is not self._loaded:
            self._loaded = loaded
            self.forget()
        plan, fleet, problems = plan_from(state), loaded.planner.fleet, list[Problem]()
        for _ in range(0 if self._request.offline else MAX_READINGS):
            if not (
                asked := self._unread(loaded, state, facts_requests(plan, fleet, is_preview=is_preview, is_wide=False))
            ):
                break
            if any(each.room for each in self._read.values()):
                asked = self._unread(loaded, state, facts_requests(plan, fleet, is_preview=is_preview, is_wide=True))
            news = self._news(loaded, replace(renamed(state, fleet), facts=plan.facts), asked, problems)
            facts = {name: each.over(plan.facts.get(name)) for name, each in news.items()}
            is_telling = any(_told(each) != _told(plan.facts.get(name)) for name, each in facts.items())
            state = replace(state, facts={**state.facts, **facts})
            if not is_telling:
                plan = replace(plan, facts={**plan.facts, **facts})
                break
            plan = plan_from(state)
        return replace(plan, problems=(*plan.problems, *problems)) if is_preview else plan

    def _unread(self, loaded: Loaded, state: State, asked: Mapping[str, FactsRequest]) -> dict[str, FactsRequest]:
        closed = {*loaded.unvetted, *loaded.overlaps, *self._silent}
        return {
            name: each
            for name, each in asked.items()
            if state.is_reachable(name) and name not in closed and not self._read.get(name, FactsRequest()).covers(each)
        }

    def _news(
        self, loaded: Loaded, state: State, asked: Mapping[str, FactsRequest], problems: list[Problem]
    ) -> dict[str, ClusterFacts]:
        request, bare = self._request, State(loaded.inputs.record_after(state, {}), facts=state.facts)
        visits = {
            name: replace(each, context=replace(each.context, decisions=state.decisions), asked=asked[name])
            for name, each in assign(loaded.planner, bare, "", asked).items()
        }
        limit = max(request.address.timeout, PATIENCE_SECONDS)
        options = SyncOptions(Mode.FACTS, Scope(), request.now(), PATIENCE_SECONDS, False, limit, request.prometheus)
        with request.connected() as connections:
            reports = sync_all(visits, options, connections)
        self._read |= asked
        self._silent |= {report.cluster for report in reports if has_errors(report.problems)}
        problems += (problem for report in reports for problem in report.problems if problem.severity == "warning")
        for facts in (news := [report.facts for report in reports if report.facts]):
            self._on_facts(facts)
        return {facts.cluster: facts for facts in news}


def _told(facts: ClusterFacts | None) -> object:
    """The parts of the facts that can affect a plan."""
    told = facts or ClusterFacts(cluster="")
    room = told.room.replace(seen=None) if told.room and told.room.nodes else None
    return [room if name == "room" else getattr(told, name) or None for name in PARTS]
