"""Resting targets, which a sync can skip: an earlier sync of the same objects found nothing to change or to record.

A target can rest only if its diff and its status follow from its own objects. Any write gives an object a new
resourceVersion, so those stand for what is live.
"""

from collections.abc import Iterable, Sequence

import orjson

from reconciler.documents.cache import Cached
from reconciler.model.assignment import Goal
from reconciler.model.k8s.objects import JOB, NAMESPACE
from reconciler.model.k8s.policy import PLAIN
from reconciler.model.record import checksum
from reconciler.model.status import TargetStatus
from reconciler.model.values import digest
from reconciler.sync.observe import Observation
from reconciler.sync.target import TargetSync


class RestingTargets:
    """One cluster's digests: those that the last run noted, and those that hold now."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known, self.noted = set(known), set[str]()

    def find(self, targets: Sequence[TargetSync], seen: Observation) -> None:
        """Sets each target's `digest` and `is_resting`. Call this before the diff."""
        for target in targets:
            target.digest = _digest(target, seen)
            target.is_resting = target.digest in self._known

    def note_diffed(self, targets: Sequence[TargetSync]) -> None:
        self.noted = {target.digest for target in targets if target.digest}

    def keeps_status(self, target: TargetSync, seen: Observation) -> bool:
        if (found := _status_digest(target, seen)) and found in self._known:
            self.noted.add(found)
        return found in self._known

    def note_status(self, target: TargetSync, seen: Observation, status: TargetStatus | None) -> None:
        if status == target.earlier and (found := _status_digest(target, seen)):
            self.noted.add(found)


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
            if not (version := live["metadata"].get("resourceVersion")):
                return None
            parts += live["apiVersion"], live["metadata"].get("uid"), version
            parts += item.body, item.set_once, item.is_changed, policy, manifest.chart
            count += 1
    return digest(parts) if parts and count == len(target.found) else None


def _status_digest(target: TargetSync, seen: Observation) -> str | None:
    """None if the status depends on more than the target's objects: on hooks, pods, storage classes or the time."""
    earlier = target.earlier
    if not (target.digest and target.is_clear and seen.late_binding is None) or earlier.unreported:
        return None
    if target.gate or target.run != earlier.hooks or target.work.suspended:
        return None
    if not seen.causes.keys().isdisjoint(target.found):
        return None
    return checksum((target.digest, earlier, target.work.target))
