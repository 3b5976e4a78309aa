"""Go's text/template, as far as emcoctl's files and ApplicationSets use it. The rest is refused by name."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from reconciler.documents.scalars import spell
from reconciler.model.tree import MAX_FILE_BYTES

MAX_STEPS = 1_000_000
MAX_DEPTH = 50

_STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
_ACTION = re.compile(rf"\{{\{{(-\s)?\s*(/\*.*?\*/|(?:{_STRING}|[^\"`])*?)(\s-)?\}}\}}", re.DOTALL)
_WORD = re.compile(rf"{_STRING}|:=|[()|,]|(?:[^\s()|,:\"`]|:(?!=))+")
_CONSTANTS = {"true": True, "false": False, "nil": None}


class TemplateError(Exception):
    line = 1


class Missing(Struct, frozen=True):
    """A missing key. Go prints `<no value>` for it, which is never intended, so printing it is an error."""

    name: str

    def __bool__(self) -> bool:
        return False


def text_of(value: Any) -> str:
    if isinstance(value, Missing):
        raise TemplateError(f"nothing gives {value.name} a value")
    if value is None or isinstance(value, dict | list):
        raise TemplateError("null, a list or a map cannot be printed")
    return spell(value)


def _printf(form: str, *values: Any) -> str:
    verbs = [verb for verb in re.findall("%[-+ 0-9.]*(.)", form) if verb != "%"]
    typed = (value if verb in "dfxX" else text_of(value) for verb, value in zip(verbs, values, strict=True))
    return re.sub("(%[-+ 0-9.]*)(.)", lambda found: found[1] + found[2].replace("v", "s"), form) % tuple(typed)


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        value = value.get(key, Missing(str(key))) if isinstance(value, dict) else value[key]
    return value


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "and": lambda *all_: next((each for each in all_ if not each), all_[-1]),
    "or": lambda *all_: next((each for each in all_ if each), all_[-1]),
    "not": lambda value: not value,
    "eq": lambda value, *others: value in others,
    "ne": lambda one, other: one != other,
    "len": len,
    "index": _index,
    "printf": _printf,
}


class _Node(Struct):
    line: int
    text: str
    keyword: str | None = None
    """None for plain text, and empty for an action with no keyword."""
    body: list["_Node"] = field(default_factory=list)
    otherwise: list["_Node"] = field(default_factory=list)


def render(template: str, data: Any, functions: Mapping[str, Callable[..., Any]] = FUNCTIONS) -> tuple[str, list[int]]:
    """The output, and for each of its lines the template's line that it comes from."""
    nodes, rest = _parse(iter(_pieces(template)), 0)
    if rest:
        raise _at(rest.line, TemplateError(f"this {rest.keyword} closes nothing"))
    run = _Run(functions)
    run.nodes(nodes, data, {"$": data})
    return "".join(run.output), run.lines


def _at(line: int, error: TemplateError) -> TemplateError:
    error.line = line
    return error


def _pieces(template: str) -> Iterator[_Node]:
    position, line, is_trimmed = 0, 1, False
    while position <= len(template):
        start = template.find("{{", position)
        text, action = template[position : start if start >= 0 else None], _ACTION.match(template, max(start, position))
        kept = text.lstrip() if is_trimmed else text
        yield _Node(line + text[: len(text) - len(kept)].count("\n"), kept.rstrip() if action and action[1] else kept)
        line += text.count("\n")
        if start < 0:
            return
        if action is None:
            raise _at(line, TemplateError("this {{ is never closed"))
        if not action[2].startswith("/*"):
            keyword = re.match(r"(?:if|else|end|range|with)\b|", action[2])
            assert keyword is not None
            yield _Node(line, action[2][keyword.end() :].strip(), keyword[0])
        position, line, is_trimmed = action.end(), line + action[0].count("\n"), bool(action[3])


def _parse(pieces: Iterator[_Node], depth: int) -> tuple[list[_Node], _Node | None]:
    """Parse up to the next `else` or `end`. Returns the nodes, and that closing action."""
    nodes: list[_Node] = []
    for node in pieces:
        if node.keyword in ("else", "end"):
            return nodes, node
        nodes.append(_block(node, pieces, depth + 1) if node.keyword else node)
    return nodes, None


