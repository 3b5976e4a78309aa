"""The state branch as one writer sees it: read once, then advanced by compare-and-swap."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Self

from reconciler.git import signatures
from reconciler.git.store import BRANCHES, Store
from reconciler.model.assignment import StateHistory
from reconciler.model.problems import Refusal, counted, suggestion
from reconciler.model.results.result import Change
from reconciler.model.results.summaries import history_line, in_words
from reconciler.model.state import FORMAT, FleetRecord, HistoryEntry, State
from reconciler.model.tree import Tree
from reconciler.state import files
from reconciler.state.history import actions_between, renamed_since
from reconciler.state.readme import readme

_MAX_BODY_LINES = 200
_EVER = datetime(1970, 1, 1, tzinfo=UTC)


class Update(NamedTuple):
    state: State
    subject: str
    author: str | None = None
    changes: Sequence[Change] = ()


class StateBranch:
    def __init__(
        self, store: Store | None, name: str, under: str = BRANCHES, allowed_signers: Path | None = None
    ) -> None:
        self.name, self._allowed_signers = name, allowed_signers
        self._store, self._ref = store, under + name
        self.tip: str | None = None
        self._signed: str | None = None
        self._state: State | None = None
        self._known: tuple[str, FleetRecord] | None = None
        self._read: files.Read = {}
        self._written: files.Read = {}
        """The histories of the last push, which the next is the likeliest to add to."""
        self.lost: State | None = None
        """While the branch does not exist, the state that we last knew it to have."""
        self.fetch()

    def fetch(self) -> Self:
        found = self._store.resolve(self._ref) if self._store else None
        if (tip := found.commit if found else None) != self.tip:
            self._require_signed(tip)
            self.lost = None if tip else self._state
            self.tip, self._state = tip, None
        return self

    def _require_signed(self, tip: str | None) -> None:
        """We sign only on top of a verified commit, so verifying the tip covers the whole history."""
        store, signers = self._store, self._allowed_signers
        if store and tip and signers and (cause := signatures.why_not_ours(store.commit(tip), signers)):
            message = (
                f"commit {tip[:7]} of {self.name} {cause}. Reset the branch to our last commit; or, if you trust this "
                f"one, run one pass with {signatures.SIGNING_KEY} and without --allowed-signers."
            )
            raise Refusal.of("unsigned", message)

    @property
    def wants_signature(self) -> bool:
        """Whether we have a signing key and the tip is not signed with it."""
        store, tip = self._store, self.tip
        if store and tip and tip != self._signed and signatures.Committer.of_this_process().key:
            self._signed = tip if signatures.is_by_our_key(store.commit(tip)) else None
            return self._signed is None
        return False

    def pushes(self, since: datetime) -> set[datetime]:
        """The times of all writers' pushes to a remote. The commits of one push share a timestamp, unique to it."""
        store = self._store
        return set(store.times(self.tip, since)) if store and store.is_remote and self.tip else set()

    @property
    def time(self) -> datetime | None:
        """The time of the latest commit."""
        return next(self._store.times(self.tip, _EVER), None) if self._store and self.tip else None

    @property
    def exists(self) -> bool:
        return self.tip is not None

    @property
    def _tree(self) -> Tree | None:
        return self._store.tree(self.tip) if self._store and self.tip else None

    @property
    def state(self) -> State:
        if self._state is None:
            tree = self._tree
            self._state = files.read_state(tree, self._read) if tree else State()
        return self._state

    def ancestry(self) -> StateHistory | None:
        store, tip = self._store, self.tip
        return StateHistory(tip, cache(partial(store.contains, tip))) if store and tip else None

    def is_wound_back(self) -> bool:
        """Whether git shows a rewind to older decisions: by a force-push since the last check, or a commit not ours."""
        store, commit, record = self._store, self.tip, self.state.fleet
        if not (store and commit and record):
            return False
        if self._known and not store.contains(commit, self._known[0]) and record.precedes(self._known[1]):
            return True
        while commit and not store.is_ours(commit):
            commit = next(filter(store.has, store.parents(commit)), None)
        if commit and commit != self.tip and (tree := store.tree(commit)) and files.epoch_of(tree) > record.epoch:
            return True
        self._known = (self.tip or "", record)
        return False

    def history(self, intent: str) -> tuple[HistoryEntry, ...]:
        tree = self._tree
        known = {*self.state.decisions, *(files.intents_with_history(tree) if tree else ())}
        if intent not in known:
            message = f'nothing is recorded of an intent "{intent}". {suggestion(intent, known)}'
            raise Refusal.of("unknown-reference", message)
        return files.read_history(tree, intent)

    def histories(self) -> dict[str, tuple[HistoryEntry, ...]]:
        tree, found = self._tree, {}
        for intent in self.state.decisions:
            with suppress(Refusal):
                found[intent] = files.read_history(tree, intent, self._read)
        return found

    def record(self, updates: Sequence[Update], now: datetime) -> Mapping[str, list[HistoryEntry]]:
        """One commit per update that changes a file, in one push. Raises PushConflict if another writer was first."""
        assert self._store is not None
        tip, before, history = self.tip, self.state, defaultdict[str, list[HistoryEntry]](list)
        earlier, self._written = self._written, {}
        written = ChainMap(self._written, earlier)
        time, taken = now, self.pushes(now)
        while time in taken:
            time += timedelta(seconds=1)
        for after, subject, author, changes in updates:
            tree = self._store.tree(tip) if tip else None
            actions = actions_between(before, after, changes, author, now)
            edits = files.state_edits(before, after)
            edits |= files.history_edits(tree, actions, renamed_since(before, after), written)
            if edits:
                edits |= files.state_edits(State(), after) if tree and files.format_of(tree) < FORMAT else {}
                edits |= {"README.md": readme(after)} if after == updates[-1].state else {}
                tip = self._store.draft(tip, edits, _message(subject, actions), time)
            for intent, added in actions.items():
                history[intent] += added
            before = after
        if tip == self.tip and self.wants_signature:
            tip = self._store.draft(tip, {}, "Sign the state\n", time)
        if tip and tip != self.tip:
            self._store.advance(BRANCHES + self.name, self.tip, tip)
            self.tip, self._state, self._known = tip, before, (tip, before.fleet) if before.fleet else None
            self.lost = None
        return history


def _message(subject: str, actions: Mapping[str, list[HistoryEntry]]) -> str:
    intents: dict[str, dict[str, None]] = defaultdict(dict)
    body = []
    for intent, entries in actions.items():
        for action in entries:
            intents[in_words(action.state)][intent] = None
            body.append(history_line(intent, action))
    if len(body) > _MAX_BODY_LINES:
        body[_MAX_BODY_LINES:] = [f"and {len(body) - _MAX_BODY_LINES} more"]
    summary = ", ".join(
        f"{next(iter(names)) if len(names) == 1 else counted(len(names), 'intent')} {state}"
        for state, names in list(intents.items())[:3]
    )
    return "\n".join([f"{subject}: {summary}", "", *body, ""]) if body else f"{subject}\n"
