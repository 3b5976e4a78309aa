"""A Flux Kustomization."""

import posixpath
import re
from pathlib import PurePosixPath

from reconciler.documents.read import Parsed
from reconciler.documents.write import write
from reconciler.documents.yaml_values import read_yaml
from reconciler.importers.gitops import manifests
from reconciler.importers.gitops.apps import App
from reconciler.importers.gitops.context import Context, Found
from reconciler.importers.gitops.flux_sources import BOOTSTRAP, referred, source_of
from reconciler.importers.gitops.manifests import Manifests
from reconciler.importers.node import Node
from reconciler.importers.output import Draft, given
from reconciler.model.k8s.objects import PRUNE_ANNOTATION, REPLACE_ANNOTATION
from reconciler.model.problems import Origin
from reconciler.model.values import Json, dig, unexpandable
from reconciler.render.sources.source import kustomization_in

_SUBSTITUTE = "kustomize.toolkit.fluxcd.io/substitute"
_VARIABLE = re.compile(r"\$(\$)|\$\{(\w+)(?::?[-=]([^{}]*))?\}|(\$\{[^}]*\})")
_CIPHERTEXT = b"ENC[AES256_GCM"
_GROUNDWORK = {
    *("Namespace", "ConfigMap", "Secret", "ServiceAccount", "CustomResourceDefinition", "PriorityClass"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "ResourceQuota", "LimitRange", "NetworkPolicy"),
}


def is_own(body: Json) -> bool:
    return bool(re.match(r"([a-z.]+\.)?fluxcd\.(controlplane\.)?io/", str(dig(body, "apiVersion"))))


def _is_flux_itself(body: Json) -> bool:
    return bool(dig(body, "metadata", "labels", "app.kubernetes.io/part-of") == "flux")


def cluster_of(found: Found) -> str:
    """A kubeconfig's Secret is taken to be named after its cluster."""
    secret = found.node["spec"]["kubeConfig"]["secretRef"]
    secret.skip("key")
    return secret["name"].text(found.cluster).removesuffix("-kubeconfig")


def convert(found: Found, context: Context) -> tuple[list[App], list[Found]]:
    draft, spec, out = found.draft(), found.node["spec"], context.out
    source, cluster = _manifests(found, context), cluster_of(found)
    _substitute(source, found, draft, context)
    kubeconfigs = {dig(each.value, "spec", "kubeConfig", "secretRef", "name") for each in source.documents}

    def is_for_flux(body: Json) -> bool:
        is_kubeconfig = dig(body, "kind") == "Secret" and dig(body, "metadata", "name") in kubeconfigs
        return is_own(body) or _is_flux_itself(body) or is_kubeconfig

    brought = manifests.less(source, is_for_flux)
    for path, data in source.files.items():
        if _CIPHERTEXT in data and not re.search(rb"""kind['"]?: *['"]?(Secret|HelmRelease)""", data):
            out.lose(
                Origin(source.source.shown(path)), "only a Secret's values can be encrypted; move them to one", draft
            )
    needs = [((cluster, *found.named(each, "Kustomization")[1:]), each.origin) for each in spec["dependsOn"]]
    objects = source.objects
    app = App((cluster, *found.key[1:]), draft, needs, found.parent, {dig(o, "kind") for o in objects} <= _GROUNDWORK)
    prunes, policy = spec["prune"].take(), spec["deletionPolicy"].text("MirrorPrune")
    marks = ({} if prunes else {PRUNE_ANNOTATION: "false"}) | (
        {REPLACE_ANNOTATION: "true"} if spec["force"].take() else {}
    )
    common = {key: unexpandable(spec["commonMetadata"][key].map()) for key in ("labels", "annotations")}
    if objects:
        draft.spec = {"namespace": spec["targetNamespace"].text("default"), "source": source.spec(draft.name, out)}
        draft.spec |= given(
            patches=manifests.on_every_object(objects, common | {"annotations": common["annotations"] | marks}),
            deletionPolicy="orphan" if policy == "Orphan" or (policy == "MirrorPrune" and not prunes) else None,
            suspend=spec["suspend"].take() or None,
        )
    if objects and source.edited is not None:
        out.note(
            found.node.origin, f"What {draft.name} builds is written out, less Flux's own objects and variables.", draft
        )
    spec.skip("interval", "retryInterval", "timeout", "wait", "healthChecks", "decryption", "suspend")
    if spec["decryption"].raw:
        out.note(spec["decryption"].origin, "Give reconciler the SOPS key that Flux decrypts with.", draft)
    out.lose_unread(found.node, draft)
    children = [Found(Node(each.value, each.origin), found.file, cluster, app) for each in source.documents]
    context.objects |= {child.key: child for child in children if child.key[1] in ("ConfigMap", "Secret")}
    return [app], [child for child in children if brought and is_own(child.node.raw)]


