"""What a pod's spec requires of its node, read as kube-scheduler reads it."""

from collections.abc import Iterator, Mapping
from typing import Any

from reconciler.model.k8s.scheduling import (
    ANY_ADDRESS,
    NODE_NAME,
    UNCONSTRAINED,
    PodTerm,
    Scheduling,
    SpreadTerm,
    toleration,
)
from reconciler.model.k8s.selectors import NOTHING, equalities, expressions, from_label_selector
from reconciler.model.values import Json, dig, maps_in

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CONSTRAINTS = {"nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"}
_CONSTRAINTS |= {"priorityClassName", "activeDeadlineSeconds"}


def scheduling_of(pod: Json, namespace: str, labels: Mapping[str, str]) -> Scheduling:
    ports = tuple(host_ports(pod))
    if not ports and _CONSTRAINTS.isdisjoint(pod):
        return UNCONSTRAINED
    named = {NODE_NAME: pod["nodeName"]} if pod.get("nodeName") else {}
    found: Json = {
        "node_selector": ",".join((*equalities(pod.get("nodeSelector")), *equalities(named))),
        "node_affinity": tuple(
            ",".join((*expressions(term.get("matchExpressions")), *expressions(term.get("matchFields")))) or NOTHING
            for term in maps_in(dig(pod, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"))
        ),
        "tolerations": tuple(
            toleration(*map(each.get, ("key", "operator", "value", "effect")))
            for each in maps_in(pod.get("tolerations"))
        ),
        "host_ports": ports,
        "affinity": tuple(pod_terms(pod, "podAffinity", namespace, labels)),
        "anti_affinity": tuple(pod_terms(pod, "podAntiAffinity", namespace, labels)),
        "spread": tuple(_spread(pod, namespace, labels)),
        "priority_class": str(pod.get("priorityClassName") or ""),
        "has_deadline": pod.get("activeDeadlineSeconds") is not None,
    }
    return Scheduling(**found) if any(found.values()) else UNCONSTRAINED


def host_ports(pod: Json) -> Iterator[str]:
    sidecars = (each for each in maps_in(pod.get("initContainers")) if each.get("restartPolicy") == "Always")
    for container in (*sidecars, *maps_in(pod.get("containers"))):
        for port in maps_in(container.get("ports")):
            if number := port.get("hostPort") or (pod.get("hostNetwork") and port.get("containerPort")):
                yield f"{port.get('hostIP') or ANY_ADDRESS}:{number}/{port.get('protocol') or 'TCP'}"


def pod_terms(pod: Json, kind: str, namespace: str, labels: Mapping[str, str]) -> Iterator[PodTerm]:
    for term in maps_in(dig(pod, "affinity", kind, REQUIRED)):
        names, chosen = _texts(term.get("namespaces")), term.get("namespaceSelector")
        yield PodTerm(
            topology_key=str(term.get("topologyKey")),
            selector=_selector(term, labels),
            namespaces=names or (() if chosen is not None else (namespace,)),
            namespace_selector=None if chosen is None else from_label_selector(chosen),
        )


def _spread(pod: Json, namespace: str, labels: Mapping[str, str]) -> Iterator[SpreadTerm]:
    for rule in maps_in(pod.get("topologySpreadConstraints")):
        if rule.get("whenUnsatisfiable") == "DoNotSchedule":
            yield SpreadTerm(
                topology_key=str(rule.get("topologyKey")),
                selector=_selector(rule, labels) or NOTHING,  # An empty spread selector matches no pod.
                namespaces=(namespace,),
                max_skew=_positive(rule.get("maxSkew")),
                min_domains=_positive(rule.get("minDomains")),
                honors_affinity=rule.get("nodeAffinityPolicy") != "Ignore",
                honors_taints=rule.get("nodeTaintsPolicy") == "Honor",
            )


def _selector(term: Json, labels: Mapping[str, str]) -> str:
    same = (f"{key}={labels[key]}" for key in _texts(term.get("matchLabelKeys")) if key in labels)
    other = (f"{key} notin ({labels[key]})" for key in _texts(term.get("mismatchLabelKeys")) if key in labels)
    return ",".join(filter(None, (from_label_selector(term.get("labelSelector")), *same, *other)))


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else ()


def _positive(value: Any) -> int:
    return value if type(value) is int and value > 0 else 1
