"""Type annotations as pydantic-core schemas. In `Annotated`, each extra maps a schema to a stricter one."""

from collections.abc import Callable
from functools import reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic_core import core_schema as core

Schema = Any
Refer = Callable[[type], Schema]
"""Gives the schema of a class of our own."""
Validator = Callable[[Schema, Refer], Schema]

UNION_TAGS = ("[scalar]", "[map]")
"""They appear in the path of an error, and name no field."""
_SIMPLE = {str: "str", int: "int", float: "float", bool: "bool", Any: "any"}


def schema_of(annotation: Any, refer: Refer) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return reduce(lambda schema, then: then(schema, refer), arguments[1:], schema_of(arguments[0], refer))
    if origin is Literal:
        return core.literal_schema(list(arguments))
    if origin is None:
        return {"type": _SIMPLE[annotation]} if annotation in _SIMPLE else refer(annotation)
    inner = [schema_of(each, refer) for each in arguments if each is not NoneType]
    if origin in (Union, UnionType):
        schema = inner[0] if len(inner) == 1 else core.union_schema(inner)
        return core.nullable_schema(schema) if NoneType in arguments else schema
    return core.list_schema(*inner) if origin is list else core.dict_schema(*inner)


def limits(**given: Any) -> Validator:
    """pydantic-core's constraints, such as `ge`, `min_length` and `pattern`."""

    def limited(schema: Schema, refer: Refer) -> Schema:
        return schema | ({"schema": limited(schema["schema"], refer)} if "schema" in schema else given)

    return limited


def after(check: Callable[[Any], Any]) -> Validator:
    return lambda schema, _: core.no_info_after_validator_function(check, schema)


def before(convert: Callable[[Any], Any], written: Any = None) -> Validator:
    """`written` is the type that editors should accept, if that is wider."""
    return lambda schema, refer: core.no_info_before_validator_function(
        convert, schema, json_schema_input_schema=written and schema_of(written, refer)
    )


def instead(parse: Callable[[Any], Any], written: Any) -> Validator:
    return lambda _, refer: core.no_info_plain_validator_function(
        parse, json_schema_input_schema=schema_of(written, refer)
    )


def around(check: Callable[[Any, Callable[[Any], Any]], Any]) -> Validator:
    return lambda schema, _: core.no_info_wrap_validator_function(check, schema)


def scalar_or_map(union: Schema, _: Refer) -> Schema:
    """For such a union: a wrong value gets the complaints of the one that was meant, not of both."""
    choices = dict(zip(UNION_TAGS, union["choices"], strict=True))
    return core.tagged_union_schema(choices, lambda value: UNION_TAGS[not isinstance(value, str | int | float)])
