"""The values that a chart generates at random, found by rendering it twice."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from reconciler.documents.read import Parsed
from reconciler.model.k8s.objects import annotation
from reconciler.model.k8s.paths import differing, value_at
from reconciler.model.problems import FieldPath, Origin
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig, digest
from reconciler.render.hooks.helm import HOOK

TOKEN = re.compile(r"-----BEGIN [^-]+-----.*?-----END [^-]+-----|[A-Za-z0-9+/]{40,}=*|[A-Za-z0-9]+", re.DOTALL)
_NAME = ("metadata", "name")
_IDENTITY: tuple[FieldPath, ...] = ((), ("metadata",), _NAME, ("metadata", "namespace"))


def text_at(body: Json, path: FieldPath) -> str | None:
    """The string at a path, base64-decoded if it is in a Secret's `data`."""
    if not isinstance(value := value_at(body, path), str):
        return None
    with suppress(ValueError):
        return base64.b64decode(value, validate=True).decode() if is_encoded(body, path) else value
    return None


def decoded(text: str) -> str | None:
    """The text decoded from base64, or None unless the result is clearly text."""
    with suppress(ValueError):
        inner = base64.b64decode(text, validate=True).decode("ascii")
        return inner if len(inner) > 8 and inner.replace("\n", "").isprintable() else None
    return None


def is_encoded(body: Json, path: FieldPath) -> bool:
    return body.get("kind") == "Secret" and path[:1] == ("data",)


def compared(first: Sequence[Parsed], second: Sequence[Parsed], tokens: set[str], origin: Origin) -> Iterator[Parsed]:
    """The first render, with the fields that differ marked as set once. The random words are added to `tokens`."""
    if len(first) != len(second):
        raise origin.refusal("helm", "the chart's objects differ between renders; set the values that decide them")
    for one, other in zip(first, second, strict=True):
        paths, value = tuple(differing(one.value, other.value)), one.value
        if _NAME in paths and annotation(value, HOOK) and dig(value, "kind") in ("Job", "Pod"):
            value, paths = _with_one_name(value, other.value, one.origin), tuple(p for p in paths if p != _NAME)
        if any(path in _IDENTITY for path in paths):
            raise one.origin.refusal("helm", "this object's name differs between renders; set the value that names it")
        for path in paths:
            texts = (text_at(each.value, path) or "" for each in (one, other))
            ours, theirs = (set(TOKEN.findall(f"{text}\n{decoded(text) or ''}")) for text in texts)
            tokens |= ours - theirs
        yield replace(one, value=value, set_once=paths)


def _with_one_name(body: Json, other: Any, origin: Origin) -> Json:
    """Give a stable name to a hook. Charts randomize the name to make it run again, which hooks do here anyway."""
    words = zip(*(str(each["metadata"]["name"]).split("-") for each in (body, other)), strict=False)
    fixed = "-".join(word for word, same in words if word == same)[:57].strip("-")
    return body | {"metadata": body["metadata"] | {"name": f"{fixed or 'hook'}-{digest(origin.file)[:5]}"}}
