"""The tenant storm, on clusters whose nodes come, go and fill up with other people's pods."""

from tests.proofs.storm.faults import CORES, INTENTS
from tests.proofs.storm.judge import ANYWHERE, CLUSTERS, Spec
from tests.proofs.storm.steps import ACCIDENT, EDIT, step
from tests.proofs.storm.tenants import TenantStorm
from tests.support.nodes import foreign_pod, node, open_namespace


class FactsStorm(TenantStorm):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.others = f"{self.fleet.name}-others"
        for name, kube in self.kubes.items():
            open_namespace(kube, self.others)
            self.stack.callback(self._remove_the_node, name)

    @step(EDIT, cluster=CLUSTERS, cores=[0, 2, CORES], taken=[0, 1, 2])
    def replace_the_node(self, cluster, cores, taken):
        """With one of that many cores, if any, of which others have taken some."""
        self._remove_the_node(cluster)
        if cores:
            self.kubes[cluster].create(node(self.others, cores))
        if cores and taken:
            self.kubes[cluster].create(foreign_pod("theirs", self.others, taken), self.others)
        self.tally["nodes replaced"] += 1

    @step(ACCIDENT, intent=INTENTS, version=[2, 3])
    def fill_the_node_under_a_running_intent(self, intent, version):
        """Neither that nor its next version moves it."""
        others = {name: spec._replace(clusters=ANYWHERE) for name, spec in self._mend_files().items()}
        self._come_to_rest(others | {intent: Spec(ANYWHERE, frozenset(), 1)})
        homes = self.judge.copies(intent)
        for home in homes:
            self.replace_the_node(home, 2, 2)
        self._come_to_rest(self._with(intent, Spec(ANYWHERE, frozenset(), version)))
        assert len(homes) != 1 or self.judge.copies(intent) == homes
        self.tally["nodes filled"] += len(homes) == 1

    def _remove_the_node(self, cluster):
        kube = self.kubes[cluster]
        kube.send("DELETE", kube.path("Pod", f"{self.others}/theirs") + "?gracePeriodSeconds=0")
        kube.send("DELETE", kube.path("Node", self.others))
