"""Objects kept up to date by watches, so that looking at them again costs no request."""

import asyncio
import logging
import random
from collections.abc import Callable, Mapping
from typing import Any

from reconciler.kube.api import Api
from reconciler.kube.discovery import Discovery, Resource
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.transport import Transport
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.values import Json, dig

log = logging.getLogger(__name__)

WATCH_SECONDS = (60, 120)
"""A watch is renewed after a random time in this range, which is also how a frozen server is noticed."""
_SHORTEST_WATCH = 1


class Informer:
    """Watches one kind. `changed` is called with an object's old and new states, and `broken` if the watch stops."""

    def __init__(
        self,
        api: Api,
        resource: Resource,
        selection: Mapping[str, str],
        namespace: str,
        changed: Callable[[Json], None],
        broken: Callable[[], None],
    ) -> None:
        self.items: dict[ObjectId, Json] = {}
        self._api, self._query = api, (resource, selection, namespace)
        self._changed, self._broken = changed, broken
        self._version = ""
        self._watching: asyncio.Task[None] | None = None

    async def ensure(self) -> None:
        if self._watching is None or self._watching.done():
            await self._list(tell=False)
            self._watching = asyncio.create_task(self._watch())

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()

    def written(self, live: Json) -> None:
        """Cache our own write ahead of its event, unless the watch is past it: the object may be deleted by then."""
        if _is_later(live, self._version):
            self.items[ObjectId.of(live)] = live

    def deleted(self, live: Json) -> None:
        if dig(self.items.get(ObjectId.of(live)), "metadata", "uid") == live["metadata"]["uid"]:
            del self.items[ObjectId.of(live)]

    async def _list(self, *, tell: bool) -> None:
        items, self._version = await self._api.snapshot(*self._query)
        before, self.items = self.items, {ObjectId.of(item): item for item in items}
        for key in before.keys() | self.items.keys() if tell else ():
            if before.get(key) != self.items.get(key):
                self._tell(before.get(key), self.items.get(key))

    async def _watch(self) -> None:
        clock = asyncio.get_running_loop().time
        try:
            while True:
                began = clock()
                try:
                    async for event in self._api.watch(*self._query, self._version, random.uniform(*WATCH_SECONDS)):
                        self._take(event)
                except ApiError as error:
                    if error.status != 410:
                        raise
                    await self._list(tell=True)
                await asyncio.sleep(began + _SHORTEST_WATCH - clock())
        except (ApiError, Unreachable, KeyError, TypeError) as error:
            if isinstance(error, ApiError) and error.status == 403:
                log.warning("changes to %s are seen late: %s. Grant that right.", self._query[0].plural, error)
            log.debug("the watch of %s has stopped: %r", self._query[0].plural, error)
            self._broken()

    def _take(self, event: Json) -> None:
        kind, live = event["type"], event["object"]
        if kind == "ERROR":  # Even 410 arrives inside HTTP 200.
            raise ApiError(live.get("code", 500), live.get("message", ""))
        self._version = live["metadata"]["resourceVersion"]
        if kind == "BOOKMARK":
            return
        known = self.items.get(ObjectId.of(live))
        if known and not _is_later(live, known["metadata"]["resourceVersion"]):
            return
        if kind != "DELETED":
            self.items[ObjectId.of(live)] = live
            self._tell(known, live)
        elif self.items.pop(ObjectId.of(live), None):
            self._tell(known, None)

    def _tell(self, *sides: Json | None) -> None:
        for side in filter(None, sides):
            self._changed(side)


def _is_later(live: Json, version: str) -> bool:
    """A kind's resourceVersions are rising numbers. An aggregated API's may not be: then any other counts as later."""
    own: str = live["metadata"].get("resourceVersion", "")
    return int(own) > int(version) if own.isdecimal() and version.isdecimal() else own != version


class CachedApi(Api):
    """Answers LISTs with the given label selector from informer caches."""

    def __init__(
        self,
        transport: Transport,
        manager: str,
        selector: str,
        changed: Callable[[Json], None],
        broken: Callable[[], None],
    ) -> None:
        super().__init__(transport, manager)
        self._selector, self._listeners = selector, (changed, broken)
        self._informers: dict[tuple[Resource, str], Informer] = {}

    def close(self) -> None:
        for informer in self._informers.values():
            informer.close()

    def rediscover(self) -> None:
        self.discovery = Discovery(self._transport)

    async def by_id(self, resource: Resource, selector: str, namespace: str) -> Mapping[ObjectId, Json]:
        if selector != self._selector:
            return await super().by_id(resource, selector, namespace)
        if (resource, namespace) not in self._informers:
            selection = {"labelSelector": selector}
            self._informers[resource, namespace] = Informer(self, resource, selection, namespace, *self._listeners)
        await (informer := self._informers[resource, namespace]).ensure()
        return informer.items

    async def apply(self, resource: Resource, body: Json, *, dry_run: bool = False) -> Json:
        live = await super().apply(resource, body, dry_run=dry_run)
        if not dry_run and (informer := self._informer_of(resource, live)):
            informer.written(live)
        return live

    async def delete(self, resource: Resource, live: Json, **options: Any) -> Json | None:
        lingering = await super().delete(resource, live, **options)
        if lingering is None and (informer := self._informer_of(resource, live)):
            informer.deleted(live)
        return lingering

    def _informer_of(self, resource: Resource, live: Json) -> Informer | None:
        return self._informers.get((resource, "")) or self._informers.get((resource, ObjectId.of(live).namespace))
