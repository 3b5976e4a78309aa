"""The Intent document: what to run, how big, and where."""

from typing import Annotated, Literal

from reconciler.model.spec.fields import (
    Count,
    Document,
    Duration,
    Fixed,
    Flag,
    Name,
    Namespace,
    Resources,
    Values,
    is_namespace,
    shared,
)
from reconciler.model.spec.network import NETWORK, Attachment
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.placement import PlacementSpec
from reconciler.model.spec.rollout import Rollout
from reconciler.model.spec.schedule import Window
from reconciler.model.spec.selector import ClusterChoice
from reconciler.model.spec.source import IgnoredDifference, Image, Patch, SourceSpec
from reconciler.model.spec.tenant import TENANT_LABEL, TENANT_PREFIX
from reconciler.model.spec.validators import before, limits
from reconciler.model.values import as_list, plain

OWN_INTENTS = (TENANT_PREFIX, NETWORK)

Flavors = Annotated[list[Name], limits(min_length=1), before(as_list, str | list[str])]


class WorkloadSize(Part):
    flavor: Name | None = field("A Flavor's name, or auto.", default=None)
    replicas: Count | None = field("Its replicas on each cluster.", default=None)
    container: Fixed | None = field("Which container gets the flavor. Default: the first.", default=None)


class Override(ClusterChoice):
    source: SourceSpec | None = field("Another source.", default=None)
    values: Values = field("Merged over the intent's.", default_factory=dict)
    images: list[Image] = field("Applied after the intent's.", default_factory=list)
    patches: list[Patch] = field("Applied after the intent's.", default_factory=list)
    suspend: Flag | None = field("Its objects there are neither changed nor removed.", default=None)
    flavor: Flavors | None = field("The main workload's flavor there.", default=None)
    replicas: Count | None = field("The main workload's replicas there, unless they are divided.", default=None)
    workloads: dict[Fixed, WorkloadSize] = field("Sizes of any workload, by NAME or KIND/NAME.", default_factory=dict)

    @check
    def _says_where(self) -> None:
        if not self.chooses:
            raise ValueError("say which clusters it is for with clusters or selector")


class IntentSpec(Part):
    namespace: Namespace | None = field(
        "The namespace of objects that name none. Default: the intent's name.", default=None
    )
    source: SourceSpec = field("What to run.")
    values: Values = field("The values for a template or a chart.", default_factory=dict)
    images: list[Image] = field("Other names, tags or digests for the source's images.", default_factory=list)
    patches: list[Patch] = field("Edits to the source's objects, applied in order.", default_factory=list)
    main: Fixed | None = field(
        "Of several workloads, the one that flavor and replicas apply to, as NAME or KIND/NAME.", default=None
    )
    flavor: Flavors | None = field("The main workload's size: a flavor, a list of fallbacks, or auto.", default=None)
    replicas: Count | None = field(
        "The main workload's replicas or parallelism: on each cluster, or in total with divide.", default=None
    )
    workloads: dict[Fixed, WorkloadSize] = field("Sizes of any workload, by NAME or KIND/NAME.", default_factory=dict)
    reserve: Resources = field(
        "Extra resources to reserve on each cluster, as for an operator's pods.", default_factory=dict
    )
    schedule: list[Window] = field("Times at which the main workload has other replicas.", default_factory=list)
    priority: Annotated[int, before(plain)] = field("Higher is placed first, but never evicts.", default=0)
    placement: Annotated[PlacementSpec, shared()] = field("Where it runs.")
    overrides: list[Override] = field("Changes for some clusters, applied in order.", default_factory=list)
    networks: list[Attachment] = field(
        "Extra networks for its pods. It runs only where they are.", default_factory=list
    )
    start_within: Duration | None = field(
        "Let a Job wait up to this long for the hour with the lowest carbon.", default=None
    )
    depends_on: list[Name] = field("Intents that must be healthy first, and are deleted last.", default_factory=list)
    rollout: Rollout | None = field("How a new revision reaches the targets. Default: all at once.", default=None)
    restart_on_change: Flag = field(
        "Restart pods when a ConfigMap or Secret of this intent that they use changes.", default=False
    )
    adopt: Flag = field("Take over objects that something else created.", default=False)
    ignore_differences: list[IgnoredDifference] = field("Fields that are set at creation only.", default_factory=list)
    deletion_policy: Literal["delete", "orphan"] = field(
        "With orphan, a target's objects stay when it is removed.", default="delete"
    )
    suspend: Flag = field("Neither change nor remove its objects, even if this file is deleted.", default=False)
    renamed_from: Name | None = field(
        "Its first name, so that it keeps its placement, history and objects.", default=None
    )

    never_blank = ("rollout",)

    @check
    def _values_have_a_reader(self) -> None:
        if not self.source.reads_values and not any(o.source and o.source.reads_values for o in self.overrides):
            message = f"a {self.source.kind} source reads no values; use source.helm for a chart, or else patches"
            if self.values:
                raise Invalid(message, "values")
            for index, override in enumerate(self.overrides):
                if override.values:
                    raise Invalid(message, "overrides", index, "values")


class Intent(Document):
    """What to run, how big, and where."""

    kind: Literal["Intent"]
    spec: IntentSpec

    @check
    def _has_a_namespace(self) -> None:
        if not is_namespace(self.namespace):
            raise Invalid("a name with a dot cannot be a namespace; set spec.namespace", "metadata", "name")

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
