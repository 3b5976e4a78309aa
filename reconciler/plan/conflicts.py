"""When two intents want the same object or fixed network address on a cluster, the newcomer is held."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from reconciler.model.assignment import Goal, TargetWork
from reconciler.model.decisions import Phase
from reconciler.model.fleet import Fleet
from reconciler.model.k8s.objects import NAMESPACE, Manifest, ObjectId
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.network import NETWORK, Attachment
from reconciler.model.state import State
from reconciler.model.values import dig
from reconciler.plan.pins import Pins
from reconciler.render.autoscalers import autoscaler_of
from reconciler.render.networks import workload_of
from reconciler.render.workloads import workloads_in


class _Claim(Struct, frozen=True):
    work: TargetWork
    manifest: Manifest | None


def _is_shared(claim: _Claim) -> bool:
    return claim.manifest is not None and claim.manifest.policy.is_shared


def contests(works: Sequence[TargetWork], fresh: set[tuple[str, str]], state: State) -> Iterator[Problem]:
    """A problem for each intent that loses an object. Only `fresh` (intent, cluster) pairs, from the tip, can lose."""
    claims: dict[tuple[str, ObjectId], list[_Claim]] = defaultdict(list)
    disputed = _wanted_by_several(works, state)
    for work in works if disputed else ():
        cluster = work.target.cluster
        for manifest in {m.id: m for m in work.manifests if m.id in disputed and not m.policy.is_skipped}.values():
            claims[cluster, manifest.id].append(_Claim(work, manifest))
        if work.goal is Goal.KEEP:
            for key in state.status_of(work.intent, cluster).objects:
                claims[cluster, ObjectId.parse(key)].append(_Claim(work, None))

    def seniority(claim: _Claim, identity: ObjectId) -> tuple[object, ...]:
        intent, target = claim.work.intent, claim.work.target
        previous = state.decisions.get(intent)
        was = next((t for t in previous.targets if t.cluster == target.cluster), None) if previous else None
        return (
            (intent, target.cluster) in fresh,
            identity.key not in state.status_of(intent, target.cluster).objects,
            was is None or was.digest != target.digest,
            was is None,
            intent,
        )

    for (cluster, identity), rivals in claims.items():
        if len(rivals) > 1 and identity.type != NAMESPACE:
            owner, *others = sorted(rivals, key=lambda claim: seniority(claim, identity))
            for claim in others:
                if (
                    claim.manifest
                    and (claim.work.intent, cluster) in fresh
                    and not any(map(_is_shared, (owner, claim)))
                ):
                    message = f"{identity} belongs to intent {owner.work.intent}; remove it from one of the two"
                    problem = claim.manifest.origin.problem("object-conflict", message)
                    yield problem.about(intent=claim.work.intent, cluster=cluster)


def names_wanted(works: Iterable[TargetWork], state: State) -> set[str]:
    """The names of all objects that these targets may claim."""
    names = set[str]()
    for work in works:
        names.update(manifest.id.name for manifest in (*work.manifests, *work.upcoming))
        names.update(ObjectId.parse(key).name for key in state.status_of(work.intent, work.target.cluster).objects)
    return names


def _wanted_by_several(works: Iterable[TargetWork], state: State) -> set[ObjectId]:
    """Objects that several intents want, on any cluster. An intent's targets are adjacent and often share a render."""
    owners, disputed, last = dict[ObjectId, str](), set[ObjectId](), None
    for work in works:
        is_repeat = last and last.manifests is work.manifests and last.intent == work.intent
        wanted, last = [] if is_repeat else [manifest.id for manifest in work.manifests], work
        if work.goal is Goal.KEEP:
            wanted += map(ObjectId.parse, state.status_of(work.intent, work.target.cluster).objects)
        disputed.update([each for each in wanted if owners.setdefault(each, work.intent) != work.intent])
    return {each for each in disputed if each.type != NAMESPACE}


_Owners = dict[tuple[str, str, str], str]
"""Intents, by cluster, network and address."""


def clashes(
    works: Sequence[TargetWork], fresh: set[tuple[str, str]], fleet: Fleet, state: State, pins: Pins
) -> Iterator[Problem]:
    """Problems for fixed addresses that two pods would get. Only `fresh` pairs, rendered from the tip, are checked."""

    def is_new(work: TargetWork) -> bool:
        before = decision.target_on(work.target.cluster) if (decision := state.decisions.get(work.intent)) else None
        return before is None or before.as_desired.digest != work.target.as_desired.digest

    attached = [w for w in works if (w.intent, w.target.cluster) in fresh and fleet.intents[w.intent].spec.networks]
    owners = _kept([w for w in works if (w.intent, w.target.cluster) not in fresh], state, pins) if attached else {}
    for work in sorted(attached, key=is_new):
        intent, cluster = fleet.intents[work.intent], work.target.cluster
        for index, attachment in enumerate(intent.spec.networks):
            origin = fleet.origin(intent).at("spec", "networks", index)
            for address in _fixed(attachment):
                workload = workload_of(attachment, intent, workloads_in(work.manifests), origin)
                autoscaler = autoscaler_of(workload, work.manifests)
                if (
                    workload.pods > 1
                    or (intent.spec.schedule and (work.target.size.replicas or 0) > 1)
                    or workload.is_daemon
                    or (autoscaler and dig(autoscaler.body, "spec", "maxReplicas") != 1)
                ):
                    message = f"{address} would go to each of the pods of {workload.name}; remove it, or run one"
                elif owner := owners.get((cluster, attachment.name, address)):
                    message = f"{address} on {attachment.name} is taken by intent {owner}; choose another"
                else:
                    owners[cluster, attachment.name, address] = work.intent
                    continue
                yield origin.problem("address", message).about(intent=work.intent, cluster=cluster)


def _kept(works: Sequence[TargetWork], state: State, pins: Pins) -> _Owners:
    """A held intent goes on using the addresses of the commit that it runs."""
    owners: _Owners = {}
    for work in works:
        decision, target = state.decisions.get(work.intent), work.target
        is_running = target.phase != Phase.RETIRING and not target.dormant
        if decision and is_running and any(need.startswith(NETWORK) for need in decision.depends_on):
            with suppress(Refusal):
                for attachment in pins.renderer_of(decision, target.commit).intent.spec.networks:
                    owners |= {
                        (target.cluster, attachment.name, address): work.intent for address in _fixed(attachment)
                    }
    return owners


def _fixed(attachment: Attachment) -> Iterator[str]:
    return filter(None, (attachment.ip, attachment.mac and attachment.mac.lower()))
