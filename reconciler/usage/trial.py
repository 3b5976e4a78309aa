"""Placing the fleet with the proposed edits, and withdrawing those that it cannot take."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct, field

from reconciler.documents.round_trip import edited
from reconciler.engine.inputs import Inputs
from reconciler.model.problems import Problem, Refusal, listing
from reconciler.model.tree import Overlay
from reconciler.plan.planner import Plan
from reconciler.rollout.clock import Clock
from reconciler.usage.advise import Proposal


class Trial(Struct):
    plan: Plan
    files: dict[str, str] = field(default_factory=dict)
    moves: tuple[str, ...] = ()
    withdrawn: dict[str, Problem] = field(default_factory=dict)


def try_out(
    inputs: Inputs, before: Plan, originals: Mapping[str, bytes], proposals: Mapping[str, Proposal], now: datetime
) -> Trial:
    """Place all the edits together. If that fails, add one intent at a time, first those that free capacity."""
    names = [name for name, proposal in proposals.items() if proposal.edits]
    trial = Trial(before)

    def take(chosen: list[str]) -> None:
        texts = dict(originals)
        for name in chosen:
            origin = inputs.fleet.origins["Intent", name]
            edits = {(*origin.prefix, *path): value for path, value in proposals[name].edits.items()}
            texts[origin.file] = edited(texts[origin.file], origin.file, edits)
        changed = {file: data.decode() for file, data in texts.items() if data != originals[file]}
        # Saving a file must not replace a link to it.
        files = {inputs.snapshot.tree.real_path(path): text for path, text in changed.items()}
        overlay = Overlay({path: text.encode() for path, text in files.items()}, inputs.snapshot.tree)
        planner = inputs.planner_of(inputs.load(overlay), inputs.snapshot.commit)
        planner.renderer.inherit(inputs.planner.renderer)
        after = planner.plan(inputs.branch.state, Clock(now))
        known = {(p.code, p.intent, p.cluster) for p in before.problems}
        if new := [p for p in after.problems if p.severity == "error" and (p.code, p.intent, p.cluster) not in known]:
            raise Refusal(*new)
        trial.plan, trial.files, trial.moves = after, files, _moves(before, after)

    try:
        if names:
            take(names)
    except Refusal:
        taken: list[str] = []
        for name in sorted(names, key=lambda name: _grows(proposals[name])):
            try:
                take([*taken, name])
                taken.append(name)
            except Refusal as refusal:
                cause = refusal.problems[0]
                code = cause.code if cause.code == "cannot-edit" else "would-not-place"
                origin = inputs.fleet.origins["Intent", name]
                problem = origin.problem(code, f"{name} is left as it is: {cause.message}")
                trial.withdrawn[name] = problem.about(intent=name).as_warning()
    return trial


def _grows(proposal: Proposal) -> bool:
    return any(
        amount * (each.proposed.replicas or 1) > each.current.requests.get(resource, 0) * (each.current.replicas or 1)
        for each in proposal.recommendations
        for resource, amount in each.proposed.requests.items()
    )


def _moves(before: Plan, after: Plan) -> tuple[str, ...]:
    def homes(plan: Plan, name: str) -> list[str]:
        return sorted(target.cluster for target in plan.decisions[name].staying)

    return tuple(
        f"{name} would run on {listing(homes(after, name))}, and not on {listing(homes(before, name))}"
        for name in before.decisions
        if name in after.decisions and homes(before, name) and homes(before, name) != homes(after, name)
    )
