"""Changes as blocks of diff lines. A change that is the same on several clusters or objects is shown once."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from operator import attrgetter
from typing import Any

from msgspec import Struct

from reconciler.documents.write import write
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.problems import listing
from reconciler.model.results.result import Change, FieldChange, Verb
from reconciler.model.structs import replace

SIGNS: dict[Verb, str] = {"create": "+", "update": "~", "replace": "±", "delete": "-"}

_ONE_LINE = 80
"""The old and new values go on their path's line if the three together are no longer than this."""
_WIDEST = 400
_CONTEXT = 2
_FEWEST_REPEATS, _MOST_NAMED = 3, 8
_CHECKSUM = re.compile("[0-9a-f]{32,}")
_MOST_COMPARED = 5000
_inline = json.JSONEncoder(ensure_ascii=False).encode
_CHECKSUMS = FieldChange("metadata.annotations", "old", "new")


class Line(Struct, frozen=True):
    sign: str
    depth: int
    text: str
    note: str = ""


class Block(Struct, frozen=True):
    intent: str
    clusters: tuple[str, ...]
    lines: tuple[Line, ...]
    note: str = ""
    """A note that applies to every object in the block."""


class _Head(Struct, frozen=True, order=True):
    id: ObjectId
    action: Verb


def blocks(changes: Iterable[Change], *, mark_unchecked: bool) -> list[Block]:
    """Fields are grouped one by one, so a value that differs by cluster does not split what is shared."""
    by_intent, cluster = defaultdict[str, list[Change]](list), attrgetter("cluster")
    for change in changes:
        by_intent[change.intent].append(change)
    return [
        b for name in sorted(by_intent) for b in _blocks(name, sorted(by_intent[name], key=cluster), mark_unchecked)
    ]


def _blocks(intent: str, changes: Iterable[Change], mark_unchecked: bool) -> Iterator[Block]:
    clusters: dict[tuple[ObjectId, Verb, str], list[str]] = defaultdict(list)
    fields: dict[str, FieldChange] = {}
    notes: dict[_Head, dict[str, list[str]]] = defaultdict(dict)
    for change in changes:
        if (change.action != "create" or change.wait or mark_unchecked) and (said := _notes(change, mark_unchecked)):
            notes[_Head(change.id, change.action)][change.cluster] = said
        for field in change.fields:
            fields[key := repr(field)] = field
            clusters[change.id, change.action, key].append(change.cluster)
        if not change.fields:
            clusters[change.id, change.action, ""].append(change.cluster)
    grouped: dict[tuple[str, ...], dict[_Head, list[FieldChange | None]]] = defaultdict(dict)
    for (identity, action, key), where in clusters.items():
        grouped[tuple(where)].setdefault(_Head(identity, action), []).append(fields.get(key))
    for names, objects in sorted(grouped.items(), key=lambda item: -len(item[0])):
        if not (fields or notes):
            yield Block(intent, names, tuple([Line(SIGNS[head.action], 0, str(head.id)) for head in sorted(objects)]))
            continue
        noted = {head: _joined(names, notes[head]) if head in notes else "" for head in sorted(objects)}
        shared = next(iter(noted.values())) if len(set(noted.values())) == 1 < len(objects) else ""
        noted = dict.fromkeys(noted, "") if shared else noted
        repeats = _repeats(objects, noted)
        told = {(head, _likeness(field)) for (heads, _), same in repeats.items() for head in heads for field in same}
        lines: list[Line] = []
        for head, note in noted.items():
            if rest := [field for field in objects[head] if not (field and (head, _likeness(field)) in told)]:
                lines += _object(head, note, rest)
        lines += (line for (heads, note), same in repeats.items() for line in _repeated(heads, note, same))
        yield Block(intent, names, tuple(lines), shared)


def _likeness(field: FieldChange) -> str:
    return repr(_in_general(field))


