"""How a controller is to run."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from reconciler.engine.request import Request
from reconciler.engine.shard import Shard


class Endpoint(NamedTuple):
    host: str
    port: int


class Config(Struct, frozen=True):
    """Times are in seconds."""

    request: Request
    interval: float = 60
    status_interval: float = 60
    verify_interval: float = 6 * 3600
    listen: Endpoint | None = None
    webhook_listen: Endpoint | None = None
    webhook_secret: Path | None = None
    notify_url: str | None = None
    lease: tuple[str, str] | None = None
    lease_seconds: int = 15
    shard: Shard | None = None
