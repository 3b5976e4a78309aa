"""The replica counts that autoscalers have given our workloads."""

from collections.abc import Container, Iterable, Mapping

from reconciler.kube.api import Api
from reconciler.model.decisions import Target
from reconciler.model.k8s.objects import REPLICAS, ObjectId
from reconciler.model.values import Json, dig
from reconciler.sync.facts.context import FactContext, Synced
from reconciler.sync.target import TargetSync

RISE, FALL = 1.1, 0.75
"""A count that stays between these multiples of the recorded one is not worth a commit."""


async def after_sync(api: Api, context: FactContext, sync: Synced) -> dict[str, int] | None:
    known, targets = context.known.replicas, (work.target for work in context.assignment.targets)
    found = replicas_of(targets, sync.seen.live, known or {}, sync.autoscaled)
    return found if found or known else None


async def read_replicas(api: Api, context: FactContext) -> dict[str, int] | None:
    cluster, decisions = context.assignment.cluster.name, context.assignment.context.decisions.values()
    targets = [target for each in decisions if (target := each.target_on(cluster))]
    found = replicas_of(targets, await _read_autoscaled(api, targets), {})
    return found if found or context.known.replicas else None


def replicas_of(
    targets: Iterable[Target], live: Mapping[ObjectId, Json], known: Mapping[str, int], others: Container[str] = ()
) -> dict[str, int]:
    """By workload, live counts above the decided one. A workload in `size.initial` is always listed, to override that.

    `others` are the workloads that have been found to have an autoscaler from outside their intent.
    """
    found = {}
    for target in targets:
        for pods in (pods for pods in target.pods if pods.is_autoscaled or pods.workload in others):
            count, before = dig(live.get(ObjectId.parse(pods.workload)), *REPLICAS), known.get(pods.workload)
            if count is None or (before and count > pods.count and before * FALL < count < before * RISE):
                count = before
            if count is not None and (count > pods.count or pods.workload in target.size.initial):
                found[pods.workload] = count
    return dict(sorted(found.items()))


def scaled_by_others(targets: Iterable[TargetSync], live: Mapping[ObjectId, Json]) -> set[str]:
    """The workloads that a sync has left with other replicas than it asks for, as it does for any autoscaler."""
    rendered = (target for target in targets if not target.work.unrendered and target.is_clear)
    items = (item for target in rendered for item in target.desired if item.id in live)
    return {
        each.id.key for each in items if (ours := dig(each.body, *REPLICAS)) and ours != dig(live[each.id], *REPLICAS)
    }


async def _read_autoscaled(api: Api, targets: Iterable[Target]) -> dict[ObjectId, Json]:
    live = {}
    for identity in (ObjectId.parse(pods.workload) for t in targets for pods in t.pods if pods.is_autoscaled):
        resource = await api.discovery.find_any(identity.type)
        if resource and (found := await api.get(resource, identity.namespace, identity.name)):
            live[identity] = found
    return live
