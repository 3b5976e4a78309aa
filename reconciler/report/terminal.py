"""The pieces of text output. Everything passes through `styled`, so users' text is never markup."""

import re
from collections.abc import Iterable, Sequence

from rich.text import Text

Cell = str | tuple[str, str]
"""Text, or text and its style."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_COLOURS = {
    **dict.fromkeys(("Healthy", "Applied"), "green"),
    **dict.fromkeys(("Progressing", "Unknown"), "yellow"),
    **dict.fromkeys(("Degraded", "Failed", "Failing", "Held", "Halted"), "red"),
}


def printable(text: str) -> str:
    """On one line, and with nothing that could move a cursor or turn the writing's direction."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def styled(*cells: Cell) -> Text:
    pairs = ((cell, "") if isinstance(cell, str) else cell for cell in cells)
    return Text.assemble(*((printable(text), style) for text, style in pairs))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[Text]:
    """Aligned columns that are never wrapped or cut, so that grep and awk can read them."""
    lines = [[styled((title, "bold")) for title in header], *([styled(cell) for cell in row] for row in rows)]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    joined = []
    for line in lines:
        for cell, width in zip(line, widths, strict=True):
            cell.append(" " * (width - cell.cell_len))
        joined.append(Text("  ").join(line))
        joined[-1].rstrip()
    return joined


def coloured(word: str) -> Cell:
    """A state of a target, or an entry of a history."""
    return word, _COLOURS.get(word, "")


def figure(number: float | None, spec: str) -> str:
    return "-" if number is None else format(number, spec)
