"""Refusing to decide from anything but the tip of this very fleet's source.

Any other files would read as the removal of everything that they lack.
"""

from reconciler.engine.inputs import Inputs
from reconciler.engine.request import Request
from reconciler.git.repository import Snapshot
from reconciler.git.store import short_ref
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Problem, Refusal, listing, suggestion
from reconciler.model.results.result import Scope
from reconciler.model.state import FleetRecord, State
from reconciler.model.structs import replace


class WrongSource(Refusal):
    """The files are not this fleet's, so nothing may be decided or applied from them."""


def preflight(inputs: Inputs, request: Request) -> list[Problem]:
    """Returns warnings. A dry run may be of any files, as long as they are this fleet's."""
    inputs.repository.require_signed(inputs.snapshot)
    state, writes = inputs.branch.state, not request.dry_run
    recorded = None if request.switch_source else state.fleet
    if writes:
        inputs.snapshot = _on_ref(inputs, recorded)
    if recorded:
        require_same_source(inputs, state, ref=writes)
    warnings = _require_current(inputs, recorded, request) if writes else []
    _require_same_name(inputs)
    require_known(request.scope, state, inputs.fleet)
    if recorded and writes and inputs.is_rewritten(state):
        message = f"the branch no longer has commit {recorded.commit[:7]}. What its tip renders is now pinned to that."
        warnings.append(Problem("source-rewritten", message, "warning"))
    return warnings


def require_same_source(inputs: Inputs, state: State, *, ref: bool) -> None:
    """Requires the recorded folder and, with `ref`, the recorded branch."""
    recorded, path = state.fleet, inputs.repository.path
    if recorded is None:
        return
    way_out = "To move the fleet for good, pass --switch-source."
    if recorded.source.path != path:
        message = (
            f'{inputs.branch.name} records the fleet in "{recorded.source.path}", not in "{path}". '
            f"Check --path, or give a second fleet its own spec.stateBranch. {way_out}"
        )
    elif ref and recorded.source.ref != inputs.snapshot.ref:
        wanted, given = short_ref(recorded.source.ref), short_ref(inputs.snapshot.ref or "")
        message = f"the fleet follows {wanted}, not {given}. Pass --ref {wanted}, or use --dry-run. {way_out}"
    else:
        return
    # If the Settings cannot be read, then this may only be the wrong state branch.
    raise WrongSource(*inputs.fleet.fatal or [Problem("wrong-source", message)])


def require_known(scope: Scope, state: State, fleet: Fleet | None = None) -> None:
    """A misspelt filter must not pass for a fleet with nothing to do."""
    targets = (target.cluster for decision in state.decisions.values() for target in decision.targets)
    intents = {*state.decisions, *((*fleet.intents, *fleet.broken) if fleet else ())}
    clusters = {*state.status, *targets, *(fleet.clusters if fleet else ())}
    lead = "there is no" if fleet else "no pass has recorded the"
    problems = [
        Problem("unknown-reference", f'{lead} {what} "{name}". {suggestion(name, known)}')
        for what, names, known in (("intent", scope.intents, intents), ("cluster", scope.clusters, clusters))
        for name in sorted(names - known)
    ]
    if problems and not (fleet and fleet.fatal):
        raise Refusal(*(fleet.unreadable if fleet else ()), *problems)


def _on_ref(inputs: Inputs, recorded: FleetRecord | None) -> Snapshot:
    """Give a detached commit, as CI checks out, the branch that it is the tip of.

    Nothing but the tip will do: a pull request's merge commit also descends from it.
    """
    snapshot = inputs.snapshot
    if snapshot.ref is not None:
        return snapshot
    authority = inputs.repository.authority
    tip = authority.resolve(recorded.source.ref if recorded else None) if authority else None
    if tip is None or tip.ref is None or tip.commit != snapshot.commit:
        wanted = short_ref(tip.ref) if tip and tip.ref else "a branch"
        message = f"commit {snapshot.commit[:7]} is not the tip of {wanted}. Check that out, or name it with --ref."
        raise Refusal.of("checkout-behind", message)
    return replace(snapshot, ref=tip.ref)


def _require_current(inputs: Inputs, recorded: FleetRecord | None, request: Request) -> list[Problem]:
    """A local checkout that is out of date would undo other people's work. Returns warnings."""
    repository, snapshot, checkout = inputs.repository, inputs.snapshot, inputs.repository.checkout
    if checkout is None:
        return []
    warnings = []
    tip = repository.authority.resolve(snapshot.ref) if repository.authority else None
    if tip is None or tip.commit != snapshot.commit:
        if tip and not checkout.contains(snapshot.commit, tip.commit):
            message = f'this checkout lacks commit {tip.commit[:7]} of origin. Run "git pull" and try again.'
            raise Refusal.of("checkout-behind", message)
        if recorded and not checkout.contains(snapshot.commit, recorded.commit):
            message = (
                f"this checkout lacks commit {recorded.commit[:7]}, which the fleet already runs. Pull it; or, "
                "if you rewrote it, push your branch or pass --switch-source."
            )
            raise Refusal.of("checkout-behind", message)
        if repository.origin:
            message = (
                f"commit {snapshot.commit[:7]} is not on origin. Push it, or the next pass from origin will undo it."
            )
            warnings.append(Problem("unpushed", message, "warning"))
    if not request.address.ref and (files := repository.uncommitted()):
        warnings.append(Problem("uncommitted", f"uncommitted changes are not applied: {listing(files)}", "warning"))
    return warnings


def _require_same_name(inputs: Inputs) -> None:
    recorded, fleet = inputs.branch.state.fleet, inputs.fleet
    if recorded and not fleet.fatal and recorded.name != fleet.name:
        message = (
            f'the fleet\'s objects are marked "{recorded.name}", so it cannot become "{fleet.name}". '
            "Put metadata.name back."
        )
        raise Refusal(Problem("fleet-renamed", message, file="reconciler.yaml"))
