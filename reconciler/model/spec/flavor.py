"""The Flavor document: a named size."""

from collections.abc import Mapping
from typing import Any, Literal

from reconciler.model.k8s.units import quantity
from reconciler.model.spec.fields import Document, Resources
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.requires import Requires

AUTO = "auto"


def over_limit(requests: Mapping[str, Any], limits: Mapping[str, Any]) -> list[str]:
    """The resources whose request is above their limit."""
    return [
        name
        for name, asked in requests.items()
        if name in limits and quantity(str(asked)) > quantity(str(limits[name]))
    ]


class FlavorSpec(Part):
    requests: Resources = field("Merged into the container's requests.", default_factory=dict)
    limits: Resources = field("Merged into the container's limits.", default_factory=dict)
    requires: Requires = field("Tests that the workload's pool must pass.", default_factory=dict)

    @check
    def _requests_within_limits(self) -> None:
        for name in over_limit(self.requests, self.limits):
            message = f"the request {self.requests[name]} is above the limit {self.limits[name]}; raise the limit"
            raise Invalid(message, "requests", name)


class Flavor(Document):
    """A named size for a container."""

    kind: Literal["Flavor"]
    spec: FlavorSpec

    @check
    def _is_not_auto(self) -> None:
        if self.name == AUTO:
            raise Invalid(f'"{AUTO}" means the smallest flavor that will do; choose another name', "metadata", "name")
