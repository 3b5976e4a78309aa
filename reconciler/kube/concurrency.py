"""Concurrent requests: how many may be in flight to one server, and so how many connections it gets.

A connection costs two round trips, and more CPU than a few requests do. So a short burst queues for the existing
connections, and more are added only for a long queue or a slow one.
"""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

FEWEST, MOST = 2, 16
QUEUE_A_SLOT = 5
PATIENCE_SECONDS = 0.5


class Slots:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(FEWEST)
        self._count, self._waiting = FEWEST, 0

    async def __aenter__(self) -> None:
        if self._count == MOST:
            await self._free.acquire()
            return
        self._waiting += 1
        if self._waiting > QUEUE_A_SLOT * self._count:
            self._add_one()
        # Add a slot after a wait, or a few hung requests would block all the rest.
        impatience = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._add_one)
        try:
            await self._free.acquire()
        finally:
            impatience.cancel()
            self._waiting -= 1

    async def __aexit__(self, *_: object) -> None:
        self._free.release()

    def _add_one(self) -> None:
        if self._count < MOST:
            self._count += 1
            self._free.release()


T = TypeVar("T")


async def together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first failure stops the rest, so nothing is written after we have given up."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
