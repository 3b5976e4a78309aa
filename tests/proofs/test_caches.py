"""A cache never changes an answer: over random edits and events, a warm run gives just what a cold one does."""

import json
import os
import shutil
from contextlib import contextmanager
from datetime import timedelta
from random import Random

import pytest
import yaml
from msgspec.structs import replace

from reconciler.engine.reconcile import reconcile
from reconciler.plan.memo import Memo
from reconciler.plan.planner import Planner
from reconciler.render.intent import IntentRenderer
from reconciler.report import as_json
from reconciler.rollout.clock import Clock
from tests.support import nodes
from tests.support.fleet import config_map, deployment, secret
from tests.support.planning import NOW, Model, pods, pool
from tests.support.simulation import Simulation, web

SEEDS = range(3 * int(os.environ.get("FUZZ", "1")))
PASSWORD = "correct-horse-battery"
CLUSTERS = "abcde"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "warm"))
    return tmp_path / "warm"


@contextmanager
def cold(cache):
    with pytest.MonkeyPatch.context() as patch:
        shutil.rmtree(folder := cache.with_name("cold"), ignore_errors=True)
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield


@pytest.fixture
def planned(monkeypatch):
    """For each plan, the intents that it did not pass over."""
    found, prepare = [], Planner._prepare

    def spy(planner, intents, *more):
        found.append([intent.name for intent in intents])
        return prepare(planner, intents, *more)

    monkeypatch.setattr(Planner, "_prepare", spy)
    return found


class Busy(Simulation):
    def __init__(self, seed):
        super().__init__(CLUSTERS, cpu=8)
        self.random, self.sources = Random(seed), {}
        for name in "pqrstuvw":
            self.new_intent(name)

    def files(self, shuffle=None):
        homes = {"Cluster": "clusters", "Intent": "intents"}
        found = {f"{homes.get(k, 'policies')}/{k}-{n}.json": json.dumps(d) for (k, n), d in self.documents.items()}
        return found | self.sources

    @property
    def intents(self):
        return [name for kind, name in self.documents if kind == "Intent"]

    def new_intent(self, name):
        random = self.random
        placement = random.choice(
            [
                {"count": 1},
                {"count": 2, "failover": {"after": "2m"}},
                {"clusters": random.sample(CLUSTERS, 2)},
                {"count": 1, "rebalance": True, "prefer": [{"maximize": "free"}]},
                {"divide": {}, "clusters": random.sample(CLUSTERS, 2)},
            ]
        )
        source = random.choice([{"path": f"apps/{name}/all.yaml"}, {"path": f"apps/{name}"}, {"template": name}])
        self.add("Intent", name, {"team": random.choice("xy")}, source=source, placement=placement, namespace=name)
        self.new_source(name)

    def new_source(self, name):
        random, source = self.random, self.spec("Intent", name)["source"]
        image = random.choice(["web:1", "web:2", "web:3", "web:4", "slow:1", "bad:1"])
        more = random.choice([[], [], [config_map("shared")], [secret("key", value=f"{PASSWORD}-{image}")]])
        body = web(image, random.choice([1, 1, 2]))
        body["spec"]["replicas"] = random.choice([1, 2])
        self.sources[f"{'templates' if 'template' in source else 'apps'}/{name}/all.yaml"] = yaml.dump_all(
            [body, *more]
        )

    def disturb(self):
        random, name, cluster = self.random, self.random.choice(self.intents), self.random.choice(CLUSTERS)
        spec, other = self.spec("Intent", name), random.choice(self.intents)

        def toggle(kind, **written):
            if not self.documents.pop((kind, "one"), None):
                self.add(kind, "one", **written)

        def toggle_file(path, text):
            if not self.sources.pop(path, None):
                self.sources[path] = text

        until = f"{self.now + timedelta(minutes=10):%Y-%m-%dT%H:%M:%SZ}"
        often = [
            lambda: self.new_source(name),
            lambda: self.new_intent(random.choice("pqrstuvwxyz")),
            lambda: toggle_file(f"apps/{name}/more.yaml", random.choice([yaml.dump(config_map("more")), "a: [b"])),
            lambda: spec.update(namespace=random.choice([name, other])),
            lambda: spec.update(dependsOn=[other] * (other < name)),
            lambda: spec.update(rollout={"waves": [{"selector": {}, "soak": "3m"}]}),
            lambda: spec.update(suspend=random.random() < 0.3),
            lambda: spec.update(schedule=[{"start": "*/10 * * * *", "end": "5-59/10 * * * *", "replicas": 2}]),
            lambda: len(self.intents) > 5 and self.documents.pop(("Intent", name)),
            lambda: self.slow.symmetric_difference_update({(name, cluster)}),
            lambda: None,
        ]
        seldom = [
            lambda: self.cluster(cluster, random.choice([3, 8, 12]), prometheus={"url": "http://127.0.0.1:9"}),
            lambda: self.down.symmetric_difference_update({cluster}),
            lambda: toggle("Freeze", until=until),
            lambda: toggle("Group", rule="diversity", members={"matchLabels": {"team": "x"}}),
        ]
        random.choice(often * 2 + seldom)()

    def offline(self, **options):
        result = reconcile(self.request(dry_run=True, offline=True, **options))
        return as_json.result(result), result.state.decisions, result.summary

    def first_step(self):
        step = self.preview()
        works = {name: each.targets for name, each in step.assignments.items()}
        return step.state.decisions, step.problems, sorted(map(repr, step.deadlines)), works


