"""YAML to the plain values that kubectl would read.

Values are built from libyaml's events and not by a PyYAML loader. That is several times faster, needs
no recursion, and lets us refuse a file as soon as it passes a limit.
"""

import base64
import math
from collections.abc import Callable, Iterable
from sys import intern
from typing import Any

import yaml
from msgspec import Struct
from yaml import events

from reconciler.documents.lines import line, parse
from reconciler.documents.scalars import NUMBER_STARTS, WORDS, resolve, spell
from reconciler.model.problems import Problem, Refusal
from reconciler.model.values import SpelledFloat, SpelledInt, SpelledKey

MAX_DEPTH = 200
MAX_ALIAS_BYTES = 16 * 2**20

_NODE_BYTES = 16  # What a node costs beyond its text, so that empty ones count too.
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_NOT_SURELY_TEXT = f"{NUMBER_STARTS}<"
_NO_KEY = object()
_MERGE = object()
TOO_DEEP = f"this is nested over {MAX_DEPTH} levels deep; flatten it"
_SYNTAX_HINTS = {
    "cannot start any token": "Indent with spaces, not tabs, and quote text that starts with @, % or `.",
    "tab character": "Indent with spaces, not tabs.",
    "mapping values are not allowed": 'Check the indentation, and quote text that holds ": ".',
    "expected ',' or": "Close the bracket, and quote text that holds a comma or a brace.",
    "alphabetic or numeric": "Quote text that starts with * or &.",
    "unknown escape": "Put text that holds a backslash in single quotes.",
    "expected ':'": 'Write "key: value", with a space after the colon, and resolve any merge conflict.',
}


class Malformed(Exception):
    def __init__(self, code: str, message: str) -> None:
        self.code, self.message = code, message


def read_yaml(
    data: bytes | str,
    file: str,
    *,
    spelled: bool = False,
    quoted: Callable[[str], Any] = str,
    last_wins: bool = False,
    merges: bool = True,
) -> list[Any]:
    """Every document's value. `quoted` wraps each scalar that is text whatever it looks like.

    Without `merges`, `<<` is a key like any other.
    """
    builder = _Builder(spelled, quoted, merges)
    try:
        builder.build(parse(data))
    except yaml.MarkedYAMLError as error:
        builder.problems.append(_syntax_problem(error, data))
    except yaml.reader.ReaderError as error:
        raw = data.encode() if isinstance(data, str) else data
        message = f"{error.reason}; save the file as UTF-8 text"
        builder.problems.append(Problem("encoding", message, line=raw.count(b"\n", 0, error.position) + 1))
    if problems := [problem for problem in builder.problems if not (last_wins and problem.code == "duplicate-key")]:
        raise Refusal(*(Problem(p.code, p.message, file=file, line=p.line) for p in problems))
    return builder.documents


def _syntax_problem(error: yaml.MarkedYAMLError, data: bytes | str) -> Problem:
    # The offending text is left out on purpose: it may be a Secret's value.
    cause = error.problem or ""
    if "nesting depth" in cause:  # libyaml reads ahead, and can meet its own limit before we meet ours.
        return Problem("too-deep", TOO_DEEP, line=error.problem_mark.line + 1 if error.problem_mark else None)
    hint = next((hint for sign, hint in _SYNTAX_HINTS.items() if sign in cause), "Check the indentation and quotes.")
    mark = error.context_mark if "expected ':'" in cause else error.problem_mark
    lines = (data if isinstance(data, str) else data.decode(errors="replace")).split("\n")
    if mark and any("\xa0" in text for text in lines[max(mark.line - 1, 0) : mark.line + 1]):
        hint = "This line or the one above has a no-break space, as copied from a web page; type it again."
    begun = error.context_mark
    context = f" {error.context} from line {begun.line + 1}" if begun and mark and begun.line != mark.line else ""
    return Problem("syntax", f"not valid YAML: {cause}{context}. {hint}", line=mark.line + 1 if mark else None)


class _Open(Struct):
    """A list or map that has begun and not ended."""

    value: Any
    anchor: str | None
    size_before: int
    key: Any = _NO_KEY
    height: int = 1
    merged: list[Any] | None = None


