"""What a cluster's pods use of each node. Pods are read a page at a time, and none is kept in memory."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache

import orjson
from msgspec import Struct, field

from reconciler.kube.api import Api
from reconciler.kube.discovery import PODS
from reconciler.model.k8s.demand import Amounts
from reconciler.model.k8s.objects import Manifest
from reconciler.model.k8s.quota import scopes_of, usage
from reconciler.model.k8s.scheduling import PodTerm
from reconciler.model.problems import Origin
from reconciler.model.values import Json
from reconciler.render.demand import containers_of, pod_amounts
from reconciler.render.scheduling import host_ports, pod_terms, scheduling_of
from reconciler.render.workloads import Workload
from reconciler.sync.facts.interest import Interest

_NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"

Scopes = tuple[tuple[str, str], ...]


class NodeUse(Struct):
    """What other people's pods use of one node. Only `ours` is about our pods: their number, by workload."""

    requests: Counter[str] = field(default_factory=Counter)
    ours: Counter[str] = field(default_factory=Counter)
    matching: Counter[str] = field(default_factory=Counter)
    host_ports: set[str] = field(default_factory=set)
    anti_affinity: set[PodTerm] = field(default_factory=set)


class PodUse:
    def __init__(self, interest: Interest, with_quotas: Collection[str]) -> None:
        """`with_quotas` are the namespaces that have a quota, for which usage is summed too."""
        self._interest, self._with_quotas = interest, with_quotas
        self.nodes: dict[str, NodeUse] = defaultdict(NodeUse)
        self.namespaces: dict[tuple[str, bool], dict[Scopes, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        """By namespace, and whether the pods are ours."""
        self.added: dict[str, Counter[str]] = {}
        """By workload of ours, the smallest requests that admission has added to any of its pods."""

    async def read(self, api: Api) -> None:
        async for pod in api.each(PODS, _NOT_ENDED):
            if "deletionTimestamp" not in pod["metadata"]:  # A terminating pod is about to free its resources.
                self._add(pod)

    def _add(self, pod: Json) -> None:
        interest, spec, owner = self._interest, pod["spec"], self._interest.owner(pod)
        namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels") or {}
        requests, limits = _amounts(spec)
        if namespace in self._with_quotas:
            scopes = scopes_of(namespace, requests, limits, scheduling_of(spec, namespace, labels))
            self.namespaces[namespace, owner is not None][tuple(scopes.items())].update(usage(requests, limits, 1))
        if owner:
            added = Counter(requests) - Counter(interest.workloads[owner].requests)
            self.added[owner] = added & self.added.get(owner, added)
        if not spec.get("nodeName"):
            return
        node = self.nodes[spec["nodeName"]]
        if owner:
            node.ours[owner] += 1
            return
        node.requests.update(requests, pods=1)
        node.matching.update(interest.matched_by(namespace, labels))
        node.host_ports.update(filter(interest.clashes, host_ports(spec)))
        node.anti_affinity.update(filter(interest.repels, pod_terms(spec, "podAntiAffinity", namespace, labels)))


def _amounts(spec: Json) -> tuple[Amounts, Amounts]:
    """A pod's requests and limits. Cached, as many pods have the same."""
    sized = {
        key: [{part: each.get(part) for part in ("resources", "restartPolicy")} for each in spec.get(key) or ()]
        for key in ("initContainers", "containers")
    }
    return _worked_out(orjson.dumps({**sized, "resources": spec.get("resources"), "overhead": spec.get("overhead")}))


@lru_cache(maxsize=4096)
def _worked_out(spec: bytes) -> tuple[Amounts, Amounts]:
    body = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": ""}, "spec": orjson.loads(spec)}
    containers = containers_of(workload := Workload(Manifest(body, Origin(""))))
    return Counter(pod_amounts(workload, containers, "requests")), Counter(pod_amounts(workload, containers, "limits"))
