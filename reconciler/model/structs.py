"""Helpers for msgspec's Structs, which stand in for dataclasses: they are far cheaper to define and to make."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # mypy checks the fields' names and types only for this one.
    from dataclasses import replace  # noqa: TID251
else:
    from msgspec.structs import replace

__all__ = ["equal_but_for", "replace"]


def equal_but_for(*ignored: str) -> Callable[[Any, Any], bool]:
    """An `__eq__` that ignores these fields."""

    @cache
    def compared(kind: Any) -> Any:
        return attrgetter(*(name for name in kind.__struct_fields__ if name not in ignored))

    def equals(one: Any, other: Any) -> bool:
        return one is other or (type(other) is type(one) and (key := compared(one.__class__))(one) == key(other))

    return equals
