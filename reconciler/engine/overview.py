"""Building a fleet's Overview from its state and its accepted commit."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from reconciler.documents.load import load_clusters
from reconciler.engine.inputs import Inputs
from reconciler.model.decisions import Blame
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, Refusal
from reconciler.model.results.overview import Overview
from reconciler.model.results.result import Scope
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.rollout import RolloutFields
from reconciler.model.spec.rollout_rules import rollout_of
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.placement.allocation import allocate, costs


def priced(bare: Overview, clusters: Iterable[Cluster]) -> Overview:
    inventory = {cluster.name: cluster for cluster in clusters if bare.scope.has(cluster=cluster.name)}
    pools = allocate(inventory.values(), (row.target for row in bare.rows), bare.state)
    return replace(bare, inventory=inventory, pools=pools, costs=costs(inventory.values(), bare.rows, bare.state))


def recorded(inputs: Inputs, scope: Scope) -> Overview:
    """The overview from the state branch. A working tree's files are not accepted yet, so they are ignored."""
    state, repository = inputs.branch.state, inputs.repository
    bare = Overview(state, scope, time=inputs.branch.time)
    if state.fleet is None:
        return bare
    try:
        store = repository.upstream
        tip = store.resolve(state.fleet.source.ref) if store else None
        # A pass may have taken a commit that is not pushed yet, and then the branch is behind.
        if (
            store
            and tip
            and not (
                repository.checkout
                and repository.checkout.has(state.fleet.commit)
                and repository.checkout.contains(state.fleet.commit, tip.commit)
                and tip.commit != state.fleet.commit
            )
        ):
            bare = replace(bare, tip=Blame(commit=tip.commit, author=store.author(tip.commit)))
        return priced(bare, load_clusters(repository.tree_at(state.fleet.commit)))
    except Refusal as refusal:
        message = f"there are no figures for pools and costs: {refusal}"
        return replace(bare, troubles=[Problem(refusal.problems[0].code, message, "warning")])


def rollouts(state: State, fleet: Fleet) -> Mapping[str, RolloutFields]:
    """The rollout settings of the intents whose rollout is under way or has failed."""
    found = {}
    for name in (
        name for name, each in state.decisions.items() if (each.wave or each.failed) and name in fleet.intents
    ):
        with suppress(Refusal):
            if rollout := rollout_of(fleet.intents[name], fleet).rollout:
                found[name] = rollout
    return found
