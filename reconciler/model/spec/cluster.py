"""The Cluster document: how to reach a cluster, and what it offers."""

from collections.abc import Collection
from datetime import timedelta
from math import fsum
from typing import Annotated, Literal

from reconciler.model.k8s.demand import ON_EVERY_NODE
from reconciler.model.k8s.scheduling import toleration
from reconciler.model.problems import suggestion
from reconciler.model.spec.connection import Connection
from reconciler.model.spec.fields import (
    Count,
    Document,
    Duration,
    Flag,
    LabelKey,
    Labels,
    LabelValue,
    Name,
    Namespace,
    Number,
    Resources,
    Text,
    Values,
)
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.requires import Properties
from reconciler.model.spec.validators import after, before, limits
from reconciler.model.values import as_list, digest


class Taint(Part):
    key: LabelKey = field("What a toleration names.")
    value: LabelValue = field("What a toleration must equal, unless it uses Exists.", default="")
    effect: Literal["NoSchedule", "NoExecute"] = field(
        "NoSchedule keeps new targets off. NoExecute also drains those that can move."
    )

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Part):
    key: LabelKey | None = field("The taint's key. Default: any.", default=None)
    operator: Literal["Equal", "Exists"] = field("Exists accepts any value.", default="Equal")
    value: LabelValue = field("The taint's value.", default="")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = field(
        "The taint's effect. Default: any.", default=None
    )

    @check
    def _operator_suits(self) -> None:
        if self.operator == "Exists" and self.value:
            raise Invalid("Exists takes no value; remove one of them", "value")
        if self.operator == "Equal" and self.key is None:
            raise ValueError("give a key, or tolerate every taint with operator: Exists")

    def tolerates(self, taint: Taint) -> bool:
        matches = self.operator == "Exists" or self.value == taint.value
        return matches and self.key in (None, taint.key) and self.effect in (None, taint.effect)


