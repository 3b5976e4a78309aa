"""State to files and back."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import orjson
from pydantic import Field, ValidationError

from reconciler.documents.cache import Cached
from reconciler.documents.model_cache import load_models, save_models
from reconciler.documents.read import read, reading
from reconciler.documents.write import write
from reconciler.documents.yaml_values import read_yaml
from reconciler.model.decisions import Decision
from reconciler.model.facts import Capabilities, ClusterFacts
from reconciler.model.migrations import migrated_decision
from reconciler.model.problems import Refusal, dotted
from reconciler.model.record import Record
from reconciler.model.state import FORMAT, FleetRecord, HistoryEntry, Problems, RemovedCluster, State
from reconciler.model.status import ClusterStatus, TargetStatus
from reconciler.model.tree import Tree
from reconciler.model.values import dig

FLEET_FILE = "fleet.yaml"
PROBLEMS_FILE = "problems.yaml"
MAX_HISTORY = 100
_STORED: dict[str, Any] = {"mode": "json", "by_alias": True}

R = TypeVar("R", bound=Record)
Read = dict[str, tuple[str, Any]]
"""By path, a file's digest and record as last read. This saves parsing, as a commit changes few files."""


class History(Record):
    intent: str = Field(alias="intent")
    actions: tuple[HistoryEntry, ...] = Field((), alias="actions")
    """Oldest first."""


def read_state(tree: Tree, known: Read) -> State:
    """A file that cannot be read refuses the pass: guessing at state could delete something."""
    if not tree.exists(FLEET_FILE):
        message = f"the state branch has no {FLEET_FILE}, so it is not ours. Name another in spec.stateBranch."
        raise Refusal.of("state-unreadable", message)
    if (version := format_of(tree)) > FORMAT:
        message = f"the state branch has format {version}, and this release reads up to {FORMAT}. Upgrade reconciler."
        raise Refusal.of("state-too-new", message)
    fleet = _record(FleetRecord, _value(tree, FLEET_FILE), FLEET_FILE).replace(format=FORMAT)
    folders = _Folders(tree, known, fleet.name, version)
    decisions = folders.records(Decision, "decisions", lambda value: migrated_decision(value, version))
    state = State(
        fleet,
        {decision.intent: decision for decision in decisions},
        {status.cluster: status for status in folders.records(ClusterStatus, "status")},
        {removed.status.cluster: removed for removed in folders.records(RemovedCluster, "removed")},
        {facts.cluster: facts for facts in folders.records(ClusterFacts, "facts")},
        {each.digest: each for each in folders.records(Capabilities, "capabilities")},
        _problems(tree),
    )
    folders.save(state)
    return state


def _problems(tree: Tree) -> Problems:
    """Recorded problems affect no decision, so a damaged file must not stop a pass."""
    with suppress(Refusal):
        if tree.exists(PROBLEMS_FILE):
            return _record(Problems, _value(tree, PROBLEMS_FILE), PROBLEMS_FILE)
    return Problems()


def format_of(tree: Tree) -> int:
    return version if isinstance(version := dig(_value(tree, FLEET_FILE), "format"), int) else FORMAT


def epoch_of(tree: Tree) -> int:
    return _record(FleetRecord, _value(tree, FLEET_FILE), FLEET_FILE).epoch


def read_history(tree: Tree | None, intent: str, known: Read | None = None) -> tuple[HistoryEntry, ...]:
    path = _history_file(intent)
    if not (tree and tree.exists(path)):
        return ()
    known = {} if known is None else known
    if (digest := tree.digest(path)) != known.get(path, (None,))[0]:
        known[path] = digest, _record(History, _value(tree, path), path)
    history: History = known[path][1]
    return history.actions


def intents_with_history(tree: Tree) -> list[str]:
    return [name.removesuffix(".yaml") for name in tree.names("history")]


def state_edits(before: State, after: State) -> dict[str, str | None]:
    """The files that differ."""
    edits = _edits("decisions", before.decisions, after.decisions) | _edits("status", before.status, after.status)
    edits |= _edits("removed", before.removed, after.removed) | _edits("facts", before.facts, after.facts)
    edits |= _edits("capabilities", before.capabilities, after.capabilities)
    if after.problems != before.problems:
        is_empty = after.problems == Problems()
        edits[PROBLEMS_FILE] = None if is_empty else _text(after.problems, PROBLEMS_FILE, exclude_defaults=True)
    if after.fleet and after.fleet != before.fleet:
        edits[FLEET_FILE] = _text(after.fleet, FLEET_FILE, exclude_none=True)
    return edits


