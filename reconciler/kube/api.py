"""The verbs of the Kubernetes API that we use."""

import builtins
import copy
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

from reconciler.kube.credentials import Credentials
from reconciler.kube.discovery import Discovery, Resource
from reconciler.kube.errors import ApiError, or_none
from reconciler.kube.transport import Transport
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.values import Json, dig

PAGE_SIZE = 500
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


class Api:
    def __init__(self, transport: Transport, manager: str) -> None:
        self.manager = manager
        self.timeout, self.address = transport.timeout, transport.address
        self.discovery = Discovery(transport)
        self._transport, self._request = transport, transport.request

    def acting_as(self, user: str | None, warn: Callable[[str], None] | None = None) -> Self:
        other = copy.copy(self)
        other._request = self._transport.but(user=user, warn=warn).request
        return other

    async def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return await or_none(self._request("GET", resource.path(namespace, name)))

    async def list(self, resource: Resource, selector: str = "", namespace: str = "") -> builtins.list[Json]:
        return (await self.snapshot(resource, {"labelSelector": selector}, namespace))[0]

    async def names(self, resource: Resource, namespace: str, limit: int) -> set[tuple[str, str]] | None:
        """The namespace and name of every object, whoever made it. None if there are more than `limit`."""
        page = await self._transport.but(accept=_METADATA).request(
            "GET", resource.path(namespace), {"limit": str(limit)}
        )
        found = (item["metadata"] for item in page["items"] or ())
        return None if page["metadata"].get("continue") else {(m.get("namespace", ""), m["name"]) for m in found}

    async def by_id(self, resource: Resource, selector: str, namespace: str) -> Mapping[ObjectId, Json]:
        return {ObjectId.of(item): item for item in await self.list(resource, selector, namespace)}

    async def snapshot(
        self, resource: Resource, selection: Mapping[str, str], namespace: str
    ) -> tuple[builtins.list[Json], str]:
        """The objects, and the version to watch them from."""
        items: builtins.list[Json] = []
        try:
            async for page in self.pages(resource, selection, namespace):
                items += page["items"] or ()
        except ApiError as error:
            if error.status != 410:
                raise
            page = await self._request("GET", resource.path(namespace), selection)  # The continue token expired.
            items = page["items"] or []
        for item in items:  # The items of a LIST have no apiVersion or kind.
            item["apiVersion"], item["kind"] = resource.api_version, resource.kind
        return items, page["metadata"].get("resourceVersion", "")

    async def pages(self, resource: Resource, selection: Mapping[str, str], namespace: str = "") -> AsyncIterator[Json]:
        query = {**selection, "limit": str(PAGE_SIZE)}
        while True:
            yield (page := await self._request("GET", resource.path(namespace), query))
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def each(self, resource: Resource, fields: str = "") -> AsyncIterator[Json]:
        """Iterate page by page, for kinds with too many objects to hold in memory."""
        async for page in self.pages(resource, {"fieldSelector": fields}):
            for item in page["items"] or ():
                yield item

    def watch(
        self, resource: Resource, selection: Mapping[str, str], namespace: str, version: str, seconds: float
    ) -> AsyncIterator[Json]:
        query = {**selection, "watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        return self._transport.stream(resource.path(namespace), query, seconds)

    async def apply(self, resource: Resource, body: Json, *, dry_run: bool = False) -> Json:
        # An apply refuses unknown fields anyway. Strict would only parse the body again, to look for repeated keys.
        query = self._writing(dry_run) | {"force": "true", "fieldValidation": "Ignore"}
        return await self._request("PATCH", _path(resource, body), query, body, "application/apply-patch+yaml")

    async def create(self, resource: Resource, body: Json, *, dry_run: bool = False) -> Json:
        path = resource.path(body["metadata"].get("namespace", ""))
        return await self._request("POST", path, self._writing(dry_run), body)

    async def replace(self, resource: Resource, body: Json, *, dry_run: bool = False) -> Json:
        return await self._request("PUT", _path(resource, body), self._writing(dry_run), body)

    async def patch(
        self, resource: Resource, live: Json, patch: Any, subresource: str = "", *, dry_run: bool = False
    ) -> Json:
        """A list is a JSON patch, and a map is a merge patch."""
        kind = MERGE_PATCH if isinstance(patch, dict) else JSON_PATCH
        path = _path(resource, live) + (f"/{subresource}" if subresource else "")
        return await self._request("PATCH", path, self._writing(dry_run), patch, kind)

    async def delete(
        self, resource: Resource, live: Json, *, grace: int | None = None, orphans: bool = False
    ) -> Json | None:
        """Delete the object with this uid, not a later one of the same name. Returns it if it is still terminating."""
        metadata = live["metadata"]
        options = {
            "preconditions": {"uid": metadata["uid"]},
            "propagationPolicy": "Orphan" if orphans else "Background",  # The default for a Job would orphan its pods.
            "gracePeriodSeconds": grace,
        }
        answer = await or_none(self._request("DELETE", _path(resource, live), body=options))
        if not dig(answer, "metadata", "deletionTimestamp"):
            return None
        return await self.get(resource, metadata.get("namespace", ""), metadata["name"])

    def _writing(self, dry_run: bool) -> dict[str, str]:
        return {"fieldManager": self.manager, "fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})


def _path(resource: Resource, body: Json) -> str:
    return resource.path(body["metadata"].get("namespace", ""), body["metadata"]["name"])


@asynccontextmanager
async def connect(
    credentials: Credentials, manager: str, timeout: float, on_answer: Callable[[], None] = lambda: None
) -> AsyncIterator[Api]:
    async with Transport(credentials, timeout, on_answer=on_answer) as transport:
        yield Api(transport, manager)