class _Builder:
    def __init__(self, spelled: bool, quoted: Callable[[str], Any], merges: bool) -> None:
        self.documents: list[Any] = []
        self.problems: list[Problem] = []
        self._spelled, self._quoted, self._merges = spelled, quoted, merges
        self._open = [_Open(self.documents, None, 0)]
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._aliased = 0

    def build(self, stream: Iterable[Any]) -> None:
        """The hottest loop of a pass, so plain strings, which are most of a file, are handled inline."""
        stack, scalar, opens_map, closes_map = (
            self._open,
            events.ScalarEvent,
            events.MappingStartEvent,
            events.MappingEndEvent,
        )
        parent = stack[-1]
        try:
            for event in stream:
                if (kind := type(event)) is scalar:
                    text = event.value
                    is_bare = not (event.style or event.tag or event.anchor or text in WORDS)
                    if is_bare and text[0] not in _NOT_SURELY_TEXT and type(parent.value) is dict:
                        if (key := parent.key) is _NO_KEY and text not in parent.value:
                            parent.key = intern(text)
                        elif type(key) is str:
                            parent.value[key], parent.key = intern(text) if len(text) < 20 else text, _NO_KEY
                        else:
                            self._add(text, event)
                        self._size += len(text) + _NODE_BYTES
                    else:
                        self._take_scalar(event)
                elif kind is opens_map or kind is events.SequenceStartEvent:
                    if len(stack) > MAX_DEPTH:
                        raise Malformed("too-deep", TOO_DEEP)
                    if event.tag and event.tag not in ("!", f"{_TAG}map", f"{_TAG}seq"):
                        raise _unknown_tag()
                    stack.append(parent := _Open({} if kind is opens_map else [], event.anchor, self._size))
                    self._size += _NODE_BYTES
                elif kind is closes_map or kind is events.SequenceEndEvent:
                    self._close(event)
                    parent = stack[-1]
                elif kind is events.AliasEvent:
                    self._alias(event)
        except Malformed as error:
            self.problems.append(Problem(error.code, error.message, line=line(event)))

    def _take_scalar(self, event: Any) -> None:
        size = len(event.value) + _NODE_BYTES
        self._size += size
        value = self._scalar(event)
        if event.anchor:
            self._anchors[event.anchor] = (value, size, 0)
        self._add(value, event)

    def _scalar(self, event: Any) -> Any:
        text = event.value
        if event.tag and event.tag != f"{_TAG}merge":
            return self._tagged(event.tag.removeprefix(_TAG), text)
        if event.style:
            return self._quoted(text)
        value = resolve(text)
        if value is text:
            return _MERGE if text == "<<" and self._merges and self._wants_key() else text
        if isinstance(value, float) and not math.isfinite(value):
            raise Malformed("invalid-value", f"Kubernetes has no number {text}; quote it if it is text")
        if self._spelled and value is not None and spell(value) != text:
            return (SpelledFloat if isinstance(value, float) else SpelledInt).of(text, value)
        return value

    def _tagged(self, tag: str, text: str) -> Any:
        if tag in ("str", "!", "timestamp"):
            return self._quoted(text)
        if tag == "binary":
            try:
                return base64.b64decode(text).decode()
            except ValueError:
                raise Malformed("invalid-value", "this !!binary is not base64 of text; remove the tag") from None
        if tag not in _TAGGED_TYPES:
            raise _unknown_tag()
        value = resolve(text)
        if type(value) not in _TAGGED_TYPES[tag] or (isinstance(value, float) and not math.isfinite(value)):
            raise Malformed("invalid-value", f"the value is no !!{tag}; remove the tag")
        return value

    def _wants_key(self) -> bool:
        return self._open[-1].key is _NO_KEY and type(self._open[-1].value) is dict

    def _alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise Malformed("syntax", "this *alias has no &anchor completed above it; quote it if it is text")
        value, size, height = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIAS_BYTES:
            raise Malformed("too-large", f"aliases expand to over {MAX_ALIAS_BYTES >> 20} MiB; use fewer")
        if len(self._open) + height - 1 > MAX_DEPTH:
            raise Malformed("too-deep", TOO_DEEP)
        self._add(value, event, height)

    def _close(self, event: Any) -> None:
        done = self._open.pop()
        for other in done.merged or ():
            for key, value in other.items():
                done.value.setdefault(key, value)
        if done.anchor:
            self._anchors[done.anchor] = (done.value, self._size - done.size_before, done.height)
        self._add(done.value, event, done.height)

    def _add(self, value: Any, event: Any, height: int = 0) -> None:
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            parent.key = key = value if value is _MERGE or isinstance(value, str) else _key(value)
            if key in parent.value:
                message = f'the key "{key:.80}" is given twice; remove one, or put --- between documents'
                self.problems.append(Problem("duplicate-key", message, line=line(event)))
        elif parent.key is _MERGE:
            maps = value if isinstance(value, list) else [value]
            if not all(isinstance(other, dict) for other in maps):
                raise Malformed("syntax", "<< merges a map or a list of maps; quote it if it is an ordinary key")
            parent.merged = (parent.merged or []) + maps
            parent.key = _NO_KEY
        else:
            parent.value[parent.key] = value
            parent.key = _NO_KEY


def _key(value: Any) -> str:
    if isinstance(value, SpelledInt | SpelledFloat):
        return SpelledKey.of(value.text, spell(value.value))
    if value is None:
        raise Malformed("syntax", "a key cannot be null; quote it")
    if isinstance(value, dict | list):
        raise Malformed("syntax", "a key cannot be a list or a map; quote text that starts with {{ or [")
    return spell(value)


def _unknown_tag() -> Malformed:
    return Malformed("syntax", "Kubernetes does not know this !tag; quote text that starts with !")
