"""The smallest flavor for a workload, across all the clusters that get it from the same field of the intent."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from reconciler.model.k8s.demand import Amounts, bulk, is_extended, readable
from reconciler.model.problems import Refusal
from reconciler.model.spec.flavor import Flavor
from reconciler.render.demand import requests_of
from reconciler.usage.needs import Need
from reconciler.usage.subjects import Subject

_SIZED = ("cpu", "memory")
_RUN_ONCE = ("Job", "Pod")


class Choice(Struct, frozen=True):
    flavor: Flavor | None = None
    """None keeps the current size."""
    reasons: tuple[str, ...] = ()
    lacks_cpu: bool = False
    """No flavor has enough CPU, so the workload needs more pods."""


def requests_at(subject: Subject, flavor: Flavor | None) -> Amounts:
    if flavor is None:
        return subject.requests
    workload = subject.at(flavor)
    return dict(requests_of(workload, subject.container_in(workload)))


def choose_flavor(needs: Mapping[Subject, Need], flavors: Iterable[Flavor]) -> Choice:
    first = next(iter(needs))
    if not any(need.memory for need in needs.values()):
        return Choice()
    if first.kind in _RUN_ONCE:
        return Choice(reasons=(f"a new size would start the {first.kind} again, so it is left alone",))
    may_shrink = all(need.may_shrink for need in needs.values())
    reasons: tuple[str, ...] = ()
    if any(subject.scales_on_cpu for subject in needs):
        reasons = ("CPU is left alone, as an autoscaler scales on it",)
    suitable = [flavor for flavor in flavors if all(_suits(subject, flavor) for subject in needs)]
    # With no requests and no history, a borrowed size is a first size, and takes nothing away.
    guarded = [s for s, need in needs.items() if not (may_shrink or (need.lenders and not s.requests))]
    safe = [flavor for flavor in suitable if not any(_shrinks(subject, flavor) for subject in guarded)]

    def covers(flavor: Flavor | None, resource: str) -> bool:
        return all(
            requests_at(s, flavor).get(resource, 0) >= getattr(need, resource)
            or (resource == "cpu" and s.scales_on_cpu)
            for s, need in needs.items()
        )

    def size(flavor: Flavor | None) -> float:
        return sum(bulk(dict(requests_at(subject, flavor)))[1] for subject in needs)

    roomy = [flavor for flavor in (None, *safe) if covers(flavor, "memory")]  # None is first, so that it wins a tie.
    if covering := [flavor for flavor in roomy if covers(flavor, "cpu")]:
        return Choice(min(covering, key=size), reasons)
    if barred := [flavor for flavor in suitable if covers(flavor, "memory") and covers(flavor, "cpu")]:
        waiting = f"{min(barred, key=size).name} would cover it, but lowers a request or tightens a limit"
        return Choice(reasons=(*reasons, waiting))
    needed = " and ".join(f"{readable(r, max(getattr(need, r) for need in needs.values()))} {r}" for r in _SIZED)
    reasons += (f"no flavor that suits it covers {needed}; add a Flavor that does",)
    most_cpu = min(roomy, key=lambda flavor: (-requests_at(first, flavor).get("cpu", 0), size(flavor)), default=None)
    return Choice(most_cpu, reasons, lacks_cpu=bool(roomy))


def _suits(subject: Subject, flavor: Flavor) -> bool:
    """Whether a flavor keeps the devices and pool requirements, which usage says nothing about."""
    try:
        old, new = subject.requests, requests_at(subject, flavor)
    except Refusal:
        return False
    if flavor.spec.requires != (subject.flavor.spec.requires if subject.flavor else {}):
        return False
    for resource in {*old, *new} - {*_SIZED}:
        before, after = old.get(resource, 0), new.get(resource, 0)
        if after < before or (is_extended(resource) and after != before):
            return False
    return not subject.scales_on_cpu or new.get("cpu") == old.get("cpu")


def _shrinks(subject: Subject, flavor: Flavor) -> bool:
    resized, old, new = subject.at(flavor), subject.requests, requests_at(subject, flavor)
    had = subject.sized.amounts(subject.container, "limits")
    limits = resized.amounts(subject.container_in(resized), "limits")
    is_tighter = any(resource not in had or limit < had[resource] for resource, limit in limits.items())
    return is_tighter or any(new.get(resource, 0) < old.get(resource, 0) for resource in _SIZED)
