"""Free-form data: the values of templates and the bodies of Kubernetes objects."""

import hashlib
from collections.abc import Mapping
from typing import Any, Self

import orjson

Json = dict[str, Any]


class Spelled:
    """A scalar whose text says more than its value, such as `1.30` or `NO`.

    As a value it is `value`. Where a string is expected, it is the text as typed.
    """

    text: str
    value: Any

    @classmethod
    def of(cls, text: str, value: Any) -> Self:
        self = cls(text if issubclass(cls, str) else value)  # type: ignore[call-arg]
        self.text, self.value = text, value
        return self

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Spelled({self.text!r})"


class SpelledInt(Spelled, int):
    """Booleans too, as `bool` cannot be subclassed."""


class SpelledFloat(Spelled, float):
    pass


class SpelledKey(Spelled, str):
    """A key such as `on`, which kubectl reads as "true"."""


def plain(value: Any) -> Any:
    """A deep copy that holds what kubectl would have read."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Spelled) else value


def unexpandable(value: Any) -> Any:
    """A copy with `${{` escaped, so that expanding expressions gives back the original."""
    if isinstance(value, dict):
        return {unexpandable(key): unexpandable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unexpandable(item) for item in value]
    return value.replace("${{", "$${{") if isinstance(value, str) else value


def merge(base: Mapping[str, Any], patch: Mapping[str, Any]) -> Json:
    """Maps merge, lists replace, null deletes."""
    merged = dict(base)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            below = merged.get(key)
            merged[key] = merge(below if isinstance(below, dict) else {}, value)
        else:
            merged[key] = value
    return merged


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def maps_in(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def digest(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, default=plain, option=_CANONICAL)).hexdigest()[:32]


_CANONICAL = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]
