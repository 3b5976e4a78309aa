"""The files that an import is given, as documents."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from reconciler.documents.read import SUFFIXES, read
from reconciler.importers import gitops, mspl
from reconciler.importers.emco import templates
from reconciler.importers.node import Node
from reconciler.importers.output import Output
from reconciler.model.problems import Origin, Refusal
from reconciler.model.tree import MAX_FILE_BYTES
from reconciler.model.values import dig
from reconciler.render.sources.source import KUSTOMIZATIONS


class Inputs(Struct):
    nodes: list[Node] = field(default_factory=list)
    unreadable: dict[Path, Refusal] = field(default_factory=dict)
    has_template: bool = False


def read_inputs(paths: Sequence[Path], out: Output) -> Inputs:
    found, files = Inputs(), dict[Path, Path]()
    for path in paths:
        files |= {file.resolve(): file for file in _files(path, found, out, is_given=True)}
    if out.options.values:
        files.pop(out.options.values.resolve(), None)
    for file in files.values():
        try:
            found.nodes += _documents(file, found, out)
        except Refusal as refusal:
            found.unreadable[file] = refusal
    return found


def _files(path: Path, found: Inputs, out: Output, *, is_given: bool = False) -> Iterator[Path]:
    """The input files under a path. A chart, or a Kustomize folder named directly, is rendered into `found` instead."""
    if not path.is_dir():
        yield from [path] * (is_given or (path.is_file() and path.suffix.lower() in (*SUFFIXES, ".xml")))
        return
    is_chart = (path / "Chart.yaml").exists()
    if is_chart or (is_given and any((path / name).exists() for name in KUSTOMIZATIONS)):
        with suppress(*[Refusal] * (not (is_given and is_chart))):
            if made := gitops.made_by(path, out):
                found.nodes += made
                return
    for child in [] if is_chart else sorted(path.iterdir()):
        if not (child.name.startswith(".") or (child.is_dir() and child.is_symlink())):
            yield from _files(child, found, out)


def _documents(file: Path, found: Inputs, out: Output) -> list[Node]:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Origin(str(file)).refusal("too-large", f"the file is over {MAX_FILE_BYTES >> 20} MiB; split it")
    data, nodes = file.read_bytes(), list[Node]()
    if file.suffix.lower() == ".xml":
        mspl.convert_file(data, file.stem, str(file), out)
        return []
    found.has_template |= (is_template := templates.is_template(data))
    for parsed in templates.filled(data, str(file), out.options.values) if is_template else read(data, str(file)):
        value, origin = parsed.value, parsed.origin
        if str(dig(value, "kind")).endswith("List") and isinstance(value.get("items"), list):
            value, origin = value["items"], origin.at("items")
        is_list = isinstance(value, list)
        nodes += [Node(item, origin.at(n)) for n, item in enumerate(value)] if is_list else [Node(value, origin)]
    return nodes
