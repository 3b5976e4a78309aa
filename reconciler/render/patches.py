"""`patches`: strategic merge and RFC 6902."""

from collections.abc import Sequence
from typing import Any

from reconciler.documents.read import Parsed
from reconciler.model.k8s.objects import Manifest
from reconciler.model.problems import Origin, suggestion
from reconciler.model.spec.source import ObjectMatch, Patch
from reconciler.model.values import Json, plain
from reconciler.render.expressions import expand, expanded

# The lists of the built-in kinds that Kubernetes merges item by item, with the keys that may name an item.
_BY_NAME = "containers initContainers env volumes imagePullSecrets secrets webhooks resourceClaims schedulingGates"
_MERGE_KEYS = {
    **dict.fromkeys(_BY_NAME.split(), ("name",)),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "ports": ("containerPort", "port"),
    "hostAliases": ("ip",),
    "topologySpreadConstraints": ("topologyKey",),
}
_DIRECTIVE = "$patch"
_OTHER_DIRECTIVES = ("$retainKeys", "$set", "$delete")


def matching(manifests: Sequence[Manifest | None], match: ObjectMatch, origin: Origin) -> list[int]:
    ids = {index: manifest.id for index, manifest in enumerate(manifests) if manifest}
    if found := [index for index, each in ids.items() if match.matches(each.type.kind, each.namespace, each.name)]:
        return found
    wanted = f"{match.kind}/{match.name or '*'}"
    known = [f"{each.type.kind}/{each.name}" for each in ids.values()]
    raise origin.refusal("no-match", f"the source has no {wanted}. {suggestion(wanted, known)}")


def patched(manifests: Sequence[Manifest], patches: Sequence[tuple[Patch, Origin]], names: Json) -> list[Parsed]:
    """The patched objects, as documents to validate again, because a patch can change anything."""
    bodies: list[Any] = [manifest.body for manifest in manifests]
    for patch, origin in patches:
        content = plain(expand(patch.merge or patch.json_, names, origin.at("json" if patch.json_ else "merge")))
        alive = [manifest if body is not None else None for manifest, body in zip(manifests, bodies, strict=True)]
        for index in matching(alive, expanded(patch.target, names, at := origin.at("target")), at):
            identity = manifests[index].id
            try:
                if patch.merge is None:
                    bodies[index] = _json_patched(bodies[index], content or [])
                else:
                    is_built_in = "." not in identity.type.group or identity.type.group.endswith(".k8s.io")
                    bodies[index] = _merged(bodies[index], content or {}, "", is_built_in)
            except ValueError as error:
                raise origin.refusal("patch", f"the patch does not apply to {identity}: {error}") from None
    pairs = zip(bodies, manifests, strict=True)
    return [
        Parsed(body, manifest.origin, manifest.set_once, manifest.policy)
        for body, manifest in pairs
        if body is not None
    ]


def _json_patched(body: Json, operations: list[Json]) -> Any:
    import jsonpatch

    for operation in operations:
        try:
            body = jsonpatch.apply_patch(body, [operation])
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            # The library's message would print the object, which may be a Secret.
            step = f"{operation.get('op')} at {operation.get('path')}"
            raise ValueError(f"{step} fails; check op, path and value") from None
    return body


def _merged(base: Any, patch: Any, field: str, by_key: bool) -> Any:
    """Strategic merge. A result of None means that the value is deleted."""
    if isinstance(patch, list):
        return _merged_items(base, patch, field) if by_key and field in _MERGE_KEYS else patch
    if not isinstance(patch, dict):
        return patch
    directive = patch.get(_DIRECTIVE, "merge")
    if directive not in ("merge", "replace", "delete") or any(key.startswith(_OTHER_DIRECTIVES) for key in patch):
        raise ValueError(f"the only directives are {_DIRECTIVE}: delete and {_DIRECTIVE}: replace")
    if directive == "delete":
        return None
    merged = dict(base) if isinstance(base, dict) and directive == "merge" else {}
    for key in (key for key in patch if key != _DIRECTIVE):
        merged[key] = _merged(merged.get(key), patch[key], key, by_key)
        if merged[key] is None:
            del merged[key]
    return merged


def _merged_items(base: Any, patch: list[Any], field: str) -> list[Any]:
    """New items go last, so that the first container stays the first."""
    keys = _MERGE_KEYS[field]
    if {_DIRECTIVE: "replace"} in patch:
        return [item for item in patch if item != {_DIRECTIVE: "replace"}]
    items = list(base) if isinstance(base, list) else []
    for item in patch:
        key = next((key for key in keys if isinstance(item, dict) and key in item), None)
        if key is None:
            raise ValueError(f"each item of {field} needs its {' or '.join(keys)}")
        same = (index for index, old in enumerate(items) if isinstance(old, dict) and old.get(key) == item[key])
        index = next(same, len(items))
        merged = _merged(items[index] if index < len(items) else None, item, "", True)
        items[index : index + 1] = [] if merged is None else [merged]
    return items
