"""Rendering one fleet: its sources, each read once, and a renderer for each intent."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from reconciler.downloads import Downloads
from reconciler.model.confined import Confined
from reconciler.model.decisions import Release
from reconciler.model.facts import Capabilities
from reconciler.model.fleet import Fleet
from reconciler.model.problems import Origin, Refusal, contained
from reconciler.model.recording import Recording
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.source import Helm, SourceSpec
from reconciler.model.tree import Tree
from reconciler.render.estimates import Estimates
from reconciler.render.intent import IntentRenderer, Renders
from reconciler.render.sources.manifests import Inline, open_path
from reconciler.render.sources.source import Source


class Remotes(Protocol):
    downloads: Downloads

    def elsewhere(self, url: str, ref: str) -> Tree:
        """Another repository's files."""


class Surroundings(NamedTuple):
    """What a source may read besides its own tree."""

    fleet_tree: Tree
    downloads: Downloads
    fetch: Callable[[str, str, Origin], Tree]


def _template(tree: Tree, name: str, origin: Origin, *_: object) -> Source:
    # Jinja and jsonschema take a seventh of a second to import.
    from reconciler.render.sources.template import Template

    return Template.open(tree, name, origin)


def _chart(tree: Tree, helm: Helm, origin: Origin, around: Surroundings) -> Source:
    from reconciler.render.sources.helm import Chart

    return Chart(tree, helm, origin, around.fleet_tree, around.downloads)


# Each opener takes the source's tree, its spec in the intent, that spec's origin, and the Surroundings.
SOURCES: dict[str, Callable[[Tree, Any, Origin, Surroundings], Source]] = {
    "template": _template,
    "path": lambda tree, path, origin, around: open_path(tree, path, origin, around.fetch),
    "manifests": lambda _, manifests, origin, __: Inline(manifests, origin),
    "helm": _chart,
}


class Renderer:
    """Renders one fleet. A template or a path that several intents name is read once."""

    def __init__(self, fleet: Fleet, remotes: Remotes, capabilities: dict[str, Capabilities] | None = None) -> None:
        self.fleet, self.remotes = fleet, remotes
        self.capabilities: dict[str, Capabilities] = {} if capabilities is None else capabilities
        """The cluster capabilities that a Release may refer to, by digest."""
        self.release_of: Callable[[IntentRenderer, Cluster], Release | None] = lambda *_: None
        """Gives a chart's Release on a cluster, for renders that have no pin to take it from."""
        self.estimates = Estimates(fleet)
        self._shared: dict[tuple[object, ...], tuple[Source, Recording]] = {}
        self.has_fetched = False
        """Whether any source is in another repository."""
        self._by_intent: dict[str, IntentRenderer] = {}
        self._inherited: dict[str, Renders] = {}

    def inherit(self, earlier: "Renderer") -> None:
        """Reuse the renders of another commit whose inputs are unchanged."""
        ours, theirs = self.fleet, earlier.fleet
        kinds = ("flavors", "tenants", "networks", "clusters", "groups")
        is_alike = ours.settings.spec.workloads == theirs.settings.spec.workloads
        if is_alike and all(getattr(ours, kind) == getattr(theirs, kind) for kind in kinds):
            found = {**earlier._inherited, **{name: each.renders for name, each in earlier._by_intent.items()}}
            self._inherited = {name: each for name, each in found.items() if each and name in ours.intents}

    def has(self, intent: Intent) -> bool:
        """Whether the intent's sources have been read, at this commit or an earlier one."""
        return intent.name in self._by_intent or intent.name in self._inherited

    def of(self, intent: Intent) -> IntentRenderer:
        known = self._by_intent.get(intent.metadata.name)
        if known is None or known.intent is not intent:
            with contained(self.fleet.origin(intent)):
                known = self._by_intent[intent.name] = IntentRenderer(self, intent)
            if earlier := self._inherited.pop(intent.name, None):
                known.inherit(earlier)
        return known

    def open(self, source: SourceSpec, origin: Origin, owner: str | None) -> tuple[Source, Recording]:
        named, git = source.template or source.path, source.git and (source.git.url, source.git.ref)
        kind = source.kind
        key = (kind, named, git, owner) if named else None
        if key in self._shared:
            return self._shared[key]
        tenants, recording = self.fleet.tenants, Recording(self.fleet.tree)
        home = Confined(recording, tenants[owner], tenants.values()) if owner else recording

        def fetch(url: str, ref: str, at: Origin) -> Tree:
            recording.is_whole, self.has_fetched = False, True
            try:
                home.require_readable(url, at)
                tree = self.remotes.elsewhere(url, ref)
            except Refusal as refusal:
                raise refusal.at(at) from None
            return Confined(tree, tenants[owner], None) if owner else tree

        tree = fetch(source.git.url, source.git.ref, origin.at("git")) if source.git else home
        around = Surroundings(home, self.remotes.downloads, fetch)
        opened = SOURCES[kind](tree, getattr(source, kind), origin.at(kind), around), recording
        return self._shared.setdefault(key, opened) if key else opened
