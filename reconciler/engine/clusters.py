"""Syncing all clusters concurrently."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial

from reconciler.kube.api import Api
from reconciler.kube.connections import Connections
from reconciler.kube.queue import SyncQueue
from reconciler.model.assignment import Assignment
from reconciler.sync.cluster import ClusterSync, Mode, SyncOptions, SyncReport
from reconciler.sync.ownership import Ownership


async def _never(_: Assignment) -> bool:
    return False


def sync_all(
    assignments: Mapping[str, Assignment],
    options: SyncOptions,
    connections: Connections,
    is_current: Callable[[Assignment], Awaitable[bool]] = _never,
    unvetted: Collection[str] = (),
) -> list[SyncReport]:
    """A report for each cluster that has work in scope. `unvetted` clusters get an offline diff, with no contact."""
    intents = options.scope.intents
    chosen = [each for each in assignments.values() if not intents or any(t.intent in intents for t in each.targets)]
    if options.mode is Mode.OFFLINE:
        return [ClusterSync(each, options).offline() for each in chosen]
    offline = {name: ClusterSync(each, options).offline() for each in chosen if (name := each.cluster.name) in unvetted}

    def connection(assignment: Assignment, server: str | None) -> AbstractAsyncContextManager[Api]:
        manager, on_answer = Ownership(assignment.context.fleet.name).manager, partial(queue.answered, server)
        return connections.api(assignment.cluster, manager, options.timeout, on_answer)

    async def one(assignment: Assignment) -> SyncReport:
        if assignment.cluster.name in unvetted:
            return offline[assignment.cluster.name]
        async with queue.turn(server := connections.connector.shared_address(assignment.cluster)):
            sync = ClusterSync(assignment, options)
            return await sync.run(partial(connection, assignment, server), partial(is_current, assignment))

    async def everywhere() -> None:  # asyncio would spend long on the repr of a result.
        reports.extend(await asyncio.gather(*map(one, chosen)))

    reports, queue = list[SyncReport](), SyncQueue()
    connections.run(everywhere())
    return reports
