"""Imports Argo CD and Flux objects. One may deploy others, as in app-of-apps, and the import follows those too."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from reconciler.documents.folder import Folder
from reconciler.importers.gitops import application_sets, argocd, generators, helm_releases, kustomizations, manifests
from reconciler.importers.gitops.apps import App, Key, add_intents
from reconciler.importers.gitops.charts import ChartInstall
from reconciler.importers.gitops.context import IN_CLUSTER, Context, Found
from reconciler.importers.gitops.flux_sources import BOOTSTRAP
from reconciler.importers.gitops.repositories import Repositories, Source, root_of
from reconciler.importers.node import Node
from reconciler.importers.output import Output, name_of
from reconciler.model.problems import Origin, Refusal, listing
from reconciler.model.structs import replace
from reconciler.model.values import Json
from reconciler.render.sources.source import KUSTOMIZATIONS

# In conversion order, so that each kind finds the objects that earlier kinds deploy.
_CONVERTERS: dict[str, Callable[[Found, Context], tuple[list[App], list[Found]]]] = {
    "Application": argocd.convert,
    "ApplicationSet": application_sets.convert,
    "Kustomization": kustomizations.convert,
    "HelmRelease": helm_releases.convert,
}
_SOURCES = ("GitRepository", "HelmRepository", "OCIRepository", "HelmChart", "ArtifactGenerator", "Bucket")
_INSTEAD = {"AppProject": "bound its team with a Tenant", "Secret": "give reconciler the repository's credentials"}
MAX_OBJECTS = 20_000


def knows(value: Json) -> bool:
    return argocd.is_own(value) or kustomizations.is_own(value)


def made_by(folder: Path, out: Output, root: Path | None = None) -> list[Node] | None:
    """The objects that a chart or Kustomize folder renders, or None if none belongs to Argo CD or Flux."""
    root, origin = root or root_of(folder / "_"), Origin(str(folder))
    source, inside = Source(root.name, Folder(root)), folder.resolve().relative_to(root).as_posix()
    with Repositories(out) as repositories:
        if is_chart := (folder / "Chart.yaml").exists():
            release = ChartInstall(name_of(folder.resolve().name, 53), "default", inside, source)
            is_likely = release.mentions(*argocd.SIGNS, b".fluxcd.io/")
            documents = release.documents(origin, repositories) if is_likely else []
        else:
            documents = manifests.built(source, inside, {}, origin, repositories).documents
    if not any(knows(each.value) for each in documents):
        return None
    files = (root / each.origin.file.removeprefix(f"{root.name}/" * (not is_chart)) for each in documents)
    return [
        Node(each.value, replace(each.origin, file=os.path.relpath(file)))
        for each, file in zip(documents, files, strict=True)
    ]


class Reached(Struct, frozen=True):
    used: set[Path]
    """The files that are part of a source."""
    roots: set[Path]
    """The checkouts that sources are in."""
    lent: set[int]
    """The `id()`s of the other documents that supplied variables or values."""


def convert(nodes: Sequence[Node], others: Sequence[Node], out: Output) -> Reached:
    """`others` are the documents that no importer knows. Some may hold variables or values."""
    with Repositories(out) as repositories:
        context, done = Context(out, repositories), set[Key]()
        given = [_found(node, out) for node in nodes]
        lent = (
            _found(node, out) for node in others if isinstance(node.raw, dict) and node.raw.get("kind") == "ConfigMap"
        )
        context.objects = {each.key: each for each in (*lent, *given)}
        for each in (each for each in given if generators.is_cluster(each.node.raw)):
            with context.losing(each.node):
                generators.add_cluster(each.node, context)
        if out.options.in_cluster and len(named := set(filter(None, (_cluster_at(e.file) for e in given)))) > 1:
            message = f"--in-cluster names one cluster, and these files are of {listing(sorted(named))}; leave it out"
            raise Refusal.of("invalid-value", message)
        taken: dict[Key, Found] = {}
        is_bootstrapped = any(each.key[1] == "Kustomization" and _cluster_at(each.file) for each in given)
        for each in sorted(given, key=_turn):
            file = each.file.resolve()
            # In a repository that Flux is bootstrapped from, only what its Kustomizations reach is running.
            is_stray = is_bootstrapped and not _cluster_at(file) and not repositories.roots.isdisjoint(file.parents)
            if file in repositories.used or (is_stray and kustomizations.is_own(each.node.raw)):
                continue
            first = taken.setdefault(each.key, each).node
            if first.raw.get("spec") != each.node.raw.get("spec"):
                message = f"{each.key[1]} {each.key[3]:.80} is left out, as {first.origin} has one of that name"
                out.lose(each.node.origin, f"{message}; import them one at a time")
            _follow(each, done, context)
        _lose_overlays(others, list(taken.values()), repositories, out)
        add_intents(context.apps, out)
        return Reached(repositories.used, repositories.roots, {id(node) for node in others if node.was_read})


def _lose_overlays(others: Sequence[Node], taken: Sequence[Found], repositories: Repositories, out: Output) -> None:
    """Report each unreferenced Kustomize folder that edits an Application, as someone may apply it by hand."""
    specs = {each.key[1::2]: each.node.raw.get("spec") for each in taken if argocd.is_own(each.node.raw)}
    for node in others if specs else ():
        if (file := Path(node.origin.file)).name in KUSTOMIZATIONS and file.resolve() not in repositories.used:
            root = next((each for each in file.resolve().parents if each in repositories.roots), None)
            with suppress(Refusal):
                made = (_found(each, out) for each in made_by(file.parent, Output(out.options), root) or ())
                if any(specs.get(e.key[1::2]) != e.node.raw.get("spec") for e in made if argocd.is_own(e.node.raw)):
                    out.lose(node.origin, "this changes an Application, which is taken as written; import this folder")


def _found(node: Node, out: Output) -> Found:
    file = Path(node.origin.file)
    is_argo = isinstance(node.raw, dict) and argocd.is_own(node.raw)
    return Found(node, file, out.options.in_cluster or (None if is_argo else _cluster_at(file)) or IN_CLUSTER)


def _cluster_at(file: Path) -> str | None:
    """Flux's guides keep each cluster's objects in clusters/NAME."""
    steps = file.resolve().relative_to(root_of(file)).parts[:-1]
    if "clusters" not in steps[:-1]:
        return None
    below = steps[steps.index("clusters") + 1 :]
    homes = (n for n in range(1, len(below) + 1) if file.resolve().parents[len(below) - n].joinpath(BOOTSTRAP).is_dir())
    return "-".join(below[: next(homes, 1)])


def _turn(found: Found) -> tuple[bool, bool, int]:
    kinds = list(_CONVERTERS)
    is_root = found.key[1] == "Kustomization" and _cluster_at(found.file) is not None
    return not is_root, found.key[3] != BOOTSTRAP, kinds.index(found.key[1]) if found.key[1] in kinds else len(kinds)


def _follow(first: Found, done: set[Key], context: Context) -> None:
    pending = deque([first])
    while pending:
        found = pending.popleft()
        node, kind = found.node, found.key[1]
        if found.key in done or kind in _SOURCES or generators.is_cluster(node.raw):
            continue
        done.add(found.key)
        if len(done) > MAX_OBJECTS:
            raise node.origin.refusal("too-large", f"this leads to over {MAX_OBJECTS:,} objects; import them in parts")
        if kind not in _CONVERTERS:
            instead = f"; {_INSTEAD[kind]}" if kind in _INSTEAD else ""
            context.out.lose(node.origin, f"{kind} {found.key[3]:.80} has no equivalent{instead}")
            continue
        with context.losing(node):
            apps, children = _CONVERTERS[kind](found, context)
            context.apps += apps
            context.objects |= {child.key: child for child in children}
            for child in (child for child in children if generators.is_cluster(child.node.raw)):
                generators.add_cluster(child.node, context)
            pending += sorted(children, key=_turn)
