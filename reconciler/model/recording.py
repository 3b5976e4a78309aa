"""Records which of a fleet's files a source reads, to detect later whether they have changed."""

from collections.abc import Iterable

from reconciler.model.problems import Origin
from reconciler.model.tree import Entry, Parts, Tree


class Recording(Tree):
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._asked: dict[Parts, bool] = {}
        """By path, whether its content was read, and not just its type."""
        self.is_whole = True
        """The source has read no other repository."""

    @property
    def reads(self) -> Iterable[str]:
        """The paths that were accessed. A trailing slash means that the content was read."""
        return ("/".join(parts) + "/" * is_read for parts, is_read in self._asked.items())

    def require_readable(self, url: str, origin: Origin) -> None:
        self._tree.require_readable(url, origin)

    def _entry(self, parts: Parts) -> Entry | None:
        self._asked.setdefault(parts, False)
        return self._tree._entry(parts)

    def _size(self, parts: Parts) -> int:
        return self._tree._size(parts)

    def _names(self, parts: Parts) -> list[str]:
        self._asked[parts] = True
        return self._tree._names(parts)

    def _link(self, parts: Parts) -> str:
        self._asked[parts] = True
        return self._tree._link(parts)

    def _bytes(self, parts: Parts) -> bytes:
        self._asked[parts] = True
        return self._tree._bytes(parts)


class Answers(dict[str, object]):
    """A tree's result for each of a Recording's `reads`. Look them up in their recorded order, folders first."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._folders: set[Parts] = {()}

    def __missing__(self, read: str) -> object:
        path, tree = read.removesuffix("/"), self._tree
        parts = tuple(path.split("/")) if path else ()
        entry = tree._entry(parts) if parts[:-1] in self._folders else None  # No link is followed.
        found: object = entry and entry.name
        if entry is Entry.FOLDER:
            self._folders.add(parts)
            found = found if path == read else sorted(tree._names(parts))
        elif entry is Entry.LINK:
            found = found, tree._link(parts)
        elif entry is Entry.FILE and path != read:
            found = tree._digest(parts)
        self[read] = found
        return found
