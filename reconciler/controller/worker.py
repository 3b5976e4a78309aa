"""One cluster's worker: it watches, and syncs what has changed. Nothing else waits for it."""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from functools import partial

from reconciler.controller.config import Config
from reconciler.controller.probe import probe
from reconciler.kube.api import Api, connect
from reconciler.kube.connector import Connector
from reconciler.kube.discovery import CONFIG_MAPS, SECRETS
from reconciler.kube.errors import ApiError, LeaseLost, Unreachable
from reconciler.kube.informer import CachedApi, Informer
from reconciler.kube.queue import SyncQueue
from reconciler.kube.transport import Transport
from reconciler.model.assignment import Assignment
from reconciler.model.k8s.objects import INTENT_LABEL, label
from reconciler.model.results.result import Scope
from reconciler.model.spec.cluster import Cluster
from reconciler.model.status import ClusterStatus, Health, Sync
from reconciler.model.structs import replace
from reconciler.model.values import Json
from reconciler.sync.cluster import ClusterSync, Mode, SyncOptions, SyncReport
from reconciler.sync.facts.collector import Collector
from reconciler.sync.marker import marker_name, marker_namespace
from reconciler.sync.ownership import Ownership

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.02
"""A delay to batch watch events, which come in bursts. A new assignment is synced without it."""
FIRST_RETRY, LAST_RETRY = 1, 60
AILING_SECONDS = 10
"""Pods are not watched, so they are polled this often while a target waits for them."""
FIGHT_REPAIRS, FIGHT_SECONDS = 5, 10
"""An intent with this many repairs in this time is fighting another writer, and is repaired no faster."""


