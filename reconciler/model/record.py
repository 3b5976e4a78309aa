"""The base of stored models. Each field has an explicit alias, so renaming an attribute cannot change the format."""

from functools import cache
from hashlib import sha256
from typing import Any, Self, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict

R = TypeVar("R", bound="Record")

_UNTRACKED: set[str] = set()
"""Shared by records, which never use pydantic's set of explicitly given fields."""


class Record(BaseModel):
    __slots__ = ("known_checksum",)

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, defer_build=True)

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.__dict__ == other.__dict__)

    def __reduce__(self) -> tuple[object, ...]:
        return restored, (type(self), self.__dict__, getattr(self, "known_checksum", None))

    @property
    def checksum(self) -> str:
        """A digest of every field, for caches. It is computed once, and may differ between releases."""
        if (known := getattr(self, "known_checksum", None)) is None:
            _set_checksum(self, known := sha256(orjson.dumps(self, default=vars)).hexdigest()[:32])
        return known

    def replace(self, **changes: Any) -> Self:
        """A changed copy, or `self` if nothing changes. `model_copy` takes three times as long."""
        if changes.items() <= (fields := self.__dict__).items():
            return self
        whole = fields | changes
        assert len(whole) == len(fields), "there is no such field"
        return restored(type(self), whole)

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """Builds a record without validation. Empty defaults are shared, as records are never mutated."""
        whole = (defaults := _defaults(cls)) | fields
        assert len(whole) == len(defaults), "there is no such field"
        return restored(cls, whole)


_set_checksum = vars(Record)["known_checksum"].__set__
_set_fields, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[f"__{name}__"].__set__
    for name in ("dict", "pydantic_fields_set", "pydantic_extra", "pydantic_private")
)


def restored(kind: type[R], fields: dict[str, Any], checksum: str | None = None) -> R:
    """A record that takes these as all its fields, unchecked."""
    record = object.__new__(kind)
    _set_fields(record, fields)
    _set_given(record, _UNTRACKED)
    _set_extra(record, None)
    _set_private(record, None)
    _set_checksum(record, checksum)
    return record


@cache
def _defaults(kind: type[Record]) -> dict[str, Any]:
    return {name: each.get_default(call_default_factory=True) for name, each in kind.model_fields.items()}
