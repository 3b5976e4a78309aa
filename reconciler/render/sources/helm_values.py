"""The values that a chart is given: its values files, then the intent's and its overrides'."""

from collections import ChainMap
from collections.abc import Iterator
from typing import Any

import orjson

from reconciler.documents.read import read
from reconciler.documents.scalars import spell
from reconciler.documents.yaml_values import read_yaml
from reconciler.model.problems import FieldPath, Origin, Refusal, dotted
from reconciler.model.spec.source import Helm, ValuesFile
from reconciler.model.tree import Tree
from reconciler.model.values import Spelled, as_list, dig, digest
from reconciler.render.expressions import expanded
from reconciler.render.sops import with_placeholders
from reconciler.render.sources.redaction import scalars
from reconciler.render.sources.source import Arguments


def values_of(helm: Helm, tree: Tree, arguments: Arguments, origin: Origin) -> dict[str, bytes]:
    """The values files to pass to Helm, one for each layer."""
    files = list(_files(helm, tree, arguments, origin.at("valuesFiles")))
    own = [orjson.dumps(_as_typed(layer.value, layer.origin)) for layer in arguments.values]
    arguments.notes.values = digest([[value for _, value in files], list(map(bytes.decode, own))])
    return {f"values/{number}.yaml": data for number, data in enumerate((*(data for data, _ in files), *own))}


def _files(helm: Helm, tree: Tree, arguments: Arguments, origin: Origin) -> Iterator[tuple[bytes, Any]]:
    """Each values file, as bytes for Helm and as parsed from git."""
    notes = arguments.notes
    for index, entry in enumerate(helm.values_files):
        file = entry if isinstance(entry, ValuesFile) else ValuesFile(path=entry)
        file = expanded(file, arguments.names, origin.at(index))
        try:
            if file.optional and not tree.exists(file.path):
                continue
            data = tree.read(file.path)
        except Refusal as refusal:
            raise refusal.at(origin.at(index)) from None
        documents = [document.value for document in read(data, file.path)]
        if not any(dig(document, "sops", "mac") for document in documents):
            yield data, documents
            continue
        if len(documents) > 1:
            raise Origin(file.path).refusal("encrypted", "an encrypted values file has one document; split it")
        written = {key: value for key, value in documents[0].items() if key != "sops"}
        notes.sealed = [*(notes.sealed or ()), *(text for text in scalars(written) if text.endswith(",type:bool]"))]
        if arguments.decrypt:
            unmerged = next(filter(None, read_yaml(data, file.path, merges=False)))
            values = _merged(arguments.decrypt(unmerged, Origin(file.path)))
        else:
            values = with_placeholders(written)
        notes.secrets += set(scalars(values)) - set(scalars(written)) if arguments.decrypt else ()
        yield orjson.dumps(values), written


def _merged(value: Any) -> Any:
    """sops authenticates each value with its path as written, so a `<<` is merged only after decrypting."""
    if not isinstance(value, dict):
        return list(map(_merged, value)) if isinstance(value, list) else value
    own = {key: _merged(item) for key, item in value.items()}
    others = as_list(own.get("<<", []))
    if not all(isinstance(each, dict) for each in others):
        return own
    own.pop("<<", None)
    return dict(ChainMap(own, *others))


def _as_typed(value: Any, origin: Origin, path: FieldPath = ()) -> Any:
    """Plain values for Helm. A scalar whose spelling would be silently lost, such as 1.10, is refused."""
    if isinstance(value, dict):
        return {str(key): _as_typed(item, origin, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_typed(item, origin, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, Spelled) and value.text.lower() != spell(value.value):
        meaning = spell(value.value)
        message = f"{dotted(('values', *path))}: the chart would get {meaning}. Write that, or quote it if it is text."
        raise origin.at(*path).refusal("invalid-value", message)
    return value.value if isinstance(value, Spelled) else value
