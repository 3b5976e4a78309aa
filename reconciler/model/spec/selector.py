"""Kubernetes label selectors, and choosing clusters by name or selector."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from reconciler.model.k8s.selectors import holds
from reconciler.model.spec.fields import Document, Invalid, LabelKey, Labels, LabelValue, Name, Part


class Expression(Part):
    key: LabelKey = Field(description="A label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How it is tested.")
    values: list[LabelValue] = Field(default_factory=list, description="For In and NotIn.")

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if self.operator in ("In", "NotIn") and not self.values:
            raise Invalid(f"{self.operator} needs at least one value", "values")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise Invalid(f"{self.operator} takes no values; remove them or use In", "values")
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        return holds(self.key, self.operator, self.values, labels)


class Selector(Part):
    """A Kubernetes label selector. {} matches everything."""

    match_labels: Labels = Field(default_factory=dict, description="Labels that must all be equal.")
    match_expressions: list[Expression] = Field(default_factory=list, description="Tests that must all hold.")

    never_blank = ("matchLabels", "matchExpressions")

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            expression.matches(labels) for expression in self.match_expressions
        )


class ClusterChoice(Part):
    """The union of the clusters named and the clusters selected."""

    clusters: list[Name] | None = Field(default=None, description="Clusters by name.")
    selector: Selector | None = Field(default=None, description="Clusters by label; {} matches all.")

    never_blank: ClassVar[tuple[str, ...]] = ("clusters", "selector")

    @property
    def chooses(self) -> bool:
        return self.clusters is not None or self.selector is not None

    def includes(self, cluster: Document) -> bool:
        if self.clusters and cluster.name in self.clusters:
            return True
        return self.selector is not None and self.selector.matches(cluster.labels)
