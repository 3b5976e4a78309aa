"""A Flux HelmRelease."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from reconciler.documents.read import read
from reconciler.importers.gitops.apps import App
from reconciler.importers.gitops.charts import ChartInstall, exact
from reconciler.importers.gitops.context import Context, Found
from reconciler.importers.gitops.flux_sources import referred, source_of
from reconciler.importers.gitops.kustomizations import cluster_of
from reconciler.importers.gitops.manifests import folder_in
from reconciler.importers.helm_set import typed, with_set
from reconciler.importers.node import Node
from reconciler.importers.output import Draft, given
from reconciler.model.problems import Refusal
from reconciler.model.values import Json, dig, maps_in, unexpandable
from reconciler.render.images import image_names

# These fields control how Helm runs, and do not affect what it renders.
_HOW = (
    "timeout", "remediation", "strategy", "createNamespace", "disableWait", "disableWaitForJobs", "cleanupOnFail",
    "disableOpenAPIValidation", "disableSchemaValidation", "disableTakeOwnership", "replace", "serverSideApply",
)  # fmt: skip


def convert(found: Found, context: Context) -> tuple[list[App], list[Found]]:
    draft, spec, cluster = found.draft(), found.node["spec"], cluster_of(found)
    if "sops" in found.node.raw:
        message = "its values are encrypted. Put them in a file of their own, for source.helm.valuesFiles."
        raise found.node.origin.refusal("encrypted", message)
    release = _release(found, draft, context)
    _add_values(release, found, draft, context)
    renderers = [each["kustomize"] for each in spec["postRenderers"]]
    images = [image.take() for each in renderers for image in each["images"]]
    patches = [patch for each in renderers for node in each["patches"] for patch in _patches(node, draft, context)]
    with suppress(Refusal):  # Kustomize ignores an image or patch that matches nothing. An intent would refuse it.
        made = [each.value for each in release.documents(spec.origin, context.repositories)] if renderers else []
        images = [each for each in images if str(dig(each, "name")) in image_names(made)]
        patches = [each for each in patches if any(_matches(each["target"], body) for body in made)]
    draft.spec = release.spec(draft.name, context.out) | given(
        images=unexpandable(images), patches=patches, suspend=spec["suspend"].take() or None
    )
    spec.skip("interval", "timeout", "maxHistory", "storageNamespace", "persistentClient", "rollback", "uninstall")
    spec.skip("waitStrategy")
    spec["driftDetection"].skip("mode")
    for action in (spec["install"], spec["upgrade"]):
        action.skip(*_HOW, *["crds"] * (action["crds"].raw != "Skip" or action.path[-1] == "upgrade"))
    if not spec["test"]["enable"].raw:
        spec.skip("test")
    needs = [((cluster, *found.named(each, "HelmRelease")[1:]), each.origin) for each in spec["dependsOn"]]
    context.out.lose_unread(found.node, draft)
    return [App((cluster, *found.key[1:]), draft, needs, found.parent)], []


def _matches(target: Json, body: Json) -> bool:
    return target["kind"] == dig(body, "kind") and target.get("name") in (None, dig(body, "metadata", "name"))


def _name(found: Found) -> str:
    spec = found.node["spec"]
    name = spec["releaseName"].text("") or "-".join(filter(None, (spec["targetNamespace"].text(""), found.key[3])))
    return name if len(name) <= 53 else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _release(found: Found, draft: Draft, context: Context) -> ChartInstall:
    spec, owner = found.node["spec"], found
    release, chart = (
        ChartInstall(_name(found), spec["targetNamespace"].text("") or found.key[2], ""),
        spec["chart"]["spec"],
    )
    status = found.node.raw.get("status")
    running = next(
        (each.get("chartVersion") for each in maps_in(dig(status, "history"))), dig(status, "lastAppliedRevision")
    )
    if (reference := spec["chartRef"]) and reference["kind"].text() == "HelmChart":
        chart = (owner := referred(found.named(reference), reference.origin, context)).node["spec"]
    elif reference and reference["kind"].text() == "OCIRepository":
        repository = referred(found.named(reference), reference.origin, context).node["spec"]
        release.repo, _, release.chart = repository["url"].text().rstrip("/").rpartition("/")
        wanted, running = repository["ref"].first("semver", "tag"), running and str(running).partition("+")[0]
        release.version = exact(release, wanted, running, draft, context.repositories, context.out)
        for unread in filter(None, (repository["ref"]["digest"], repository["verify"], repository["secretRef"])):
            context.out.lose(unread.origin, f"the OCIRepository's {unread.path[-1]} has no equivalent", draft)
        text = "Flux adds a digest to this chart's version. Pods that are labelled with it restart once, when adopted."
        context.out.note(reference.origin, text, draft)
        return release
    elif reference:
        release.source, release.chart = source_of(found, reference, context), "."
        return release
    chart.skip("interval", "reconcileStrategy")
    if chart["sourceRef"]["kind"].text() == "HelmRepository":
        repository = referred(owner.named(chart["sourceRef"]), chart["sourceRef"].origin, context).node["spec"]
        chart["sourceRef"].skip("apiVersion")
        release.repo, release.chart = repository["url"].text(), chart["chart"].text()
        release.version = exact(release, chart["version"], running, draft, context.repositories, context.out)
    else:
        release.source = source_of(owner, chart["sourceRef"], context)
        release.chart = folder_in(release.source, chart["chart"].text(), chart["chart"].origin)
        chart.skip("version")
    _add_values_files(release, chart, draft, context)
    return release


def _add_values_files(release: ChartInstall, chart: Node, draft: Draft, context: Context) -> None:
    """In Flux, `valuesFiles` replace the chart's own values.yaml."""
    paths, may_lack = [], chart["ignoreMissingValuesFiles"].take()
    for node in chart["valuesFiles"]:
        named = "/" * bool(release.source) + node.text()
        source, path, data = release.own_file(named, node.origin, context.repositories)
        if data is None and not may_lack:
            raise node.origin.refusal("missing-file", f'there is no values file "{path}"')
        paths.append(posixpath.normpath(path))
        release.values_files += [(source, path, data)] if data is not None else []
    if paths and posixpath.normpath(f"{release.chart if release.source else '.'}/values.yaml") not in paths:
        reason = "Flux leaves out the chart's own values.yaml, and Helm does not; check what that adds"
        context.out.lose(chart["valuesFiles"].origin, reason, draft)


