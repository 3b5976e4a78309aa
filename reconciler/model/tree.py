"""A fleet's files, whether in a folder or in a commit.

Symlinks are resolved here and not by the file system, so that both kinds of tree behave alike and no path
can escape either.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping
from enum import Enum, auto
from hashlib import sha1

from reconciler.model.problems import Origin, Problem, Refusal, suggestion

MAX_FILE_BYTES = 64 * 2**20
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
MAX_LINKS = 40
MAX_ENTRIES = 200_000

# Skipping `shop.yam` would look like the removal of everything in it.
_MISSPELT = re.compile(r"\.(?!(yaml|yml|json)$)(y[aml]{1,4}|j[son]{2,4}|(ya?ml|json)\.txt)$", re.IGNORECASE)

Parts = tuple[str, ...]


class Entry(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()
    SUBMODULE = auto()


_FILE = Entry.FILE


def blob_id(data: bytes) -> str:
    """Git's blob ID, so that a file in a commit can be compared with one on disk without being read."""
    return sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _refuse(code: str, path: str, message: str) -> Refusal:
    return Refusal(Problem(code, message, file=path))


def _steps(text: str, path: str) -> list[str]:
    if text.startswith("/"):
        raise _outside(path)
    return [step for step in reversed(text.split("/")) if step not in ("", ".")]


def _outside(path: str) -> Refusal:
    return _refuse(
        "path-outside-fleet", path, f'"{path}" leads out of the fleet. Paths start at its root, and must stay inside.'
    )


