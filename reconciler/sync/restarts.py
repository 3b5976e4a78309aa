"""Restarting pods when their ConfigMaps and Secrets change, or warning that they keep the old values."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.model.k8s.objects import (
    CONFIG_ANNOTATION,
    CONFIG_MAP,
    HASH_ANNOTATION,
    SECRET,
    GroupKind,
    ObjectId,
    annotation,
    with_metadata,
)
from reconciler.model.k8s.paths import value_at, with_value
from reconciler.model.problems import FieldPath, listing
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig, digest
from reconciler.sync.diff.server_side import with_live_values
from reconciler.sync.observe import Observation
from reconciler.sync.operation import ROLLED_OUT, Operation
from reconciler.sync.target import DesiredObject, TargetSync

_ANNOTATIONS = ("spec", "template", "metadata", "annotations")
_OURS = "content-"
_REFERENCES: dict[str, GroupKind] = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAP),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), SECRET),
}


def used_by(value: Any, namespace: str, *, optional: bool = True) -> Iterator[ObjectId]:
    """The ConfigMaps and Secrets that any part of a pod spec refers to."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in _REFERENCES and isinstance(item, dict) and (optional or not item.get("optional")):
            yield ObjectId(_REFERENCES[str(key)], namespace, item.get("name") or item.get("secretName") or "")
        yield from used_by(item, namespace, optional=optional)


def mark_configuration(target: TargetSync, seen: Observation) -> None:
    """Sets the pod annotations that trigger restarts.

    This is not done in the render, as they depend on Secrets' values, which no stored digest may cover.
    """
    for index, item in enumerate(target.desired):
        if item.id.type not in ROLLED_OUT or item.manifest is None:
            continue
        for path in item.manifest.generated.paths if item.manifest.generated else ():
            if path[:-1] == _ANNOTATIONS and (value := _redrawn(target, item, path, seen)):
                rest, is_changed = tuple(p for p in item.set_once if p != path), item.id in seen.live
                item = replace(item, body=with_value(item.body, path, value), set_once=rest, is_changed=is_changed)
        if item.policy.restarts_on_change:
            used = set(used_by(dig(item.body, "spec", "template"), item.id.namespace))
            if own := [each for each in target.desired if each.id in used]:
                mark = digest([[each.id.key, _content(each, seen)] for each in sorted(own, key=lambda each: each.id)])
                body = with_value(item.body, (*_ANNOTATIONS, CONFIG_ANNOTATION), mark)
                marks = {HASH_ANNOTATION: digest([annotation(body, HASH_ANNOTATION), mark])}
                item = replace(item, body=with_metadata(body, annotations=marks))
        target.desired[index] = item


def _redrawn(target: TargetSync, item: DesiredObject, path: FieldPath, seen: Observation) -> str | None:
    """A new value for a pod annotation that differs in every render, if the pods are to restart."""
    pin, live = target.work.target, value_at(seen.live.get(item.id), path)
    if live is not None and (pin.release is None or target.earlier.revision == pin.revision):
        return None
    if not re.fullmatch("[0-9a-f]{40,}", str(value_at(item.body, path))):  # A chart's way to restart at each upgrade.
        wanted = f"revision-{pin.revision}"
        return wanted if wanted != live else None
    # A checksum of a template with random output. It should change only when that template's objects change.
    files = {each.origin.file for each in target.desired if each.origin and each.manifest and each.manifest.generated}
    covered = [d for d in target.desired if d.id.type in (CONFIG_MAP, SECRET) and d.origin and d.origin.file in files]
    wanted = _OURS + digest([_content(each, seen) for each in covered])
    is_same = all(_content(each, seen) == _data(seen.live.get(each.id, {})) for each in covered)
    return None if live == wanted or (live and not str(live).startswith(_OURS) and is_same) else wanted


def _content(item: DesiredObject, seen: Observation) -> Json:
    """The data of a ConfigMap or Secret as it will be on the cluster."""
    if item.manifest and (item.manifest.unseal or item.manifest.secrets):  # Placeholders give the same digest.
        return {"digest": item.manifest.digest}
    return _data(with_live_values(item.body, item.set_once, live) if (live := seen.live.get(item.id)) else item.body)


def _data(body: Json) -> Json:
    return {key: body[key] for key in ("data", "binaryData") if body.get(key)}


def changed_configuration(ops: Sequence[Operation]) -> set[ObjectId]:
    return {op.desired.id for op in ops for field in op.fields if field.path.startswith(("data", "binaryData"))}


def warn_of_old_values(targets: Sequence[TargetSync], ops: Sequence[Operation]) -> None:
    """A mounted file picks up a changed ConfigMap eventually. An environment variable or `subPath` mount never does."""
    changed = changed_configuration(ops)
    renewed = {op.desired.id for op in ops if op.verb == "create" or op.change.restarts} if changed else ()
    for target in targets if changed else ():
        for item in (each for each in target.desired if each.id.type in ROLLED_OUT and each.id not in renewed):
            pod = dig(item.body, "spec", "template", "spec") or {}
            containers = [*(pod.get("containers") or ()), *(pod.get("initContainers") or ())]
            pinned = {m.get("name") for c in containers for m in c.get("volumeMounts") or () if m.get("subPath")}
            read_once = [containers, [volume for volume in pod.get("volumes") or () if volume.get("name") in pinned]]
            stale = sorted(changed.intersection(used_by(read_once, item.id.namespace)))
            if stale and dig(item.body, "spec", "replicas") != 0:
                message = (
                    f"the pods of {item.id} will keep the old values of {listing(map(str, stale), 3)} until they "
                    "restart. To restart them with it, set restartOnChange: true"
                )
                target.warn("stale-pods", message, item.origin)
