"""What a pass decides from: the recorded state, and then the source's tip."""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import Struct, field

from reconciler.documents.load import load_fleet, load_settings
from reconciler.documents.lost_files import WithLostFiles, lost_files
from reconciler.git.repository import UNCOMMITTED, Repository, Snapshot
from reconciler.git.store import BRANCHES, TRACKING
from reconciler.model.decisions import Blame, Decision
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.settings import DEFAULT_STATE_BRANCH
from reconciler.model.spec.tenant import TENANT_LABEL, is_within
from reconciler.model.state import FORMAT, FleetRecord, SourceRef, State
from reconciler.model.tree import Tree
from reconciler.plan.blame import SHARED
from reconciler.plan.planner import Planner
from reconciler.state.branch import StateBranch


class Inputs(Struct, dict=True):
    repository: Repository
    branch: StateBranch
    snapshot: Snapshot
    fleets: dict[str, Fleet] = field(default_factory=dict)
    """The fleets loaded so far, by commit."""
    recovered: FleetRecord | None = None
    base: str | None = None
    """A commit that these files are to be compared with."""

    @cached_property
    def lost(self) -> dict[str, str]:
        """The files that lost their documents since the accepted commit or, without that, since the parent commit."""
        record, snapshot, found = self.recovered or self.branch.state.fleet, self.snapshot, dict[str, str]()
        is_at_hand = record and self.repository.has(record.commit)
        earlier = [record.commit] if record and is_at_hand else [self.repository.parent(snapshot), snapshot.commit]
        for commit in filter(None, (*earlier, self.base)) if snapshot.commit != UNCOMMITTED else ():
            with suppress(Refusal):
                before, changed = self.repository.changed_since(commit, snapshot)
                found |= lost_files(before, snapshot.tree, changed, (record and record.lost_files) or {})
        return found

    @cached_property
    def tree(self) -> Tree:
        return WithLostFiles(self.snapshot.tree, self.lost) if self.lost else self.snapshot.tree

    @cached_property
    def fleet(self) -> Fleet:
        fleet = self.load(self.tree)
        if not self.snapshot.is_working_tree:
            self.fleets[self.snapshot.commit] = fleet
        return fleet

    @cached_property
    def planner(self) -> Planner:
        return self.planner_of(self.fleet, self.snapshot.commit)

    def inherit(self, earlier: "Inputs | None") -> None:
        """Reuse the results of an earlier commit's inputs, where they are still valid."""
        if earlier and "planner" in vars(earlier):
            self.planner.inherit(earlier.planner)

    def load(self, tree: Tree, vetted: Fleet | None = None) -> Fleet:
        owners = {name: d.labels.get(TENANT_LABEL) for name, d in self.branch.state.decisions.items() if d.targets}
        return load_fleet(tree, owners, vetted, like=vars(self).get("fleet"))

    def planner_of(self, fleet: Fleet, commit: str) -> Planner:
        return Planner(
            fleet,
            commit,
            self.fleet_at,
            self.repository,
            self if commit == self.snapshot.commit and not self.snapshot.is_working_tree else None,
        )

    def blame(self, paths: Collection[str]) -> Blame | None:
        """The last new commit that touched these paths or, failing that, the files that all intents share."""
        if self.snapshot.is_working_tree:
            return None
        touching = (
            by
            for some in (paths, SHARED)
            for by, changed in self._pushed
            if any(is_within(each, path) for each in changed for path in some)
        )
        return next(touching, Blame(commit=self.snapshot.commit, author=self.snapshot.author))

    def touches(self, paths: Collection[str]) -> bool:
        return self._changed is None or any(is_within(each, path) for each in self._changed for path in paths)

    @cached_property
    def _changed(self) -> set[str] | None:
        """The paths changed since the accepted commit. None if that is unknown."""
        with suppress(Refusal):
            if record := self.branch.state.fleet:
                return self.repository.changed_since(record.commit, self.snapshot)[1]
        return None

    @cached_property
    def _pushed(self) -> list[tuple[Blame, set[str]]]:
        record, repository = self.branch.state.fleet, self.repository
        is_one = not record or repository.parent(self.snapshot) == record.commit
        return repository.commits_since(record.commit, self.snapshot) if record and not is_one else []

    def fleet_at(self, commit: str) -> Fleet:
        if commit not in self.fleets:
            self.fleets[commit] = self.load(self.repository.tree_at(commit))
        return self.fleets[commit]

    def fleet_of(self, state: State) -> Fleet:
        """The fleet that a state was decided from, or the current fleet if that commit is lost."""
        with suppress(Refusal):
            return self.fleet_at(state.fleet.commit) if state.fleet else self.fleet
        return self.fleet

    @property
    def home(self) -> str:
        """Identifies this fleet's state branch within the repository, without a URL, whose spelling may vary."""
        return f"{self.repository.path} {self.branch.name}" + " apart" * self.repository.keeps_state_apart

    def is_rewritten(self, state: State) -> bool:
        return state.fleet is not None and self.repository.lacks(self.snapshot, state.fleet.commit)

    def record_after(self, before: State, decisions: Mapping[str, Decision]) -> FleetRecord:
        last, commit, is_new = before.fleet, self.snapshot.commit, decisions != before.decisions
        return FleetRecord(
            format=FORMAT,
            name=self.fleet.name,
            lineage=last.lineage if last else secrets.token_hex(8),
            source=SourceRef(ref=self.snapshot.ref or "HEAD", path=self.repository.path),
            commit=commit,
            epoch=last.epoch + is_new if last else 1,
            epoch_id=last.epoch_id if last and not is_new else secrets.token_hex(8),
            recovered_until=last.recovered_until if last and last.commit == commit else None,
            recovered_epoch=last.recovered_epoch if last else None,
            lost_files=self.lost or None,
        )


