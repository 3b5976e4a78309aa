"""The tenant restrictions that depend on what is already running."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from reconciler.model.decisions import Decision
from reconciler.model.fleet import Fleet
from reconciler.model.k8s.demand import Demand, exact, readable, to_amounts
from reconciler.model.k8s.objects import ObjectId
from reconciler.model.problems import Problem, listing
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.rollout import Rollout
from reconciler.model.spec.rollout_rules import RolloutRules, layered
from reconciler.model.spec.tenant import TENANT_LABEL, Tenant
from reconciler.model.state import State
from reconciler.render.intent import IntentRenderer
from reconciler.rollout.calendar import Calendar


def may_have(tenant: Tenant, decision: Decision, state: State) -> bool:
    """Whether a tenant may take over an intent, and so delete its objects: only if all are in its namespaces."""
    if tenant.name == decision.labels.get(TENANT_LABEL) or not decision.targets:
        return True
    keys = (key for target in decision.targets for key in state.status_of(decision.intent, target.cluster).objects)
    return {decision.namespace, *(ObjectId.parse(key).namespace for key in keys)} <= set(tenant.spec.namespaces)


def may_inherit(intent: Intent, decision: Decision, fleet: Fleet, state: State) -> bool:
    return intent.tenant is None or may_have(fleet.tenants[intent.tenant], decision, state)


def require_same_bounds(intent: Intent, fleet: Fleet, state: State) -> None:
    decision, origin = state.decisions.get(intent.name), fleet.origin(intent)
    if decision is None or not decision.targets:
        return
    if not may_inherit(intent, decision, fleet, state):
        message = f"{intent.name} runs from {decision.file}, outside the tenant's namespaces; choose another name"
        raise origin.at("metadata", "name").refusal("tenant-bounds", message)
    if (was := decision.labels.get(TENANT_LABEL)) and intent.tenant is None and origin.file == decision.file:
        message = f"no Tenant has this file any more, so it would lose the bounds of {was}. If that is meant, move it."
        raise origin.refusal("tenant-bounds", message)


def require_same_gates(renderer: IntentRenderer, decision: Decision | None, calendar: Calendar) -> None:
    """A tenant's own edit must not exempt a running intent from a freeze or an approval."""
    intent, fleet, now = renderer.intent, renderer.fleet, renderer.rollout
    if intent.tenant is None or decision is None or not decision.targets:
        return
    origin = fleet.origin(intent)
    names = [intent.name, *decision.former_names[-1:]]
    for freeze in calendar.active:
        if not freeze.covers(intent.name, intent.labels) and freeze.covers(intent.name, decision.labels):
            message = f"these labels take it out of freeze {freeze.name}, which is in force; change them after that"
            raise origin.at("metadata", "labels").refusal("tenant-bounds", message)
        if intent.name in freeze.spec.except_ and freeze.covers(names[-1], decision.labels):
            message = f"this name takes {names[-1]} out of freeze {freeze.name}. Ask for that name in its except too."
            raise origin.at("metadata", "name").refusal("tenant-bounds", message)
    named = Rollout(policy=decision.rollout_policy) if decision.rollout_policy else None
    was, _, policy = layered(named, decision.labels, fleet, origin) if decision.rollout_policy else RolloutRules()
    if was and (
        freed := [n for n, c in fleet.clusters.items() if was.needs_approval(c) and not (now and now.needs_approval(c))]
    ):
        message = (
            f"this would drop the approval that RolloutPolicy {policy} asks for on {listing(freed)}. "
            "Keep its waves, or ask for others to be enforced on this intent."
        )
        raise origin.at("spec", "rollout").refusal("tenant-bounds", message)


def over_quota(decisions: Mapping[str, Decision], fleet: Fleet, state: State) -> Iterator[Problem]:
    """Refuses growth past a tenant's quota, which would reserve capacity that it cannot use and others could."""
    charged: dict[tuple[str, str, str | None], dict[str, Counter[str]]] = defaultdict(dict)
    for name, decision in decisions.items():
        if (tenant := decision.labels.get(TENANT_LABEL)) in fleet.tenants:
            for target in decision.staying:
                for namespace, amounts in _by_namespace(decision, target.cluster).items():
                    charged[tenant or "", target.cluster, namespace][name] = amounts
    for (tenant, cluster, namespace), intents in charged.items():
        quota = fleet.tenants[tenant].spec.quota
        limits = to_amounts({key.removeprefix("requests."): amount for key, amount in quota.items()})
        before = {n: _by_namespace(state.decisions.get(n), cluster)[namespace] for n in intents}
        for resource, limit in limits.items():
            used = sum(min(amounts[resource], before[name][resource]) for name, amounts in intents.items())
            for name, amounts in sorted(intents.items()):
                more = max(amounts[resource] - before[name][resource], 0)
                if more and used + more > limit and not decisions[name].is_held_by_error:
                    message = (
                        f"it would take namespace {namespace} to {readable(resource, used + more)} {resource}, and "
                        f"tenant {tenant} has a quota of {readable(resource, limit)}. Request less, or raise the quota."
                    )
                    origin = fleet.origins["Intent", name]
                    yield origin.problem("tenant-quota", message).about(intent=name, cluster=cluster)
                else:
                    used += more


def demand_elsewhere(demands: Iterable[Demand], home: str, cluster: Cluster) -> dict[str, dict[str, str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for demand in demands:
        if cluster.spec.pools and demand.namespace not in ("", home):
            pods = sum(pool.nodes for pool in cluster.spec.pools) if demand.on_every_node else demand.pods
            found[demand.namespace] += {resource: amount * pods for resource, amount in demand.requests.items()}
    return {name: {r: exact(r, amount) for r, amount in sorted(each.items())} for name, each in sorted(found.items())}


def _by_namespace(decision: Decision | None, cluster: str) -> dict[str | None, Counter[str]]:
    found: dict[str | None, Counter[str]] = defaultdict(Counter)
    if decision and (target := decision.target_on(cluster)):
        found |= {namespace: Counter(to_amounts(each)) for namespace, each in target.demand_elsewhere.items()}
        total = sum((Counter(to_amounts(amounts)) for amounts in target.demand.values()), Counter[str]())
        found[decision.namespace] = total - sum(found.values(), Counter())
    return found
