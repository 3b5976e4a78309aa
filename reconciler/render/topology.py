"""`target`, `intent.clusters` and `dependencies`, as expressions and templates see them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct, field

from reconciler.model.spec.cluster import Cluster
from reconciler.model.topology import Member, Members, Topology
from reconciler.model.values import Json, digest
from reconciler.render.sources.source import Watched

REGION_LABELS = ("region", "topology.kubernetes.io/region")


def described(cluster: Cluster) -> Json:
    spec = cluster.spec
    return {"name": cluster.name, "labels": cluster.labels, "properties": spec.properties, "values": spec.values}


class View(Struct, frozen=True, eq=False, dict=True):
    """A Topology as one target sees it, with the Clusters that it names."""

    topology: Topology
    own: Member
    clusters: Mapping[str, Json]

    @classmethod
    def of(cls, topology: Topology, own: Member, find: Callable[[str], Json]) -> "View":
        lists = ((own,), topology.members or (), *topology.dependencies.values())
        return cls(topology, own, {each.cluster: find(each.cluster) for members in lists for each in members})

    @cached_property
    def key(self) -> str:
        """Equal for two views that show a template the same data."""
        return digest([self.topology.digest, self.own.dump(defaults=True), repr(self.clusters)])

    @cached_property
    def members(self) -> list[Json] | None:
        if (members := self.topology.members) is None:
            return None
        if all(each.cluster != self.own.cluster for each in members):
            members = (*(each for each in members if each.index != self.own.index), self.own)
        return self._listed(tuple(sorted(members, key=lambda each: each.index)))

    def dependency(self, name: str) -> list[Json]:
        region = self._region(self.own.cluster)

        def distance(each: Member) -> tuple[bool, bool]:
            return each.cluster != self.own.cluster, region is None or self._region(each.cluster) != region

        return self._listed(tuple(sorted(self.topology.dependencies[name], key=distance)))

    def _region(self, name: str) -> str | None:
        labels = self.clusters[name]["labels"]
        return next((labels[key] for key in REGION_LABELS if key in labels), None)

    def _listed(self, members: Members) -> list[Json]:
        return [{**self.clusters[each.cluster], "index": each.index, "replicas": each.replicas} for each in members]


class Reads(Struct):
    """Which parts of the topology a render has read. Its pin covers only those, and most renders read none."""

    index: bool = False
    members: bool = False
    dependencies: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return self.index or self.members or bool(self.dependencies)

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.index or other.index, self.members or other.members, self.dependencies | other.dependencies)

    def of(self, topology: Topology) -> Topology:
        read = {name: members for name, members in topology.dependencies.items() if name in self.dependencies}
        return Topology(members=topology.members if self.members else None, dependencies=read)


def names_of(intent: Json, needs: list[str], view: Callable[[], View], reads: Reads) -> Json:
    """The variables `intent`, `target` and `dependencies`. `view` is called only when the topology is read."""

    def target() -> Json:
        reads.index = True
        return {"index": view().own.index}

    def members() -> list[Json] | None:
        reads.members = True
        return view().members

    def dependency(name: str) -> Json:
        if name not in told:
            reads.dependencies.add(name)
            told[name] = {"clusters": view().dependency(name)}
        return told[name]

    told: dict[str, Json] = {}
    return {
        "intent": IntentNames(intent, members),
        "target": Watched(target),
        "dependencies": Dependencies(needs, dependency),
    }


class IntentNames(dict[str, Any]):
    """`intent`. Iteration omits `clusters`, so a template that prints all of it does not change with every move."""

    def __init__(self, own: Json, members: Callable[[], list[Json] | None]) -> None:
        super().__init__(own)
        self._members = members

    def __missing__(self, key: str) -> list[Json]:
        if key != "clusters" or (members := self._members()) is None:
            raise KeyError(key)
        return members

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == "clusters" else super().get(key, default)


class Dependencies(Mapping[str, Json]):
    def __init__(self, names: list[str], find: Callable[[str], Json]) -> None:
        self._names, self._find = names, find

    def __getitem__(self, name: str) -> Json:
        if name not in self._names:
            raise KeyError(name)
        return self._find(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
