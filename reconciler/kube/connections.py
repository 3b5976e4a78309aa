"""A command's connections to its clusters, which stay open from one round to the next."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from reconciler.documents.cache import Cached
from reconciler.kube.api import Api
from reconciler.kube.connector import Connector
from reconciler.kube.credentials import Credentials
from reconciler.kube.errors import Unreachable
from reconciler.kube.http import Session
from reconciler.kube.loop import Loop
from reconciler.kube.prefetch import Prefetch, PrefetchedApi, Reads
from reconciler.kube.transport import Transport

if TYPE_CHECKING:
    from reconciler.model.spec.cluster import Cluster

MOST_KEPT = 32
"""Any further clusters connect for each round, so that a large fleet does not run out of file descriptors."""


class Connections:
    def __init__(self, connector: Connector) -> None:
        self.connector, self._loop = connector, Loop()
        self._kept: dict[Credentials, Session] = {}
        self._prefetches: dict[tuple[str, Credentials], Prefetch] = {}
        self._file: Cached | None = None
        self._noted = b"{}"
        self._reads: dict[str, tuple[str, Reads]] = {}
        """By cluster, its kubeconfig context and what its latest sync read."""

    def prefetch(self, file: Cached, timeout: float) -> None:
        """Starts the reads that the file lists, in the background. `close` puts this run's there."""

        async def one(credentials: Credentials, prefetch: Prefetch) -> None:
            async with Transport(credentials, timeout, session=self._session(credentials)) as transport:
                await prefetch.run(Api(transport, "reconciler"))

        async def everywhere(jobs: list[tuple[Credentials, Prefetch]]) -> None:
            await asyncio.gather(*(one(*job) for job in jobs), return_exceptions=True)

        self._file, self._noted = file, file.read() or self._noted
        for name, (context, reads) in msgspec.json.decode(self._noted, type=dict[str, tuple[str, Reads]]).items():
            with suppress(Unreachable):
                # The cluster may have left the fleet since, and then nobody should be asked to sign in to it.
                if not (credentials := self.connector.kubeconfig.credentials(context)).signs_in:
                    self._prefetches[name, credentials] = Prefetch(reads)
        if self._prefetches:
            self._loop.start(everywhere([(key[1], each) for key, each in self._prefetches.items()]))

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        self._loop.run(work)

    @asynccontextmanager
    async def api(
        self, cluster: "Cluster", manager: str, timeout: float, on_answer: Callable[[], None]
    ) -> AsyncIterator[Api]:
        connection, credentials = self.connector.connection(cluster), await self.connector.credentials(cluster)
        session = None if connection.secret_ref else self._session(credentials)  # A Secret is read for each round.
        async with Transport(credentials, timeout, on_answer=on_answer, session=session) as transport:
            yield (api := PrefetchedApi(transport, manager, self._prefetches.get((cluster.name, credentials))))
        if api.reads and session and not (connection.in_cluster or connection.auth):
            self._reads[cluster.name] = connection.context or cluster.name, api.reads
            self._prefetches.pop((cluster.name, credentials), None)

    def _session(self, credentials: Credentials) -> Session | None:
        if credentials not in self._kept and len(self._kept) < MOST_KEPT:
            self._kept[credentials] = Session(credentials.url, credentials.proxy)
        return self._kept.get(credentials)

    def close(self) -> None:
        async def disconnect() -> None:
            await asyncio.gather(*(each.close() for each in self._kept.values()))

        if self._kept or self._prefetches:
            self._loop.run(disconnect())
        self._loop.close()
        if self._file and (noted := msgspec.json.encode(self._reads, order="sorted")) != self._noted:
            self._file.write(noted)
