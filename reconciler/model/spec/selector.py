"""Kubernetes label selectors, and choosing clusters by name or selector."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from reconciler.model.k8s.selectors import holds
from reconciler.model.spec.fields import Document, LabelKey, Labels, LabelValue, Name
from reconciler.model.spec.part import Invalid, Part, check, field


class Expression(Part):
    key: LabelKey = field("A label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = field("How it is tested.")
    values: list[LabelValue] = field("For In and NotIn.", default_factory=list)

    @check
    def _values_suit_operator(self) -> None:
        if self.operator in ("In", "NotIn") and not self.values:
            raise Invalid(f"{self.operator} needs at least one value", "values")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise Invalid(f"{self.operator} takes no values; remove them or use In", "values")

    def matches(self, labels: Mapping[str, str]) -> bool:
        return holds(self.key, self.operator, self.values, labels)


class Selector(Part):
    """A Kubernetes label selector. {} matches everything."""

    match_labels: Labels = field("Labels that must all be equal.", default_factory=dict)
    match_expressions: list[Expression] = field("Tests that must all hold.", default_factory=list)

    never_blank = ("matchLabels", "matchExpressions")

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            expression.matches(labels) for expression in self.match_expressions
        )


class ClusterChoice(Part):
    """The union of the clusters named and the clusters selected."""

    clusters: list[Name] | None = field("Clusters by name.", default=None)
    selector: Selector | None = field("Clusters by label; {} matches all.", default=None)

    never_blank: ClassVar[tuple[str, ...]] = ("clusters", "selector")

    @property
    def chooses(self) -> bool:
        return self.clusters is not None or self.selector is not None

    def includes(self, cluster: Document) -> bool:
        if self.clusters and cluster.name in self.clusters:
            return True
        return self.selector is not None and self.selector.matches(cluster.labels)
