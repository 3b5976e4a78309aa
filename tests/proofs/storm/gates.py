"""The storm, with one more intent that goes through an approval and a freeze. Its version only ever rises."""

import math

from tests.proofs.storm.faults import EITHER, MOMENTS, Storm
from tests.proofs.storm.steps import ACCIDENT, EDIT, invariant, step
from tests.support.drivers import is_recorded
from tests.support.fleet import config_map

PRODUCTION = "bc"
ALL_BUT_A = {"matchExpressions": [{"key": "id", "operator": "NotIn", "values": ["a"]}]}
WAVES = [{"selector": {"matchLabels": {"id": "a"}}}, {"name": "prod", "selector": {}, "approval": True}]


class GatedStorm(Storm):
    def __init__(self, *arguments):
        self.version, self.approved, self.has_left_c = 0, set(), False
        self.ceilings = {}
        """While frozen: by cluster, the highest version that may be there."""
        self.may_leave_c = True
        super().__init__(*arguments)
        self.judge.own_rules["gated"] = self._judge_deletion

    @step(EDIT, approves=EITHER, leaves_c=[False, False, True])
    def release(self, approves, leaves_c):
        self.version += 1
        where = {"matchExpressions": [{"key": "id", "operator": "NotIn", "values": ["c" if leaves_c else "none"]}]}
        objects = config_map("gated", version=str(self.version)), config_map(f"gated-{self.version}")
        spec = {"namespace": self.fleet.name, "source": {"manifests": objects}, "placement": {"selector": where}}
        self.fleet.document("intents/gated.yaml", "Intent", "gated", {"gated": "yes"}, **spec, rollout={"waves": WAVES})
        self.has_left_c |= leaves_c
        self.approve() if approves else self._push(self.judge.latest)

    @step(EDIT, lambda self: self.version)
    def approve(self):
        if self.fleet.run("approve", "gated", "--wave=prod", repo=self.fleet.root, ok=None).json.get("files"):
            self.approved.add(self.version)
            self.tally["approvals"] += 1
        self._push(self.judge.latest)

    @step(EDIT)
    def freeze_or_thaw(self):
        if self.ceilings:
            self.ceilings, self.may_leave_c = {}, True
            self.fleet.remove("policies/freeze.yaml")
        else:
            spec = {"clusterSelector": ALL_BUT_A, "intents": {"matchLabels": {"gated": "yes"}}}
            self.fleet.document("policies/freeze.yaml", "Freeze", "storm", **spec)
            self.ceilings, self.may_leave_c = dict.fromkeys(PRODUCTION, self.version), self.has_left_c
            self.tally["freezes"] += 1
        self._push(self.judge.latest)

    @step(ACCIDENT, cluster=PRODUCTION, moment=MOMENTS + [None] * len(MOMENTS))
    def freeze_between_a_decision_and_its_sync(self, cluster, moment):
        """The cluster is cut off just as it is to get an approved version, or the process is killed."""
        if self.ceilings:
            self.freeze_or_thaw()
        self.release(approves=True, leaves_c=False)
        self._come_to_rest()
        self.release(approves=False, leaves_c=False)
        self._come_to_rest()
        self.approve()
        self.cut_or_mend_a_link(cluster) if moment is None else setattr(self, "at_request", [moment, self.driver.kill])
        self.driver.run_apart()
        self.at_request = None
        self.freeze_or_thaw()
        self.driver.run()
        if is_recorded(self.fleet) and moment is None:
            self.ceilings[cluster] = self._version_on(cluster) or self.version
        self._come_to_rest()

    @invariant
    def nothing_frozen_or_unapproved_has_landed(self):
        for cluster in PRODUCTION:
            self._judge_version(cluster)
        assert self.judge.wrongs == []

    def _converges_and_goes_quiet(self):
        if self.ceilings:
            self.freeze_or_thaw()
        if self.version:
            self.release(approves=True, leaves_c=False)
        super()._converges_and_goes_quiet()
        assert [self._version_on(cluster) for cluster in self.kubes] == [self.version] * 3
        self.nothing_frozen_or_unapproved_has_landed()
        (self.fleet.root / "intents/gated.yaml").unlink(missing_ok=True)

    def _interceptor(self, cluster):
        """Each write is looked at before the next can cover it."""
        intercept = super()._interceptor(cluster)

        def judged(method, path):
            if method != "GET" and "gated" in path and "dryRun" not in path and cluster in PRODUCTION:
                self._judge_version(cluster)
                self.tally["gated writes judged"] += 1
            return intercept(method, path)

        return judged

    def _version_on(self, cluster):
        """The highest that any of its objects has."""
        found = self.kubes[cluster].list("ConfigMap", self.fleet.name)
        named = (
            each["metadata"]["name"].partition("gated-")[2] or each["data"].get("version")
            for each in found
            if each["metadata"]["name"].startswith("gated")
        )
        return max(map(int, named), default=0)

    def _judge_version(self, cluster):
        ceiling, version = self.ceilings.get(cluster, math.inf), self._version_on(cluster)
        if version and version not in self.approved:
            self.judge.wrongs.append(f"version {version} on {cluster}, which nobody approved")
        if version > ceiling:
            self.judge.wrongs.append(f"version {version} on {cluster}, which is frozen")

    def _judge_deletion(self, cluster, name):
        """Whether it is wrong."""
        if name != "gated" and int(name.partition("-")[2]) < self._version_on(cluster):
            return False
        return cluster in self.ceilings and not (cluster == "c" and self.may_leave_c)
