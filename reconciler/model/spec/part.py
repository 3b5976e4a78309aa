"""The base of every part of a document.

pydantic's core validates and dumps them. Its `BaseModel` is not used: importing that, and deriving these classes from
it, would take a fifth of a whole pass.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform, get_type_hints

from pydantic_core import SchemaSerializer, SchemaValidator
from pydantic_core import core_schema as core

from reconciler.model.spec.validators import Schema, schema_of

Check = TypeVar("Check", bound=Callable[[Any], None])
_REQUIRED: Any = object()


class Invalid(ValueError):
    """A check's complaint about one field of its part."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class Field(NamedTuple):
    description: str | None = None
    default: Any = _REQUIRED
    default_factory: Callable[[], Any] | None = None

    @property
    def is_required(self) -> bool:
        return self.default is _REQUIRED and self.default_factory is None


def field(description: str = "", *, default: Any = _REQUIRED, default_factory: Callable[[], Any] | None = None) -> Any:
    return Field(description or None, default, default_factory)


def check(method: Check) -> Check:
    """Marks a method that raises ValueError if the part's fields, each valid alone, do not go together."""
    vars(method)["is_check"] = True
    return method


@cache
def key_of(name: str) -> str:
    """A field's name in YAML: camel case, without the underscore that sets it apart from a keyword."""
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Part:
    """Immutable. `parse` allows no unknown field and no coercion, and the constructor checks nothing."""

    __slots__ = ("__dict__", "__pydantic_extra__", "__pydantic_fields_set__", "__pydantic_private__")
    __pydantic_fields_set__: set[str]

    fields: ClassVar[Mapping[str, Field]] = {}
    never_blank: ClassVar[tuple[str, ...]] = ()
    """Fields that must not be left empty, because reading them as absent could select everything."""

    def __init_subclass__(cls) -> None:
        own = [name for name in cls.__annotations__ if name not in vars(Part)]
        cls.fields = {**cls.fields, **{name: vars(cls).get(name, Field()) for name in own}}
        for name in vars(cls).keys() & own:  # A class attribute of the same name slows every read of a field.
            delattr(cls, name)

    def __init__(self, **given: Any) -> None:
        defaults = ((name, each) for name, each in self.fields.items() if name not in given)
        values = {name: each.default_factory() if each.default_factory else each.default for name, each in defaults}
        self._fill(dict.fromkeys(self.fields) | values | given, set(given))

    def _fill(self, values: dict[str, Any], given: set[str]) -> None:
        for slot, value in zip(Part.__slots__, (values, None, given, None), strict=True):
            object.__setattr__(self, slot, value)

    @classmethod
    def parse(cls, value: Any) -> Self:
        """Raises pydantic's ValidationError, which is a ValueError."""
        part: Self = _validator(cls).validate_python(value)
        return part

    @property
    def given(self) -> set[str]:
        """The fields that were written, even if with their default value."""
        return self.__pydantic_fields_set__

    def dump(self, **options: Any) -> dict[str, Any]:
        """As plain values, with the options of pydantic's `model_dump`."""
        dumped: dict[str, Any] = _serializer(type(self)).to_python(self, warnings=False, **options)
        return dumped

    def replace(self, **changes: Any) -> Self:
        copy = object.__new__(type(self))
        copy._fill({name: getattr(self, name) for name in self.fields} | changes, self.given.union(changes))
        return copy

    def _values(self) -> tuple[Any, ...]:
        return tuple(map(vars(self).__getitem__, self.fields))

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self._values() == other._values())

    def __hash__(self) -> int:
        return hash(self._values())

    def __repr__(self) -> str:
        return f"{type(self).__name__}{dict(zip(self.fields, self._values(), strict=True))}"


def core_schema(kind: type[Part]) -> Schema:
    found: dict[type, Schema] = {}

    def refer(part: type) -> Schema:
        if not issubclass(part, Part):
            return core.is_instance_schema(part)
        if part not in found:
            found[part] = None  # It may contain itself.
            found[part] = _definition(part, refer) | {"ref": part.__name__}
        return core.definition_reference_schema(part.__name__)

    return core.definitions_schema(refer(kind), list(found.values()))


def _definition(kind: type[Part], refer: Callable[[type], Schema]) -> Schema:
    types, fields = (
        {name: each for base in reversed(kind.__mro__[:-1]) for name, each in base.__annotations__.items()},
        {},
    )
    types = get_type_hints(kind, include_extras=True) if str in map(type, types.values()) else types  # That is slow.
    for name, each in kind.fields.items():
        schema, key = schema_of(types[name], refer), key_of(name)
        if each.default_factory:
            schema = core.with_default_schema(schema, default_factory=each.default_factory)
        elif not each.is_required:
            schema = core.with_default_schema(schema, default=each.default)
        described = {"description": each.description}
        fields[name] = core.model_field(schema, validation_alias=key, serialization_alias=key, metadata=described)
    filled = core.no_info_before_validator_function(partial(_omit_empty, kind), core.model_fields_schema(fields))
    schema = core.model_schema(kind, filled, strict=False, config={"extra_fields_behavior": "forbid", "strict": True})
    methods = (method for base in reversed(kind.__mro__) for method in vars(base).values())
    checks = [method for method in methods if hasattr(method, "is_check")]
    return core.no_info_after_validator_function(partial(_checked, checks), schema) if checks else schema


def _omit_empty(kind: type[Part], data: Any) -> Any:
    """As in Kubernetes, `labels:` with nothing under it is the same as no `labels`."""
    if not isinstance(data, dict) or None not in data.values():
        return data
    for key in kind.never_blank:
        if data.get(key, True) is None:
            raise Invalid("nothing is written here; fill it in or remove it", key)
    known = set(map(key_of, kind.fields))
    return {key: value for key, value in data.items() if value is not None or key not in known}


def _checked(checks: list[Callable[[Part], None]], part: Part) -> Part:
    for each in checks:
        each(part)
    return part


_schema = cache(core_schema)
_validator: Callable[[Any], SchemaValidator] = cache(lambda kind: SchemaValidator(_schema(kind)))
_serializer: Callable[[Any], SchemaSerializer] = cache(lambda kind: SchemaSerializer(_schema(kind)))
