"""The interface that all credential issuers share."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from reconciler.kube.errors import Unreachable

_EXPIRY_MARGIN = timedelta(seconds=10)


class Issued(Struct, frozen=True):
    token: str | None = None
    expires: datetime | None = None
    certificate: str | None = None
    key: str | None = None

    __repr__ = object.__repr__  # It holds credentials.

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires - _EXPIRY_MARGIN <= datetime.now(UTC)


Issuer = Callable[[float], Awaitable[Issued]]
"""Takes a timeout in seconds. Raises Unreachable."""


def from_library(title: str, issue: Callable[[], Issued], extra: str = "") -> Issuer:
    """Wrap a blocking library call. It runs in a daemon thread, so that a hung server cannot delay our exit."""

    def run(outcome: Future[Issued]) -> None:
        try:
            outcome.set_result(issue())
        except ImportError:
            way_out = f'In a clone of the project, run: pip install ".[{extra}]"'
            outcome.set_exception(Unreachable(f"signing in to {title} needs its library. {way_out}"))
        except Exception as error:  # Each library has exceptions of its own.
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            outcome.set_exception(Unreachable(f"{title} gave no token: {cause}"))

    async def issuer(deadline: float) -> Issued:
        (outcome := Future[Issued]()).set_running_or_notify_cancel()
        threading.Thread(target=run, args=(outcome,), daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(outcome), deadline)
        except TimeoutError:
            raise Unreachable(f"{title} gave no token in {deadline:g}s") from None

    return issuer
