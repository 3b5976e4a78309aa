"""Writing the Approval for what a working tree renders."""

from functools import partial
from pathlib import Path

from msgspec import Struct

from reconciler.documents.saving import rewrite, write_new
from reconciler.documents.write import write
from reconciler.engine.queries import planned, with_state_if_reachable
from reconciler.git.repository import Address, Repository
from reconciler.model.decisions import Decision
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, Refusal, has_errors, listing, suggestion
from reconciler.model.results.result import Scope
from reconciler.model.spec.approval import APPROVALS, UNKNOWN
from reconciler.model.spec.fields import API_VERSION
from reconciler.model.spec.rollout import RolloutFields
from reconciler.render.intent import IntentRenderer


class Approved(Struct, frozen=True):
    file: Path | None = None
    """None if nothing needed approval."""
    wave: str | None = None
    clusters: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()


def approve(address: Address, intent: str, wave: str | None) -> Approved:
    with Repository(address) as repository:
        inputs, warnings = with_state_if_reachable(repository)
        if not inputs.snapshot.is_working_tree or repository.folder is None:
            message = "approve writes into a working tree, and a URL, a bare repository or --ref has none. Clone it."
            raise Refusal.of("no-working-tree", message)
        plan, result = planned(inputs, Scope(frozenset({intent})))
        fleet, decision = inputs.fleet, plan.decisions.get(intent)
        if intent not in fleet.intents or decision is None or decision.is_held_by_error:
            own = [problem for problem in result.problems if problem.intent == intent]
            raise Refusal(*own if has_errors(own) else [Problem("removed", f"{intent} is being removed")])
        renderer = inputs.planner.renderer.of(fleet.intents[intent])
        if (number := _chosen(decision, renderer, wave)) is None:
            return Approved(problems=tuple(warnings))
        rollout, earlier = renderer.rollout, fleet.approvals.get(intent)
        assert rollout is not None
        name, waves = rollout.name_of(number), earlier.spec.waves if earlier else {}
        own_waves = {rollout.name_of(each): waves.get(rollout.name_of(each)) for each in _gated(rollout)}
        content = partial(inputs.planner.pins.content, decision)
        digests = {
            cluster.name: digest
            for cluster in fleet.clusters.values()
            if rollout.wave_of(cluster) == number and (digest := content(cluster.name, None) or UNKNOWN) != UNKNOWN
        }
        file = _save(fleet, repository.folder, intent, {k: v for k, v in (own_waves | {name: digests}).items() if v})
    reached = tuple(target.cluster for target in decision.staying if target.cluster in digests)
    return Approved(file, name, reached, tuple(warnings))


def _gated(rollout: RolloutFields) -> list[int]:
    return [number for number, wave in enumerate(rollout.waves, 1) if wave.approval]


def _chosen(decision: Decision, renderer: IntentRenderer, wave: str | None) -> int | None:
    rollout = renderer.rollout
    if rollout is None or not (gated := _gated(rollout)):
        raise Refusal.of("no-approval", f"no wave of {decision.intent} has approval: true, so it needs none")
    if decision.failed:
        message = f"revision {decision.failed.number} has failed. Fix it, or raise rollout.attempt, and approve that."
        raise Refusal.of("rollout-failed", message)
    if wave is None:
        gates = (gate for target in decision.staying if target.wait for gate in target.wait.gates)
        return min((gate.number for gate in gates if gate.kind == "approval" and gate.number), default=None)
    names = {rollout.name_of(number): number for number in gated}
    if found := names.get(wave) or next((number for number in gated if str(number) == wave), None):
        return found
    way_out = suggestion(wave, names) if len(names) > 1 else f"Only {listing(names)} does."
    raise Refusal.of("unknown-reference", f'{decision.intent} has no wave "{wave:.63}" that needs approval. {way_out}')


def _save(fleet: Fleet, root: Path, intent: str, waves: dict[str, dict[str, str]]) -> Path:
    path = f"{APPROVALS}/{intent}.yaml"
    known = fleet.origins.get(("Approval", intent))
    others = [at for key, at in fleet.origins.items() if at.file == path and key != ("Approval", intent)]
    if misplaced := known if known and known.file != path else next(iter(others), None):
        raise misplaced.refusal("misplaced", f"{path} is for the Approval of {intent} alone; move this document")
    text = write(
        {"apiVersion": API_VERSION, "kind": "Approval", "metadata": {"name": intent}, "spec": {"waves": waves}}
    )
    rewrite({root / path: text}, {}) if known else write_new({root / path: text})
    return root / path
