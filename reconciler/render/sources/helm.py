"""The `helm` source: a chart, rendered by `helm template`. No release is stored on any cluster."""

import base64
import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import Any

from reconciler import programs
from reconciler.documents.manifest_cache import kept_or
from reconciler.documents.read import Parsed
from reconciler.documents.yaml_values import read_yaml
from reconciler.downloads import Downloads
from reconciler.model.decisions import Release
from reconciler.model.facts import Capabilities
from reconciler.model.k8s.objects import ORDER_ANNOTATION, REPLACE_ANNOTATION, annotation, in_namespace, with_metadata
from reconciler.model.k8s.policy import HELM_POLICY, SyncPolicy, listed
from reconciler.model.k8s.secrets import folded
from reconciler.model.problems import FieldPath, Origin, Refusal
from reconciler.model.spec.source import Helm
from reconciler.model.structs import replace
from reconciler.model.tree import LFS_POINTER, Tree
from reconciler.model.values import Json, dig
from reconciler.render.hooks import helm as hooks
from reconciler.render.sources.background import result_of
from reconciler.render.sources.charts import chart_files, pull, unpacked
from reconciler.render.sources.generated import compared
from reconciler.render.sources.helm_clock import at_time
from reconciler.render.sources.helm_values import values_of
from reconciler.render.sources.redaction import of_chart, without_values
from reconciler.render.sources.scratch import Files, fingerprint, output_of, scratch
from reconciler.render.sources.source import ANY_TIME, Arguments, Source

