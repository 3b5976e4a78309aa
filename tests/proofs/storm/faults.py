"""Random pushes and faults, on real servers and under any driver."""

import itertools
import re
import sys
import threading
from contextlib import ExitStack, closing

from tests.proofs.storm.judge import ANYWHERE, CLUSTERS, SIZES, Judge, Spec
from tests.proofs.storm.steps import ACCIDENT, EDIT, FAULT, RUN, invariant, step
from tests.support.clusters import Interceptor
from tests.support.drivers import Command, driver_of, is_recorded
from tests.support.fleet import STATE, config_map, deployment
from tests.support.git_server import git
from tests.support.waiting import until

CORES = 4
UNDO = "undo"
BREAKS = (
    "spec: [",
    "apiVersion: reconciler/v1\nkind: Intent\nmetadata: {name: NAME}\n"
    "spec: {source: {path: gone}, placement: {count: 1}}",
    "apiVersion: reconciler/v1\nkind: Intnet\nmetadata: {name: NAME}",
    "<<<<<<< HEAD\n",
    "",
    "apiVersion: reconciler/v1\nkind: Intent\nmetadata: {name: NAME}\n"
    "spec: {source: {template: worker}, values: {image: web}, reserve: {cpu: 1e30}, placement: {count: 1}}",
    *(MOVED := ("intents/NAME", "workloads/NAME.yaml")),
)

