"""Changes as blocks of diff lines. What changes alike on several clusters is one block."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from reconciler.documents.write import write
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.problems import listing
from reconciler.model.results.result import Change, FieldChange, Verb

SIGNS: dict[Verb, str] = {"create": "+", "update": "~", "replace": "±", "delete": "-"}

_ONE_LINE = 80
"""Values stand beside their path if all three are no longer than this."""
_WIDEST = 400
_CONTEXT = 2
_MOST_COMPARED = 5000
_inline = json.JSONEncoder(ensure_ascii=False).encode


class Line(NamedTuple):
    sign: str
    depth: int
    text: str
    note: str = ""


@dataclass(frozen=True)
class Block:
    intent: str
    clusters: tuple[str, ...]
    lines: tuple[Line, ...]
    note: str = ""
    """What holds for every object in it."""


class _Head(NamedTuple):
    id: ObjectId
    action: Verb


def blocks(changes: Iterable[Change], *, mark_unchecked: bool) -> list[Block]:
    """Fields are grouped one by one, so a value that differs by cluster does not split what is shared."""
    clusters: dict[tuple[str, _Head, str], list[str]] = defaultdict(list)
    fields: dict[str, FieldChange | None] = {}
    notes: dict[tuple[str, _Head, str], list[str]] = {}
    for change in sorted(changes, key=lambda change: (change.intent, change.cluster)):
        head = _Head(change.id, change.action)
        notes[change.intent, head, change.cluster] = _notes(change, mark_unchecked)
        for field in change.fields or (None,):
            fields[key := repr(field)] = field
            clusters[change.intent, head, key].append(change.cluster)
    grouped: dict[tuple[str, tuple[str, ...]], dict[_Head, list[FieldChange | None]]] = defaultdict(dict)
    for (intent, head, key), where in clusters.items():
        grouped[intent, tuple(where)].setdefault(head, []).append(fields[key])
    found = []
    for (intent, names), objects in sorted(grouped.items(), key=lambda item: (item[0][0], -len(item[0][1]))):
        noted = {head: _joined({name: notes[intent, head, name] for name in names}) for head in sorted(objects)}
        shared = next(iter(noted.values())) if len(set(noted.values())) == 1 < len(objects) else ""
        lines = (line for head, note in noted.items() for line in _object(head, "" if shared else note, objects[head]))
        found.append(Block(intent, names, tuple(lines), shared))
    return found


def _notes(change: Change, mark_unchecked: bool) -> list[str]:
    notes = (
        change.action == "replace" and "deleted and made again",
        change.action == "update" and not change.fields and "no value changes, only how it is written",
        change.wait and f"waits for {change.wait.in_full}",
        mark_unchecked and not change.checked and "not checked by the server",
    )
    return [note for note in notes if note]


def _joined(by_cluster: Mapping[str, list[str]]) -> str:
    clusters: dict[str, list[str]] = defaultdict(list)
    for cluster, notes in by_cluster.items():
        for note in notes:
            clusters[note].append(cluster)
    said = (
        note if len(where) == len(by_cluster) else f"on {listing(where, 3)}: {note}" for note, where in clusters.items()
    )
    return listing(said, 4, "; ")


def _object(head: _Head, note: str, fields: Sequence[FieldChange | None]) -> Iterator[Line]:
    yield Line(SIGNS[head.action], 0, str(head.id), note)
    for field in sorted(filter(None, fields), key=lambda field: field.path):
        yield from _field(field)


def _field(field: FieldChange) -> Iterator[Line]:
    before, after = _inline(field.before), _inline(field.after)
    fits = len(field.path + before + after) <= _ONE_LINE or len(before + after) <= _ONE_LINE // 4
    sign = "+" if field.before is None else "-" if field.after is None else "~"
    if fits and not any(map(_is_multi_line, (field.before, field.after))):
        values = {"+": after, "-": before, "~": f"{before} → {after}"}
        yield Line(sign, 1, f"{field.path}: {values[sign]}")
    else:
        yield Line(sign, 1, f"{field.path}:")
        yield from _line_diff(_lines(field.before), _lines(field.after))


def _is_multi_line(value: Any) -> bool:
    return isinstance(value, str) and "\n" in value.rstrip("\n")


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, dict | list):
        return write(value).splitlines()
    return value.split("\n") if _is_multi_line(value) else [_inline(value)]


def _line_diff(old: list[str], new: list[str]) -> Iterator[Line]:
    if old[-1:] in ([], [""]) and new[-1:] in ([], [""]):  # A last line break shows only where it differs.
        old, new = old[:-1], new[:-1]
    elif "" in (*old[-1:], *new[-1:]):
        old, new = ([*lines[:-1], lines[-1] or "(a line break at the end)"] for lines in (old, new))
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _MOST_COMPARED)
    for number, hunk in enumerate(matcher.get_grouped_opcodes(_CONTEXT)):
        if number or hunk[0][1]:
            yield Line(" ", 2, "…")
        for tag, start, end, new_start, new_end in hunk:
            removed, added = old[start:end], new[new_start:new_end]
            if tag == "equal":
                yield from (Line(" ", 2, _clipped(line)) for line in removed)
                continue
            differs_at = _first_difference(removed[0], added[0]) if len(removed) == len(added) == 1 else 0
            yield from (Line("-", 2, _clipped(line, differs_at)) for line in removed)
            yield from (Line("+", 2, _clipped(line, differs_at)) for line in added)


def _first_difference(one: str, other: str) -> int:
    unequal = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(unequal, min(len(one), len(other)))


def _clipped(line: str, around: int = 0) -> str:
    start = around - _ONE_LINE if around > _WIDEST - _ONE_LINE else 0
    if line != line.rstrip():  # White space at the end would not show.
        line = _inline(line)
    return "…" * bool(start) + line[start : start + _WIDEST] + "…" * (len(line) > start + _WIDEST)
