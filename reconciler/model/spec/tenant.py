"""The Tenant document: a team's part of the repository, and the bounds of what that may do."""

import posixpath
from collections.abc import Mapping
from typing import Annotated, Literal

from reconciler.model.k8s.objects import SYSTEM_NAMESPACE
from reconciler.model.spec.fields import Document, Name, Namespace, Resources, Text
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.selector import Selector
from reconciler.model.spec.validators import after, limits

TENANT_LABEL = "reconciler/tenant"
RESERVED = "reconciler-"
"""The name prefix of every object that reconciler keeps in a tenant's namespaces."""
SERVICE_ACCOUNT = f"{RESERVED}tenant"
TENANT_PREFIX = "tenant."
"""The name prefix of the generated intent that creates a tenant's namespaces, quota and RBAC."""

_FLEETS_OWN = ("clusters", "policies", "reconciler.yaml")


def binds(selector: Selector, labels: Mapping[str, str]) -> bool:
    """Whether an enforced policy or a Freeze selects an intent. No label that a tenant adds can exempt its intent."""
    return selector.matches(labels) or (
        TENANT_LABEL in labels and selector.matches({TENANT_LABEL: labels[TENANT_LABEL]})
    )


def _path(text: str) -> str:
    path = posixpath.normpath(text)
    if path in (".", "intents", "templates") or path.split("/")[0] in ("", "..", *_FLEETS_OWN):
        raise ValueError("name a folder of the tenant's own inside the fleet, like intents/retail or apps/retail")
    if any(character in path for character in "*?["):
        raise ValueError("a path is a folder or a file, and all below it; write it with no wildcard")
    return path


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


class Access(Part):
    group: Text | None = field("A Kubernetes group.", default=None)
    user: Text | None = field("A Kubernetes user.", default=None)
    role: Annotated[str, limits(pattern=r"^[a-z0-9][-a-z0-9:.]{0,199}$")] = field(
        "A ClusterRole such as view or edit, granted in the tenant's namespaces."
    )

    @check
    def _exactly_one(self) -> None:
        if (self.group is None) == (self.user is None):
            raise ValueError("give exactly one of group and user")


class TenantSpec(Part):
    paths: Annotated[list[Annotated[str, after(_path)]], limits(min_length=1)] = field(
        "The folders with its intents, and the sources that those may read."
    )
    namespaces: Annotated[list[Namespace], limits(min_length=1)] = field(
        "The only namespaces that its objects may be in."
    )
    cluster_selector: Selector = field("The clusters that it may use. Default: all.", default_factory=Selector)
    quota: Resources = field("A ResourceQuota for each of its namespaces, on each cluster.", default_factory=dict)
    access: list[Access] = field("Who may use its namespaces.", default_factory=list)
    repositories: list[Text] = field("The git and chart repositories that it may read, by URL.", default_factory=list)
    networks: list[Name] = field("The Networks that its intents may join.", default_factory=list)
    pod_security: Literal["restricted", "baseline", "privileged"] = field(
        "The Pod Security level enforced in its namespaces.", default="baseline"
    )

    never_blank = ("clusterSelector",)


class Tenant(Document):
    """A team's part of the repository, and the bounds of what that may do."""

    kind: Literal["Tenant"]
    spec: TenantSpec

    @check
    def _leaves_the_fleet_its_own(self) -> None:
        if len(TENANT_PREFIX + self.name) > 63:
            raise Invalid(
                f"a tenant's name has at most {63 - len(TENANT_PREFIX)} characters; shorten it", "metadata", "name"
            )
        for index, namespace in enumerate(self.spec.namespaces):
            if namespace.startswith("kube-") or namespace == SYSTEM_NAMESPACE:
                raise Invalid("this namespace is the cluster's own; choose another", "spec", "namespaces", index)

    @property
    def user(self) -> str:
        """The user that is impersonated to apply the tenant's objects."""
        return f"system:serviceaccount:{self.spec.namespaces[0]}:{SERVICE_ACCOUNT}"

    def owns(self, path: str) -> bool:
        return any(is_within(path, own) for own in self.spec.paths)
