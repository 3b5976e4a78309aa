"""Digests of what an intent renders on a cluster, whatever its placement, to compare and approve revisions."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from reconciler.model.decisions import Release, Size
from reconciler.model.k8s.objects import SECRET, Manifest
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster, Toleration
from reconciler.model.values import digest
from reconciler.render.intent import IntentRenderer
from reconciler.render.sources.source import ANY_TIME
from reconciler.render.topology import View


def fingerprint(manifests: Iterable[Manifest]) -> str:
    """Unlike the digest in a pin, it covers the values of Secrets, so it is never recorded in the state."""
    return digest(
        sorted(digest([m.digest, m.generated and m.generated.inputs, m.policy.restarts_on_change]) for m in manifests)
    )


def renders_alike(one: IntentRenderer, other: IntentRenderer, releases: Mapping[str, Release | None]) -> bool:
    """Compares on every cluster, not only the current targets, or a change could first appear after a move."""
    if one.inputs == other.inputs:
        return True
    clusters = sorted(other.fleet.clusters.values(), key=lambda cluster: cluster.name not in releases)
    return all(is_alike(one, other, cluster, cluster, releases.get(cluster.name)) for cluster in clusters)


def is_alike(one: IntentRenderer, other: IntentRenderer, then: Cluster, now: Cluster, release: Release | None) -> bool:
    """Whether `one` on the cluster `then` renders the same as `other` on `now`, given the same topology view."""
    view = None
    with suppress(Refusal):
        view = other.on(now, release).view
    return at_each_size(one, then, release, view) == at_each_size(other, now, release, view)


def content_digest(renderer: IntentRenderer, cluster: Cluster, view: View | None = None) -> str | None:
    """The digest that an Approval records. None if the intent does not render for this cluster."""
    spec, pools = renderer.intent.spec, [(p.name, p.node_selector, _spelled(p.tolerations)) for p in cluster.spec.pools]
    content: list[object] = [renderer.attempt, pools, rendered := at_each_size(renderer, cluster, None, view)]
    try:
        if (chart := renderer.chart_on(cluster, view)) and any(chart[0].asks(chart[1])):
            # The chart reads the release or the cluster's APIs, which no early render shows, so hash its inputs.
            known = (cluster.labels, cluster.spec.properties, cluster.spec.values)
            return digest([*content, renderer.inputs, chart[0].digest, chart[1].notes.values, known])
        sources = filter(None, (spec.source, *(override.source for override in spec.overrides)))
        if any(s.git for s in sources) and any(m.id.type == SECRET for m in renderer.on(cluster, None, view).manifests):
            content.append(renderer.inputs)  # Or the digest could confirm a guess at another repo's Secret.
    except Refusal:
        return None
    return digest(content) if rendered else None


def _spelled(tolerations: Iterable[Toleration]) -> str:
    """Users have committed Approvals that depend on this text."""
    fields = (f"key={t.key!r}, operator={t.operator!r}, value={t.value!r}, effect={t.effect!r}" for t in tolerations)
    return f"[{', '.join(f'Toleration({each})' for each in fields)}]"


def at_each_size(
    renderer: IntentRenderer, cluster: Cluster, release: Release | None, view: View | None
) -> list[object]:
    """A fingerprint for each flavor option, with no pool and no schedule window. Empty if the render fails."""
    if renderer.has_chart and not (release and release.time):
        release = (release or Release()).replace(time=ANY_TIME)
    try:
        usual, options = (variant := renderer.on(cluster, release, view)).unscheduled, variant.options
        sizes = [Size(flavor=each.flavor, replicas=each.replicas if usual is None else usual) for each in options]
        return [
            (size.flavor, size.replicas, fingerprint(renderer.sized(cluster, size, release, view))) for size in sizes
        ]
    except Refusal:
        return []
