"""How an object is to be applied, as the annotations of Helm, Argo CD and Flux say."""

from typing import Literal

from msgspec import Struct

from reconciler.model.values import Json, dig

HELM_POLICY = "helm.sh/resource-policy"
ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
FLUX = "kustomize.toolkit.fluxcd.io"

DeletePolicy = Literal["succeeded", "failed"]


class Hook(Struct, frozen=True):
    phases: frozenset[str]
    """Like pre-install, sync-upgrade or post-delete; and fail. With none, it never runs."""
    weight: int = 0
    deleted_when: frozenset[DeletePolicy] = frozenset()
    is_serial: bool = True
    """Helm runs hooks one by one, ignoring health. Argo CD runs a wave at once, when earlier waves are healthy."""
    is_for_any_sync: bool = False
    """Argo CD's hooks do not distinguish a rollback from an upgrade."""


class SyncPolicy(Struct, frozen=True):
    hook: Hook | None = None
    order: int | None = None
    is_skipped: bool = False
    """It is never applied, and never pruned."""
    is_create_only: bool = False
    is_shared: bool = False
    """Several intents may render the object, and its current owner keeps it."""
    may_replace: bool = False
    may_lack_kind: bool = False
    is_extra: bool = False
    """A hook that sizing ignores: a chart's test, rollback or delete hook, or a second hook with the same name."""
    is_pinned: bool = True
    restarts_on_change: bool = False


PLAIN = SyncPolicy()


def mark(body: Json, key: str) -> str | None:
    """An annotation's or label's value in lower case. Flux accepts either, and ignores the value's case."""
    found = dig(body, "metadata", "annotations", key) or dig(body, "metadata", "labels", key)
    return str(found).strip().lower() if found else None


def listed(body: Json, key: str) -> list[str]:
    return [each.strip() for each in str(dig(body, "metadata", "annotations", key) or "").split(",") if each.strip()]


def kept_by(live: Json, *, is_retiring: bool) -> str | None:
    """Another tool's annotation that forbids deletion. Argo CD has one for pruning, and one for deleting the app."""
    if (option := "Delete=false" if is_retiring else "Prune=false") in listed(live, ARGO_OPTIONS):
        return f"{ARGO_OPTIONS}: {option}"
    marks = {HELM_POLICY: "keep", f"{FLUX}/prune": "disabled", f"{FLUX}/ssa": "ignore"}
    return next((f"{key}: {value}" for key, value in marks.items() if mark(live, key) == value), None)
