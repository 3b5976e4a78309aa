"""Notifications: Kubernetes Events for what happens, a chat message for what goes wrong, and commit statuses."""

import asyncio
import logging
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from html import escape
from typing import NamedTuple

import orjson

from reconciler.controller.config import Config
from reconciler.controller.election import Election
from reconciler.engine.commit_statuses import CommitReporter
from reconciler.engine.step import StepResult
from reconciler.kube import http
from reconciler.kube.api import connect
from reconciler.kube.connector import Connector
from reconciler.kube.discovery import EVENTS
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.model.k8s.units import moment
from reconciler.model.problems import Problem, listing
from reconciler.model.results.summaries import history_line
from reconciler.model.state import HistoryEntry
from reconciler.model.status import ClusterStatus
from reconciler.model.values import Json, dig

log = logging.getLogger(__name__)

_ALARMING = (
    "Failed",
    "Held",
    "Degraded",
    "Halted",
    "RolledBack",
    "FailedOver",
    "FailedBack",
    "Refused",
    "Refilling",
    "Failing",
    "Unreachable",
)
_ROUTINE = ("Applied", "Repaired", "RolledOut", "Removed", "Waiting", "Approved")
_MOST = 20
_BACKLOG = 100
_RETRY_SECONDS = 30


class Note(NamedTuple):
    reason: str
    text: str


class Notifier:
    """Sends from a queue, so that a slow receiver delays nothing."""

    def __init__(self, config: Config, election: Election) -> None:
        self._config, self._election = config, election
        self._queue: asyncio.Queue[list[Note]] = asyncio.Queue(_BACKLOG)
        self._reporter = CommitReporter(config.request.git_host) if config.request.git_host else None
        self._fleet, self._has_stepped = "default", asyncio.Event()

    def tell(self, actions: Mapping[str, Sequence[HistoryEntry]], problems: Iterable[Problem]) -> None:
        notes = [Note("Refused", str(problem)) for problem in problems if self._election.leads()]
        for states in (_ALARMING, _ROUTINE):
            notes += [_note(name, a) for name, found in actions.items() for a in found if a.state in states]
        for note in (note for note in notes if note.reason not in ("Refused", "Applied")):  # Those are logged already.
            log.info("%s", note.text)
        if notes:
            with suppress(asyncio.QueueFull):
                self._queue.put_nowait(notes)

    def tell_of(self, cluster: ClusterStatus) -> None:
        """Reports that a cluster is unreachable, or is back. It waits for no push, as git may be unreachable too."""
        lost = Note("Unreachable", f"{cluster.cluster} is unreachable: {cluster.message}")
        with suppress(asyncio.QueueFull):
            self._queue.put_nowait(
                [Note("Reachable", f"{cluster.cluster} answers again") if cluster.reachable else lost]
            )

    def answer(self, step: StepResult) -> None:
        if self._reporter:
            self._reporter.note(step)
            self._fleet = step.state.fleet.name if step.state.fleet else self._fleet
            self._has_stepped.set()

    async def run(self) -> None:
        await asyncio.gather(self._send(), self._answer_pushes())

    async def _send(self) -> None:
        while True:
            notes = await self._queue.get()
            while not self._queue.empty():
                notes += self._queue.get_nowait()
            for_chat = [note for note in notes if note.reason in (*_ALARMING, "Reachable")]
            await asyncio.gather(self._post(for_chat), self._emit(notes[:_MOST]))

    async def _answer_pushes(self) -> None:
        while self._reporter and await self._has_stepped.wait():
            self._has_stepped.clear()
            if not await self._reporter.post(self._fleet):
                await asyncio.sleep(_RETRY_SECONDS)
                self._has_stepped.set()

    async def _post(self, notes: list[Note]) -> None:
        if not notes or not (url := self._config.notify_url):
            return
        # Slack reads <...> as a link or a mention, and these three escapes are all that it knows.
        text = listing((escape(note.text[:500], quote=False) for note in notes), _MOST, "\n")
        body = orjson.dumps({"text": text, "mrkdwn": False, "unfurl_links": False})
        try:
            response = await http.request("POST", url, [("Content-Type", "application/json")], body, 10, 1000)
            cause = f"HTTP status {response.status}" if response.status >= 300 else None
        except http.Failure as error:
            cause = str(error)
        if cause:
            log.warning("a notification was not delivered: %s", cause)

    async def _emit(self, notes: list[Note]) -> None:
        request = self._config.request
        connector = request.connector()
        try:
            if about := self._subject(connector):
                async with connect(connector.home(), "reconciler", request.address.timeout) as api:
                    for note in notes:
                        await api.create(EVENTS, _event(note, about, moment(request.now())))
        except (ApiError, Unreachable) as error:
            log.warning("an Event was not recorded: %s", error)

    def _subject(self, connector: Connector) -> Json | None:
        """The object to attach Events to: our Pod, or else our Lease."""
        if pod := os.environ.get("POD_NAME"):
            identity = {"namespace": connector.home_namespace, "name": pod, "uid": os.environ.get("POD_UID")}
            return {"apiVersion": "v1", "kind": "Pod", **identity}
        if live := self._election.lease and self._election.lease.live:
            identity = {key: dig(live, "metadata", key) for key in ("namespace", "name", "uid")}
            return {"apiVersion": live["apiVersion"], "kind": live["kind"], **identity}
        return None


def _note(intent: str, action: HistoryEntry) -> Note:
    """An Applied note names its revision: status is pushed late, so the note may arrive after a newer commit."""
    which = f", revision {action.revision}" if action.state == "Applied" and action.revision else ""
    return Note(action.state, history_line(intent, action) + which)


def _event(note: Note, about: Json, now: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{about['name']}.{secrets.token_hex(8)}", "namespace": about["namespace"]},
        "involvedObject": about,
        "type": "Warning" if note.reason in _ALARMING else "Normal",
        "reason": note.reason,
        "message": note.text[:1000],
        "source": {"component": "reconciler"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
