"""An intent's rendered objects, and their sizing: flavor, replicas and pool."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from reconciler.documents.read import Parsed
from reconciler.model.decisions import Size
from reconciler.model.k8s.demand import Demand, Option, bulk, to_amounts
from reconciler.model.k8s.objects import JOB, POD, Manifest, ObjectId
from reconciler.model.k8s.paths import value_at
from reconciler.model.problems import FieldPath, Origin
from reconciler.model.spec.cluster import Cluster, Pool
from reconciler.model.spec.flavor import AUTO, Flavor
from reconciler.model.spec.intent import Intent, IntentSpec, Override
from reconciler.model.structs import replace
from reconciler.render import sizing
from reconciler.render.autoscalers import (
    autoscaler_of,
    is_autoscaled,
    least_replicas,
    left_to_autoscaler,
    starting_at,
    with_minimum,
)
from reconciler.render.demand import custom_kinds, demand_of, has_volume_claims, provisions
from reconciler.render.networks import one_pod_at_a_time, workload_of
from reconciler.render.shares import counts_of, with_share
from reconciler.render.topology import Reads, View
from reconciler.render.workloads import Workload, find, likeliest, workloads_in

Layer = tuple[IntentSpec | Override, Origin]
_NONE: frozenset[str] = frozenset()


class _Asked(Struct, frozen=True):
    """The size that the intent asks for one workload, after overrides."""

    flavor: Parsed | None = None
    replicas: Parsed | None = None
    container: Parsed | None = None


class Variant:
    """One render of an intent, shared by all clusters for which it renders the same."""

    def __init__(
        self,
        flavors: Mapping[str, Flavor],
        intent: Intent,
        manifests: tuple[Manifest, ...],
        layers: Sequence[Layer],
        divided: bool,
    ) -> None:
        self.manifests = manifests
        self.unseal: Callable[[], Variant] | None = None
        """If encrypted values were rendered as placeholders, renders again with the decrypted ones."""
        self.reads = Reads()
        self.view: View | None = None
        """The topology view that the render was given, if it read any of it."""
        self._known_flavors, self._reserve = flavors, intent.spec.reserve
        self._workloads, self._is_divided = workloads_in(manifests), divided
        self._main = self._find_main(intent.spec.main, layers, divided)
        self._autoscalers = {workload.manifest.id: autoscaler_of(workload, manifests) for workload in self._workloads}
        self._asked = {workload.manifest.id: _Asked() for workload in self._workloads}
        for layer, origin in layers:
            if self._main:
                self._ask(self._main, origin, flavor=layer.flavor, replicas=layer.replicas)
            for name, size in layer.workloads.items():
                at = origin.at("workloads", name)
                flavor = [size.flavor] if size.flavor else None
                self._ask(
                    find(self._workloads, name, at), at, flavor=flavor, replicas=size.replicas, container=size.container
                )
        # An override that sets the replicas turns off the schedule on its clusters.
        is_overridden = any(layer.replicas is not None for layer, _ in layers[1:])
        self._windows = [] if is_overridden else intent.spec.schedule
        kinds = (workload.manifest.id.type for workload in self._workloads if not workload.is_custom)
        if intent.spec.start_within is not None and set(kinds) not in ({JOB}, {POD}, {JOB, POD}):
            message = "only Jobs and bare Pods can have a delayed start; remove this"
            raise layers[0][1].at("startWithin").refusal("invalid-value", message)
        fixed = (each for each in intent.spec.networks if each.ip or each.mac)
        self._addressed = [workload_of(each, intent, self._workloads, layers[0][1]).manifest.id for each in fixed]
        self._resized: dict[tuple[str | None, int | None], list[Workload]] = {}
        self._sized: dict[tuple[object, ...], tuple[Manifest, ...]] = {}
        self.has_custom_workloads = any(workload.is_custom for workload in self._workloads)

    @cached_property
    def counts(self) -> list[tuple[ObjectId, FieldPath]]:
        """The fields to scale when the replicas are divided among clusters."""
        return list(counts_of(self._main, self.manifests)) if self._main else []

    @cached_property
    def has_volume_claims(self) -> bool:
        return has_volume_claims(self.manifests)

    @cached_property
    def unscheduled(self) -> int | None:
        """The main workload's replicas outside every window. None where no schedule applies."""
        if not (self._windows and self._main):
            return None
        asked, autoscaler = self._asked[self._main.manifest.id].replicas, self._autoscalers[self._main.manifest.id]
        usual: int = asked.value if asked else least_replicas(autoscaler) if autoscaler else self._main.pods
        return usual

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """One for each of the main workload's flavors, the preferred first."""
        asked = self._asked[self._main.manifest.id] if self._main else _Asked()
        replicas = asked.replicas.value if asked.replicas else None
        if (usual := self.unscheduled) is not None:
            replicas = max(usual, *(window.replicas for window in self._windows))
        flavors: list[str | None] = [flavor.name for flavor in self._flavors(self._main)] if self._main else []
        needs, brings = custom_kinds(self.manifests) or _NONE, frozenset(provisions(self.manifests)) or _NONE
        return tuple(Option(name, replicas, self.demands(name, replicas), needs, brings) for name in flavors or [None])

    def sized(self, size: Size, cluster: Cluster) -> tuple[Manifest, ...]:
        pools = [
            cluster.pool(size.pools.get(each.name, size.pool))
            if size.pools_custom_kinds or not each.is_custom
            else None
            for each in self._workloads
        ]
        key = (size.flavor, size.replicas, size.part, *size.initial.items(), *map(_pod_rules, pools))
        if key not in self._sized:
            placed = {
                workload.manifest.id: (sizing.with_pool(workload, pool) if pool else workload).manifest
                for workload, pool in zip(self._at(size.flavor, size.replicas), pools, strict=True)
            }
            placed |= {identity: one_pod_at_a_time(Workload(placed[identity])) for identity in self._addressed}
            for workload in self._workloads:
                if (autoscaler := self._autoscalers[workload.manifest.id]) and (
                    least := self._count(workload, size.replicas)
                ):
                    placed[autoscaler.id] = with_minimum(autoscaler, least)
            for identity, manifest in placed.items():
                if identity.key in size.initial and is_autoscaled(Workload(manifest), self.manifests):
                    placed[identity] = starting_at(Workload(manifest), size.initial[identity.key])
            whole = {each.id: each for each in self.manifests if not each.policy.is_extra} if size.part else {}
            for identity, path in self.counts if size.part else ():
                assert size.part is not None
                count = value_at(whole[identity].body, path)
                placed[identity] = with_share(placed.get(identity, whole[identity]), path, count, size.share, size.part)
            self._sized[key] = tuple([m if m.policy.is_extra else placed.get(m.id, m) for m in self.manifests])
        return self._sized[key]

    def _find_main(self, name: str | None, layers: Sequence[Layer], divided: bool) -> Workload | None:
        spec = layers[0][1]
        needs = [spec.at("main")] if name else []
        needs += [at.at(f) for layer, at in layers for f in ("flavor", "replicas") if getattr(layer, f) is not None]
        needs += [spec.at("schedule")] if getattr(layers[0][0], "schedule", None) else []
        needs += [spec.at("placement", "divide")] if divided else []
        if not needs and len(likeliest(self._workloads)) != 1:
            return None
        main = find(self._workloads, name, needs[0] if needs else spec)
        if getattr(layers[0][0], "schedule", None) and (
            main.shape.replicas is None or main.manifest.id.type.group == JOB.group
        ):
            raise spec.at("schedule").refusal(
                "invalid-value", f"{main.name} cannot be scaled on a schedule; remove this"
            )
        if divided:
            sizing.with_replicas(main, 1, needs[-1])
        return main

    def _ask(self, workload: Workload, origin: Origin, **fields: Any) -> None:
        given = {name: Parsed(value, origin.at(name)) for name, value in fields.items() if value is not None}
        if given:
            self._asked[workload.manifest.id] = replace(self._asked[workload.manifest.id], **given)

    def _container(self, workload: Workload) -> dict[str, Any]:
        named = self._asked[workload.manifest.id].container
        return sizing.container_of(workload, named.value, named.origin) if named else workload.containers()[0]

    def _flavors(self, workload: Workload) -> list[Flavor]:
        asked, known = self._asked[workload.manifest.id].flavor, self._known_flavors
        container = self._container(workload)
        if asked is None:
            return []
        if missing := [name for name in asked.value if name != AUTO and name not in known]:
            raise asked.origin.refusal("unknown-reference", f'there is no Flavor "{missing[0]}"')
        return [
            sizing.smallest_covering(workload, container, known.values(), asked.origin) if name == AUTO else known[name]
            for name in dict.fromkeys(asked.value)
        ]

    def _flavor(self, workload: Workload, chosen: str | None) -> Flavor | None:
        flavors = self._flavors(workload)
        return next((flavor for flavor in flavors if workload is not self._main or flavor.name == chosen), None)

    def _count(self, workload: Workload, of_main: int | None) -> int | None:
        asked = self._asked[workload.manifest.id].replicas
        return of_main if workload is self._main else asked.value if asked else None

    def _at(self, flavor_name: str | None, replicas: int | None) -> list[Workload]:
        """The workloads, with the main one at this flavor and these replicas."""
        if (flavor_name, replicas) not in self._resized:
            resized = []
            for original in self._workloads:
                workload, asked = original, self._asked[original.manifest.id]
                if asked.flavor and (flavor := self._flavor(original, flavor_name)):
                    workload = sizing.with_flavor(workload, self._container(original), flavor, asked.flavor.origin)
                count = self._count(original, replicas)
                if count is not None:
                    origin = asked.replicas.origin if asked.replicas else original.manifest.origin
                    workload = sizing.with_replicas(workload, count, origin)
                # An autoscaler leaves a workload with no replicas alone.
                resized.append(
                    left_to_autoscaler(workload) if self._autoscalers[original.manifest.id] and count != 0 else workload
                )
            self._resized[flavor_name, replicas] = resized
        return self._resized[flavor_name, replicas]

    def demands(self, flavor_name: str | None, replicas: int | None) -> tuple[Demand, ...]:
        ranked = []
        for original, workload in zip(self._workloads, self._at(flavor_name, replicas), strict=True):
            flavor = self._flavor(original, flavor_name)
            demand = demand_of(workload, flavor.spec.requires if flavor else {}, self.manifests)
            if (autoscaler := self._autoscalers[original.manifest.id]) and self._count(original, replicas) is None:
                demand = replace(demand, pods=least_replicas(autoscaler))
            if self._is_divided and original is self._main and not autoscaler:  # Its share is yet to be written.
                demand = replace(demand, is_autoscaled=is_autoscaled(workload.with_replicas(1), self.manifests))
            total = bulk({resource: amount * demand.pods for resource, amount in demand.requests.items()})
            ranked.append(((original is self._main, not demand.on_every_node, total), demand))
        demands = [demand for _, demand in sorted(ranked, key=lambda pair: pair[0], reverse=True)]
        reserve = [Demand("reserve", to_amounts(self._reserve), is_reserve=True)] if self._reserve else []
        return (*demands, *reserve)


def _pod_rules(pool: Pool | None) -> str | None:
    """The node selector and tolerations that put a pod on the pool, as a cache key."""
    return repr((pool.node_selector, pool.tolerations)) if pool and (pool.node_selector or pool.tolerations) else None
