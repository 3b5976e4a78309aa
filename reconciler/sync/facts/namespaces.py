"""The ResourceQuotas and LimitRanges of the fleet's namespaces."""

from collections import Counter
from collections.abc import Iterator

from reconciler.model.k8s.quota import limits_in, write_amounts
from reconciler.model.k8s.selectors import expressions, selects
from reconciler.model.room import LimitRange, Quota
from reconciler.model.values import Json, dig, maps_in
from reconciler.sync.facts.pods import PodUse


def quota_of(live: Json, pods: PodUse) -> Quota:
    """The quota that is free for our pods. Its `status.used` includes our pods, and may be stale."""
    namespace, spec = live["metadata"]["namespace"], live["spec"]
    asked = [each | {"key": each["scopeName"]} for each in maps_in(dig(spec, "scopeSelector", "matchExpressions"))]
    scopes = ",".join((*(spec.get("scopes") or ()), *expressions(asked)))

    def use(*, ours: bool) -> Counter[str]:
        found = pods.namespaces[namespace, ours].items()
        return sum((amounts for labels, amounts in found if selects(scopes, dict(labels))), Counter())

    hard, used = limits_in(spec.get("hard") or {}), Counter(limits_in(dig(live, "status", "used") or {}))
    others = (used - use(ours=True)) | use(ours=False)
    free = {name: max(amount - others[name], 0) for name, amount in hard.items()}
    return Quota(
        namespace=namespace,
        name=live["metadata"]["name"],
        scopes=scopes,
        hard=write_amounts(hard),
        free=write_amounts(free),
    )


def limit_ranges_of(live: Json) -> Iterator[LimitRange]:
    names = {key: live["metadata"][key] for key in ("namespace", "name")}
    known = LimitRange.__struct_encode_fields__
    for entry in maps_in(dig(live, "spec", "limits")):
        if entry["type"] in ("Container", "Pod"):
            yield LimitRange.parse({key: value for key, value in (entry | names).items() if key in known})
