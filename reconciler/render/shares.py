"""Scales a divided workload's counts to each cluster's share: Job completions, disruption budgets and autoscalers."""

from collections.abc import Iterator, Sequence

from reconciler.model.k8s.objects import AUTOSCALER, JOB, GroupKind, Manifest, ObjectId, is_scaled_by
from reconciler.model.k8s.paths import value_at, with_value
from reconciler.model.problems import FieldPath
from reconciler.model.structs import replace
from reconciler.model.values import dig
from reconciler.render.autoscalers import is_scaled_by_keda
from reconciler.render.kinds import knative
from reconciler.render.workloads import Workload

_BUDGET = GroupKind("policy", "PodDisruptionBudget")


def counts_of(main: Workload, manifests: Sequence[Manifest]) -> Iterator[tuple[ObjectId, FieldPath]]:
    """The objects and fields whose numbers are written for the undivided replica count."""
    own, job = main.manifest, (main.shape.pod or ())[:-2]
    labels = dig(main.template, "metadata", "labels") or {}
    if dig(own.body, *job, "completionMode") == "Indexed":
        message = f"{main.name} is Indexed, and each cluster would run the same indexes; remove divide"
        raise own.origin.refusal("invalid-value", message)
    yield from ((own.id, path) for path in knative.ceilings(main))
    for manifest in manifests:
        body, kind, paths = manifest.body, manifest.id.type, list[FieldPath]()
        is_near = manifest.id.namespace == own.id.namespace
        if manifest.id == own.id and kind.group == JOB.group:
            paths = [(*job, "completions")]
        elif kind == AUTOSCALER and is_scaled_by(own.id, body):
            paths = [("spec", "maxReplicas")]
        elif is_scaled_by_keda(main, manifest):
            paths = [("spec", "minReplicaCount"), ("spec", "maxReplicaCount")]
        elif kind == _BUDGET and is_near and isinstance(wanted := dig(body, "spec", "selector", "matchLabels"), dict):
            paths = [("spec", "minAvailable")] * (wanted.items() <= labels.items())
        yield from ((manifest.id, path) for path in paths if type(value_at(body, path)) is int)


def with_share(manifest: Manifest, path: FieldPath, written: int | str, share: int, part: tuple[int, int]) -> Manifest:
    """Scale one count. Completions add up to exactly the total; a minimum is rounded down, and a maximum up."""
    (before, total), whole = part, int(written)
    if path[-1] == "completions":
        count = whole * (before + share) // total - whole * before // total
    elif str(path[-1]).rpartition("/")[2].startswith("max"):
        count = max(-(-whole * share // total), share, 1)
    else:
        count = whole * share // total
    return replace(manifest, body=with_value(manifest.body, path, type(written)(count)))