class Worker:
    def __init__(
        self,
        assignment: Assignment,
        config: Config,
        queue: SyncQueue,
        may_write: Callable[[], bool],
        is_current: Callable[[Assignment], Awaitable[bool]],
        report: Callable[[SyncReport, float | None, bool], None],
    ) -> None:
        """`report` is also passed the sync's duration in seconds, and whether it found anything new."""
        self._assignment, self._config, self._status = assignment, config, assignment.status
        self._may_write, self._is_current, self._report = may_write, is_current, report
        self._queue = queue
        self._server: str | None = None
        self._dirty: set[str] = set()
        self._is_all_dirty, self._is_stale, self._is_syncing = True, False, False
        self._woken, self._is_assigned = asyncio.Event(), False
        self._api: CachedApi | None = None
        self._session = AsyncExitStack()
        self._repairs: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=FIGHT_REPAIRS))
        self._failing: set[str | None] = set()
        self._failures, self._breaks, self._broke_at = 0, 0, -math.inf
        self._verify_at = time.monotonic() + config.verify_interval
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self.answered: datetime | None = None
        self._woken.set()
        self.task = asyncio.create_task(self._run())

    @property
    def status(self) -> ClusterStatus | None:
        return self._status

    @property
    def is_busy(self) -> bool:
        return self._is_syncing or self._woken.is_set()

    def assign(self, assignment: Assignment, *, has_latest_status: bool) -> None:
        """A status that differs from ours comes from another writer, a recovery or a rename, and causes a full sync."""
        before, self._assignment = self._assignment, assignment
        old, new, changed = before.cluster.spec, assignment.cluster.spec, assignment.changed_since(before)
        if has_latest_status and _seen(assignment.status) != _seen(self._status):
            self._status, changed = assignment.status, None
        if (old.connection, old.namespaces) != (new.connection, new.namespaces):
            self._reconnect()
        elif changed != frozenset():
            for name in changed or ():
                self._repairs.pop(name, None)
            self._is_assigned = True
            self.wake(changed)

    def wake(self, intents: Iterable[str] | None = None) -> None:
        """Queues a sync of these intents, or of all."""
        self._is_all_dirty |= intents is None
        self._dirty.update(intents or ())
        self._woken.set()

    async def _run(self) -> None:
        measuring = asyncio.create_task(self._watch_measured())
        try:
            while True:
                await self._woken.wait()
                await asyncio.sleep(0 if self._is_assigned else GATHER_SECONDS)
                if self._api is None or self._is_stale:
                    self._server = self._config.request.connector().shared_address(self._assignment.cluster)
                async with self._queue.turn(self._server):
                    await self._sync_what_is_dirty()
        finally:
            measuring.cancel()
            for timer in self._timers.values():
                timer.cancel()
            await self._disconnect()

    async def _sync_what_is_dirty(self) -> None:
        self._woken.clear()
        intents = frozenset(() if self._is_all_dirty else self._dirty)
        self._dirty, self._is_all_dirty, self._is_assigned, self._is_syncing = set(), False, False, True
        try:
            await self._sync(intents)
        except LeaseLost:
            self._later("retry", FIRST_RETRY)
        self._is_syncing = False

    async def _watch_measured(self) -> None:
        """Polls Prometheus as often as git. Only a significant change starts a sync, which reports it."""
        request = self._config.request
        while True:
            await asyncio.sleep(self._config.interval)
            collector = Collector(self._assignment, request.now(), request.address.timeout, request.prometheus)
            await collector.measure(is_needed=False)
            if collector.facts and None not in self._failing:
                self.wake()

    async def _sync(self, intents: frozenset[str]) -> None:
        assignment = replace(self._assignment, status=self._status)
        began = time.monotonic()
        verifies = began >= self._verify_at
        if self._is_stale or verifies:
            await self._disconnect()
        was_connected = self._api is not None
        scope = Scope(intents if was_connected else frozenset())
        options = self._options(scope, verifies=verifies)
        sync = ClusterSync(assignment, options)

        def report_changes() -> None:
            self._report(SyncReport(assignment.cluster.name, options, None, sync.changes), None, False)

        async def is_current() -> bool:
            if not (answer := await self._is_current(assignment)):
                self._later("unconfirmed", FIRST_RETRY)
            return answer

        try:
            report = await sync.run(partial(self._connection, assignment), is_current)
        except (LeaseLost, asyncio.CancelledError):
            report_changes()
            raise
        if report.status is None or not report.status.reachable:
            await self._disconnect()
            if was_connected and report.status:  # The credentials may only have been rotated.
                report_changes()
                self.wake()
                return
        elif verifies:
            self._verify_at = began + self._config.verify_interval
        if report.status and not report.status.reachable and self._status and not self._status.reachable:
            first = {name: getattr(self._status, name) for name in ("since", "message", "answered")}
            report = replace(report, status=report.status.replace(**first))  # The probe reported the outage first.
        before, self._status = self._status, report.status or self._status
        if report.status:
            self._on_answer()
        if scope.intents and before and self._status and before.rebuilt != self._status.rebuilt:
            self.wake()
        is_news = bool(report.changes) or self._status != before or report.facts is not None
        self._report(report, time.monotonic() - began, is_news)
        self._plan_ahead(scope, report)

    def _plan_ahead(self, scope: Scope, report: SyncReport) -> None:
        """Sets timers for what no watch reports: retries, unhealthy pods and periodic verification."""
        for intent in {change.intent for change in report.changes}:
            self._repairs[intent].append(time.monotonic())
        troubles = [p for p in report.problems if p.severity == "error" or p.code == "kind-unavailable"]
        self._failing = {name for name in self._failing if name and not scope.has(intent=name)}
        self._failing |= {problem.intent for problem in troubles}
        self._failures = self._failures + bool(troubles) if self._failing else 0
        if troubles and self._api:
            self._api.rediscover()
        if self._failing and (troubles or "retry" not in self._timers):
            names = None if None in self._failing else set(filter(None, self._failing))
            self._later("retry", _backed_off(self._failures), names)
        targets = self._status.targets if self._status and self._status.reachable else {}
        ailing = {
            n
            for n, t in targets.items()
            if (t.sync == Sync.APPLIED or t.hooks or t.unreported)
            and (t.unhealthy_since or t.message)
            and t.health != Health.SUSPENDED
        }
        if ailing and "ailing" not in self._timers:
            self._later("ailing", AILING_SECONDS, ailing)
        self._later("verify", max(self._verify_at - time.monotonic(), LAST_RETRY if self._failing else 0))

    def _later(self, purpose: str, seconds: float, intents: Iterable[str] | None = None) -> None:
        def ring() -> None:
            del self._timers[purpose]
            self.wake(intents)

        if earlier := self._timers.get(purpose):
            earlier.cancel()
        self._timers[purpose] = asyncio.get_running_loop().call_later(seconds, ring)

    def _on_change(self, live: Json) -> None:
        intent = label(live, INTENT_LABEL) or ""
        repairs = self._repairs.get(intent) or deque()
        if len(repairs) == FIGHT_REPAIRS and (pause := repairs[0] + FIGHT_SECONDS - time.monotonic()) > 0:
            self._later(f"fight over {intent}", pause, [intent])
        else:
            self.wake([intent] if intent in self._assignment.context.decisions else None)

    def _on_answer(self) -> None:
        if self._status and self._status.reachable:
            self.answered = self._config.request.now()

    def _on_silence(self) -> None:
        """Reports the cluster unreachable at once, although a sync may still be waiting for the same server."""
        if self._status is None or self._status.reachable:
            sync = ClusterSync(replace(self._assignment, status=self._status), self._options(Scope()))
            report = sync.lost("unreachable", "the server has stopped answering")
            self._status = report.status
            self._report(report, None, True)
        self._reconnect()

    def _options(self, scope: Scope, *, verifies: bool = False) -> SyncOptions:
        request = self._config.request
        timeout, prometheus = request.address.timeout, request.prometheus
        return SyncOptions(Mode.APPLY, scope, request.now(), timeout, verifies, None, prometheus, self.answered)

    def _on_break(self) -> None:
        """Syncs at once when a watch first breaks, as the server may be gone. Backs off if it keeps breaking."""
        if "watch" not in self._timers:
            self._breaks = self._breaks + 1 if time.monotonic() - self._broke_at < 2 * LAST_RETRY else 0
            self._broke_at = time.monotonic()
            self._later("watch", _backed_off(self._breaks) if self._breaks else 0)

    def _reconnect(self, *_: object) -> None:
        self._is_stale = True
        self.wake()

    @asynccontextmanager
    async def _connection(self, assignment: Assignment) -> AsyncIterator[Api]:
        request = self._config.request
        if self._api is None:
            connector, ownership = request.connector(), Ownership(assignment.context.fleet.name)
            await self._watch_secret(connector, assignment.cluster)
            credentials = await connector.credentials(assignment.cluster)
            transport = await self._session.enter_async_context(
                Transport(
                    credentials, request.address.timeout, self._may_write, partial(self._queue.answered, self._server)
                )
            )
            self._api = CachedApi(transport, ownership.manager, ownership.selector, self._on_change, self._on_break)
            self._session.callback(self._api.close)
            # The probe reads the marker, which needs what a sync needs: the server, its storage and any proxy.
            path = CONFIG_MAPS.path(marker_namespace(assignment.cluster), marker_name(assignment.context.fleet.name))
            self._session.callback(
                asyncio.create_task(probe(transport, path, self._on_answer, self._on_silence)).cancel
            )
        yield self._api

    async def _watch_secret(self, connector: Connector, cluster: Cluster) -> None:
        if reference := connector.connection(cluster).secret_ref:
            home = await self._session.enter_async_context(
                connect(connector.home(), "reconciler", self._config.request.address.timeout)
            )
            selection, namespace = {"fieldSelector": f"metadata.name={reference.name}"}, reference.namespace
            informer = Informer(
                home, SECRETS, selection, namespace or connector.home_namespace, self._reconnect, self._on_secret_break
            )
            self._session.callback(informer.close)
            with suppress(ApiError, Unreachable):  # Without the right to watch, it is reread on failure.
                await informer.ensure()

    def _on_secret_break(self) -> None:
        self._verify_at = min(self._verify_at, time.monotonic() + 10 * LAST_RETRY)
        self._later("verify", self._verify_at - time.monotonic())

    async def _disconnect(self) -> None:
        self._api, self._is_stale = None, False
        await self._session.aclose()


def _backed_off(failures: int) -> float:
    return float(min(LAST_RETRY, FIRST_RETRY * 2 ** min(failures - 1, 16)))


def _seen(status: ClusterStatus | None) -> ClusterStatus | None:
    return status and status.replace(emptied={})
