"""Random clusters and workloads, and what the real controllers and scheduler make of them."""

import math
from contextlib import closing
from fractions import Fraction

from tests.support import nodes
from tests.support.nodes import HOST, ZONE
from tests.support.waiting import until

GPU = "example.com/gpu"
DEDICATED = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}


def random_nodes(random):
    zones, sizes = "xyz"[: random.randint(1, 3)], random.sample([2, 4, 4, 8], 2)
    for number in range(random.randint(2, 9)):
        labels = {ZONE: random.choice(zones)} if random.random() < 0.97 else {}
        labels |= {"disk": random.choice(["ssd", "ssd", "hdd"]), "generation": str(random.randint(3, 6))}
        cpu = random.choice(sizes)
        offered = {"memory": f"{cpu * random.choice([2, 4])}Gi", "pods": random.choice([110, 110, 110, 5])}
        offered |= {GPU: 2} if random.random() < 0.3 else {}
        taints = [DEDICATED] * (random.random() < 0.15)
        yield nodes.node(f"n{number}", cpu, labels, taints, random.random() < 0.1, **offered)


def random_foreign_pods(random, there):
    fullness = random.choice([0, 0.2, 0.5, 0.8])
    for node in there:
        name, left = node["metadata"]["name"], int(node["status"]["allocatable"]["cpu"]) * 1000 * fullness
        for number in range(random.randint(0, 3)):
            if (cpu := random.choice([100, 250, 500, 1000, 2000])) <= left:
                left -= cpu
                labels = {"app": random.choice(["db", "cache", "other"])}
                port = (
                    {"ports": [{"containerPort": 80, "hostPort": 8080}]} if not number and random.random() < 0.3 else {}
                )
                shuns = nodes.apart(nodes.term(tier="front") | {"namespaceSelector": {}})
                more = {"affinity": shuns} if random.random() < 0.06 else {}
                yield nodes.foreign_pod(f"{name}-{number}", name, f"{cpu}m", f"{cpu}Mi", labels, port, **more)


def random_limits(random):
    if random.random() < 0.12:
        hard = {"requests_cpu": random.randint(2, 12), "pods": random.randint(3, 12), "limits_memory": "12Gi"}
        yield nodes.quota(**dict(random.sample(sorted(hard.items()), random.randint(1, 2))))
    if random.random() < 0.12:
        yield nodes.limit_range(defaultRequest={"cpu": "500m", "memory": "1Gi"}, default={"memory": "2Gi"})


def random_workload(random, name, siblings):
    def sometimes(chance, value):
        return value if random.random() < chance else {}

    kind = random.choice(["Deployment"] * 6 + ["StatefulSet"] * 2 + ["DaemonSet"])
    cpu = random.choice([100, 250] if kind == "DaemonSet" else [100, 250, 500, 500, 1000, 1000, 1500, 3000])
    requests = sometimes(0.92, {"cpu": f"{cpu}m"}) | sometimes(0.7, {"memory": random.choice(["256Mi", "1Gi", "3Gi"])})
    container = {"resources": {"requests": requests, "limits": sometimes(0.05, {GPU: 1})}}
    container |= sometimes(0.12, {"ports": [{"containerPort": 80, "hostPort": random.choice([8080, 9090])}]})
    pod = sometimes(0.15, {"nodeSelector": {"disk": "ssd"}}) | sometimes(0.3, {"tolerations": [DEDICATED]})
    pod |= sometimes(
        0.08, {"initContainers": [{"name": "first", "image": "web:1", "resources": {"requests": {"cpu": 1}}}]}
    )
    wishes = [(ZONE, "In", "x", "y"), (ZONE, "NotIn", "x"), ("generation", "Gt", "3"), (HOST, "NotIn", "n0", "n1")]
    affinity = sometimes(0.15, nodes.on_nodes(*random.sample(wishes, random.randint(1, 2))))
    if kind != "DaemonSet":
        key, theirs = random.choice([HOST, HOST, ZONE]), {"namespaces": ["others"]}
        peers = [nodes.term(key, app=random.choice([name, *siblings])), nodes.term(key, app="db") | theirs]
        affinity |= sometimes(0.2, nodes.apart(random.choice([nodes.term(key, app=name), *peers])))
        affinity |= sometimes(
            0.1, nodes.near(random.choice(peers) | {"topologyKey": random.choice([ZONE, ZONE, HOST])})
        )
        more = sometimes(0.3, {"nodeTaintsPolicy": "Honor"}) | sometimes(0.15, {"minDomains": 3})
        more |= sometimes(0.3, {"matchLabelKeys": ["pod-template-hash"]}) | {"maxSkew": random.choice([1, 1, 2])}
        pod |= sometimes(0.22, {"topologySpreadConstraints": [nodes.spread(random.choice([ZONE, HOST]), name, **more)]})
    strategy = {"rollingUpdate": random.choice([{"maxSurge": 1, "maxUnavailable": 0}, {"maxUnavailable": 1}])}
    spec = sometimes(0.4, {"strategy": strategy}) if kind == "Deployment" else {}
    replicas, labels = random.choice([1, 2, 2, 3, 3, 4, 6]), sometimes(0.5, {"tier": "front"})
    return nodes.workload(name, replicas, 0, kind, container, spec, labels, affinity=affinity, **pod)


