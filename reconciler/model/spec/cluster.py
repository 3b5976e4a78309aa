"""The Cluster document: how to reach a cluster, and what it offers."""

from collections.abc import Collection
from datetime import timedelta
from math import fsum
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from reconciler.model.k8s.demand import ON_EVERY_NODE
from reconciler.model.k8s.scheduling import toleration
from reconciler.model.problems import suggestion
from reconciler.model.spec.connection import Connection
from reconciler.model.spec.fields import (
    Count,
    Document,
    Duration,
    Flag,
    Invalid,
    LabelKey,
    Labels,
    LabelValue,
    Name,
    Namespace,
    Number,
    Part,
    Resources,
    Text,
    Values,
)
from reconciler.model.spec.requires import Properties
from reconciler.model.values import as_list, digest


class Taint(Part):
    key: LabelKey = Field(description="What a toleration names.")
    value: LabelValue = Field(default="", description="What a toleration must equal, unless it uses Exists.")
    effect: Literal["NoSchedule", "NoExecute"] = Field(
        description="NoSchedule keeps new targets off. NoExecute also drains those that can move."
    )

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Part):
    key: LabelKey | None = Field(default=None, description="The taint's key. Default: any.")
    operator: Literal["Equal", "Exists"] = Field(default="Equal", description="Exists accepts any value.")
    value: LabelValue = Field(default="", description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        default=None, description="The taint's effect. Default: any."
    )

    @model_validator(mode="after")
    def _operator_suits(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise Invalid("Exists takes no value; remove one of them", "value")
        if self.operator == "Equal" and self.key is None:
            raise ValueError("give a key, or tolerate every taint with operator: Exists")
        return self

    def tolerates(self, taint: Taint) -> bool:
        matches = self.operator == "Exists" or self.value == taint.value
        return matches and self.key in (None, taint.key) and self.effect in (None, taint.effect)


class Prometheus(Part):
    url: Annotated[str, Field(pattern=r"^https?://[^/@\s?#]+(/[^\s?#]*)?$")] = Field(
        description="The server's URL, without a password."
    )
    labels: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = Field(
        default_factory=dict,
        description="For recommendations, labels that select this cluster's series where clusters share the server.",
    )


class Measured(Part):
    query: Text = Field(description="PromQL that gives one series.")
    unit: Annotated[str, Field(pattern=r"^(us|ms|s|h|d|[kMGT]|[KMGT]i)?$")] = Field(
        default="", description="The result's unit, like s, ms or Gi. Default: a plain number."
    )
    for_: Duration = Field(
        default_factory=lambda: timedelta(minutes=5),
        alias="for",
        description="How long a requirement must be broken before a running target moves. Default: 5m.",
    )

    @property
    def digest(self) -> str:
        return digest([self.query, self.unit, self.for_.total_seconds()])[:12]


class Pool(Part):
    name: Name = Field(description="Unique in its cluster.")
    nodes: Count = Field(description="How many nodes the pool has.")
    autoscale: Flag = Field(default=False, description="The pool grows by itself, and nodes is its maximum.")
    node: Resources = Field(description="One node's allocatable resources, such as cpu, memory and pods.")
    properties: Properties = Field(
        default_factory=dict, description="Like the cluster's properties, which they override."
    )
    node_selector: Labels = Field(default_factory=dict, description="Written into the pods placed on this pool.")
    tolerations: list[Toleration] = Field(
        default_factory=list, description="Written into the pods placed on this pool."
    )
    overcommit: dict[LabelKey, Annotated[Number, Field(gt=0)]] = Field(
        default_factory=dict, description="By resource, a factor for the pool's total. One pod must still fit one node."
    )
    price: dict[LabelKey, Number] = Field(
        default_factory=dict, description="By resource, the price for an hour of a core, a GiB or a unit."
    )

    @property
    def pod_tolerations(self) -> tuple[str, ...]:
        return tuple(toleration(each.key, each.operator, each.value, each.effect) for each in self.tolerations)

    @model_validator(mode="after")
    def _resources_exist(self) -> Self:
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
        return self


class ClusterSpec(Part):
    id: Text | None = Field(
        default=None,
        description="The UID of its kube-system namespace. Default: that of the first cluster reached.",
    )
    connection: Connection = Field(default_factory=Connection, description="How to reach it.")
    namespaces: list[Namespace] | None = Field(
        default=None,
        min_length=1,
        description="Manage only these, with no cluster-wide rights. Default: the whole cluster.",
    )
    kubernetes_version: (
        Annotated[str, Field(pattern=r"^v?[0-9]+\.[0-9]+(\.[0-9]+)?([-+][-+.A-Za-z0-9_]+)?$")] | None
    ) = Field(default=None, description="The version that charts are rendered for. Default: the cluster's own.")
    suspend: Flag = Field(default=False, description="Change nothing on it, and choose it for no new target.")
    renamed_from: Name | None = Field(default=None, description="Its previous name, so that it keeps its targets.")
    taints: list[Taint] = Field(default_factory=list, description="Keep out intents that do not tolerate them.")
    properties: Properties = Field(
        default_factory=dict, description="Text, numbers, booleans or lists that requires and prefer can test."
    )
    carbon: Annotated[list[Number], BeforeValidator(as_list, float | list[float])] | None = Field(
        default=None, description="gCO2e/kWh: one figure, or 24 hourly ones in UTC."
    )
    prometheus: Prometheus | None = Field(
        default=None, description="Where rollout checks, measured properties and usage are read."
    )
    measured: dict[Text, Measured] = Field(
        default_factory=dict, description="Queries whose results replace the property of the same name, or carbon."
    )
    values: Values = Field(default_factory=dict, description="What templates and expressions see as cluster.values.")
    pools: list[Pool] = Field(
        default_factory=list, description="Groups of identical nodes. With none, only its real nodes count."
    )

    never_blank = ("namespaces",)

    @field_validator("carbon")
    @classmethod
    def _one_figure_an_hour(cls, hours: list[float] | None) -> list[float] | None:
        if hours is not None and len(hours) not in (1, 24):
            raise ValueError(f"give one figure or 24 hourly ones, not {len(hours)}")
        return hours

    @model_validator(mode="after")
    def _measured_has_a_source(self) -> Self:
        if self.measured and self.prometheus is None:
            raise Invalid("there is no Prometheus to ask; give spec.prometheus.url", "measured")
        if "carbon" in self.measured and self.measured["carbon"].unit:
            raise Invalid("carbon is in gCO2e/kWh; remove this", "measured", "carbon", "unit")
        return self

    @model_validator(mode="after")
    def _pools_have_distinct_names(self) -> Self:
        names = [pool.name for pool in self.pools]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Invalid(f'there is already a pool "{name}"; rename one', "pools", index, "name")
        return self


class Cluster(Document):
    """How to reach a cluster, and what it offers."""

    kind: Literal["Cluster"]
    spec: ClusterSpec = Field(default_factory=ClusterSpec)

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
        return next((pool for pool in self.spec.pools if pool.name == name), None)


def managers(clusters: Collection[Cluster]) -> dict[str, list[Cluster]]:
    """By identifying or listed namespace, the Clusters that would manage it if they shared one API server."""
    whole = [each for each in clusters if not each.spec.namespaces]
    found = {each.id_namespace: list(whole) for each in clusters}
    for each in clusters:
        for namespace in dict.fromkeys(each.spec.namespaces or ()):
            found.setdefault(namespace, list(whole)).append(each)
    return found
