"""A stand-in for what needs a real machine: the kubelet, a volume provisioner and a load balancer.

Nothing is run. A bound pod is marked ready, or finished if it is a Job's. A word in its image makes it
fail instead: `missing` cannot be pulled, and `broken` crashes.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from reconciler.kube.api import Api, connect
from reconciler.kube.discovery import CLAIMS, NODES, PODS, STORAGE_CLASSES, VOLUMES, Resource
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.kubeconfig import Kubeconfig
from reconciler.model.spec.cluster import Cluster
from reconciler.model.values import Json, dig
from reconciler.sandbox.nodes import nodes_of

_RETRY_SECONDS, _WATCH_SECONDS = 0.25, 600
_ADDRESS = {"hostname": "localhost"}
_DRIVER = "sandbox.reconciler"
_STORAGE_CLASS = {
    "apiVersion": STORAGE_CLASSES.api_version,
    "kind": STORAGE_CLASSES.kind,
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": _DRIVER,
}
_SERVICES = Resource("v1", "Service", "services", namespaced=True)
_INGRESSES = Resource("networking.k8s.io/v1", "Ingress", "ingresses", namespaced=True)


class Kubelets:
    """Simulates the clusters' kubelets in a background thread."""

    def __init__(self, clusters: Sequence[Cluster], kubeconfig: Path) -> None:
        self._clusters, self._kubeconfig = clusters, Kubeconfig(str(kubeconfig))
        self._stopping = Future[None]()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._tend()), daemon=True)

    def __enter__(self) -> Self:
        asyncio.run(self._register())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set_result(None)
        self._thread.join()

    async def _connect(self, stack: AsyncExitStack) -> list[Api]:
        credentials = (self._kubeconfig.credentials(cluster.context) for cluster in self._clusters)
        return [await stack.enter_async_context(connect(each, "sandbox", timeout=10)) for each in credentials]

    async def _register(self) -> None:
        async with AsyncExitStack() as stack:
            for cluster, api in zip(self._clusters, await self._connect(stack), strict=True):
                await asyncio.gather(*(api.create(NODES, node) for node in nodes_of(cluster)))
                await api.create(STORAGE_CLASSES, _STORAGE_CLASS)

    async def _tend(self) -> None:
        jobs = {PODS: _run_pod, CLAIMS: _provision_volume, _SERVICES: _assign_address, _INGRESSES: _assign_address}
        async with AsyncExitStack() as stack:
            apis = await self._connect(stack)
            following = asyncio.gather(*(_follow(api, *job) for api in apis for job in jobs.items()))
            await asyncio.wrap_future(self._stopping)
            following.cancel()
            with suppress(asyncio.CancelledError):
                await following


async def _follow(api: Api, resource: Resource, act: Callable[[Api, Json], Awaitable[None]]) -> None:
    """Acts on each object of a kind, and again whenever it changes."""
    while True:
        with suppress(ApiError, Unreachable):  # Objects vanish and servers stop. The next round retries.
            items, version = await api.snapshot(resource, {}, "")
            for item in items:
                await act(api, item)
            async for event in api.watch(resource, {}, "", version, _WATCH_SECONDS):
                if event.get("type") in ("ADDED", "MODIFIED"):
                    await act(api, event["object"])
        await asyncio.sleep(_RETRY_SECONDS)


async def _run_pod(api: Api, pod: Json) -> None:
    if "deletionTimestamp" in pod["metadata"]:
        if pod["metadata"].get("deletionGracePeriodSeconds"):
            await api.delete(PODS, pod, grace=0)
    elif pod["spec"].get("nodeName") and not dig(pod, "status", "containerStatuses"):
        # With the uid, so that a later pod of the same name does not get this one's status.
        await api.patch(PODS, pod, {"metadata": {"uid": pod["metadata"]["uid"]}, "status": _pod_status(pod)}, "status")


def _pod_status(pod: Json) -> Json:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    runs_once = pod["spec"].get("restartPolicy") != "Always"

    def state(image: str) -> Json:
        if "missing" in image:
            return {"waiting": {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}}
        if runs_once:
            code, reason = (1, "Error") if "broken" in image else (0, "Completed")
            return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": now}}
        if "broken" in image:
            return {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off restarting failed container"}}
        return {"running": {"startedAt": now}}

    containers = [
        {"name": c["name"], "image": c["image"], "imageID": "", "restartCount": 0, "state": state(c["image"])}
        for c in pod["spec"]["containers"]
    ]
    states = [container["state"] for container in containers]
    if any(dig(each, "waiting", "reason") == "ImagePullBackOff" for each in states):
        phase = "Pending"
    elif runs_once:
        phase = "Failed" if any(dig(each, "terminated", "exitCode") for each in states) else "Succeeded"
    else:
        phase = "Running"
    ready = str(all("running" in each for each in states))
    conditions = {"PodScheduled": "True", "Initialized": "True", "ContainersReady": ready, "Ready": ready}
    return {
        "phase": phase,
        "startTime": now,
        "conditions": [
            {"type": name, "status": value, "lastTransitionTime": now} for name, value in conditions.items()
        ],
        "containerStatuses": [container | {"ready": "running" in container["state"]} for container in containers],
    }


async def _provision_volume(api: Api, claim: Json) -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    if spec.get("volumeName") or await api.get(VOLUMES, "", name):
        return
    volume = {key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode") if key in spec} | {
        "capacity": spec["resources"]["requests"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": _DRIVER, "volumeHandle": name},
    }
    await api.create(VOLUMES, {"apiVersion": "v1", "kind": VOLUMES.kind, "metadata": {"name": name}, "spec": volume})


async def _assign_address(api: Api, live: Json) -> None:
    resource = _INGRESSES if live["kind"] == _INGRESSES.kind else _SERVICES
    is_exposed = resource is _INGRESSES or live["spec"].get("type") == "LoadBalancer"
    if is_exposed and not dig(live, "status", "loadBalancer", "ingress"):
        await api.patch(resource, live, {"status": {"loadBalancer": {"ingress": [_ADDRESS]}}}, "status")
