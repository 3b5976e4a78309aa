"""The gated storm, with one more intent whose every version needs a migration hook to have run, once."""

from tests.proofs.storm.gates import GatedStorm
from tests.proofs.storm.steps import EDIT, invariant, step
from tests.support.fleet import config_map, job, marked


class HookedStorm(GatedStorm):
    def __init__(self, *arguments):
        self.schema, self.migrations = 0, {}
        """The latest version; and by cluster and version, the UID of the Job that has migrated to it."""
        super().__init__(*arguments)
        self.judge.own_rules["hooked"] = lambda _, name: name == "hooked"  # The hook's Job makes way for the next.

    @step(EDIT)
    def release_with_a_hook(self):
        self._write_a_version()
        self._push(self.judge.latest)

    def _push(self, specs):
        """Every third push also has a new version, so that hooks meet each kind of fault."""
        if len(self.judge.pushed) % 3 == 1:
            self._write_a_version()
        super()._push(specs)

    def _write_a_version(self):
        self.schema += 1
        hook = marked(job("hooked-migrate", f"migrate:{self.schema}"), {"argocd.argoproj.io/hook": "PreSync"})
        where = {"selector": {"matchExpressions": [{"key": "id", "operator": "In", "values": list(self.kubes)}]}}
        self.fleet.intent("hooked", hook, config_map("hooked", version=str(self.schema)), placement=where)

    @invariant
    def no_version_lands_before_its_migration(self):
        for cluster in self.kubes:
            assert (version := self._schema_on(cluster)) == 0 or (cluster, version) in self.migrations

    def _schema_on(self, cluster):
        found = self.kubes[cluster].get("ConfigMap", self.fleet.at("hooked"))
        return int(found["data"]["version"]) if found else 0

    def _mark_ready(self):
        has_finished_one = False
        for cluster, kube in self.kubes.items():
            for live in (each for each in kube.list("Job", self.fleet.name) if not each["status"].get("conditions")):
                self.no_version_lands_before_its_migration()
                version = int(live["spec"]["template"]["spec"]["containers"][0]["image"].partition(":")[2])
                uid = live["metadata"]["uid"]
                assert self.migrations.setdefault((cluster, version), uid) == uid, f"migration {version} ran twice"
                kube.finish(self.fleet.at("hooked-migrate"))
                self.tally["hooks run"] += 1
                has_finished_one = True
        return super()._mark_ready() or has_finished_one

    def _wipe(self, cluster):
        super()._wipe(cluster)
        self.migrations = {key: uid for key, uid in self.migrations.items() if key[0] != cluster}

    def _converges_and_goes_quiet(self):
        super()._converges_and_goes_quiet()
        assert [self._schema_on(cluster) for cluster in self.kubes] == [self.schema] * 3
        self.no_version_lands_before_its_migration()
