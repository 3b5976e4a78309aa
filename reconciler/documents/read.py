"""A file to its documents, each of which knows where it was written."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Struct

from reconciler.documents.json_values import read_json
from reconciler.documents.lines import Lines
from reconciler.documents.manifest_cache import INTENT, is_kept, kept_or
from reconciler.documents.parser import parsed_ahead, parsing_ahead
from reconciler.documents.yaml_values import read_yaml
from reconciler.model.k8s.policy import PLAIN, SyncPolicy
from reconciler.model.problems import FieldPath, Origin

SUFFIXES = (".yaml", ".yml", ".json")


class Parsed(Struct, frozen=True):
    value: Any
    origin: Origin
    set_once: tuple[FieldPath, ...] = ()
    """As in Manifest, for a document that is a Kubernetes object."""
    policy: SyncPolicy = PLAIN


class Documents(list[Parsed]):
    """One file's documents. Commits with the same file share this object, so it must not be changed."""

    __slots__ = ("__weakref__", "models")

    models: dict[int, Any]
    """The validated model of each document, by position."""


_in_use: WeakValueDictionary[tuple[bytes | str, str, bool], Documents] = WeakValueDictionary()


def read(data: bytes | str, file: str, *, spelled: bool = False, may_keep: bool = False) -> Documents:
    """The file's non-empty documents. With `spelled`, scalars such as `1.10` or `yes` keep their spelling.

    `may_keep` lets the user's cache have them. They must be manifests or, with `spelled`, intents.
    """

    def parse() -> list[Any]:
        return parsed_ahead(data, spelled) or read_yaml(data, file, spelled=spelled)

    if (documents := _in_use.get((data, file, spelled))) is None:
        if _is_json(file):
            values = [read_json(data, file)]
        else:
            values = kept_or(data, parse, INTENT * spelled) if may_keep and isinstance(data, bytes) else parse()
        find = Lines(data).find
        documents = Documents(
            [Parsed(v, Origin(file, find, (index,))) for index, v in enumerate(values) if v is not None]
        )
        documents.models, _in_use[data, file, spelled] = {}, documents
    return documents


def reading(files: Iterable[tuple[str, bytes]], *, spelled: bool = False) -> AbstractContextManager[None]:
    """Declare the files that the block will read, so that a large batch is parsed on another core."""
    new = (data for file, data in files if not _is_json(file) and (data, file, spelled) not in _in_use)
    return parsing_ahead((data, spelled) for data in new if not is_kept(data, INTENT * spelled))


def _is_json(file: str) -> bool:
    return file[-5:].lower() == ".json"