@pytest.mark.parametrize("seed", SEEDS)
def test_a_warm_run_gives_what_a_cold_one_does(cache, planned, seed):
    fleet, passed_over = Busy(seed).run(), 0
    for _ in range(25):
        fleet.offline()
        before = fleet._commit
        fleet.disturb()
        fleet.now += timedelta(minutes=fleet.random.choice([0, 1, 4]))
        fleet.push()
        ask = fleet.random.choice([fleet.offline, fleet.first_step, lambda: fleet.offline(base=before)])  # noqa: B023
        warm = ask()
        passed_over += len(fleet.intents) - len(planned[-1])
        with cold(cache):
            assert warm == ask()
        if fleet.random.random() < 0.8:
            fleet.run()
    assert passed_over > 20
    assert not [file for file in cache.rglob("*") if file.is_file() and _has_password(file.read_bytes())]


def _has_password(data):
    return PASSWORD.encode() in data or b"Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5" in data


@pytest.mark.parametrize("seed", SEEDS)
def test_so_does_a_preview_against_a_base_that_has_never_run(cache, seed):
    fleet = Busy(seed)
    fleet.push()
    base = fleet._commit
    for _ in range(8):
        fleet.disturb()
        fleet.now += timedelta(minutes=3)
        fleet.push()
        warm = fleet.offline(base=base)
        with cold(cache):
            assert warm == fleet.offline(base=base)


@pytest.mark.parametrize("seed", SEEDS)
def test_intents_at_rest_take_up_just_the_room_on_nodes_that_they_do_when_planned(cache, seed):
    random, model, memo, passed_over = Random(seed), Model(), Memo(), 0
    defaults = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "700m"}}]}
    for name in "ab":
        model.cluster(name, pool(4, 3))
        model.has(name, *(nodes.node(f"n{number}", 4) for number in range(3)))
        model.has(name, {"kind": "LimitRange", "metadata": {"name": "defaults"}, "spec": defaults})
    for _ in range(30):
        name, replicas = f"app-{random.randrange(9)}", random.randint(1, 3)
        body = random.choice([pods(name, random.choice(["500m", 1, 2]), replicas), deployment(name, replicas)])
        model.planner.plan(model.state, Clock(NOW), memo=memo) if model.state.fleet else None
        model.intent(name, body, spec={"namespace": "shop"}, count=random.randint(1, 2))
        (warm := model.fork()).commit()
        (fresh := model.fork()).commit()
        ours, theirs = (
            warm.planner.plan(model.state, Clock(NOW), memo=memo),
            fresh.planner.plan(model.state, Clock(NOW)),
        )
        assert (ours.decisions, ours.problems) == (theirs.decisions, theirs.problems)
        passed_over += len(theirs.placement.results) - len(ours.placement.results)
        model.plan()
    assert passed_over > 30


def settled():
    fleet = Busy(0)
    fleet.documents = {key: each for key, each in fleet.documents.items() if key[0] == "Cluster"}
    for name, cluster in zip("pqr", "abc", strict=True):
        fleet.add("Intent", name, source={"path": f"apps/{name}/all.yaml"}, placement={"clusters": [cluster]})
        fleet.sources[f"apps/{name}/all.yaml"] = yaml.dump(web())
    fleet.run().run().offline()
    return fleet


def test_one_edit_plans_one_intent_and_compares_only_its_clusters(cache, planned):
    fleet, compared = settled(), []
    fleet.sources["apps/q/all.yaml"] = yaml.dump(web("web:2"))
    fleet.push()

    def sync(assignments, *_):
        compared.extend(assignments)
        return []

    reconcile(fleet.request(dry_run=True, offline=True), sync)
    assert (planned[-1], compared) == (["q"], ["b"])


@pytest.mark.parametrize(
    "damage", [lambda data, _: data[:-7], lambda data, _: data[:-2] + b"00", lambda _, other: other]
)
def test_a_damaged_or_foreign_file_is_ignored(cache, planned, damage):
    fleet = settled()
    expected, files = fleet.offline(), sorted((cache / "reconciler/content").iterdir())
    contents = [file.read_bytes() for file in files]
    assert len(files) > 1 and planned[-1] == []
    for index, file in enumerate(files):
        file.write_bytes(damage(contents[index], contents[index - 1]))
    assert (fleet.offline(), planned[-1]) == (expected, ["p", "q", "r"])


def test_what_other_code_has_kept_is_ignored(cache, planned, monkeypatch):
    fleet = settled()
    monkeypatch.setattr("reconciler.documents.cache.code_digest", lambda: "another release")
    fleet.offline()
    assert planned[-1] == ["p", "q", "r"]


