"""A repository on this machine.

libgit2's push to a local path is not compare-and-swap and refuses a non-bare repository, so we open
the repository and move the branch ourselves.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, Option, RepositoryOpenFlag

from reconciler.git.config import entries, origin_url
from reconciler.git.store import BRANCHES, TAGS, TRACKING, PushConflict, Store, Tip, refuse_other_formats
from reconciler.git.tree import CommitTree
from reconciler.locks import locked
from reconciler.model.problems import Refusal

pygit2.option(Option.SET_EXTENSIONS, ["partialclone"], 1)  # How git marked a partial clone until 2.24.


class LocalStore(Store):
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self.lender: Callable[[], Store | None] = lambda: None
        """Returns the repository from which a partial clone borrows its missing objects."""
        try:
            self.repository = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except (pygit2.GitError, OSError, ValueError) as error:
            refuse_other_formats(self.location, error)
            raise Refusal.of("git-unreachable", f"{path} cannot be opened with git: {error}") from None

    @classmethod
    def around(cls, path: Path) -> "LocalStore | None":
        """The repository that holds a folder."""
        found = pygit2.discover_repository(str(path))
        return cls(Path(found)) if found else None

    @property
    def workdir(self) -> Path | None:
        return Path(self.repository.workdir).resolve() if self.repository.workdir else None

    @property
    def origin(self) -> str | None:
        return origin_url(self.repository.config)

    def tree(self, commit: str, path: str = ".") -> CommitTree | None:
        """A partial clone has every commit, and maybe not its files. Those are borrowed from origin's mirror."""
        if self._is_partial and not self._has_files(commit, path):
            if (origin := self.lender()) and origin.resolve(commit):
                self.repository.odb.add_disk_alternate(str(Path(origin.repository.path, "objects")))
            if not self._has_files(commit, path):
                message = (
                    f'this partial clone lacks files of commit {commit[:7]}. Run "git fetch --refetch --no-filter".'
                )
                raise Refusal.of("missing-commit", message)
        return super().tree(commit, path)

    @cached_property
    def _is_partial(self) -> bool:
        return any(name.endswith((".promisor", ".partialclone")) for _, name, _ in entries(self.repository.config))

    def _has_files(self, commit: str, path: str) -> bool:
        repository, steps = self.repository, [] if path == "." else path.split("/")

        def is_whole(oid: pygit2.Oid, below: list[str]) -> bool:
            entries = (each for each in repository[oid].peel(pygit2.Tree) if not below or each.name == below[0])
            return all(
                each.id in repository and (not isinstance(each, pygit2.Tree) or is_whole(each.id, below[1:]))
                for each in entries
                if each.filemode != FileMode.COMMIT
            )

        return (root := self.commit(commit).tree_id) in repository and is_whole(root, steps)

    def resolve(self, ref: str | None) -> Tip | None:
        repository = self.repository
        if ref in (None, "HEAD"):
            if repository.head_is_unborn:
                return None
            return Tip(str(repository.head.target), None if repository.head_is_detached else repository.head.name)
        # A CI checkout may know a branch only as origin's.
        candidates = (BRANCHES + ref, TAGS + ref, TRACKING + ref, f"refs/remotes/{ref}")
        for name in (ref,) if ref.startswith("refs/") else candidates:
            if pygit2.reference_is_valid_name(name) and (found := repository.references.get(name)):
                return Tip(str(found.peel(pygit2.Commit).id), found.resolve().name.replace(TRACKING, BRANCHES))
        try:
            return Tip(str(repository.revparse_single(ref).peel(pygit2.Commit).id), None)
        except (KeyError, ValueError, pygit2.GitError):
            return None

    def advance(self, ref: str, old: str | None, new: str) -> None:
        gitdir = self.common_dir
        with locked(gitdir / "reconciler.flock"):
            # Only we write this branch, under the lock above, so a git lock file was left by a killed pass.
            (gitdir / f"{ref}.lock").unlink(missing_ok=True)
            current = self.repository.references.get(ref)
            if (str(current.target) if current else None) != old:
                raise PushConflict
            if current:
                current.set_target(new)
            else:
                self.repository.references.create(ref, new)

    @property
    def common_dir(self) -> Path:
        """Where branches are kept, which for a linked worktree is in the main repository."""
        gitdir = Path(self.repository.path)
        pointer = gitdir / "commondir"
        return gitdir / pointer.read_text().strip() if pointer.exists() else gitdir
