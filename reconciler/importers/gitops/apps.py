"""What Argo CD or Flux runs on one cluster, and how such apps merge into intents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from reconciler.importers.output import Draft, Output, given, name_of
from reconciler.model.problems import Origin, listing
from reconciler.model.values import Json

Key = tuple[str, str, str, str]
"""Cluster, kind, namespace and name."""

_BY_CLUSTER = ("source", "values", "images", "patches", "suspend")


class App(Struct):
    key: Key
    draft: Draft
    """Has no source if the app only deploys other apps."""
    needs: list[tuple[Key, Origin]] = field(default_factory=list)
    parent: "App | None" = None
    goes_first: bool = False
    """Its objects are only prerequisites, such as namespaces and RBAC, so its children depend on it."""

    @property
    def cluster(self) -> str:
        return self.key[0]

    @property
    def lineage(self) -> list["App"]:
        return [self, *self.parent.lineage] if self.parent else [self]


def add_intents(apps: Sequence[App], out: Output) -> None:
    """Apps of one name on several clusters become one intent, where overrides can say how they differ."""
    alike: dict[tuple[str, ...], list[App]] = defaultdict(list)
    for app in (app for app in apps if app.draft.spec.get("source")):
        alike[(*app.key[1:3], app.draft.name)].append(app)
    intents: dict[Key, Draft] = {}
    for _, same in sorted(alike.items()):
        is_one = len({app.cluster for app in same}) == len(same) and _differ_only_by_overrides(same)
        for part in [same] if is_one else [[app] for app in same]:
            name = name_of(part[0].draft.name + f"-{part[0].cluster}" * (not is_one))
            intents |= dict.fromkeys((app.key for app in part), _merged(name, part, out))
    earlier: dict[str, set[str]] = {}
    for app in apps:
        if draft := intents.get(app.key):
            needs = [intents[key].name for key in _needed(app, apps, draft, out) if key in intents]
            if some := earlier.setdefault(draft.name, set(needs)) ^ set(needs):
                text = f"{draft.name} depended on {listing(sorted(some))} on some of its clusters, and now does on all."
                out.note(app.draft.origin, text, draft)
            names = dict.fromkeys((*draft.spec.get("dependsOn", ()), *needs))
            draft.spec |= given(dependsOn=[name for name in names if name != draft.name])
        else:
            out.keep_losses(app.draft)


def _differ_only_by_overrides(apps: Sequence[App]) -> bool:
    first, *others = ({key: item for key, item in app.draft.spec.items() if key not in _BY_CLUSTER} for app in apps)
    return all(other == first for other in others)


def _merged(name: str, apps: Sequence[App], out: Output) -> Draft:
    draft, specs = out.add("Intent", name, apps[0].draft.origin), [app.draft.spec for app in apps]
    draft.metadata = given(labels=_common([app.draft.metadata.get("labels", {}) for app in apps]))
    draft.comments = [comment for app in apps for comment in app.draft.comments]
    shared = {key: item for key, item in specs[0].items() if key == "source" or all(s.get(key) == item for s in specs)}
    shared |= given(values=_common([spec.get("values", {}) for spec in specs]))
    overrides: dict[str, Json] = {}
    for app, spec in zip(apps, specs, strict=True):
        own = {key: item for key, item in spec.items() if shared.get(key) != item}
        if own := given(**own | {"values": _beyond(spec.get("values", {}), shared.get("values", {}))}):
            overrides.setdefault(repr(own), {"clusters": [], **own})["clusters"].append(name_of(app.cluster))
    placement = shared.pop("placement", None) or {
        "clusters": sorted(out.cluster(app.cluster, draft.origin).name for app in apps)
    }
    draft.spec = shared | {"placement": placement} | given(overrides=list(overrides.values())) | {"adopt": True}
    return draft


def _common(maps: Sequence[Json]) -> Json:
    found = {}
    for key, value in maps[0].items():
        theirs: list[Any] = [each[key] for each in maps if key in each]
        if len(theirs) == len(maps) and all(repr(each) == repr(value) for each in theirs):
            found[key] = value
        elif len(theirs) == len(maps) and all(isinstance(each, dict) for each in theirs):
            found |= given(**{key: _common(theirs)})
    return found


def _beyond(values: Json, common: Json) -> Json:
    own = {key: item for key, item in values.items() if key not in common or repr(common[key]) != repr(item)}
    return {key: _beyond(item, common[key]) if key in common else item for key, item in own.items()}


def _needed(app: App, apps: Sequence[App], draft: Draft, out: Output) -> Iterator[Key]:
    """An app's dependencies, with its parents'. Depending on a Kustomization includes all that it deploys."""
    lineage = [each.key for each in app.lineage]
    yield from (each.key for each in app.lineage[1:] if each.goes_first)
    for key, origin in (need for each in app.lineage for need in each.needs):
        if not (brought := [other.key for other in apps if any(each.key == key for each in other.lineage)]):
            out.lose(origin, f"it depends on the {key[1]} {key[3]}, which is not among what is imported", draft)
        yield from () if key in lineage else brought
