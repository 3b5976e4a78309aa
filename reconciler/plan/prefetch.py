"""Downloads and renders started for all intents at once, before the plan takes them one by one. No decisions here."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import attrgetter
from typing import TypeVar

from reconciler.documents.read import SUFFIXES, reading
from reconciler.downloads import UNREACHABLE
from reconciler.model.problems import Refusal
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.intent import Intent
from reconciler.model.state import State
from reconciler.render.intent import IntentRenderer
from reconciler.render.renderer import Renderer
from reconciler.render.sources.background import starting

T = TypeVar("T")
U = TypeVar("U")

_MOST_CLUSTERS, _BATCH = 16, 64


def start_downloads(renderer: Renderer, intents: Collection[Intent], state: State) -> None:
    for intent in intents:
        sources = (intent.spec.source, *(override.source for override in intent.spec.overrides))
        hold = state.decisions[intent.name].hold if intent.name in state.decisions else None
        has_failed = bool(hold and hold.code in UNREACHABLE)
        if has_failed or any(source and (source.git or source.helm) for source in sources):
            with renderer.remotes.downloads.starting(has_failed=has_failed):
                renderer.of(intent)


def start_charts(renderer: Renderer, intents: Collection[Intent], state: State) -> None:
    """Starts the chart renders together, so that Helm runs on every core."""
    for intent in intents:
        if intent.spec.source.helm:
            with suppress(Refusal):
                for cluster in islice(_likely(own := renderer.of(intent), state), _MOST_CLUSTERS):
                    with starting():
                        own.on(cluster)


def read_manifests(renderer: Renderer, intents: Collection[Intent], state: State) -> None:
    """Renders each plain-manifest intent as its files are parsed, while another core parses the next."""
    plain = [each for each in intents if each.spec.source.path and not (each.spec.source.git or renderer.has(each))]
    with reading(_files(renderer, plain) if len(plain) > 1 else ()):
        # One step for a batch of intents runs an eighth faster than all steps for each, as its code stays in the CPU.
        # So do the objects, which is why their digests are taken now.
        for batch in (plain[start : start + _BATCH] for start in range(0, len(plain), _BATCH)):
            renderers = _each(renderer.of, batch)
            variants = _each(lambda own: own.on(next(_likely(own, state))), renderers)
            _each(attrgetter("options"), variants)
            _each(attrgetter("inputs"), renderers)
            _each(attrgetter("digest"), chain.from_iterable(variant.manifests for variant in variants))


def _each(step: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Leaves out what fails. The plan meets the same error, and reports it."""
    done, left = list[U](), iter(items)
    while True:
        with suppress(Exception):
            done.extend(map(step, left))
            return done


def _files(renderer: Renderer, intents: Sequence[Intent]) -> Iterator[tuple[str, bytes]]:
    tree = renderer.fleet.tree
    for path in dict.fromkeys(each.spec.source.path or "" for each in intents):
        with suppress(Refusal):
            yield from (
                (file, tree.read(file)) for file in (tree.files(path, SUFFIXES) if tree.is_folder(path) else [path])
            )


def _likely(renderer: IntentRenderer, state: State) -> Iterator[Cluster]:
    """The clusters where the intent runs or, if it has no targets, where it may run."""
    clusters, decision = renderer.fleet.clusters, state.decisions.get(renderer.intent.name)
    if decision and decision.targets:
        return (clusters[target.cluster] for target in decision.staying if target.cluster in clusters)
    return (each for each in clusters.values() if all(rule.value.includes(each) for rule in renderer.rules.choices))
