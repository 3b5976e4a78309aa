"""Loading Tenants: checking that they do not overlap, labelling their intents, and generating their namespaces."""

from collections.abc import Iterator, Mapping
from itertools import permutations

from reconciler.documents.system_intents import intent_of, object_of
from reconciler.model.problems import Origin, Problem
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.placement import Group
from reconciler.model.spec.tenant import RESERVED, SERVICE_ACCOUNT, TENANT_LABEL, TENANT_PREFIX, Tenant
from reconciler.model.values import Json

_RBAC = "rbac.authorization.k8s.io"

Origins = Mapping[tuple[str, str], Origin]


def overlaps(tenants: Mapping[str, Tenant], origins: Origins) -> Iterator[Problem]:
    for one, other in permutations(tenants.values(), 2):
        shared = [("paths", i, path) for i, path in enumerate(one.spec.paths) if other.owns(path)]
        shared += [
            ("namespaces", i, name) for i, name in enumerate(one.spec.namespaces) if name in other.spec.namespaces
        ]
        for field, index, what in shared:
            message = f"{what} is also tenant {other.name}'s; give it to one of them"
            yield origins["Tenant", one.name].at("spec", field, index).problem("tenant-bounds", message)


def marked(intent: Intent, tenant: Tenant | None, origin: Origin) -> Intent:
    if TENANT_LABEL in intent.labels:
        message = f"{TENANT_LABEL} is set from the Tenant whose paths hold the file; remove it"
        raise origin.at("metadata", "labels", TENANT_LABEL).refusal("tenant-bounds", message)
    if tenant is None:
        return intent
    metadata = intent.metadata.replace(labels={**intent.labels, TENANT_LABEL: tenant.name})
    return intent.replace(metadata=metadata)


def trespasses(
    intent: Intent, tenant: Tenant, owners: Mapping[str, str | None], groups: Mapping[str, Group], origin: Origin
) -> Iterator[Problem]:
    """The ways in which a tenant's intent reaches beyond its bounds. `owners` maps each intent to its tenant."""
    for index, name in enumerate(intent.spec.depends_on):
        if owners.get(name) not in (None, intent.tenant):
            message = f"{name} is another tenant's; depend on this tenant's intents, or on those of no tenant"
            yield origin.at("spec", "dependsOn", index).problem("tenant-bounds", message)
    for index, attachment in enumerate(intent.spec.networks):
        if attachment.name not in tenant.spec.networks:
            message = f"tenant {tenant.name} may not join {attachment.name}. Ask for it in the Tenant's networks."
            yield origin.at("spec", "networks", index).problem("tenant-bounds", message)
    for index, wave in enumerate(intent.spec.rollout.waves if intent.spec.rollout else ()):
        if wave.checks:
            message = "a check reads any metric, with the fleet's access. Ask for a RolloutPolicy that has it."
            yield origin.at("spec", "rollout", "waves", index, "checks").problem("tenant-bounds", message)
    bare = {TENANT_LABEL: tenant.name}
    for group in groups.values():
        for selector in filter(None, (group.spec.members, group.spec.except_)):
            is_invited = TENANT_LABEL in (*selector.match_labels, *(e.key for e in selector.match_expressions))
            if not is_invited and selector.matches(intent.labels) != selector.matches(bare):
                message = (
                    f"these labels take it into or out of group {group.name}, which does not select by {TENANT_LABEL}"
                )
                yield origin.at("metadata", "labels").problem("tenant-bounds", message)


def tenant_intent(tenant: Tenant) -> Intent:
    """The intent that creates a tenant's namespaces, quota and RBAC. All of the tenant's intents depend on it."""
    spec, home = tenant.spec, tenant.spec.namespaces[0]
    account = {"kind": "ServiceAccount", "name": SERVICE_ACCOUNT, "namespace": home}
    subjects: dict[str, list[Json]] = {}
    for access in spec.access:
        name = access.group or access.user
        subjects.setdefault(access.role, []).append({"kind": "Group" if access.group else "User", "name": name})
    objects = [object_of("v1", "ServiceAccount", SERVICE_ACCOUNT, home, automountServiceAccountToken=False)]
    for namespace in dict.fromkeys(spec.namespaces):
        labels = {TENANT_LABEL: tenant.name, "pod-security.kubernetes.io/enforce": spec.pod_security}
        objects.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}})
        objects.append(_binding(SERVICE_ACCOUNT, namespace, "admin", [account]))
        objects += [_binding(f"{RESERVED}access-{role}", namespace, role, who) for role, who in subjects.items()]
        if spec.quota:
            objects.append(object_of("v1", "ResourceQuota", SERVICE_ACCOUNT, namespace, spec={"hard": spec.quota}))
    return intent_of(TENANT_PREFIX + tenant.name, home, spec.cluster_selector, objects)


def _binding(name: str, namespace: str, role: str, subjects: list[Json]) -> Json:
    reference = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role}
    return object_of(f"{_RBAC}/v1", "RoleBinding", name, namespace, roleRef=reference, subjects=subjects)
