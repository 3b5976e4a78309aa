"""Results for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from reconciler.model.decisions import Size
from reconciler.model.k8s.units import moment
from reconciler.model.problems import Problem, counted, has_errors, listing
from reconciler.model.results.explanation import Explanation
from reconciler.model.results.freshness import in_words
from reconciler.model.results.result import Result
from reconciler.model.results.rows import status_rows
from reconciler.model.state import HistoryEntry
from reconciler.report import outline
from reconciler.report.as_status import attention
from reconciler.report.terminal import Cell, Text, coloured, figure, printable, styled, table

_SIGN_COLOURS = {"+": "green", "~": "yellow", "±": "magenta", "-": "red", " ": "dim"}
_INDENT = styled("  ")


def problems(found: Iterable[Problem]) -> Iterator[Text]:
    for problem, about in outline.findings(found):
        tag = (f"{problem.severity}: ", "bold red" if problem.severity == "error" else "bold yellow")
        yield styled(tag, str(problem), (f" [{about}]" if about else "", "dim"))


def result(outcome: Result) -> Iterator[Text]:
    yield from _paragraph(problems(outline.leading(outcome)))
    for section in outline.sections(outcome):
        yield styled((section.title, "bold red" if section.title == outline.GUARD_TITLE else "bold underline"))
        yield from _paragraph(_INDENT + line if line else line for line in _section(section))
    yield styled((outline.tally(outcome), "bold"))
    if verdict := outline.survival(outcome):
        yield styled((verdict, "bold green" if outcome.ok else "bold red"))
    if basis := outline.basis(outcome):
        yield styled((basis, "dim"))
    if not outcome.dry_run and (targets := Counter(row.summary for row in status_rows(outcome.state, outcome.scope))):
        yield styled("Targets: ", ", ".join(f"{count} {word}" for word, count in targets.most_common()), ".")


def validation(outcome: Result) -> Iterator[Text]:
    yield from _paragraph(problems(outcome.problems))
    yield styled((outline.validity(outcome), "bold green" if outcome.ok else "bold"))


def _section(section: outline.Section) -> Iterator[Text]:
    for block in section.blocks:
        few = len(block.clusters) <= outline.FEW_CLUSTERS
        names = ", ".join(block.clusters)
        where = names if few else counted(len(block.clusters), "cluster")
        yield styled((block.intent, "bold"), " on ", (where, "bold"), _aside(block.note))
        if not few:
            yield styled((f"({names})", "dim"))
        for each in block.lines:
            line = ((printable(f"  {'    ' * each.depth}{each.sign} {each.text}".rstrip()), _SIGN_COLOURS[each.sign]),)
            yield line + styled(_aside(each.note)) if each.note else line
    if section.rows:
        yield from table([title.upper() for title in section.header], section.rows)
    if section.text:
        yield styled(section.text)


def explanation(found: Explanation) -> Iterator[Text]:
    yield from _paragraph(problems(found.problems))
    said = {str(problem) for problem in found.problems}
    items = found.recorded.attention if found.recorded else ()
    yield from _paragraph(attention(i for i in items if i.code != "waiting" and not said.issuperset(i.causes)))
    chosen = [finding.cluster for finding in found.findings if finding.chosen]
    if found.placed and chosen:
        yield from (styled((found.intent, "bold"), f" is placed on {listing(chosen)}."), styled())
    preferences = next(([score.preference for score in f.scores] for f in found.findings if f.scores), [])
    rows: list[Sequence[Cell]] = [
        (
            finding.cluster,
            ("yes", "green") if finding.chosen else "no",
            *([figure(finding.score, ".2f")] if preferences else []),
            *([f"{score.points:.2f} ({score.value})" for score in finding.scores] or ["-"] * len(preferences)),
            finding.rule,
            _sized(finding.size) + finding.reason,
        )
        for finding in sorted(found.findings, key=lambda f: (not f.chosen, f.score is None, -(f.score or 0)))
    ]
    if rows:
        scores = ["SCORE", *map(str.upper, preferences)] if preferences else []
        yield from table(("CLUSTER", "CHOSEN", *scores, "RULE", "REASON"), rows)
    if found.recorded and (cost := found.recorded.intent_costs.get(found.intent)) is not None:
        yield from (styled(), styled(f"As it runs now, it costs {cost:,.2f} a month."))
    if found.waits:
        yield styled()
        yield from (
            styled((f"On {listing(c)} it waits for ", "yellow"), f"{w.in_full}.") for w, c in found.waits.items()
        )
    if age := in_words(found.room_seen):
        yield from (styled(), styled((age, "dim")))
    if found.timing:
        yield from (styled(), *map(styled, found.timing))
    if found.remedies:
        aim = "place it" if has_errors(found.problems) else "let it run"
        yield from (styled(), styled((f"The smallest change that would {aim}: ", "bold"), f"{found.remedies[0]}."))
        yield from (styled(f"Or {remedy}.") for remedy in found.remedies[1:])
    elif rows and has_errors(found.problems):
        yield from (styled(), styled("No single change of a size, a rule or a pool's node count would place it."))


def _sized(size: Size | None) -> str:
    if size is None:
        return ""
    replicas = None if size.replicas is None else counted(size.replicas, "replica")
    text = ", ".join(filter(None, (size.pool and f"pool {size.pool}", size.flavor, replicas)))
    return text and f"{text}: "


def history(actions: Sequence[HistoryEntry]) -> list[Text]:
    return table(
        ("TIME", "STATE", "REVISION", "COMMIT", "AUTHOR", "CLUSTERS", "REASON"),
        (
            (
                moment(action.time),
                coloured(action.state),
                str(action.revision or "-"),
                action.commit[:7],
                action.author or "-",
                listing(action.clusters) or "-",
                action.reason or "",
            )
            for action in actions
        ),
    )


def _aside(note: str) -> Cell:
    return f"  ({note})" if note else "", "dim"


def _paragraph(lines: Iterable[Text]) -> list[Text]:
    return [*found, styled()] if (found := list(lines)) else []
