"""A source's documents to well-formed objects, each with one identity."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from typing import Any

from reconciler.documents.read import Parsed
from reconciler.documents.validate import describe
from reconciler.model.k8s.objects import (
    CRD,
    FLEET_LABEL,
    HASH_ANNOTATION,
    INTENT_LABEL,
    LAST_APPLIED_ANNOTATION,
    ORDER_ANNOTATION,
    PAUSED_ANNOTATION,
    PRUNE_ANNOTATION,
    REPLACE_ANNOTATION,
    SECRET,
    GroupKind,
    Manifest,
    ObjectId,
    annotation,
    defined_kind,
)
from reconciler.model.k8s.secrets import checked_values, folded, is_encrypted
from reconciler.model.problems import FieldPath, Origin, Problem, Refusal, suggestion
from reconciler.model.spec.fields import is_namespace
from reconciler.model.values import Json, dig, digest
from reconciler.render.hooks import argocd, helm
from reconciler.render.repeats import last_of_each
from reconciler.render.scopes import CLUSTER_SCOPED
from reconciler.render.workloads import SHAPES

_SWITCHES = (PRUNE_ANNOTATION, REPLACE_ANNOTATION)
# What a manifest saved with `kubectl get -o yaml` carries, and only the server or we may set.
_SERVER_FIELDS = frozenset({"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"})
_MARKS = frozenset({FLEET_LABEL, INTENT_LABEL, HASH_ANNOTATION, LAST_APPLIED_ANNOTATION})
_SECRET_FIELDS = frozenset({"apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData", "sops"})
_MISPLACED = ("spec", "name", "namespace", "labels", "annotations")
_NOT_IN_A_NAME = re.compile(r"[/%\x00-\x1f]")
_SHAPES = {
    "apiVersion": (lru_cache(re.compile(r"(?:[a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*").fullmatch), "apps/v1"),
    "kind": (lru_cache(re.compile(r"[A-Za-z][-A-Za-z0-9]*").fullmatch), "Deployment"),
}


def to_manifests(documents: Iterable[Parsed], namespace: str) -> tuple[Manifest, ...]:
    """Every object, in `namespace` if it needs one and names none."""
    checked: list[tuple[Json, Parsed]] = []
    problems: list[Problem] = []
    generated: dict[str, int] = {}
    for document in _flattened(documents):
        try:
            checked.append((_checked(document.value, document.origin, generated), document))
        except Refusal as refusal:
            problems += refusal.problems
    crds = [body for body, _ in checked if body["kind"] == CRD.kind and GroupKind.of(body) == CRD]
    unscoped = {defined_kind(crd) for crd in crds if dig(crd, "spec", "scope") == "Cluster"}
    manifests: dict[tuple[ObjectId, str | None], Manifest] = {}
    for body, document in checked:
        metadata = body["metadata"]  # Our own copy.
        if (kind := GroupKind.at(body["apiVersion"], body["kind"])) in CLUSTER_SCOPED or kind in unscoped:
            metadata.pop("namespace", None)
        else:
            metadata["namespace"] = metadata.get("namespace") or namespace
        set_once = document.set_once and tuple(map(_as_stored, document.set_once))
        manifest = Manifest(body, document.origin, set_once, policy=document.policy)
        hook = _hook_of(body) if "annotations" in metadata else None
        first = manifests.setdefault((manifest.id, hook), manifest)  # A hook may share another's name.
        if first is not manifest and not (first.policy.is_shared and manifest.policy.is_shared):
            message = f"{manifest.id} is also defined at {first.origin}; rename or remove one"
            problems.append(manifest.origin.problem("duplicate-object", message))
    if problems:
        raise Refusal(*problems)
    return tuple(manifests.values())


def _as_stored(path: FieldPath) -> FieldPath:
    return ("data", *path[1:]) if path[:1] == ("stringData",) else path


def _flattened(documents: Iterable[Parsed]) -> Iterator[Parsed]:
    for document in documents:
        value = document.value
        kind = value.get("kind") if isinstance(value, dict) else None
        is_list = isinstance(kind, str) and kind.endswith("List") and (kind == "List" or "items" in value)
        if not (kind and is_list and isinstance(items := value.get("items") or [], list)):
            yield document
            continue
        # The items of a typed list, such as ConfigMapList, may leave their type out.
        implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
        yield from _flattened(
            Parsed(
                {**implied, **item} if isinstance(item, dict) and kind != "List" else item,
                document.origin.at("items", i),
                tuple(path[2:] for path in document.set_once if path[:2] == ("items", i)),
                document.policy,
            )
            for i, item in enumerate(items)
        )


def _invalid(origin: Origin, message: str) -> Refusal:
    return origin.refusal("invalid-object", message)


def _checked(value: Any, origin: Origin, generated: dict[str, int]) -> Json:
    """`generated` counts the names made from `generateName` so far."""
    if not isinstance(value, dict):
        raise _invalid(origin, f"a Kubernetes object is a map, and this is {describe(value)}; remove it")
    if "sops" in value and value.get("kind") not in ("Secret", "SopsSecret"):
        message = "only a Secret's values can be encrypted; use sops --encrypted-regex '^(data|stringData)$' on one"
        raise origin.at("sops").refusal("encrypted", message)
    for key, (is_valid, example) in _SHAPES.items():
        if not isinstance(text := value.get(key), str) or not is_valid(text):
            raise _invalid(origin.at(key), f'the object needs a valid {key}, such as "{key}: {example}"')
    if _is_meant_as_secret(
        value, kind := GroupKind.at(value["apiVersion"], value["kind"])
    ):  # Nothing would mask its values.
        key = "apiVersion" if value["kind"] == "Secret" else "kind"
        raise _invalid(origin.at(key), 'this looks like a Secret, which has "apiVersion: v1" and "kind: Secret"')
    body, metadata = dict(value), value.get("metadata")
    body.pop("status", None)
    if not dig(metadata, "name") and _hook_of(value) and isinstance(prefix := dig(metadata, "generateName"), str):
        # Each run of a hook replaces the one before, so a fixed name is enough.
        name = prefix[:57] + digest([_hook_of(value), origin.file])[:5]
        generated[name] = generated.get(name, 0) + 1
        name = name if generated[name] == 1 else prefix[:57] + digest([name, generated[name]])[:5]
        metadata = {**value["metadata"], "name": name}
    body["metadata"] = _metadata(value["kind"], metadata, origin.at("metadata"))
    if kind in SHAPES:
        body = last_of_each(body, SHAPES[kind].pod or ())
    if body.get("aggregationRule"):  # The cluster fills in the rules of such a ClusterRole.
        body.pop("rules", None)
    return _secret(body, origin) if kind == SECRET else body


def _hook_of(body: Json) -> str | None:
    found = annotation(body, argocd.HOOK) or annotation(body, helm.HOOK)
    return found and str(found)


def _is_meant_as_secret(value: Json, kind: GroupKind) -> bool:
    """Some custom kinds are called Secret too, but those have a spec."""
    if kind == SECRET or (value.get("spec") and "." in kind.group):
        return False
    return _sounds_like_secret(kind.kind) or ("stringData" in value and "." not in kind.group)


@lru_cache(maxsize=1024)
def _sounds_like_secret(kind: str) -> bool:
    return len(kind) < 9 and SequenceMatcher(None, kind.lower(), "secret").ratio() >= 0.8


def _metadata(kind: str, written: Any, origin: Origin) -> Json:
    name = dig(written, "name")
    if name in (None, ""):
        raise _invalid(origin, f"this {kind} has no metadata.name; give it one")
    metadata: Json = dict(written)
    if None in written.values() or not _SERVER_FIELDS.isdisjoint(written):
        metadata = {key: item for key, item in written.items() if key not in _SERVER_FIELDS and item is not None}
    for key in ("name", "namespace"):
        if not isinstance(metadata.get(key, ""), str):
            raise _not_text(metadata[key], f"metadata.{key}", origin.at(key))
    if name in (".", "..") or _NOT_IN_A_NAME.search(name):
        raise _invalid(origin.at("name"), f'"{name:.80}" cannot be a name; leave out / and %')
    if metadata.get("namespace") and not is_namespace(metadata["namespace"]):
        raise _invalid(origin.at("namespace"), "a namespace is up to 63 lower-case letters, digits and -; fix it")
    for key in ("labels", "annotations"):
        if key in metadata:
            entries = _text_map(metadata[key], f"metadata.{key}", origin.at(key))
            metadata[key] = {entry: text for entry, text in entries.items() if entry not in _MARKS}
    for key, text in metadata.get("annotations", {}).items():
        where = origin.at("annotations", key)
        if key == PAUSED_ANNOTATION:
            raise _invalid(where, f"{key} is for a live object; in git, use suspend")
        if key.startswith("reconciler/") and key not in (known := (*_SWITCHES, ORDER_ANNOTATION)):
            raise where.refusal("unknown-field", f'unknown annotation "{key}". {suggestion(key, known)}')
        if key == ORDER_ANNOTATION and not re.fullmatch("-?[0-9]{1,9}", text):
            raise _invalid(where, f'{key} is a whole number in quotes, like "1" or "-1"')
        if key in _SWITCHES and text not in ("true", "false"):
            raise _invalid(where, f'{key} is "true" or "false"; write one of them')
    return metadata


def _not_text(value: Any, what: str, origin: Origin) -> Refusal:
    return _invalid(origin, f"{what} must be text, and YAML reads it as {describe(value)}; quote it")


def _text_map(value: Any, what: str, origin: Origin) -> dict[str, str]:
    if not isinstance(value, dict):
        raise _invalid(origin, f"{what} must be a map, and this is {describe(value)}; write key: value lines")
    entries = {key: "" if item is None else item for key, item in value.items()}
    for key, item in entries.items():
        if not isinstance(item, str):
            raise _not_text(item, f"{what}.{key}", origin.at(key))
    return entries


def _secret(secret: Json, origin: Origin) -> Json:
    """Validate a Secret. An encrypted one stays as it is until it is diffed or applied."""
    for key in sorted(secret.keys() - _SECRET_FIELDS):  # Nothing would mask the values under it.
        # A value with a line break in it can turn into a key.
        name = f'field "{key}"' if get_close_matches(key, [*_SECRET_FIELDS, *_MISPLACED], cutoff=0.7) else "such field"
        message = f"a Secret has no {name}. {suggestion(key, _SECRET_FIELDS - {'sops'})}"
        raise origin.at(key).refusal("unknown-field", message)
    secret |= {key: _text_map(secret[key], key, origin.at(key)) for key in ("data", "stringData") if secret.get(key)}
    return secret if is_encrypted(secret) else checked_values(folded(secret), origin)
