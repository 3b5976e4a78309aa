"""State to files and back."""

from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from reconciler.documents.cache import Cached
from reconciler.documents.read import read, reading
from reconciler.documents.write import write
from reconciler.documents.yaml_values import read_yaml
from reconciler.model.decisions import Decision
from reconciler.model.facts import Capabilities, ClusterFacts
from reconciler.model.migrations import migrated_decision
from reconciler.model.problems import Refusal
from reconciler.model.record import Record, decoder
from reconciler.model.state import FORMAT, FleetRecord, HistoryEntry, Problems, RemovedCluster, State
from reconciler.model.status import ClusterStatus, TargetStatus
from reconciler.model.tree import Tree, blob_id
from reconciler.model.values import dig

FLEET_FILE = "fleet.yaml"
PROBLEMS_FILE = "problems.yaml"
MAX_HISTORY = 100

R = TypeVar("R", bound=Record)
Read = MutableMapping[str, tuple[str, Any]]
"""By path, a file's digest and record as last read. This saves parsing, as a commit changes few files."""


class History(Record):
    intent: str
    actions: tuple[HistoryEntry, ...] = ()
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
    folders.save()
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
        edits[PROBLEMS_FILE] = None if is_empty else _text(after.problems, PROBLEMS_FILE)
    if after.fleet and after.fleet != before.fleet:
        edits[FLEET_FILE] = _text(after.fleet, FLEET_FILE)
    return edits


def history_edits(
    tree: Tree | None, added: Mapping[str, list[HistoryEntry]], renames: Mapping[str, str], known: Read
) -> dict[str, str | None]:
    edits: dict[str, str | None] = dict.fromkeys(map(_history_file, renames.values()))
    for intent, actions in added.items():
        try:
            earlier = read_history(tree, renames.get(intent, intent), known)
        except Refusal:
            earlier = ()  # History decides nothing, so it must not stop a pass. The old file stays in git.
        history = History(intent=intent, actions=(*earlier, *actions)[-MAX_HISTORY:])
        edits[path := _history_file(intent)] = text = write(history.dump())
        known[path] = blob_id(text.encode()), history
    return edits


def _history_file(intent: str) -> str:
    return f"history/{intent}.yaml"


def _edits(folder: str, before: Mapping[str, R], after: Mapping[str, R]) -> dict[str, str | None]:
    return {
        f"{folder}/{name}.yaml": _text(after[name], f"{folder}/{name}.yaml") if name in after else None
        for name in {*before, *after}
        if before.get(name) != after.get(name)
    }


def _text(record: Record, path: str) -> str:
    """State that does not read back would refuse every later pass, so it is never written."""
    with suppress(Refusal, ValueError):
        return _status_text(record) if isinstance(record, ClusterStatus) else _checked(record)
    raise Refusal.of("internal", f"{path} would not read back from the state branch, so nothing is pushed")


def _checked(record: Record) -> str:
    text = write(value := record.dump())
    if (parsed := record.parse(read_yaml(text, "")[0])) != record and parsed.dump() != value:
        raise ValueError
    return text


class _Targets(Record):
    targets: dict[str, TargetStatus]


def _status_text(status: ClusterStatus) -> str:
    """A sync changes few of a cluster's targets, so each target's YAML is cached."""
    text = _checked(status.replace(targets={}))
    earlier = _target_texts(status.cluster)
    texts = {
        name: known if (known := earlier.get(name)) and known[0] == each else (each, _target_text(name, each))
        for name, each in status.targets.items()
    }
    earlier.clear()
    earlier.update(texts)
    parts = [part for _, part in texts.values()]
    if any(part.endswith("...\n") for part in (text, *parts)):  # Text that ends in blank lines also ends the document.
        return _checked(status)
    return text + "targets:\n" * bool(parts) + "".join(parts)


@lru_cache(maxsize=4096)
def _target_texts(cluster: str) -> dict[str, tuple[TargetStatus, str]]:
    """The cache for one cluster: each target's status and YAML, as last written."""
    return {}


def _target_text(intent: str, status: TargetStatus) -> str:
    return _text_of_targets(_Targets(targets={intent: status}).json)


@lru_cache(maxsize=1024)
def _text_of_targets(as_json: bytes) -> str:
    """An intent's targets often have the same status."""
    return _checked(decoder(_Targets).decode(as_json)).removeprefix("targets:\n")


class _Folders:
    """Parsing YAML is most of what reading a state takes, so the records are also kept in the user's cache."""

    def __init__(self, tree: Tree, known: Read, fleet: str, version: int) -> None:
        self._tree, self._known = tree, known
        self._file = None if known else Cached.latest("state", fleet, version)
        data = self._file and self._file.read()
        self._kept = msgspec.json.decode(data, type=dict[str, tuple[str, msgspec.Raw]]) if data else {}
        self._has_parsed = False

    def records(self, model: type[R], folder: str, migrated: Callable[[Any], Any] = lambda value: value) -> list[R]:
        tree, known, changed = self._tree, self._known, {}
        for path in (paths := list(tree.files(folder, (".yaml",)))):
            if (digest := tree.digest(path)) == (kept := self._kept.get(path, ("", b"")))[0]:
                known[path] = digest, decoder(model).decode(kept[1])
            elif digest != known.get(path, (None,))[0]:
                changed[path], self._has_parsed = digest, True
        with reading((path, tree.read(path)) for path in changed):
            for path, digest in changed.items():
                known[path] = digest, _record(model, migrated(_value(tree, path)), path)
        return [known[path][1] for path in paths]

    def save(self) -> None:
        if self._file and self._has_parsed:
            kept = {path: (digest, msgspec.Raw(record.json)) for path, (digest, record) in self._known.items()}
            self._file.write(msgspec.json.encode(kept))


def _value(tree: Tree, path: str) -> Any:
    try:
        return next((parsed.value for parsed in read(tree.read(path), path)), None)
    except Refusal as refusal:
        raise _damaged(path, refusal.problems[0].message) from None


def _record(model: type[R], value: Any, path: str) -> R:
    try:
        return model.parse(value)
    except ValueError as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: str, cause: str) -> Refusal:
    message = f"{path} on the state branch is damaged ({cause}). Revert the commit that changed it."
    return Refusal.of("state-unreadable", message)
