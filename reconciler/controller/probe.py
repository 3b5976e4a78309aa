"""Asking a cluster every few seconds whether it is there. A watch on a server that hangs says nothing for minutes."""

import asyncio
from collections.abc import Callable

from reconciler.kube.transport import Transport

PERIOD_SECONDS, TIMEOUT_SECONDS, TRIES = 4, 4, 2
"""So a cluster is Unknown 12 seconds after it hangs, at the latest."""


async def probe(transport: Transport, path: str, on_answer: Callable[[], None], on_silence: Callable[[], None]) -> None:
    """Until the cluster falls silent."""
    while True:
        await asyncio.sleep(PERIOD_SECONDS)
        for _ in range(TRIES):
            if await transport.answers(path, TIMEOUT_SECONDS):
                on_answer()
                break
        else:
            on_silence()
            return
