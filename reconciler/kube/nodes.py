"""A cluster's Nodes, as far as the inventory and placement care."""

from collections.abc import Iterable

from msgspec import Struct

from reconciler.kube.api import Api
from reconciler.kube.discovery import NODES
from reconciler.model.k8s.demand import Amounts, to_amounts
from reconciler.model.k8s.scheduling import CONDITION_TAINTS
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig

_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


class Node(Struct, frozen=True):
    name: str
    labels: dict[str, str]
    allocatable: Amounts
    taints: list[Json]
    """The taints that keep pods off, so not PreferNoSchedule."""
    is_cordoned: bool


async def all_nodes(api: Api) -> list[Node]:
    return [
        Node(
            live["metadata"]["name"],
            dig(live, "metadata", "labels") or {},
            to_amounts(dig(live, "status", "allocatable") or {}),
            [
                {key: taint[key] for key in ("key", "value", "effect") if taint.get(key)}
                for taint in dig(live, "spec", "taints") or ()
                if taint["effect"] != "PreferNoSchedule"
            ],
            bool(dig(live, "spec", "unschedulable")),
        )
        async for live in api.each(NODES)
    ]


def workers(nodes: Iterable[Node]) -> list[Node]:
    """The nodes that are not cordoned or reserved for the control plane, without their node-condition taints."""
    return [
        replace(node, taints=[taint for taint in node.taints if not taint["key"].startswith(CONDITION_TAINTS)])
        for node in nodes
        if not node.is_cordoned and all(taint["key"] != _CONTROL_PLANE for taint in node.taints)
    ]
