"""The `path` and `manifests` sources: Kubernetes objects written out in full."""

import posixpath
from collections.abc import Iterable
from typing import Any

from reconciler.documents.read import SUFFIXES, Documents, Parsed, read
from reconciler.model.problems import Origin, Problem, Refusal
from reconciler.model.tree import Tree
from reconciler.model.values import plain
from reconciler.render.expressions import expand
from reconciler.render.sources.source import KUSTOMIZATIONS, Arguments, Fetch, Source, kustomization_in


def open_path(tree: Tree, path: str, origin: Origin, fetch: Fetch) -> Source:
    try:
        if not tree.exists(path):
            raise tree.missing(path)
        path = posixpath.normpath(path)
        if path.rpartition("/")[2] in KUSTOMIZATIONS:
            path = posixpath.dirname(path) or "."
        is_built = (is_folder := tree.is_folder(path)) and kustomization_in(tree, path)
        files = [] if is_built else list(tree.files(path, SUFFIXES)) if is_folder else [path]
    except Refusal as refusal:
        raise refusal.at(origin) from None
    # Applying the YAML of such a folder as it stands would run something other than what its author meant.
    for file in files:
        folder, _, name = file.rpartition("/")
        if name in (*KUSTOMIZATIONS, "Chart.yaml"):
            way_out = f"use source.helm with chart: {folder}" if name == "Chart.yaml" else f"name {folder} itself"
            raise origin.refusal("refused-source", f"{file} is no manifest; {way_out}")
    if not is_built:
        return Files(tree, files)
    from reconciler.render.sources.kustomize import Kustomization

    return Kustomization(tree, path, origin, fetch)


class Files(Source):
    def __init__(self, tree: Tree, files: Iterable[str]) -> None:
        self._files: list[Documents] = []
        problems: list[Problem] = []
        for file in files:
            try:
                self._files.append(read(tree.read(file), file, may_keep=True))
            except Refusal as refusal:
                problems += refusal.problems
        if problems:
            raise Refusal(*problems)
        self._documents = [document for documents in self._files for document in documents]

    @property
    def identity(self) -> object:
        return [document.origin for document in self._documents]

    @property
    def content(self) -> Any:
        return [document.value for document in self._documents]

    def documents(self, arguments: Arguments) -> Iterable[Parsed]:
        return self._documents


class Inline(Source):
    def __init__(self, manifests: list[Any], origin: Origin) -> None:
        self._manifests, self._origin = manifests, origin

    @property
    def identity(self) -> object:
        return self._origin

    @property
    def content(self) -> Any:
        return plain(self._manifests)

    def documents(self, arguments: Arguments) -> Iterable[Parsed]:
        expanded = plain(expand(self._manifests, arguments.names, self._origin))
        return [Parsed(value, self._origin.at(index)) for index, value in enumerate(expanded)]
