"""Reading what an earlier format stored. Format 1 had a sentence, `waitsFor`, in place of a target's `wait`."""

import re
from typing import Any

from reconciler.model.values import Json, dig

_AMONG = r"(?P<among>\S+(?:, \S+)*)(?: and (?P<more>\d+) more)?"
_FORMAT_1: tuple[tuple[str, str, str | None], ...] = (
    ("its cluster", "cluster", None),
    (r"(?P<name>\S+), which is held", "dependency", "held"),
    (r"(?P<name>\S+) to run somewhere", "dependency", "unplaced"),
    (rf"(?P<name>\S+) to be healthy(?: on {_AMONG})?", "dependency", None),
    (f"{_AMONG} to leave, or to stop depending on it", "dependents", None),
    ("its cluster to recover, for the failback", "failback", None),
    (r"a fix, as revision (?P<number>\d+) failed", "failed-revision", None),
    (r"another move in group (?P<name>\S+) to finish", "group", None),
    ("its turn under maxConcurrent", "max-concurrent", None),
    ("the prune guard to be released", "prune-guard", None),
    ("its greenest hour, (?P<until>.+)", "start-time", None),
    (r"wave (?P<number>\d+) to finish", "wave", None),
)


def migrated_decision(decision: Any, version: int) -> Any:
    """A sentence that cannot be parsed is left in place, so the decision is then refused as damaged."""
    targets = dig(decision, "targets")
    for target in targets if version == 1 and isinstance(targets, list) else ():
        if wait := _wait(str(dig(target, "waitsFor")), decision):
            del target["waitsFor"]
            target["wait"] = wait
    return decision


def _wait(sentence: str, decision: Json) -> Json | None:
    for pattern, kind, cause in _FORMAT_1:
        if found := re.fullmatch(pattern, sentence):
            wait: Json = {"kind": kind, "cause": cause, **found.groupdict()}
            wait["among"] = wait.get("among") and wait["among"].split(", ")
            if kind == "dependency" and wait["name"] == decision.get("intent"):
                wait["kind"] = "replacement"
            if kind == "wave" and (until := dig(decision, "wave", "soaksUntil")):
                wait |= {"kind": "soak", "until": until}
            return {key: value for key, value in wait.items() if value}
    return None
