"""An event loop that a blocking program keeps between uses."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Coroutine
from typing import Any

_SWITCH_SECONDS = 0.0002
"""A thread waits this long for the GIL after each system call. At Python's 5 ms, the loop would hardly move."""


class Loop:
    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._thread: threading.Thread | None = None
        self._usual_switch = sys.getswitchinterval()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs this in a thread for now, and then beside the next `run`."""
        self._background = (loop := self._runner.get_loop()).create_task(work)
        self._thread = threading.Thread(target=loop.run_forever, name="prefetch", daemon=True)
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        """Like `asyncio.run`, this leaves no task behind."""
        if self._thread:
            (loop := self._runner.get_loop()).call_soon_threadsafe(loop.stop)
            self._thread.join()
            self._thread = None
            sys.setswitchinterval(self._usual_switch)
        try:
            self._runner.run(work, context=contextvars.copy_context())
        finally:
            self._runner.run(_cancel_others())

    def close(self) -> None:
        self._runner.close()


async def _cancel_others() -> None:
    for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
