"""From staging to production, under real controllers and a real Prometheus, on both drivers, with the time set."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.clock import SetClock
from tests.support.drivers import driver_of
from tests.support.fleet import deployment
from tests.support.queries import changing
from tests.support.waiting import until

FRIDAY = datetime(2030, 1, 4, 15, tzinfo=UTC)
NAMES = ("dev", "staging", "prod-1", "prod-2", "prod-3")
WEEKEND = {"start": "0 16 * * 5", "end": "0 8 * * 1", "timezone": "Europe/Dublin"}

pytestmark = pytest.mark.timeout(600)


class Release:
    def __init__(self, fleet, clusters, driver, clock):
        self.fleet, self.clusters, self.driver, self.clock = fleet, clusters, driver, clock

    def policy(self, errors="vector(0.001)", **more):
        def wave(env, **spec):
            return {"name": env, "selector": {"matchLabels": {"env": env}}, **spec}

        checks = [{"name": "errors", "query": errors, "max": 0.01}]
        waves = [wave("dev", soak="5m"), wave("staging", soak="10m", checks=checks), wave("prod", approval=True)]
        self.fleet.document("policies/standard.yaml", "RolloutPolicy", "standard", waves=waves, **more)

    def write(self, image, path="intents/web.yaml", labels=None, name="web", **spec):
        defaults = {"namespace": self.fleet.name, "placement": {"selector": {}}, "rollout": {"policy": "standard"}}
        source = {"manifests": [deployment("web", image=image)]}
        self.fleet.document(path, "Intent", name, labels, source=source, **defaults | spec)

    def approve(self):
        return self.fleet.run("approve", "web", repo=self.fleet.root).json

    def run(self, minutes=0):
        """Until all that can be healthy is. Gives what each cluster waits for."""
        self.clock.set(self.clock.now + timedelta(minutes=minutes))
        if self.fleet.git("status", "--porcelain"):
            self.fleet.push()

        def has_settled():
            self.driver.run()
            rows = [row for row in self.fleet.status().values() if row["objects"] or not row["wait"]]
            return all((row["sync"], row["health"]) == ("Applied", "Healthy") for row in rows)

        until(has_settled, tries=600)
        self.driver.run()
        return [row["wait"] and row["wait"]["kind"] for row in self._rows()]

    def through(self, image, **spec):
        self.write(image, **spec)
        self.approve()
        self.run(), self.run(5), self.run(10)
        assert self.images == [image] * 5

    @property
    def images(self):
        found = (kube.get("Deployment", self.fleet.at("web")) for kube in self.clusters.all)
        return [each and each["spec"]["template"]["spec"]["containers"][0]["image"] for each in found]

    def _rows(self):
        status = self.fleet.status()
        return [status["web", name] for name in NAMES]


@pytest.fixture(params=["command", "controller"])
def release(request, repo, sandbox, prometheus, monkeypatch, tmp_path):
    for name in "abc":
        repo.remove(f"clusters/{name}.yaml")
    for name, kube in zip(NAMES, sandbox.all, strict=True):
        repo.contexts[name] = kube.name
        repo.cluster(name, labels={"env": name.partition("-")[0]}, prometheus={"url": prometheus})
    repo.kubeconfig, clock = sandbox.kubeconfig, SetClock(tmp_path / "clock", monkeypatch, FRIDAY)
    with closing(driver_of(request.param, repo)) as driver:
        driver.flags = ["--status-interval=0s"] * driver.is_continuous
        (found := Release(repo, sandbox, driver, clock)).policy()
        yield found


def test_one_commit_goes_through_every_gate_and_status_names_each(release):
    fleet, prod = release.fleet, {"matchLabels": {"env": "prod"}}
    fleet.document("policies/weekend.yaml", "Freeze", "weekend", clusterSelector=prod, windows=[WEEKEND])
    release.through("web:1")
    gap = [
        (release.clock.now + timedelta(minutes=m) - datetime(2030, 1, 1, tzinfo=UTC)).total_seconds() / 60
        for m in (7, 9)
    ]
    release.policy(changing(changing("vector(0)", gap[0], "no_such_metric"), gap[1], "vector(0)"))
    release.write("web:2")
    assert release.run() == [None, "soak", "soak", "soak", "soak"]
    assert release.run(5) == [None, None, "soak", "soak", "soak"]
    assert release.run(2) == [None, None, "check", "check", "check"]
    assert release.run(10) == [None, None, "approval", "approval", "approval"]
    assert release.run(60)[2:] == ["approval"] * 3

    assert release.approve()["clusters"] == list(NAMES[2:])
    for flags in (("--offline",), ()):
        changes = fleet.run("--dry-run", "--base", "HEAD", *flags, repo=fleet.root).json["changes"]
        assert [(c["cluster"], c["cause"], c["fields"][0]["after"], c["wait"]["until"]) for c in changes] == [
            (name, "change", "web:2", "2030-01-07T08:00:00Z") for name in NAMES[2:]
        ]
    assert release.run() == [None, None, "freeze", "freeze", "freeze"]
    assert "waits for freeze weekend to end at 2030-01-07T08:00:00Z" in fleet.run("status", format="text").stdout
    release.clock.set(datetime(2030, 1, 7, 7, 59, tzinfo=UTC))
    assert (release.run()[2:], release.images[2:]) == (["freeze"] * 3, ["web:1"] * 3)
    assert (release.run(1), release.images) == ([None] * 5, ["web:2"] * 5)
    story = [state for state in fleet.history("web") if state in ("Waiting", "Approved", "RolledOut")]
    assert story == ["RolledOut", "Waiting", "Waiting", "Approved", "RolledOut"]


def test_a_version_that_is_ready_and_serves_errors_is_rolled_back_at_the_canary(release):
    release.through("web:1")
    release.policy("vector(0.3)", onFailure="rollback")
    release.write("web:2")
    release.approve()
    release.run(), release.run(5), release.run(1)
    assert release.images == ["web:2", "web:2", "web:1", "web:1", "web:1"]
    release.run(1)
    assert release.images == ["web:1"] * 5
    (problem,) = release.driver.problems
    assert "was rolled back to 1: check errors on staging failed: it was 0.3" in problem["message"]
    assert len(release.clusters.all[2].list("ReplicaSet", release.fleet.name)) == 1


def test_an_approval_releases_no_other_revision_and_a_tenant_opens_no_gate(release):
    fleet, own = release.fleet, {"path": "intents/shop/web.yaml", "labels": {"tier": "web"}}
    fleet.document(
        "policies/shop.yaml",
        "Tenant",
        "shop",
        paths=["intents/shop"],
        namespaces=[fleet.name],
        podSecurity="privileged",
    )
    release.through("web:1", **own)
    release.write("web:2", **own)
    release.approve()
    release.write("web:3", **own)
    release.run(), release.run(5)
    assert release.run(10)[2:] == ["approval"] * 3

    def is_refused(code):
        fleet.push()
        release.driver.run()
        return code in [problem["code"] for problem in release.driver.problems] and release.images[2:] == ["web:1"] * 3

    release.approve()
    approval = (fleet.root / "policies/approvals/web.yaml").read_bytes()
    fleet.git("checkout", "policies")
    fleet.write("intents/shop/approval.yaml", approval)
    assert is_refused("misplaced")
    fleet.remove("intents/shop/approval.yaml")
    release.write("web:3", **own, rollout={"waves": [{"selector": {}, "approval": True}]})
    assert not is_refused("tenant-bounds")
    for rollout in ({}, {"policy": "standard", "waves": [{"selector": {}}]}):
        release.write("web:3", **own, rollout=rollout)
        assert is_refused("tenant-bounds")

    release.write("web:3", **own)
    release.approve()
    fleet.document("policies/f.yaml", "Freeze", "f", intents={"matchLabels": own["labels"]}, **{"except": ["hotfix"]})
    assert release.run()[2:] == ["freeze"] * 3
    for edit in ({"labels": {"tier": "other"}}, {"name": "hotfix", "renamedFrom": "web"}):
        release.write("web:3", **own | edit)
        assert is_refused("tenant-bounds")
