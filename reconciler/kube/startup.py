"""A quicker start for a process that speaks HTTP to API servers alone, or to nobody."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reconciler.kube.credentials import Credentials
    from reconciler.kube.http import Session
    from reconciler.kube.transport import Transport

_BUNDLE = "SSL_CERT_FILE"


def import_aiohttp() -> None:
    """Import aiohttp without loading the system's CAs, which it does twice. `Credentials` makes its own contexts."""
    usual = os.environ.get(_BUNDLE)
    os.environ[_BUNDLE] = os.devnull
    try:
        import aiohttp  # noqa: F401
    finally:
        del os.environ[_BUNDLE]
        if usual is not None:
            os.environ[_BUNDLE] = usual


def open_transport(
    credentials: "Credentials",
    timeout: float,
    on_answer: Callable[[], None] = lambda: None,
    session: "Session | None" = None,
) -> "Transport":
    """A run that contacts no cluster never imports aiohttp."""
    from reconciler.kube.transport import Transport

    return Transport(credentials, timeout, on_answer=on_answer, session=session)
