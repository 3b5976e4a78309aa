"""kube-scheduler's filter plugins, except resource fit. Each gives the nodes ruled out for a workload's next pod."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from reconciler.model.k8s.scheduling import CORDON, PodTerm, SpreadTerm, is_tolerated, name_of, ports_clash
from reconciler.placement.packing.bindings import Bindings, Pods
from reconciler.placement.packing.nodes import NO_LABEL, Floats, Indices, Mask


class Veto(Struct, frozen=True):
    reason: str
    """Completes the sentence "3 nodes are ..."."""
    nodes: Callable[[], Mask]
    add: Callable[[int], None] | None = None
    """Called with each node that takes one of the pods, if that changes which nodes are ruled out."""


def _fixed(reason: str, nodes: Mask) -> Veto:
    return Veto(reason, lambda: nodes)


def node_affinity(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    if selector := pods.scheduling.node_selector:
        yield _fixed(f"not selected by {selector}", ~bound.nodes.selected((selector,)))
    if terms := pods.scheduling.node_affinity:
        yield _fixed("outside its node affinity", ~bound.nodes.selected(terms))


def taints(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    nodes = bound.nodes
    for taint, tainted in nodes.taints.items():
        if not is_tolerated(taint, pods.scheduling.tolerations):
            yield _fixed("cordoned" if taint == CORDON else f"tainted {taint.replace('=:', ':')}", tainted)


def volumes(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    for selectors in pods.volume_nodes:
        yield _fixed("out of reach of its storage class", ~bound.nodes.selected(selectors))


def host_ports(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    if not (asked := pods.scheduling.host_ports):
        return

    def clash(held: tuple[str, ...]) -> bool:
        return any(ports_clash(one, other) for one in asked for other in held)

    taken = bound.nodes.each(lambda each: clash(each.host_ports)) > 0
    for binding in bound.repelling:
        taken[binding.nodes] |= clash(binding.pods.scheduling.host_ports)
    numbers = " or ".join(port.rpartition(":")[2] for port in asked[:3])
    yield Veto(f"using host port {numbers}", lambda: taken, lambda node: taken.put(node, True))


class _Tally:
    """For each node, how many of some pods are in its domain."""

    def __init__(self, domains: Indices, counts: Floats) -> None:
        self.domains, labelled = domains, domains >= 0
        totals = np.bincount(domains[labelled], counts[labelled], minlength=len(domains))
        self.counts: Floats = np.where(labelled, totals[domains * labelled], 0.0)

    def add(self, node: int) -> None:
        if self.domains[node] >= 0:
            self.counts += self.domains == self.domains[node]


def anti_affinity(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    def apart(term: PodTerm) -> Veto:
        tally = _Tally(bound.nodes.domains(term.topology_key), bound.matching([term]))
        add = tally.add if bound.matches([term], pods) else None
        return Veto("ruled out by its anti-affinity", lambda: tally.counts > 0, add)

    return map(apart, pods.scheduling.anti_affinity)


def others_anti_affinity(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    nodes = bound.nodes
    holders = [(term, held) for term, held in nodes.anti_affinity.items() if bound.matches([term], pods)]
    for binding in bound.repelling:
        terms = (term for term in binding.pods.scheduling.anti_affinity if bound.matches([term], pods))
        holders += [(term, np.isin(np.arange(len(nodes)), binding.nodes)) for term in terms]
    for term, held in holders:
        tally = _Tally(nodes.domains(term.topology_key), held.astype(np.float64))
        yield _fixed("ruled out by other pods' anti-affinity", tally.counts > 0)


def affinity(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    if not (terms := pods.scheduling.affinity):
        return
    counts, is_own = bound.matching(terms), bound.matches(terms, pods)
    tallies = [_Tally(bound.nodes.domains(term.topology_key), counts) for term in terms]
    # The first pod with affinity to its own kind may go anywhere. So may a pod whose peers were not recorded.
    may_be_first = is_own or name_of(terms) not in bound.nodes.kept

    def lonely() -> Mask:
        is_first = may_be_first and not any(tally.counts.any() for tally in tallies)
        empty = ((t.domains == NO_LABEL) | ((t.domains >= 0) & (t.counts == 0) & (not is_first)) for t in tallies)
        return np.logical_or.reduce(list(empty))  # type: ignore[no-any-return]

    def add(node: int) -> None:
        for tally in tallies:
            tally.add(node)

    yield Veto("not near the pods that its affinity names", lonely, add if is_own else None)


def spread(bound: Bindings, pods: Pods) -> Iterator[Veto]:
    nodes, rules = bound.nodes, pods.scheduling.spread
    unlabelled = [(rule.topology_key, nodes.domains(rule.topology_key) == NO_LABEL) for rule in rules]

    def even(rule: SpreadTerm) -> Veto:
        left_out = [mask for _, mask in unlabelled]
        left_out += [veto.nodes() for veto in node_affinity(bound, pods) if rule.honors_affinity]
        left_out += [veto.nodes() for veto in taints(bound, pods) if rule.honors_taints]
        domains, is_own = nodes.domains(rule.topology_key), bound.matches([rule], pods)
        counts = ~np.logical_or.reduce(left_out) & (domains >= 0)
        tally = _Tally(domains, bound.matching([rule]) * counts)

        def skewed() -> Mask:
            there = counts & (~nodes.is_future | (bound.pods > 0))
            least = tally.counts[there].min() if len(np.unique(domains[there])) >= rule.min_domains else 0
            return (domains >= 0) & (tally.counts + is_own - least > rule.max_skew)

        return Veto(f"over its maxSkew for {rule.topology_key}", skewed, tally.add if is_own else None)

    yield from (_fixed(f"without the label {key}, which its spread needs", mask) for key, mask in unlabelled)
    yield from map(even, rules)


ELIGIBILITY = (node_affinity, taints)
"""A DaemonSet has a pod on each node that passes these."""
PLUGINS = (*ELIGIBILITY, volumes, host_ports, anti_affinity, others_anti_affinity, affinity, spread)
