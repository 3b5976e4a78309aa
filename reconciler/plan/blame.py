"""Which commit a revision, a hold or any other change to a decision comes from."""

import posixpath
from collections.abc import Callable, Collection, Iterator

from reconciler.model.fleet import Fleet
from reconciler.model.state import Blame, Decision, State

_MOST_AWAITED = 10

Blamer = Callable[[Collection[str]], Blame | None]
"""Is given files and folders."""


def blamed(decision: Decision, before: Decision | None, fleet: Fleet, blame: Blamer) -> Decision:
    desired, hold, was = decision.desired, decision.hold, before and before.hold
    if desired and not (before and before.desired and before.desired.number == desired.number):
        signed = desired.replace(by=blame([decision.file, *_sources(decision.intent, fleet)]))
        revisions = ("desired", "last_good", "failed")
        decision = decision.replace(**{name: signed for name in revisions if getattr(decision, name) == desired})
    if hold:
        by = was.by if was and was.code == hold.code else blame([decision.file, *_sources(decision.intent, fleet)])
        decision = decision.replace(hold=hold.replace(by=by))
    return decision


def changed_by(commit: str, decision: Decision, state: State) -> Decision:
    """Earlier commits share its outcome, unless they have failed."""
    before = state.decisions.get(decision.intent) or decision
    seen = (state.status_of(before.intent, target.cluster) for target in before.targets)
    has_failed = before.failed or before.is_in_doubt or any(status.is_failing for status in seen)
    earlier = () if has_failed else tuple(each for each in decision.changed_by if each != commit)
    return decision.replace(changed_by=(*earlier, commit)[-_MOST_AWAITED:])


def _sources(name: str, fleet: Fleet) -> Iterator[str]:
    """The paths that an intent names. Of one with an expression, the folder that comes before that."""
    intent = fleet.intents.get(name)
    for source in filter(None, (intent.spec.source, *(o.source for o in intent.spec.overrides)) if intent else ()):
        helm = source.helm
        own = (source.path, source.template and f"templates/{source.template}", helm and not helm.repo and helm.chart)
        values = (each if isinstance(each, str) else each.path for each in (helm.values_files if helm else ()))
        for path in filter(None, (*(() if source.git else own), *values)):
            fixed, has_expression, _ = path.partition("${{")
            yield posixpath.normpath(posixpath.dirname(fixed) if has_expression else path)
