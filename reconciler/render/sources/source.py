"""What every kind of source has in common."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from msgspec import Struct, field

from reconciler.documents.read import Parsed
from reconciler.model.decisions import Release
from reconciler.model.facts import Capabilities
from reconciler.model.problems import FieldPath, Origin
from reconciler.model.tree import Tree
from reconciler.model.values import Json, digest

Fetch = Callable[[str, str, Origin], Tree]
"""Another repository's files, given its URL, a tag or a commit, and where it is named."""
ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
"""A chart's `now`, for a render that is only compared with another."""
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def kustomization_in(tree: Tree, folder: str) -> str | None:
    return next((path for name in KUSTOMIZATIONS if tree.exists(path := posixpath.normpath(f"{folder}/{name}"))), None)


class Notes(Struct):
    """What a source reports about a render, besides its documents."""

    drawn: set[str] = field(default_factory=set)
    """The words that the source generated at random."""
    values: str = ""
    """The digest of the values that it was given."""
    sealed: list[str] | None = None
    """None if no values are encrypted. Else the ciphertexts of booleans, whose placeholders do not vary with them."""
    secrets: list[str] = field(default_factory=list)
    """The decrypted values."""
    chart: str | None = None
    """The chart's name and version."""


class Arguments(Struct, frozen=True):
    names: Json
    """What expressions and templates see."""
    values: Sequence[Parsed]
    """The intent's own values, then each matching override's."""
    kubernetes_version: str | None = None
    release: Release | None = None
    capabilities: Capabilities | None = None
    decrypt: Callable[[Json, Origin], Json] | None = None
    """Without it, encrypted values are placeholders."""
    notes: Notes = field(default_factory=Notes)

    def origin_of(self, path: FieldPath) -> Origin:
        """The origin in the last layer that sets this value, or else the longest part of its path."""

        def depth(layer: Parsed) -> int:
            value = layer.value
            for reached, step in enumerate(path):
                if not isinstance(value, dict):
                    break
                if step not in value:
                    return reached
                value = value[step]
            return len(path)

        deepest = max(reversed(self.values), key=depth)
        return (deepest if depth(deepest) else self.values[0]).origin.at(*path)


class Watched(Struct):
    """A lazy template variable that records whether it was read."""

    value: Callable[[], Any]
    was_read: bool = False


class Source(ABC):
    @property
    @abstractmethod
    def content(self) -> Any:
        """What the source is made of. A change to it is a new revision."""

    @property
    def identity(self) -> object:
        """Equal across commits only if the documents and their line numbers are. By default it never is."""
        return self

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    @abstractmethod
    def documents(self, arguments: Arguments) -> Iterable[Parsed]: ...
