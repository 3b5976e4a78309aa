"""Rendering a target from its pin: the commit and other inputs recorded when it was decided."""

from collections.abc import Callable
from contextlib import suppress

from reconciler.model.decisions import Decision, Phase, Pin, Release, Revision, Size, Target
from reconciler.model.fleet import Fleet
from reconciler.model.k8s.objects import Manifest
from reconciler.model.k8s.secrets import public_digest
from reconciler.model.problems import Refusal
from reconciler.model.spec.approval import UNKNOWN
from reconciler.model.spec.cluster import Cluster
from reconciler.model.topology import Member, Topology, TopologyRef
from reconciler.model.values import Json
from reconciler.render.content import content_digest, is_alike
from reconciler.render.intent import IntentRenderer
from reconciler.render.renderer import Renderer
from reconciler.render.topology import View, described
from reconciler.rollout.members import planned


class Pins:
    def __init__(self, tip: Renderer, fleet_at: Callable[[str], Fleet]) -> None:
        self._tip, self._fleet_at = tip, fleet_at
        self._renderers: dict[str, Renderer | Refusal] = {}
        self._made: dict[tuple[str, str, str | None, str, TopologyRef | None], tuple[Manifest, ...]] = {}
        """By intent, cluster, commit, digest and topology. The tip's commit is None, as it may be a working tree."""
        self._last: tuple[tuple[Manifest, ...], str] = (), public_digest(())

    def from_tip(
        self, intent: str, name: str, size: Size, release: Release | None, view: View | None, ref: TopologyRef | None
    ) -> tuple[tuple[Manifest, ...], str]:
        """The objects for a cluster, and their digest. `ref` is how the `view` is pinned."""
        fleet, cluster = self._tip.fleet, self._tip.fleet.clusters[name]
        manifests = self._tip.of(fleet.intents[intent]).sized(cluster, size, release, view)
        if manifests is not self._last[0]:  # An intent's targets mostly share one render.
            self._last = manifests, public_digest(manifests)
        self._made[intent, name, None, self._last[1], ref] = manifests
        return self._last

    def desired(self, decision: Decision, target: Target) -> tuple[Manifest, ...]:
        """The tip's manifests for a target that is moving to the desired revision. Empty for any other target."""
        target, number = target.as_desired, decision.desired and decision.desired.number
        if decision.is_held_by_error or target.phase == Phase.RETIRING or target.revision != number:
            return ()
        key = (decision.intent, target.cluster, None, target.digest, target.topology)
        if key not in self._made and decision.intent in self._tip.fleet.intents:
            with suppress(Refusal):
                view = self.view(decision, target, None)
                self.from_tip(decision.intent, target.cluster, target.size, target.release, view, target.topology)
        return self._as_scheduled(decision, target, self._made.get(key, ()), at_tip=True)

    def running(self, decision: Decision, target: Target) -> tuple[Manifest, ...]:
        return self._as_scheduled(decision, target, self.render(decision, target), at_tip=False)

    def renderer_of(self, decision: Decision, commit: str) -> IntentRenderer:
        renderer = self._renderer(commit)
        for name in (decision.intent, *reversed(decision.former_names)):
            if name in renderer.fleet.intents:
                return renderer.of(renderer.fleet.intents[name])
        raise Refusal.of("pin-lost", f"{decision.intent} does not load at commit {commit[:7]}")

    def render(self, decision: Decision, target: Target, commit: str | None = None) -> tuple[Manifest, ...]:
        """The target's objects. Raises Refusal unless they match the recorded digest."""
        commit = commit or target.commit
        if made := self._made.get((decision.intent, target.cluster, commit, target.digest, target.topology)):
            return made
        cluster = self._cluster(target.cluster, target.inventory or commit)
        renderer, view = self.renderer_of(decision, commit), self.view(decision, target, target.inventory or commit)
        manifests = renderer.sized(cluster, target.size, target.release, view) if cluster else ()
        if public_digest(manifests) != target.digest:
            raise Refusal.of("pin-lost", f"commit {commit[:7]} no longer renders what was decided")
        self._made[decision.intent, target.cluster, commit, target.digest, target.topology] = manifests
        return manifests

    def _as_scheduled(
        self, decision: Decision, target: Target, manifests: tuple[Manifest, ...], *, at_tip: bool
    ) -> tuple[Manifest, ...]:
        """The manifests of a target's pin, with the replica count that its schedule sets now."""
        if not manifests or target.current_size == target.size:
            return manifests
        tip = self._tip
        renderer = tip.of(tip.fleet.intents[decision.intent]) if at_tip else self.renderer_of(decision, target.commit)
        cluster = None if at_tip else self._cluster(target.cluster, target.inventory or target.commit)
        cluster = cluster or tip.fleet.clusters[target.cluster]
        view = self.view(decision, target, None if at_tip else target.inventory or target.commit)
        return renderer.sized(cluster, target.current_size, target.release, view)

    def repin(self, decision: Decision, tip: str, desired: Target, at: Pin | Revision, share: int | None) -> Pin | None:
        """A pin for the target at an earlier pin, or at a revision that it never ran. `share` sets its replicas."""
        cluster = self._tip.fleet.clusters[desired.cluster]
        try:
            view = self.view(decision, desired, None)
            if at == desired.pin:
                renderer = self._tip.of(self._tip.fleet.intents[decision.intent])
            else:
                renderer = self.renderer_of(decision, at.commit)
            if isinstance(at, Revision):
                options = renderer.on(cluster, desired.release, view).options
                option = next((each for each in options if each.flavor == desired.size.flavor), options[0])
                size = desired.size.replace(flavor=option.flavor, replicas=option.replicas)
                at = desired.pin.replace(revision=at.number, commit=at.commit, size=size, inventory=tip)
            elif at != desired.pin:
                self.render(decision, desired.at(at))
                cluster = self._cluster(desired.cluster, at.inventory or at.commit) or cluster
                view = self.view(decision, desired.at(at), at.inventory or at.commit)
            size = at.size if share is None else at.size.replace(replicas=share)
            manifests = renderer.sized(cluster, size, at.release, view)
            if renderer.on(cluster, at.release, view).reads and not view:
                return None
        except Refusal:
            return None
        pin = at.replace(size=size, digest=public_digest(manifests))
        self._made[decision.intent, desired.cluster, pin.commit, pin.digest, pin.topology] = manifests
        return pin

    def total_at(self, decision: Decision, target: Target, commit: str) -> int | None:
        with suppress(Refusal):
            cluster = self._tip.fleet.clusters[target.cluster]
            return self.renderer_of(decision, commit).on(cluster, target.release).options[0].replicas
        return None

    def renders_as_at(self, decision: Decision, target: Target, commit: str) -> bool:
        """Whether the tip renders the same for the cluster as `commit` did, ignoring changes to the cluster's pools."""
        tip, then = self._tip, self._cluster(target.cluster, commit)
        renderer, now = tip.of(tip.fleet.intents[decision.intent]), tip.fleet.clusters[target.cluster]
        return then is None or is_alike(self.renderer_of(decision, commit), renderer, then, now, target.release)

    def content(self, decision: Decision, name: str, commit: str | None) -> str | None:
        """The digest for a cluster's Approval, at a commit or at the tip. None if the commit lacks the cluster."""
        tip, target = self._tip, decision.target_on(name)
        try:
            view = self.final_view(decision, target) if target and target.phase != Phase.RETIRING else None
            if commit is None:
                renderer = tip.of(tip.fleet.intents[decision.intent])
                return content_digest(renderer, tip.fleet.clusters[name], view) or UNKNOWN
            cluster = self._cluster(name, commit)
            return (content_digest(self.renderer_of(decision, commit), cluster, view) or UNKNOWN) if cluster else None
        except Refusal:
            return UNKNOWN

    def view(self, decision: Decision, target: Target, commit: str | None) -> View | None:
        """The topology that the target is pinned to, with the Clusters as they are at a commit or at the tip."""
        if (ref := target.topology) is None:
            return None
        if (topology := decision.told(target)) is None:
            raise Refusal.of("pin-lost", "the clusters that it was rendered with are no longer recorded")
        own = Member(cluster=target.cluster, index=ref.index, replicas=ref.replicas or 0)
        return self._view(topology, own, commit, target.commit)

    def final_view(self, decision: Decision, target: Target) -> View | None:
        """The topology that the target will see once every move has finished."""
        if decision.next_topology is None:
            return self.view(decision, target.as_desired, None)
        own = next(each for each in planned(decision.targets) if each.cluster == target.cluster)
        return self._view(decision.topologies[decision.next_topology], own, None, target.commit)

    def final(self, decision: Decision, target: Target) -> tuple[Manifest, ...]:
        """The tip's manifests for the target once every move has finished."""
        tip, desired = self._tip, target.as_desired
        renderer, view = tip.of(tip.fleet.intents[decision.intent]), self.final_view(decision, target)
        return renderer.sized(tip.fleet.clusters[target.cluster], desired.current_size, desired.release, view)

    def _view(self, topology: Topology, own: Member, *commits: str | None) -> View:
        """A Cluster that is not in the first commit is taken from the next."""

        def find(name: str) -> Json:
            for commit in (*commits, None):
                if cluster := self._tip.fleet.clusters.get(name) if commit is None else self._cluster(name, commit):
                    return described(cluster)
            raise Refusal.of("pin-lost", f"it was rendered with {name}, which is no longer in the inventory")

        return View.of(topology, next((m for m in topology.members or () if m.cluster == own.cluster), own), find)

    def _cluster(self, name: str, commit: str) -> Cluster | None:
        then = self._renderer(commit).fleet.clusters
        now = self._tip.fleet.clusters.get(name)
        return then.get(name) or then.get((now and now.spec.renamed_from) or "")

    def _renderer(self, commit: str) -> Renderer:
        if commit not in self._renderers:
            try:
                fleet = self._fleet_at(commit)
                self._renderers[commit] = (
                    self._tip
                    if fleet is self._tip.fleet
                    else Renderer(fleet, self._tip.remotes, self._tip.capabilities)
                )
            except Refusal as refusal:
                self._renderers[commit] = refusal
        found = self._renderers[commit]
        if isinstance(found, Refusal):
            raise found
        return found
