"""A part of another system's document that knows where it was written, and whether it has been read."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from reconciler.documents.validate import describe
from reconciler.model.problems import FieldPath, Origin, dotted
from reconciler.model.values import Json

_BOOKKEEPING = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MARKS = (_LAST_APPLIED, "deployment.kubernetes.io/revision", "batch.kubernetes.io/job-tracking")


def tidy(metadata: Mapping[str, Any]) -> Json:
    """The metadata without what the API server or kubectl added."""
    kept = {key: value for key, value in metadata.items() if key not in _BOOKKEEPING or key == "finalizers"}
    if isinstance(annotations := kept.get("annotations"), dict):
        kept["annotations"] = {key: value for key, value in annotations.items() if key not in _MARKS}
    return {key: value for key, value in kept.items() if value not in (None, {})}


class Node(Struct, frozen=True):
    """Whatever an importer leaves unread is reported as lost, so nothing can be dropped in silence."""

    raw: Any
    origin: Origin
    path: FieldPath = ()
    _read: set[FieldPath] = field(default_factory=set)

    def __getitem__(self, key: str | int) -> "Node":
        if self.raw is not None and not isinstance(self.raw, list if isinstance(key, int) else dict):
            raise self.mistyped("a map")
        raw: Any = self.raw or {}
        child = raw[key] if isinstance(key, int) else raw.get(key)
        return Node(child, self.origin.at(key), (*self.path, key), self._read)

    def __bool__(self) -> bool:
        return self.raw is not None

    def __iter__(self) -> Iterator["Node"]:
        if not isinstance(self.raw, list | None):
            raise self.mistyped("a list")
        return (self[index] for index in range(len(self.raw or ())))

    def items(self) -> Iterator[tuple[str, "Node"]]:
        if not isinstance(self.raw, dict | None):
            raise self.mistyped("a map")
        return ((key, self[key]) for key in self.raw or ())

    def first(self, *keys: str) -> "Node":
        """The first of these keys that is set, for a field that has had several names."""
        return next((self[key] for key in keys if self[key]), self[keys[-1]])

    def name(self) -> str:
        return self["metadata"]["name"].text()

    @property
    def was_read(self) -> bool:
        return bool(self._read)

    def take(self) -> Any:
        self._read.add(self.path)
        return self.raw

    def map(self) -> dict[str, Any]:
        return {key: node.take() for key, node in self.items()}

    def text(self, default: str | None = None) -> str:
        """The value as a string. It is required unless there is a default."""
        if isinstance(self.raw, dict | list) or (self.raw is None and default is None):
            raise self.mistyped("text")
        value = self.take()
        return default or "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    def count(self) -> int | None:
        if self and not (self.text().isascii() and self.text().isdecimal() and len(self.text()) < 10):
            raise self.mistyped("a whole number")
        return int(self.text()) if self else None

    def skip(self, *keys: str) -> None:
        """Mark fields that a fleet has no use for as read, so that they are not reported as lost."""
        for key in keys:
            self[key].take()

    def skip_bookkeeping(self) -> None:
        self.skip("apiVersion", "kind", "status")
        self["metadata"].skip(*_BOOKKEEPING)
        self["metadata"]["annotations"].skip(_LAST_APPLIED)

    def unread(self) -> Iterator["Node"]:
        if self.path in self._read or _is_blank(self.raw):
            return
        if not isinstance(self.raw, dict | list) or (
            self.path and not any(path[: len(self.path)] == self.path for path in self._read)
        ):
            yield self
        else:
            for child in self if isinstance(self.raw, list) else (node for _, node in self.items()):
                yield from child.unread()

    def mistyped(self, expected: str) -> Exception:
        message = f"{dotted(self.path) or 'the document'}: expected {expected}, found {describe(self.raw)}"
        return self.origin.refusal("invalid-value", message)


def _is_blank(raw: Any) -> bool:
    if isinstance(raw, dict | list):
        return all(map(_is_blank, raw.values() if isinstance(raw, dict) else raw))
    return raw is None or raw == ""
