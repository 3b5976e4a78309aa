"""A cluster's version, and the APIs that it serves."""

from collections.abc import Iterable
from contextlib import suppress

from reconciler.kube.api import Api
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.model.facts import Capabilities
from reconciler.model.k8s.objects import CRD
from reconciler.model.values import Json
from reconciler.sync.facts.context import FactContext, Synced


async def after_sync(api: Api, context: FactContext, sync: Synced) -> Capabilities | None:
    known = context.known.capabilities
    if known and not sync.is_whole:
        return None
    crds = (o for i, o in sync.seen.live.items() if i.type == CRD and "deletionTimestamp" not in o["metadata"])
    is_needed = sync.has_changes or any(work.target.release for work in context.assignment.targets)
    return await capabilities_of(api, known, crds, is_needed=is_needed)


async def capabilities_of(
    api: Api, known: Capabilities | None, crds: Iterable[Json] = (), *, is_needed: bool = True
) -> Capabilities | None:
    """Unless `is_needed`, they are reread only after a cluster upgrade. `crds` may be too new for discovery to list."""
    with suppress(ApiError, Unreachable, LookupError):
        version, earlier = await api.discovery.version(), known.apis if known else {}
        if known and known.version == version and not is_needed:
            return None
        # An aggregated API that is temporarily down keeps its earlier kinds.
        found = (await api.discovery.everything()).items()
        apis = {name: earlier.get(name, "") if kinds is None else " ".join(sorted(kinds)) for name, kinds in found}
        return Capabilities(version=version, apis=apis).with_crds(crds)
    return None
