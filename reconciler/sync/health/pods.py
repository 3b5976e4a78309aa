"""Why a workload is not healthy, according to its pods."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from reconciler.kube.api import Api
from reconciler.kube.discovery import PODS
from reconciler.kube.errors import ApiError
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.status import Health
from reconciler.model.values import Json, dig, maps_in
from reconciler.sync.health.rules import assess, pod_trouble
from reconciler.sync.health.verdict import NOT_OBSERVED


async def causes(api: Api, ids: Iterable[ObjectId], objects: Mapping[ObjectId, Json]) -> dict[ObjectId, str]:
    """Lists pods once per namespace, and only for an unhealthy workload whose controller has seen its spec."""
    pods: dict[str, list[Json]] = {}
    found = {}
    for identity in [each for each in ids if each.type.group in ("apps", "batch") and each in objects]:
        live = objects[identity]
        labels = live.get("status") and dig(live, "spec", "selector", "matchLabels")
        is_started = labels and (dig(live, "status", "observedGeneration") or dig(live, "status", "startTime"))
        if not (is_started and isinstance(labels, dict)):
            continue
        if assess(live).health == Health.HEALTHY or assess(live) == NOT_OBSERVED:
            continue
        if identity.namespace not in pods:
            pods[identity.namespace] = []
            with suppress(ApiError):  # The right to list pods is optional.
                pods[identity.namespace] = await api.list(PODS, namespace=identity.namespace)
        own = [
            pod for pod in pods[identity.namespace] if labels.items() <= (dig(pod, "metadata", "labels") or {}).items()
        ]
        # Ignore the old pods that a fix or a rollback is replacing.
        own = [pod for pod in own if _programs(dig(live, "spec", "template")) <= _programs(pod)] or own
        if cause := min(filter(None, map(pod_trouble, own)), default=None):
            found[identity] = cause
    return found


def _programs(pod: Json | None) -> set[str]:
    containers = (*maps_in(dig(pod, "spec", "initContainers")), *maps_in(dig(pod, "spec", "containers")))
    return {repr([each.get(key) for key in ("name", "image", "command", "args")]) for each in containers}