_ASKS_RELEASE = re.compile(rb"\.Release\b(?!\.(Name|Namespace|Service)\b)|\bIs(Upgrade|Install)\b")
_ASKS_CLUSTER = re.compile(rb"\bCapabilities\b")
# Helm renders the deepest template first, and all share one `.Release`. No option sets its revision.
_FIRST_TEMPLATE = "chart/templates/" + "r/" * 40 + "revision.yaml"
# With these, Helm asks the server for its APIs and for `lookup`, and for nothing else.
_NO_RELEASES = {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": "releases.yaml"}


class Chart(Source):
    def __init__(self, tree: Tree, helm: Helm, origin: Origin, fleet_tree: Tree, downloads: Downloads) -> None:
        """The chart is in `tree`, and its values files in the fleet's."""
        self._helm, self._origin, self._fleet_tree = helm, origin, fleet_tree
        if helm.repo:
            tree.require_readable(helm.repo, origin.at("repo"))
            self._files = self._built = {
                "chart.tgz": pull(helm.repo, helm.chart, helm.version or "", origin, downloads)
            }
        else:
            found = chart_files(tree, posixpath.normpath(helm.chart), origin.at("chart"), downloads)
            self._files, self._built = ({f"chart/{path}": data for path, data in each.items()} for each in found)

    @property
    def identity(self) -> object:
        return self if self._helm.values_files else self._files  # Values files are read only as they are needed.

    @property
    def content(self) -> Any:
        """A change to a README or a dotfile counts only where it shows in a render."""
        is_left_out = re.compile(r"(?i)\.md$|(?<!chart)/\.|/\.(?!helmignore$)").search
        return fingerprint({path: data for path, data in self._files.items() if not is_left_out(path)})

    @cached_property
    def _text(self) -> bytes:
        return b"\n".join(data for path, data in unpacked(self._files) if "/crds/" not in path and path[-3:] != ".md")

    def asks(self, arguments: Arguments) -> tuple[bool, bool]:
        """Whether the chart may read the release, and the cluster's capabilities. Values can be templates too."""
        values = b"".join(values_of(self._helm, self._fleet_tree, arguments, self._origin).values())
        release, cluster = (bool(each.search(values)) for each in (_ASKS_RELEASE, _ASKS_CLUSTER))
        return release or self._asks[0] or self.reads_clock, cluster or self._asks[1]

    @cached_property
    def reads_clock(self) -> bool:
        return b"now" in self._text and at_time(self._built, ANY_TIME) != self._built

    @cached_property
    def _asks(self) -> list[bool]:
        return [bool(each.search(self._text)) for each in (_ASKS_RELEASE, _ASKS_CLUSTER)]

    def mentions(self, api: str) -> bool:
        return api.partition("/")[0].encode() in self._text

    def documents(self, arguments: Arguments) -> Iterable[Parsed]:
        files = self._built | values_of(self._helm, self._fleet_tree, arguments, self._origin)
        arguments.notes.chart = self._title
        known = arguments.capabilities and arguments.capabilities.with_crds(self._crds)
        documents = self._rendered(files, arguments, known)
        # CRDs from the chart's templates count as served too, unless it renders them only when they are missing.
        if known and (more := known.with_crds(crds := _crds_in(documents))) != known:
            again = (
                self._rendered(files, arguments, more) if any(map(self.mentions, more.served - known.served)) else ()
            )
            documents = list(again) if len(_crds_in(again)) >= len(crds) else documents
        return list(map(_marked, documents))

    @cached_property
    def _title(self) -> str | None:
        for path, data in unpacked(self._files):
            with suppress(Refusal):
                if path == "chart/Chart.yaml" and (about := next(iter(read_yaml(data, path, last_wins=True)), None)):
                    return f"{dig(about, 'name')} {dig(about, 'version')}"[:200]
        return None

    @cached_property
    def _crds(self) -> list[Json]:
        found = []
        for path, data in unpacked(self._files):
            with suppress(Refusal):
                found += read_yaml(data, path, last_wins=True) if path.startswith("chart/crds/") else []
        return _crds_in(Parsed(value, self._origin) for value in found)

    def _rendered(self, files: Files, arguments: Arguments, known: Capabilities | None) -> list[Parsed]:
        release = arguments.release or Release()
        try:
            (first, second), has_looked_up = self._outputs(files, arguments, release, known), False
        except Refusal:
            has_looked_up = True
            if not release.is_upgrade:
                raise
            # Many charts refuse an upgrade unless `lookup` finds the passwords that the install has made.
            installs = self._outputs(files, arguments, Release(time=release.time), known)
            secrets = [self._secrets(output, arguments) for output in installs]
            if known:
                first, second = self._outputs(files, arguments, release, known, secrets)
            else:
                first, second = self._outputs(files, arguments, release.replace(is_upgrade=False), known)
        if LFS_POINTER in first or base64.b64encode(LFS_POINTER[:39]) in first:
            raise self._origin.refusal(
                "lfs", "the chart reads a file that is a Git LFS pointer; commit the file itself"
            )
        if first == second:
            return self._split(first, may_keep=not (arguments.notes.secrets or has_looked_up))
        return list(compared(self._split(first), self._split(second), arguments.notes.drawn, self._origin))

    def _outputs(
        self,
        files: Files,
        arguments: Arguments,
        release: Release,
        known: Capabilities | None,
        secrets: Sequence[Sequence[Json]] = ((), ()),
    ) -> list[bytes]:
        """Two renders. What differs between them is random, such as a password."""
        intent, version, notes = arguments.names["intent"], arguments.kubernetes_version, arguments.notes
        time = release.time if self.reads_clock else None
        if self._helm.repo and (time or release.number != 1):
            # The .helmignore was applied when the chart was packaged. Unpacked, it would also match subcharts.
            files = {**dict(unpacked(files, levels=1)), "chart/.helmignore": b""}
        files = at_time(files, time) if time else files
        if release.number != 1:
            files = {**files, _FIRST_TEMPLATE: b'{{- $_ := set .Release "Revision" %d -}}' % release.number}
        command = ["template", self._helm.release_name or intent["name"], "./chart" + ".tgz" * ("chart.tgz" in files)]
        command += [f"--namespace={intent['namespace']}", "--include-crds"]
        command += ["--validate"] if known else [f"--kube-version={version}"] if version else []
        command += ["--is-upgrade"] * bool(release.is_upgrade)
        command += ["--skip-schema-validation"] * (notes.sealed is not None and not arguments.decrypt)
        command += [f"--values={path}" for path in files if path.startswith("values/")]
        cached = output_of("helm", files, command, known and known.digest)
        may_cache = not (notes.secrets or any(secrets))
        if may_cache and (output := cached.read()) is not None:
            return [output, output]

        def run() -> list[bytes]:
            from reconciler.render.sources.discovery_server import serving

            redact, outputs = partial(without_values, values=list(of_chart(files)), shortest=4), []
            with scratch({**files, "releases.yaml": b"[]"}, self._origin) as root:
                for found in secrets:
                    with ExitStack() as stack:
                        server = stack.enter_context(serving(known, found)) if known else None
                        env = _NO_RELEASES | {"HELM_KUBEAPISERVER": server} if server else {}
                        outputs.append(_without_tests(programs.run("helm", command, root, env, redact=redact)))
            return outputs

        outputs = result_of((cached.name, self._origin), run) if may_cache else run()
        if may_cache and outputs[0] == outputs[1]:
            cached.write(outputs[0])
        return outputs

    def _secrets(self, output: bytes, arguments: Arguments) -> list[Json]:
        found = (each.value for each in self._split(output) if dig(each.value, "kind") == "Secret")
        home = arguments.names["intent"]["namespace"]
        return [in_namespace(folded(each), dig(each, "metadata", "namespace") or home) for each in found]

    def _split(self, output: bytes, *, may_keep: bool = False) -> list[Parsed]:
        """Helm names each object's template in a comment."""
        _, *parts = re.split(rb"(?m)^---\n# Source: (.*)\n", output)
        documents = []
        for name, text in zip(map(bytes.decode, parts[::2]), parts[1::2], strict=True):
            file = name if self._helm.repo else f"{posixpath.normpath(self._helm.chart)}/{name.partition('/')[2]}"
            policy = SyncPolicy(is_shared=bool(re.match("[^/]+(/charts/[^/]+)*/crds/", name)))
            try:
                parse = partial(read_yaml, text, file, last_wins=True)
                values = kept_or(text, parse, b"last wins") if may_keep else parse()
            except Refusal as refusal:
                raise refusal.at(Origin(file)) from None
            documents += [Parsed(value, Origin(file), policy=policy) for value in values if value]
        return documents


def _without_tests(output: bytes) -> bytes:
    """`--skip-tests` would also drop a hook that has other events beside `test`."""

    def is_test(text: bytes) -> bool:
        with suppress(Refusal):
            found = read_yaml(text, "", last_wins=True) if hooks.HOOK.encode() in text and b"test" in text else ()
            return any(isinstance(body, dict) and hooks.is_test(body) and not hooks.phases(body) for body in found)
        return False

    return b"".join(text for text in re.split(rb"(?m)^(?=---\n# Source: )", output) if not is_test(text))


def _crds_in(documents: Iterable[Parsed]) -> list[Json]:
    return [each.value for each in documents if dig(each.value, "kind") == "CustomResourceDefinition"]


def _marked(document: Parsed) -> Parsed:
    """Add state format 1's annotations to a chart's object. Stored digests cover them; only `keep` has an effect."""
    body = document.value
    if annotation(body, HELM_POLICY) == "keep":
        body = with_metadata(body, annotations={"reconciler/prune": "false"})
    if annotation(body, hooks.HOOK) is None:
        return replace(document, value=body)
    phases = [each for each in listed(body, hooks.HOOK) if re.fullmatch("(pre|post)-(install|upgrade)", each)]
    if not phases or hooks.is_test(body):
        return replace(document, value=body, policy=SyncPolicy(is_extra=True, is_pinned=False))
    order = min(-100_000 if each.startswith("pre") else 100_000 for each in phases)
    order += weight if abs(weight := hooks.weight(body)) < 100_000 else 0
    body = with_metadata(body, annotations={ORDER_ANNOTATION: str(order), REPLACE_ANNOTATION: "true"})
    runs_once = body.get("kind") in ("Job", "Pod") and not any("upgrade" in each for each in phases)
    frozen: tuple[FieldPath, ...] = (("spec",), ("metadata", "labels")) if runs_once else ()
    return replace(document, value=body, set_once=(*document.set_once, *frozen))
