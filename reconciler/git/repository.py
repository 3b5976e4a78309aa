"""What `--repo`, `--ref`, `--path` and `--state-repo` mean: where a fleet and its state are."""

import posixpath
import re
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from reconciler.documents.folder import Folder
from reconciler.downloads import Downloads
from reconciler.git.access import without_password
from reconciler.git.config import origin_url
from reconciler.git.local import LocalStore
from reconciler.git.remote import RemoteStore
from reconciler.git.signatures import why_not_allowed
from reconciler.git.store import BRANCHES, TAGS, TRACKING, Store, Tip, short_ref
from reconciler.git.tree import CommitTree
from reconciler.git.working_tree import WorkingTree
from reconciler.model.decisions import Blame
from reconciler.model.problems import Refusal
from reconciler.model.tree import Tree

UNCOMMITTED = "uncommitted"

_MOST_BLAMED = 50


class Address(Struct, frozen=True):
    repo: str = "."
    ref: str | None = None
    path: str = "."
    state_repo: str | None = None
    timeout: float = 30
    allowed_signers: Path | None = None

    @property
    def place(self) -> str:
        return ascii((_local_path(self.repo, Path()) or without_password(self.repo), self.path))


class Snapshot(Struct, frozen=True):
    tree: Tree
    commit: str = UNCOMMITTED
    ref: str | None = None
    author: str | None = None

    @property
    def is_working_tree(self) -> bool:
        return isinstance(self.tree, Folder)


def _local_path(location: str, base: Path) -> Path | None:
    if location.startswith("file://"):
        return Path(unquote(urlsplit(location).path))
    # As for git, `host:path` is SSH. A single letter before the colon is a Windows drive.
    return None if re.match(r"[^/\\]{2,}:", location) else (base / Path(location).expanduser()).resolve()


