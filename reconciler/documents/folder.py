"""A tree of files on disk."""

import errno
import os
import stat
from collections.abc import Callable
from io import FileIO
from pathlib import Path

from reconciler.model.problems import Problem, Refusal
from reconciler.model.tree import Entry, Parts, Tree

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the built-ins inside the package; a checkout has them beside it.
BUILT_IN_ROOT = _PACKAGE / "_builtin" if (_PACKAGE / "_builtin").is_dir() else _PACKAGE.parent

_SMALL_BYTES = 2**16
_ENTRIES = {stat.S_IFREG: Entry.FILE, stat.S_IFDIR: Entry.FOLDER, stat.S_IFLNK: Entry.LINK}


class Folder(Tree):
    def __init__(self, root: Path, is_ignored: Callable[[str], bool] = lambda path: False) -> None:
        self._root, self._is_ignored = str(root.resolve()), is_ignored
        self._entries: dict[Parts, tuple[Entry | None, int]] = {}
        """Cached types and sizes. Paths are resolved step by step, so the same folders are looked up many times."""
        self._small: dict[Parts, bytes] = {}
        """Small files are read ahead for the parser, and then again."""

    def _entry(self, parts: Parts) -> Entry | None:
        return self._stat(parts)[0]

    def _size(self, parts: Parts) -> int:
        return self._stat(parts)[1]

    def _stat(self, parts: Parts) -> tuple[Entry | None, int]:
        if (known := self._entries.get(parts)) is None:
            try:
                found = os.lstat(path := self._path(parts))
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                    return None, 0
                raise _unreadable(parts, error) from None
            entry = _ENTRIES.get(stat.S_IFMT(found.st_mode))
            is_submodule = entry is Entry.FOLDER and parts and os.path.lexists(f"{path}/.git")
            known = self._entries[parts] = Entry.SUBMODULE if is_submodule else entry, found.st_size
        return known

    def _names(self, parts: Parts) -> list[str]:
        try:
            with os.scandir(self._path(parts)) as found:
                return [each.name for each in found if not self._is_ignored("/".join((*parts, each.name)))]
        except OSError as error:
            raise _unreadable(parts, error) from None

    def _link(self, parts: Parts) -> str:
        try:
            return Path(self._path(parts)).readlink().as_posix()
        except OSError as error:
            raise _unreadable(parts, error) from None

    def _bytes(self, parts: Parts) -> bytes:
        if (data := self._small.get(parts)) is None:
            try:
                with FileIO(self._path(parts)) as file:
                    data = file.read()
            except OSError as error:
                raise _unreadable(parts, error) from None
            if len(data) <= _SMALL_BYTES:
                self._small[parts] = data
        return data

    def _path(self, parts: Parts) -> str:
        """A str, because building a Path takes longer than reading a small file."""
        return "/".join((self._root, *parts))


def _unreadable(parts: Parts, error: OSError) -> Refusal:
    message = f"it cannot be read ({error.strerror}); check its permissions"
    return Refusal(Problem("unreadable", message, file="/".join(parts) or "."))


BUILT_IN = Folder(BUILT_IN_ROOT)
