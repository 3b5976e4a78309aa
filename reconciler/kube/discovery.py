"""Which kinds a server has. Each group version is asked on its own, so a dead one affects no other."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from msgspec import Struct

from reconciler.kube.errors import ApiError, Unreachable, or_none
from reconciler.kube.transport import Transport
from reconciler.model.k8s.objects import GroupKind
from reconciler.model.structs import equal_but_for
from reconciler.model.values import Json, dig


class Resource(Struct, frozen=True):
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    has_status: bool = False
    """Whether the kind has a status subresource, which implies that a controller reports on it."""

    __eq__ = equal_but_for("has_status")

    def __hash__(self) -> int:
        return hash((self.api_version, self.kind))

    @property
    def type(self) -> GroupKind:
        return GroupKind.at(self.api_version, self.kind)

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")


CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", namespaced=True)
SECRETS = Resource("v1", "Secret", "secrets", namespaced=True)
EVENTS = Resource("v1", "Event", "events", namespaced=True)
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", namespaced=True)
AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", namespaced=True)
NAMESPACES = Resource("v1", "Namespace", "namespaces", namespaced=False)
CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True)
STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas", namespaced=True)
LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges", namespaced=True)
NODES = Resource("v1", "Node", "nodes", namespaced=False)
PODS = Resource("v1", "Pod", "pods", namespaced=True)


_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._answers: dict[str, asyncio.Task[Json]] = {}

    async def find(self, api_version: str, kind: str) -> Resource | None:
        for entry in (entries := (await self._ask(_root(api_version))).get("resources") or ()):
            if entry["kind"] == kind and "/" not in entry["name"]:
                has_status = any(other["name"] == f"{entry['name']}/status" for other in entries)
                return Resource(api_version, kind, entry["name"], entry["namespaced"], has_status)
        return None

    async def find_any(self, kind: GroupKind) -> Resource | None:
        """The kind at the version that the server prefers."""
        if not kind.group:
            return await self.find("v1", kind.kind)
        for version in (await self._ask(f"/apis/{kind.group}")).get("versions") or ():
            if found := await self.find(version["groupVersion"], kind.kind):
                return found
        return None

    async def version(self) -> str:
        return str((await self._transport.request("GET", "/version"))["gitVersion"])

    async def everything(self) -> dict[str, set[str] | None]:
        """The kinds of each API version, including subresources, uncached. None for a version that is unavailable."""
        whole, found = self._transport.but(accept=_AGGREGATED), dict[str, set[str] | None]()
        for root in await asyncio.gather(whole.request("GET", "/api"), whole.request("GET", "/apis")):
            for group in root.get("items") or ():
                for each in group.get("versions") or ():
                    api = f"{group['metadata'].get('name', '')}/{each['version']}".lstrip("/")
                    resources = (r for top in each.get("resources") or () for r in (top, *top.get("subresources", ())))
                    kinds = {kind for resource in resources if (kind := dig(resource, "responseKind", "kind"))}
                    found[api] = None if each.get("freshness") == "Stale" else kinds
            # An older server, or a proxy, gives only the names.
            apis = [each["groupVersion"] for group in root.get("groups") or () for each in group["versions"]]
            apis += root.get("versions") or ()
            found |= dict(zip(apis, await asyncio.gather(*map(self._kinds, apis)), strict=True))
        return found

    async def _kinds(self, api_version: str) -> set[str] | None:
        with suppress(ApiError, Unreachable):
            return {
                each["kind"] for each in (await self._transport.request("GET", _root(api_version)))["resources"] or ()
            }
        return None

    def forget(self, api_version: str) -> None:
        """Drop the cached answer for an API version, as a new CRD may have added a kind."""
        if (answer := self._answers.get(_root(api_version))) and answer.done():
            del self._answers[_root(api_version)]

    async def _ask(self, path: str) -> Json:
        if path not in self._answers:
            self._answers[path] = asyncio.create_task(self._transport.request("GET", path))
        return await or_none(self._answers[path]) or {}
