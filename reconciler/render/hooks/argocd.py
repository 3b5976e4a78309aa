"""Argo CD's hooks, waves and sync options."""

import re
from collections.abc import Collection

from reconciler.model.k8s.objects import JOB, Manifest, annotation
from reconciler.model.k8s.policy import ARGO_OPTIONS, DeletePolicy, Hook, SyncPolicy, listed
from reconciler.model.problems import suggestion
from reconciler.model.structs import replace
from reconciler.render.hooks import helm

HOOK = "argocd.argoproj.io/hook"
_WAVE, _DELETE_POLICY = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/hook-delete-policy"
_PHASES = {
    **{
        name: [f"{phase}-{event}" for event in ("install", "upgrade", "rollback")]
        for name, phase in (("PreSync", "pre"), ("Sync", "sync"), ("PostSync", "post"))
    },
    "SyncFail": ["fail"],
    "PreDelete": ["pre-delete"],
    "PostDelete": ["post-delete"],
    "Skip": [],
}
_DELETED_WHEN: dict[str, DeletePolicy | None] = {
    "HookSucceeded": "succeeded",
    "HookFailed": "failed",
    "BeforeHookCreation": None,
}
# Most match what we do anyway: apply server-side, apply only what differs, create the namespace, and prune last.
_OPTIONS = [
    f"{name}={value}"
    for name in (
        "Prune", "Delete", "Replace", "Force", "SkipDryRunOnMissingResource", "Validate", "PruneLast",
        "ServerSideApply", "ApplyOutOfSyncOnly", "ClientSideApplyMigration", "CreateNamespace",
        "RespectIgnoreDifferences",
    )
    for value in ("true", "false")
]  # fmt: skip


def policy(manifest: Manifest) -> SyncPolicy:
    body, found = manifest.body, manifest.policy
    if not any(key.startswith("argocd.argoproj.io/") for key in body["metadata"].get("annotations", ())):
        return found
    types, options = _known(manifest, HOOK, _PHASES), _known(manifest, ARGO_OPTIONS, _OPTIONS)
    wave = (annotation(body, _WAVE) or "").strip()
    if wave and not re.fullmatch("[-+]?[0-9]{1,9}", wave):
        origin = manifest.origin.at("metadata", "annotations", _WAVE)
        raise origin.refusal("invalid-object", f'{_WAVE} is a whole number in quotes, like "1" or "-1"')
    is_forced = {"Replace=true", "Force=true"} <= set(options)
    if is_forced and manifest.id.type == JOB and not (types or found.hook):  # That is how a Job runs at every sync.
        types = ["Sync"]
    hook = found.hook
    if phases := frozenset(phase for each in types for phase in _PHASES[each]):
        when = filter(None, (_DELETED_WHEN[each] for each in _known(manifest, _DELETE_POLICY, _DELETED_WHEN)))
        hook = Hook(
            phases,
            int(wave or helm.weight(body)),
            helm.deleted_when(body).union(when),
            is_serial=False,
            is_for_any_sync=True,
        )
    return replace(
        found,
        hook=None if types == ["Skip"] else hook,
        order=int(wave) if wave else None,
        is_skipped=types == ["Skip"],
        may_replace=is_forced or hook is not None,
        may_lack_kind="SkipDryRunOnMissingResource=true" in options,
    )


def _known(manifest: Manifest, key: str, known: Collection[str]) -> list[str]:
    for each in (named := listed(manifest.body, key)):
        if each not in known:
            is_asked = each.endswith("=confirm")
            way_out = 'Make it "false", and delete the object by hand.' if is_asked else suggestion(each, known)
            origin = manifest.origin.at("metadata", "annotations", key)
            raise origin.refusal("unsupported", f"{manifest.id}: {key}: {each:.60} cannot be honoured. {way_out}")
    return named
