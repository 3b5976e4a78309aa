"""The Settings document, reconciler.yaml."""

import re
from typing import Annotated, Literal

from reconciler.model.k8s.objects import GroupKind
from reconciler.model.spec.fields import Count, Document, Metadata, Text
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.requires import Scalar
from reconciler.model.spec.validators import after, before, limits
from reconciler.model.values import as_list

DEFAULT_STATE_BRANCH = "reconciler/state"


class Prune(Part):
    max_targets: Count = field("Removing more targets than this at once needs approval.", default=10)
    approve: Annotated[list[Text], before(as_list, str | list[str])] = field(
        "The digest that the prune guard printed, or several.", default_factory=list
    )


class HealthRule(Part):
    """For a custom resource that has no Ready condition."""

    group: Text = field("The resource's API group.")
    kind: Text = field("The resource's kind.")
    condition: Text | None = field("A status condition that is true when it is healthy.", default=None)
    path: Annotated[Text, limits(pattern="^/")] | None = field(
        "A JSON pointer to a field such as /status/phase.", default=None
    )
    healthy: list[Scalar] = field(
        "The values of that field that mean Healthy. Unlisted values mean Progressing.", default_factory=list
    )
    degraded: list[Scalar] = field("Values that mean Degraded.", default_factory=list)
    suspended: list[Scalar] = field("Values that mean Suspended.", default_factory=list)

    @check
    def _reads_one_thing(self) -> None:
        has_values = bool(self.healthy or self.degraded or self.suspended)
        if not (self.path and self.healthy and not self.condition) and not (
            self.condition and not self.path and not has_values
        ):
            raise ValueError("give either condition, or path with the values that are healthy")


Pointer = Annotated[str, limits(pattern="^(/[^/]+)+$")]


class WorkloadKind(Part):
    """A custom kind that makes pods. Each part is named by a JSON pointer."""

    group: Text = field("The resource's API group.")
    kind: Text = field("The resource's kind.")
    template: Pointer | None = field("A JSON pointer to its pod template, such as /spec/template.", default=None)
    replicas: Pointer | None = field("A pointer to its number of pods. Default: one pod.", default=None)
    requests: Pointer | None = field("A pointer to one pod's requests, if no container has them.", default=None)

    @check
    def _says_what_a_pod_takes(self) -> None:
        if not GroupKind(self.group, self.kind).is_custom:
            raise Invalid("name a custom resource's group with no version, like example.com", "group")
        if "/" in self.group:
            raise Invalid("leave out the version", "group")
        if not (self.template or self.requests):
            raise ValueError("give template, or requests for a kind that has no pod template")


def _branch(name: str) -> str:
    parts = name.split("/")
    well_formed = all(re.fullmatch(r"\w[-\w]*(\.[-\w]+)*", part) and not part.endswith(".lock") for part in parts)
    if not well_formed or parts[0] in ("refs", "HEAD"):
        raise ValueError(f'"{name}" is not a branch name; write it like {DEFAULT_STATE_BRANCH}')
    return name


class SettingsSpec(Part):
    prune: Prune = field("When a large deletion needs approval.", default_factory=Prune)
    health: list[HealthRule] = field(
        "How to read the health of custom kinds. A rule replaces a built-in one.", default_factory=list
    )
    workloads: list[WorkloadKind] = field("Custom kinds that make pods.", default_factory=list)
    state_branch: Annotated[str, after(_branch)] = field(
        "The branch where decisions and status are kept.", default=DEFAULT_STATE_BRANCH
    )


class Settings(Document):
    """The fleet's name, and settings for all of it."""

    kind: Literal["Settings"]
    metadata: Metadata = field(
        "The name marks the fleet's objects, and cannot change.", default_factory=lambda: Metadata(name="default")
    )
    spec: SettingsSpec = field(default_factory=SettingsSpec)
