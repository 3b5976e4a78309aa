"""What Prometheus scrapes."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from reconciler import __version__
from reconciler.model.decisions import SUSPENDED
from reconciler.model.k8s.demand import units_a_price
from reconciler.model.structs import replace
from reconciler.sync.cluster import SyncReport

if TYPE_CHECKING:
    from reconciler.controller.loop import Controller

_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)


class Metrics(Collector):
    def __init__(self, controller: "Controller") -> None:
        self._controller = controller
        self.registry = registry = CollectorRegistry()
        ProcessCollector("reconciler", registry=registry)
        self.triggers = Counter("reconciler_triggers", "What has woken the controller.", ["cause"], registry=registry)
        self.steps = Histogram(
            "reconciler_plan_seconds", "Fetching, planning and pushing.", buckets=_BUCKETS, registry=registry
        )
        self._syncs = Histogram(
            "reconciler_sync_seconds", "One sync of one cluster.", buckets=_BUCKETS, registry=registry
        )
        self._changes = Counter("reconciler_changes", "Objects written.", ["cluster", "action"], registry=registry)
        registry.register(self)

    def count(self, report: SyncReport, seconds: float | None) -> None:
        if seconds is not None and report.status:
            self._syncs.observe(seconds)
        for change in report.changes:
            self._changes.labels(change.cluster, change.action).inc()

    def describe(self) -> list[GaugeMetricFamily]:
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        result, election = self._controller.result, self._controller.election
        overview = self._controller.overview
        state = overview.state
        yield _gauge("build_info", "The release.", "version", {(__version__,): 1})
        yield _gauge("leader", "1 if this process decides.", "", {(): election.leads()})
        yield _gauge(
            "git_up",
            "0 if the latest round of fetching, planning and pushing has failed.",
            "",
            {(): not result.failure},
        )
        yield _gauge("busy", "1 while a round or a sync is queued or under way.", "cluster", self._controller.busy)
        problems = Tally((problem.severity, problem.code) for problem in self._controller.problems)
        yield _gauge("problems", "Problems that hold now.", "severity code", problems)
        if not election.leads():  # The fleet's figures come from one process, so that they can be summed.
            return
        targets = Tally((r.target.cluster, str(r.sync), str(r.status.health)) for r in overview.rows)
        yield _gauge("targets", "Targets, by sync and health.", "cluster sync health", targets)
        states = {(word,): count for word, count in overview.tally.items()}
        yield _gauge("targets_by_state", "Targets, as the page and status count them.", "state", states)
        yield _gauge("healthy", "1 if all that git asks for is applied and healthy.", "", {(): overview.is_healthy})
        yield _gauge("commit_refused", "1 if the source's tip was refused.", "", {(): bool(state.problems.refused)})
        answers = replace(overview, answers=self._controller.answers)
        times = {(name,): time.timestamp() for name in state.status if (time := answers.answered(name))}
        yield _gauge("cluster_answered_timestamp_seconds", "When a cluster last answered.", "cluster", times)
        reachable = {(name,): status.reachable for name, status in state.status.items()}
        yield _gauge("cluster_reachable", "0 if a cluster cannot be synced.", "cluster", reachable)
        conditions = {
            (name, condition): 1
            for name, d in state.decisions.items()
            for condition, holds in (
                ("held", d.hold and d.hold.code != SUSPENDED),
                ("rolling", d.wave),
                ("failed", d.failed),
                ("failover", d.outages),
                ("failing", any(row.status.cause for row in overview.by_intent[name])),
            )
            if holds
        }
        yield _gauge(
            "intent_condition",
            "1 for an intent that is held, rolling, failed, failing or in failover.",
            "intent condition",
            conditions,
        )
        uses = {(p.cluster, p.pool, resource): use for p in overview.pools for resource, use in p.resources.items()}
        for name, side in (("allocated", 0), ("capacity", 1)):
            amounts = {key: use[side] / (units_a_price("cpu") if key[2] == "cpu" else 1) for key, use in uses.items()}
            yield _gauge(
                f"pool_{name}",
                f"A pool's {name} resources, in cores, bytes or units.",
                "cluster pool resource",
                amounts,
            )
        yield _gauge(
            "monthly_cost",
            "The monthly cost of all requests, at the pools' prices.",
            "",
            {(): overview.monthly_cost or 0},
        )
        costs = {(name,): cost for name, cost in overview.intent_costs.items()}
        yield _gauge("intent_monthly_cost", "The monthly cost of one intent's requests.", "intent", costs)


def _gauge(name: str, text: str, labels: str, values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"reconciler_{name}", text, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, float(value))
    return family
