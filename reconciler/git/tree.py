"""A fleet's files as one commit has them."""

import sys
from collections.abc import Iterator

import pygit2
from pygit2.enums import FileMode

from reconciler.model.tree import Entry, Parts, Tree

_ENTRIES = {FileMode.TREE: Entry.FOLDER, FileMode.LINK: Entry.LINK, FileMode.COMMIT: Entry.SUBMODULE}


class CommitTree(Tree):
    def __init__(self, repository: pygit2.Repository, root: pygit2.Tree) -> None:
        self._repository = repository
        self._folders: dict[Parts, pygit2.Tree] = {(): root}
        self._last_object: tuple[Parts, pygit2.Object] = (), root

    def differences(self, other: "CommitTree") -> Iterator[str]:
        """The paths of the files that only one has, or that differ. The two may be of different clones."""
        pending: list[tuple[str, pygit2.Tree | None, pygit2.Tree | None]] = [
            ("", self._folders[()], other._folders[()])
        ]
        while pending:
            folder, *sides = pending.pop()
            ours, theirs = ({entry.name: entry for entry in side or ()} for side in sides)
            for name in ours.keys() | theirs.keys():
                one, two = pair = ours.get(name), theirs.get(name)
                if one is None or two is None or one.id != two.id:
                    first, second = (entry if isinstance(entry, pygit2.Tree) else None for entry in pair)
                    pending += [(f"{folder}{name}/", first, second)] * (first is not None or second is not None)
                    yield from [f"{folder}{name}"] * any(isinstance(entry, pygit2.Blob) for entry in pair)

    def _object(self, parts: Parts) -> pygit2.Object:
        if (last := self._last_object)[0] != parts:
            # pygit2 leaks every name that it looks up. Interning limits that to one copy of each.
            last = self._last_object = parts, self._folder(parts[:-1])[sys.intern(parts[-1])]
        return last[1]

    def _folder(self, parts: Parts) -> pygit2.Tree:
        if parts not in self._folders:
            folder = self._object(parts)
            if not isinstance(folder, pygit2.Tree):
                raise KeyError(parts)
            self._folders[parts] = folder
        return self._folders[parts]

    def _entry(self, parts: Parts) -> Entry | None:
        if not parts:
            return Entry.FOLDER
        try:
            return _ENTRIES.get(self._object(parts).filemode, Entry.FILE)
        except KeyError:
            return None

    def _names(self, parts: Parts) -> list[str]:
        return [entry.name or "" for entry in self._folder(parts)]

    def _link(self, parts: Parts) -> str:
        return self._bytes(parts).decode(errors="replace")

    def _size(self, parts: Parts) -> int:
        return self._repository.odb.read_header(self._object(parts).id)[1]

    def _digest(self, parts: Parts) -> str:
        return str(self._object(parts).id)

    def _bytes(self, parts: Parts) -> bytes:
        return self._object(parts).read_raw()
