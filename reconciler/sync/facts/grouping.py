"""Summarising nodes as groups of similar ones. Free capacity is exact for small clusters, rounded down for large."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from reconciler.kube.nodes import Node
from reconciler.model.k8s.demand import Amounts, to_quantities
from reconciler.model.k8s.scheduling import CORDON, HOSTNAME, NODE_NAME, PodTerm, taint
from reconciler.model.record import decoder
from reconciler.model.room import NodeClass, NodeGroup
from reconciler.sync.facts.pods import NodeUse

MAX_GROUPS = 700
MAX_LOCATED = 1000
"""Above this many (node, workload of ours) pairs, the locations of our pods are not recorded."""

_Pairs = tuple[tuple[str, int], ...]
_UNUSED = NodeUse()


class _Kind(NamedTuple):
    labels: tuple[tuple[str, str], ...]
    taints: tuple[str, ...]
    size: _Pairs
    host_ports: tuple[str, ...]
    matching: _Pairs
    anti_affinity: tuple[bytes, ...]


class _Seen(NamedTuple):
    allocatable: Amounts
    free: Amounts
    use: NodeUse


def classes_of(nodes: Sequence[Node], uses: Mapping[str, NodeUse], kept: Collection[str]) -> tuple[NodeClass, ...]:
    """`kept` names the labels to keep."""
    locates = sum(len(use.ours) for use in uses.values()) <= MAX_LOCATED
    alike: dict[tuple[_Kind, _Pairs], list[_Seen]] = defaultdict(list)
    for node in nodes:
        use = uses.get(node.name, _UNUSED)
        has = {
            r: amount for r, amount in node.allocatable.items() if amount and not r.startswith("attachable-volumes-")
        }
        free = {r: _whole(r, max(amount - use.requests[r], 0)) for r, amount in has.items()}
        alike[_kind(node, has, use, kept), tuple(sorted(use.ours.items())) if locates else ()].append(
            _Seen(has, free, use)
        )
    groups: dict[_Kind, list[tuple[_Pairs, list[_Seen]]]] = defaultdict(list)
    for (kind, ours), members in _divided(alike):
        groups[kind].append((ours, members))
    return tuple(_class(kind, found) for kind, found in sorted(groups.items(), key=lambda item: item[0]))


def _whole(resource: str, amount: int) -> int:
    return amount - amount % 2**20 if resource in ("memory", "ephemeral-storage") else amount


def _kind(node: Node, has: Amounts, use: NodeUse, kept: Collection[str]) -> _Kind:
    labels = {key: value for key, value in node.labels.items() if key in kept}
    labels |= {HOSTNAME: ""} if HOSTNAME in node.labels else {}
    names = ((HOSTNAME, node.labels.get(HOSTNAME, "")), (NODE_NAME, node.name))
    labels |= {key: name for key, name in names if f"{key}={name}" in kept}
    taints = {taint(*map(each.get, ("key", "value", "effect"))) for each in node.taints}
    # Memory and disks differ a little even among nodes of one type.
    size = ((r, amount.bit_length() if r in ("memory", "ephemeral-storage") else amount) for r, amount in has.items())
    return _Kind(
        tuple(sorted(labels.items())),
        tuple(sorted(taints | {CORDON} if node.is_cordoned else taints)),
        tuple(sorted(size)),
        tuple(sorted(use.host_ports)),
        tuple(sorted(use.matching.items())),
        tuple(sorted(term.json for term in use.anti_affinity)),
    )


def _divided(alike: Mapping[tuple[_Kind, _Pairs], list[_Seen]]) -> list[tuple[tuple[_Kind, _Pairs], list[_Seen]]]:
    """A group records the least free capacity of its nodes. Repeatedly splits the group that this understates most."""
    queue: list[tuple[float, int, str, tuple[_Kind, _Pairs], list[_Seen]]] = []
    numbers = count()

    def push(key: tuple[_Kind, _Pairs], members: list[_Seen]) -> None:
        least = _least([each.free for each in members])
        hidden = {r: sum(each.free[r] - least[r] for each in members) / members[0].allocatable[r] for r in least}
        resource = max(hidden, key=hidden.__getitem__, default="")
        heapq.heappush(queue, (-hidden.get(resource, 0), next(numbers), resource, key, members))

    for key, members in sorted(alike.items(), key=lambda item: item[0]):
        push(key, members)
    while queue and queue[0][0] < 0 and len(queue) < MAX_GROUPS:
        _, _, resource, key, members = heapq.heappop(queue)
        total = sum(each.free[resource] for each in members)
        for is_roomy in (False, True):
            push(key, [each for each in members if (each.free[resource] * len(members) > total) == is_roomy])
    return [(key, members) for *_, key, members in queue]


def _least(amounts: Sequence[Amounts]) -> dict[str, int]:
    return {resource: min(each[resource] for each in amounts) for resource in amounts[0]}


def _class(kind: _Kind, found: Sequence[tuple[_Pairs, list[_Seen]]]) -> NodeClass:
    size = _least([each.allocatable for _, members in found for each in members])
    groups = [(sorted(_least([each.free for each in members]).items()), ours, members) for ours, members in found]
    return NodeClass(
        labels=dict(kind.labels),
        taints=kind.taints,
        allocatable=to_quantities({resource: _whole(resource, amount) for resource, amount in size.items()}),
        host_ports=kind.host_ports,
        matching=dict(kind.matching),
        anti_affinity=tuple(map(decoder(PodTerm).decode, kind.anti_affinity)),
        groups=tuple(
            NodeGroup(
                count=len(members),
                free=to_quantities(dict(free)),
                others=sum(each.use.requests["pods"] for each in members),
                ours=dict(ours),
            )
            for free, ours, members in sorted(groups, key=lambda group: group[:2], reverse=True)
        ),
    )
