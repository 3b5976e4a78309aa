"""What a pass, a dry run or a controller is asked to do."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field

from reconciler.git.repository import Address
from reconciler.kube.connections import Connections
from reconciler.kube.connector import Connector
from reconciler.kube.git_host import GitHost
from reconciler.kube.prometheus import PrometheusAccess
from reconciler.model.results.result import Result, Scope


class Request(Struct, frozen=True):
    address: Address
    kubeconfig: str | None = None
    scope: Scope = field(default_factory=Scope)
    dry_run: bool = False
    offline: bool = False
    base: str | None = None
    without: Sequence[str] = ()
    """Names of clusters, and labels as KEY=VALUE."""
    wait: timedelta | None = None
    switch_source: bool = False
    recover: bool = False
    verify: bool = False
    allow_prune: str | None = None
    is_continuous: bool = False
    """True for a controller, where nobody reads the output and then runs it again."""
    pushes_per_minute: int = 0
    """The limit on pushes to the state branch, by all processes together. 0 is no limit."""
    prometheus: Callable[[], PrometheusAccess] = PrometheusAccess
    """Called for each use, as a token file may be rotated."""
    git_host: GitHost | None = None
    """Where to post commit statuses."""
    confirm: Callable[[Result], bool] | None = None
    """Called with the dry run's result before anything is written. Returning False cancels the pass."""
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    sleep: Callable[[float], None] = time.sleep
    connections: Connections | None = None
    """A command's. Without them, each sync of all clusters connects afresh."""

    def connected(self) -> AbstractContextManager[Connections]:
        return nullcontext(self.connections) if self.connections else closing(Connections(self.connector()))

    def connector(self) -> Connector:
        return Connector(self.kubeconfig, self.address.timeout, is_controller=self.is_continuous)

    def now(self) -> datetime:
        return self.clock().replace(microsecond=0)
