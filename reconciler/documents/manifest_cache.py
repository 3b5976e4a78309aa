"""Caches manifests and intents as JSON by the digest of their YAML, which is far slower to parse.

No file is kept that has a Secret, nor an intent with free-form fields, whose values may go into one.
"""

import marshal
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from typing import Any

import orjson

from reconciler.documents.cache import Cached

MAX_BYTES = 32 * 2**20
INTENT = b"intent"
FREE_FORM = ("values", "manifests", "patches")
_FREE_FORM = re.compile('"(?:{})":'.format("|".join(FREE_FORM)).encode())


class _Manifests:
    def __init__(self, place: str) -> None:
        self._place, self.has_grown = place, False

    @cached_property
    def entries(self) -> dict[bytes, bytes]:
        """The entries, least recently used first."""
        return marshal.loads(data) if (data := Cached.latest("manifests", self._place).read()) else {}

    def save(self) -> None:
        latest = list(reversed(self.entries.items()))
        sizes = accumulate(len(as_json) for _, as_json in latest)
        kept = [entry for entry, size in zip(latest, sizes, strict=True) if size <= MAX_BYTES]
        Cached.latest("manifests", self._place).write(marshal.dumps(dict(reversed(kept))))


_current: ContextVar[_Manifests | None] = ContextVar("manifests", default=None)


@contextmanager
def keeping_manifests(place: str) -> Iterator[None]:
    """Use the cache inside this block. `place` identifies the fleet."""
    token = _current.set(manifests := _Manifests(place))
    try:
        yield
    finally:
        _current.reset(token)
    if manifests.has_grown:
        manifests.save()


def is_kept(text: bytes, variant: bytes = b"") -> bool:
    entries = manifests.entries if (manifests := _current.get()) else {}
    return bool(entries) and sha256(text).digest() + variant in entries


def forget(text: bytes, variant: bytes) -> None:
    if manifests := _current.get():
        manifests.entries.pop(sha256(text).digest() + variant, None)


def kept_or(text: bytes, parse: Callable[[], list[Any]], variant: bytes = b"") -> list[Any]:
    """The cached values, or else `parse()`. `variant` keeps a non-default way of parsing under its own key."""
    if (manifests := _current.get()) is None:
        return parse()
    if known := manifests.entries.pop(key := sha256(text).digest() + variant, None):
        manifests.entries[key] = known
        return list(orjson.loads(known))
    values = parse()
    with suppress(orjson.JSONEncodeError):
        as_json = orjson.dumps(values, option=orjson.OPT_PASSTHROUGH_SUBCLASS)  # JSON would lose a scalar's spelling.
        is_free_form = variant == INTENT and _FREE_FORM.search(as_json)
        if not (is_free_form or b'Secret"' in as_json or b"SecretList" in as_json):
            # Copied, because orjson over-allocates its output.
            manifests.entries[key], manifests.has_grown = bytes(memoryview(as_json)), True
    return values