def _manifests(found: Found, context: Context) -> Manifests:
    spec = found.node["spec"]
    source = source_of(found, spec["sourceRef"], context)
    folder = manifests.folder_in(source, spec["path"].text("."), spec["path"].origin)
    edits = given(
        namespace=spec["targetNamespace"].text(""),
        **{key: spec[key].text("") for key in ("namePrefix", "nameSuffix")},
        **{key: [each.take() for each in spec[key]] for key in ("patches", "components", "images")},
    )
    if not kustomization_in(source.tree, folder):
        paths = manifests.resources_below(source, folder)
        ignores = manifests.listed(source.tree, folder, (".sourceignore",), hidden=True)
        ignores += filter(source.tree.exists, (f"{above}/.sourceignore" for above in PurePosixPath(folder).parents))
        if ignores and found.key[3] != BOOTSTRAP:
            context.out.note(spec["path"].origin, f"All of {folder} is taken, whatever .sourceignore leaves out.")
        if not (paths and (edits or any(map(source.tree.is_folder, paths)))):
            return manifests.plain(source, folder, paths)
        edits = {"resources": [posixpath.relpath(path, folder) for path in paths], **edits}
    return manifests.built(source, folder, edits, spec.origin, context.repositories)


def _substitute(source: Manifests, found: Found, draft: Draft, context: Context) -> None:
    post, variables = found.node["spec"]["postBuild"], dict[str, str]()
    for reference in post["substituteFrom"]:
        key, is_optional = found.named(reference), reference["optional"].take()
        is_encrypted = key in context.objects and "sops" in context.objects[key].node.raw
        if key[1] == "ConfigMap" and not is_encrypted and (key in context.objects or not is_optional):
            variables |= referred(key, reference.origin, context).node["data"].map()
        else:
            reason = f"the variables of the {key[1]} {key[3]} are not readable, and are left as ${{...}}; write them in"
            context.out.lose(reference.origin, reason, draft)
            variables[""] = ""
    variables |= {name: each.text("") for name, each in post["substitute"].items()}

    def value(match: re.Match[str]) -> str:
        if match[4]:
            context.out.lose(post.origin, f"{match[4]:.60} is left as it is; write its result", draft)
        is_unknown = match[4] or ("" in variables and match[2] not in variables)
        return match[1] or (
            match[0] if is_unknown else str(variables.get(match[2]) or match[3] or "").replace("\n", "")
        )

    def substituted(document: Parsed) -> Parsed:
        marks = (dig(document.value, "metadata", key, _SUBSTITUTE) for key in ("labels", "annotations"))
        if "disabled" in marks or "$" not in (text := write(document.value)):
            return document
        return Parsed(read_yaml(_VARIABLE.sub(value, text), document.origin.file)[0], document.origin)

    if variables and (documents := list(map(substituted, source.documents))) != source.documents:
        source.documents, source.edited = documents, [each.value for each in documents]