def history_edits(
    tree: Tree | None, added: Mapping[str, list[HistoryEntry]], renames: Mapping[str, str]
) -> dict[str, str | None]:
    edits: dict[str, str | None] = dict.fromkeys(map(_history_file, renames.values()))
    for intent, actions in added.items():
        try:
            earlier = read_history(tree, renames.get(intent, intent))
        except Refusal:
            earlier = ()  # History decides nothing, so it must not stop a pass. The old file stays in git.
        history = History(intent=intent, actions=(*earlier, *actions)[-MAX_HISTORY:])
        edits[_history_file(intent)] = write(history.model_dump(exclude_defaults=True, **_STORED))
    return edits


def _history_file(intent: str) -> str:
    return f"history/{intent}.yaml"


def _edits(folder: str, before: Mapping[str, R], after: Mapping[str, R]) -> dict[str, str | None]:
    return {
        f"{folder}/{name}.yaml": _text(after[name], f"{folder}/{name}.yaml", exclude_defaults=True)
        if name in after
        else None
        for name in {*before, *after}
        if before.get(name) != after.get(name)
    }


def _text(record: Record, path: str, **leaving_out: Any) -> str:
    """State that does not read back would refuse every later pass, so it is never written."""
    with suppress(Refusal, ValueError, orjson.JSONEncodeError):
        return _status_text(record) if isinstance(record, ClusterStatus) else _checked(record, **leaving_out)
    raise Refusal.of("internal", f"{path} would not read back from the state branch, so nothing is pushed")


def _checked(record: Record, **leaving_out: Any) -> str:
    text = write(value := record.model_dump(**_STORED, **leaving_out))
    if type(record).model_validate(read_yaml(text, "")[0]).model_dump(**_STORED, **leaving_out) != value:
        raise ValueError
    return text


class _Targets(Record):
    targets: dict[str, TargetStatus] = Field(alias="targets")


def _status_text(status: ClusterStatus) -> str:
    """A sync changes few of a cluster's targets, so each target's YAML is cached."""
    text = _checked(status.replace(targets={}), exclude_defaults=True)
    earlier = _target_texts(status.cluster)
    keys = (orjson.dumps({"targets": {name: each}}, default=vars) for name, each in status.targets.items())
    texts = {key: earlier.get(key) or _target_text(key) for key in keys}
    earlier.clear()
    earlier.update(texts)
    parts = list(texts.values())
    if any(part.endswith("...\n") for part in (text, *parts)):  # Text that ends in blank lines also ends the document.
        return _checked(status, exclude_defaults=True)
    return text + "targets:\n" * bool(parts) + "".join(parts)


@lru_cache(maxsize=4096)
def _target_texts(cluster: str) -> dict[bytes, str]:
    """The cache for one cluster: by its JSON, each target's YAML as it was last written."""
    return {}


def _target_text(as_json: bytes) -> str:
    return _checked(_Targets.model_validate_json(as_json), exclude_defaults=True).removeprefix("targets:\n")


class _Folders:
    """Parsing YAML is most of what reading a state takes, so the records are also kept in the user's cache."""

    def __init__(self, tree: Tree, known: Read, fleet: str, version: int) -> None:
        self._tree, self._known = tree, known
        self._file = None if known else Cached.latest("state", fleet, version)
        self._kept: Read = (self._file and load_models(self._file)) or {}
        self._found: Read = {}
        known |= self._kept

    def records(self, model: type[R], folder: str, migrated: Callable[[Any], Any] = lambda value: value) -> list[R]:
        tree, known = self._tree, self._known
        digests = {path: tree.digest(path) for path in tree.files(folder, (".yaml",))}
        changed = {path: digest for path, digest in digests.items() if digest != known.get(path, (None,))[0]}
        with reading({path: tree.read(path) for path in changed}):
            for path, digest in changed.items():
                known[path] = digest, _record(model, migrated(_value(tree, path)), path)
        self._found |= {path: known[path] for path in digests}
        return [known[path][1] for path in digests]

    def save(self, state: State) -> None:
        if self._file and self._found != self._kept:
            state.compute_checksums()
            save_models(self._file, self._found)


def _value(tree: Tree, path: str) -> Any:
    try:
        return next((parsed.value for parsed in read(tree.read(path), path)), None)
    except Refusal as refusal:
        raise _damaged(path, refusal.problems[0].message) from None


def _record(model: type[R], value: Any, path: str) -> R:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"{dotted(first['loc'])}: {first['msg']}") from None


def _damaged(path: str, cause: str) -> Refusal:
    message = f"{path} on the state branch is damaged ({cause}). Revert the commit that changed it."
    return Refusal.of("state-unreadable", message)
