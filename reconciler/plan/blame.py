"""Which commit a revision, a hold or any other change to a decision comes from."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from typing import Protocol

from reconciler.model.decisions import Blame, Decision
from reconciler.model.fleet import Fleet
from reconciler.model.state import State

_MOST_AWAITED = 10
SHARED = ("clusters", "policies", "reconciler.yaml")
"""The paths that every intent depends on."""


class Push(Protocol):
    """The commits since the one that was last accepted. Each method is given files and folders."""

    def blame(self, paths: Collection[str]) -> Blame | None: ...

    def touches(self, paths: Collection[str]) -> bool: ...


def signed(
    decisions: Mapping[str, Decision], state: State, fleet: Fleet, commit: str, push: Push
) -> dict[str, Decision]:
    """The decisions, attributed to the commits that caused them.

    An earlier commit that a decision still waits on shares this commit's outcome, unless it has already failed.
    """
    found = {name: _blamed(each, state.decisions.get(name), fleet, push) for name, each in decisions.items()}
    if state.fleet and state.fleet.commit == commit:
        return found
    changed = {name for name, each in found.items() if _is_changed(each, state.decisions.get(name), fleet, push)}
    failed = (
        state.decisions[name]
        for name in changed
        if name in state.decisions and _has_failed(state.decisions[name], state)
    )
    ended = {commit, *(each for decision in failed for each in decision.changed_by)}
    return {
        name: each.replace(
            changed_by=(*(c for c in each.changed_by if c not in ended), *[commit] * (name in changed))[-_MOST_AWAITED:]
        )
        for name, each in found.items()
    }


def _is_changed(decision: Decision, before: Decision | None, fleet: Fleet, push: Push) -> bool:
    """Whether this push changed the decision, as opposed to time or a cluster's state."""
    if before is None or before.desired != decision.desired:
        return True
    if decision == before and not decision.is_held_by_error:
        return False
    return push.touches([*_paths(decision, fleet), *(SHARED if decision != before else ())]) or (
        decision.is_held_by_error and not before.is_held_by_error
    )


def _has_failed(decision: Decision, state: State) -> bool:
    number = decision.desired and decision.desired.number
    seen = ((target, state.status_of(decision.intent, target.cluster)) for target in decision.targets)
    return bool(decision.failed or decision.is_held_by_error) or any(
        (status.is_failing and (status.tried or status.revision) == number)
        or not (state.is_reachable(target.cluster) or status.runs(target))
        for target, status in seen
    )


def _blamed(decision: Decision, before: Decision | None, fleet: Fleet, push: Push) -> Decision:
    desired, hold, was = decision.desired, decision.hold, before.hold if before else None
    if desired and not (before and before.desired and before.desired.number == desired.number):
        known = desired.replace(by=push.blame(_paths(decision, fleet)))
        revisions = ("desired", "last_good", "failed")
        decision = decision.replace(**{name: known for name in revisions if getattr(decision, name) == desired})
    if hold:
        by = was.by if was and was.code == hold.code else push.blame(_paths(decision, fleet))
        decision = decision.replace(hold=hold.replace(by=by))
    return decision


def _paths(decision: Decision, fleet: Fleet) -> list[str]:
    return [decision.file, *_sources(decision.intent, fleet)]


def _sources(name: str, fleet: Fleet) -> Iterator[str]:
    """The source paths that an intent names. For a path with an expression, the folder before the expression."""
    intent = fleet.intents.get(name)
    for source in filter(None, (intent.spec.source, *(o.source for o in intent.spec.overrides)) if intent else ()):
        helm = source.helm
        own = (source.path, source.template and f"templates/{source.template}", helm and not helm.repo and helm.chart)
        values = (each if isinstance(each, str) else each.path for each in (helm.values_files if helm else ()))
        for path in filter(None, (*(() if source.git else own), *values)):
            fixed, has_expression, _ = path.partition("${{")
            yield posixpath.normpath(posixpath.dirname(fixed) if has_expression else path)