def _add_values(release: ChartInstall, found: Found, draft: Draft, context: Context) -> None:
    """Precedence, highest first: `valuesFrom` with a targetPath, `values`, then the other `valuesFrom`."""
    spec, settings = found.node["spec"], []
    for reference in spec["valuesFrom"]:
        key, field = found.named(reference), reference["valuesKey"].text("values.yaml")
        reference.skip("optional", "targetPath")
        text = context.objects[key].node["data"][field].take() if key in context.objects else None
        if key[1] != "ConfigMap" or not isinstance(text, str) or "sops" in context.objects[key].node.raw:
            how = "encrypt them with SOPS, and name that file" if key[1] == "Secret" else "name a file of them"
            reason = f"the values in the {key[1]} {key[3]} are not carried over; {how} in source.helm.valuesFiles"
            context.out.lose(reference.origin, reason, draft)
        elif reference["targetPath"].raw:
            settings.append((reference["targetPath"], text))
        else:
            release.values_files.append(
                (None, field if field.endswith((".yaml", ".yml")) else f"{field}.yaml", text.encode())
            )
    release.values = spec["values"].map()
    for path, text in settings:
        is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        try:
            value = typed(text[1:-1] if is_quoted else text, is_text=is_quoted)
            release.values = with_set(release.values, path.text(), value, release.from_files)
        except ValueError as error:
            raise path.origin.refusal("invalid-value", str(error)) from None


def _patches(node: Node, draft: Draft, context: Context) -> Iterator[Json]:
    target = {key: each.text("") for key, each in node["target"].items() if key not in ("group", "version")}
    node.skip("target")
    for patch in (each.value for each in read(node["patch"].text(), node.origin.file)):
        match = given(**target or {"kind": dig(patch, "kind"), "name": dig(patch, "metadata", "name")})
        if (
            "kind" not in match
            or match.keys() - {"kind", "name", "namespace"}
            or re.search(r"[^-\w.:]", "".join(map(str, match.values())))
        ):
            context.out.lose(node.origin, "a patch names its objects by kind and name here; rewrite this one", draft)
        elif isinstance(patch, dict):
            metadata = {
                key: item for key, item in (patch.get("metadata") or {}).items() if key not in ("name", "namespace")
            }
            rest = {key: item for key, item in patch.items() if key not in ("apiVersion", "kind", "metadata")}
            yield {"target": match, "merge": unexpandable(given(metadata=metadata) | rest)}
        else:
            yield {"target": match, "json": unexpandable(patch)}