class Tree(ABC):
    """Subclasses handle only resolved paths, with no symlink and no `..`."""

    _last: tuple[str | None, tuple[Parts, Entry | None], str | None] = None, ((), None), None
    """The last lookup: its path, its result and, for a file reached without symlinks, its folder."""

    @abstractmethod
    def _entry(self, parts: Parts) -> Entry | None: ...

    @abstractmethod
    def _names(self, parts: Parts) -> list[str]: ...

    @abstractmethod
    def _link(self, parts: Parts) -> str: ...

    @abstractmethod
    def _size(self, parts: Parts) -> int: ...

    @abstractmethod
    def _bytes(self, parts: Parts) -> bytes: ...

    def _digest(self, parts: Parts) -> str:
        """Empty for a file that is too large to read."""
        return blob_id(self._bytes(parts)) if self._size(parts) <= MAX_FILE_BYTES else ""

    def require_readable(self, url: str, origin: Origin) -> None:  # noqa: B027
        """Raises if these files may not use the repository. Files that belong to no tenant may use any."""

    def exists(self, path: str) -> bool:
        return self._resolve(path)[1] is not None

    def real_path(self, path: str) -> str:
        """The path with its symlinks resolved."""
        return "/".join(self._resolve(path)[0])

    def digest(self, path: str) -> str:
        """The digest of a file's content."""
        parts, entry = self._resolve(path)
        if entry is not Entry.FILE:
            raise self.missing(path)
        return self._digest(parts)

    def is_folder(self, path: str) -> bool:
        return self._resolve(path)[1] is Entry.FOLDER

    def names(self, folder: str) -> list[str]:
        parts, entry = self._resolve(folder)
        return self._visible(parts) if entry is Entry.FOLDER else []

    def read(self, path: str, *, as_is: bool = False) -> bytes:
        parts, entry = self._resolve(path)
        if entry is not Entry.FILE:
            raise self.missing(path)
        if not path.isascii() and path != (readable := path.encode(errors="replace").decode()):
            raise _refuse("encoding", readable, "the file's name is not UTF-8; rename it")
        if _MISSPELT.search(path):
            raise _refuse("misplaced", path, "the name's ending looks mistyped; make it .yaml, .yml or .json")
        if self._size(parts) > MAX_FILE_BYTES:
            raise _refuse("too-large", path, f"the file is over {MAX_FILE_BYTES >> 20} MiB; split it")
        if (data := self._bytes(parts)).startswith(LFS_POINTER) and not as_is:
            raise _refuse("lfs", path, "git has only a Git LFS pointer for this file; commit the file itself")
        return data

    def missing(self, path: str) -> Refusal:
        parts, _ = self._resolve(path)
        if parts and self._entry(parts[:-1]) is Entry.FOLDER and (beside := self._visible(parts[:-1])):
            return _refuse("missing-file", path, f'there is no file "{path}". {suggestion(parts[-1], beside)}')
        return _refuse("missing-file", path, f'there is no file "{path}". Paths start at the fleet\'s root.')

    def files(
        self, folder: str, suffixes: tuple[str, ...], but: Container[str] = (), *, hidden: bool = False
    ) -> Iterator[str]:
        """Every file below a folder with one of the suffixes, in order. By default, hidden files are skipped.

        An entry that cannot be followed is listed whatever its name, so that reading it tells why: it
        may stand for a folder full of documents.
        """
        pending: list[tuple[str, tuple[Parts, ...]]] = [(folder.rstrip("/"), ())]
        for _ in range(MAX_ENTRIES):
            if not pending:
                return
            path, above = pending.pop()
            if path in but:
                continue
            try:
                parts, entry = self._resolve(path)
            except Refusal:
                yield path
                continue
            if entry is Entry.FOLDER:
                if parts in above:
                    raise _refuse("bad-link", path, "the link leads to a folder that holds it; remove it")
                names = sorted(set(self._names(parts)) - {".git"}) if hidden else self._visible(parts)
                pending += [(f"{path}/{name}", (*above, parts)) for name in reversed(names)]
            elif entry is not None and (path.lower().endswith(suffixes) or _MISSPELT.search(path)):
                yield path
        raise _refuse("too-large", folder, f"the folder has over {MAX_ENTRIES:,} entries; split it")

    def _visible(self, parts: Parts) -> list[str]:
        return sorted(name for name in self._names(parts) if not name.startswith("."))

    def _resolve(self, path: str) -> tuple[Parts, Entry | None]:
        """Caches the last lookup: callers usually ask for the same path again, and then for another in its folder."""
        last, found, folder = self._last
        if path != last:
            head, _, name = path.rpartition("/")
            is_beside = head == folder and name[:1].isalnum() and "\0" not in name and "\\" not in name
            if is_beside and self._entry(parts := (*found[0][:-1], name)) is _FILE:
                found = parts, _FILE
            else:
                found = self._follow(path)
            self._last = path, found, head if found[1] is _FILE and "/".join(found[0]) == path else None
        return found

    def _follow(self, path: str) -> tuple[Parts, Entry | None]:
        parts: Parts = ()
        entry: Entry | None = Entry.FOLDER
        links = 0
        pending = _steps(path, path)
        unlinked = len(pending)  # Steps above this height in `pending` came from a link.
        while pending:
            step = pending.pop()
            if step.lower() == ".git" or (step == ".." and not parts):
                raise _outside(path)
            parts = parts[:-1] if step == ".." else (*parts, step)
            entry = None if "\0" in step or "\\" in step else self._entry(parts)
            if entry is Entry.SUBMODULE:
                raise _refuse("submodule", path, "git submodules are not read; commit the files themselves")
            if entry is Entry.LINK:
                if (links := links + 1) > MAX_LINKS:
                    raise _refuse("bad-link", path, "the link leads back to itself; remove it")
                unlinked = min(unlinked, len(pending))
                pending += _steps(self._link(parts), path)
                parts, entry = parts[:-1], Entry.FOLDER
            elif entry is None:
                if len(pending) >= unlinked:
                    raise _refuse("bad-link", path, "the link leads to nothing; fix it or remove it")
                break
        return parts, entry


class Overlay(Tree):
    """Files in memory, over another tree if there is one."""

    def __init__(self, files: Mapping[str, bytes], below: Tree | None = None) -> None:
        self._files, self._below = {tuple(path.split("/")): data for path, data in files.items()}, below
        self._folders: dict[Parts, set[str]] = {(): set()}
        for parts in self._files:
            for depth, name in enumerate(parts):
                self._folders.setdefault(parts[:depth], set()).add(name)

    def _entry(self, parts: Parts) -> Entry | None:
        own = Entry.FILE if parts in self._files else Entry.FOLDER if parts in self._folders else None
        return own or (self._below._entry(parts) if self._below else None)

    def _names(self, parts: Parts) -> list[str]:
        below = self._below._names(parts) if self._below and self._below._entry(parts) is Entry.FOLDER else ()
        return list({*self._folders.get(parts, ()), *below})

    def _link(self, parts: Parts) -> str:
        assert self._below is not None
        return self._below._link(parts)

    def _size(self, parts: Parts) -> int:
        return self._below._size(parts) if self._below and parts not in self._files else len(self._files[parts])

    def _bytes(self, parts: Parts) -> bytes:
        return self._below._bytes(parts) if self._below and parts not in self._files else self._files[parts]
