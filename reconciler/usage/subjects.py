"""Each placed workload on each of its clusters: its current size, and the intent's fields that set it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from reconciler.model.decisions import Target
from reconciler.model.k8s.demand import HOURS_A_MONTH, Amounts, units_a_price
from reconciler.model.k8s.objects import Manifest
from reconciler.model.problems import FieldPath, Origin
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.flavor import Flavor
from reconciler.model.spec.intent import OWN_INTENTS, Intent, IntentSpec, Override
from reconciler.model.values import Json, dig
from reconciler.plan.planner import Plan, Planner
from reconciler.render import sizing
from reconciler.render.autoscalers import autoscaler_of, least_replicas
from reconciler.render.demand import requests_of
from reconciler.render.images import image_name
from reconciler.render.intent import IntentRenderer
from reconciler.render.workloads import Workload, find, likeliest, workloads_in

MAIN_REPLICAS = ("spec", "replicas")


class Subject(Struct, frozen=True, eq=False):
    intent: Intent
    cluster: Cluster
    source: Workload
    """The workload as the source renders it, before any flavor is applied."""
    sized: Workload
    container_name: str | None
    flavor: Flavor | None
    autoscaler: Manifest | None
    pool: str | None
    is_main: bool
    is_divided: bool
    flavor_at: FieldPath
    """The path of the intent's field that decides the flavor, or where that field would be added."""
    replicas_at: FieldPath
    is_scaled_by_others: bool = False
    """It has an autoscaler that is not one of the intent's HorizontalPodAutoscalers."""
    others_scale_on_cpu: bool = False

    @property
    def is_autoscaled(self) -> bool:
        return self.autoscaler is not None or self.is_scaled_by_others

    @property
    def kind(self) -> str:
        return self.source.manifest.id.type.kind

    @property
    def container(self) -> Json:
        return self.container_in(self.sized)

    @property
    def image(self) -> str:
        """The image without its tag or digest: an older version is still the best guide to a new one."""
        return image_name(str(self.container.get("image") or ""))

    @property
    def requests(self) -> Amounts:
        return dict(requests_of(self.sized, self.container))

    @property
    def pods(self) -> int:
        return least_replicas(self.autoscaler) if self.autoscaler else self.sized.pods

    @property
    def scales_on_cpu(self) -> bool:
        if self.autoscaler is None:
            return self.others_scale_on_cpu
        metrics = dig(self.autoscaler.body, "spec", "metrics")
        if not metrics or not isinstance(metrics, list):
            return True  # The default, and all that autoscaling/v1 can do.
        return any(dig(metric, key, "name") == "cpu" for metric in metrics for key in ("resource", "containerResource"))

    def container_in(self, workload: Workload) -> Json:
        return sizing.container_of(workload, self.container_name, workload.manifest.origin)

    def at(self, flavor: Flavor) -> Workload:
        """Refuses a flavor that requests more than a limit of the source's own."""
        return sizing.with_flavor(self.source, self.container_in(self.source), flavor, self.source.manifest.origin)

    def monthly_cost(self, requests: Amounts, pods: float) -> float | None:
        pools = [(pool, pool.nodes) for pool in self.cluster.spec.pools if _selects(self.sized, pool.node_selector)]
        if not self.source.is_daemon:
            pools = [(pool, 1) for pool in self.cluster.spec.pools if pool.name == self.pool]
        if not any(pool.price for pool, _ in pools):
            return None
        hourly = (n * p * requests.get(r, 0) / units_a_price(r) for pool, n in pools for r, p in pool.price.items())
        return sum(hourly) * pods * HOURS_A_MONTH


def subjects_of(planner: Planner, plan: Plan) -> Iterator[Subject]:
    for name, decision in plan.decisions.items():
        intent = planner.fleet.intents.get(name)
        if intent and not decision.hold and not name.startswith(OWN_INTENTS):
            for target in decision.staying:
                yield from _on_target(planner.renderer.of(intent), target.as_desired)


def _measurable(manifests: Sequence[Manifest]) -> list[Workload]:
    """kube-state-metrics says who owns a pod only for Kubernetes' own kinds."""
    return [workload for workload in workloads_in(manifests) if not workload.is_custom]


def _on_target(renderer: IntentRenderer, target: Target) -> Iterator[Subject]:
    intent, fleet, size = renderer.intent, renderer.fleet, target.size
    cluster, origin = fleet.clusters[target.cluster], fleet.origin(intent)
    variant = renderer.on(cluster)
    sources, manifests = _measurable(variant.manifests), variant.sized(size, cluster)
    workloads = workloads_in(variant.manifests)
    named = find(workloads, intent.spec.main, origin) if intent.spec.main else None
    mains = [named] if named else likeliest(workloads)
    main = next((each for each in sources if [each] == mains), None)
    for source, sized in zip(sources, _measurable(manifests), strict=True):
        said = _last_words(intent, cluster, source, workloads, source is main, origin)
        flavor = size.flavor if source is main else said["flavor"][1]
        yield Subject(
            intent,
            cluster,
            source,
            sized,
            said["container"][1],
            fleet.flavors.get(flavor or ""),
            autoscaler_of(sized, manifests),
            size.pools.get(source.name, size.pool),
            source is main,
            source is main and renderer.rules.divide is not None,
            said["flavor"][0],
            said["replicas"][0],
        )


def _last_words(
    intent: Intent, cluster: Cluster, workload: Workload, others: list[Workload], is_main: bool, origin: Origin
) -> dict[str, tuple[FieldPath, str | None]]:
    """For flavor, replicas and container: the path of the deciding field, and its value if set under `workloads`."""
    layers: list[tuple[IntentSpec | Override, FieldPath]] = [(intent.spec, ("spec",))]
    layers += [(o, ("spec", "overrides", i)) for i, o in enumerate(intent.spec.overrides) if o.includes(cluster)]
    name = workload.manifest.id.name
    is_unique = sum(other.manifest.id.name == name for other in others) == 1
    keys = (key for key in intent.spec.workloads if find(others, key, origin) == workload)
    home = ("spec",) if is_main else ("spec", "workloads", next(keys, name if is_unique else workload.name))
    said: dict[str, tuple[FieldPath, str | None]] = {f: ((*home, f), None) for f in ("flavor", "replicas", "container")}
    for layer, at in layers:
        if is_main and layer.flavor:
            said["flavor"] = (*at, "flavor", *([0] if len(layer.flavor) > 1 else [])), None
        if is_main and layer.replicas is not None:
            said["replicas"] = (*at, "replicas"), None
        for key, size in layer.workloads.items():
            if find(others, key, origin) == workload:
                for field, value in size.dump(exclude_none=True).items():
                    said[field] = (*at, "workloads", key, field), str(value)
    return said


def _selects(workload: Workload, labels: Mapping[str, str]) -> bool:
    selector = workload.pod.get("nodeSelector")
    return not isinstance(selector, dict) or all(labels.get(key, value) == value for key, value in selector.items())
