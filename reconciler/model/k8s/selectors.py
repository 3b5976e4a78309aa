"""Label selectors as the text that kubectl takes, like `app=web,zone in (a,b),!spot`, which is short to store."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from reconciler.model.values import dig, maps_in

NOTHING = "reconciler/nothing"
"""Selects by a label that nothing has. The empty text selects everything."""

_WORD = r"[^\s,=!<>()]"
_REQUIREMENT = re.compile(rf"(!?)({_WORD}+)(?:([=<>])({_WORD}*)| (in|notin) \(([^)]*)\))?")
_OPERATORS = {"=": "In", "in": "In", "notin": "NotIn", "": "Exists", "!": "DoesNotExist", ">": "Gt", "<": "Lt"}
_FORMS = {
    "In": "{} in ({})",
    "NotIn": "{} notin ({})",
    "Exists": "{}",
    "DoesNotExist": "!{}",
    "Gt": "{}>{}",
    "Lt": "{}<{}",
}


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]

    def holds(self, labels: Mapping[str, str]) -> bool:
        return holds(self.key, self.operator, self.values, labels)


def holds(key: str, operator: str, values: Sequence[str], labels: Mapping[str, str]) -> bool:
    """`operator` is as in `matchExpressions`."""
    value = labels.get(key)
    if operator in ("Gt", "Lt"):
        try:
            return (int(value or "") - int(values[0])) * (1 if operator == "Gt" else -1) > 0
        except ValueError:
            return False
    is_found = value in values if values else value is not None
    return is_found == (operator in ("In", "Exists"))


@lru_cache(maxsize=4096)
def requirements(selector: str) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(
            key, _OPERATORS[absent or sign or word], (value,) if sign else tuple(listed.split(",")) if word else ()
        )
        for absent, key, sign, value, word, listed in _REQUIREMENT.findall(selector)
    )


def selects(selector: str, labels: Mapping[str, str], is_known: Callable[[Requirement], bool] | None = None) -> bool:
    """A requirement that `is_known` rejects is assumed to hold."""
    return all(each.holds(labels) or (is_known and not is_known(each)) for each in requirements(selector))


def equalities(labels: Any) -> list[str]:
    return [f"{key}={value}" for key, value in sorted(labels.items())] if isinstance(labels, dict) else []


def expressions(written: Any) -> list[str]:
    """Skips malformed expressions, and leaves it to the API server to reject them."""
    return [
        form.format(
            each.get("key"), ",".join(map(str, values if isinstance(values := each.get("values"), list) else ()))
        )
        for each in maps_in(written)
        if (form := _FORMS.get(str(each.get("operator"))))
    ]


def from_label_selector(written: Any) -> str:
    if not isinstance(written, dict):
        return NOTHING
    return ",".join((*equalities(dig(written, "matchLabels")), *expressions(dig(written, "matchExpressions"))))
