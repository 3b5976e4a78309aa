"""Writing a flavor, replicas and a pool into a workload."""

from collections.abc import Iterable

from reconciler.model.k8s.demand import bulk, is_extended, readable, to_amounts
from reconciler.model.problems import Origin, suggestion
from reconciler.model.spec.cluster import Pool
from reconciler.model.spec.flavor import Flavor, over_limit
from reconciler.model.values import Json
from reconciler.render.demand import requests_of
from reconciler.render.kinds import knative, kubevirt, takes
from reconciler.render.workloads import Workload


def with_replicas(workload: Workload, replicas: int, origin: Origin) -> Workload:
    if workload.shape.replicas is None:
        raise origin.refusal("invalid-value", f"{workload.name} has no replica count; remove replicas and divide")
    for path, most in knative.ceilings(workload).items():
        workload = workload.with_value(path, str(max(most, replicas)))
    return workload.with_replicas(replicas)


def container_of(workload: Workload, name: str | None, origin: Origin) -> Json:
    containers = workload.containers()
    if name is None:
        return containers[0]
    if found := next((container for container in containers if container.get("name") == name), None):
        return found
    names = [str(container.get("name")) for container in containers]
    raise origin.refusal("unknown-reference", f'{workload.name} has no container "{name}". {suggestion(name, names)}')


def with_flavor(workload: Workload, container: Json, flavor: Flavor, origin: Origin) -> Workload:
    """The flavor is merged into the container resource by resource."""
    resources: Json = dict(written) if isinstance(written := container.get("resources"), dict) else {}
    for side, amounts in (("requests", flavor.spec.requests), ("limits", flavor.spec.limits)):
        kept = {name: resources[side][name] for name in workload.amounts(container, side)}
        if kept or amounts:
            resources[side] = kept | amounts
    requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
    for name in over_limit(requests, limits):
        message = (
            f"with flavor {flavor.name}, {workload.name} requests {requests[name]} of {name}, above its limit of "
            f"{limits[name]}; raise the limit, or choose another flavor"
        )
        raise origin.refusal("request-over-limit", message)
    sized = workload.with_resources(container, resources)
    return kubevirt.flavored(sized, flavor, origin) if workload.manifest.id.type in kubevirt.KINDS else sized


def with_pool(workload: Workload, pool: Pool) -> Workload:
    if workload.is_daemon:
        return workload
    if pool.node_selector and takes(workload, "nodeSelector"):
        own = workload.pod.get("nodeSelector")
        selector = (own if isinstance(own, dict) else {}) | pool.node_selector
        workload = workload.in_pod(("nodeSelector",), selector)
    own = workload.listed("tolerations")
    added = [t for t in (each.dump(exclude_unset=True) for each in pool.tolerations) if t not in own]
    if added and takes(workload, "tolerations"):
        workload = workload.in_pod(("tolerations",), own + added)
    return workload


def offered(flavor: Flavor) -> dict[str, int]:
    return to_amounts(flavor.spec.limits | flavor.spec.requests)


def smallest_covering(workload: Workload, container: Json, flavors: Iterable[Flavor], origin: Origin) -> Flavor:
    asked = {r: n for r, n in requests_of(workload, container).items() if r != "ephemeral-storage"}

    def covers(flavor: Flavor) -> bool:
        has = offered(flavor)
        unasked = any(is_extended(resource) and resource not in asked for resource in has)
        return bool(has) and not unasked and all(has.get(resource, 0) >= amount for resource, amount in asked.items())

    if covering := list(filter(covers, flavors)):
        return min(covering, key=lambda flavor: (bulk(offered(flavor)), bool(flavor.spec.requires), flavor.name))
    needs = ", ".join(f"{readable(resource, amount)} {resource}" for resource, amount in asked.items())
    raise origin.refusal("no-flavor", f"no flavor covers the {needs} of {workload.name}; add a larger Flavor")