class Repository(ExitStack):
    def __init__(self, address: Address) -> None:
        super().__init__()
        self._address = address
        self._others: dict[str, Store] = {}
        self.downloads = Downloads(address.timeout)
        self.path = posixpath.normpath(address.path)
        if self.path.startswith("/") or self.path.split("/")[0] == "..":
            raise Refusal.of(
                "path-outside-fleet", f'--path is a folder inside the repository, and "{self.path}" is not'
            )
        self._folder = _local_path(address.repo, Path())
        self.checkout: LocalStore | None = None
        if self._folder is not None:
            if not self._folder.is_dir():
                raise Refusal.of("no-fleet", f"there is no folder {self._folder}; check --repo")
            self.checkout = LocalStore.around(self._folder)
            self._folder = self._folder / self.path
            if self.checkout:
                self.checkout.lender = lambda: self.origin
            if self.checkout and (workdir := self.checkout.workdir):
                self.path = posixpath.normpath(self._folder.relative_to(workdir).as_posix())
            elif self.checkout:
                self._folder = None

    def __enter__(self) -> Self:
        return self

    @cached_property
    def _source(self) -> Store | None:
        return self.checkout or (None if self._folder else self._open(self._address.repo))

    @cached_property
    def origin(self) -> Store | None:
        if self.checkout is None or self.checkout.origin is None:
            return None
        base = self.checkout.workdir or Path(self.checkout.location)
        pushed_to = origin_url(self.checkout.repository.config, to_push=True) or ""
        # A mirror on disk is for fetching. What is written there would never reach the server.
        return self._open(pushed_to if _local_path(self.checkout.origin, base) else self.checkout.origin, base)

    @cached_property
    def state_store(self) -> Store | None:
        """None for a plain folder, which has nowhere to keep state."""
        if self.keeps_state_apart:
            return self._open(self._address.state_repo or "")
        return self.origin or self._source

    @property
    def upstream(self) -> Store | None:
        """The repository where the source's branches are shared: a checkout's origin, or else the source itself."""
        return self.origin or self._source

    @property
    def url(self) -> str:
        """The URL of the source, or of a checkout's origin, with no password."""
        return without_password((self.checkout and self.checkout.origin) or self._address.repo)

    @property
    def folder(self) -> Path | None:
        """The fleet's root, where it has a working tree."""
        return self._folder

    @property
    def is_bloated(self) -> bool:
        return any(store and store.is_bloated for store in (self._source, self.state_store))

    @property
    def has_lost_its_cache(self) -> bool:
        stores = (self._source, self.state_store, *self._others.values())
        return any(store and store.is_gone for store in stores)

    def changed_since(self, commit: str, snapshot: Snapshot) -> tuple[Tree, set[str]]:
        """An earlier commit's files, and the paths at which a snapshot may differ from them."""
        before, after = self.tree_at(commit), self.tree_at(snapshot.commit)
        edited = self.uncommitted("all") if snapshot.is_working_tree else ()
        return before, {*before.differences(after), *edited}

    def uncommitted(self, untracked: str = "normal") -> list[str]:
        return WorkingTree(self.checkout.repository, self.path).uncommitted(untracked) if self.checkout else []

    @property
    def allowed_signers(self) -> Path | None:
        return self._address.allowed_signers

    def require_signed(self, snapshot: Snapshot) -> None:
        """Check only the snapshot's commit. As in Flux and Argo CD, its signer vouches for its files and history."""
        if (signers := self.allowed_signers) is None:
            return
        if self._source is None or snapshot.commit == UNCOMMITTED:
            raise Refusal.of("unsigned", "these files are in no commit, so nobody has signed them. Commit them.")
        if cause := why_not_allowed(self._source.commit(snapshot.commit), signers):
            message = (
                f"commit {snapshot.commit[:7]} {cause}. Review it, and push a commit that an allowed signer has signed."
            )
            raise Refusal.of("unsigned", message)

    def parent(self, snapshot: Snapshot) -> str | None:
        """The snapshot's parent commit, if this clone has it."""
        store = self._source if snapshot.commit != UNCOMMITTED else None
        return next(filter(store.has, store.parents(snapshot.commit)), None) if store else None

    def commits_since(self, commit: str, snapshot: Snapshot) -> list[tuple[Blame, set[str]]]:
        """The first-parent commits after `commit`, newest first, each with the paths that it changed."""
        store, found, each = self._source, list[tuple[Blame, set[str]]](), snapshot.commit
        while store and each != commit and len(found) < _MOST_BLAMED:
            parent = next(filter(store.has, store.parents(each)), None)
            before, after = parent and store.tree(parent, self.path), store.tree(each, self.path)
            if not (parent and before and after):
                break
            found.append((Blame(commit=each, author=store.author(each)), set(before.differences(after))))
            each = parent
        return found

    def at(self, commit: str, ref: str) -> Snapshot:
        """A commit that a pass has accepted before."""
        tree = self.tree_at(commit)
        author = self._source.author(commit) if self._source and self._source.has(commit) else None
        return Snapshot(tree, commit, ref, author)

    @property
    def keeps_state_apart(self) -> bool:
        return self._address.state_repo not in (None, self._address.repo)

    def has(self, commit: str) -> bool:
        try:
            return bool(self.tree_at(commit))
        except Refusal:
            return False

    def keeps_privately(self, branch: str) -> bool:
        """Whether the checkout has a local copy of this branch, from before it had an origin to keep state on."""
        checkout = self.checkout
        return bool(checkout and self.state_store is self.origin and checkout.resolve(BRANCHES + branch))

    def _open(self, location: str, base: Path = Path()) -> Store:
        if path := _local_path(location, base):
            return self.enter_context(closing(LocalStore(path)))
        home = self.checkout.repository if self.checkout else None
        return self.enter_context(closing(RemoteStore(location, self._address.timeout, home)))

    def working(self) -> Snapshot:
        """For commands that only read: the working tree, where there is one and no `--ref`."""
        if self._folder is None or self._address.ref:
            return self.committed()
        snapshot = Snapshot(Folder(self._folder))
        if self.checkout and (tip := self.checkout.resolve(None)):
            files = WorkingTree(self.checkout.repository, self.path).files(
                self._folder, lambda: self.tree_at(tip.commit)
            )
            snapshot = Snapshot(files, tip.commit, tip.ref)
        if not (self._folder.is_dir() or snapshot.tree.exists("reconciler.yaml") or snapshot.tree.exists("intents")):
            raise Refusal.of("no-fleet", f"there is no folder {self._folder}; check --path")
        return snapshot

    def reading_state_and_source(self) -> AbstractContextManager[None]:
        return self._source.expecting(self._address.ref) if self._source else nullcontext()

    def committed(self) -> Snapshot:
        store, ref = self._source, self._address.ref
        if store is None:
            message = f'{self._address.repo} is not in a git repository. Run "git init" there and commit the fleet.'
            raise Refusal.of("not-a-repository", message)
        tip = store.resolve(ref)
        if tip is None:
            lacks = f'no branch, tag or commit "{ref}"; check --ref' if ref else "no commit at HEAD; commit the fleet"
            raise Refusal.of("unknown-ref", f"{store.location} has {lacks}")
        return self._snapshot(store, tip)

    def base(self, ref: str) -> Snapshot:
        """The snapshot to compare against. A CI checkout has one commit, so any other is fetched from its origin."""
        branch = ref.removeprefix("refs/remotes/").removeprefix("origin/")
        if self._source and (tip := self._source.resolve(ref)):
            return self._snapshot(self._source, tip)
        cause = ""
        try:
            if (origin := self.origin or self._source) and (tip := origin.resolve(branch)):
                return self._snapshot(origin, tip)
        except Refusal as refusal:
            cause = f" ({refusal})"
        local = "" if re.fullmatch("[0-9a-f]{40}", ref) else f":{TRACKING}{short_ref(branch)}"
        if re.search("[~^]", ref):
            branch, local = "--unshallow", ""
        message = f'the base "{ref}" is not found{cause}. Check its name, or run "git fetch origin {branch}{local}".'
        raise Refusal.of("unknown-ref", message)

    @property
    def may_lack_branches(self) -> bool:
        """Whether this is a shallow clone with no origin to fetch other branches from."""
        checkout = self.checkout
        if checkout is None or self.state_store is not checkout:
            return False
        return bool(checkout.repository.is_shallow)

    def lacks(self, snapshot: Snapshot, commit: str) -> bool:
        """Whether a snapshot is known not to descend from a commit. A shallow clone cannot tell."""
        store = self._source
        if store is None or UNCOMMITTED in (snapshot.commit, commit) or store.repository.is_shallow:
            return False
        return not store.contains(snapshot.commit, commit)

    def _snapshot(self, store: Store, tip: Tip) -> Snapshot:
        tree = store.tree(tip.commit, self.path)
        if tree is None:
            raise Refusal.of(
                "no-fleet", f'commit {tip.commit[:7]} has no folder "{self.path}"; commit it, or check --path'
            )
        return Snapshot(tree, tip.commit, tip.ref, store.author(tip.commit))

    def elsewhere(self, url: str, ref: str) -> Tree:
        """The files of another repository that the fleet names."""
        return self.downloads.get(url, ref, lambda: self._fetch_other(url, ref))

    def pinned(self, url: str, ref: str | None) -> str:
        """An immutable ref in another repository: `ref` if it is a tag, or else the commit that it is at now."""
        other = self._other(url)
        if (tip := other.resolve(ref)) is None:
            raise Refusal.of("unknown-ref", f'{other.location} has no branch, tag or commit "{ref}"')
        return short_ref(tip.ref) if tip.ref and tip.ref.startswith(TAGS) else tip.commit

    def _other(self, url: str) -> Store:
        if url not in self._others:
            if (path := _local_path(url, self._folder or Path())) and self.checkout is None and self._folder is None:
                raise Refusal.of(
                    "refused-source", "a fleet that is fetched from a server cannot name a local repository"
                )
            home = self.checkout.repository if self.checkout else None
            own = (self.checkout and self.checkout.origin) or self._address.repo
            store = LocalStore(path) if path else RemoteStore(url, self._address.timeout, home, fleet_url=own)
            self._others[url] = self.enter_context(closing(store))
        return self._others[url]

    def _fetch_other(self, url: str, ref: str) -> Tree:
        other = self._other(url)
        tip = Tip(ref, None) if re.fullmatch("[0-9a-f]{40}", ref) and other.has(ref) else other.resolve(ref)
        if tip is None or (tip.ref and not tip.ref.startswith(TAGS)) or not (tip.ref or tip.commit.startswith(ref)):
            raise Refusal.of(
                "unknown-ref", f'{other.location} has no tag or commit "{ref}". A branch would move, so name one.'
            )
        tree = other.tree(tip.commit)
        assert tree is not None
        return tree

    def tree_at(self, commit: str) -> CommitTree:
        """An earlier commit's files. A shallow clone gets them from its origin."""
        store = self._source
        if store and not store.has(commit):
            store = self.origin or store
            store.resolve(commit)
        if store and store.has(commit) and (tree := store.tree(commit, self.path)):
            return tree
        raise Refusal.of("missing-commit", f"commit {commit[:7]} is not in the repository")

    def time_of(self, commit: str) -> datetime:
        """The time of a commit whose files have already been read."""
        store = self._source if self._source and self._source.has(commit) else self.origin
        assert store is not None
        return datetime.fromtimestamp(store.commit(commit).commit_time, UTC)

    @property
    def authority(self) -> Store | None:
        """The store with the source branch's true tip. None for a checkout with no origin and state kept elsewhere."""
        return self.origin or (self._source if self._folder is None or self.state_store is self.checkout else None)