def _block(node: _Node, pieces: Iterator[_Node], depth: int) -> _Node:
    if depth > MAX_DEPTH:
        raise _at(node.line, TemplateError(f"blocks are nested over {MAX_DEPTH} deep"))
    node.body, closer = _parse(pieces, depth)
    if closer and closer.keyword == "else" and closer.text:
        keyword, _, text = closer.text.partition(" ")
        node.otherwise = [_block(_Node(closer.line, text, keyword), pieces, depth + 1)]
        return node
    if closer and closer.keyword == "else":
        node.otherwise, closer = _parse(pieces, depth)
    if closer is None or closer.keyword != "end":
        raise _at(node.line, TemplateError(f"this {node.keyword} has no end"))
    return node


class _Run(Struct):
    functions: Mapping[str, Callable[..., Any]]
    output: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=lambda: [1])
    size: int = 0
    steps: int = 0

    def nodes(self, nodes: list[_Node], dot: Any, variables: dict[str, Any]) -> None:
        self.steps += 1
        for node in nodes:
            if node.keyword is None:
                self._write(node.text, node.line, step=1)
                continue
            try:
                if (steps := self.steps + 1) > MAX_STEPS or self.size > MAX_FILE_BYTES:
                    raise TemplateError(f"the template takes over {MAX_STEPS:,} steps, or makes too much text")
                self.steps, words = steps, _WORD.findall(node.text)
                names = words[: words.index(":=") : 2] if ":=" in words else []
                value = self._pipeline(words[2 * len(names) :], dot, variables, 0)
                if not (node.keyword or names):
                    self._write(text_of(value), node.line, step=0)
                if node.keyword == "range" and not isinstance(value, dict | list | None):
                    raise TemplateError(f"range needs a list or a map, and {text_of(value):.40} is neither")
            except TemplateError as error:
                raise _at(node.line, error) from None
            self._enter(node, names, value, dot, variables)

    def _enter(self, node: _Node, names: list[str], value: Any, dot: Any, variables: dict[str, Any]) -> None:
        own = dict.fromkeys(names, value)
        if not node.keyword:
            variables |= own
        elif not value:
            self.nodes(node.otherwise, dot, variables | own)
        elif node.keyword == "range":
            for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
                self.nodes(node.body, item, variables | dict(zip(reversed(names), (item, key), strict=False)))
        else:
            self.nodes(node.body, value if node.keyword == "with" else dot, variables | own)

    def _write(self, text: str, line: int, step: int) -> None:
        self.output.append(text)
        self.size += len(text)
        self.lines += (line + step * number for number in range(1, text.count("\n") + 1))

    def _pipeline(self, words: list[str], dot: Any, variables: dict[str, Any], depth: int) -> Any:
        """Evaluate one pipeline, consuming its words from the front of the list."""
        piped: list[Any] = []
        while True:
            function = self.functions.get(words[0]) if words else None
            name, arguments = words.pop(0) if function else "", []
            while words and words[0] not in ("|", ")"):
                arguments.append(self._operand(words, dot, variables, depth))
            try:
                (value,) = [function(*arguments, *piped)] if function else (*arguments, *piped)
            except (TypeError, ValueError, LookupError, AttributeError):
                raise TemplateError(f"{name or 'this'} is not given what it takes") from None
            if not words or words.pop(0) == ")":
                return value
            piped = [value]

    def _operand(self, words: list[str], dot: Any, variables: dict[str, Any], depth: int) -> Any:
        word = words.pop(0)
        if word == "(" and depth < MAX_DEPTH:
            return self._pipeline(words, dot, variables, depth + 1)
        if word[0] == "`" or re.fullmatch(r'-?[0-9]{1,18}|"(?:[^\\]|\\["\\nt])*"', word):
            return word[1:-1] if word[0] == "`" else int(word) if word[0] != '"' else json.loads(word, strict=False)
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        first, *keys = word.split(".")
        if first and first not in variables:
            raise TemplateError(f"{word:.40} is no function or variable that the import knows; write its result")
        value = variables[first] if first else dot
        for key in filter(None, keys):
            value = value.get(key, Missing(word)) if isinstance(value, dict) else Missing(word)
        return value