INTENTS, MOMENTS, EITHER = list(SIZES), list(range(20)), (False, True)
SPECS = [
    Spec(clusters, frozenset(parts), version)
    for clusters in ("a", "b", "ab", "bc", "abc", ANYWHERE)
    for parts in ("", "x", "y", "xy")
    for version in (1, 2, 3)
]
SPECS_OR_NONE = SPECS + [None] * (len(SPECS) // 3)


class Storm:
    """Every request to a cluster passes a proxy, which can fail or pause it, and shows each DELETE to the judge."""

    def __init__(self, fleet, clusters, kind, tally):
        self.fleet, self.clusters, self.tally, self.stack = fleet, clusters, tally, ExitStack()
        self.kubes, self.proxies = {kube.name: kube for kube in clusters.all}, {}
        self.judge = Judge(fleet, self.kubes)
        self.foreign, self.down, self.is_rewritten = {}, set(), False
        self.at_request, self.lock = None, threading.Lock()
        for name, kube in self.kubes.items():
            kube.namespace(fleet.name)
            self._add_cluster(name)
            self.proxies[name] = self.stack.enter_context(Interceptor(kube, self._interceptor(name)))
        servers = {name: proxy.url for name, proxy in self.proxies.items()}
        fleet.kubeconfig = clusters.kubeconfig_with(fleet.root.with_suffix(".kubeconfig"), servers=servers)
        for path in ("info/refs?service=git-upload-pack", "info/refs?service=git-receive-pack", "git-receive-pack"):
            self._count_git_requests(f"/{fleet.name}.git/{path}")
        self.acknowledged = fleet.origin / "acknowledged"
        self.acknowledged.touch()
        self._hook("post-receive", f"while read line; do echo $line >> {self.acknowledged}; done")
        self.driver = self.stack.enter_context(closing(driver_of(kind, fleet)))

    @property
    def marks(self):
        """Changes with each write to a cluster or to the state branch."""
        return self.tally["writes"], self.fleet.refs().get(f"refs/heads/{STATE}")

    def start(self, first):
        self._push(first)
        self.run()

    @step(3 * EDIT, intent=INTENTS, spec=SPECS_OR_NONE)
    def edit(self, intent, spec):
        self._push(self._with(intent, spec))

    @step(EDIT, intent=INTENTS, text=BREAKS)
    def break_a_file(self, intent, text):
        if spec := self.judge.latest.get(intent):
            self.edit(intent, spec._replace(broken=text.replace("NAME", intent)))

    @step(EDIT, lambda self: len(self.judge.pushed) > 2, by_force=[False, False, False, True])
    def revert(self, by_force):
        if by_force:
            self.fleet.git("reset", "--quiet", "--soft", "HEAD~")
            self.tally["force-pushes"] += 1
            self.is_rewritten = True
        self._push(self.judge.pushed[-2])

    @step(EDIT, cluster=CLUSTERS, intent=INTENTS, deletes=EITHER)
    def edit_by_hand(self, cluster, intent, deletes):
        kube, path = self.kubes[cluster], self.kubes[cluster].path("Deployment", self.fleet.at(intent))
        patch = '[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "by:hand"}]'
        headers = {"Content-Type": "application/json-patch+json", "User-Agent": "kubectl-edit"}
        self.judge.serving -= {intent} if deletes else set()
        status, _ = kube.send("DELETE", path) if deletes else kube.send("PATCH", path, patch, headers)
        self.tally["hand edits"] += status == 200

    @step(EDIT, cluster=CLUSTERS, intent=INTENTS, part="xz", copies_labels=EITHER)
    def add_a_foreign_object(self, cluster, intent, part, copies_labels):
        kube, body = self.kubes[cluster], config_map(name := f"{intent}-{part}")
        if copies_labels:
            body["metadata"]["labels"] = {"reconciler/fleet": self.fleet.name, "reconciler/intent": intent}
        if made := kube.create(body, self.fleet.name, may_exist=True):
            self.foreign[cluster, name] = made

    @step(EDIT, cluster=CLUSTERS)
    def cut_or_mend_a_link(self, cluster):
        self.down = set() if self.down else {cluster}
        self.tally["outages"] += len(self.down)
        if self.down:
            self.proxies[cluster].end_watches()

    @step(RUN)
    def run(self):
        before = self.tally["writes"]
        self.driver.run()
        self.tally["runs"] += 1
        problems = self.driver.problems
        if guard := next((each for each in problems if each["code"] == "prune-guard"), None):
            code = re.search(r"prune.approve: (\w+)", guard["message"])[1]
            self.fleet.document("reconciler.yaml", "Settings", self.fleet.name, prune={"approve": code})
            self.judge.is_recovering = False
            self.fleet.push()
        is_well = not any(each["severity"] == "error" for each in problems) and is_recorded(self.fleet)
        if not self._mark_ready() and is_well and not self.down and self.tally["writes"] == before:
            self.judge.on_rest()

    @step(FAULT)
    def run_while_git_refuses(self):
        self._hook("update", "exit 1")
        self.driver.run()
        self._hook("update", "exit 0")
        self.tally["runs that git may refuse"] += 1

    @step(FAULT, intent=INTENTS, spec=SPECS, moment=MOMENTS)
    def run_and_be_killed(self, intent, spec, moment):
        def kill():
            self.driver.kill()
            self.tally["kills"] += 1

        self.edit(intent, spec)
        self.at_request = [moment, kill]
        self.driver.run_apart()
        self.at_request = None

    @step(FAULT, intent=INTENTS, first=SPECS_OR_NONE, second=SPECS_OR_NONE + [UNDO] * len(SPECS), moment=MOMENTS)
    def run_and_be_overtaken(self, intent, first, second, moment):
        def overtake():
            with overtaking:
                self._push(self.judge.pushed[-2]) if second == UNDO else self.edit(intent, second)
                Command(self.fleet).run_apart()
                self.tally["second writers"] += 1

        self.edit(intent, first)
        self.at_request, overtaking = [moment, overtake], threading.Lock()
        self.driver.run()
        with self.lock, overtaking:
            self.at_request = None

    @step(ACCIDENT, intent=INTENTS, cluster=CLUSTERS)
    def remove_and_revert_while_a_server_is_paused(self, intent, cluster):
        self._come_to_rest(self._with(intent, Spec(cluster, frozenset("x"), 1)))
        with self.proxies[cluster].paused():
            self.edit(intent, None)
            self.driver.begin()
            self.driver.run(but=cluster)
            self._push(self.judge.pushed[-2])
            self.driver.run(but=cluster)
            if is_recorded(self.fleet):
                self.judge.on_recorded(cluster)
        self.driver.run()
        self.tally["pauses"] += 1

    @step(ACCIDENT, intent=INTENTS, pair=["ab", "ba", "cb", "ac"], is_wiped=EITHER)
    def remove_a_cluster_and_restore_it_paused(self, intent, pair, is_wiped):
        cluster, other = pair
        self._come_to_rest(before := self._with(intent, Spec(cluster, frozenset(), 1)))
        self.fleet.remove(f"clusters/{cluster}.yaml")
        self.judge.serving.clear()
        moved = {n: s._replace(clusters=s.clusters.replace(cluster, "") or other) for n, s in before.items()}
        self._come_to_rest(moved)
        if is_wiped:
            self._wipe(cluster)
            self._misdirect(other, to=cluster)
            assert self.kubes[cluster].names("Deployment", self.fleet.name) == []
            self._misdirect(other, to=other)
        self._come_to_rest()
        with self.proxies[cluster].paused():
            self._add_cluster(cluster)
            self._push(before)
            self.driver.run(but=cluster)
        self.run()
        self.tally["clusters restored"] += 1

    @step(ACCIDENT, cluster=CLUSTERS)
    def rebuild_a_cluster(self, cluster):
        self._come_to_rest()
        self.judge.serving.clear()
        with self.proxies[cluster].paused():
            self._wipe(cluster)
        self.run()
        self.tally["clusters rebuilt"] += 1

    @step(ACCIDENT, cluster="ab")
    def mistype_a_label(self, cluster):
        self._mend_files()
        self._come_to_rest(dict.fromkeys(("small", "medium"), Spec("ab", frozenset(), 1)))
        for label in ("typo", cluster):
            self._add_cluster(cluster, label)
            self.fleet.push()
            self.driver.run()
        self.tally["mistyped labels"] += 1

    @step(ACCIDENT, cluster=CLUSTERS, renames=EITHER)
    def rename_a_workload_or_divide_nothing(self, cluster, renames):
        def push(name, replicas):
            placement = {"clusters": [cluster], "divide": {}}
            self.fleet.intent("side", deployment(name), config_map("side"), replicas=replicas, placement=placement)
            self.fleet.push()

        self._come_to_rest(self._mend_files())
        push("side-old", 1)
        self._come_to_rest()
        push("side-new", 1) if renames else push("side-old", 0)
        self.driver.run()
        self.judge.may_go = {"side", "side-old", "side-new"}
        self.fleet.remove("intents/side.yaml")
        self._come_to_rest(self.judge.latest)
        self.judge.may_go = set()
        self.tally["workloads renamed or at zero"] += 1

    @step(ACCIDENT, intent=INTENTS, spec=SPECS)
    def wind_the_state_branch_back(self, intent, spec):
        self._come_to_rest()
        early = git(self.fleet.origin, "rev-parse", STATE)
        self._come_to_rest(self._with(intent, spec))
        latest = git(self.fleet.origin, "rev-parse", STATE)
        git(self.fleet.origin, "branch", "--force", STATE, early)
        for version in (2, 3):
            self.edit(intent, spec._replace(version=version))
            self.driver.run()
        git(self.fleet.origin, "branch", "--force", STATE, latest)
        self.acknowledged.write_text("")
        self.driver.run()
        if any(problem["code"] == "superseded" for problem in self.driver.problems):
            self.fleet.run("--recover", ok=None)
            self._push(self.judge.latest)
        self.tally["state branches wound back"] += 1

    @step(ACCIDENT, lambda self: not self.is_rewritten, intent=INTENTS)
    def lose_the_state_branch(self, intent):
        spec = self.judge.latest.get(intent) or Spec(ANYWHERE, frozenset(), 1)
        self._come_to_rest(self._with(intent, spec._replace(parts=frozenset("y"), broken=None)))
        self._write(self._with(intent, spec._replace(parts=frozenset(), broken=None)))
        self.fleet.commit()
        self.judge.is_recovering = True
        self.acknowledged.write_text("")
        self.fleet.git("push", "--quiet", "--atomic", str(self.fleet.origin), "HEAD", f":{STATE}")
        self.driver.run()
        self.judge.is_recovering = self.driver.is_continuous
        self.tally["recoveries"] += 1

    @invariant
    def nothing_wanted_or_foreign_is_deleted(self):
        assert self.judge.wrongs == []
        for key, made in self.foreign.items():
            assert self._foreign_object(*key) == made

    @invariant
    def no_capacity_is_exceeded(self):
        for kube in self.kubes.values():
            assert sum(SIZES.get(name, 0) for name in kube.names("Deployment", self.fleet.name)) <= CORES

    @invariant
    def no_acknowledged_commit_is_lost(self):
        pushes = (line.split() for line in self.acknowledged.read_text().splitlines() if line.endswith(STATE))
        if acknowledged := {new for _, new, _ in pushes if new.strip("0")}:
            assert acknowledged <= set(git(self.fleet.origin, "rev-list", STATE).split())

    def teardown(self):
        with self.stack:
            if sys.exc_info()[0] is None and len(self.judge.pushed) > 1:
                self._converges_and_goes_quiet()
                self._empties_of_all_but_what_is_foreign()

    def _converges_and_goes_quiet(self):
        """Whichever driver has run, the command then finds nothing to do."""
        for cluster, name in [key for key in self.foreign if key[1].endswith("x")]:
            self.kubes[cluster].delete("ConfigMap", self.fleet.at(name))
            del self.foreign[cluster, name]
        self._come_to_rest(self._mend_files())

        def is_done():
            self.run()
            preview = self.fleet.run("--dry-run", ok=None)
            troubled = {problem.get("intent") for problem in preview.problems}
            return all(change["intent"] in troubled and change["wait"] for change in preview.json["changes"])

        until(is_done, tries=300)
        self._come_to_rest()
        self.driver.stop()
        first, refs = self.fleet.run(ok=None), self.fleet.refs()
        with self.clusters.audit() as requests:
            last = self.fleet.run(ok=None)
        assert (first.changes, requests.writes, self.fleet.refs()) == ([], [], refs)
        self.nothing_wanted_or_foreign_is_deleted()
        self.no_capacity_is_exceeded()
        problems = [
            problem for problem in last.problems if problem["code"] not in ("inventory-overstated", "may-not-run")
        ]
        assert {problem["code"] for problem in problems} <= {"unplaced", "target-unplaced", "move-blocked"}, problems
        for intent in SIZES.keys() - {problem["intent"] for problem in problems}:
            self._runs_as_pushed(intent, last)

    def _empties_of_all_but_what_is_foreign(self):
        self._push({})
        last = self.fleet.run("--allow-prune", ok=None)
        self.nothing_wanted_or_foreign_is_deleted()
        for intent in SIZES:
            self._runs_as_pushed(intent, last)

    def _runs_as_pushed(self, intent, last):
        spec = self.judge.latest.get(intent)
        homes = last.placed(intent) if spec else []
        assert not spec or (len(homes) == 1 if spec.clusters == ANYWHERE else sorted(homes) == list(spec.clusters))
        for cluster, kube in self.kubes.items():
            live = {(kind, name) for kind in ("Deployment", "ConfigMap") for name in kube.names(kind, self.fleet.name)}
            ours = {each for each in live if each[1].startswith(intent) and (cluster, each[1]) not in self.foreign}
            assert ours == (spec.objects(intent) if cluster in homes else set())
            if cluster in homes:
                pod = kube.get("Deployment", self.fleet.at(intent))["spec"]["template"]["spec"]
                assert pod["containers"][0]["image"] == f"web:{spec.version}"

    def _come_to_rest(self, specs=None):
        """With every link mended, until a run writes nothing to a cluster or to git."""
        self.down = set()
        if specs is not None:
            self._push(specs)
        marks = (self.run() or (self.marks, self.fleet.head) for _ in range(20))
        assert any(before == after for before, after in itertools.pairwise(marks))

    def _mend_files(self):
        """Gives the specs to push for that."""
        return {name: spec._replace(broken=None) for name, spec in self.judge.latest.items()}

    def _with(self, intent, spec):
        return {name: each for name, each in (self.judge.latest | {intent: spec}).items() if each}

    def _add_cluster(self, name, label=None):
        self.fleet.cluster(
            name, labels={"id": label or name}, pools=[{"name": "main", "nodes": 1, "node": {"cpu": CORES}}]
        )

    def _wipe(self, cluster):
        self.kubes[cluster].wipe(self.fleet.name)
        self.foreign = {key: made for key, made in self.foreign.items() if self._foreign_object(*key)}

    def _misdirect(self, cluster, to):
        """A controller reads the kubeconfig again when its watches break."""
        servers = {name: self.proxies[to if name == cluster else name].url for name in self.proxies}
        self.clusters.kubeconfig_with(edited := self.fleet.root.with_suffix(".edited"), servers=servers)
        edited.replace(self.fleet.kubeconfig)
        self.cut_or_mend_a_link(cluster)
        self.driver.run()
        self.down = set()
        self.driver.run()

    def _foreign_object(self, cluster, name):
        return self.kubes[cluster].get("ConfigMap", self.fleet.at(name))

    def _push(self, specs):
        self._write(specs)
        self.fleet.push()

    def _write(self, specs):
        fleet = self.fleet
        for intent, cores in SIZES.items():
            strays = [each.replace("NAME", intent) for each in MOVED]
            for file in (f"intents/{intent}.yaml", *strays):
                (fleet.root / file).unlink(missing_ok=True)
            if (spec := specs.get(intent)) and spec.broken not in (None, *strays):
                fleet.write(f"intents/{intent}.yaml", spec.broken)
            elif spec:
                web = deployment(intent, image=f"web:{spec.version}", resources={"requests": {"cpu": cores}})
                among = {"key": "id", "operator": "In", "values": list(spec.clusters)}
                where = {"count": 1} if spec.clusters == ANYWHERE else {"selector": {"matchExpressions": [among]}}
                fleet.intent(intent, web, *(config_map(f"{intent}-{p}") for p in sorted(spec.parts)), placement=where)
                if spec.broken:
                    fleet.write(spec.broken, (fleet.root / f"intents/{intent}.yaml").read_bytes())
                    fleet.remove(f"intents/{intent}.yaml")
        self.judge.on_push(specs)
        self.tally["pushes"] += 1

    def _count_a_request(self):
        """At the chosen moment, the request waits while the fault happens."""
        with self.lock:
            action = None
            if self.at_request:
                self.at_request[0] -= 1
                if self.at_request[0] < 0:
                    (_, action), self.at_request = self.at_request, None
        if action:
            action()

    def _count_git_requests(self, path):
        self.fleet.server.before[path] = lambda: (self._count_git_requests(path), self._count_a_request())

    def _interceptor(self, cluster):
        def intercept(method, path):
            if method != "GET" and not re.search("dryRun|selfsubjectreviews", path) and cluster not in self.down:
                self.tally["writes"] += 1
                if method == "DELETE":
                    self.tally["deletions judged"] += 1
                    self.judge.on_delete(cluster, path.partition("?")[0].rpartition("/")[2])
            if method != "GET" or ("reconciler-" in path and "?timeout=" not in path):  # A probe is no part of a run.
                self._count_a_request()
            return (503, b"no healthy upstream") if cluster in self.down else None

        return intercept

    def _mark_ready(self):
        """Whether any was not."""
        late = [
            (kube, live["metadata"]["name"])
            for kube in self.kubes.values()
            for live in kube.list("Deployment", self.fleet.name)
            if live["status"].get("observedGeneration") != live["metadata"]["generation"]
        ]
        for kube, name in late:
            kube.mark_ready(self.fleet.at(name), may_be_gone=True)
        return bool(late)

    def _hook(self, name, script):
        hook = self.fleet.origin / "hooks" / name
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
