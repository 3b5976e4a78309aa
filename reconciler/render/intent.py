"""Renders an intent for a cluster: the source with its values, then images and patches. A Variant sizes the result."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from reconciler.documents.read import Parsed
from reconciler.model.decisions import Release, Size
from reconciler.model.k8s.objects import Generated, Manifest
from reconciler.model.k8s.paths import from_pointer
from reconciler.model.problems import Origin, Refusal, contained
from reconciler.model.recording import Recording
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.fields import EXPRESSION
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.rollout_rules import rollout_of
from reconciler.model.spec.rules import rules_of
from reconciler.model.spec.source import SourceSpec
from reconciler.model.structs import replace
from reconciler.model.values import Json, digest
from reconciler.render.bounds import require_within
from reconciler.render.expressions import expand, expanded
from reconciler.render.groups import with_groups
from reconciler.render.hooks import with_policies
from reconciler.render.images import with_images
from reconciler.render.kinds import with_shapes
from reconciler.render.networks import attached
from reconciler.render.objects import to_manifests
from reconciler.render.patches import matching, patched
from reconciler.render.sources.source import Arguments, Notes, Source, Watched
from reconciler.render.topology import Reads, View, described, names_of
from reconciler.render.variant import Layer, Variant

if TYPE_CHECKING:
    from reconciler.render.renderer import Renderer
    from reconciler.render.sources.helm import Chart

T = TypeVar("T")

_NOT_RENDER_INPUTS = {"placement", "priority", "reserve", "adopt", "deletion_policy", "suspend", "renamed_from"}
_NOT_RENDER_INPUTS |= {"depends_on", "rollout", "schedule", "start_within"}
_SUSPEND: Any = {"overrides": {"__all__": {"suspend"}}}


_Key = tuple[tuple[int, ...], str | None, Release | None, str | None, str | None]
"""A render's cache key: matching layers, Kubernetes version, release, and the cluster and view if they were read."""


class Renders(NamedTuple):
    made_of: list[object]
    variants: dict[_Key, Variant]
    everywhere: Variant | None
    inputs: str


