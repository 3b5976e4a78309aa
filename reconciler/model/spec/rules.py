"""The rules that an intent is placed by: its own, its policy's defaults, and those enforced on it."""

from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from reconciler.model.fleet import Fleet
from reconciler.model.problems import Origin
from reconciler.model.spec.cluster import Toleration
from reconciler.model.spec.intent import OWN_INTENTS, Intent
from reconciler.model.spec.placement import Divide, Failover, PlacementFields, Preference, Spread
from reconciler.model.spec.requires import Test
from reconciler.model.spec.selector import ClusterChoice
from reconciler.model.spec.tenant import binds

T = TypeVar("T")


class Rule(Struct, Generic[T], frozen=True):
    value: T
    origin: Origin
    owner: str | None = None
    """The document that it comes from, if that is not the intent."""

    @property
    def by(self) -> str:
        """A suffix for messages that names the rule's document, if the rule is not in the intent itself."""
        return f" ({self.owner})" if self.owner else ""


class PropertyTest(NamedTuple):
    key: str
    test: Test


class Rules(Struct, frozen=True):
    origin: Origin
    choices: tuple[Rule[ClusterChoice], ...] = ()
    """A cluster must be in every one."""
    requires: tuple[Rule[PropertyTest], ...] = ()
    spread: tuple[Rule[Spread], ...] = ()
    prefer: tuple[Rule[Preference], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    count: int | None = None
    """None means all eligible clusters."""
    divide: Divide | None = None
    rebalance: bool = False
    movable: bool | None = None
    failover: Failover | None = None
    namespace: str | None = None


def _set_by(layer: PlacementFields) -> set[str]:
    """The fields that a layer sets. `clusters` and `selector` count as one field, named `clusters`."""
    fields = layer.given
    return fields | {"clusters"} if "selector" in fields else fields


def rules_of(intent: Intent, fleet: Fleet) -> Rules:
    placement, origin = intent.spec.placement, fleet.origin(intent).at("spec", "placement")

    def layer_of(name: str) -> "Rule[PlacementFields]":
        return Rule(fleet.policies[name].spec, fleet.origin(fleet.policies[name]).at("spec"), f"policy {name}")

    chosen: list[Rule[PlacementFields]] = [Rule(placement, origin)]
    chosen += [layer_of(placement.policy)] if placement.policy and placement.policy in fleet.policies else []
    is_generated = intent.name.startswith(OWN_INTENTS)  # No policy is enforced on a Tenant's or Network's own intent.
    enforced = [
        layer_of(name)
        for name, policy in fleet.policies.items()
        if (on := policy.spec.enforce_on) is not None and not is_generated and binds(on, intent.labels)
    ]
    # By field, the layers that set it: the intent or else its policy, and then every enforced one.
    setting = {field: [layer] for layer in reversed(chosen) for field in _set_by(layer.value)}
    for layer in enforced:
        for field in _set_by(layer.value):
            if layer not in setting.setdefault(field, []):
                setting[field].append(layer)

    def first(field: str) -> Any:
        return getattr(setting[field][0].value if field in setting else placement, field)

    def each(field: str) -> "tuple[Rule[Any], ...]":  # In quotes, or it would be worked out for every intent.
        return tuple(
            Rule(item, layer.origin.at(field, index), layer.owner)
            for layer in setting.get(field, ())
            for index, item in enumerate(getattr(layer.value, field))
        )

    count, divide = first("count"), first("divide")
    # An enforced selector only narrows. It must not turn a forgotten count into "everywhere".
    if count is None and divide is None and not any(layer.value.chooses for layer in chosen):
        raise origin.refusal("missing-field", "spec.placement: say where it runs with clusters, selector or count")
    for index, override in enumerate(intent.spec.overrides):
        if divide and override.replicas is not None:
            message = "replicas are divided, so an override cannot set them; use min and max in divide.weights"
            raise fleet.origin(intent).at("spec", "overrides", index, "replicas").refusal("conflicting-rules", message)
    is_everywhere = not isinstance(count, int) and divide is None
    if placement.failover and is_everywhere:
        message = "it runs on every cluster that it may, so it has none to fail over to; give it count or divide"
        raise origin.at("failover").refusal("conflicting-rules", message)
    bounds: list[Rule[ClusterChoice]] = [
        Rule(layer.value, layer.origin, layer.owner) for layer in setting.get("clusters", ())
    ]
    if tenant := fleet.tenants.get(intent.tenant or ""):
        choice = ClusterChoice(selector=tenant.spec.cluster_selector)
        bounds.append(Rule(choice, fleet.origin(tenant).at("spec", "clusterSelector"), f"tenant {tenant.name}"))
    for network in (fleet.networks[each.name] for each in intent.spec.networks if each.name in fleet.networks):
        choice = ClusterChoice(selector=network.spec.cluster_selector)
        bounds.append(Rule(choice, fleet.origin(network).at("spec", "clusterSelector"), f"network {network.name}"))
    prefer = each("prefer")
    if intent.spec.start_within is not None and all(rule.value.measure != "carbon" for rule in prefer):
        prefer += (Rule(Preference(minimize="carbon"), fleet.origin(intent).at("spec", "startWithin")),)
    movable = [layer.value.movable for layer in setting.get("movable", ())]
    return Rules(
        origin=origin,
        choices=tuple(bounds),
        requires=tuple(
            Rule(PropertyTest(key, test), layer.origin.at("requires", key), layer.owner)
            for layer in setting.get("requires", ())
            for key, test in layer.value.requires.items()
        ),
        spread=each("spread"),
        prefer=prefer,
        tolerations=tuple(first("tolerations")),
        count=count if isinstance(count, int) else None,
        divide=divide,
        rebalance=first("rebalance"),
        movable=all(movable) if movable else None,
        failover=None if is_everywhere else first("failover"),
        namespace=intent.namespace,
    )