def random_workloads(random, prefix):
    names = [f"{prefix}{number}" for number in range(random.choice([1, 1, 1, 2, 2, 3]))]
    return [random_workload(random, name, names[:index]) for index, name in enumerate(names)]


def edit(random, body):
    """A new image, and maybe larger pods; or more of them."""
    container = body["spec"]["template"]["spec"]["containers"][0]
    if random.random() < 0.3:
        body["spec"]["replicas"] += random.randint(1, 4)
        return
    container["image"] = "web:2"
    container["resources"]["requests"] |= {"cpu": random.choice([1, 2])} if random.random() < 0.4 else {}


def fits_totals(there, bodies):
    """By the sum of the nodes, as an inventory has it."""

    def amount(text):
        units = {"m": Fraction(1, 1000), "Mi": 2**20, "Gi": 2**30}
        digits = str(text).rstrip("mMGi")
        return int(digits) * units.get(str(text).removeprefix(digits), 1)

    def asked(body, resource):
        pod = body["spec"]["template"]["spec"]
        sides = [each["resources"] for each in (*pod["containers"], *pod.get("initContainers", ()))]
        amounts = [{"pods": 1, **each.get("limits", {}), **each["requests"]}.get(resource, 0) for each in sides]
        return max(map(amount, amounts))

    def fits(resource):
        offered = [amount(node["status"]["allocatable"].get(resource, 0)) for node in there]
        total = sum(asked(body, resource) * body["spec"].get("replicas", len(there)) for body in bodies)
        return total <= sum(offered) and all(asked(body, resource) <= max(offered) for body in bodies)

    return all(map(fits, ("cpu", "memory", "pods", GPU)))


def all_run(kube, namespace, bodies):
    """Whether every pod gets a node in the end. One that is pending is made again, until that changes nothing."""
    before = None
    while True:
        pods, is_refused = until(lambda: _at_rest(kube, namespace, bodies), tries=300)
        pending = [pod for pod in pods if not pod["spec"].get("nodeName")]
        if is_refused or not pending:
            return not is_refused
        if before == (before := {pod["metadata"]["uid"] for pod in pods if pod not in pending}):
            return False
        for pod in pending:
            kube.call("DELETE", kube.path("Pod", f"{namespace}/{pod['metadata']['name']}"), excused=404)


def _at_rest(kube, namespace, bodies):
    """Their pods, and whether admission has refused any; or None while a controller or the scheduler has work to do."""
    listed = kube.call("GET", path := kube.path("Pod", f"{namespace}/"))
    everything, found, is_complete = listed["items"], [], True
    for body in bodies:
        own = [pod for pod in everything if pod["metadata"]["labels"]["app"] == body["metadata"]["name"]]
        is_complete = is_complete and _has_all_pods(kube, namespace, body, own)
        found += own
    if is_complete:
        return found, False
    events = (event for event in kube.list("Event", namespace) if event["reason"] == "FailedCreate")
    names = tuple(body["metadata"]["name"] for body in bodies)
    refused = (event for event in events if event["involvedObject"]["name"].startswith(names))
    # A quota may refuse a pod only until an old one has gone, so it must have done so many times.
    is_final = any("exceeded quota" not in event["message"] or event.get("count", 1) >= 7 for event in refused)
    if is_final:
        return found, True
    change = f"{path}?watch=true&timeoutSeconds=1&resourceVersion={listed['metadata']['resourceVersion']}"
    with closing(kube.request("GET", change)) as connection:
        connection.getresponse().readline()
    return None


def _has_all_pods(kube, namespace, body, pods):
    def condition(pod, kind):
        return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})

    ready = [pod for pod in pods if condition(pod, "Ready").get("status") == "True"]
    pending = [pod for pod in pods if condition(pod, "PodScheduled").get("reason") == "Unschedulable"]
    if len(ready) + len(pending) < len(pods) or any("deletionTimestamp" in pod["metadata"] for pod in pods):
        return False
    if body["kind"] == "DaemonSet":
        status = kube.get("DaemonSet", f"{namespace}/{body['metadata']['name']}")["status"]
        return "observedGeneration" in status and len(pods) == status["desiredNumberScheduled"]
    replicas, image = body["spec"]["replicas"], body["spec"]["template"]["spec"]["containers"][0]["image"]
    if all(pod["spec"]["containers"][0]["image"] == image for pod in pods):
        return len(pods) == replicas
    spare = body["spec"].get("strategy", {}).get("rollingUpdate", {}).get("maxUnavailable", math.floor(replicas / 4))
    return bool(pending) and len(ready) <= replicas - spare
