"""Which pods are on which nodes, and the room that this leaves."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from reconciler.model.k8s.demand import Amounts, Demand
from reconciler.model.k8s.scheduling import PodTerm, Scheduling, name_of
from reconciler.placement.packing.nodes import Floats, Indices, Nodes


class Pods(Struct, frozen=True, eq=False):
    """One workload's pods, as the scheduler sees them after admission."""

    demand: Demand
    count: int
    requests: Amounts
    limits: Amounts
    scheduling: Scheduling
    volume_nodes: tuple[tuple[str, ...], ...] = ()
    """For each claim that is limited to some nodes, their selectors."""


class Binding(Struct, frozen=True, eq=False):
    pods: Pods
    nodes: Indices
    counts: Floats

    @property
    def count(self) -> int:
        return int(self.counts.sum())


class Bindings:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.all: dict[Binding, None] = {}
        self.repelling: dict[Binding, None] = {}
        """The bindings whose pods have an anti-affinity or a host port."""
        self.pods: Floats = np.zeros(len(nodes))
        """How many of the fleet's pods each node has, not counting DaemonSet pods."""
        self._free: dict[str, Floats] = {}

    def copy(self) -> Self:
        other = copy.copy(self)
        other.all, other.repelling, other.pods = dict(self.all), dict(self.repelling), self.pods.copy()
        other._free = {resource: amounts.copy() for resource, amounts in self._free.items()}
        return other

    def free(self, resource: str) -> Floats:
        if resource not in self._free:
            self._free[resource] = self.nodes.free(resource)
        return self._free[resource]

    def capacity(self, pods: Pods) -> Floats:
        """How many more of these pods each node has room for."""
        room: Floats = np.full(len(self.nodes), np.inf)
        for resource, amount in pods.requests.items():
            if amount:
                room = np.minimum(room, np.floor(self.free(resource) / amount))
        return room.clip(0)

    def bind(self, pods: Pods, counts: Floats) -> Binding:
        binding = Binding(pods, used := np.flatnonzero(counts), counts[used])
        self.all[binding] = None
        if pods.scheduling.anti_affinity or pods.scheduling.host_ports:
            self.repelling[binding] = None
        self.take(pods, used, binding.counts)
        return binding

    def unbind(self, binding: Binding) -> None:
        del self.all[binding]
        self.repelling.pop(binding, None)
        self.take(binding.pods, binding.nodes, -binding.counts)

    def take(self, pods: Pods, nodes: Indices | int, counts: Floats | float) -> None:
        for resource, amount in pods.requests.items():
            self.free(resource)[nodes] -= counts * amount
        self.pods[nodes] += counts * (not pods.demand.on_every_node)

    def matches(self, terms: Sequence[PodTerm], pods: Pods) -> bool:
        return all(term.matches(pods.demand.namespace, pods.demand.labels, self.nodes.namespaces) for term in terms)

    def matching(self, terms: Sequence[PodTerm]) -> Floats:
        """How many pods on each node match all the terms, whether or not they are the fleet's."""
        name = name_of(terms)
        counts = self.nodes.each(lambda each: each.matching.get(name, 0))
        for binding in self.all:
            if self.matches(terms, binding.pods):
                counts[binding.nodes] += binding.counts
        return counts
