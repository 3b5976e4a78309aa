"""Which of a cluster's facts are read when: all that a decision asks for, and after a sync only what is overdue."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from importlib import import_module

from reconciler.kube.api import Api
from reconciler.kube.errors import ApiError
from reconciler.kube.nodes import all_nodes
from reconciler.kube.prometheus import PrometheusAccess
from reconciler.model.assignment import Assignment
from reconciler.model.facts import PARTS, ClusterFacts, FactsRequest
from reconciler.model.problems import Problem
from reconciler.sync.facts.capabilities import capabilities_of
from reconciler.sync.facts.capacity import overstatements
from reconciler.sync.facts.context import FactContext, Synced
from reconciler.sync.facts.measured import read_measured
from reconciler.sync.facts.replicas import read_replicas
from reconciler.sync.facts.room import if_allowed, room_for

_READERS = {name: import_module(f"{__package__}.{name}").after_sync for name in PARTS}
"""Each fact has a module of its name. Its `after_sync` gives the fact, or None to keep the recorded one."""


class Collector:
    def __init__(
        self, assignment: Assignment, now: datetime, timeout: float, prometheus: Callable[[], PrometheusAccess]
    ) -> None:
        self._cluster = assignment.cluster
        self._found = ClusterFacts(cluster=self._cluster.name)
        self._context = FactContext(assignment, assignment.facts or self._found, now, timeout, prometheus)

    @property
    def facts(self) -> ClusterFacts | None:
        """The facts read so far that differ from the recorded ones."""
        return None if self._found.is_empty else self._found

    @property
    def problems(self) -> list[Problem]:
        return self._context.problems

    async def measure(self, *, is_needed: bool) -> None:
        self._keep("measured", await read_measured(self._context, is_needed=is_needed))

    async def for_decision(self, api: Api, request: FactsRequest) -> None:
        context = self._context
        if request.replicas:
            self._keep("replicas", await read_replicas(api, context))
        if request.room and not self._cluster.spec.namespaces:
            await self._list_nodes(api)
        if request.capabilities or context.nodes:
            self._keep("capabilities", await capabilities_of(api, context.known.capabilities))
        if context.has_listed_nodes:
            self._keep("room", await room_for(api, context, request.pods))

    async def check_inventory(self, api: Api) -> None:
        if not self._cluster.spec.namespaces:
            with suppress(ApiError):
                await self._list_nodes(api)
        if (nodes := self._context.nodes) is not None:
            self._context.problems += overstatements(self._cluster, nodes)

    async def after_sync(self, api: Api, sync: Synced) -> None:
        for name, read in _READERS.items():
            self._keep(name, await read(api, self._context, sync))

    async def _list_nodes(self, api: Api) -> None:
        self._context.nodes, self._context.has_listed_nodes = await if_allowed(all_nodes(api), "nodes", []), True

    def _keep(self, name: str, fact: object) -> None:
        if fact is not None and fact != getattr(self._context.known, name):
            # Parsed, as a value of the wrong type would not read back, and then nothing at all could be pushed.
            self._found = ClusterFacts.parse(self._found.replace(**{name: fact}).dump())
