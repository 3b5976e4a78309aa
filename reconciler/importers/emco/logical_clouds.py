"""A logical cloud becomes a Tenant, and its user's permissions an intent of roles."""

from collections.abc import Iterator

from msgspec import Struct

from reconciler.importers.emco.files import Files, cluster_of
from reconciler.importers.node import Node
from reconciler.importers.output import Draft, Output, among, given, name_of
from reconciler.model.k8s.units import quantity
from reconciler.model.values import Json

_RBAC = "rbac.authorization.k8s.io"


class LogicalCloud(Struct, frozen=True):
    namespace: str = "default"
    tenant: Draft | None = None
    """The Tenant that the logical cloud's apps belong to."""

    @property
    def folder(self) -> str:
        return self.tenant.name if self.tenant else ""

    def admit(self, intent: Draft) -> None:
        if self.tenant and (joined := [each["name"] for each in intent.spec.get("networks", ())]):
            self.tenant.spec["networks"] = list(dict.fromkeys((*self.tenant.spec.get("networks", ()), *joined)))


def logical_clouds(files: Files, out: Output) -> dict[tuple[str, str], LogicalCloud]:
    """By project and name."""
    found = list(files.at("projects/*/logical-clouds"))
    return {(project, node.name()): _cloud(files, project, node, out) for (project,), node in found}


def _cloud(files: Files, project: str, node: Node, out: Output) -> LogicalCloud:
    spec, anchor = node["spec"], f"projects/{project}/logical-clouds/{node.name()}"
    namespace, clusters = spec["namespace"].text("default"), list(_clusters(files, anchor, out))
    if spec["level"].text("1") == "0":  # Level 0 is admin access to whole clusters.
        return LogicalCloud(namespace)
    tenants = (draft for draft in out.drafts.values() if draft.kind == "Tenant")
    if other := next((each for each in tenants if namespace in each.spec["namespaces"]), None):
        out.lose(node.origin, f"the tenant {other.name} has the namespace {namespace}, and no two may share one")
        return LogicalCloud(namespace)
    if not clusters:
        out.lose(node.origin, "no cluster reference of this logical cloud is among the files; import them together")
        return LogicalCloud(namespace)
    tenant = out.add("Tenant", name_of(node.name(), 50), node.origin)
    rules = _rules(files, anchor, spec["user"], namespace, tenant)
    tenant.spec = {
        "paths": [f"intents/{tenant.name}", f"charts/{tenant.name}"],
        "namespaces": [namespace],
        "clusterSelector": among(clusters),
        "podSecurity": "privileged",
    } | given(quota=_quota(files, anchor, tenant))
    tenant.comments.append("EMCO enforces no Pod Security level. Set baseline or restricted if its pods allow.")
    if user := spec["user"].first("user-name", "userName").text(""):
        spec["user"].skip("type")
        _grant(user, rules, tenant, out)
    elif rules:
        out.lose(node.origin, "its permissions are for no user", tenant)
    if rules.keys() - {namespace}:
        text = f"{tenant.name} has rights outside its namespace and a tenant has none, so its apps are the fleet's own."
        out.note(node.origin, text, tenant)
        return LogicalCloud(namespace)
    return LogicalCloud(namespace, tenant)


def _clusters(files: Files, anchor: str, out: Output) -> Iterator[str]:
    for _, node in files.at(f"{anchor}/cluster-references"):
        spec = node["spec"]
        spec.skip("loadbalancer-ip", "loadbalancerIp")  # EMCO stores it, and does nothing with it.
        provider, name = spec.first("cluster-provider", "clusterProvider"), spec.first("cluster-name", "cluster")
        yield cluster_of(provider.text(), name.text(), node, out).name


def _quota(files: Files, anchor: str, tenant: Draft) -> dict[str, str]:
    """All of a logical cloud's quotas apply, so the lowest amount of each resource wins."""
    found: dict[str, str] = {}
    for _, node in files.at(f"{anchor}/cluster-quotas", tenant):
        for key, amount in node["spec"].items():
            try:
                found[key] = min(amount.text(), found.get(key, amount.text()), key=quantity)
            except ValueError:
                raise amount.mistyped("a quantity") from None
    return found


def _rules(files: Files, anchor: str, user: Node, home: str, tenant: Draft) -> dict[str, list[Json]]:
    """The user's RBAC rules by namespace. The empty name stands for the whole cluster."""
    found: dict[str, list[Json]] = {}
    apart = (node["spec"] for _, node in files.at(f"{anchor}/user-permissions", tenant))
    for node, default in (*((each, home) for each in user["user-permissions"]), *((each, "") for each in apart)):
        node.skip("permission-name")
        rule = {key: [word.text("") for word in node[key]] for key in ("apiGroups", "resources", "verbs")}
        found.setdefault(node["namespace"].text(default), []).append(rule)
    return found


def _grant(user: str, rules: dict[str, list[Json]], tenant: Draft, out: Output) -> None:
    """The Tenant binds the user's role in its own namespace. A separate intent binds it anywhere else."""
    objects: list[Json] = []
    for namespace, granted in rules.items():
        name = "-".join(filter(None, ("emco", tenant.name, namespace or "cluster")))
        head = {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}}
        objects.append({**head, "rules": granted})
        if namespace in tenant.spec["namespaces"]:
            tenant.spec["access"] = [{"user": user, "role": name}]
            continue
        kind, metadata = "RoleBinding" if namespace else "ClusterRoleBinding", given(name=name, namespace=namespace)
        bound = {"roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name}}
        objects.append(
            {**head, "kind": kind, "metadata": metadata, **bound, "subjects": [{"kind": "User", "name": user}]}
        )
    if objects:
        intent = out.add("Intent", f"{tenant.name}-roles", tenant.origin)
        intent.spec = {"namespace": "default", "source": {}, "placement": {"selector": tenant.spec["clusterSelector"]}}
        out.manifests(intent, objects)