class Loaded(Struct, eq=False):
    """What a step works from."""

    inputs: Inputs
    planner: Planner
    record: FleetRecord | None
    """The state branch's record as we last read or pushed it. If it changes, another writer has decided."""
    baseline: State
    """What to compare the outcome with."""
    problems: list[Problem]
    start: State | None = None
    """A state to decide from instead of the recorded one: a recovered state, or what a dry run's base would leave."""
    has_recovered: bool = False
    may_decide: bool = True
    refused: Sequence[Problem] = ()
    """Why the source's tip was refused, if these are the accepted commit's files instead."""
    overlaps: Mapping[str, Problem] = field(default_factory=dict)
    unvetted: frozenset[str] = frozenset()
    """Clusters that only the files under review name. They are not contacted."""
    without: tuple[str, ...] = ()

    @classmethod
    def of(cls, inputs: Inputs, problems: Sequence[Problem] = (), recovered: State | None = None) -> "Loaded":
        state = inputs.branch.state
        return cls(inputs, inputs.planner, state.fleet, recovered or state, list(problems), recovered, bool(recovered))

    @property
    def state(self) -> State:
        return self.start or self.inputs.branch.state

    def is_of(self, other: Inputs) -> bool:
        ours, theirs = self.inputs.snapshot, other.snapshot
        return (ours.commit, ours.ref) == (theirs.commit, theirs.ref) and self.inputs.branch is other.branch


def read_inputs(
    repository: Repository,
    source: Callable[[], Snapshot],
    *,
    as_fetched: bool = False,
    known: StateBranch | None = None,
) -> Inputs:
    """Reads the state before the source. Otherwise an old tip could overwrite decisions made from a newer one.

    With `as_fetched`, the state is the checkout's own copy of origin's, and no server is asked.
    """
    name = known.name if known else DEFAULT_STATE_BRANCH
    store, under = (repository.checkout, TRACKING) if as_fetched else (repository.state_store, BRANCHES)
    while True:
        with repository.reading_state_and_source():
            is_known = known and known.name == name
            branch = (
                known.fetch() if known and is_known else StateBranch(store, name, under, repository.allowed_signers)
            )
            snapshot = source()
        name = _state_branch(snapshot.tree) or name
        if name == branch.name:
            break
    if snapshot.ref == BRANCHES + name:
        message = f"{name} cannot be both the source and the state branch. Check --ref and spec.stateBranch."
        raise Refusal.of("wrong-source", message)
    if not (branch.exists or as_fetched) and repository.keeps_privately(name):
        message = f'the fleet\'s state is in this checkout, and origin has none. Run "git push origin {name}".'
        raise Refusal.of("state-unpushed", message)
    return Inputs(repository, branch, snapshot)


def without_state(repository: Repository) -> Inputs:
    return Inputs(repository, StateBranch(None, DEFAULT_STATE_BRANCH), repository.working())


def _state_branch(tree: Tree) -> str | None:
    settings = load_settings(tree)
    return settings.spec.state_branch if settings else None
