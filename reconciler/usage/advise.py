"""One workload's flavors and counts, put together as recommendations and as edits to its intent."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, field

from reconciler.model.problems import FieldPath
from reconciler.model.results.advice import Recommendation, Sizing
from reconciler.model.spec.flavor import Flavor
from reconciler.usage.flavors import Choice, choose_flavor, requests_at
from reconciler.usage.history import History, Seen
from reconciler.usage.needs import Need
from reconciler.usage.replicas import Count, ReplicaPolicy, choose_count
from reconciler.usage.series import Minutes
from reconciler.usage.subjects import Subject


class Proposal(Struct):
    """The advice for one intent. Its edits are made together or not at all."""

    recommendations: list[Recommendation] = field(default_factory=list)
    edits: dict[FieldPath, Any] = field(default_factory=dict)


def advise(
    seen: Mapping[Subject, Seen],
    needs: Mapping[Subject, Need],
    flavors: Sequence[Flavor],
    minutes: Minutes,
    policy: ReplicaPolicy,
) -> dict[str, Proposal]:
    proposals: dict[str, Proposal] = {}
    for subjects in _grouped(seen, lambda s: (s.intent.name, s.source.name)):
        proposal = proposals.setdefault(subjects[0].intent.name, Proposal())
        choices: dict[Subject, Choice] = {}
        counts: dict[Subject, Count] = {}
        for group in _grouped(subjects, lambda s: s.flavor_at):
            choice = choose_flavor({subject: needs[subject] for subject in group}, flavors)
            choices |= dict.fromkeys(group, choice)
            if choice.flavor:
                proposal.edits[group[0].flavor_at] = choice.flavor.name
        for group in _grouped(subjects, lambda s: s.replicas_at):
            count = choose_count(group, seen, choices, minutes, policy)
            counts |= dict.fromkeys(group, count)
            if count.usual != count.current:
                proposal.edits[group[0].replicas_at] = count.usual
            if count.schedule:
                proposal.edits["spec", "schedule"] = [each.dump(exclude_defaults=True) for each in count.schedule]
        for group in _grouped(subjects, lambda s: (s.flavor_at, s.replicas_at)):
            proposal.recommendations.append(_recommendation(group, seen, needs, choices[group[0]], counts[group[0]]))
    return proposals


def _grouped(subjects: Iterable[Subject], key: Callable[[Subject], Hashable]) -> list[list[Subject]]:
    groups: dict[Hashable, list[Subject]] = {}
    for subject in subjects:
        groups.setdefault(key(subject), []).append(subject)
    return list(groups.values())


def _recommendation(
    group: Sequence[Subject], seen: Mapping[Subject, Seen], needs: Mapping[Subject, Need], choice: Choice, count: Count
) -> Recommendation:
    first, flavor = group[0], choice.flavor or group[0].flavor
    requests = requests_at(first, choice.flavor)
    savings = [_saving(subject, seen[subject], choice, count) for subject in group]
    priced = [saving for saving in savings if saving is not None]
    return Recommendation(
        intent=first.intent.name,
        workload=first.source.name,
        clusters=tuple(subject.cluster.name for subject in group),
        current=Sizing(first.flavor.name if first.flavor else None, first.requests, count.current),
        proposed=Sizing(flavor.name if flavor else None, requests, count.usual, count.schedule),
        evidence=tuple(found.evidence for subject in group if isinstance(found := seen[subject], History)),
        reasons=(*(reason for s in group for reason in needs[s].reasons), *choice.reasons, *count.reasons),
        period=count.period,
        borrowed_from=tuple(dict.fromkeys(name for subject in group for name in needs[subject].lenders)),
        monthly_saving=round(sum(priced), 2) if priced else None,
    )


def _saving(subject: Subject, seen: Seen, choice: Choice, count: Count) -> float | None:
    pods: float = subject.pods
    if subject.kind == "CronJob":  # It costs only while it runs.
        pods *= float(np.mean(~np.isnan(seen.total_cpu))) if isinstance(seen, History) else 0
    mean = float(count.timetable.by_hour.mean()) if count.timetable else count.flat
    scale = mean / count.current if mean and count.current else 1
    before = subject.monthly_cost(subject.requests, pods)
    after = subject.monthly_cost(requests_at(subject, choice.flavor), pods * scale)
    return None if before is None or after is None else before - after
