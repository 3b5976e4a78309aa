"""The pieces of text output. Everything passes through `styled`, so users' text is never markup."""

import re
from collections.abc import Iterable, Sequence
from operator import itemgetter

Cell = str | tuple[str, str]
"""Text, or text and its style."""
Text = tuple[tuple[str, str], ...]
"""One line, as spans of text and their styles."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_TEXT = itemgetter(0)
_COLOURS = {
    **dict.fromkeys(("Healthy", "Applied"), "green"),
    **dict.fromkeys(("Progressing", "Unknown"), "yellow"),
    **dict.fromkeys(("Degraded", "Failed", "Failing", "Held", "Halted"), "red"),
}


def printable(text: str) -> str:
    """Escape line breaks, terminal control characters and bidirectional overrides."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def styled(*cells: Cell) -> Text:
    spans = []
    for cell in cells:
        text, style = (cell, "") if isinstance(cell, str) else cell
        if text:
            spans.append((printable(text), style))
    return tuple(spans)


def plain(line: Text) -> str:
    return "".join(map(_TEXT, line))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[Text]:
    """Aligned columns that are never wrapped or cut, so that grep and awk can read them."""
    lines = [[styled((title, "bold")) for title in header], *(list(map(styled, row)) for row in rows)]
    used = [[_width(cell[0][0]) if cell else 0 for cell in line] for line in lines]
    widths = list(map(max, zip(*used, strict=True)))
    joined = []
    for line, own in zip(lines, used, strict=True):
        spans: list[tuple[str, str]] = []
        for cell, has, width in zip(line, own, widths, strict=True):
            spans += (*cell, (" " * (width - has + 2), ""))
        while spans and not spans[-1][0].strip():
            spans.pop()
        joined.append((*spans[:-1], *((text.rstrip(), style) for text, style in spans[-1:])))
    return joined


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def coloured(word: str) -> Cell:
    """Colour a target's state, or that of a history entry."""
    return word, _COLOURS.get(word, "")


def figure(number: float | None, spec: str) -> str:
    return "-" if number is None else format(number, spec)
