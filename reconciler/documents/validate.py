"""Values to models, with pydantic's complaints put in the author's terms."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic_core import ErrorDetails, ValidationError

from reconciler.documents.scalars import resolve, spell
from reconciler.model.problems import FieldPath, Origin, Problem, Refusal, dotted, suggestion
from reconciler.model.spec.part import Invalid, Part, key_of
from reconciler.model.spec.validators import UNION_TAGS
from reconciler.model.values import plain

Model = TypeVar("Model", bound=Part)

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
}


def validate(model: type[Model], value: Any, origin: Origin) -> Model:
    try:
        return model.parse(value)
    except ValidationError as error:
        details = error.errors(include_url=False)
    # A misspelt field is one mistake, not also a missing field.
    misspelt = {d["loc"][:-1]: _unknown(model, d["loc"]) for d in details if d["type"] == "extra_forbidden"}
    raise Refusal(
        *(
            _problem(model, detail, origin)
            for detail in details
            if detail["type"] != "missing" or f'"{detail["loc"][-1]}"?' not in misspelt.get(detail["loc"][:-1], "")
        )
    )


def describe(value: Any) -> str:
    """A value's type in words. The value itself may be a secret."""
    value = plain(value)
    if isinstance(value, bool):
        return "a boolean"
    kinds = {str: "text", int: "a number", float: "a number", list: "a list", dict: "a map"}
    return kinds.get(type(value), "nothing")


def _problem(model: type[Part], detail: ErrorDetails, origin: Origin) -> Problem:
    path: FieldPath = tuple(step for step in detail["loc"] if step not in ("[key]", *UNION_TAGS))
    kind, found = detail["type"], detail["input"]
    code = "invalid-value"
    if kind == "extra_forbidden":
        code, message = "unknown-field", _unknown(model, path)
    elif kind == "missing":
        code, message = "missing-field", "this field is required; add it"
    elif kind == "value_error":
        cause = detail["ctx"]["error"]
        path += cause.path if isinstance(cause, Invalid) else ()
        message = str(cause)
    elif kind == "string_type" and isinstance(found, int | float):
        message = f'YAML reads {spell(found)} as {describe(found)}, and text is needed; quote it: "{spell(found)}"'
    elif kind in _EXPECTED:
        is_quoted = isinstance(found, str) and kind[:3] in ("int", "flo", "boo") and resolve(found) is not found
        what = "a fraction" if kind == "int_type" and isinstance(found, float) and found % 1 else describe(found)
        message = f"expected {_EXPECTED[kind]}, found {what}{'; remove any quotes' * is_quoted}"
    elif kind == "too_short":
        message = "this is empty; fill it in or remove it"
    else:
        message = detail["msg"].replace("Input should", "this must").replace("String should", "this must")
    return origin.at(*path).problem(code, f"{dotted(path)}: {message}" if path else message)


def _unknown(model: type[Part], path: FieldPath) -> str:
    for step in path[:-1]:
        types = {key_of(name): each for name, each in get_type_hints(model).items()}
        model = next(_models_in(types.get(str(step))), model)
    return f"unknown field. {suggestion(str(path[-1]), list(map(key_of, model.fields)))}"


def _models_in(annotation: Any) -> Iterator[type[Part]]:
    if isinstance(annotation, type) and issubclass(annotation, Part):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
