"""Replacing a StatefulSet. Its claim templates affect only new claims, so existing claims are handled here."""

import re

from reconciler.kube.api import Api
from reconciler.kube.discovery import CLAIMS, PODS
from reconciler.kube.errors import ApiError
from reconciler.model.k8s.objects import GroupKind
from reconciler.model.k8s.units import quantity
from reconciler.model.problems import Problem, Refusal, listing
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig
from reconciler.sync.operation import STORAGE, Operation

STATEFUL_SET = GroupKind("apps", "StatefulSet")
_FIXED = ("storageClassName", "accessModes", "volumeMode")


def growth(size: str) -> Json:
    return {"spec": {"resources": {"requests": {"storage": size}}}}


async def with_claims(api: Api, op: Operation, live: Json) -> Operation:
    """Adds the claims to expand. Refuses the replacement unless every claim can become what git asks for."""
    name, namespace = op.desired.id.name, op.desired.id.namespace
    before, after = (
        {dig(each, "metadata", "name"): each for each in body["spec"].get("volumeClaimTemplates") or ()}
        for body in (live, op.body)
    )
    claims = await api.list(CLAIMS, namespace=namespace) if before else []
    growing, refused, larger = [], {}, []
    for claim in claims:
        found = re.fullmatch(rf"(.+)-{re.escape(name)}-[0-9]+", own := claim["metadata"]["name"])
        if not found or found[1] not in before or not (template := after.get(found[1])):
            continue
        size, was = str(dig(template, *STORAGE)), before[found[1]]
        asked = ((key, dig(template, "spec", key)) for key in _FIXED)
        if fixed := [key for key, value in asked if value not in (None, dig(was, "spec", key), claim["spec"].get(key))]:
            refused[own] = f"a claim's {fixed[0]} cannot be changed"
        elif quantity(size) > quantity(dig(claim, *STORAGE)):
            try:
                await api.patch(CLAIMS, claim, growth(size), dry_run=True)
                growing.append((claim, size))
            except ApiError as error:
                refused[own] = str(error)
        elif quantity(size) < quantity(dig(was, *STORAGE)):
            larger.append(own)
    if refused:
        message = (
            f"its claims {listing(refused)} cannot follow ({next(iter(refused.values())):.200}). To grow them, their "
            "StorageClass needs allowVolumeExpansion. Otherwise take the change back, or move their data by hand."
        )
        raise Refusal.of("immutable", message)
    if larger:
        message = f"{op.desired.id}: a claim cannot shrink, so {listing(larger)} stay as they are"
        cluster = op.target.work.target.cluster
        op.target.notices.append(Problem("claim-kept", message, "warning", intent=op.target.intent, cluster=cluster))
    return replace(op, claims=tuple(growing), orphans=await _keeps_its_pods(api, op, live, claims))


async def _keeps_its_pods(api: Api, op: Operation, live: Json, claims: list[Json]) -> bool:
    """Whether to orphan the old set's pods and claims. The new set adopts them if its selector and Service match."""

    def is_owned(other: Json) -> bool:
        return any(owner["uid"] == live["metadata"]["uid"] for owner in other["metadata"].get("ownerReferences") or ())

    owned = [claim["metadata"]["name"] for claim in claims if is_owned(claim)]
    if any((op.body["spec"].get(key) or "") != (live["spec"].get(key) or "") for key in ("selector", "serviceName")):
        if owned:
            message = (
                f"replacing it would delete {listing(owned)}. First set whenDeleted: Retain, in a commit of its own."
            )
            raise Refusal.of("immutable", message)
        return False
    try:
        return bool(owned) or any(map(is_owned, await api.list(PODS, namespace=op.desired.id.namespace)))
    except ApiError:  # The right to list pods is optional.
        return True
