"""The annotations and labels of Flux's kustomize-controller."""

from reconciler.model.k8s.objects import Manifest
from reconciler.model.k8s.policy import FLUX, SyncPolicy, mark
from reconciler.model.problems import suggestion
from reconciler.model.structs import replace

_SWITCH = ("enabled", "disabled")
_VALUES = {
    "prune": _SWITCH,
    "reconcile": _SWITCH,
    "force": _SWITCH,
    "ssa": ("override", "merge", "ifnotpresent", "ignore"),
}


def policy(manifest: Manifest) -> SyncPolicy:
    marks = {name: value for name in _VALUES if (value := mark(manifest.body, f"{FLUX}/{name}"))}
    for name, value in marks.items():
        if value not in _VALUES[name]:
            message = (
                f"{manifest.id}: {FLUX}/{name}: {value:.60} cannot be honoured. {suggestion(value, _VALUES[name])}"
            )
            raise manifest.origin.at("metadata").refusal("unsupported", message)
    if not marks:
        return manifest.policy
    return replace(
        found := manifest.policy,
        is_skipped=found.is_skipped or marks.get("ssa") == "ignore" or marks.get("reconcile") == "disabled",
        is_create_only=marks.get("ssa") == "ifnotpresent",
        may_replace=found.may_replace or marks.get("force") == "enabled",
    )