def _in_general(field: FieldChange) -> FieldChange:
    """The change without container names and checksum values, so that it can be grouped with others like it."""
    if _is_checksum(field):
        return _CHECKSUMS
    return (
        replace(field, path="the image of a container")
        if re.search(r"ontainers\[[^]]*\]\.image$", field.path)
        else field
    )


def _is_checksum(field: FieldChange) -> bool:
    is_named = re.search("(?i)annotations.*(checksum|hash)", field.path)
    return bool(is_named) and all(isinstance(v, str) and _CHECKSUM.fullmatch(v) for v in (field.before, field.after))


def _repeats(
    objects: Mapping[_Head, Sequence[FieldChange | None]], notes: Mapping[_Head, str]
) -> dict[tuple[tuple[_Head, ...], str], list[FieldChange]]:
    """The fields that change identically on several objects, keyed by those objects and their note."""
    heads: dict[tuple[str, str], list[_Head]] = defaultdict(list)
    samples: dict[str, FieldChange] = {}
    for head in (head for head in notes if head.action == "update"):
        for field in filter(None, objects[head]):
            samples[key := _likeness(field)] = _in_general(field)
            heads[key, notes[head]] += [head] * (heads[key, notes[head]][-1:] != [head])
    found: dict[tuple[tuple[_Head, ...], str], list[FieldChange]] = defaultdict(list)
    for (key, note), alike in sorted(heads.items(), key=lambda item: len(item[1])):
        if len(alike) >= _FEWEST_REPEATS:
            found[tuple(alike), note].append(samples[key])
    return found


def _repeated(heads: Sequence[_Head], note: str, fields: Sequence[FieldChange]) -> Iterator[Line]:
    """One entry for several objects. Their names are left out only for label and annotation changes on many."""
    kinds = Counter(head.id.type.kind for head in heads)
    is_metadata = all(re.search(r"(^|\.)metadata\.(labels|annotations)", field.path) for field in fields)
    if is_metadata and len(heads) > _MOST_NAMED:
        title = f"{len(heads)} objects: {listing((f'{count} {kind}' for kind, count in kinds.most_common()), 4)}"
    else:
        named = (f"{kind} {', '.join(h.id.path for h in heads if h.id.type.kind == kind)}" for kind in kinds)
        title = f"{len(heads)} objects: {'; '.join(named)}"
    yield Line("~", 0, title, note)
    for field in sorted(fields, key=lambda field: field.path):
        yield from [Line("~", 1, "new checksums in annotations")] if field is _CHECKSUMS else _field(field)


def _notes(change: Change, mark_unchecked: bool) -> list[str]:
    notes = (
        change.action == "replace" and "deleted and made again",
        change.action == "update" and not change.fields and "no value changes, only how it is written",
        change.wait and f"waits for {change.wait.in_full}",
        mark_unchecked and not change.checked and "not checked by the server",
    )
    return [note for note in notes if note] if any(notes) else []


def _joined(names: Iterable[str], notes: Mapping[str, list[str]]) -> str:
    by_cluster, clusters = dict.fromkeys(names), defaultdict[str, list[str]](list)
    for cluster in by_cluster:
        for note in notes.get(cluster, ()):
            clusters[note].append(cluster)
    said = (
        note if len(where) == len(by_cluster) else f"on {listing(where, 3)}: {note}" for note, where in clusters.items()
    )
    return listing(said, 4, "; ")


def _object(head: _Head, note: str, fields: Sequence[FieldChange | None]) -> Iterator[Line]:
    yield Line(SIGNS[head.action], 0, str(head.id), note)
    for field in sorted(filter(None, fields), key=attrgetter("path")):
        yield from _field(field)


def _field(field: FieldChange) -> Iterator[Line]:
    before, after = _inline(field.before), _inline(field.after)
    fits = len(field.path + before + after) <= _ONE_LINE or len(before + after) <= _ONE_LINE // 2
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
