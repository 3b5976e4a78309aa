"""An intent's placement fields, and the documents that add to them: PlacementPolicy and Group."""

from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal

from reconciler.model.spec.cluster import Toleration
from reconciler.model.spec.fields import (
    MAX_COUNT,
    Count,
    Document,
    Duration,
    Flag,
    LabelKey,
    Name,
    Number,
    Positive,
    Text,
)
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.requires import Requires
from reconciler.model.spec.selector import ClusterChoice, Selector
from reconciler.model.spec.validators import instead, limits
from reconciler.model.values import plain


def _count(value: Any) -> Any:
    value = plain(value)
    if value == "all" or (type(value) is int and 1 <= value <= MAX_COUNT):
        return value
    raise ValueError('write a whole number from 1 up, or "all"')


ClusterCount = Annotated[int | Literal["all"], instead(_count, int | Literal["all"])]


class Spread(Part):
    topology_key: LabelKey = field("A cluster label. Each of its values is a domain.")
    max_skew: Positive = field("The most that the numbers of chosen clusters in two domains may differ.", default=1)


class Preference(Part):
    minimize: Text | None = field("cost, carbon, free, or a numeric property.", default=None)
    maximize: Text | None = field("cost, carbon, free, or a numeric property.", default=None)
    match: Annotated[Requires, limits(min_length=1)] | None = field("Tests, as in requires.", default=None)
    weight: Number = field("How much it counts beside the other preferences.", default=1)

    @check
    def _exactly_one(self) -> None:
        if sum(part is not None for part in (self.minimize, self.maximize, self.match)) != 1:
            raise ValueError("give exactly one of minimize, maximize and match")

    @property
    def measure(self) -> str | None:
        return self.minimize or self.maximize

    @property
    def text(self) -> str:
        if self.match:
            return "match " + ", ".join(f"{key}={test.text}" for key, test in self.match.items())
        return f"minimize {self.minimize}" if self.minimize else f"maximize {self.maximize}"


class Weight(ClusterChoice):
    """For each cluster that it picks, or for every cluster if it picks none."""

    weight: Count = field("Each matching cluster's weight.", default=1)
    min: Count = field("The fewest replicas on each of them.", default=0)
    max: Count | None = field("The most replicas on each of them.", default=None)

    @property
    def takes_any(self) -> bool:
        return self.max != 0 and bool(self.weight or self.min)

    @check
    def _min_within_max(self) -> None:
        if self.max is not None and self.min > self.max:
            raise Invalid(f"min {self.min} is above max {self.max}; fix one of them", "min")


class Divide(Part):
    by: Literal["weight", "capacity", "pack"] = field(
        "In proportion to weights, or to free room, or onto the fewest clusters.", default="weight"
    )
    weights: list[Weight] = field("The first match counts. No match is weight 0.", default_factory=list)

    def weight_of(self, cluster: Document) -> Weight:
        matching = (entry for entry in self.weights if not entry.chooses or entry.includes(cluster))
        return next(matching, None) or Weight(weight=0 if self.weights else 1)


class Failover(Part):
    after: Duration = field(
        "How long the trouble must last. Default: 5m.", default_factory=lambda: timedelta(minutes=5)
    )
    when: Annotated[list[Literal["unreachable", "unschedulable"]], limits(min_length=1)] = field(
        "Which troubles count.", default=["unreachable", "unschedulable"]
    )
    failback: Flag = field("Move back once the cluster has been well for as long.", default=False)


class PlacementFields(ClusterChoice):
    count: ClusterCount | None = field(
        "How many clusters to run on, or all. Required without clusters, selector or divide.", default=None
    )
    requires: Requires = field("Tests that a cluster and pool must pass.", default_factory=dict)
    tolerations: list[Toleration] = field("The cluster taints that it accepts.", default_factory=list)
    spread: list[Spread] = field("Spread the chosen clusters evenly over a label's values.", default_factory=list)
    prefer: list[Preference] = field("What makes one cluster better than another.", default_factory=list)
    divide: Divide | None = field("Divide the replicas between the clusters.", default=None)
    rebalance: Flag = field("Move running targets when another cluster scores better.", default=False)
    movable: Flag | None = field(
        "Whether it may leave a cluster for another. Default: true, unless it has volume claims.", default=None
    )
    failover: Failover | None = field(
        "Leave a cluster that has failed. Off unless given, and needs count or divide.", default=None
    )

    never_blank: ClassVar[tuple[str, ...]] = (*ClusterChoice.never_blank, "divide", "failover")


class PlacementSpec(PlacementFields):
    policy: Name | None = field("A PlacementPolicy that gives defaults.", default=None)


class PolicySpec(PlacementFields):
    enforce_on: Selector | None = field(
        "Selects intents that get these constraints in addition to their own.", default=None
    )

    never_blank = (*PlacementFields.never_blank, "enforceOn")


class PlacementPolicy(Document):
    """Placement fields that intents take as defaults, or that are enforced on them."""

    kind: Literal["PlacementPolicy"]
    spec: PolicySpec


class GroupSpec(Part):
    members: Selector = field("Selects the member intents.")
    rule: Literal["affinity", "diversity", "quorum", "exclusivity"] = field("How the members share domains.")
    topology_key: LabelKey | None = field(
        "A cluster label whose values are the domains. Default: each cluster is a domain.", default=None
    )
    node_topology_key: LabelKey | None = field(
        "A node label. The rule holds between the members' pods, inside each cluster.", default=None
    )
    except_: Selector | None = field("Selects intents that exclusivity lets in.", default=None)

    @property
    def binds_clusters(self) -> bool:
        """Whether the rule also constrains clusters. Node affinity does: pods that share a node share a cluster."""
        return self.node_topology_key is None or self.topology_key is not None or self.rule == "affinity"

    @check
    def _except_has_a_use(self) -> None:
        if self.except_ is not None and self.rule != "exclusivity":
            raise Invalid("only exclusivity has exceptions; remove this", "except")


class Group(Document):
    """A rule over the targets of several intents."""

    kind: Literal["Group"]
    spec: GroupSpec
