"""Jinja, made safe to run on a repository's templates.

Two things are added to Jinja's own sandbox. Work is bounded, so a template cannot hang a pass. And
what `{{ ... }}` prints never enters the YAML: a placeholder does, and the value takes its place after
parsing. So no value can add to or break the YAML around it, and none needs quoting.
"""

import base64
import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from typing import Any, Self

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer
from msgspec import Struct, field

from reconciler.documents.scalars import spell
from reconciler.model.tree import MAX_FILE_BYTES
from reconciler.model.values import Spelled, plain
from reconciler.render.jinja_limits import GROWING, largest_result, weight
from reconciler.render.sources.source import Watched

MAX_STEPS = 1_000_000
MAX_CPU_SECONDS = 20
"""A step limit is not enough: one step can be slow, such as searching a long list."""
_MAX_BITS = 1024

# Unguessable, so that no text in a repository can pass for a placeholder.
_MARK = f"rv{secrets.token_hex(8)}x"
PLACEHOLDER = re.compile(rf"{_MARK}(\d+)x")


class Run(Struct, dict=True):
    """One rendering: the values that it printed, and the work that it has done."""

    printed: list[Any] = field(default_factory=list)
    steps: int = 0
    size: int = 0
    began: float = field(default_factory=time.thread_time)

    def __enter__(self) -> Self:
        self._token = _run.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _run.reset(self._token)

    def spend(self, size: int = 0) -> None:
        self.steps += 1
        self.size += size
        if self.steps > MAX_STEPS:
            raise SecurityError(f"the template takes over {MAX_STEPS:,} steps; simplify its loops")
        if self.steps % 64 == 0 and time.thread_time() - self.began > MAX_CPU_SECONDS:
            raise SecurityError(f"the template takes over {MAX_CPU_SECONDS} seconds; simplify its loops")
        if self.size > MAX_FILE_BYTES:
            raise SecurityError(f"the template builds over {MAX_FILE_BYTES >> 20} MiB of text; make it smaller")

    def afford(self, size: int) -> None:
        """Raise if building this much more text would exceed the size limit."""
        if self.size + size > MAX_FILE_BYTES:
            self.spend(size)


_run: ContextVar[Run] = ContextVar("run")


class Output(str):
    """Something printed. Filters and comparisons see its text; `marked` has placeholders for the values."""

    marked: str

    @classmethod
    def of(cls, text: str, marked: str) -> "Output":
        output = cls(text)
        output.marked = marked
        return output

    def __str__(self) -> str:
        return self


def join(pieces: Iterable[str]) -> Output:
    run, kept = _run.get(), []
    for piece in pieces:
        run.spend(len(piece))
        kept.append(piece)
    return Output.of("".join(kept), "".join(piece.marked if type(piece) is Output else piece for piece in kept))


def as_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        raise TypeError("a list or a map cannot stand inside text; print it alone, or use the join or tojson filter")
    if value is None:
        raise TypeError("null cannot stand inside text; give it a value, or use the default filter")
    return str(value) if isinstance(value, Spelled | str) else spell(value)


