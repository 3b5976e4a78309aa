"""Reading the fleet's objects on a cluster, with one label-selected LIST per kind."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct, field

from reconciler.kube.api import Api
from reconciler.kube.discovery import Resource
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.model.k8s.objects import GroupKind, ObjectId
from reconciler.model.values import Json
from reconciler.sync.ownership import Ownership


class Observation(Struct):
    live: dict[ObjectId, Json] = field(default_factory=dict)
    """Kept up to date as the pass reads and writes."""
    served: dict[tuple[str, str], Resource] = field(default_factory=dict)
    """By apiVersion and kind."""
    kinds: dict[GroupKind, Resource] = field(default_factory=dict)
    """Each kind at the version that was listed."""
    unseen: dict[GroupKind, str] = field(default_factory=dict)
    """Kinds that could not be listed, and why. That is not the same as there being none."""
    causes: dict[ObjectId, str] = field(default_factory=dict)
    """What is wrong with the pods of workloads that are not healthy."""
    time: datetime | None = None
    late_binding: set[str] | None = None
    """The storage classes that wait for a claim's first consumer, if that is known."""

    def resource_of(self, body: Json) -> Resource:
        return self.served[body["apiVersion"], body["kind"]]


async def observe(
    api: Api,
    ownership: Ownership,
    desired: Iterable[tuple[str, str]],
    earlier: Iterable[GroupKind],
    namespaces: Sequence[str] | None,
) -> Observation:
    """`desired` has each apiVersion and kind once."""
    versions: dict[GroupKind, list[str]] = {kind: [] for kind in earlier}
    for api_version, kind in sorted(desired):
        versions.setdefault(GroupKind.at(api_version, kind), []).append(api_version)
    seen = Observation()

    async def look(kind: GroupKind, api_versions: list[str]) -> None:
        try:
            found = [resource for version in api_versions if (resource := await api.discovery.find(version, kind.kind))]
            listed = found[0] if found else await api.discovery.find_any(kind)
            if listed:
                seen.kinds[kind] = listed
                seen.served |= {(resource.api_version, resource.kind): resource for resource in (listed, *found)}
                for namespace in [""] if namespaces is None else namespaces if listed.namespaced else ():
                    seen.live.update(await api.by_id(listed, ownership.selector, namespace))
        except (ApiError, Unreachable) as error:
            # A dead aggregated API or conversion webhook fails or hangs for its own kinds only.
            seen.unseen[kind] = str(error)

    await asyncio.gather(*(look(kind, api_versions) for kind, api_versions in versions.items()))
    return seen
