"""The base of what is stored. A field's key is its name in camel case, so renaming one changes the state's format."""

from functools import cache
from hashlib import sha256
from typing import Any, Self, dataclass_transform

import msgspec
from msgspec import Struct, StructMeta, field
from msgspec.structs import astuple, fields, replace

from reconciler.model.values import Json


class _KeywordOnly(StructMeta):
    """Subclasses inherit all other options."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return super().__new__(cls, *arguments, kw_only=True, **options)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class _Base(Struct, metaclass=_KeywordOnly, frozen=True):
    pass


class Record(_Base, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """Only `parse` checks types."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        """Raises ValueError if the value is no such record."""
        return msgspec.convert(value, cls, strict=False, dec_hook=_decode_part)

    def dump(self, *, defaults: bool = False) -> Json:
        """As plain values. Fields that equal their defaults are left out, unless `defaults` is set."""
        dumped: Json = _dumped(self, defaults)
        return dumped

    @property
    def json(self) -> bytes:
        """Much faster than `dump`, and may include a few defaults."""
        return _encode(self)

    def replace(self, **changes: Any) -> Self:
        """A changed copy, or `self` if nothing changes."""
        return self if (changed := replace(self, **changes)) == self else changed


def checksum(value: object) -> str:
    """A digest of records and plain values, for caches. It may differ between releases."""
    return sha256(_encode(value)).hexdigest()[:32]


def _encode_part(value: Any) -> Any:
    """Records may hold parts of documents, and text as it was spelled."""
    return str(value) if isinstance(value, str) else value.dump(mode="json", by_alias=True, exclude_defaults=True)


@cache
def decoder(kind: type[Record]) -> "msgspec.json.Decoder[Any]":
    """Reads a record's `json`."""
    return msgspec.json.Decoder(kind, dec_hook=_decode_part)


def _decode_part(kind: Any, value: Any) -> Any:
    return kind.parse(value)


_encode = msgspec.json.Encoder(enc_hook=_encode_part).encode


_PLAIN = (str, int, bool, float, type(None))


def _dumped(value: Any, defaults: bool) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Struct):
        pairs = zip(_keys_and_defaults(type(value)), astuple(value), strict=True)
        return {key: _dumped(item, defaults) for (key, default), item in pairs if defaults or item != default}
    if isinstance(value, dict):
        return {str(key): _dumped(item, defaults) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_dumped(item, defaults) for item in value]
    return msgspec.to_builtins(value, enc_hook=_encode_part)


@cache
def _keys_and_defaults(kind: type[Struct]) -> list[tuple[str, Any]]:
    return [(f.encode_name, f.default_factory() if callable(f.default_factory) else f.default) for f in fields(kind)]
