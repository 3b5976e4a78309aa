"""The exact bodies to send to a cluster: namespaced or not as the server says, and with our ownership marks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, reduce

from reconciler.model.k8s.objects import (
    CRD,
    INTENT_LABEL,
    NAMESPACE,
    GroupKind,
    Manifest,
    ObjectId,
    defined_kind,
    in_namespace,
    label,
)
from reconciler.model.k8s.secrets import folded, is_encrypted
from reconciler.model.problems import listing
from reconciler.model.status import UNSEEN
from reconciler.model.values import Json, dig, merge
from reconciler.sync.generated import keep_generated
from reconciler.sync.observe import Observation
from reconciler.sync.ownership import Ownership
from reconciler.sync.restarts import mark_configuration
from reconciler.sync.target import DesiredObject, TargetSync


def fill_desired(
    targets: Sequence[TargetSync],
    seen: Observation,
    ownership: Ownership,
    only: Sequence[str] | None,
    *,
    is_offline: bool = False,
) -> None:
    """Sets each target's `desired`, `hooks` and `untouched`. `only` is the namespaces that the cluster is limited to.

    Offline, ownership marks serve only to detect changes.
    """
    crds = [m.body for target in targets for m in target.work.manifests if m.id.type == CRD]
    namespaced = {defined_kind(crd): dig(crd, "spec", "scope") != "Cluster" for crd in crds}
    namespaced |= {kind: resource.namespaced for kind, resource in seen.kinds.items()}
    shared = _shared_namespaces(targets, seen, ownership)
    for target in targets:
        work = target.work
        intent, home, desired = work.intent, work.namespace or work.intent, list[DesiredObject]()
        target.desired, target.hooks, target.untouched = desired, [], set()
        is_unmarked, is_at_home = is_offline and target.earlier is UNSEEN, False
        if work.unrendered:
            desired += [DesiredObject(identity, seen.live[identity], None) for identity in target.found]
            is_at_home = home in [identity.namespace for identity in target.found]
        for manifest in (*work.manifests, *work.hooks) if work.hooks else work.manifests:
            identity, policy = manifest.id, manifest.policy
            is_marked = not is_unmarked or identity in seen.live or identity.type in namespaced
            body = manifest.marked(ownership.fleet, intent) if is_marked else manifest.body
            if policy.is_skipped or (policy.hook and identity.type != NAMESPACE):
                item = _as_sent(manifest, body, home, namespaced)
                target.hooks += [item] * (not policy.is_skipped)
                target.untouched.add(item.id)
                is_at_home |= bool(work.manifests) and not policy.is_skipped and item.id.namespace == home
            elif identity.type != NAMESPACE:
                desired.append(item := _as_sent(manifest, body, home, namespaced))
                is_at_home = is_at_home or item.id.namespace == home
            elif work.manifests and identity.name not in (only or ()):  # Those exist already, and are not ours to edit.
                desired.append(DesiredObject(identity, shared[identity.name], manifest, manifest.set_once))
        if only is not None or work.tenant:
            _check_bounds(target, only)
        elif is_at_home and not (home in shared and any(item.id == (NAMESPACE, "", home) for item in desired)):
            body = shared.get(home) or _bare_namespace(ownership, home, None if is_unmarked else intent)
            desired.append(DesiredObject(ObjectId(NAMESPACE, "", home), body, None))
    # The plan has resolved the ownership conflicts that it could see, but only the server knows a custom kind's scope.
    for identity, rivals in _contested(targets).items():
        incumbent = label(seen.live.get(identity, {}), INTENT_LABEL)
        (owner, _), *others = sorted(rivals, key=lambda r: (r[1].policy.is_shared, r[0].intent != incumbent))
        for target, item in others:
            if item.policy.is_shared:
                target.desired.remove(item)
                target.untouched.add(identity)
                continue
            message = f"{identity} is already defined by intent {owner.intent}; remove one of the two"
            target.fail("object-conflict", message, item.origin)
    for target in targets:
        items = (*target.desired, *target.hooks) if target.in_scope else ()
        if [item for item in items if (each := item.manifest) and (each.generated or each.policy.restarts_on_change)]:
            keep_generated(target, seen)
            mark_configuration(target, seen)


@lru_cache(maxsize=4096)
def _bare_namespace(ownership: Ownership, name: str, intent: str | None) -> Json:
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    return ownership.stamp(body, intent) if intent else body


def _contested(targets: Sequence[TargetSync]) -> dict[ObjectId, list[tuple[TargetSync, DesiredObject]]]:
    ids = [item.id for target in targets for item in target.desired if item.id.type != NAMESPACE]
    claims = defaultdict(list)
    for target in targets if len(set(ids)) < len(ids) else ():
        for item in (item for item in target.desired if item.id.type != NAMESPACE):
            claims[item.id].append((target, item))
    return {identity: rivals for identity, rivals in claims.items() if len(rivals) > 1}


def _check_bounds(target: TargetSync, only: Sequence[str] | None) -> None:
    for desired in (*target.desired, *(item for item in target.hooks if item.policy.hook and item.policy.hook.phases)):
        if target.work.tenant and not desired.id.namespace:  # Only the server knows a custom kind's scope.
            message = f"{desired.id} is cluster-scoped, and a tenant may have no such object; remove it"
            target.fail("tenant-bounds", message, desired.origin)
        if only is not None and desired.id.namespace not in only:
            message = f"{desired.id} is outside the cluster's namespaces ({listing(only)}); move it, or patch it away"
            target.fail("outside-namespaces", message, desired.origin)


def _as_sent(manifest: Manifest, body: Json, home: str, namespaced: dict[GroupKind, bool]) -> DesiredObject:
    has_namespace = (identity := manifest.id).namespace != ""
    if "sops" in body and is_encrypted(body):
        body = folded(body)
    if namespaced.get(identity.type, has_namespace) == has_namespace:
        return DesiredObject(identity, body, manifest, manifest.set_once)
    body = in_namespace(body, "" if has_namespace else home)
    return DesiredObject(ObjectId.of(body), body, manifest, manifest.set_once)


def _shared_namespaces(targets: Sequence[TargetSync], seen: Observation, ownership: Ownership) -> dict[str, Json]:
    """One body for a Namespace that several intents declare. Where they disagree, its first owner wins."""
    declared: dict[ObjectId, dict[str, Json]] = defaultdict(dict)
    for target in targets:
        for manifest in target.work.manifests:
            if manifest.id.type == NAMESPACE and not manifest.policy.is_skipped:
                declared[manifest.id][target.intent] = manifest.body
    bodies = {}
    for identity, by_intent in declared.items():
        incumbent = label(seen.live.get(identity, {}), INTENT_LABEL)
        order = sorted(by_intent, key=lambda intent: (intent != incumbent, intent))
        bodies[identity.name] = ownership.stamp(reduce(merge, (by_intent[i] for i in reversed(order))), order[0])
    return bodies
