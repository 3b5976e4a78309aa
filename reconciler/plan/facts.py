"""Which cluster facts a plan depends on, and so should be reread. A plan that decides nothing new needs none."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from reconciler.model.facts import FactsRequest
from reconciler.model.fleet import Fleet
from reconciler.model.k8s.demand import Demand, PodSet
from reconciler.model.problems import Problem, listing
from reconciler.model.spec.requires import Test
from reconciler.model.state import State
from reconciler.placement.request import PodChange, staying
from reconciler.plan.planner import Plan


def facts_requests(plan: Plan, fleet: Fleet, *, is_preview: bool, is_wide: bool) -> dict[str, FactsRequest]:
    """By cluster. `is_wide` adds every candidate cluster, for when fresh facts have sent an intent elsewhere.

    Pods that are only replaced stay where they are whatever the facts say. So a pass reads nothing for them, unless
    it is about to warn.
    """
    placement, latest, left = plan.placement, set[str](), set[str]()
    asked: dict[str, list[Demand]] = defaultdict(list)
    has_figures = {name for name, cluster in fleet.clusters.items() if cluster.spec.measured}
    unread = {name for name in has_figures if name not in plan.facts or plan.facts[name].measured is None}
    for intent in placement.request.intents:
        result, running = placement.results[intent.name], staying(intent.targets)
        choices = result.choices or {}
        growing = {name for name, choice in choices.items() if choice.change is PodChange.GROWN}
        rolling = (name for name, c in choices.items() if c.change and (is_preview or c.may_not_run))
        leaving = running.keys() - choices.keys() - result.stuck if result.choices else set()
        if has_figures and (growing or leaving):
            latest |= has_figures.intersection(placement.candidates(intent.name))
        others = (placement.candidates(intent.name) if is_wide else result.avoided) if growing else ()
        for name in {*growing, *rolling, *others}:
            if any(option.demands or option.needs for option in placement.options(intent.name, name)):
                asked[name] += _demands(plan, intent.name, name)
        left |= {name for name in leaving if name in fleet.clusters}
    # A pass measures after each sync, and decides again. A preview has only this one plan to show that.
    measured = has_figures if is_preview else latest | unread
    running_pods = _running(plan, {*asked, *left})
    return {
        name: FactsRequest(
            capabilities=name in plan.consulted,
            replicas=any(demand.is_autoscaled for demand in running_pods.get(name, ())),
            measured=name in measured,
            latest=name in latest,
            room=name in asked,
            pods=(*running_pods.get(name, ()), *asked[name]) if name in asked else (),
        )
        for name in sorted({*plan.consulted, *measured, *asked, *left})
    }


def _demands(plan: Plan, intent: str, cluster: str) -> list[Demand]:
    """The intent's demands on the cluster, for all of its flavors."""
    return [demand for option in plan.placement.options(intent, cluster) for demand in option.demands]


def _running(plan: Plan, clusters: set[str]) -> dict[str, list[Demand]]:
    request, found = plan.placement.request, defaultdict[str, list[Demand]](list)
    behind = {intent.name: intent.behind for intent in request.intents}
    for each in (*(intent.as_occupant for intent in request.intents), *request.occupants) if clusters else ():
        last: tuple[tuple[PodSet, ...], list[Demand]] = (), []  # An intent's targets mostly have the same pods.
        for target in (target for target in each.targets if target.cluster in clusters):
            live = target.former_pods if target.cluster in behind.get(each.name, ()) else target.live_pods
            if (both := live if live is target.pods else (*live, *target.pods)) != last[0]:
                last = both, [pods.demand for pods in both]
            found[target.cluster] += last[1]
            if not target.pods and each.name in plan.placement.results:
                found[target.cluster] += _demands(plan, each.name, target.cluster)
    return found


def tests_of_measured(fleet: Fleet) -> dict[str, list[Test]]:
    names = {name for cluster in fleet.clusters.values() for name in cluster.spec.measured}
    found: dict[str, list[Test]] = defaultdict(list)
    for tests in _all_tests(fleet) if names else ():
        for name in names & tests.keys():
            found[name] += [tests[name]] * (tests[name] not in found[name])
    return dict(found)


def _all_tests(fleet: Fleet) -> Iterator[Mapping[str, Test]]:
    for fields in (*(i.spec.placement for i in fleet.intents.values()), *(p.spec for p in fleet.policies.values())):
        yield fields.requires
        yield from (each.match for each in fields.prefer if each.match)
    yield from (flavor.spec.requires for flavor in fleet.flavors.values())


def newly_denied(before: State, after: State) -> Iterator[Problem]:
    """Warns that a LIST is forbidden, only when that is first found."""
    for name, facts in after.facts.items():
        earlier = before.facts[name].room if name in before.facts else None
        if facts.room and (new := set(facts.room.denied).difference(earlier.denied if earlier else ())):
            basis = "the inventory alone" if "nodes" in new else "what else is known"
            message = f"we may not list its {listing(sorted(new))}, so intents are placed there by {basis}"
            yield Problem("facts-denied", message, "warning", cluster=name)
