"""An intent's effective rollout: its own fields, its policy's defaults, and the policies enforced on it."""

from collections.abc import Mapping
from typing import NamedTuple

from reconciler.model.fleet import Fleet
from reconciler.model.problems import Origin
from reconciler.model.spec.intent import OWN_INTENTS, Intent
from reconciler.model.spec.part import key_of
from reconciler.model.spec.rollout import Rollout, RolloutFields
from reconciler.model.spec.tenant import binds


class RolloutRules(NamedTuple):
    rollout: RolloutFields | None = None
    waves_at: Origin | None = None
    waves_policy: str | None = None
    """The RolloutPolicy that the waves come from."""


def rollout_of(intent: Intent, fleet: Fleet) -> RolloutRules:
    if intent.name.startswith(OWN_INTENTS):
        return RolloutRules()
    return layered(intent.spec.rollout, intent.labels, fleet, fleet.origin(intent).at("spec", "rollout"))


def layered(own: Rollout | None, labels: Mapping[str, str], fleet: Fleet, origin: Origin) -> RolloutRules:
    policies = fleet.rollout_policies
    enforced = [n for n, p in policies.items() if (on := p.spec.enforce_on) and binds(on, labels)]
    if not (own or enforced):
        return RolloutRules()
    layers: list[tuple[str | None, RolloutFields]] = [(name, policies[name].spec) for name in enforced]
    layers += [(None, own)] if own else []
    layers += [(own.policy, policies[own.policy].spec)] if own and own.policy and own.policy in policies else []
    fields, givers = {}, {}
    for field in RolloutFields.fields:
        setting = [(name, getattr(layer, field)) for name, layer in layers if field in layer.given]
        if setting and field == "attempt":  # Any layer may raise it, so the highest wins.
            fields[field] = max(value for _, value in setting)
        elif setting:
            givers[field], fields[field] = setting[0]
            if rival := next((name for name, value in setting if name in enforced and value != fields[field]), None):
                message = (
                    f"the RolloutPolicies {givers[field]} and {rival} are both enforced on it, and differ in "
                    f"{key_of(field)}; narrow the enforceOn of one"
                )
                raise origin.refusal("conflicting-rules", message)
    policy = givers.get("waves")
    at = fleet.origin(policies[policy]).at("spec") if policy else origin
    return RolloutRules(RolloutFields(**fields), at.at("waves"), policy)
