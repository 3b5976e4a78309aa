"""The storm's own account of what was pushed, by which it judges each DELETE."""

import itertools
from typing import NamedTuple

CLUSTERS = "abc"
SIZES = {"small": 1, "medium": 2, "large": 3}
"""The intents, and the cores that each takes."""
ANYWHERE = "*"


class Spec(NamedTuple):
    clusters: str
    parts: frozenset[str]
    version: int
    broken: str | None = None

    def objects(self, intent):
        return {("Deployment", intent), *(("ConfigMap", f"{intent}-{part}") for part in self.parts)}

    @property
    def runs_once(self):
        return len(self.clusters) == 1


class Judge:
    def __init__(self, fleet, kubes):
        self.fleet, self.kubes, self.pushed, self.wrongs = fleet, kubes, [{}], []
        self.excused = set()
        """The clusters and names that some commit has left out since the fleet was last at rest."""
        self.serving = set()
        """The intents that had one copy then, and that no commit or accident since has given leave to stop."""
        self.is_recovering = False
        self.may_go = set()
        """Objects of the intent `side`, which rules use for accidents of their own."""
        self.own_rules = {"side": lambda _, name: name not in self.may_go}
        """For the intents that have no Spec: whether deleting an object from a cluster is wrong."""

    @property
    def latest(self):
        return self.pushed[-1]

    def on_push(self, specs):
        self.pushed.append(specs)
        self.excused |= self._unwanted()
        self.serving &= {intent for intent, spec in specs.items() if spec.runs_once}
        self.is_recovering = False

    def on_rest(self):
        self.excused = self._unwanted()
        self.serving = {name for name, spec in self.latest.items() if spec.runs_once and len(self.copies(name)) == 1}

    def on_recorded(self, cluster):
        """The latest commit is on the state branch, and this cluster has answered nothing since the one before."""
        self.excused -= {each for each in self.excused if each[0] == cluster} - self._unwanted()

    def on_delete(self, cluster, name):
        try:
            if self.is_recovering and name != "hooked-migrate":  # A hook's Job is replaced, which is no removal.
                self.wrongs.append(f"{name} on {cluster}, just after a recovery")
            elif is_wrong := self.own_rules.get(name.partition("-")[0]):
                self.wrongs += [f"{name} on {cluster}, which its intent's own rule forbids"] * is_wrong(cluster, name)
            elif (cluster, name) not in self.excused and not self._has_moved(cluster, name.partition("-")[0]):
                self.wrongs.append(f"{name} on {cluster}, which is wanted")
            elif name in self.serving and self.copies(name) == [cluster]:
                self.wrongs.append(f"{name} on {cluster}, which was its last copy")
        except Exception as error:  # The proxy's thread would swallow it.
            self.wrongs.append(f"{name} on {cluster}, which could not be judged: {error!r}")

    def copies(self, intent):
        return [name for name, kube in self.kubes.items() if kube.get("Deployment", self.fleet.at(intent))]

    def _unwanted(self):
        """What the last push leaves out. An intent that may run anywhere is judged by `_has_moved`."""
        found = set()
        for intent, cluster in itertools.product(SIZES, CLUSTERS):
            spec, everything = self.latest.get(intent), Spec("", frozenset("xy"), 0).objects(intent)
            is_here = spec and (spec.clusters == ANYWHERE or cluster in spec.clusters)
            found |= {(cluster, name) for _, name in everything - (spec.objects(intent) if is_here else set())}
            found |= {(ANYWHERE, intent)} if spec and spec.clusters == ANYWHERE else set()
        return found

    def _has_moved(self, cluster, intent):
        if (ANYWHERE, intent) not in self.excused:
            return False
        homes = [
            t["cluster"] for t in self.fleet.state(f"decisions/{intent}.yaml")["targets"] if t["phase"] != "retiring"
        ]
        return homes and cluster not in homes
