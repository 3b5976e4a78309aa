"""Reading a cluster's room: its nodes' free capacity, and its quotas, limit ranges and storage classes."""

import asyncio
from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from reconciler.kube.api import Api
from reconciler.kube.discovery import LIMIT_RANGES, NAMESPACES, QUOTAS, Resource
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.nodes import Node
from reconciler.model.k8s.demand import Demand, to_amounts, to_quantities
from reconciler.model.k8s.scheduling import CORDON, HOSTNAME, NAMESPACE_NAME
from reconciler.model.room import RoomFacts
from reconciler.model.values import Json, dig
from reconciler.sync.facts.context import FactContext, Synced
from reconciler.sync.facts.grouping import classes_of
from reconciler.sync.facts.interest import Interest
from reconciler.sync.facts.namespaces import limit_ranges_of, quota_of
from reconciler.sync.facts.pods import PodUse
from reconciler.sync.facts.storage import read_storage

T = TypeVar("T")

ROOM_LASTS = timedelta(hours=1)
"""A sync that changes something rereads room (free capacity) this old, as it makes a state commit anyway."""
MATERIAL_CHANGE = 0.2
"""As a fraction of the allocatable CPU of the nodes that are not cordoned."""


async def after_sync(api: Api, context: FactContext, sync: Synced) -> RoomFacts | None:
    known, targets = context.known.room, (work.target for work in context.assignment.targets)
    is_old = bool(known and known.nodes and sync.has_changes and context.now - known.seen >= ROOM_LASTS)
    if context.has_listed_nodes and (known is None or is_old or has_outgrown(known, context.nodes)):
        with suppress(ApiError, Unreachable):
            return await room_for(api, context, [pods.demand for t in targets for pods in (*t.live_pods, *t.pods)])
    return None


async def room_for(api: Api, context: FactContext, pods: Sequence[Demand]) -> RoomFacts:
    assignment, known = context.assignment, context.known.room
    namespaces = {each.namespace for each in assignment.context.decisions.values() if each.namespace}
    room = await read_room(api, context.nodes, Interest(assignment.cluster, pods), namespaces, context.now)
    return known if known and not room.nodes and room == known.replace(seen=room.seen) else room


async def if_allowed(reading: Awaitable[T], name: str, denied: list[str]) -> T | None:
    """The result of the read, or None on a 403, which also adds `name` to `denied`."""
    try:
        return await reading
    except ApiError as error:
        if error.status != 403:
            raise
    denied.append(name)
    return None


async def read_room(
    api: Api, nodes: Sequence[Node] | None, interest: Interest, namespaces: Collection[str], now: datetime
) -> RoomFacts:
    """`nodes` is None if listing them is forbidden. `namespaces` are the namespaces that the fleet uses."""
    if not nodes:
        return RoomFacts(seen=now, denied=("nodes",) if nodes is None else ())
    denied: list[str] = []
    namespaces = {*namespaces, *(demand.namespace for demand in interest.workloads.values())}

    async def ours(resource: Resource) -> list[Json]:
        async def read() -> list[Json]:
            return [each async for each in api.each(resource) if each["metadata"]["namespace"] in namespaces]

        return await if_allowed(read(), resource.plural, denied) or []

    quotas, ranges, storage = await asyncio.gather(
        ours(QUOTAS), ours(LIMIT_RANGES), if_allowed(read_storage(api, interest.classes), "storageclasses", denied)
    )
    if keys := interest.namespace_labels - {NAMESPACE_NAME}:
        listed = await if_allowed(api.list(NAMESPACES), "namespaces", denied) or []
        labels = ((each["metadata"]["name"], dig(each, "metadata", "labels") or {}) for each in listed)
        interest.namespaces = {name: {key: found[key] for key in sorted(keys & found.keys())} for name, found in labels}
    pods = PodUse(interest, {each["metadata"]["namespace"] for each in quotas})
    await if_allowed(pods.read(api), "pods", denied)
    interest.select_on([selector for each in (storage.classes.values() if storage else ()) for selector in each])
    keys = interest.labels | {term.topology_key for use in pods.nodes.values() for term in use.anti_affinity}
    return RoomFacts(
        seen=now,
        denied=tuple(sorted(denied)),
        kept=tuple(sorted({*keys, *(() if "pods" in denied else interest.terms)} - {HOSTNAME})),
        nodes=classes_of(nodes, pods.nodes, keys - {HOSTNAME}),
        added={workload: to_quantities(amounts) for workload, amounts in sorted(pods.added.items()) if amounts},
        namespaces={name: dict(found) for name, found in interest.namespaces.items() if name in namespaces and found},
        quotas=tuple(quota for each in quotas if (quota := quota_of(each, pods)).free),
        limit_ranges=tuple(entry for each in ranges for entry in limit_ranges_of(each)),
        storage=storage,
    )


def has_outgrown(room: RoomFacts, nodes: Sequence[Node] | None) -> bool:
    """Whether the nodes' capacity has changed so much that the recorded nodes would mislead a preview."""
    if (nodes is None) != ("nodes" in room.denied) or bool(nodes) != bool(room.nodes):
        return True
    groups = ((each, group) for each in room.nodes if CORDON not in each.taints for group in each.groups)
    then = sum(to_amounts(each.allocatable).get("cpu", 0) * group.count for each, group in groups)
    now = sum(node.allocatable.get("cpu", 0) for node in nodes or () if not node.is_cordoned)
    return abs(now - then) > MATERIAL_CHANGE * max(now, then)