class IntentRenderer:
    """One intent, ready to render for any cluster. Its first layer is its spec, and the others its overrides."""

    def __init__(self, renderer: "Renderer", intent: Intent) -> None:
        self.intent, self.fleet, self._renderer = intent, renderer.fleet, renderer
        self.rules, self._origin = rules_of(intent, self.fleet), self.fleet.origin(intent).at("spec")
        self.rollout, self.waves_at, self.waves_policy = rollout_of(intent, self.fleet)
        self.attempt = self.rollout.attempt if self.rollout else 1
        overrides = ((each, self._origin.at("overrides", index)) for index, each in enumerate(intent.spec.overrides))
        self._layers: list[Layer] = [(intent.spec, self._origin), *overrides]
        self.has_chart = any(layer.source and layer.source.helm for layer, _ in self._layers)
        self._contained, self._recordings = contained(self._origin), list[Recording]()
        # A source named by an expression can differ by cluster, so it is opened later.
        self._sources = {
            index: self._open(layer.source, at.at("source"))
            for index, (layer, at) in enumerate(self._layers)
            if layer.source and not _is_named_by_expression(layer.source)
        }
        self._opened: dict[str, Source] = {}
        self._variants: dict[_Key, Variant] = {}
        self._everywhere: Variant | None = None
        self._reads_topology = False

    @property
    def renders(self) -> "Renders | None":
        """The cached renders, for the next commit's renderer. They keep nothing else of this commit in memory."""
        if self._opened or self._reads_topology:
            return None
        return Renders(self._made_of, self._variants, self._everywhere, self.inputs)

    def inherit(self, earlier: "Renders") -> None:
        if self._made_of == earlier.made_of:
            _, self._variants, self._everywhere, self.inputs = earlier

    @property
    def _made_of(self) -> list[object]:
        """The renders' inputs. These include the origin, which changes with its file, as messages cite its lines."""
        sources = (source.identity for source in self._sources.values())
        return [self.intent, self._origin, self.rules.divide is None, self.attempt, *sources]

    @property
    def reads(self) -> list[str] | None:
        """The reads of the fleet's files so far. None if a source has also read another repository."""
        if not all(each.is_whole for each in self._recordings):
            return None
        return list(dict.fromkeys(read for each in self._recordings for read in each.reads))

    def _open(self, source: SourceSpec, origin: Origin) -> Source:
        opened, recording = self._renderer.open(source, origin, self.intent.tenant)
        self._recordings.append(recording)
        return opened

    @cached_property
    def inputs(self) -> str:
        written = self.intent.spec
        given, unread = written.given - _NOT_RENDER_INPUTS, _SUSPEND if written.overrides else None
        spec = written.dump(exclude_defaults=True, include=given, exclude=unread)
        if self.attempt != 1:
            spec["attempt"] = self.attempt
        return digest([spec, *(source.digest for source in self._sources.values())])

    @property
    def is_uniform(self) -> bool:
        """Whether an earlier render has shown that the result is the same on every cluster."""
        return self._everywhere is not None

    def on(
        self, cluster: Cluster, release: Release | Literal["next"] | None = "next", view: View | None = None
    ) -> Variant:
        """Render for a cluster. Without a `view`, the topology is estimated."""
        if self._everywhere:
            return self._everywhere
        release = self.release_on(cluster) if release == "next" else release
        return self._told(cluster, view, partial(self._variant, cluster, release))

    def _told(self, cluster: Cluster, view: View | None, make: Callable[[Callable[[], View], Reads], T]) -> T:
        """Call `make` with a view. If an estimate fails, retry it padded: the real clusters may have what it lacks."""
        estimate, reads = partial(self._renderer.estimates.view, self.intent, cluster), Reads()
        try:
            return make(partial(_once, estimate, [view] if view else []), reads)
        except Refusal:
            if view or not reads:
                raise
        return make(partial(_once, partial(estimate, is_padded=True), []), Reads())

    def _variant(self, cluster: Cluster, release: Release | None, view: Callable[[], View], reads: Reads) -> Variant:
        key = (self._matched(cluster), cluster.spec.kubernetes_version if self.has_chart else None, release)
        if variant := self._variants.get((*key, None, None)):
            return variant
        known = repr(described(cluster)) if self._variants else None
        variant = self._variants.get((*key, known, None))
        if variant is None and self._reads_topology:
            variant = self._variants.get((*key, known, view().key))
        if variant is None:
            with self._contained:
                variant = self._render(*key, seen := Watched(partial(described, cluster)), view, reads)
            if reads:
                self._reads_topology, variant.reads, variant.view = True, reads, view()
            if len(self._layers) == 1 and not (self.has_chart or seen.was_read or reads or release):
                self._everywhere = variant
            else:
                known = repr(described(cluster)) if seen.was_read or reads else None
                self._variants[*key, known, view().key if reads else None] = variant
        return variant

    def release_on(self, cluster: Cluster) -> Release | None:
        return self._renderer.release_of(self, cluster) if self.has_chart else None

    def sized(
        self, cluster: Cluster, size: Size, release: Release | None, view: View | None = None
    ) -> tuple[Manifest, ...]:
        variant = self._everywhere or self.on(cluster, release, view)
        with self._contained:
            manifests = variant.sized(size, cluster)
        if not (unseal := variant.unseal):
            return manifests

        def real(index: int) -> Manifest:
            opened = unseal().sized(size, cluster)
            if [each.id for each in opened] != [each.id for each in manifests]:
                message = "an encrypted value decides which objects there are, or their names; move it to a plain file"
                raise self._origin.at("source").refusal("encrypted", message)
            return replace(opened[index], pinned=manifests[index].pinned or manifests[index].lasting)

        return tuple(replace(manifest, unseal=partial(real, index)) for index, manifest in enumerate(manifests))

    def chart_on(self, cluster: Cluster, view: View | None = None) -> "tuple[Chart, Arguments] | None":
        from reconciler.render.sources.helm import Chart

        def prepared(told: Callable[[], View], reads: Reads) -> tuple[Source, Arguments]:
            return self._prepared(
                self._matched(cluster), self._names(Watched(partial(described, cluster)), told, reads)
            )

        source, arguments = self._told(cluster, view, prepared)
        return (source, arguments) if isinstance(source, Chart) else None

    def names_on(self, cluster: Cluster) -> Json:
        """The variables of an expression on this cluster, with the recorded topology."""
        view = partial(self._renderer.estimates.view, self.intent, cluster)
        return self._names(Watched(partial(described, cluster)), view, Reads())

    def _names(self, cluster: Watched, view: Callable[[], View], reads: Reads) -> Json:
        intent = self.intent
        own = {"name": intent.first_name, "namespace": intent.namespace, "labels": intent.labels}
        return {"cluster": cluster, **names_of(own, intent.spec.depends_on, view, reads)}

    def _matched(self, cluster: Cluster) -> tuple[int, ...]:
        return (0, *(i for i, override in enumerate(self.intent.spec.overrides, 1) if override.includes(cluster)))

    def _prepared(self, matched: tuple[int, ...], names: Json) -> tuple[Source, Arguments]:
        layers = [self._layers[index] for index in matched]
        values = [Parsed(expand(layer.values, names, at.at("values")), at.at("values")) for layer, at in layers]
        index, written = next((i, named) for i in reversed(matched) if (named := self._layers[i][0].source))
        if (source := self._sources.get(index)) is None:
            spec = expanded(written, names, origin := self._layers[index][1].at("source"))
            if (source := self._opened.get(repr(spec))) is None:
                source = self._opened[repr(spec)] = self._open(spec, origin)
        return source, Arguments(names, values)

    def _render(
        self,
        matched: tuple[int, ...],
        version: str | None,
        release: Release | None,
        cluster: Watched,
        view: Callable[[], View],
        reads: Reads,
        *,
        opens: bool = False,
    ) -> Variant:
        intent, origin, layers = self.intent, self._origin, [self._layers[index] for index in matched]
        source, arguments = self._prepared(matched, self._names(cluster, view, reads))
        names, known = arguments.names, self._renderer.capabilities.get((release and release.capabilities) or "")
        if release and release.capabilities and known is None:
            raise Refusal.of("pin-lost", "the cluster's APIs that it was rendered for are no longer recorded")
        decrypt = None
        if opens:
            from reconciler.render.sops import decrypted

            decrypt = partial(decrypted, tenant=intent.tenant)
        arguments = replace(arguments, kubernetes_version=version, release=release, capabilities=known, decrypt=decrypt)

        def each(field: str) -> list[tuple[Any, Origin]]:
            return [(item, at.at(field, i)) for layer, at in layers for i, item in enumerate(getattr(layer, field))]

        manifests: Sequence[Manifest] = to_manifests(source.documents(arguments), intent.namespace)
        manifests = with_images(manifests, [(expanded(image, names, at), at) for image, at in each("images")])
        if patches := each("patches"):
            manifests = to_manifests(patched(manifests, patches, names), intent.namespace)
        manifests = [self._noted(manifest, arguments.notes) for manifest in with_policies(manifests)]
        if not any(manifest.policy.is_pinned for manifest in manifests):
            message = "the source has no objects. To delete what it ran, remove the intent."
            raise origin.at("source").refusal("empty-render", message)
        manifests = with_shapes(manifests, self.fleet.settings.spec.workloads)
        if intent.tenant:
            require_within(manifests, self.fleet.tenants[intent.tenant])
        if intent.spec.networks:
            manifests = attached(manifests, intent, self.fleet.networks, origin)
        manifests = with_groups(manifests, intent.labels, self.fleet.groups.values())
        for number, written in enumerate(intent.spec.ignore_differences):
            ignored = expanded(written, names, at := origin.at("ignoreDifferences", number))
            for index in matching(manifests, ignored, at):
                paths = (*manifests[index].set_once, *map(from_pointer, ignored.paths))
                manifests[index] = replace(manifests[index], set_once=paths)
        variant = Variant(self.fleet.flavors, intent, tuple(manifests), layers, divided=self.rules.divide is not None)
        if arguments.notes.sealed is not None and not opens:
            variant.unseal = cache(partial(self._render, matched, version, release, cluster, view, Reads(), opens=True))
        return variant

    def _noted(self, manifest: Manifest, notes: Notes) -> Manifest:
        if notes.drawn and (
            paths := tuple(p for p in manifest.set_once if p not in (("spec",), ("metadata", "labels")))
        ):
            manifest = replace(manifest, generated=Generated(paths, frozenset(notes.drawn), notes.values))
        if notes.chart:
            manifest = replace(manifest, chart=notes.chart)
        if self.intent.spec.restart_on_change:
            manifest = replace(manifest, policy=replace(manifest.policy, restarts_on_change=True))
        if notes.sealed or notes.secrets:
            manifest = replace(
                manifest, salt=digest(notes.sealed) if notes.sealed else None, secrets=tuple(notes.secrets)
            )
        return manifest


def _once(make: Callable[[], T], made: list[T]) -> T:
    """Memoize `make` in `made`. Most renders never call it, and setting up `cache` takes longer than they do."""
    if not made:
        made.append(make())
    return made[0]


def _is_named_by_expression(source: SourceSpec) -> bool:
    """Inline manifests and values files do not count, because they are expanded as they are read."""
    helm = source.helm and source.helm.dump(exclude={"values_files"})
    return EXPRESSION in repr((source.template, source.path, source.git, helm))
