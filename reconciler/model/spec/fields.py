"""What every document has, and the field types that documents share."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, Literal

from reconciler.model.k8s.units import duration, written_quantity
from reconciler.model.spec.part import Part, field
from reconciler.model.spec.validators import Validator, after, around, before, instead, limits
from reconciler.model.values import plain

API_VERSION = "reconciler/v1"
EXPRESSION = "${{"
MAX_COUNT = 2**31 - 1

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*"
_LABEL_PART = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


def _text(what: str, pattern: str, longest: int, rule: str) -> Validator:
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        if len(text) > longest:
            raise ValueError(f"{what} has at most {longest} characters, and this has {len(text)}; shorten it")
        if not compiled.fullmatch(_no_expression(text)):
            raise ValueError(f'"{text}" is not {what}; use {rule}, starting and ending with a letter or digit')
        return text

    return after(check)


def _amount(value: Any) -> str:
    if isinstance(value, dict | list) or value is None:
        raise ValueError("a quantity is needed here, like 500m, 2 or 512Mi")
    text = str(plain(value))
    if written_quantity(text) < 0:
        raise ValueError(f"{text} is negative; write 0 or more")
    return text


def _duration(value: Any) -> timedelta:
    return timedelta() if str(value) == "0" else duration(str(value))


# A name is also a label value and a file name, hence the length and the single case.
Name = Annotated[str, _text("a name", _DNS_NAME, 63, "lower-case letters, digits, - and .")]
Namespace = Annotated[str, _text("a namespace", _DNS_LABEL, 63, "lower-case letters, digits and -")]
LabelKey = Annotated[
    str, _text("a key", rf"(?:{_DNS_NAME}/)?{_LABEL_PART}", 317, "an optional domain/ and letters, digits, -, _ and .")
]
LabelValue = Annotated[str, _text("a label value", f"(?:{_LABEL_PART})?", 63, "letters, digits, -, _ and .")]
Labels = dict[LabelKey, LabelValue]
Text = Annotated[str, limits(min_length=1)]
Flag = Annotated[bool, before(plain)]
Count = Annotated[int, limits(ge=0, le=MAX_COUNT), before(plain)]
Positive = Annotated[int, limits(ge=1, le=MAX_COUNT), before(plain)]
Number = Annotated[float, limits(ge=0, le=1e12), before(plain)]
Quantity = Annotated[str, before(_amount, str | float)]
Duration = Annotated[timedelta, instead(_duration, str)]
Resources = dict[LabelKey, Quantity]
Values = dict[Any, Any]


def _or_expression(value: Any, check: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, str) and EXPRESSION in value else check(value)


def _no_expression(text: str) -> str:
    if EXPRESSION in text:
        raise ValueError("an expression cannot stand here; write the value, or use overrides")
    return text


OR_EXPRESSION = around(_or_expression)
"""The field is checked once its expression has been expanded."""
Fixed = Annotated[Text, after(_no_expression)]


def _shared(value: Any, check: Callable[[Any], Any], known: dict[str, Any]) -> Any:
    if (key := repr(value)) not in known:
        if len(known) >= 4096:
            known.clear()
        known[key] = check(value)
    return known.get(key) or check(value)


def shared() -> Validator:
    """A validator that caches its results, so that identical parts of many documents share one validated object."""
    known: dict[str, Any] = {}
    return around(lambda value, check: _shared(value, check, known) if type(value) is dict else check(value))


def is_namespace(text: str) -> bool:
    return len(text) <= 63 and re.fullmatch(_DNS_LABEL, text) is not None


class Metadata(Part):
    name: Name = field("Unique among documents of this kind.")
    labels: Labels = field("What selectors match.", default_factory=dict)
    annotations: dict[LabelKey, str] = field("Notes for people and other tools.", default_factory=dict)


class Document(Part):
    api_version: Literal["reconciler/v1"] = field("The format's version.")
    kind: str
    metadata: Metadata = field("Its name and labels.")

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def labels(self) -> Labels:
        return self.metadata.labels
