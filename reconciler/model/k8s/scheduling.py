"""What a pod asks of its node besides room. Selectors, taints and tolerations are text, as kubectl writes them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from reconciler.model.k8s.selectors import Requirement, selects
from reconciler.model.record import Record

HOSTNAME = "kubernetes.io/hostname"
NODE_NAME = "metadata.name"
"""A node field, which is treated here as a label."""
NAMESPACE_NAME = "kubernetes.io/metadata.name"
DAEMON_LABEL = "pod-template-generation"
"""A label that only DaemonSet pods have."""
CORDON = "node.kubernetes.io/unschedulable=:NoSchedule"
CONDITION_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")
"""Prefixes of the taints that report a node's condition, as opposed to dedicating it to some pods."""
MAX_NODES = 5000
"""The most that Kubernetes supports in a cluster."""
ANY_ADDRESS = "0.0.0.0"

NamespaceLabels = Mapping[str, Mapping[str, str]]


class PodTerm(Record):
    """An affinity or spread term: the pods that it selects, and its topology key."""

    topology_key: str
    selector: str
    namespaces: tuple[str, ...] = ()
    namespace_selector: str | None = None

    @property
    def pods(self) -> str:
        """A string that identifies the selected pods."""
        chosen = [] if self.namespace_selector is None else [f"[{self.namespace_selector}]"]
        return f"{' '.join((*self.namespaces, *chosen))}: {self.selector}"

    def matches(self, namespace: str, labels: Mapping[str, str], known: NamespaceLabels) -> bool:
        is_there = namespace in self.namespaces or (
            self.namespace_selector is not None
            and selects(self.namespace_selector, {**known.get(namespace, {}), NAMESPACE_NAME: namespace})
        )
        return is_there and selects(self.selector, labels)


class SpreadTerm(PodTerm):
    max_skew: int = 1
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


class Scheduling(Record):
    """A pod's hard scheduling constraints. Preferences are left out, as they never leave a pod pending."""

    node_selector: str = ""
    node_affinity: tuple[str, ...] = ()
    """One of them must select the node."""
    tolerations: tuple[str, ...] = ()
    """KEY=VALUE:EFFECT, or KEY:EFFECT for any value. An empty key or effect is any."""
    host_ports: tuple[str, ...] = ()
    """ADDRESS:PORT/PROTOCOL."""
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[SpreadTerm, ...] = ()
    priority_class: str = ""
    has_deadline: bool = False
    """This and the priority class decide which quotas count it."""

    @property
    def terms(self) -> tuple[PodTerm, ...]:
        return (*self.affinity, *self.anti_affinity, *self.spread)

    @property
    def counted(self) -> list[tuple[PodTerm, ...]]:
        """Each set of terms whose matching pods matter. A pod counts for an affinity only if it matches all terms."""
        return [*([self.affinity] if self.affinity else []), *((term,) for term in (*self.anti_affinity, *self.spread))]


UNCONSTRAINED = Scheduling()


def name_of(terms: Iterable[PodTerm]) -> str:
    return " & ".join(term.pods for term in terms)


def label_names(requirement: Requirement) -> list[str]:
    """The node labels needed to evaluate a requirement. Labels that name one node are recorded only for some values."""
    key = requirement.key
    return [f"{key}={value}" for value in requirement.values] if key in (HOSTNAME, NODE_NAME) else [key]


def taint(key: object, value: object, effect: object) -> str:
    return f"{key}={value or ''}:{effect}"


def toleration(key: object, operator: object, value: object, effect: object) -> str:
    return f"{key or ''}:{effect or ''}" if operator == "Exists" else taint(key or "", value, effect or "")


@lru_cache(maxsize=4096)
def is_tolerated(found: str, tolerations: tuple[str, ...]) -> bool:
    pair, _, effect = found.rpartition(":")
    return any(f"{what}:{how}" in tolerations for what in (pair, pair.partition("=")[0], "") for how in (effect, ""))


def ports_clash(one: str, other: str) -> bool:
    (address, _, port), (other_address, _, other_port) = one.rpartition(":"), other.rpartition(":")
    return port == other_port and (address == other_address or ANY_ADDRESS in (address, other_address))
