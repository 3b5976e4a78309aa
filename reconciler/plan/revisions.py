"""A revision counts the changes to what an intent renders."""

from collections.abc import Container, Mapping

from reconciler.model.decisions import Decision, Phase, Release, Revision, Target
from reconciler.model.k8s.objects import SECRET, Manifest
from reconciler.model.k8s.secrets import has_secrets, public_digest
from reconciler.model.problems import Refusal
from reconciler.model.state import State
from reconciler.plan.pins import Pins
from reconciler.render.content import fingerprint, renders_alike
from reconciler.render.intent import IntentRenderer
from reconciler.render.topology import View
from reconciler.rollout.targets import DesiredTarget

Rendered = Mapping[str, tuple[Manifest, ...]]
Views = Mapping[str, View]


def revise(
    previous: Decision,
    renderer: IntentRenderer,
    rendered: Rendered,
    views: Views,
    state: State,
    pins: Pins,
    commit: str,
) -> tuple[Decision, Revision]:
    """The desired revision. If changed inputs render the same objects, `previous` is updated to those inputs."""
    desired = previous.desired
    if desired and not has_changed(previous, renderer, rendered, state, pins, views):
        if desired.inputs not in (None, renderer.inputs):
            same, good = desired.replace(inputs=renderer.inputs), previous.last_good
            previous = rewritten(previous, commit).replace(desired=same, last_good=same if good == desired else good)
        return previous, previous.desired or desired
    # With nothing rendered, we cannot tell whether the inputs hold a Secret's values.
    is_public = rendered and not any(m.id.type == SECRET for manifests in rendered.values() for m in manifests)
    number = desired.number + 1 if desired else 1
    return previous, Revision(number=number, commit=commit, inputs=renderer.inputs if is_public else None)


def has_changed(
    previous: Decision, renderer: IntentRenderer, clusters: Container[str], state: State, pins: Pins, views: Views
) -> bool:
    """Whether the intent needs a new revision. A target that is not in `views` keeps its pinned topology."""
    assert previous.desired is not None and state.fleet is not None
    if views and _has_failed_by_its_source(previous, renderer, pins):  # A topology change is no reason to retry it.
        views = {}
    # No recorded digest covers a Secret's values, so those are compared with the last commit that decided.
    decided_at = None if previous.is_held_by_error else state.fleet.commit

    def renders_anew(target: Target) -> bool:
        """Renders at the target's recorded size, to detect changes to a cluster's values or a flavor too."""
        cluster = renderer.fleet.clusters[target.cluster]
        if not all(cluster.pool(name) for name in (target.size.pool, *target.size.pools.values()) if name):
            return not pins.renders_as_at(previous, target, decided_at or target.commit)
        view = views.get(target.cluster) or pins.view(previous, target, None)
        manifests = renderer.sized(cluster, target.size, target.release, view)
        return public_digest(manifests) != target.digest or (
            has_secrets(manifests)
            and fingerprint(pins.render(previous, target, None if target.phase == Phase.RETIRING else decided_at))
            != fingerprint(manifests)
        )

    targets = (target.as_desired for target in previous.targets if target.cluster in clusters)
    try:
        if any(renders_anew(t) for t in targets if t.revision == previous.desired.number):
            return True
        commit = previous.desired.commit if previous.desired.inputs else decided_at or previous.desired.commit
        if previous.desired.inputs == renderer.inputs:
            return False
        then = pins.renderer_of(previous, commit)
        return then.attempt != renderer.attempt or not renders_alike(then, renderer, _releases(previous))
    except Refusal:
        return True


def _has_failed_by_its_source(previous: Decision, renderer: IntentRenderer, pins: Pins) -> bool:
    if not (previous.failed and previous.last_good):
        return bool(previous.failed)
    try:
        return not renders_alike(pins.renderer_of(previous, previous.last_good.commit), renderer, _releases(previous))
    except Refusal:
        return True


def _releases(decision: Decision) -> dict[str, Release | None]:
    return {target.cluster: target.as_desired.release for target in decision.staying}


def is_revert(
    previous: Decision, renderer: IntentRenderer, desired: Mapping[str, DesiredTarget], rendered: Rendered, pins: Pins
) -> bool:
    """Whether the desired targets are those of the last good revision, at whatever attempt."""
    good = previous.last_good
    if good is None:
        return False
    proven = {t.cluster: pin for t in previous.staying if (pin := t.good or t.pin).revision == good.number}
    if not proven or any(name in desired and desired[name].digest != pin.digest for name, pin in proven.items()):
        return False
    try:
        if good.inputs != renderer.inputs and not renders_alike(
            pins.renderer_of(previous, good.commit), renderer, _releases(previous)
        ):
            return False
        # No pin's digest covers a Secret's values, which a values file or a Cluster may have changed.
        returning = (t for t in previous.staying if t.cluster in proven and t.cluster in desired)
        return all(_is_same(previous, t.at(proven[t.cluster]), rendered[t.cluster], pins) for t in returning)
    except Refusal:
        return False


def unaffected(
    previous: Decision,
    renderer: IntentRenderer,
    desired: Mapping[str, DesiredTarget],
    rendered: Rendered,
    state: State,
    pins: Pins,
) -> set[str]:
    """The clusters where a new revision would change nothing, and start no Job or hook."""

    def is_left_alone(target: Target) -> bool:
        status = state.status_of(previous.intent, target.cluster)
        if (status.hooks and status.hooks.failures) or any(
            run.has_failed and run.attempt < renderer.attempt for run in status.jobs.values()
        ):
            return False
        try:
            return _is_same(previous, target, rendered[target.cluster], pins)
        except Refusal:
            return False

    alike = (
        t for t in previous.targets if not t.dormant and t.cluster in desired and desired[t.cluster].digest == t.digest
    )
    return {target.cluster for target in alike if is_left_alone(target)}


def _is_same(previous: Decision, target: Target, manifests: tuple[Manifest, ...], pins: Pins) -> bool:
    """Given equal digests, whether the manifests also match in what the digest omits."""
    then = pins.renderer_of(previous, target.commit).intent.spec
    if (then.schedule or target.scheduled is not None) and not pins.renders_as_at(
        previous, target, target.commit
    ):  # The digest covers only the peak replica count.
        return False
    if has_secrets(manifests):
        return fingerprint(pins.render(previous, target)) == fingerprint(manifests)
    return then.restart_on_change == manifests[0].policy.restarts_on_change


def rewritten(decision: Decision, commit: str) -> Decision:
    """After a force-push the old commits may vanish, so what the tip still renders is pinned to the tip."""
    desired = decision.desired
    if desired is None:
        return decision

    def moved(target: Target) -> Target:
        if target.next:
            return target.replace(next=target.next.replace(commit=commit))
        is_current = target.revision == desired.number and target.phase != Phase.RETIRING
        return target.replace(commit=commit) if is_current else target

    return decision.replace(
        desired=desired.replace(commit=commit),
        last_good=desired.replace(commit=commit) if decision.last_good == desired else decision.last_good,
        targets=tuple(map(moved, decision.targets)),
    )
