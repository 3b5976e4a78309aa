"""Files that have lost their documents by accident: emptied, stripped of their extension, or moved to an unread path.

Each would read as the removal of all its documents. So it stays in the tree as an unreadable file, which holds the
same intents as any other unreadable file would.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache

from reconciler.documents.load import HOMES
from reconciler.documents.read import SUFFIXES
from reconciler.documents.yaml_values import read_yaml
from reconciler.model.problems import Origin, Refusal
from reconciler.model.spec.fields import API_VERSION
from reconciler.model.tree import Entry, Parts, Tree
from reconciler.model.values import dig

Lost = Mapping[str, str]
"""Maps a lost file's path to where its documents went, or to an empty string if the file was emptied."""

_TEMPLATES = (".j2", ".tpl")
_ENDINGS = (*SUFFIXES, *_TEMPLATES, ".env", ".properties", "kustomization")
# A crash, or a redirection in PowerShell, leaves zeros and byte order marks. A yq or jq that finds nothing prints null.
_BLANK = re.compile(rb"(?:[\s\0\xef\xbb\xbf\xfe\xff]|---|\.\.\.|null|\[\])*+")
_LONGEST_EMPTY_LIST = 300
_COMMENT = re.compile(rb"#[^\n]*")


def lost_files(before: Tree, after: Tree, changed: Collection[str], known: Lost) -> dict[str, str]:
    """`changed` has every path that differs between the two trees, and `known` what `before` had lost already."""
    lost, gone, new_blanks = dict[str, str](), dict[str, str](), list[str]()
    for path in (path for path in {*changed, *known} if path.lower().endswith(_ENDINGS)):
        was, now = known.get(path) or path, _content(after, path)
        if now is not None:
            is_blank = _is_blank(now)
            lost |= {path: ""} if is_blank and (path in known or _has_documents(before, path)) else {}
            new_blanks += [path] * (is_blank and _content(before, path) is None)
        elif was != path and _has_documents(after, was):
            lost[path] = was
        elif path in known or _has_documents(before, was):
            gone[path] = was
    # In a large commit, only the few changed files that the loader does not read are inspected.
    strays = [p for p in sorted(changed) if gone and not _is_loaded(p) and not _has_documents(before, p)]
    names = cache(_names)
    loaded = cache(lambda: {name for p in changed if _is_loaded(p) for name in names(after, p)})
    for path, was in gone.items():
        old = names(before, was)
        old = old - {_stem(was)} if len(old) > 2 else old  # The file's name counts only where its documents have none.
        maybe = (p for p in strays if _may_be_lost(path, p, after))
        if _is_loaded(path):
            went = next((p for p in maybe if _is_stranded(path, old, p, names(after, p), loaded)), None)
        else:
            went = next((p for p in maybe if old & names(after, p)), None)
        lost |= {path: went} if went else {}
        # It may have been renamed and emptied at once.
        beside = [p for p in new_blanks if posixpath.dirname(p) == posixpath.dirname(path)]
        if beside and not any(old & names(after, p) for p in changed if p not in beside and _has_documents(after, p)):
            lost |= dict.fromkeys(beside, "")
    return dict(sorted((_cut_from(before, after, changed, known, loaded) | lost).items()))


def _cut_from(
    before: Tree, after: Tree, changed: Collection[str], known: Lost, loaded: Callable[[], set[object]]
) -> dict[str, str]:
    """The fleet's files that are still there, but have lost some of their documents to a file that is not read."""

    def stranded(stray: str) -> set[object]:
        if API_VERSION.encode() not in (_content(after, stray) or b""):
            return set()
        return {name for name in _names(after, stray) if isinstance(name, tuple) and name not in loaded()}

    found = {path: went for path, went in known.items() if went and _is_loaded(path) and stranded(went)}
    edited = [path for path in changed if _is_loaded(path)]
    for stray in sorted(path for path in changed if edited and not _is_loaded(path)):
        if documents := stranded(stray):
            found |= {path: stray for path in edited if documents & _names(before, path)}
    return {path: went for path, went in found.items() if _has_documents(after, path)}


def _is_loaded(path: str) -> bool:
    return path.split("/")[0] in HOMES and path.lower().endswith(SUFFIXES) and "/." not in path


