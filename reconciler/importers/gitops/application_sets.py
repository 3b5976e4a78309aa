"""An ApplicationSet. Its Applications become one intent for each thing that they run, on all of its clusters."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from reconciler.importers.gitops import argocd
from reconciler.importers.gitops.apps import App
from reconciler.importers.gitops.context import Context, Found
from reconciler.importers.gitops.generators import Generators
from reconciler.importers.node import Node
from reconciler.importers.output import name_of
from reconciler.model.problems import Refusal
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig

_TOKEN = re.compile("zq0standin([0-9]+)x")


def convert(found: Found, context: Context) -> tuple[list[App], list[Found]]:
    spec, draft, out = found.node["spec"], found.draft(), context.out
    losses = len(out.losses)
    if spec["templatePatch"].raw:
        raise spec["templatePatch"].origin.refusal("refused-source", "templatePatch is not applied; write its result")
    apps, children = _generated(found, Generators(found, context), context)
    spec.skip("goTemplateOptions", "applyNestedSelectors", "preservedFields", "ignoreApplicationDifferences")
    spec["syncPolicy"].skip("applicationsSync", "preserveResourcesOnDeletion")
    if spec["strategy"]["type"].text("AllAtOnce") != "AllAtOnce":
        out.lose(spec["strategy"].origin, "its steps are not carried over; write them as rollout.waves", draft)
    spec.skip("strategy", "template")
    out.lose_unread(found.node, draft)
    apps = _by_selector(found, apps, context) or apps
    if not (apps or children or len(out.losses) > losses):
        reason = f"{draft.name} makes no Application. If it selects clusters, import their Secrets with it."
        out.lose(found.node.origin, reason)
    for app in apps:
        app.draft.comments += draft.comments
    if not apps:
        out.keep_losses(draft)
    return apps, children


def _generated(found: Found, generators: Generators, context: Context) -> tuple[list[App], list[Found]]:
    """Convert the generated Applications. Those that differ only by cluster get the same name."""
    apps: list[App] = []
    children: list[Found] = []
    keeps = dig(found.node.raw, "spec", "syncPolicy", "preserveResourcesOnDeletion")
    nodes = list(generators.applications())
    clusters = [repr(dig(node.raw, "spec", "destination", key)) for node in nodes for key in ("name", "server")]
    is_one = len(set(zip(clusters[::2], clusters[1::2], strict=True))) == len(nodes)
    for node in nodes:
        with context.losing(node):
            metadata = {"finalizers": [] if keeps else [argocd.FINALIZER], **node["metadata"].map()}
            each = replace(
                found, node=Node({**node.raw, "metadata": metadata | {"namespace": found.key[2]}}, node.origin)
            )
            cluster = re.escape(name_of(argocd.cluster_of(each, context)))
            name = (
                found.key[3] if is_one else re.sub(rf"(^|-){cluster}(-|$)", "-", name_of(each.key[3], 253)).strip("-")
            )
            more, brought = argocd.convert(each, context, name_of(name or found.key[3]))
            apps += more
            children += brought
    return apps, children


def _by_selector(found: Found, apps: Sequence[App], context: Context) -> list[App] | None:
    """The apps with a cluster selector, which also covers future clusters, or None if that would change them.

    Expressions must cover all that differs by cluster. So the template is filled for a placeholder cluster, and the
    result must reproduce each known cluster's app exactly.
    """
    if "'clusters'" not in repr(found.node["spec"]["generators"].raw):
        return None
    known, text = context.out.cluster_labels, repr(found.node.raw)
    keys = {key for labels in known.values() for key in labels} | set(re.findall(r"metadata\.labels\.([-\w./]+)", text))
    names = ["name", *sorted(keys)]
    token = [f"zq0standin{number}x" for number in range(len(names) + 1)]
    labels = dict(zip(names[1:], token[1:], strict=False))
    stand_in = {"name": token[0], "nameNormalized": token[0], "server": token[-1], "metadata": {"labels": labels}}
    trial = replace(context, out=context.out.trial(), servers=context.servers | {token[0]: token[-1]})
    generators = Generators(found, trial, stand_in)
    try:
        general, children = _generated(found, generators, trial)
    except Refusal:
        return None

    def on(app: App, cluster: str) -> Json:
        values = [cluster, *(known.get(name_of(cluster), {}).get(key) for key in names[1:])]
        spec: Json = _replaced(app.draft.spec, lambda number: str(values[number]) if number < len(values) else "")
        return spec

    expected = {(cluster, app.draft.name): on(app, cluster) for app in general for cluster in {a.cluster for a in apps}}
    fixed = [{**app.draft.spec, "source": None, "values": None} for app in general]
    if (
        children
        or len({repr(each) for each in generators.selectors}) != 1
        or "'selector'" in repr([list(each.raw) for each in found.node["spec"]["generators"]])
        or any(app.cluster != token[0] for app in general)
        or (trial.out.losses and not apps)
        or (apps and expected != {(app.cluster, app.draft.name): app.draft.spec for app in apps})
        or _TOKEN.search(repr([fixed, [app.draft.name for app in general]]))
        or token[-1] in repr([app.draft.spec for app in general])
    ):
        if apps:
            context.out.note(found.node.origin, f"{found.key[3]} now lists its clusters. Add later ones by name.")
        return None
    context.out.take_files(trial.out)
    expressions = ["${{ cluster.name }}", *(f"${{{{ cluster.labels['{key}'] }}}}" for key in names[1:])]
    for app in general:
        app.draft.spec = _replaced(app.draft.spec, expressions.__getitem__)
        app.draft.spec["placement"] = {"selector": generators.selectors[0]}
        app.draft.metadata = {"labels": {k: v for k, v in app.draft.metadata["labels"].items() if not _TOKEN.search(v)}}
    for app in apps:
        context.out.cluster(app.cluster, found.node.origin)
    return general


def _replaced(value: Any, text_of: Callable[[int], str]) -> Any:
    if isinstance(value, dict):
        return {_replaced(key, text_of): _replaced(item, text_of) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, text_of) for item in value]
    return _TOKEN.sub(lambda found: text_of(int(found[1])), value) if isinstance(value, str) else value
