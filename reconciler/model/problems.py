"""Errors and warnings: what went wrong, where, and how to fix it."""

import logging
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Literal, Self

from msgspec import Struct

from reconciler.model.structs import replace

FieldPath = tuple[str | int, ...]


class Problem(Struct, frozen=True):
    code: str
    message: str
    severity: Literal["error", "warning"] = "error"
    file: str | None = None
    line: int | None = None
    intent: str | None = None
    cluster: str | None = None

    def about(self, *, intent: str | None = None, cluster: str | None = None) -> Self:
        return replace(self, intent=intent or self.intent, cluster=cluster or self.cluster)

    @property
    def subject(self) -> str:
        return " on ".join(filter(None, (self.intent, self.cluster)))

    def as_warning(self) -> Self:
        return replace(self, severity="warning")

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class Refusal(Exception):
    """Input or circumstances that the user must change. Never shown as a traceback."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    @classmethod
    def of(cls, code: str, message: str) -> Self:
        return cls(Problem(code, message))

    def at(self, origin: "Origin") -> "Refusal":
        """The same problems, reported at `origin`: the line that refers to the faulty file."""
        return Refusal(*(origin.problem(problem.code, problem.message) for problem in self.problems))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Origin(Struct, frozen=True):
    """Where a value was written. Lines are looked up only when a problem needs one."""

    file: str
    line_of: Callable[[FieldPath], int | None] = lambda path: None
    prefix: FieldPath = ()

    def at(self, *path: str | int) -> "Origin":
        return Origin(self.file, self.line_of, self.prefix + path)

    @property
    def line(self) -> int | None:
        return self.line_of(self.prefix)

    def problem(self, code: str, message: str) -> Problem:
        return Problem(code, message, file=self.file, line=self.line)

    def refusal(self, code: str, message: str) -> Refusal:
        return Refusal(self.problem(code, message))

    def __str__(self) -> str:
        return f"{self.file}:{line}" if (line := self.line) else self.file


class contained:
    """Turns an unexpected exception into a Refusal of this one input, so that it stops nothing else."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, Refusal):
            raise self.as_refusal(error) from None

    def as_refusal(self, error: Exception) -> Refusal:
        logging.getLogger(__name__).debug("%s has met a bug", self._origin.file, exc_info=error)
        # The exception's text is left out, as it may quote a Secret.
        message = f"reconciler hit a bug ({type(error).__name__}) while processing this. --verbose has the traceback."
        return self._origin.refusal("internal", message)


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def dotted(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def listing(names: Iterable[str], most: int = 8, separator: str = ", ") -> str:
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest valid spelling, or with the choices when none is near."""
    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    if near := get_close_matches(word[:100].lower(), by_lower, n=1):
        return f'Did you mean "{by_lower[near[0]]}"?'
    return f"Choose from: {listing(by_lower.values(), 20)}." if by_lower else "There are none."
