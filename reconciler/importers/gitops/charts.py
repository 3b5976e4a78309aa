"""A Helm chart and its values, as a source of the fleet."""

import posixpath

from msgspec import Struct, field

from reconciler.documents.read import Parsed, read
from reconciler.git.access import without_password
from reconciler.importers.gitops.manifests import listed
from reconciler.importers.gitops.repositories import Repositories, Source
from reconciler.importers.helm_set import layered
from reconciler.importers.node import Node
from reconciler.importers.output import Draft, Output, given
from reconciler.model.problems import Origin, Refusal
from reconciler.model.spec.source import Helm, is_pinned
from reconciler.model.tree import Overlay
from reconciler.model.values import Json, dig, maps_in, unexpandable
from reconciler.programs import TIME_LIMIT
from reconciler.render.sources import charts
from reconciler.render.sources.helm import Chart
from reconciler.render.sources.source import Arguments

UNKNOWN_VERSION = "0.0.0"


class ChartInstall(Struct):
    name: str
    namespace: str
    chart: str
    """A folder of `source`, or a name in `repo`."""
    source: Source | None = None
    repo: str | None = None
    version: str | None = None
    values_files: list[tuple[Source | None, str, bytes]] = field(default_factory=list)
    """Each file's source, its path there, and its content."""
    values: Json = field(default_factory=dict)

    @property
    def from_files(self) -> Json:
        documents = (each.value for _, path, data in self.values_files for each in read(data, path))
        return layered(*(each for each in documents if isinstance(each, dict)))

    def own_file(
        self, path: str, origin: Origin, repositories: Repositories
    ) -> tuple[Source | None, str, bytes | None]:
        """Read a file by its path from the chart's folder or, with a leading slash, from the repository's root."""
        if self.source:
            path = posixpath.normpath(path.lstrip("/") if path.startswith("/") else f"{self.chart}/{path}")
            return self.source, path, self.source.tree.read(path) if self.source.tree.exists(path) else None
        repositories.require_online(self.repo or "")
        package = charts.pull(self.repo or "", self.chart, self.version or "", origin, repositories.remotes.downloads)
        return None, path, dict(charts.unpacked({"chart.tgz": package}, 1)).get(posixpath.normpath(f"chart/{path}"))

    def spec(self, name: str, out: Output) -> Json:
        """The intent's source and values. Copies the files that they need into the fleet."""
        copied = self.source if self.source and not self.source.git else None
        files = _files(copied, self.chart) if copied else {}
        files |= {path: data for source, path, data in self.values_files if copied and source is copied}
        root = out.place(f"apps/{copied.name}", files) if copied else ""

        def placed(source: Source | None, path: str, data: bytes) -> str:
            if copied and source is copied:
                return f"{root}/{path}"
            return f"{out.place(f'values/{name}', {(base := posixpath.basename(path)): data})}/{base}"

        helm = given(
            repo=self.repo and without_password(self.repo),
            chart=posixpath.normpath(posixpath.join(root, self.chart)),
            version=self.version,
            releaseName=self.name,
            valuesFiles=[placed(*each) for each in self.values_files],
        )
        source = given(git=self.source and self.source.git, helm=helm)
        return given(namespace=self.namespace, source=source, values=unexpandable(self.values))

    def mentions(self, *texts: bytes) -> bool:
        files = _files(self.source, self.chart) if self.source else {}
        return any(text in data for path, data in files.items() if "/templates/" in f"/{path}" for text in texts)

    def documents(self, origin: Origin, repositories: Repositories) -> list[Parsed]:
        if self.repo:
            repositories.require_online(self.repo)
        files = {f"{number}.yaml": data for number, (_, _, data) in enumerate(self.values_files)}
        written = given(chart=self.chart, repo=self.repo, version=self.version)
        helm = Helm(**written, release_name=self.name, values_files=list(files))
        tree = self.source.tree if self.source else Overlay({})
        chart = Chart(tree, helm, origin, Overlay(files), repositories.remotes.downloads)
        names = {"intent": {"name": self.name, "namespace": self.namespace}}
        return list(chart.documents(Arguments(names, [Parsed(self.values, origin)])))


def _files(source: Source, folder: str, seen: tuple[str, ...] = ()) -> dict[str, bytes]:
    """A chart's files, with those of its `file://` dependencies."""
    tree, about = source.tree, posixpath.normpath(f"{folder}/Chart.yaml")
    files = {path: tree.read(path, as_is=True) for path in listed(tree, folder, ("",), hidden=True)}
    for entry in (e for each in read(tree.read(about), about) for e in maps_in(dig(each.value, "dependencies"))):
        if (link := str(entry.get("repository"))).startswith("file://") and folder not in seen:
            files |= _files(source, posixpath.normpath(posixpath.join(folder, link[7:])), (*seen, folder))
    return files


def exact(
    release: ChartInstall, written: Node, running: object, draft: Draft, repositories: Repositories, out: Output
) -> str:
    """The version to pin: the running one if the exported status has it, or else the newest in the range."""
    if is_pinned(wanted := written.text("*") or "*"):
        return wanted
    if isinstance(running, str) and is_pinned(running):
        out.note(written.origin, f"{release.chart} {wanted} is pinned to {running}, which is running.", draft)
        return running
    try:
        repositories.require_online(release.repo or "")
        found = charts.newest(release.repo or "", release.chart, wanted, TIME_LIMIT)
    except Refusal as refusal:
        reason = f'git must say which version of {release.chart} "{wanted}" means, and {str(refusal).removesuffix(".")}'
        out.lose(written.origin, f"{reason}. Write the one that runs in place of {UNKNOWN_VERSION}.", draft)
        return UNKNOWN_VERSION
    out.note(written.origin, f"{release.chart} {wanted} is pinned to {found}, the newest. Check that it runs.", draft)
    return found
