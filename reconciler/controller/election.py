"""Leader and shard election: one process decides, and each cluster is synced by one process.

The Leases are renewed on a thread with an event loop of its own, so that a renewal never queues behind syncs.
"""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, json

from reconciler.controller.config import Config
from reconciler.kube.api import Api, connect
from reconciler.kube.connector import Connector
from reconciler.kube.discovery import LEASES
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.informer import Informer
from reconciler.kube.lease import Lease
from reconciler.model.k8s.objects import annotation
from reconciler.model.problems import Problem
from reconciler.model.values import Json, dig

log = logging.getLogger(__name__)

PEERS_LABEL = "reconciler/lease"
# Lease annotations carry messages between processes: that there is something to fetch, and how fresh status is.
_NUDGE, _TIP, _LOOKED, _ALARM = (f"reconciler/{key}" for key in ("nudge", "state", "looks", "alarm"))
_LOOKS = json.Decoder(dict[str, Annotated[datetime, Meta(tz=True)]])


class Role(NamedTuple):
    leads: bool
    syncs: bool


class Election:
    def __init__(
        self, config: Config, on_change: Callable[[], None], on_word: Callable[[], None], on_trouble: Callable[[], None]
    ) -> None:
        """The callbacks are called when our role changes, when another process has news, and when `trouble` changes."""
        self._config, self._on_change, self._on_word, self._on_trouble = config, on_change, on_word, on_trouble
        self.trouble: list[Problem] = []
        """Why the Lease cannot be used."""
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self.lease: Lease | None = None
        self._own: Lease | None = None
        if config.lease:
            namespace, name = config.lease
            self.lease = Lease(namespace, name, self.identity, config.lease_seconds, {PEERS_LABEL: name})
            if config.shard:
                own_name = f"{name}-shard-{config.shard.number}"
                self._own = Lease(namespace, own_name, self.identity, config.lease_seconds, {PEERS_LABEL: name})
        self.role = Role(self.leads(), self.syncs())
        """The role as last announced. `leads` and `syncs` say whether it still holds at this instant."""
        self.alarm: datetime | None = None
        """When the leader last asked for every cluster to be synced again."""
        self.peers: dict[str, datetime] = {}
        """For the other shards' clusters, when their recorded status was last confirmed."""
        self._word = {_TIP: "", _LOOKED: ""}
        self._heard: set[str | None] = set()
        self._has_nudge = False
        self._announced: Role | None = None
        self._caller, self._loop = asyncio.get_running_loop(), asyncio.new_event_loop()
        self._has_word = asyncio.Event()
        """Set when there is a message to send or to read, so that the Leases are renewed early."""

    def leads(self) -> bool:
        return self.lease is None or self.lease.is_held

    def syncs(self) -> bool:
        return self._own.is_held if self._own else self.leads()

    def nudge(self) -> None:
        """A webhook may reach any process. It is passed on to the leader."""
        self._has_nudge = not self.leads()
        if self._has_nudge:
            self._renew_early()

    def ring(self, now: datetime) -> None:
        if self._own and self.role.leads:
            self.alarm = now
            self._renew_early()

    def tell(self, tip: str | None, looked: Mapping[str, datetime]) -> None:
        """Publishes the state branch's tip as we last saw it, and how fresh our clusters' status is there."""
        word = {_TIP: tip or "", _LOOKED: json.encode(dict(looked)).decode()}
        if self._own and word != self._word:
            self._word = word
            self._renew_early()

    def _renew_early(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._has_word.set)

    async def run(self) -> None:
        """Renews the Leases until cancelled. The callbacks run on the caller's thread."""

        def renewing() -> None:
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(task)

        with closing(self._loop), ThreadPoolExecutor(1, "lease") as thread:
            if self.lease:
                task = self._loop.create_task(self._run(self.lease))
                try:
                    await self._caller.run_in_executor(thread, renewing)
                finally:
                    self._loop.call_soon_threadsafe(task.cancel)

    async def _run(self, lease: Lease) -> None:
        request, pause = self._config.request, self._config.lease_seconds / 7.5
        while True:
            try:
                home = request.connector().home()
                async with connect(home, "reconciler", self._config.lease_seconds / 3) as api:
                    await self._keep(api, lease, pause)
            except (ApiError, Unreachable) as error:
                if isinstance(error, ApiError) and error.status == 409:
                    log.debug("another process has written the Lease first")
                else:
                    title = f"the Lease {lease.namespace}/{lease.name}"
                    self._set_trouble(Problem("lease", f"{title} cannot be taken or renewed: {error}"))
            self._announce()
            await asyncio.sleep(pause / 4)

    async def resign(self) -> None:
        request = self._config.request
        with suppress(ApiError, Unreachable):
            for lease in (lease for lease in (self.lease, self._own) if lease and lease.holder == self.identity):
                async with connect(Connector(request.kubeconfig, 2).home(), "reconciler", 2) as api:
                    await lease.release(api)

    async def _keep(self, api: Api, lease: Lease, pause: float) -> None:
        def overhear(peer: Json) -> None:
            if _words(peer) - self._heard - {None, ""}:
                self._has_word.set()

        selection = {"labelSelector": f"{PEERS_LABEL}={lease.name}"}
        with closing(Informer(api, LEASES, selection, lease.namespace, overhear, lambda: None)) as peers:
            while True:
                self._has_word.clear()
                await self._tend(api, lease)
                self._set_trouble()
                self._announce()
                if self._own:
                    await peers.ensure()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._has_word.wait()

    def _set_trouble(self, *problems: Problem) -> None:
        if self.trouble != list(problems):
            self.trouble = list(problems)
            self._caller.call_soon_threadsafe(self._on_trouble)

    def _announce(self) -> None:
        if (role := Role(self.leads(), self.syncs())) != self._announced:
            self._announced = role
            self._caller.call_soon_threadsafe(self._take, role)

    def _take(self, role: Role) -> None:
        before, self.role = self.role, role
        log.info(
            "leading" if role.leads else "following" if role.syncs else "on standby", extra={"identity": self.identity}
        )
        if role != before:
            self._on_change()

    async def _tend(self, api: Api, lease: Lease) -> None:
        if self._own:
            await self._own.tend(api, self._word)
        await lease.tend(api, {_ALARM: self.alarm.isoformat() if self.alarm else ""} if self._own else {})
        if self._has_nudge and lease.live:
            await api.patch(LEASES, lease.live, {"metadata": {"annotations": {_NUDGE: secrets.token_hex(4)}}})
            self._has_nudge = False
        leases = await api.list(LEASES, f"{PEERS_LABEL}={lease.name}", lease.namespace) if self._own else []
        self._listen(lease.live or {}, leases)

    def _listen(self, leaders: Json, leases: list[Json]) -> None:
        heard, looked, alarm = self._heard, self.peers, self.alarm
        self._heard, peers = {word for each in (leaders, *leases) for word in _words(each)}, dict[str, datetime]()
        for peer in (each for each in leases if dig(each, "spec", "holderIdentity") != self.identity):
            with suppress(ValueError):
                looks = _LOOKS.decode(annotation(peer, _LOOKED) or "").items()
                peers |= {name: max(time, peers.get(name, time)) for name, time in looks}
        self.peers = peers
        if not self.leads():
            with suppress(ValueError):
                self.alarm = datetime.fromisoformat(annotation(leaders, _ALARM) or "")
        news = self._heard - heard - {None, "", self._word[_TIP], alarm and alarm.isoformat()}
        if news or (self.leads() and self.peers != looked):
            self._caller.call_soon_threadsafe(self._on_word)


def _words(lease: Json) -> set[str | None]:
    return {annotation(lease, key) for key in (_TIP, _NUDGE, _ALARM)}
