"""Sending the LISTs of the last run again while this one is still loading, so that the servers work meanwhile.

A sync reads the cluster's marker, and then lists. It gets the prefetched LISTs only if they were sent after a read of
the same version of that marker, which changes whenever another writer starts on new decisions or runs a Job.
"""

import asyncio
import builtins
import time
from contextlib import suppress

from msgspec import Struct

from reconciler.kube.api import Api
from reconciler.kube.discovery import CONFIG_MAPS, Resource
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.transport import Transport
from reconciler.model.values import Json

MAX_AGE_SECONDS = 3

Listing = tuple[Resource, str, str]
"""The arguments of `Api.list`."""


class Reads(Struct, frozen=True):
    """What one sync read."""

    namespace: str
    marker: str
    lists: list[Listing]


class Prefetch:
    def __init__(self, reads: Reads) -> None:
        self._reads, self._began = reads, time.monotonic()
        self._marker: Json | None = None
        self._lists: dict[Listing, asyncio.Task[list[Json] | None]] = {}

    async def run(self, api: Api) -> None:
        async def listed(listing: Listing) -> list[Json] | None:
            with suppress(ApiError, Unreachable):  # The sync asks again, and reports what is wrong.
                return await api.list(*listing)
            return None

        with suppress(ApiError, Unreachable):
            self._marker = await api.get(CONFIG_MAPS, self._reads.namespace, self._reads.marker)
        self._lists = {each: asyncio.create_task(listed(each)) for each in self._reads.lists if self._marker}
        await asyncio.gather(*self._lists.values())

    async def take(self, listing: Listing, marker: Json) -> list[Json] | None:
        is_valid = marker == self._marker and time.monotonic() - self._began < MAX_AGE_SECONDS
        task = self._lists.pop(listing, None)
        return await task if task and is_valid and not task.cancelled() else None


class PrefetchedApi(Api):
    """Answers label-selected LISTs from a prefetch where it can, and notes them for the next run's."""

    def __init__(self, transport: Transport, manager: str, prefetch: Prefetch | None) -> None:
        super().__init__(transport, manager)
        self._prefetch = prefetch
        self._marker: Json | None = None
        self.reads: Reads | None = None

    async def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        found = await super().get(resource, namespace, name)
        if resource == CONFIG_MAPS and self.reads is None:
            self._marker = found
        return found

    async def list(self, resource: Resource, selector: str = "", namespace: str = "") -> builtins.list[Json]:
        if not (selector and self._marker):
            return await super().list(resource, selector, namespace)
        listing, metadata = (resource, selector, namespace), self._marker["metadata"]
        self.reads = self.reads or Reads(metadata["namespace"], metadata["name"], [])
        taken = await self._prefetch.take(listing, self._marker) if self._prefetch else None
        items = await super().list(*listing) if taken is None else taken
        self.reads.lists.append(listing)
        return items
