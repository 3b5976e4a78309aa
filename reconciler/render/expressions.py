"""`${{ ... }}` in the fields of an intent that say what to render."""

import re
from typing import Any, TypeVar

from reconciler.documents.validate import validate
from reconciler.model.problems import Origin
from reconciler.model.spec.part import Part
from reconciler.model.values import Json

P = TypeVar("P", bound=Part)

_OPEN = "${{"
_EXPRESSION = re.compile(r"\$\$\{\{|\$\{\{(?:(.*?)\}\}|.*)", re.DOTALL)


def expand(value: Any, names: Json, origin: Origin) -> Any:
    """Expand every expression. One that is a whole scalar keeps its type; one inside a string is interpolated."""
    if isinstance(value, dict):
        return {_text(key, names, origin.at(key)): expand(item, names, origin.at(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, names, origin.at(index)) for index, item in enumerate(value)]
    if not isinstance(value, str) or _OPEN not in value:
        return value
    first = _EXPRESSION.match(value)
    if first and first[1] is not None and first.end() == len(value):
        return _evaluate(first[1], names, origin, in_text=False)
    return _text(value, names, origin)


def _text(text: str, names: Json, origin: Origin) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[0] == "$" + _OPEN:
            return _OPEN
        if match[1] is None:
            raise origin.refusal("expression", "this ${{ is never closed; add }}, or write $${{ for the text itself")
        result: str = _evaluate(match[1], names, origin, in_text=True)
        return result

    return _EXPRESSION.sub(replace, text) if _OPEN in text else text


def _evaluate(source: str, names: Json, origin: Origin, *, in_text: bool) -> Any:
    from reconciler.render.jinja import Run, as_data, as_text, compiled, explain  # Many fleets have no expression.

    try:
        with Run():
            result = as_data(compiled(source)(names))
            return as_text(result) if in_text else result
    except Exception as error:  # Whatever the repository's expression raises is a fault of that input.
        raise origin.refusal("expression", f"in {_OPEN} {source.strip():.80} }}}}: {explain(error)}") from None


def expanded(part: P, names: Json, origin: Origin) -> P:
    """The part with its expressions expanded, then validated as if the results had been written literally."""
    written = part.dump(by_alias=True, exclude_defaults=True)
    return validate(type(part), _as_text(written, names, origin), origin) if _OPEN in repr(written) else part


def _as_text(value: Any, names: Json, origin: Origin) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(item, names, origin.at(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item, names, origin.at(index)) for index, item in enumerate(value)]
    if isinstance(value, str) and _OPEN in (value := _text(value, names, origin)):
        raise origin.refusal("expression", f"this gives {_OPEN} again, which cannot stand here")
    return value
