"""A result as a pull request's comment."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from html import escape
from itertools import count

from reconciler.documents.markdown import fenced, inert
from reconciler.model.problems import counted, listing
from reconciler.model.results.result import Result
from reconciler.report import outline
from reconciler.report.diffs import Block, Line
from reconciler.report.terminal import printable

LIMIT = 65_536 - 256
"""GitHub's comment limit, less room for our marker. GitHub counts characters; we count bytes, which are never fewer."""

_OPEN_LINES = 30
"""A section with at most this many lines is not folded."""
_LONGEST_TEXT = 1500
_LEAST_DETAIL = 3
_DIFF_SIGNS = {"~": "!", "±": "!"}


def result(outcome: Result, summary: str | None = None, limit: int = LIMIT) -> str:
    """Diffs are cut first. Problems, deletions and moves are cut only if they alone are too many."""
    findings, sections = outline.findings(outline.leading(outcome)), outline.sections(outcome)
    verdict = summary or outline.survival(outcome) or outline.tally(outcome)
    errors = sum(finding.problem.severity == "error" for finding in outline.findings(outcome.problems))
    title = "### " + (f"{counted(errors, 'error')}. " if errors and not summary else "") + inert(verdict)

    def page(most: int, most_detail: int) -> str:
        parts = [title, *_problems(findings, most)]
        for section in sections:
            parts += _section(section, most_detail if section.is_detail else most)
        if basis := outline.basis(outcome):
            parts.append(f"<sub>{basis}</sub>")
        return "\n\n".join(parts) + "\n"

    def largest(of: Callable[[int], str]) -> int:
        def is_over(most: int) -> bool:
            return most >= limit or len(of(most).encode()) > limit

        over = next(2**power for power in count() if is_over(2**power))
        return bisect_left(range(1, over), True, lo=over // 2 - (over > 1), key=is_over)

    if len((whole := page(limit, limit)).encode()) <= limit:
        return whole
    if (detail := largest(lambda most: page(limit, most))) >= _LEAST_DETAIL:
        return page(limit, detail)
    most = largest(lambda most: page(most, min(most, _LEAST_DETAIL)))
    return page(most, min(most, _LEAST_DETAIL))


def _problems(findings: Sequence[outline.ProblemGroup], most: int) -> Iterator[str]:
    items = [
        f"- **{problem.severity.title()}:** {_text(str(problem))}" + (f" ({_text(about)})" if about else "")
        for problem, about in findings[:most]
    ]
    if items:
        yield "\n".join(items)
    if len(findings) > most:
        yield _cut(counted(len(findings) - most, "more problem"))


def _section(section: outline.Section, most: int) -> Iterator[str]:
    yield f"#### {section.title}"
    is_open = not section.is_detail or sum(len(block.lines) for block in section.blocks) <= _OPEN_LINES
    yield from (
        _block(block, most, is_open=is_open and len(block.lines) <= _OPEN_LINES) for block in section.blocks[:most]
    )
    if rest := section.blocks[most:]:
        yield _cut(f"{counted(len(rest), 'more diff')}, of {listing(dict.fromkeys(block.intent for block in rest))}")
    if section.rows:
        rows = [section.header, *section.rows[:most]]
        header, *body = (f"| {' | '.join(map(_text, row))} |" for row in rows)
        table = "\n".join((header, "|---" * len(section.header) + "|", *body))
        yield table if len(rows) <= _OPEN_LINES else _folded(counted(len(section.rows), "row"), table)
    if len(section.rows) > most:
        yield _cut(counted(len(section.rows) - most, "more row"))
    if section.text:
        yield _text(section.text)


def _block(block: Block, most: int, *, is_open: bool) -> str:
    few = len(block.clusters) <= outline.FEW_CLUSTERS
    where = ", ".join(block.clusters) if few else counted(len(block.clusters), "cluster")
    parts = [] if few else [f"<sub>{_text(listing(block.clusters, max(most, outline.FEW_CLUSTERS)), None)}</sub>"]
    parts += [_text(f"({block.note})")] if block.note else []
    parts.append(fenced([_line(line) for line in block.lines[:most]], "diff"))
    if len(block.lines) > most:
        parts.append(_cut(counted(len(block.lines) - most, "more line")))
    return _folded(f"<b>{escape(block.intent)}</b> on {escape(where)}", "\n\n".join(parts), is_open=is_open)


def _line(line: Line) -> str:
    note = f"  ({line.note})" if line.note else ""
    return printable(f"{_DIFF_SIGNS.get(line.sign, line.sign)} {'    ' * line.depth}{line.text}{note}")[:_LONGEST_TEXT]


def _folded(summary: str, body: str, *, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _cut(what: str) -> str:
    return f"*Cut to fit: {_text(what)}. The text and JSON reports have everything.*"


@lru_cache(maxsize=4096)
def _text(text: str, longest: int | None = _LONGEST_TEXT) -> str:
    return inert(printable(text[:longest])) + "…" * (len(text) > (longest or len(text)))