def _is_stranded(
    path: str, old: set[object], stray: str, found: set[object], loaded: Callable[[], set[object]]
) -> bool:
    """Whether `stray` has something of the fleet's file `path` that no file which is read has now.

    `path` may have been empty or broken, so a document that is named like the file counts as its own.
    """
    shared = found & {*old, ("Intent", _stem(path)), ("Cluster", _stem(path))}
    if documents := {name for name in shared if isinstance(name, tuple)}:
        return not documents <= loaded()
    is_ours = any(isinstance(name, bytes) and API_VERSION.encode() in name for name in found)
    if is_ours and _stem(path) in found and not any(isinstance(name, tuple) for name in found):
        return True  # It was moved and broken at once.
    return bool(shared - {_stem(path)} or (shared and posixpath.dirname(stray) == posixpath.dirname(path)))


def _may_be_lost(path: str, stray: str, after: Tree) -> bool:
    """Whether `stray` may be `path`, misplaced: anywhere for a fleet document, or else unread within its source."""
    (folder, name), (other_folder, other) = posixpath.split(path), posixpath.split(stray)
    is_beside = folder == other_folder and _stem(stray).startswith(_stem(path))
    chart, is_template, _ = f"/{path}".rpartition("/templates/")
    endings = _TEMPLATES if name.endswith(".j2") else _ENDINGS if is_template else (*SUFFIXES, "kustomization")
    is_read = (other.lower().endswith(endings) or name.endswith(posixpath.splitext(other)[1] or "/")) and other[
        0
    ] != "."
    is_hidden = "/." in stray and stray.replace("/.", "/") == path
    has_lost_templates = (
        bool(chart) and f"/{stray}".startswith(f"{chart}/") and not after.exists(f"{chart[1:]}/templates")
    )
    return (
        _is_loaded(path)
        or (is_beside and not is_read)
        or is_hidden
        or (has_lost_templates and "/templates/" not in stray)
    )


def _names(tree: Tree, path: str) -> set[object]:
    """What identifies a file after a move: its stem, its bytes, and each document's kind and name."""
    found: set[object] = {_stem(path), data := _content(tree, path) or b""}
    with suppress(Refusal):
        named = ((dig(each, "kind"), dig(each, "metadata", "name")) for each in read_yaml(data, path))
        found |= {tuple(map(str, pair)) for pair in named if all(pair)}
    return found - {b""}


def _stem(path: str) -> str:
    return posixpath.basename(path).lstrip(".").partition(".")[0]


def _has_documents(tree: Tree, path: str) -> bool:
    return not _is_blank(_COMMENT.sub(b"", _content(tree, path) or b""))


def _is_blank(data: bytes) -> bool:
    """Whether a file is empty, or is the empty List that `kubectl get` prints when it finds nothing."""
    with suppress(Refusal):
        if len(data) <= _LONGEST_EMPTY_LIST and b"List" in data and b"#" not in data:
            return all(dig(each, "kind") == "List" and not dig(each, "items") for each in read_yaml(data, ""))
    return bool(_BLANK.fullmatch(data))


def _content(tree: Tree, path: str) -> bytes | None:
    """None if it is absent, or cannot be read anyway."""
    with suppress(Refusal):
        return tree.read(path) if tree.exists(path) else None
    return None


class WithLostFiles(Tree):
    def __init__(self, tree: Tree, lost: Lost) -> None:
        self._tree, self._lost = tree, {tuple(path.split("/")): went for path, went in lost.items()}
        self._folders: dict[Parts, set[str]] = {}
        for parts in self._lost:
            for depth, name in enumerate(parts):
                self._folders.setdefault(parts[:depth], set()).add(name)

    def _entry(self, parts: Parts) -> Entry | None:
        stand_in = Entry.FILE if parts in self._lost else Entry.FOLDER if parts in self._folders else None
        return self._tree._entry(parts) or stand_in

    def _names(self, parts: Parts) -> list[str]:
        there = self._tree._names(parts) if self._tree._entry(parts) else ()
        return list(self._folders.get(parts, set()).union(there))

    def _link(self, parts: Parts) -> str:
        return self._tree._link(parts)

    def _size(self, parts: Parts) -> int:
        return 0 if parts in self._lost else self._tree._size(parts)

    def _bytes(self, parts: Parts) -> bytes:
        if parts not in self._lost:
            return self._tree._bytes(parts)
        origin = Origin("/".join(parts))
        if went := self._lost[parts]:
            what = "part of this has moved to" if self._tree._entry(parts) else "this has become"
            message = f"{what} {went}, which is not read. Move it back; or, if that is meant, delete {went}."
            raise origin.refusal("misplaced", message)
        message = "the file had documents, and is now empty. Restore it; or, if that is meant, delete the file."
        raise origin.refusal("empty-file", message)
