"""Nodes, other people's pods, and workloads with scheduling rules."""

from tests.support.fleet import deployment

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(name, cpu=4, labels=None, taints=(), cordoned=False, **offered):
    offered = {"cpu": str(cpu), "memory": "16Gi", "pods": "110", **{key: str(n) for key, n in offered.items()}}
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, "kubernetes.io/os": "linux", **(labels or {})}},
        "spec": {"taints": list(taints), "unschedulable": cordoned},
        "status": {"capacity": offered, "allocatable": offered, "conditions": [ready]},
    }


def foreign_pod(name, on, cpu=1, memory="64Mi", labels=None, container=None, **spec):
    resources = {"requests": {"cpu": str(cpu), "memory": memory}}
    main = {"name": "main", "image": "theirs:1", "resources": resources, **(container or {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"nodeName": on, "containers": [main], "automountServiceAccountToken": False, **spec},
    }


def workload(name="web", replicas=1, cpu=1, kind="Deployment", container=None, spec=None, labels=None, **pod):
    main = {"resources": {"requests": {"cpu": cpu}}, **(container or {})}
    body = deployment(name, None if kind == "DaemonSet" else replicas, **main) | {"kind": kind}
    body["spec"] |= {"serviceName": name, "podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
    body["spec"] |= spec or {}
    body["spec"]["template"]["spec"] |= pod
    body["spec"]["template"]["metadata"]["labels"] |= labels or {}
    return body


def term(key=HOST, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels or {"app": "web"}}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms) or [term()]}}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def on_nodes(*alternatives):
    """Each is a key, an operator and values."""
    terms = [{"matchExpressions": [{"key": k, "operator": o, "values": list(v)}]} for k, o, *v in alternatives]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def spread(key=ZONE, app="web", **more):
    return {**term(key, app=app), "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **more}


def quota(name="main", scopes=None, **hard):
    spec = {"hard": {key.replace("_", "."): str(amount) for key, amount in hard.items()}, "scopes": scopes}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": spec}


def limit_range(**entry):
    spec = {"limits": [{"type": "Container", **entry}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "main"}, "spec": spec}


def open_namespace(kube, name):
    """Ready for pods at once."""
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}, may_exist=True)
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, name, may_exist=True)


def clear(kube, *namespaces):
    """No node, and nothing in these namespaces."""
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ResourceQuota", "LimitRange", "Pod")
    for namespace in namespaces:
        while [kind for kind in kinds if kube.call("DELETE", kube.path(kind, f"{namespace}/") + _NOW)["items"]]:
            pass
    kube.call("DELETE", kube.path("Node"))


_NOW = "?gracePeriodSeconds=0&propagationPolicy=Background"
