"""Nothing changes on a suspended Cluster, or where an intent or its override says `suspend`."""

from reconciler.model.decisions import Decision, Target
from reconciler.model.fleet import Fleet
from reconciler.model.wait import Wait
from reconciler.rollout.gates.context import Action, GateContext


def gate(target: Target, action: Action, context: GateContext) -> Wait | None:
    return suspension(context.goal, target.cluster, context.fleet)


def suspension(decision: Decision, name: str, fleet: Fleet) -> Wait | None:
    """If the intent's file is gone or broken, the recorded `suspended_on` applies."""
    intent, cluster = fleet.intents.get(decision.intent), fleet.clusters[name]
    if cluster.spec.suspend:
        return Wait(kind="suspended", name=f"cluster {name}")
    if intent and not (intent.spec.suspend or intent.spec.overrides):
        return None
    if not (intent.is_suspended_on(cluster) if intent else name in decision.suspended_on):
        return None
    whose = "an override of " * bool(intent and not intent.spec.suspend)
    return Wait(kind="suspended", name=f"{whose}intent {decision.intent}")
