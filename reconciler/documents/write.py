"""Values to YAML that kubectl, other YAML readers and `read` all take to mean the same."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import yaml
from yaml import events

from reconciler.documents.scalars import resolve, spell

_YAML_1_1 = yaml.resolver.Resolver()
_NO_FOLDING = 2**30
_MAP = events.MappingStartEvent(None, None, True, flow_style=False), events.MappingEndEvent()
_LIST = events.SequenceStartEvent(None, None, True, flow_style=False), events.SequenceEndEvent()


def write(*documents: Any) -> str:
    stream: list[events.Event] = [events.StreamStartEvent()]
    for document in documents:
        stream.append(events.DocumentStartEvent(explicit=False))
        _add([document], stream)
        stream.append(events.DocumentEndEvent())
    stream.append(events.StreamEndEvent())
    text: str = yaml.emit(stream, Dumper=yaml.CBaseDumper, allow_unicode=True, width=_NO_FOLDING)
    return text


def _add(values: Iterable[Any], stream: list[events.Event]) -> None:
    for value in values:
        if isinstance(value, str):
            stream.append(_text(str(value)))
        elif isinstance(value, dict | list | tuple):
            start, end = _MAP if isinstance(value, dict) else _LIST
            stream.append(start)
            _add(chain.from_iterable(value.items()) if isinstance(value, dict) else value, stream)
            stream.append(end)
        else:
            stream.append(events.ScalarEvent(None, None, (True, True), spell(value)))


@lru_cache(maxsize=4096)
def _text(text: str) -> events.Event:
    return events.ScalarEvent(None, None, (True, True), text, style=style_of(text))


def style_of(text: str) -> str | None:
    if any(character in text for character in "\x85\u2028\u2029"):
        return '"'  # Only YAML 1.1 readers treat these as line breaks.
    if "\n" in text:
        return "|"
    tag = _YAML_1_1.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    return None if resolve(text) is text and tag == _YAML_1_1.DEFAULT_SCALAR_TAG else '"'
