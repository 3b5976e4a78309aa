"""What we need of a git repository, wherever it is."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

import pygit2
from msgspec import Struct
from pygit2.enums import FileMode

from reconciler.git import signatures
from reconciler.git.tree import CommitTree
from reconciler.model.problems import Refusal

BRANCHES = "refs/heads/"
TAGS = "refs/tags/"
TRACKING = "refs/remotes/origin/"

GitError = pygit2.GitError

Edits = Mapping[str, str | None]
"""The new text of files by path. None removes a file."""


class PushConflict(Exception):
    """Another writer moved the branch after we read it."""


class Tip(Struct, frozen=True):
    commit: str
    ref: str | None
    """The full name of a branch or tag, or None for a bare commit."""


class Store(ABC):
    repository: pygit2.Repository
    location: str
    """The repository's path or URL. It has no password, so it is safe to show."""
    is_remote = False

    @abstractmethod
    def resolve(self, ref: str | None) -> Tip | None:
        """The current commit of a branch, tag or commit ID, fetched if need be. None stands for HEAD."""

    @contextmanager
    def expecting(self, ref: str | None) -> Iterator[None]:
        """In here, `ref` will be resolved after another, so a server may be asked for both at once."""
        yield

    @abstractmethod
    def advance(self, ref: str, old: str | None, new: str) -> None:
        """Move a branch, to any commit, if it is still at `old`. Otherwise raise PushConflict."""

    @property
    def is_bloated(self) -> bool:
        """Whether the mirror has so many objects that reopening it would rebuild it smaller."""
        return False

    @property
    def is_gone(self) -> bool:
        """Whether the mirror has been deleted from the cache."""
        return False

    def close(self) -> None:
        self.repository.free()

    def has(self, commit: str) -> bool:
        return commit in self.repository

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or (self.has(ancestor) and self.repository.descendant_of(commit, ancestor))

    def parents(self, commit: str) -> list[str]:
        return list(map(str, self.commit(commit).parent_ids))

    def is_ours(self, commit: str) -> bool:
        return signatures.is_ours(self.commit(commit))

    def times(self, commit: str, since: datetime) -> Iterator[datetime]:
        """The times of a commit and its first-parent ancestors back to `since`, newest first."""
        each = self.commit(commit)
        while (time := datetime.fromtimestamp(each.commit_time, UTC)) >= since:
            yield time
            if not (each.parent_ids and each.parent_ids[0] in self.repository):
                return
            each = each.parents[0]

    def author(self, commit: str) -> str:
        return self.commit(commit).author.raw_name.decode(errors="replace")

    def tree(self, commit: str, path: str = ".") -> CommitTree | None:
        root: pygit2.Object = self.commit(commit).tree
        for step in () if path == "." else path.split("/"):
            if not isinstance(root, pygit2.Tree) or step not in root:
                return None
            root = root[step]
        return CommitTree(self.repository, root) if isinstance(root, pygit2.Tree) else None

    def draft(self, parent: str | None, edits: Edits, message: str, now: datetime) -> str:
        """A commit that is on no branch yet."""
        tree = self._edited(self.commit(parent).tree if parent else None, edits)
        committer = signatures.Committer.of_this_process()
        who = pygit2.Signature(committer.name, committer.email, int(now.timestamp()), 0)
        parts = (who, who, committer.marked(message), tree, list[str | pygit2.Oid]([parent] if parent else []))
        if committer.key is None:
            return str(self.repository.create_commit(None, *parts))
        content = str(self.repository.create_commit_string(*parts))
        return str(self.repository.create_commit_with_signature(content, committer.sign(content.encode()).rstrip()))

    def commit(self, commit: str) -> pygit2.Commit:
        return self.repository[commit].peel(pygit2.Commit)

    def _edited(self, base: pygit2.Tree | None, edits: Edits) -> pygit2.Oid:
        builder = self.repository.TreeBuilder() if base is None else self.repository.TreeBuilder(base)
        folders: dict[str, dict[str, str | None]] = defaultdict(dict)
        for path, text in edits.items():
            name, _, below = path.partition("/")
            if below:
                folders[name][below] = text
            elif text is not None:
                builder.insert(name, self.repository.create_blob(text.encode()), FileMode.BLOB)
            elif builder.get(name) is not None:
                builder.remove(name)
        for name, inside in folders.items():
            old = builder.get(name)
            new = self._edited(old if isinstance(old, pygit2.Tree) else None, inside)
            if len(self.repository[new].peel(pygit2.Tree)):
                builder.insert(name, new, FileMode.TREE)
            elif old is not None:
                builder.remove(name)
        return builder.write()


def short_ref(ref: str) -> str:
    return ref.removeprefix(BRANCHES).removeprefix(TAGS)


def refuse_other_formats(location: str, error: Exception) -> None:
    """Refuse SHA-256 and reftable repositories, which libgit2 identifies only in its error text."""
    if "object format" in str(error):
        message = "has SHA-256 object names, and only SHA-1 can be read. Keep the fleet in a SHA-1 repository."
        raise Refusal.of("git-unsupported", f"{location} {message}") from None
    if "extensions.refstorage" in str(error):
        message = (
            'uses reftable, which cannot be read. Run "git refs migrate --ref-format=files", or give --repo a URL.'
        )
        raise Refusal.of("git-unsupported", f"{location} {message}") from None