class Prometheus(Part):
    url: Annotated[str, limits(pattern=r"^https?://[^/@\s?#]+(/[^\s?#]*)?$")] = field(
        "The server's URL, without a password."
    )
    labels: dict[Annotated[str, limits(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = field(
        "For recommendations, labels that select this cluster's series where clusters share the server.",
        default_factory=dict,
    )


class Measured(Part):
    query: Text = field("PromQL that gives one series.")
    unit: Annotated[str, limits(pattern=r"^(us|ms|s|h|d|[kMGT]|[KMGT]i)?$")] = field(
        "The result's unit, like s, ms or Gi. Default: a plain number.", default=""
    )
    for_: Duration = field(
        "How long a requirement must be broken before a running target moves. Default: 5m.",
        default_factory=lambda: timedelta(minutes=5),
    )

    @property
    def digest(self) -> str:
        return digest([self.query, self.unit, self.for_.total_seconds()])[:12]


class Pool(Part):
    name: Name = field("Unique in its cluster.")
    nodes: Count = field("How many nodes the pool has.")
    autoscale: Flag = field("The pool grows by itself, and nodes is its maximum.", default=False)
    node: Resources = field("One node's allocatable resources, such as cpu, memory and pods.")
    properties: Properties = field("Like the cluster's properties, which they override.", default_factory=dict)
    node_selector: Labels = field("Written into the pods placed on this pool.", default_factory=dict)
    tolerations: list[Toleration] = field("Written into the pods placed on this pool.", default_factory=list)
    overcommit: dict[LabelKey, Annotated[Number, limits(gt=0)]] = field(
        "By resource, a factor for the pool's total. One pod must still fit one node.", default_factory=dict
    )
    price: dict[LabelKey, Number] = field(
        "By resource, the price for an hour of a core, a GiB or a unit.", default_factory=dict
    )

    @property
    def pod_tolerations(self) -> tuple[str, ...]:
        return tuple(toleration(each.key, each.operator, each.value, each.effect) for each in self.tolerations)

    @check
    def _resources_exist(self) -> None:
        for resource in self.node:
            # Ignoring a typo like `memroy` would leave memory unchecked.
            if "/" not in resource and resource not in ON_EVERY_NODE and not resource.startswith("hugepages-"):
                hint = suggestion(resource, ON_EVERY_NODE)
                raise Invalid(f"unknown resource. {hint} Others have a domain, like nvidia.com/gpu.", "node", resource)
        for name, figures, known in (
            ("overcommit", self.overcommit, self.node),
            ("price", self.price, {*self.node, *ON_EVERY_NODE}),
        ):
            for resource in figures:
                if resource not in known:
                    raise Invalid(
                        f"the pool's node has no such resource. {suggestion(resource, known)}", name, resource
                    )


def _one_figure_an_hour(hours: list[float]) -> list[float]:
    if len(hours) not in (1, 24):
        raise ValueError(f"give one figure or 24 hourly ones, not {len(hours)}")
    return hours


class ClusterSpec(Part):
    id: Text | None = field(
        "The UID of its kube-system namespace. Default: that of the first cluster reached.", default=None
    )
    connection: Connection = field("How to reach it.", default_factory=Connection)
    namespaces: Annotated[list[Namespace], limits(min_length=1)] | None = field(
        "Manage only these, with no cluster-wide rights. Default: the whole cluster.", default=None
    )
    kubernetes_version: (
        Annotated[str, limits(pattern=r"^v?[0-9]+\.[0-9]+(\.[0-9]+)?([-+][-+.A-Za-z0-9_]+)?$")] | None
    ) = field("The version that charts are rendered for. Default: the cluster's own.", default=None)
    suspend: Flag = field("Change nothing on it, and choose it for no new target.", default=False)
    renamed_from: Name | None = field("Its previous name, so that it keeps its targets.", default=None)
    taints: list[Taint] = field("Keep out intents that do not tolerate them.", default_factory=list)
    properties: Properties = field(
        "Text, numbers, booleans or lists that requires and prefer can test.", default_factory=dict
    )
    carbon: Annotated[list[Number], before(as_list, float | list[float]), after(_one_figure_an_hour)] | None = field(
        "gCO2e/kWh: one figure, or 24 hourly ones in UTC.", default=None
    )
    prometheus: Prometheus | None = field("Where rollout checks, measured properties and usage are read.", default=None)
    measured: dict[Text, Measured] = field(
        "Queries whose results replace the property of the same name, or carbon.", default_factory=dict
    )
    values: Values = field("What templates and expressions see as cluster.values.", default_factory=dict)
    pools: list[Pool] = field("Groups of identical nodes. With none, only its real nodes count.", default_factory=list)

    never_blank = ("namespaces",)

    @check
    def _measured_has_a_source(self) -> None:
        if self.measured and self.prometheus is None:
            raise Invalid("there is no Prometheus to ask; give spec.prometheus.url", "measured")
        if "carbon" in self.measured and self.measured["carbon"].unit:
            raise Invalid("carbon is in gCO2e/kWh; remove this", "measured", "carbon", "unit")

    @check
    def _pools_have_distinct_names(self) -> None:
        names = [pool.name for pool in self.pools]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Invalid(f'there is already a pool "{name}"; rename one', "pools", index, "name")


class Cluster(Document):
    """How to reach a cluster, and what it offers."""

    kind: Literal["Cluster"]
    spec: ClusterSpec = field(default_factory=ClusterSpec)

    @property
    def context(self) -> str:
        return self.spec.connection.context or self.name

    @property
    def id_namespace(self) -> str:
        """The namespace whose UID identifies the cluster, as it lasts as long as the cluster does."""
        return self.spec.namespaces[0] if self.spec.namespaces else "kube-system"

    @property
    def mean_carbon(self) -> float | None:
        """Placement uses the day's mean, so that nothing moves with the hour."""
        return fsum(self.spec.carbon) / len(self.spec.carbon) if self.spec.carbon else None

    def carbon_at(self, hour: int) -> float | None:
        return self.spec.carbon[hour % len(self.spec.carbon)] if self.spec.carbon else None

    def pool(self, name: str | None) -> Pool | None:
        for pool in self.spec.pools:
            if pool.name == name:
                return pool
        return None


def managers(clusters: Collection[Cluster]) -> dict[str, list[Cluster]]:
    """By identifying or listed namespace, the Clusters that would manage it if they shared one API server."""
    whole = [each for each in clusters if not each.spec.namespaces]
    found = {each.id_namespace: list(whole) for each in clusters}
    for each in clusters:
        for namespace in dict.fromkeys(each.spec.namespaces or ()):
            found.setdefault(namespace, list(whole)).append(each)
    return found
