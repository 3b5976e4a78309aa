"""What a pod needs, from its own usage or else from that of other workloads with the same image."""

import math
from collections.abc import Iterable, Mapping

from msgspec import Struct

from reconciler.model.k8s.demand import readable
from reconciler.model.problems import counted, listing
from reconciler.model.results.advice import Evidence
from reconciler.usage.history import LEAST_MINUTES, History, Seen, Unseen
from reconciler.usage.subjects import Subject

MARGIN = 1.15
AFTER_KILL = 1.2
LEAST_AFTER_KILL = 100 * 2**20


class Need(Struct, frozen=True):
    """CPU in millicores, and memory in bytes. Both are 0 where nothing is known."""

    cpu: int = 0
    memory: int = 0
    may_shrink: bool = False
    reasons: tuple[str, ...] = ()
    lenders: tuple[str, ...] = ()


def needs_of(seen: Mapping[Subject, Seen]) -> dict[Subject, Need]:
    by_image: dict[str, list[tuple[Subject, Evidence]]] = {}
    for subject, history in seen.items():
        if isinstance(history, History) and not history.low_confidence and (image := subject.image):
            by_image.setdefault(image, []).append((subject, history.evidence))
    return {
        subject: _own(subject, found)
        if isinstance(found, History)
        else _borrowed(subject, found, by_image.get(subject.image, []))
        for subject, found in seen.items()
    }


def _own(subject: Subject, history: History) -> Need:
    evidence, reasons = history.evidence, []
    if evidence.killed_at is not None:
        at, needed = readable("memory", math.ceil(evidence.killed_at)), readable("memory", _memory([evidence]))
        reasons.append(f"a pod was OOM-killed at {at}, so it needs {needed}")
    if history.resets:
        reasons.append(f"its CPU counter had {counted(history.resets, 'reset')}, and use is counted across them")
    if history.low_confidence:
        reasons.append(f"{history.low_confidence}, so nothing shrinks")
    said = tuple(f"{subject.cluster.name}: {reason}" for reason in reasons)
    if evidence.minutes < LEAST_MINUTES:  # So little may be only startup. An OOM kill still counts.
        return Need(0, 0 if evidence.killed_at is None else _memory([evidence]), reasons=said)
    cores = evidence.cpu
    if subject.kind == "Deployment" and not subject.is_autoscaled and subject.pods:
        cores = max(cores, evidence.total_cpu / subject.pods)  # It may have had more replicas than it has now.
    return Need(_cpu(cores), _memory([evidence]), not history.low_confidence, said)


def _borrowed(subject: Subject, unseen: Unseen, lenders: list[tuple[Subject, Evidence]]) -> Need:
    reason = f"{subject.cluster.name}: {unseen.reason.rstrip('.')}"
    if not (unseen.is_empty and lenders):
        return Need(reasons=(f"{reason}; nothing shrinks",))
    names = tuple(f"{other.intent.name} {other.source.name} on {other.cluster.name}" for other, _ in lenders)
    reason += f", so it borrows from others that run {subject.image}: {listing(names, 3)}; nothing shrinks"
    cores = max(evidence.cpu for _, evidence in lenders)
    return Need(_cpu(cores), _memory(evidence for _, evidence in lenders), False, (reason,), names)


def _cpu(cores: float) -> int:
    return max(1, math.ceil(cores * 1000 * MARGIN))


def _memory(evidence: Iterable[Evidence]) -> int:
    def after_kill(at: float | None) -> float:
        return 0 if at is None else max(at * AFTER_KILL, at + LEAST_AFTER_KILL)

    return math.ceil(max(max(each.memory * MARGIN, after_kill(each.killed_at)) for each in evidence))