def test_a_cache_that_cannot_be_written_stops_nothing(cache):
    expected = (fleet := settled()).offline()
    shutil.rmtree(cache)
    cache.write_text("not a folder")
    assert fleet.offline() == expected


def test_a_resting_intent_is_planned_again_when_its_pool_is_overfull(cache, planned):
    fleet = settled()
    (target,) = fleet.state.decisions["q"].targets
    intruder = fleet.state.decisions["q"].replace(targets=(target.replace(cluster="a", demand={"main": {"cpu": "8"}}),))
    step = fleet.preview()
    state = replace(step.state, decisions={**step.state.decisions, "q": intruder})
    step.loaded.planner.plan(state, Clock(fleet.now), memo=Memo())
    assert planned[-2:] == [["q"], ["p", "q"]]


@pytest.fixture
def rendered(monkeypatch):
    """The intents that have been rendered."""
    found, render = [], IntentRenderer._render

    def spy(renderer, *arguments, **options):
        found.append(renderer.intent.name)
        return render(renderer, *arguments, **options)

    monkeypatch.setattr(IntentRenderer, "_render", spy)
    return found


@pytest.mark.clusters_on_demand
def test_a_pass_renders_only_what_has_changed_in_git_or_on_the_cluster(cache, fleet, clusters, rendered):
    for name in ("edited", "drifted", "resting"):
        fleet.intent(name, config_map(name, size="1"))
    fleet.reconcile()
    fleet.run()
    rendered.clear()
    fleet.assert_idle(clusters)
    assert rendered == []
    fleet.intent("edited", config_map("edited", size="2"))
    clusters.a.delete("ConfigMap", fleet.at("drifted"))
    changes = fleet.reconcile().json["changes"]
    assert sorted((each["intent"], each["cause"]) for each in changes) == [("drifted", "drift"), ("edited", "change")]
    assert set(rendered) == {"edited", "drifted"}


@pytest.mark.clusters_on_demand
def test_a_change_that_waits_at_a_paused_object_shows_in_every_preview(cache, fleet, clusters):
    fleet.intent("shop", config_map("one", size="1"))
    fleet.reconcile()
    clusters.a.patch("ConfigMap", fleet.at("one"), {"metadata": {"annotations": {"reconciler/paused": "true"}}})
    fleet.intent("shop", config_map("one", size="2"))
    fleet.reconcile()
    for _ in range(3):
        fleet.run()
        assert [each["wait"]["kind"] for each in fleet.run("--dry-run").json["changes"]] == ["paused"]


@pytest.mark.clusters_on_demand
def test_a_resting_target_that_no_longer_renders_keeps_its_objects(cache, fleet, clusters, monkeypatch):
    fleet.intent("shop", config_map("one"), config_map("two"))
    fleet.reconcile()
    fleet.run()
    clusters.a.delete("ConfigMap", fleet.at("one"))
    monkeypatch.setattr(IntentRenderer, "_render", lambda *_: 1 / 0)
    assert [each["code"] for each in fleet.run().problems] == ["pin-lost"]
    assert clusters.a.names("ConfigMap", fleet.name) == ["two"]


@pytest.mark.clusters_on_demand
@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_warm_pass_previews_what_a_cold_one_does_and_leaves_it_nothing_to_do(cache, fleet, clusters, rendered, seed):
    random, kube, passed_over = Random(seed), clusters.a, 0

    def write(name, image="web:1", *more, **spec):
        reads = [{"configMapRef": {"name": "settings"}}]
        fleet.intent(name, deployment(name, image=image, envFrom=reads), config_map(name), *more, **spec)

    def annotate(name):
        kube.patch("ConfigMap", fleet.at(name), {"metadata": {"annotations": {"reconciler/paused": "true"}}})

    def preview():
        found = fleet.run("--dry-run", ok=None).json
        return found["changes"], found["problems"], found["decisions"]

    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": fleet.name, "labels": {"team": "x"}}}
    events = [
        lambda name: kube.mark_ready(fleet.at(name)),
        lambda name: kube.patch("Deployment", fleet.at(name), {"spec": {"replicas": 7}}, by="kubectl-edit"),
        lambda name: kube.delete("ConfigMap", fleet.at(name)),
        lambda name: write(name, "web:2"),
        lambda name: write(name, suspend=True),
        lambda name: fleet.intent(name, deployment(name)),
        annotate,
        lambda name: fleet.intent("settings", config_map("settings", level="debug")),
        lambda name: write(name, "web:1", home),
        lambda name: fleet.intent("rival", config_map(name)),
    ]
    fleet.intent("settings", config_map("settings", level="info"))
    for name in (names := [f"app-{number}" for number in range(len(events))]):
        write(name)
    fleet.reconcile()
    for name, event in zip(names, random.sample(events, len(events)), strict=True):
        fleet.run(ok=None)
        event(name)
        fleet.push()
        rendered.clear()
        warm = preview()
        passed_over += len(set(names) - set(rendered))
        with cold(cache):
            assert warm == preview()
        fleet.run(ok=None)
        with cold(cache):
            fleet.assert_idle(clusters, ok=None)
    assert passed_over > 40
