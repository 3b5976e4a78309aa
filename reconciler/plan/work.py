"""A decision's targets as work for their clusters."""

from contextlib import suppress

from reconciler.model.assignment import Goal, TargetWork, Unrendered
from reconciler.model.decisions import SUSPENDED, Decision, Phase, Target
from reconciler.model.fleet import Fleet
from reconciler.model.k8s.objects import Manifest
from reconciler.model.problems import Problem, Refusal
from reconciler.model.spec.tenant import TENANT_LABEL
from reconciler.model.structs import replace
from reconciler.plan.pins import Pins
from reconciler.render.content import fingerprint
from reconciler.rollout.gates.suspension import suspension
from reconciler.rollout.targets import awaited


def unrendered_work(decision: Decision, target: Target, fleet: Fleet, unrendered: Unrendered | None) -> TargetWork:
    intent, owner = fleet.intents.get(decision.intent), decision.labels.get(TENANT_LABEL)
    return TargetWork(
        decision.intent,
        target,
        Goal.KEEP,
        namespace=decision.namespace,
        wait=target.wait,
        former_names=decision.former_names,
        tenant=owner or None,
        user=fleet.tenants[owner].user if owner and owner in fleet.tenants else None,
        adopts=intent is not None and intent.spec.adopt,
        orphans=decision.orphans,
        unrendered=unrendered,
    )


def work_for(decision: Decision, target: Target, fleet: Fleet, pins: Pins) -> TargetWork:
    name, work = decision.intent, unrendered_work(decision, target, fleet, None)
    is_suspended, desired = bool(suspension(decision, target.cluster, fleet)), pins.desired(decision, target)
    final = () if is_suspended else _after_moves(decision, target, desired, pins)
    if desired and not (is_suspended or target.next or target.dormant):
        wait, upcoming = target.wait or (decision.topology_wait if final else None), final or desired * target.deferred
        return replace(work, goal=Goal.RUN, manifests=desired, wait=wait, upcoming=upcoming, is_desired=True)
    has_lost_tenant = work.tenant and work.tenant not in fleet.tenants
    if is_suspended:
        return _suspended(work, decision, desired, pins)
    work = work.replace(upcoming=() if decision.failed else final or desired)
    if target.dormant:
        return work
    if target.phase == Phase.RETIRING and not awaited(target, decision.targets) and decision.hold:
        return work.replace(wait=None)
    if target.phase == Phase.RETIRING and not target.wait:
        is_skipped = decision.orphans or has_lost_tenant
        return work.replace(goal=Goal.RETIRE, hooks=() if is_skipped else _hooks(decision, target, pins))
    if has_lost_tenant:
        return work  # With its Tenant gone, there is no user to impersonate.
    try:
        return work.replace(goal=Goal.RUN, manifests=pins.running(decision, target))
    except Refusal as refusal:
        message = f"revision {target.revision} is left as it is, and not repaired: {refusal.problems[0]}"
        return work.replace(notice=Problem("pin-lost", message, "warning", intent=name, cluster=target.cluster))


def _after_moves(decision: Decision, target: Target, desired: tuple[Manifest, ...], pins: Pins) -> tuple[Manifest, ...]:
    """The target's manifests once the moves in its topology have finished. Empty if they would not change."""
    if desired and decision.next_topology and not decision.failed:
        with suppress(Refusal):
            final = pins.final(decision, target)
            return final if fingerprint(final) != fingerprint(desired) else ()
    return ()


def _suspended(work: TargetWork, decision: Decision, desired: tuple[Manifest, ...], pins: Pins) -> TargetWork:
    """The work for a suspended target: nothing is written, and a preview shows the waiting changes."""
    target, work = work.target, work.replace(suspended=True)
    if target.phase != Phase.RETIRING:
        return work.replace(upcoming=desired if target.wait and not decision.failed else ())
    with suppress(Refusal):
        work = work.replace(upcoming=pins.running(decision, target))
    message = f"{work.intent} is to leave this cluster, and stays while it is suspended"
    return work.replace(notice=Problem(SUSPENDED, message, "warning", intent=work.intent, cluster=target.cluster))


def _hooks(decision: Decision, target: Target, pins: Pins) -> tuple[Manifest, ...] | None:
    try:
        return tuple(manifest for manifest in pins.render(decision, target) if manifest.policy.hook)
    except Refusal:
        return None
