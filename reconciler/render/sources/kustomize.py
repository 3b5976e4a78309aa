"""A Kustomize folder, built by the real program from copies of the files that it names."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from reconciler import programs
from reconciler.documents.read import Parsed, read
from reconciler.documents.yaml_values import read_yaml
from reconciler.model.problems import FieldPath, Origin, Refusal
from reconciler.model.tree import Tree
from reconciler.model.values import dig, digest
from reconciler.render.sources.redaction import of_kustomization, without_values
from reconciler.render.sources.remote_bases import REMOTE, RemoteBase
from reconciler.render.sources.scratch import output_of, scratch
from reconciler.render.sources.source import Arguments, Fetch, Source, kustomization_in

MAX_REMOTE_DEPTH = 5
MAX_REMOTE_BASES = 100
_COPIES = ".remote-bases"

_PLUGINS = ("generators", "transformers", "validators")
_BASES = ("resources", "bases", "components", *_PLUGINS)
# Kustomize reads its keys in any case, so they are compared in lower case.
_FILE_KEYS = {
    "path",
    "paths",
    "files",
    "envs",
    "env",
    "crds",
    "configurations",
    "patchesstrategicmerge",
    "patches",
    "targetfilepath",
}
_FREE_TEXT = ("annotations", "commonAnnotations", "commonLabels", "labels")


class Kustomization(Source):
    def __init__(self, tree: Tree, folder: str, origin: Origin, fetch: Fetch) -> None:
        self._gathered = gathered = _Gathered(fetch)
        _Repository(tree, gathered).gather(folder, configures=False)
        if gathered.remotes and gathered.is_clashing:
            raise origin.refusal("refused-source", f"remote bases are copied to {_COPIES}; rename that folder")
        self._files = gathered.files | gathered.rewritten
        cached = output_of("kustomize", self._files, folder)
        if (output := cached.read()) is None:
            with scratch(self._files, origin) as root:
                output = cached.write(programs.run("kustomize", ["build", f"./{folder}"], root, redact=self._redacted))
        built = Origin(kustomization_in(tree, folder) or folder)
        self._documents = [Parsed(value, built) for value in read_yaml(output, built.file) if value is not None]

    @property
    def files(self) -> dict[str, bytes]:
        """The files that the build reads from its own repository, without remote bases."""
        return {path: data for path, data in self._gathered.files.items() if not path.startswith(_COPIES)}

    @property
    def identity(self) -> object:
        return self._files

    @property
    def content(self) -> Any:
        return [document.value for document in self._documents]

    def documents(self, arguments: Arguments) -> Iterable[Parsed]:
        return self._documents

    def _redacted(self, said: str) -> str:
        said = without_values(said, of_kustomization(self._gathered.files))
        for root, base in self._gathered.remotes.items():
            said = re.sub(rf"(\.\./)*{re.escape(root)}", f"({base})".replace("\\", "/"), said)
        return said


class _Gathered(Struct):
    """All that a build reads, by its path in the scratch folder."""

    fetch: Fetch
    files: dict[str, bytes] = field(default_factory=dict)
    rewritten: dict[str, bytes] = field(default_factory=dict)
    """Kustomizations that name copies in place of remote bases."""
    remotes: dict[str, RemoteBase] = field(default_factory=dict)
    visited: set[tuple[str, bool]] = field(default_factory=set)
    is_clashing: bool = False
    """Whether a local file is in the remote bases' folder, where it could replace a copy that was checked."""


