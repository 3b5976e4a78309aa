"""A folder of manifests or a Kustomize folder, as a source of the fleet."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct, field

from reconciler.documents.read import SUFFIXES, Parsed, read
from reconciler.documents.round_trip import dumped
from reconciler.importers.gitops.repositories import Repositories, Source
from reconciler.importers.output import Output, given
from reconciler.model.problems import Origin, Refusal
from reconciler.model.tree import Overlay, Tree
from reconciler.model.values import Json, dig, maps_in
from reconciler.render.sources.kustomize import Kustomization
from reconciler.render.sources.source import KUSTOMIZATIONS, kustomization_in

_APPENDED = ("patches", "components", "labels")
_BY_NAME = ("images", "replicas")


class Manifests(Struct):
    source: Source
    folder: str
    files: dict[str, bytes]
    documents: list[Parsed]
    is_as_written: bool
    """Whether the folder, used as a source unchanged, renders exactly these documents."""
    is_built: bool = False
    edited: list[Json] | None = field(default=None)
    """The objects, if the import has edited them so that no folder renders them."""

    @property
    def objects(self) -> list[Json]:
        return [each.value for each in self.documents] if self.edited is None else self.edited

    def spec(self, name: str, out: Output) -> Json:
        """The intent's source. Copies the files that it needs into the fleet."""
        if self.edited is not None:
            return {"path": out.place(f"apps/{name}", {"objects.yaml": dumped(*self.edited).encode()}, is_alone=True)}
        if self.source.git and self.is_as_written:
            return {"git": self.source.git, "path": self.folder}
        if self.is_built:
            return {"path": posixpath.normpath(f"{out.place(f'apps/{self.source.name}', self.files)}/{self.folder}")}
        inside = {posixpath.relpath(path, self.folder): data for path, data in self.files.items()}
        return {"path": out.place(f"apps/{name}", inside, is_alone=True)}


def folder_in(source: Source, path: str, origin: Origin) -> str:
    folder = posixpath.normpath(path.lstrip("/") or ".")
    if not source.tree.is_folder(folder):
        raise origin.refusal(
            "missing-file", f'{source.name} has no folder "{folder}". If it is not the repository, pass --checkout.'
        )
    return folder


def listed(tree: Tree, folder: str, suffixes: tuple[str, ...] = SUFFIXES, *, hidden: bool = False) -> list[str]:
    return [posixpath.normpath(path) for path in tree.files(folder, suffixes, hidden=hidden)]


def plain(source: Source, folder: str, paths: Iterable[str]) -> Manifests:
    """The manifests in these files. Files with no Kubernetes object are skipped."""
    files, documents = dict[str, bytes](), list[Parsed]()
    for path in paths:
        data = source.tree.read(path)
        found = (
            read(data, source.shown(path))
            if b"apiVersion" in data and b"+argocd:skip-file-rendering" not in data
            else []
        )
        if any(dig(each.value, "apiVersion") and dig(each.value, "kind") for each in found):
            files[path] = data
            documents += (item for each in found for item in _items(each))
    return Manifests(source, folder, files, documents, list(files) == listed(source.tree, folder))


def _items(document: Parsed) -> list[Parsed]:
    if dig(document.value, "kind") != "List":
        return [document]
    return [Parsed(item, document.origin.at("items", n)) for n, item in enumerate(document.value.get("items") or ())]


def built(source: Source, folder: str, edits: Json, origin: Origin, repositories: Repositories) -> Manifests:
    """Run Kustomize with `edits` in the folder's own kustomization, as Argo CD and Flux do. An overlay would differ."""
    tree, path = source.tree, kustomization_in(source.tree, folder)
    if edits:
        own: object = next((each.value for each in read(tree.read(path), path)), {}) if path else {}
        if not isinstance(own, dict):
            raise origin.refusal("invalid-value", f"{path} is no kustomization")
        path = path or posixpath.normpath(f"{folder}/{KUSTOMIZATIONS[0]}")
        tree = Overlay({path: dumped(_edited(own, edits)).encode()}, tree)
    made = Kustomization(tree, folder, origin, repositories.fetch)
    written: dict[tuple[object, object], Origin] = {}
    for file, data in sorted(made.files.items(), key=lambda each: len(each[1])):  # A patch is shorter than its base.
        with suppress(Refusal):
            found = read(data, source.shown(file)) if file.endswith(SUFFIXES) else []
            written |= {_name(each.value): each.origin for each in found}
    whole = Origin(source.shown(path or folder))
    documents = [Parsed(each, written.get(_name(each), whole)) for each in made.content]
    return Manifests(source, folder, made.files, documents, not edits, is_built=True)


def _name(body: object) -> tuple[object, object]:
    return str(dig(body, "kind")), str(dig(body, "metadata", "name"))


def _edited(kustomization: Json, edits: Json) -> Json:
    found = dict(kustomization)
    for key, value in edits.items():
        had = found.get(key)
        if key in _BY_NAME:
            names = [dig(each, "name") for each in value]
            old = {dig(each, "name"): each for each in maps_in(had)}
            # As `kustomize edit` has it, a star keeps what was there.
            new = ({k: dig(old.get(each.get("name")), k) if v == "*" else v for k, v in each.items()} for each in value)
            found[key] = [*(each for each in had or () if dig(each, "name") not in names), *(given(**e) for e in new)]
        else:
            found[key] = (
                [*(had or ()), *value]
                if key in _APPENDED
                else (had or {}) | value
                if isinstance(value, dict)
                else value
            )
    return found


def resources_below(source: Source, folder: str) -> list[str]:
    """What Flux lists in the kustomization that it makes for a folder which has none."""
    found: list[str] = []
    for path in (posixpath.normpath(f"{folder}/{name}") for name in source.tree.names(folder)):
        if source.tree.is_folder(path):
            found += [path] if kustomization_in(source.tree, path) else resources_below(source, path)
        elif path.endswith((".yaml", ".yml")):
            found += plain(source, path, [path]).files
    return found


def on_every_object(objects: Sequence[Json], metadata: Json) -> list[Json]:
    """Patches that add labels or annotations."""
    kinds = dict.fromkeys(str(dig(body, "kind")) for body in objects) if given(**metadata) else {}
    return [{"target": {"kind": kind}, "merge": {"metadata": given(**metadata)}} for kind in kinds]


def less(manifests: Manifests, is_gone: Callable[[Json], bool]) -> list[Parsed]:
    """Removes Argo CD's or Flux's own objects from the manifests, and returns them."""
    documents = manifests.documents
    if gone := [each for each in documents if is_gone(each.value)]:
        manifests.edited = [each.value for each in documents if not is_gone(each.value)]
    return gone
