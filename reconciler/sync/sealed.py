"""Encrypted chart values: decrypted only when a target must be diffed, and masked in all output."""

import asyncio
import re
from collections.abc import Callable, Sequence

from reconciler.model.k8s.objects import ENCRYPTED_ANNOTATION, Manifest, annotation, with_metadata
from reconciler.model.k8s.secrets import MASK
from reconciler.model.problems import Refusal
from reconciler.model.results.result import Change, FieldChange
from reconciler.model.structs import replace
from reconciler.sync.diff.fields import differences, overlaps
from reconciler.sync.observe import Observation
from reconciler.sync.target import DesiredObject, TargetSync


async def unseal(
    targets: Sequence[TargetSync], seen: Observation, is_settled: Callable[[TargetSync, DesiredObject], bool]
) -> bool:
    """Renders with the decrypted values where a diff is needed. Returns whether any target got new manifests."""
    has_opened = False
    for target in (target for target in targets if target.in_scope and not target.work.unrendered):
        work = target.work
        for item in (*target.desired, *target.hooks):
            if paths := annotation(seen.live.get(item.id, {}), ENCRYPTED_ANNOTATION):
                target.was_sealed[item.id] = paths.splitlines()
        if not target.is_clear or not any(each.unseal for each in (*work.manifests[:1], *(work.hooks or ())[:1])):
            continue
        if target.earlier.runs(work.target) and work.manifests and all(is_settled(target, d) for d in target.desired):
            continue
        try:
            manifests, hooks = [await asyncio.to_thread(_real, each) for each in (work.manifests, work.hooks or ())]
        except Refusal as refusal:
            target.problems.append(refusal.problems[0].about(intent=target.intent, cluster=work.target.cluster))
            continue
        for before, after in zip((*work.manifests, *(work.hooks or ())), (*manifests, *hooks), strict=True):
            target.sealed[after.id] = [field.path for field in differences(before.body, after.body)]
        manifests, hooks = (tuple(_noted(each, target.sealed[each.id]) for each in some) for some in (manifests, hooks))
        target.work, has_opened = work.replace(manifests=manifests, hooks=hooks), True
    return has_opened


def _real(manifests: Sequence[Manifest]) -> tuple[Manifest, ...]:
    return tuple(each.unseal() if each.unseal else each for each in manifests)


def _noted(manifest: Manifest, paths: Sequence[str]) -> Manifest:
    """Annotates the object with the paths of its encrypted values, which git no longer shows once they are removed.

    A path stops at its first list index, as items may shift.
    """
    text = "\n".join(sorted({re.split(r"\[[0-9]+\]", path)[0] for path in paths}))
    return (
        replace(manifest, body=with_metadata(manifest.body, annotations={ENCRYPTED_ANNOTATION: text}))
        if text
        else manifest
    )


def masked(target: TargetSync) -> Sequence[Change]:
    """The target's changes, with encrypted values masked."""
    return [_masked(each, target) for each in target.changes] if target.sealed or target.was_sealed else target.changes


def _masked(change: Change, target: TargetSync) -> Change:
    """A field's old value may have been encrypted too, so it is shown only beside an unmasked new value."""
    now, before = target.sealed.get(change.id), target.was_sealed.get(change.id, ())

    def shown(field: FieldChange) -> FieldChange:
        if now is not None and (field.after is None or any(overlaps(field.path, path) for path in now)):
            return replace(field, before=field.before and MASK, after=field.after and MASK)
        return replace(field, before=field.before and MASK) if any(overlaps(field.path, p) for p in before) else field

    return replace(change, fields=tuple(map(shown, change.fields))) if now is not None or before else change
