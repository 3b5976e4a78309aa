"""`requires`: tests on a cluster's labels and properties and a pool's properties."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Annotated, Any

from reconciler.model.k8s.units import quantity, seconds
from reconciler.model.spec.fields import Flag, Text
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.validators import before, instead, limits
from reconciler.model.values import plain


def shown(value: Any) -> str:
    """A property's value as it was typed."""
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


@lru_cache(maxsize=4096)
def _readings(text: str) -> dict[str, Fraction]:
    found = {}
    for kind, parse in (("quantity", quantity), ("duration", seconds)):
        with suppress(ValueError):
            found[kind] = parse(text)
    return found


def readings(value: Any) -> Mapping[str, Fraction]:
    """A value as a quantity, as a duration, as both (`5m`), or as neither."""
    return _readings(str(plain(value)))


def comparable(value: Any, other: Any) -> tuple[Fraction, Fraction] | None:
    ours, theirs = readings(value), readings(other)
    return next(((ours[kind], theirs[kind]) for kind in ours if kind in theirs), None)


def same(value: Any, other: Any) -> bool:
    """Compares as text, like labels, so 1.30 is not 1.3. But yes equals true, and 1Gi equals 1024Mi."""
    ours, theirs = shown(value), shown(other)
    if ours == theirs:
        return True
    if isinstance(plain(value), bool) or isinstance(plain(other), bool):
        return shown(plain(value)) == shown(plain(other))
    pair = comparable(value, other) if ours[-1:].isalpha() or theirs[-1:].isalpha() else None
    return pair is not None and pair[0] == pair[1]


def _scalar(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise ValueError("text, a number or a boolean is needed here")
    return value


def _bound(value: Any) -> Any:
    if not readings(_scalar(value)):
        raise ValueError(f'"{shown(value):.40}" is no number, quantity or duration; write it like 4, 24Gi or 50ms')
    return value


def _property(value: Any) -> Any:
    return [_scalar(item) for item in value] if isinstance(value, list) else _scalar(value)


def _spelt_out(value: Any) -> Any:
    if value is None or value == {} or value == []:
        raise ValueError("this tests nothing; write a value, a list, or one of all, not, exists, min and max")
    return value if isinstance(value, dict | Test) else {"any": value if isinstance(value, list) else [value]}


_Plain = str | float | bool
Scalar = Annotated[Any, instead(_scalar, _Plain)]
Bound = Annotated[Any, instead(_bound, str | float)]
Properties = dict[Text, Annotated[Any, instead(_property, _Plain | list[_Plain])]]


class Test(Part):
    """Every part that is given must hold. A scalar or a list is short for `any`."""

    any: Annotated[list[Scalar], limits(min_length=1)] | None = field(
        "The value is, or contains, one of these.", default=None
    )
    all: Annotated[list[Scalar], limits(min_length=1)] | None = field(
        "The value contains every one of these.", default=None
    )
    not_: "Written | None" = field("A test that the value must fail.", default=None)
    exists: Flag | None = field("Whether the value must be there at all.", default=None)
    min: Bound = field("The least number, quantity or duration.", default=None)
    max: Bound = field("The greatest number, quantity or duration.", default=None)

    never_blank = ("any", "all", "not", "exists", "min", "max")

    @check
    def _can_hold(self) -> None:
        if self.min is not None and self.max is not None:
            pair = comparable(self.min, self.max)
            if pair is None or pair[0] > pair[1]:
                raise Invalid(f"nothing is both at least {self.min} and at most {self.max}; fix min or max", "min")
        if self.exists is False and (self.any or self.all or (self.min, self.max) != (None, None)):
            raise Invalid("exists: false rules out every other test; remove one of them", "exists")

    @property
    def bounds(self) -> list[Any]:
        own = [bound for bound in (self.min, self.max) if bound is not None]
        return own + (self.not_.bounds if self.not_ else [])

    def passes(self, value: Any) -> bool:
        """None is a missing property, which fails every test but `not` and `exists: false`."""
        items = [] if value is None else value if isinstance(value, list) else [value]

        def has(wanted: Any) -> bool:
            return any(same(item, wanted) for item in items)

        def within(item: Any) -> bool:
            low, high = (comparable(item, item if bound is None else bound) for bound in (self.min, self.max))
            return low is not None and high is not None and low[0] >= low[1] and high[0] <= high[1]

        return (
            self.exists in (None, value is not None)
            and (self.any is None or any(map(has, self.any)))
            and (self.all is None or all(map(has, self.all)))
            and (self.not_ is None or not self.not_.passes(value))
            and ((self.min is None and self.max is None) or any(map(within, items)))
        )

    @cached_property
    def text(self) -> str:
        parts = [
            " or ".join(map(shown, self.any or ())),
            " and ".join(map(shown, self.all or ())),
            f"not ({self.not_.text})" if self.not_ else "",
            "" if self.exists is None else "a value" if self.exists else "no value",
            "" if self.min is None else f"min {self.min}",
            "" if self.max is None else f"max {self.max}",
        ]
        return ", ".join(filter(None, parts))


Written = Annotated[Test, before(_spelt_out, Test | _Plain | list[_Plain])]
Requires = dict[Text, Written]
