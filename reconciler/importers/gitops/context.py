"""The state of one import of Argo CD or Flux objects."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, field

from reconciler.importers.gitops.apps import App, Key
from reconciler.importers.gitops.repositories import Repositories
from reconciler.importers.node import Node
from reconciler.importers.output import Draft, Output, name_of
from reconciler.model.problems import Refusal, contained
from reconciler.model.values import dig

IN_CLUSTER = "in-cluster"


class Found(Struct, frozen=True):
    """An Argo CD or Flux object, and where the import found it."""

    node: Node
    file: Path
    """The file on disk that contains the object, or that led to it."""
    cluster: str
    """The cluster of the Argo CD or Flux that reads the object."""
    parent: App | None = None

    @property
    def key(self) -> Key:
        namespace = dig(self.node.raw, "metadata", "namespace") or "default"
        return self.cluster, str(self.node.raw.get("kind")), str(namespace), str(dig(self.node.raw, "metadata", "name"))

    def named(self, reference: Node, kind: str | None = None) -> Key:
        namespace = reference["namespace"].text("") or self.key[2]
        return self.cluster, kind or reference["kind"].text(), namespace, reference["name"].text()

    def draft(self) -> Draft:
        """A draft intent with the object's labels, except those that Flux adds."""
        node = self.node
        node.skip_bookkeeping()
        node["metadata"].skip("namespace", "annotations", "ownerReferences")
        labels = {key: each.text("") for key, each in node["metadata"]["labels"].items()}
        own = {key: text for key, text in labels.items() if not key.startswith("kustomize.toolkit.fluxcd.io/")}
        return Draft("Intent", name_of(node.name()), node.origin, metadata={"labels": own})


class Context(Struct):
    out: Output
    repositories: Repositories
    apps: list[App] = field(default_factory=list)
    objects: dict[Key, Found] = field(default_factory=dict)
    """The objects that others may refer to."""
    servers: dict[str, str] = field(default_factory=dict)
    """Each cluster's URL, by its name in Argo CD."""
    annotations: dict[str, dict[str, str]] = field(default_factory=dict)

    @contextmanager
    def losing(self, node: Node) -> Iterator[None]:
        """Record a failure to import this object as one loss, and go on with the others."""
        try:
            with contained(node.origin):
                yield
        except Refusal as refusal:
            first, name = refusal.problems[0], dig(node.raw, "metadata", "name")
            cause = first.message if first.file == node.origin.file else str(first)
            self.out.lose(node.origin, f"{node.raw.get('kind')} {name!s:.80} is left out: {cause}")
