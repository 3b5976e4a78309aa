"""Cluster documents from a hub's ClusterProfile and Cluster API objects."""

import asyncio
import base64
from collections import defaultdict

from msgspec import Struct

from reconciler.engine.discover import cluster_document, list_nodes
from reconciler.engine.scaffold import name_from, unused
from reconciler.kube.api import connect
from reconciler.kube.connector import from_secret
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.kubeconfig import Kubeconfig
from reconciler.kube.nodes import Node
from reconciler.model.k8s.objects import GroupKind
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.connection import Connection, SecretRef
from reconciler.model.values import Json, dig

_PROFILE = GroupKind("multicluster.x-k8s.io", "ClusterProfile")
_CLUSTER_API = GroupKind("cluster.x-k8s.io", "Cluster")


class _Member(Struct):
    """A manager may publish a profile beside its Cluster API object, under the same name."""

    profile: Json | None = None
    provisioned: Json | None = None


def discover_members(kubeconfig: str | None, hub: str, timeout: float) -> tuple[list[Json], list[Problem]]:
    """The Cluster documents, and warnings."""
    config, warnings = Kubeconfig(kubeconfig), list[Problem]()

    async def one(name: str, member: _Member) -> Json:
        connection, nodes = _connection(name, member, warnings), list[Node]()
        try:
            # A profile's server has not been reviewed yet, so it is sent no credential.
            if member.provisioned and not config.has(name):
                reference = SecretRef.parse(connection["secretRef"])
                credentials = await from_secret(config.credentials(hub), reference, "", timeout)
            else:
                credentials = config.credentials(name)
            nodes = await list_nodes(credentials, timeout)
        except (ApiError, Unreachable) as error:
            message = f"it has no pools, as its nodes cannot be listed: {error}"
            warnings.append(Problem("unreachable", message, "warning", cluster=name))
        labels = {
            k: v
            for each in (member.profile, member.provisioned)
            for k, v in (dig(each, "metadata", "labels") or {}).items()
        }
        properties = {each["name"]: each["value"] for each in dig(member.profile, "status", "properties") or ()}
        return cluster_document(
            name, labels, {"connection": connection} | ({"properties": properties} if properties else {}), nodes
        )

    async def everyone() -> list[Json]:
        return await asyncio.gather(*(one(*each) for each in (await _members(config, hub, timeout)).items()))

    try:
        clusters = asyncio.run(everyone())
    except (ApiError, Unreachable) as error:
        raise Refusal.of("unreachable", f"the clusters of {hub} cannot be listed: {error}") from None
    if not clusters:
        raise Refusal.of("no-clusters", f"{hub} has no ClusterProfile and no Cluster API Cluster. Check --hub.")
    return clusters, sorted(warnings, key=str)


async def _members(config: Kubeconfig, hub: str, timeout: float) -> dict[str, _Member]:
    """The hub's clusters by name. The namespace is prefixed only where names collide."""
    found: dict[str, dict[str, _Member]] = defaultdict(lambda: defaultdict(_Member))
    async with connect(config.credentials(hub), "reconciler", timeout) as api:
        for kind, role in ((_PROFILE, "profile"), (_CLUSTER_API, "provisioned")):
            resource = await api.discovery.find_any(kind)
            for live in await api.list(resource) if resource else ():
                if "deletionTimestamp" not in (metadata := live["metadata"]):
                    setattr(found[metadata["name"]][metadata.get("namespace", "")], role, live)
    members: dict[str, _Member] = {}
    for own, namespaces in sorted(found.items()):
        for namespace, member in sorted(namespaces.items()):
            name = name_from(own if len(namespaces) == 1 else f"{namespace}-{own}", "cluster")
            members[unused(name, members)] = member
    return members


def _connection(name: str, member: _Member, warnings: list[Problem]) -> Json:
    if metadata := dig(member.provisioned, "metadata"):
        return {
            "secretRef": {"name": f"{metadata['name']}-kubeconfig", "namespace": metadata["namespace"], "key": "value"}
        }
    for provider in (
        each for key in ("accessProviders", "credentialProviders") for each in dig(member.profile, "status", key) or ()
    ):
        if any(dig(provider, "cluster", key) for key in ("tls-server-name", "proxy-url")):
            continue  # Only a kubeconfig can express these settings.
        authority = base64.b64decode(dig(provider, "cluster", "certificate-authority-data") or "").decode(
            errors="replace"
        )
        connection = {"server": dig(provider, "cluster", "server")} | (
            {"certificateAuthority": authority} if authority else {}
        )
        connection["auth"] = {"gcp": {}} if provider["name"] == "google" else {"oidc": {"audience": name}}
        try:
            Connection.parse(connection)
        except ValueError:
            continue
        message = (
            f'its profile leaves signing in to a provider, "{provider["name"]}". Check that connection.auth suits it.'
        )
        warnings.append(Problem("check-auth", message, "warning", cluster=name))
        return connection
    return {"context": name}
