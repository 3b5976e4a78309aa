"""An object's fields against its model's: their names, and the types of their values."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from msgspec import Struct

from reconciler.documents.validate import describe
from reconciler.model.problems import FieldPath, dotted, suggestion
from reconciler.model.values import plain
from reconciler.render.schemas import models


class Violation(NamedTuple):
    code: str
    path: FieldPath
    message: str
    field: str = ""
    """For an unknown field, its qualified name, as in `PodSpec.hostname`."""


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_whole(value: Any) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_bytes(value: Any) -> bool:
    return _is_text(value) or (isinstance(value, list) and all(map(_is_whole, value)))


_SCALARS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "str": ("text", _is_text),
    "datetime": ("a time as text", _is_text),
    "bytes": ("base64 text", _is_bytes),
    "bool": ("true or false", lambda value: isinstance(value, bool)),
    "int": ("a whole number", _is_whole),
    "float": ("a number", _is_number),
    "quantity": ("a quantity", lambda value: _is_text(value) or _is_number(value)),
    "int-or-string": ("a whole number or text", lambda value: _is_text(value) or _is_whole(value)),
}
# The models type a quantity as a string and an int-or-string as an object, so both are recognized by field name.
_QUANTITY = re.compile(
    r"\w+\.(allocatable|allocatedResources|averageValue|capacity|consumedCapacity|default|defaultRequest|divisor|hard"
    r"|limits|max|maxLimitRequestRatio|maximumVolumeSize|min|\w+Multiplier|overhead|perContainer|perPod|podFixed"
    r"|quantity|requests|sizeLimit|step|tolerance|used|validValues)"
    r"|(Counter|DeviceCapacity|MetricTarget|MetricValueStatus)\.value"
)
_INT_OR_STRING = ("maxSurge", "maxUnavailable", "minAvailable", "port", "targetPort")
_FREE_FORM = ("object", "V1JSONSchemaProps")


def findings(body: Any, model: str) -> list[Violation]:
    _check(body, _type(model, ""), (), found := list[Violation]())
    return found


class _Type(Struct, frozen=True):
    form: str
    """A scalar's name, or any, list, map or model."""
    inner: str = ""
    """The type of the items, or the model's name."""
    field: str = ""
    passes: type | None = None
    """A value of exactly this Python type is valid with no further check."""


@cache
def _type(written: str, field: str) -> _Type:
    if written == "object" and field.partition(".")[2] in _INT_OR_STRING:
        return _Type("int-or-string", passes=int)
    if written == "str" and _QUANTITY.fullmatch(field):
        return _Type("quantity", passes=str)
    if written in _SCALARS:
        return _Type(written, passes={"str": str, "int": int, "bool": bool}.get(written))
    if written.startswith("List["):
        return _Type("list", written.removeprefix("List[")[:-1], field)
    if written.startswith("Dict["):
        return _Type("map", written.removeprefix("Dict[str, ")[:-1], field)
    return _Type("any" if written in _FREE_FORM else "model", written)


@cache
def _fields(model: str) -> dict[str, _Type]:
    return {key: _type(each, f"{models.unversioned(model)}.{key}") for key, each in models.fields(model).items()}


def _check(value: Any, expected: _Type, path: FieldPath, found: list[Violation]) -> None:
    form, inner = expected.form, expected.inner
    if form == "model" and isinstance(value, dict):
        known = _fields(inner)
        for key, item in value.items():
            if (each := known.get(key)) is None:
                # A missing space, as in `password:hunter2`, makes a value part of a key.
                name = re.sub(r"[^-\w./$].*", "...", str(key), flags=re.DOTALL)[:80]
                message = f'{dotted(path) or "it"} has no field "{name}". {suggestion(name, known)}'
                found.append(Violation("unknown-field", (*path, key), message, f"{models.unversioned(inner)}.{key}"))
            elif type(item) is not each.passes:
                _check(item, each, (*path, key), found)
    elif (form == "list" and isinstance(value, list)) or (form == "map" and isinstance(value, dict)):
        each = _type(inner, expected.field)
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            if type(item) is not each.passes:
                _check(item, each, (*path, key), found)
    elif value is None or form == "any":
        return
    elif form in _SCALARS:
        wanted, fits = _SCALARS[form]
        found += [] if fits(plain(value)) else [_mistyped(value, wanted, path)]
    else:
        found.append(_mistyped(value, "a list" if form == "list" else "a map", path))


def _mistyped(value: Any, wanted: str, path: FieldPath) -> Violation:
    found, way_out = describe(value), f"write {wanted}"
    if wanted == "text" and found in ("a number", "a boolean"):
        way_out = "quote it"
    elif _is_text(value) and re.fullmatch("-?[0-9]+" if "number" in wanted else "true|false", value):
        way_out = "leave out the quotes" if wanted.endswith(("number", "false")) else way_out
    return Violation("invalid-value", path, f"{dotted(path)} must be {wanted}, and is {found}; {way_out}")