def as_data(value: Any) -> Any:
    """The result of an expression, checked to be something that JSON can hold."""
    _run.get().spend(len(value) if isinstance(value, str) else 0)
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Spelled) or value is None:
        return value
    if isinstance(value, str):
        return value.encode().decode()  # A plain str, and never half of a surrogate pair.
    if isinstance(value, int | float):
        if not -(2**63) <= value < (2**64 if isinstance(value, int) else float("inf")):
            raise TypeError("this number is too large for Kubernetes; make it text with the string filter")
        return value
    if isinstance(value, Mapping):
        return {as_data(as_text(key)): as_data(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [as_data(item) for item in value]
    raise TypeError("this is a function, not a value; call it, or check the name's spelling")


@jinja2.pass_context  # Otherwise Jinja would print constants while it compiles.
def _print(_context: Any, value: Any) -> Output:
    if isinstance(value, Output):  # A macro's or a block's YAML, whose values are already placeholders.
        return value
    printed = _run.get().printed
    printed.append(value := as_data(value))
    text = "" if value is None else _to_json(value) if isinstance(value, dict | list) else as_text(value)
    return Output.of(text, f"{_MARK}{len(printed) - 1}x")


def _to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(as_data(value)), indent=indent and min(indent, 8), sort_keys=True, ensure_ascii=False)


def _indent(text: Any, width: int = 4, first: bool = False, blank: bool = False) -> str:
    def indented(lines: str) -> str:
        _run.get().spend(width * (lines.count("\n") + 1))
        return jinja2.filters.do_indent(lines, width, first, blank)

    return Output.of(indented(text[:]), indented(text.marked)) if isinstance(text, Output) else indented(as_text(text))


def _round(value: Any, precision: int = 0, method: Any = "common") -> float:
    if abs(precision) > _MAX_BITS:
        raise SecurityError("this number is too large")
    return jinja2.filters.do_round(value, precision, method)


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    run = _run.get()
    for item in items:
        run.spend()
        yield item


def _joined(*parts: Any) -> str:
    text = "".join(as_text(as_data(part)) for part in parts)
    _run.get().spend(len(text))
    return text


_FILTERS: dict[str, Callable[..., Any]] = {
    "b64encode": lambda value: base64.b64encode(as_text(as_data(value)).encode()).decode(),
    "indent": _indent,
    "round": _round,
    "sha256": lambda value: hashlib.sha256(as_text(as_data(value)).encode()).hexdigest(),
    "string": lambda value: as_text(as_data(value)),
    "tojson": _to_json,
    "_counted": _counted,
    "_joined": _joined,
}
# These filters pass their input through and build no text, so they need no size check.
_PASSING_FILTERS = frozenset({
    "attr", "count", "d", "default", "first", "items", "last", "length", "map", "reject", "rejectattr", "select",
    "selectattr", "_counted",
})  # fmt: skip
# Not deterministic, or able to fill memory in one step.
_UNSAFE_FILTERS = ("random", "center", "batch", "slice")
_UNSAFE_METHODS = frozenset({"center", "ljust", "rjust", "zfill", "expandtabs", "to_bytes"})


def _checked(name: str, function: Callable[..., Any], *owner: Any) -> Callable[..., Any]:
    """Wrap a filter, or a method of `owner`, so that it raises before it builds too much text."""
    passed = 0 if owner else int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        given = [list(_counted(each)) if isinstance(each, Iterator) else each for each in arguments]
        # By keyword, the text to replace may come after its replacement.
        rest = (named[key] for key in sorted(named, key=lambda key: key != "old"))
        _run.get().afford(largest_result(name, (*owner, *given[passed:], *rest), is_method=bool(owner)))
        return function(*given, **named)

    return checked


class _Rewrite(NodeTransformer):
    """Routes every loop, `~` and filter block through the checks above."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "_counted", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return nodes.Filter(node.nodes[0], "_joined", node.nodes[1:], [], None, None, lineno=node.lineno)

    def visit_FilterBlock(self, node: nodes.FilterBlock) -> list[nodes.Node]:
        self.generic_visit(node)
        return [
            nodes.AssignBlock(nodes.Name("_filtered", "store"), node.filter, node.body).set_lineno(node.lineno),
            nodes.Output([nodes.Name("_filtered", "load")]).set_lineno(node.lineno),
        ]


class _Context(jinja2.runtime.Context):
    def resolve_or_missing(self, key: str) -> Any:
        found = super().resolve_or_missing(key)
        if isinstance(found, Watched):
            found.was_read = True
            return found.value()
        return found


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "%", "//"})
    context_class = _Context
    concat = staticmethod(join)

    def __init__(self, loader: jinja2.BaseLoader | None = None) -> None:
        super().__init__(
            loader=loader,
            undefined=jinja2.StrictUndefined,
            finalize=_print,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            optimized=False,
        )
        self.filters = {name: f for name, f in self.filters.items() if name not in _UNSAFE_FILTERS} | _FILTERS
        self.filters |= {name: _checked(name, f) for name, f in self.filters.items() if name not in _PASSING_FILTERS}
        del self.globals["lipsum"]

    def _generate(self, source: nodes.Template, *args: Any, **kwargs: Any) -> str:
        return super()._generate(_Rewrite().visit(source).set_environment(self), *args, **kwargs)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Keys come first, or `cluster.values` would be the method of that name.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return self._limited(obj, attribute, super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self._limited(obj, argument, super().getitem(obj, argument))

    def _limited(self, obj: Any, name: Any, found: Any) -> Any:
        return _checked(name, found, obj) if isinstance(obj, str | bytes) and name in list(GROWING) else found

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _UNSAFE_METHODS and super().is_safe_attribute(obj, attr, value)

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(context, function, *args, **kwargs)
        _run.get().spend(len(result) if isinstance(result, str | range) else 0)
        return result

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str | bytes):
            _run.get().spend(largest_result("format", (left, right)))
            return super().call_binop(context, operator, left, right)
        sizes = [
            weight(side) if operator == "*" else len(side)
            for side in (left, right)
            if isinstance(side, str | bytes | list | tuple)
        ]
        numbers = [side for side in (left, right) if isinstance(side, int)]
        if operator != "+" and len(numbers) == 2:
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MAX_BITS:
                raise SecurityError("this number is too large")
        _run.get().spend(sum(sizes) * (max(numbers[0], 0) if operator == "*" and numbers else 1))
        return super().call_binop(context, operator, left, right)


def explain(error: Exception) -> str:
    """What a failed template or expression did wrong, in its author's terms."""
    if isinstance(error, RecursionError):
        return "the template calls itself without end"
    if isinstance(error, jinja2.TemplateNotFound):
        return f'there is no file "{error.name}" to include'
    message = (error.message if isinstance(error, jinja2.TemplateError) else None) or str(error)
    if isinstance(error, jinja2.UndefinedError):
        if need := re.match(r"'[\w.]+\.Dependencies object' has no attribute (.*)", message):
            return f"{need[1]} is not in dependsOn; add it. A name with a dash is written dependencies['a-b']"
        name = re.sub(r"^'(?:dict|[\w.]+\.IntentNames) object' has no attribute (.*)", r"\1 is undefined", message)
        return f"{name}; give it a value, or use the default filter"
    return message


_shared = cache(Sandbox)


@lru_cache(maxsize=4096)
def compiled(expression: str) -> Callable[[dict[str, Any]], Any]:
    return _shared().compile_expression(expression, undefined_to_none=False)
