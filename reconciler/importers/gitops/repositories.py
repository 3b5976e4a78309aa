"""The files of the repositories that Argo CD and Flux name: from a checkout where there is one, or else fetched."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from reconciler.documents.folder import Folder
from reconciler.git.access import without_password
from reconciler.git.local import LocalStore
from reconciler.git.repository import Address, Repository
from reconciler.git.store import BRANCHES, TRACKING
from reconciler.git.working_tree import WorkingTree
from reconciler.importers.output import Output, name_of
from reconciler.model.problems import Origin, Refusal
from reconciler.model.tree import Parts, Tree
from reconciler.model.values import Json


class Source(Struct, frozen=True):
    name: str
    tree: Tree
    git: Json | None = None
    """The intent's `source.git`. If None, the files that are used are copied into the fleet."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """The original paths of files that were copied from another source."""

    def shown(self, path: str) -> str:
        return self.origins.get(path) or f"{self.name}/{path}"


class _Checkout(Folder):
    def __init__(self, root: Path, used: set[Path], store: LocalStore | None) -> None:
        super().__init__(root, WorkingTree(store.repository, ".").is_ignored if store else lambda _: False)
        self._used = used

    def _bytes(self, parts: Parts) -> bytes:
        self._used.add(Path(self._path(parts)))
        return super()._bytes(parts)


class Repositories(ExitStack):
    def __init__(self, out: Output) -> None:
        super().__init__()
        self._out = out
        self.used: set[Path] = set()
        """The files of checkouts that have been read as part of a source."""
        self.roots: set[Path] = set()
        self._opened: dict[tuple[str, str | None], Source | Refusal] = {}

    def __enter__(self) -> "Repositories":
        return self

    @cached_property
    def remotes(self) -> Repository:
        return self.enter_context(Repository(Address(str(Path(Path.cwd().anchor)))))

    def fetch(self, url: str, ref: str, origin: Origin) -> Tree:
        """Fetch a remote Kustomize base."""
        self.require_online(url)
        return self.remotes.elsewhere(url, ref)

    def require_online(self, url: str) -> None:
        if self._out.options.offline:
            raise Refusal.of("offline", f"{without_password(url)} is not read with --offline")

    def open(self, url: str, ref: str | None, named_in: Path, origin: Origin) -> Source:
        """`named_in` is the file on disk that led to this repository."""
        ref = None if ref in ("", "HEAD") else ref
        if (url, ref) not in self._opened:
            try:
                self._opened[url, ref] = self._open(url, ref, named_in, origin)
            except Refusal as refusal:
                way_out = f"Clone it, and pass --checkout {without_password(url)}=FOLDER."
                self._opened[url, ref] = Refusal.of("git", f"{str(refusal).removesuffix('.')}. {way_out}")
        if isinstance(found := self._opened[url, ref], Refusal):
            raise found.at(origin)
        return found

    def _open(self, url: str, ref: str | None, named_in: Path, origin: Origin) -> Source:
        given = {_address(each): folder for each, folder in self._out.options.checkouts.items()}
        name = name_of(_address(url).rpartition("/")[2])
        if folder := given.get(_address(url)) or next(_clones(url, named_in), None):
            return self.at(folder, ref, origin, name)
        self.require_online(url)
        pinned = self.remotes.pinned(url, ref)
        if not pinned.startswith(ref or "HEAD"):
            text = f"A branch would move, so {ref or 'HEAD'} of {without_password(url)} is pinned to its latest commit."
            self._out.note(origin, text)
        return Source(name, self.remotes.elsewhere(url, pinned), {"url": without_password(url), "ref": pinned})

    def at(self, folder: Path, ref: str | None, origin: Origin, name: str | None = None) -> Source:
        """The working tree stands for the branch that is checked out."""
        folder, name = folder.resolve(), name or name_of(folder.resolve().name)
        if folder not in self.roots:
            self._out.note(
                origin, f"What is used of {folder.name} is copied into the fleet. Edit it there from now on."
            )
        self.roots.add(folder)
        store = self.enter_context(closing(LocalStore(folder))) if (folder / ".git").exists() else None
        head = store.resolve(None) if store else None
        if not (store and head):
            if ref:
                self._out.note(origin, f"{folder.name} has no commits, so its files are taken to be those of {ref}.")
            return Source(name, _Checkout(folder, self.used, store))
        default = store.repository.references.get(f"{TRACKING}HEAD")
        if not ref and default and str(default.target).replace(TRACKING, BRANCHES) != head.ref:
            ref = str(default.target)
        if (tip := store.resolve(ref)) is None:
            raise Refusal.of("unknown-ref", f'{folder.name} has no branch, tag or commit "{ref}"; fetch it')
        tree = None if head.commit == tip.commit else store.tree(tip.commit)
        return Source(name, tree or _Checkout(folder, self.used, store))


def _address(url: str) -> str:
    """A repository's URL, normalized so that its HTTPS and SSH forms are equal."""
    return (
        re.sub(r"^(\w+://)?([^/@]+@)?([^/:]+)(:[0-9]+(?=/))?[:/]+", r"\3/", url.lower())
        .rstrip("/")
        .removesuffix(".git")
    )


def _clones(url: str, file: Path) -> Iterator[Path]:
    """The file's ancestors that are clones of `url`, going by their origin or, if they have none, their name."""
    for folder in file.resolve().parents:
        origin = None
        if (folder / ".git").exists():
            with closing(LocalStore(folder)) as store:
                origin = store.origin
        is_named = _address(url).rpartition("/")[2] == folder.name.lower()
        if _address(origin) == _address(url) if origin and ":" in origin else is_named:
            yield folder


def root_of(file: Path) -> Path:
    """The root of the repository that holds this file, which Flux was bootstrapped from."""
    parents = file.resolve().parents
    above_clusters = (folder.parent for folder in parents if folder.name == "clusters")
    return next((folder for folder in parents if (folder / ".git").exists()), None) or next(above_clusters, parents[0])