class _Repository(Struct):
    """Collects the files that a build needs from one repository. No path may lead into another."""

    _tree: Tree
    _into: _Gathered
    _root: str = ""
    _through: tuple[RemoteBase, ...] = ()

    def gather(self, folder: str, *, configures: bool) -> None:
        """With `configures`, the folder's resources are the settings of generators or transformers."""
        path = kustomization_in(self._tree, folder)
        if path is None or (self._placed(path), configures) in self._into.visited:
            return  # Kustomize will report a missing or cyclic base.
        self._into.visited.add((self._placed(path), configures))
        documents = self._read(path)
        values = [self._gather_named(document, folder, configures) for document in documents]
        if any(value is not document.value for value, document in zip(values, documents, strict=True)):
            self._into.rewritten[self._placed(path)] = "\n---\n".join(map(_as_yaml, values)).encode()

    def _gather_named(self, document: Parsed, folder: str, configures: bool) -> Any:
        """Returns the kustomization as Kustomize is to read it."""
        for key in ("helmCharts", "helmChartInflationGenerator"):
            if dig(document.value, key):
                raise document.origin.at(key).refusal("refused-source", "use a helm source for a chart, not Kustomize")
        self._gather_files(document, folder)
        value = document.value
        for key, entries in value.items() if isinstance(value, dict) else ():
            if (role := str(key).casefold()) not in _BASES or not isinstance(entries, list):
                continue
            for index, entry in enumerate(map(str, entries)):
                origin = document.origin.at(key, index)
                if role not in _PLUGINS and "\n" not in entry and REMOTE.match(entry):
                    copy = self._gather_remote(RemoteBase.parse(entry, origin), origin, configures)
                    local = posixpath.relpath(f"/{copy}", f"/{self._placed(folder)}")
                    value = value | {key: [*value[key][:index], local, *value[key][index + 1 :]]}
                else:
                    self._gather_base(entry, folder, origin, configures or role in _PLUGINS)
        return value

    def _gather_remote(self, base: RemoteBase, origin: Origin, configures: bool) -> str:
        """Returns the copy's path. Each base has its own, as Kustomize reports a cycle if a base contains its user."""
        root = f"{_COPIES}/{digest(list(base))[:16]}"
        self._into.remotes[root] = base
        if base in self._through:
            raise origin.refusal("refused-source", "this remote base leads back to itself; remove the entry")
        if len(self._through) >= MAX_REMOTE_DEPTH or len(self._into.remotes) > MAX_REMOTE_BASES:
            most = f"{MAX_REMOTE_BASES} remote bases, {MAX_REMOTE_DEPTH} deep"
            raise origin.refusal("refused-source", f"a build may have {most}; commit some of them")
        try:
            tree = self._into.fetch(base.url, base.ref, origin)
        except Refusal as refusal:
            raise refusal.at(origin) from None
        try:
            if not (tree.is_folder(base.folder) and kustomization_in(tree, base.folder)):
                way_out = "name a folder that has one, or use source.git for plain manifests"
                raise Refusal.of("missing-file", f'there is no kustomization in "{base.folder}"; {way_out}')
            _Repository(tree, self._into, root, (*self._through, base)).gather(base.folder, configures=configures)
        except Refusal as refusal:  # The entry is the one line that its user can change.
            raise Refusal(*(origin.problem(each.code, f"in {base}, {each}") for each in refusal.problems)) from None
        return posixpath.join(root, base.folder)

    def _gather_base(self, entry: str, folder: str, origin: Origin, configures: bool) -> None:
        if configures and "\n" in entry:
            settings = [Parsed(value, origin) for value in read_yaml(entry, origin.file)]
        else:
            path = self._resolve(entry, folder, origin)
            if self._tree.is_folder(path):
                return self.gather(path, configures=configures)
            settings = self._read(path)
        for setting in settings if configures else ():
            if dig(setting.value, "apiVersion") != "builtin" or "Helm" in str(dig(setting.value, "kind")):
                raise setting.origin.refusal(
                    "refused-source", "Kustomize plugins are not run; commit what this one makes"
                )
            self._gather_files(setting, folder)
        return None

    def _gather_files(self, document: Parsed, folder: str) -> None:
        for place, text in _file_names(document.value):
            if REMOTE.search(text):
                self._resolve(text, folder, document.origin.at(*place))
            # Some of these keys also hold field paths, so a value that names no file in the tree is skipped.
            path = posixpath.normpath(posixpath.join(folder, text.rpartition("=")[2]))
            if not path.startswith(("/", "..")) and self._tree.exists(path) and not self._tree.is_folder(path):
                self._keep(path)

    def _resolve(self, entry: str, folder: str, origin: Origin) -> str:
        if REMOTE.search(entry):
            message = "only a base under resources, bases or components may be remote; commit this one"
            raise origin.refusal("refused-source", message)
        path = posixpath.normpath(posixpath.join(folder, entry))
        try:
            if not self._tree.exists(path):
                raise self._tree.missing(path)
        except Refusal as refusal:
            raise refusal.at(origin) from None
        return path

    def _read(self, path: str) -> list[Parsed]:
        return read(self._keep(path), path)

    def _keep(self, path: str) -> bytes:
        self._into.is_clashing |= not self._root and path.casefold().startswith(_COPIES)
        data = self._into.files[self._placed(path)] = self._tree.read(path)
        return data

    def _placed(self, path: str) -> str:
        return posixpath.join(self._root, path)


def _as_yaml(value: Any) -> str:
    """JSON is valid YAML, except for escaped surrogates and characters that YAML forbids or reads as line breaks."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _file_names(value: Any, place: FieldPath = (), is_named: bool = False) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _FREE_TEXT:
                yield from _file_names(item, (*place, key), str(key).casefold() in _FILE_KEYS)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _file_names(item, (*place, index), is_named)
    elif is_named and isinstance(value, str) and "\n" not in value:
        yield place, value
