"""Planning a fleet that is held in memory: everything but git and the clusters."""

import asyncio
import copy
import json
from datetime import UTC, datetime
from types import SimpleNamespace

from msgspec.structs import replace

from reconciler.documents.load import load_fleet
from reconciler.downloads import Downloads
from reconciler.kube.nodes import all_nodes
from reconciler.model.decisions import Phase
from reconciler.model.facts import ClusterFacts
from reconciler.model.state import FORMAT, FleetRecord, SourceRef, State
from reconciler.model.tree import Entry, Tree
from reconciler.plan.assignments import assign
from reconciler.plan.facts import facts_requests
from reconciler.plan.planner import Planner
from reconciler.plan.remedies import remedies
from reconciler.rollout.clock import Clock
from reconciler.sync.facts.interest import Interest
from reconciler.sync.facts.room import read_room
from tests.support.fleet import deployment

NOW = datetime(2030, 1, 1, tzinfo=UTC)
_HOMES = {"Cluster": "clusters", "Intent": "intents", "Network": "clusters"}


class Memory(Tree):
    def __init__(self, files):
        self._files = {tuple(path.split("/")): text.encode() for path, text in files.items()}

    def _entry(self, parts):
        return Entry.FILE if parts in self._files else Entry.FOLDER if self._names(parts) else None

    def _names(self, parts):
        return list({path[len(parts)] for path in self._files if path[: len(parts)] == parts and path != parts})

    def _link(self, parts):
        raise AssertionError

    def _size(self, parts):
        return len(self._files[parts])

    def _bytes(self, parts):
        return self._files[parts]


def pool(cpu, nodes=1, name="main", memory=None, **more):
    node = {"cpu": cpu} | ({"memory": memory} if memory else {}) | more.pop("node", {})
    return {"name": name, "nodes": nodes, "node": node, **more}


def pods(name="web", cpu=1, replicas=1, **requests):
    return deployment(name, replicas, resources={"requests": {"cpu": cpu, **requests}})


class Listing:
    """An API server that only lists. What is read from real ones is tested in tests/sandbox."""

    def __init__(self, objects):
        self._objects = objects

    async def list(self, resource):
        metadata = {"namespace": "shop", "creationTimestamp": ""}
        return [
            each | {"metadata": metadata | each["metadata"]} for each in self._objects if each["kind"] == resource.kind
        ]

    async def each(self, resource, fields=""):
        for found in await self.list(resource):
            yield found


class Model:
    def __init__(self):
        self.documents, self.state, self._fleets, self.objects = {}, State(), {}, {}

    def add(self, kind, name, labels=None, **spec):
        metadata = {"name": name, "labels": labels or {}}
        self.documents[kind, name] = {"apiVersion": "reconciler/v1", "kind": kind, "metadata": metadata, "spec": spec}

    def spec(self, kind, name):
        return self.documents[kind, name]["spec"]

    def cluster(self, name, *pools, **spec):
        """A number stands for one pool of one node with that many cores."""
        self.add("Cluster", name, pools=[each if isinstance(each, dict) else pool(each) for each in pools], **spec)

    def intent(self, name, *manifests, cpu=1, labels=None, spec=None, replicas=None, **placement):
        spec = (spec or {}) | ({} if replicas is None else {"replicas": replicas})
        self.add(
            "Intent",
            name,
            labels,
            source={"manifests": list(manifests) or [pods(cpu=cpu)]},
            placement=placement,
            **spec,
        )

    def fork(self):
        other = copy.copy(self)
        other.documents, other._fleets, other.objects = (
            copy.deepcopy(self.documents),
            dict(self._fleets),
            dict(self.objects),
        )
        return other

    def files(self, shuffle=None):
        documents = list(self.documents.values())
        if shuffle:
            shuffle.shuffle(documents)
        return {f"{_HOMES.get(d['kind'], 'policies')}/{n:05}.json": json.dumps(d) for n, d in enumerate(documents)}

    def commit(self, shuffle=None):
        commit = str(len(self._fleets))
        self._fleets[commit] = load_fleet(Memory(self.files(shuffle)))
        self.planner = Planner(
            self._fleets[commit], commit, self._fleets.__getitem__, SimpleNamespace(downloads=Downloads(1))
        )

    def record(self):
        commit = str(len(self._fleets) - 1)
        return FleetRecord(format=FORMAT, name="m", lineage="l", source=SourceRef(ref="main"), commit=commit, epoch=1)

    def plan(self, *, shuffle=None, settle=True):
        """Decide, and record it. With `settle`, the targets that retire are then gone."""
        self.commit(shuffle)
        self.last = self.planner.plan(self.state, Clock(NOW))
        if self.objects:
            self.last = self.planner.plan(replace(self.state, facts=self._read_facts()), Clock(NOW))
        decisions = dict(self.last.decisions)
        if settle:
            decisions = {
                name: d.replace(
                    targets=tuple(
                        t.replace(phase=Phase.ACTIVE, replaces=(), dormant=False, wait=None) for t in d.ending
                    )
                )
                for name, d in decisions.items()
                if not d.removed
            }
        self.state = State(self.record(), decisions, removed=self.last.removed, facts=self.last.facts)
        return self

    def has(self, cluster, *objects):
        """Nodes, pods and the like, which each plan then reads the facts of."""
        self.objects[cluster] = [*self.objects.get(cluster, ()), *objects]

    def _read_facts(self):
        async def read(name, pods):
            api, interest = Listing(self.objects[name]), Interest(self.planner.fleet.clusters[name], pods)
            return await read_room(api, await all_nodes(api), interest, (), NOW)

        asked, facts = (
            facts_requests(self.last, self.planner.fleet, is_preview=True, is_wide=True),
            dict(self.state.facts),
        )
        for name in (name for name in asked if name in self.objects and asked[name].room):
            facts[name] = ClusterFacts(cluster=name, room=asyncio.run(read(name, asked[name].pods))).over(
                facts.get(name)
            )
        return facts

    @property
    def decisions(self):
        return self.last.decisions

    def sizes(self, intent):
        return {target.cluster: target.size for target in self.decisions[intent].ending}

    def on(self, intent):
        return "".join(self.sizes(intent))

    def shares(self, intent):
        return {cluster: size.replicas for cluster, size in self.sizes(intent).items()}

    def flavors(self, intent):
        return {cluster: size.flavor for cluster, size in self.sizes(intent).items()}

    @property
    def everything(self):
        return {name: self.sizes(name) for name in self.decisions}

    @property
    def codes(self):
        return sorted(problem.code for problem in self.last.problems)

    @property
    def message(self):
        (problem,) = self.last.problems
        return problem.message

    def assignment(self, cluster):
        return assign(self.planner, State(self.record(), self.last.decisions), "", [cluster])[cluster]

    def pod(self, intent, cluster, name="web"):
        (work,) = [work for work in self.assignment(cluster).targets if work.intent == intent]
        return next(m.body for m in work.manifests if m.id.name == name)["spec"]["template"]["spec"]

    def findings(self, intent):
        return {finding.cluster: finding for finding in self.last.placement.findings(intent)}

    def remedies(self, intent):
        return remedies(self.planner, self.last, intent, self.last.placement.findings(intent))
