"""`renamedFrom`: the recorded state under the names that the fleet has now."""

from reconciler.model.decisions import Decision
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Origin
from reconciler.model.spec.intent import Intent
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.plan.tenants import may_inherit


def renamed(state: State, fleet: Fleet) -> State:
    clusters = {
        cluster.spec.renamed_from: name
        for name, cluster in fleet.clusters.items()
        if cluster.spec.renamed_from and cluster.spec.renamed_from not in fleet.clusters and name not in state.status
    }
    intents = {
        old: name
        for name, intent in fleet.intents.items()
        if intent.spec.renamed_from and not (name in state.decisions and state.decisions[name].targets)
        for old, decision in state.decisions.items()
        if intent.spec.renamed_from in (old, *decision.former_names)
        and old not in fleet.intents
        and old not in fleet.broken
        and may_inherit(intent, decision, fleet, state)
    }
    if not intents and not clusters:
        return state
    decisions = {}
    for old, decision in sorted(state.decisions.items(), key=lambda item: item[0] in intents):
        targets = [
            t.replace(
                cluster=clusters.get(t.cluster, t.cluster), replaces=tuple(clusters.get(c, c) for c in t.replaces)
            )
            for t in decision.targets
        ]
        decisions[intents.get(old, old)] = decision.replace(
            intent=intents.get(old, old),
            former_names=(*decision.former_names, old) if old in intents else decision.former_names,
            outages={clusters.get(c, c): outage for c, outage in decision.outages.items()},
            starts={clusters.get(c, c): start for c, start in decision.starts.items()},
            home={clusters.get(c, c): size for c, size in decision.home.items()},
            serving=tuple(each.replace(cluster=clusters.get(each.cluster, each.cluster)) for each in decision.serving),
            targets=tuple(sorted(targets, key=lambda target: target.cluster)),
        )
    status = {
        clusters.get(old, old): found.replace(
            cluster=clusters.get(old, old), targets={intents.get(name, name): t for name, t in found.targets.items()}
        )
        for old, found in state.status.items()
    }
    facts = {(name := clusters.get(old, old)): each.replace(cluster=name) for old, each in state.facts.items()}
    return replace(state, decisions=decisions, status=status, facts=facts)


def require_names_kept(intent: Intent, previous: Decision | None, origin: Origin) -> None:
    """Removing `renamedFrom` must not recreate every object under another name."""
    first = previous.renamed_from if previous else None
    if first is None or first == intent.first_name:
        return
    helm = intent.spec.source.helm
    unset = ["spec.namespace"] * (intent.spec.namespace is None)
    unset += ["source.helm.releaseName"] * (helm is not None and helm.release_name is None)
    if unset:
        message = f"without renamedFrom: {first}, its objects would be made anew; set {' and '.join(unset)} to {first}"
        raise origin.at("spec").refusal("missing-field", message)
