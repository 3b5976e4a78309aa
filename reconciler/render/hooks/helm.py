"""Helm's hook annotations. They also apply in plain manifests, as in Argo CD."""

import re

from reconciler.model.k8s.objects import Manifest, annotation
from reconciler.model.k8s.policy import DeletePolicy, Hook, SyncPolicy, listed
from reconciler.model.structs import replace
from reconciler.model.values import Json

HOOK = "helm.sh/hook"
_TESTS = {"test", "test-success"}
_DELETED_WHEN: dict[str, DeletePolicy] = {"hook-succeeded": "succeeded", "hook-failed": "failed"}


def phases(body: Json) -> frozenset[str]:
    """Helm leaves out an object with a hook that it does not know, and runs tests only when asked."""
    named = {each.lower() for each in listed(body, HOOK)}
    known = {each for each in named if re.fullmatch("(pre|post)-(install|upgrade|rollback|delete)", each)}
    return frozenset(known if named - known <= _TESTS else ())


def is_test(body: Json) -> bool:
    return any(each.lower() in _TESTS for each in listed(body, HOOK))


def weight(body: Json) -> int:
    written = str(annotation(body, "helm.sh/hook-weight")).strip()
    return int(written) if re.fullmatch(r"[-+]?[0-9]{1,18}", written) else 0


def deleted_when(body: Json) -> frozenset[DeletePolicy]:
    named = (each.lower() for each in listed(body, "helm.sh/hook-delete-policy"))
    return frozenset(_DELETED_WHEN[each] for each in named if each in _DELETED_WHEN)


def policy(manifest: Manifest) -> SyncPolicy:
    # Helm 2 had `crd-install`, which Argo CD does not treat as a hook.
    if (written := annotation(body := manifest.body, HOOK)) in (None, "crd-install"):
        return manifest.policy
    if not phases(body) and not is_test(body):  # Helm has left these out of a chart's objects already.
        message = f'{manifest.id}: Helm has no hook "{written:.60}", so it would never be applied. Fix or remove it.'
        raise manifest.origin.at("metadata", "annotations", HOOK).refusal("unsupported", message)
    return replace(manifest.policy, hook=Hook(phases(body), weight(body), deleted_when(body)), may_replace=True)
