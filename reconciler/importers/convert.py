"""Routes the input documents to each system's importer, and writes the results to a folder."""

import re
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from reconciler.documents.folder import Folder
from reconciler.documents.load import load_documents
from reconciler.documents.saving import write_new
from reconciler.importers import emco, fluidos, gitops, kubefed, ovn4nfv, valet
from reconciler.importers.inputs import read_inputs
from reconciler.importers.node import Node
from reconciler.importers.output import Options, Output, numbered
from reconciler.model.problems import Problem, Refusal, counted, listing
from reconciler.model.values import Json, dig

# Each has `knows` and `convert`. A document goes to the first that knows it.
IMPORTERS = (fluidos, kubefed, emco, ovn4nfv, valet)


class Imported(Struct, frozen=True):
    files: list[Path]
    problems: list[Problem]


def convert(paths: Sequence[Path], folder: Path, options: Options) -> Imported:
    """Writes every file, or none."""
    out = Output(options, _known(folder))
    inputs, unknown = read_inputs(paths, out), list[Node]()
    claimed: dict[ModuleType, list[Node]] = {importer: [] for importer in (gitops, *IMPORTERS)}
    for node in inputs.nodes:
        importer = next((each for each in claimed if isinstance(node.raw, dict) and each.knows(node.raw)), None)
        (claimed[importer] if importer else unknown).append(node)
    reached, named = gitops.convert(claimed.pop(gitops), unknown, out), {path.resolve() for path in paths}

    def is_part_of_a_source(file: Path) -> bool:
        """A repository of Argo CD's or Flux's may hold much that neither reads."""
        file = file.resolve()
        return file in reached.used or (file not in named and not reached.roots.isdisjoint(file.parents))

    def is_in_a_source(node: Node) -> bool:
        return bool(reached.roots) and is_part_of_a_source(Path(node.origin.file))

    def is_used(node: Node) -> bool:
        return id(node) in reached.lent or (bool(reached.used) and Path(node.origin.file).resolve() in reached.used)

    idle = [node for node in unknown if not is_used(node)]
    for node in (node for node in idle if not is_in_a_source(node)):
        out.lose(node.origin, _why_unknown(node.raw))
    if passed := [node.origin for node in idle if is_in_a_source(node) and dig(node.raw, "metadata", "name")]:
        names = listing(dict.fromkeys(each.file for each in passed), 5)
        out.note(passed[0], f"Nothing that is imported reads these, so they are left out: {names}.")
    unreadable = [
        each for file, each in inputs.unreadable.items() if not is_part_of_a_source(file) or _may_run(file, reached)
    ]
    problems = [problem for refusal in unreadable for problem in refusal.problems]
    if options.values and not inputs.has_template:
        problems.append(
            Problem("template", "--values is for emcoctl files that are Go templates, and none of these is")
        )
    for importer, nodes in claimed.items():
        try:
            importer.convert([node for node in nodes if not is_used(node)], out)
        except Refusal as refusal:
            problems += refusal.problems
    out.keep_known_clusters()
    if out.losses and not options.allow_loss:
        message = f"{counted(len(out.losses), 'thing')} cannot be carried over. To go on without, pass --allow-loss."
        problems += (*out.losses, Problem("not-imported", message))
    if problems:
        raise Refusal(*problems)
    losses_file = next(name for name in numbered("NOT-IMPORTED", ".yaml") if not (folder / name).exists())
    files = {folder / path: data for path, data in out.finished(losses_file).items()}
    if not files:
        raise Refusal(*out.losses, Problem("not-imported", "there is nothing here that can be imported"))
    write_new(files)
    return Imported(list(files), [*(loss.as_warning() for loss in out.losses), *dict.fromkeys(out.notes)])


def _known(folder: Path) -> dict[tuple[str, str], Json]:
    documents = load_documents(Folder(folder)) if folder.is_dir() else {}
    known: dict[tuple[str, str], Json] = {key: {} for key in documents}
    for (kind, name), document in documents.items():
        if kind == "Cluster" and document:
            written = document.dump(mode="json", by_alias=True, exclude_unset=True)
            known[kind, name] = written["metadata"] | written.get("spec", {})
    return known


def _may_run(file: Path, reached: gitops.Reached) -> bool:
    """Whether an unreadable file that no source uses may still be an entry point for Argo CD or Flux."""
    return file.resolve() not in reached.used and re.search(rb"(argoproj|fluxcd)\.io/v", file.read_bytes()) is not None


def _why_unknown(value: object) -> str:
    if dig(value, "spec", "flavorType"):
        return "this is a patch to an offer, with no kind and no name. Apply it, and import the offer."
    if kind := dig(value, "kind"):
        title = f"{kind!s:.80} {dig(value, 'metadata', 'name')!s:.80}"
        return (
            f"{title} is not federated, has no fluidos-intent annotation, and is in no source of Argo CD's or "
            "Flux's, so nothing says where it runs"
        )
    return "this is no document of Argo CD, Flux, KubeFed, FLUIDOS, EMCO or Valet"
