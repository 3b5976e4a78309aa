"""The summary of a fleet that `status`, `explain`, the web page, the state's README and the metrics all show."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property

from msgspec import Struct, field

from reconciler.model.decisions import Blame
from reconciler.model.problems import Problem
from reconciler.model.results import attention
from reconciler.model.results.allocation import PoolAllocation, monthly_cost
from reconciler.model.results.attention import Item
from reconciler.model.results.result import Scope
from reconciler.model.results.rows import SUMMARIES, Row, status_rows
from reconciler.model.spec.cluster import Cluster
from reconciler.model.state import State
from reconciler.model.status import Health
from reconciler.model.structs import replace


def _is_well(row: Row) -> bool:
    return row.summary == Health.HEALTHY and not row.wait


class Overview(Struct, frozen=True, dict=True):
    state: State
    scope: Scope = field(default_factory=Scope)
    inventory: Mapping[str, Cluster] = field(default_factory=dict)
    """The clusters of the accepted commit."""
    pools: Sequence[PoolAllocation] = ()
    costs: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """Monthly cost by intent and cluster, for clusters that have prices."""
    tip: Blame | None = None
    """The source branch's latest commit."""
    troubles: Sequence[Problem] = ()
    """Problems of the reporting process itself, such as git being unreachable."""
    answers: Mapping[str, datetime] = field(default_factory=dict)
    """When clusters last responded, if that is more recent than the state's record."""
    time: datetime | None = None
    """The time that this overview describes."""

    @cached_property
    def rows(self) -> list[Row]:
        return list(status_rows(self.state, self.scope))

    @cached_property
    def by_intent(self) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {n: [] for n in sorted(self.state.decisions) if self.scope.has(intent=n)}
        for row in self.rows:
            found[row.decision.intent].append(row)
        return found

    @property
    def clusters(self) -> list[str]:
        named = {*self.inventory, *self.state.status, *(row.target.cluster for row in self.rows)}
        return sorted(name for name in named if self.scope.has(cluster=name))

    @cached_property
    def tally(self) -> dict[str, int]:
        """The number of targets with each summary, from worst to best."""
        counts = Counter(row.summary for row in self.rows)
        return {str(word): counts[word] for word in SUMMARIES if counts[word]}

    @cached_property
    def attention(self) -> list[Item]:
        """Errors first."""
        state, scope = self.state, self.scope
        items = [
            *attention.of_source(state, self.tip),
            *attention.of_problems((*self.troubles, *state.problems.planned), state, scope),
            *attention.of_clusters(state, scope),
        ]
        for name, rows in self.by_intent.items():
            if (decision := state.decisions[name]).failed or decision.outages or not all(map(_is_well, rows)):
                items += attention.of_intent(decision, rows, state, scope)
        return sorted(items, key=lambda item: item.severity)

    @property
    def problems(self) -> list[Problem]:
        found: list[Problem] = []
        for item in self.attention:
            if item.code == "commit-refused" and (refused := self.state.problems.refused):
                found.append(Problem(item.code, f"{refused.by} was refused. {item.advice}"))
            for problem in item.problems:
                places = [problem.cluster] if problem.cluster or not item.clusters else item.clusters
                found += (replace(problem, severity=item.severity, intent=item.intent, cluster=c) for c in places)
        return found

    @property
    def is_healthy(self) -> bool:
        """All that git asks for is applied, and healthy."""
        is_troubled = any(item.severity == "error" or item.code == "source-ahead" for item in self.attention)
        return self.state.fleet is not None and not is_troubled and self.tally.keys() <= {Health.HEALTHY}

    @property
    def verdict(self) -> str:
        """The fleet's overall state in a few words."""
        errors = [item for item in self.attention if item.severity == "error"]
        if errors:
            return errors[0].title if len(errors) == 1 else f"{len(errors)} problems"
        if self.state.fleet is None:
            return "Nothing is recorded yet"
        if self.is_healthy:
            return "All is applied and healthy"
        return (
            "Suspended in part"
            if next(iter(self.tally), None) == Health.SUSPENDED
            else "Not all is applied and healthy yet"
        )

    @property
    def monthly_cost(self) -> float | None:
        return monthly_cost(self.pools)

    @cached_property
    def intent_costs(self) -> dict[str, float]:
        found: dict[str, float] = defaultdict(float)
        for (intent, _), cost in self.costs.items():
            found[intent] += cost
        return {intent: round(cost, 2) for intent, cost in found.items()}

    def cost_of(self, row: Row) -> float | None:
        cost = self.costs.get((row.decision.intent, row.target.cluster))
        return None if cost is None else round(cost, 2)

    def answered(self, cluster: str) -> datetime | None:
        status = self.state.status.get(cluster)
        return max(filter(None, (self.answers.get(cluster), status.answered if status else None)), default=None)

    def revisions(self, intent: str) -> str:
        """The running revisions, and the desired one if it differs."""
        decision, rows = self.state.decisions[intent], self.by_intent[intent]
        running = sorted({row.status.revision for row in rows if row.status.revision is not None})
        text, desired = " and ".join(map(str, running)) or "-", decision.desired
        if desired and decision.failed:
            return f"{text} ({desired.number} failed)"
        return f"{text} (going to {desired.number})" if desired and rows and running != [desired.number] else text
