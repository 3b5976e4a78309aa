"""Resting targets, which a sync can skip: an earlier sync of the same objects found nothing to change or to record.

A target can rest only if its diff and its status follow from its own objects. Any write gives an object a new
resourceVersion, so those stand for what is live. If its intent rests too, it is not even rendered.
"""

from collections.abc import Iterable, Sequence

import orjson

from reconciler.documents.cache import Cached
from reconciler.model.assignment import Goal
from reconciler.model.k8s.objects import CRD, JOB, NAMESPACE
from reconciler.model.k8s.policy import PLAIN
from reconciler.model.record import checksum
from reconciler.model.status import TargetStatus
from reconciler.model.values import Json, digest
from reconciler.sync.facts.replicas import scaled_by_others
from reconciler.sync.observe import Observation
from reconciler.sync.target import TargetSync


class RestingTargets:
    """One cluster's digests: those that the last run noted, and those that hold now."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known, self.noted = set(known), set[str]()

    def find_unrendered(self, targets: Sequence[TargetSync], seen: Observation) -> None:
        """Sets `unrendered_digest` and `is_resting` of the targets that are not rendered yet."""
        for target in targets if not seen.unseen else ():
            if (unrendered := target.work.unrendered) and target.in_scope:
                versions = sorted([_version(seen.live[identity]) for identity in target.found])
                target.unrendered_digest = checksum((unrendered.digest, target.earlier, versions))
                target.is_resting = target.unrendered_digest in self._known

    def find(self, targets: Sequence[TargetSync], seen: Observation) -> None:
        """Sets the rendered targets' `digest` and `is_resting`. Call this before the diff."""
        for target in (target for target in targets if not target.work.unrendered):
            target.digest = _digest(target, seen)
            target.is_resting = target.digest in self._known

    def note_diffed(self, targets: Sequence[TargetSync], seen: Observation) -> None:
        for target in targets:
            if not (target.work.unrendered or _needs_no_render(target, seen)):
                target.unrendered_digest = None
        self.noted = {each for target in targets for each in (target.digest, target.unrendered_digest) if each}

    def keeps_status(self, target: TargetSync, seen: Observation) -> bool:
        is_kept = not self._known.isdisjoint(found := _status_digests(target, seen))
        if is_kept:
            self.noted.update(found)
        return is_kept

    def note_status(self, target: TargetSync, seen: Observation, status: TargetStatus | None) -> None:
        if status == target.earlier:
            self.noted.update(_status_digests(target, seen))


class RestingCache:
    """A fleet's cache file. It has only digests."""

    def __init__(self, fleet: str, *rules: object) -> None:
        self._file = Cached.latest("resting", fleet, *map(repr, rules))
        self._known: dict[str, list[str]] = orjson.loads(self._file.read() or b"{}")
        self._clusters: dict[str, RestingTargets] = {}

    def on(self, cluster: str) -> RestingTargets:
        found = self._clusters[cluster] = RestingTargets(self._known.get(cluster, ()))
        return found

    def save(self) -> None:
        """A preview or a filtered pass notes less than is known, which is no reason to forget the rest."""
        found = {name: each.noted for name, each in self._clusters.items()}
        if news := {name: list(noted) for name, noted in found.items() if not noted <= {*self._known.get(name, ())}}:
            self._file.write(orjson.dumps(self._known | news))


def _digest(target: TargetSync, seen: Observation) -> str | None:
    if target.work.goal is not Goal.RUN or not target.is_clear or target.hooks or target.untouched or seen.unseen:
        return None
    parts, count = list[object](), 0
    for item in target.desired:
        if manifest := item.manifest:
            if item.id not in target.found or item.id.type in (JOB, NAMESPACE) or manifest.unseal:
                return None
            live, policy = seen.live[item.id], manifest.policy is not PLAIN and repr(manifest.policy)
            if not live["metadata"].get("resourceVersion"):
                return None
            parts += _version(live)
            parts += item.body, item.set_once, item.is_changed, policy, manifest.chart
            count += 1
    return digest(parts) if parts and count == len(target.found) else None


def _version(live: Json) -> tuple[str, str, str]:
    metadata = live["metadata"]
    return live["apiVersion"], metadata.get("uid", ""), metadata.get("resourceVersion", "")


def _needs_no_render(target: TargetSync, seen: Observation) -> bool:
    """Whether its manifests have told the sync nothing that its live objects would not."""
    if not (target.digest and target.unrendered_digest and target.earlier.runs(target.work.target)):
        return False
    is_quiet = not (target.notices or target.paused or target.gate) and target.run == target.earlier.hooks
    return is_quiet and CRD not in [each.type for each in target.found] and not scaled_by_others([target], seen.live)


def _status_digests(target: TargetSync, seen: Observation) -> list[str]:
    """Empty if the status depends on more than the target's objects: on hooks, pods, storage classes or the time."""
    earlier = target.earlier
    if not (target.is_clear and seen.late_binding is None) or earlier.unreported:
        return []
    if target.gate or target.run != earlier.hooks or target.work.suspended:
        return []
    if not seen.causes.keys().isdisjoint(target.found):
        return []
    found = [checksum((target.digest, earlier, target.work.target))] if target.digest else []
    return [*found, f"{target.unrendered_digest} status"] if target.unrendered_digest else found
