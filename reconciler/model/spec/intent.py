"""The Intent document: what to run, how big, and where."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from reconciler.model.spec.fields import (
    Count,
    Document,
    Duration,
    Fixed,
    Flag,
    Invalid,
    Name,
    Namespace,
    Part,
    Resources,
    Values,
    is_namespace,
    shared,
)
from reconciler.model.spec.network import NETWORK, Attachment
from reconciler.model.spec.placement import PlacementSpec
from reconciler.model.spec.rollout import Rollout
from reconciler.model.spec.schedule import Window
from reconciler.model.spec.selector import ClusterChoice
from reconciler.model.spec.source import IgnoredDifference, Image, Patch, SourceSpec
from reconciler.model.spec.tenant import TENANT_LABEL, TENANT_PREFIX
from reconciler.model.values import as_list, plain

OWN_INTENTS = (TENANT_PREFIX, NETWORK)

Flavors = Annotated[list[Name], Field(min_length=1), BeforeValidator(as_list, str | list[str])]


class WorkloadSize(Part):
    flavor: Name | None = Field(default=None, description="A Flavor's name, or auto.")
    replicas: Count | None = Field(default=None, description="Its replicas on each cluster.")
    container: Fixed | None = Field(default=None, description="Which container gets the flavor. Default: the first.")


class Override(ClusterChoice):
    source: SourceSpec | None = Field(default=None, description="Another source.")
    values: Values = Field(default_factory=dict, description="Merged over the intent's.")
    images: list[Image] = Field(default_factory=list, description="Applied after the intent's.")
    patches: list[Patch] = Field(default_factory=list, description="Applied after the intent's.")
    suspend: Flag | None = Field(default=None, description="Its objects there are neither changed nor removed.")
    flavor: Flavors | None = Field(default=None, description="The main workload's flavor there.")
    replicas: Count | None = Field(
        default=None, description="The main workload's replicas there, unless they are divided."
    )
    workloads: dict[Fixed, WorkloadSize] = Field(
        default_factory=dict, description="Sizes of any workload, by NAME or KIND/NAME."
    )

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if not self.chooses:
            raise ValueError("say which clusters it is for with clusters or selector")
        return self


class IntentSpec(Part):
    namespace: Namespace | None = Field(
        default=None, description="The namespace of objects that name none. Default: the intent's name."
    )
    source: SourceSpec = Field(description="What to run.")
    values: Values = Field(default_factory=dict, description="The values for a template or a chart.")
    images: list[Image] = Field(
        default_factory=list, description="Other names, tags or digests for the source's images."
    )
    patches: list[Patch] = Field(default_factory=list, description="Edits to the source's objects, applied in order.")
    main: Fixed | None = Field(
        default=None,
        description="Of several workloads, the one that flavor and replicas apply to, as NAME or KIND/NAME.",
    )
    flavor: Flavors | None = Field(
        default=None, description="The main workload's size: a flavor, a list of fallbacks, or auto."
    )
    replicas: Count | None = Field(
        default=None,
        description="The main workload's replicas or parallelism: on each cluster, or in total with divide.",
    )
    workloads: dict[Fixed, WorkloadSize] = Field(
        default_factory=dict, description="Sizes of any workload, by NAME or KIND/NAME."
    )
    reserve: Resources = Field(
        default_factory=dict, description="Extra resources to reserve on each cluster, as for an operator's pods."
    )
    schedule: list[Window] = Field(
        default_factory=list, description="Times at which the main workload has other replicas."
    )
    priority: Annotated[int, BeforeValidator(plain)] = Field(
        default=0, description="Higher is placed first, but never evicts."
    )
    placement: Annotated[PlacementSpec, shared()] = Field(description="Where it runs.")
    overrides: list[Override] = Field(default_factory=list, description="Changes for some clusters, applied in order.")
    networks: list[Attachment] = Field(
        default_factory=list, description="Extra networks for its pods. It runs only where they are."
    )
    start_within: Duration | None = Field(
        default=None, description="Let a Job wait up to this long for the hour with the lowest carbon."
    )
    depends_on: list[Name] = Field(
        default_factory=list, description="Intents that must be healthy first, and are deleted last."
    )
    rollout: Rollout | None = Field(
        default=None, description="How a new revision reaches the targets. Default: all at once."
    )
    restart_on_change: Flag = Field(
        default=False, description="Restart pods when a ConfigMap or Secret of this intent that they use changes."
    )
    adopt: Flag = Field(default=False, description="Take over objects that something else created.")
    ignore_differences: list[IgnoredDifference] = Field(
        default_factory=list, description="Fields that are set at creation only."
    )
    deletion_policy: Literal["delete", "orphan"] = Field(
        default="delete", description="With orphan, a target's objects stay when it is removed."
    )
    suspend: Flag = Field(
        default=False, description="Neither change nor remove its objects, even if this file is deleted."
    )
    renamed_from: Name | None = Field(
        default=None, description="Its first name, so that it keeps its placement, history and objects."
    )

    never_blank = ("rollout",)

    @model_validator(mode="after")
    def _values_have_a_reader(self) -> Self:
        if not self.source.reads_values and not any(o.source and o.source.reads_values for o in self.overrides):
            message = f"a {self.source.kind} source reads no values; use source.helm for a chart, or else patches"
            if self.values:
                raise Invalid(message, "values")
            for index, override in enumerate(self.overrides):
                if override.values:
                    raise Invalid(message, "overrides", index, "values")
        return self


class Intent(Document):
    """What to run, how big, and where."""

    kind: Literal["Intent"]
    spec: IntentSpec

    @model_validator(mode="after")
    def _has_a_namespace(self) -> Self:
        if not is_namespace(self.namespace):
            raise Invalid("a name with a dot cannot be a namespace; set spec.namespace", "metadata", "name")
        return self

    @property
    def namespace(self) -> str:
        return self.spec.namespace or self.first_name

    @property
    def first_name(self) -> str:
        """The name that its objects are named after, so that renaming the intent re-creates none of them."""
        return self.spec.renamed_from or self.name

    @property
    def needs(self) -> list[str]:
        """Its dependencies: `dependsOn`, plus the intents that set up its networks and its tenant."""
        spec, tenant = self.spec, self.tenant
        if not (spec.depends_on or spec.networks or tenant):
            return []
        networks = (NETWORK + attachment.name for attachment in spec.networks)
        return list(dict.fromkeys((*spec.depends_on, *networks, *([TENANT_PREFIX + tenant] if tenant else []))))

    @property
    def tenant(self) -> str | None:
        return self.metadata.labels.get(TENANT_LABEL)

    def is_suspended_on(self, cluster: Document) -> bool:
        for override in (spec := self.spec).overrides[::-1]:
            if override.suspend is not None and override.includes(cluster):
                return override.suspend
        return spec.suspend

    @property
    def is_suspended(self) -> bool:
        return self.spec.suspend and all(override.suspend is not False for override in self.spec.overrides)
