"""The real command on a real repository, with clusters that do as they are told: for tests of what is decided when."""

import shutil
import tempfile
import weakref
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import pygit2
from msgspec.structs import replace

from reconciler.engine.reconcile import reconcile
from reconciler.engine.request import Request
from reconciler.engine.step import Reconciler, StepInput
from reconciler.git.local import LocalStore
from reconciler.git.repository import Address
from reconciler.model.assignment import Goal
from reconciler.model.decisions import Phase
from reconciler.model.status import ClusterStatus, Health, Sync, TargetStatus
from reconciler.sync.cluster import SyncReport
from tests.support.fleet import deployment
from tests.support.planning import NOW, Model


def web(image="web:1", cpu=1, **more):
    return deployment("web", image=image, resources={"requests": {"cpu": cpu}}, **more)


class Simulation(Model):
    """An image with "slow" in its name is never ready, and one with "bad" is degraded."""

    def __init__(self, clusters="abc", cpu=100):
        super().__init__()
        self.now, self.down, self.slow, self.full = NOW, set(), set(), set()
        self.live, self.seen = {}, []
        """By intent and cluster, the Deployment that runs; and all of that after every sync."""
        self.folder, self._files, self._commit = Path(tempfile.mkdtemp(prefix="reconciler-test-")), {}, None
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        pygit2.init_repository(self.folder, bare=True, initial_head="main")
        for name in clusters:
            self.cluster(name, cpu, properties={"first": name == "a", "second": name == "b"})

    def app(self, name="app", image="web:1", cpu=1, replicas=None, placement=None, labels=None, **spec):
        self.intent(
            name, web(image, cpu), spec=spec, replicas=replicas, labels=labels, **(placement or {"selector": {}})
        )

    def run(self, after=0, **options):
        """Commit what has been edited, and run one pass, so many minutes later."""
        self.now += timedelta(minutes=after)
        self.push()
        self.last = reconcile(self.request(**options), self.sync)
        self.state = self.last.state
        return self

    def push(self):
        if (files := self.files()) != self._files:
            with closing(LocalStore(self.folder)) as store:
                commit = store.draft(self._commit, dict.fromkeys(self._files) | files, "Change", self.now)
                store.advance("refs/heads/main", self._commit, commit)
            self._files, self._commit = files, commit

    def approve(self, wave, clusters, intent="app"):
        """As the command would, which needs a working tree."""
        self.push()
        step = self.preview()
        content = partial(step.loaded.planner.pins.content, step.state.decisions[intent])
        self.add("Approval", intent, waves={wave: {name: content(name, None) for name in clusters}})
        return self

    @property
    def decisions(self):
        return self.state.decisions

    def request(self, **options):
        return Request(Address(str(self.folder)), str(self.folder / "no-kubeconfig"), clock=lambda: self.now, **options)

    def preview(self, after=0):
        """The step that a pass would begin with."""
        request = replace(self.request(), clock=lambda: self.now + timedelta(minutes=after))
        with closing(Reconciler(request)) as reconciler:
            return reconciler.step(StepInput(may_push=None))

    def sync(self, assignments, options, *_):
        assignments = {n: replace(a, targets=tuple(t.rendered for t in a.targets)) for n, a in assignments.items()}
        reports = [SyncReport(name, options, self._synced(name, each), ()) for name, each in assignments.items()]
        self.seen.append(dict(self.live))
        return reports

    def _synced(self, name, assignment):
        before, is_up = assignment.status, name not in self.down
        since = before.since if before and before.reachable == is_up else self.now
        targets, gone = {}, {}
        for each in assignment.targets:
            earlier = (before and before.targets.get(each.intent)) or TargetStatus()
            if not is_up:
                targets[each.intent] = earlier.replace(health=Health.UNKNOWN, healthy_since=None, unhealthy_since=None)
            elif each.goal is Goal.RETIRE:
                gone[each.intent] = each.target.since
                self.live.pop((each.intent, name), None)
            elif (
                each.target.deferred
                and each.goal is Goal.RUN
                and self.live.get((each.intent, name)) != each.manifests[0].body
            ):
                targets[each.intent] = earlier.replace(sync=Sync.PENDING)
            elif each.goal is Goal.RUN:
                self.live[each.intent, name] = each.manifests[0].body
                joined = each.target.since if each.target.phase == Phase.JOINING else earlier.joined
                targets[each.intent] = self._status(each, earlier).replace(joined=joined)
            elif each.suspended:
                targets[each.intent] = earlier.unseen.replace(health=Health.SUSPENDED)
        return ClusterStatus(cluster=name, reachable=is_up, since=since, targets=targets, emptied=gone)

    def _status(self, work, earlier):
        target, image = work.target, _image(work.manifests[0].body)
        is_slow = "slow" in image or {target.cluster, (work.intent, target.cluster)} & (self.slow | self.full)
        health = Health.DEGRADED if "bad" in image else Health.PROGRESSING if is_slow else Health.HEALTHY
        times = earlier if earlier.digest == target.digest else TargetStatus()
        clocks = ["healthy_since" if health == Health.HEALTHY else "unhealthy_since"]
        clocks += ["unschedulable_since"] * (target.cluster in self.full)
        since = {name: getattr(times, name) or self.now for name in clocks}
        return TargetStatus(sync=Sync.APPLIED, health=health, revision=target.revision, digest=target.digest, **since)

    def images(self, intent="app"):
        """Like "a=web:2 b=web:1"."""
        return " ".join(f"{c}={_image(body)}" for (name, c), body in sorted(self.live.items()) if name == intent)

    def replicas(self, intent="app"):
        return {c: body["spec"]["replicas"] for (name, c), body in self.live.items() if name == intent}

    def ever_ran(self, image):
        return "".join(sorted({c for live in self.seen for (_, c), body in live.items() if _image(body) == image}))

    def waits(self, intent="app"):
        return {t.cluster: t.wait.kind for t in self.state.decisions[intent].targets if t.wait}


def _image(body):
    return body["spec"]["template"]["spec"]["containers"][0]["image"]
