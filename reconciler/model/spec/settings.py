"""The Settings document, reconciler.yaml."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from reconciler.model.k8s.objects import GroupKind
from reconciler.model.spec.fields import Count, Document, Invalid, Metadata, Part, Text
from reconciler.model.spec.requires import Scalar
from reconciler.model.values import as_list

DEFAULT_STATE_BRANCH = "reconciler/state"


class Prune(Part):
    max_targets: Count = Field(default=10, description="Removing more targets than this at once needs approval.")
    approve: Annotated[list[Text], BeforeValidator(as_list, str | list[str])] = Field(
        default_factory=list, description="The digest that the prune guard printed, or several."
    )


class HealthRule(Part):
    """For a custom resource that has no Ready condition."""

    group: Text = Field(description="The resource's API group.")
    kind: Text = Field(description="The resource's kind.")
    condition: Text | None = Field(default=None, description="A status condition that is true when it is healthy.")
    path: Text | None = Field(
        default=None, pattern="^/", description="A JSON pointer to a field such as /status/phase."
    )
    healthy: list[Scalar] = Field(
        default_factory=list,
        description="The values of that field that mean Healthy. Unlisted values mean Progressing.",
    )
    degraded: list[Scalar] = Field(default_factory=list, description="Values that mean Degraded.")
    suspended: list[Scalar] = Field(default_factory=list, description="Values that mean Suspended.")

    @model_validator(mode="after")
    def _reads_one_thing(self) -> Self:
        has_values = bool(self.healthy or self.degraded or self.suspended)
        if not (self.path and self.healthy and not self.condition) and not (
            self.condition and not self.path and not has_values
        ):
            raise ValueError("give either condition, or path with the values that are healthy")
        return self


Pointer = Annotated[str, Field(pattern="^(/[^/]+)+$")]


class WorkloadKind(Part):
    """A custom kind that makes pods. Each part is named by a JSON pointer."""

    group: Text = Field(description="The resource's API group.")
    kind: Text = Field(description="The resource's kind.")
    template: Pointer | None = Field(
        default=None, description="A JSON pointer to its pod template, such as /spec/template."
    )
    replicas: Pointer | None = Field(default=None, description="A pointer to its number of pods. Default: one pod.")
    requests: Pointer | None = Field(
        default=None, description="A pointer to one pod's requests, if no container has them."
    )

    @model_validator(mode="after")
    def _says_what_a_pod_takes(self) -> Self:
        if not GroupKind(self.group, self.kind).is_custom:
            raise Invalid("name a custom resource's group with no version, like example.com", "group")
        if "/" in self.group:
            raise Invalid("leave out the version", "group")
        if not (self.template or self.requests):
            raise ValueError("give template, or requests for a kind that has no pod template")
        return self


class SettingsSpec(Part):
    prune: Prune = Field(default_factory=Prune, description="When a large deletion needs approval.")
    health: list[HealthRule] = Field(
        default_factory=list, description="How to read the health of custom kinds. A rule replaces a built-in one."
    )
    workloads: list[WorkloadKind] = Field(default_factory=list, description="Custom kinds that make pods.")
    state_branch: str = Field(
        default=DEFAULT_STATE_BRANCH, description="The branch where decisions and status are kept."
    )

    @field_validator("state_branch")
    @classmethod
    def _is_branch_name(cls, name: str) -> str:
        parts = name.split("/")
        well_formed = all(re.fullmatch(r"\w[-\w]*(\.[-\w]+)*", part) and not part.endswith(".lock") for part in parts)
        if not well_formed or parts[0] in ("refs", "HEAD"):
            raise ValueError(f'"{name}" is not a branch name; write it like {DEFAULT_STATE_BRANCH}')
        return name


class Settings(Document):
    """The fleet's name, and settings for all of it."""

    kind: Literal["Settings"]
    metadata: Metadata = Field(
        default_factory=lambda: Metadata(name="default"),
        description="The name marks the fleet's objects, and cannot change.",
    )
    spec: SettingsSpec = Field(default_factory=SettingsSpec)
