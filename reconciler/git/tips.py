"""The commits that a mirror tells the server that it has, so that a fetch brings only what is new.

libgit2 offers the 20 newest commits of all its refs, and stops if the server knows one. Were those all on the state
branch, the server would send the source's whole history again. So the tips are kept in a file, and only those that
suit a fetch are made refs for it. Nothing else needs a ref, as libgit2 collects no garbage.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import pygit2

_OFFERED = "refs/mirror/offered/"
_MOST_KEPT = 100


class Tips:
    def __init__(self, repository: pygit2.Repository) -> None:
        self._repository, self._file = repository, Path(repository.path, "reconciler-tips")
        self._tips: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._tips = msgspec.json.decode(self._file.read_bytes(), type=dict[str, str])

    def note(self, tips: Mapping[str, str]) -> None:
        """Takes the commit or tag that each of the server's refs is at, by full name. The mirror must have it."""
        if not tips.items() <= self._tips.items():
            others = [pair for pair in self._tips.items() if pair[0] not in tips]
            self._tips = dict([*others, *tips.items()][-_MOST_KEPT:])
            with suppress(OSError):
                self._file.write_bytes(msgspec.json.encode(self._tips))

    def offer(self, refs: Collection[str]) -> None:
        """Before a fetch of these refs: their own last tips or, if they are new to us, all the others'."""
        repository = self._repository
        own = [self._tips[ref] for ref in refs if ref in self._tips]
        for name in list(repository.references):
            repository.references.delete(name)
        for number, tip in enumerate(own or self._tips.values()):
            if tip in repository:
                repository.references.create(f"{_OFFERED}{number}", tip)
