"""Other tools' annotations, read into each object's SyncPolicy. One that we cannot honour is an error."""

from collections.abc import Iterable, Iterator

from reconciler.model.k8s.objects import Manifest, ObjectId
from reconciler.model.structs import replace
from reconciler.render.hooks import argocd, flux, helm

# If two readers both make an object a hook, the later one wins.
READERS = (helm.policy, argocd.policy, flux.policy)


def with_policies(manifests: Iterable[Manifest]) -> Iterator[Manifest]:
    read = []
    for manifest in manifests:
        metadata = manifest.body["metadata"]
        for reader in READERS if "annotations" in metadata or "labels" in metadata else ():
            policy = reader(manifest)
            manifest = manifest if policy is manifest.policy else replace(manifest, policy=policy)
        read.append(manifest)
    if not any(manifest.policy.hook for manifest in read):
        yield from read
        return
    taken: set[ObjectId] = {manifest.id for manifest in read if not manifest.policy.hook}
    for manifest in read:
        is_second = manifest.policy.hook and manifest.id in taken
        taken |= set() if manifest.policy.is_extra else {manifest.id}
        yield replace(manifest, policy=replace(manifest.policy, is_extra=True)) if is_second else manifest
