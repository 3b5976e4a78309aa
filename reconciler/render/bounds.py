"""Checks that a tenant's rendered objects stay within its bounds. RBAC enforces them again on the clusters."""

from collections.abc import Sequence

from reconciler.model.k8s.objects import Manifest
from reconciler.model.k8s.policy import PLAIN
from reconciler.model.problems import Refusal, listing
from reconciler.model.spec.tenant import RESERVED, Tenant
from reconciler.model.structs import replace
from reconciler.model.values import dig, maps_in
from reconciler.render.networks import MULTUS, OVN
from reconciler.render.workloads import Workload, workloads_in

_NETWORK_GROUPS = (".k8s.cni.cncf.io", ".k8s.plugin.opnfv.org")


def require_within(manifests: Sequence[Manifest], tenant: Tenant) -> None:
    found = ((manifest, _breach(manifest, tenant)) for manifest in manifests)
    if problems := [m.origin.problem("tenant-bounds", f"{m.id} {breach}") for m, breach in found if breach]:
        raise Refusal(*problems)


def _breach(manifest: Manifest, tenant: Tenant) -> str | None:
    identity, namespaces = manifest.id, tenant.spec.namespaces
    if not identity.namespace:
        return f"is cluster-scoped, and tenant {tenant.name} may have no such object; remove it"
    if identity.namespace not in namespaces:
        return (
            f"is outside the namespaces of tenant {tenant.name} ({listing(namespaces)}); set spec.namespace, or move it"
        )
    if identity.name.startswith(RESERVED):
        return f'has a name that starts with "{RESERVED}", which is kept for the fleet; rename it'
    if str(identity.type) in ("ResourceQuota", "LimitRange"):
        return "sets limits, which is for the Tenant to do; remove it"
    workload = next(iter(workloads_in([replace(manifest, policy=PLAIN)])), None)
    if workload and workload.pod.get("nodeName"):
        return "names its node, which would bypass its pool; remove nodeName"
    if str(identity.type).endswith(_NETWORK_GROUPS) or (workload and _joins_a_network(workload)):
        return "joins or makes a network by itself; use spec.networks"
    return None


def _joins_a_network(workload: Workload) -> bool:
    annotations = dig(workload.manifest.body, *(workload.shape.pod or ())[:-1], "metadata", "annotations")
    is_annotated = isinstance(annotations, dict) and bool({MULTUS, OVN} & annotations.keys())
    return is_annotated or any(each.get("multus") for each in maps_in(workload.pod.get("networks")))
