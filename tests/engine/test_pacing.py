"""A git host's limit on pushes, kept by all shards together."""

import asyncio
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from msgspec.structs import replace

from reconciler.engine.shard import Shard
from reconciler.engine.step import Reconciler, StepInput
from reconciler.git.repository import Address
from reconciler.model.results.result import Scope
from reconciler.sync.cluster import Mode, SyncOptions
from tests.support.controller import Process, arguments
from tests.support.fleet import STATE, config_map
from tests.support.git_server import GitServer, git
from tests.support.simulation import Simulation

CLUSTERS = "abcdefgh"


class Shards:
    """Three, each of which steps and syncs at every tick. The first leads."""

    def __init__(self, fleet, url, stack):
        request = replace(fleet.request(is_continuous=True, pushes_per_minute=6), address=Address(url))
        self.each = [stack.enter_context(closing(Reconciler(request))) for _ in range(3)]
        self.fleet, self.pushes, self.steps, self._reports = fleet, [], [None] * 3, [[], [], []]

    def tick(self, seconds=0):
        fleet = self.fleet
        fleet.push()
        fleet.now += timedelta(seconds=seconds)
        for number, shard in enumerate(self.each):
            before = git(fleet.folder, "for-each-ref")
            given = StepInput(self._reports[number], number == 0, Shard(number, 3), fetch=True, flush=True)
            step = self.steps[number] = shard.step(given)
            assert not step.failure
            self.pushes += [fleet.now] * (git(fleet.folder, "for-each-ref") != before)
            self._reports[number] = fleet.sync(step.assignments, SyncOptions(Mode.APPLY, Scope(), fleet.now, 1))

    @property
    def busiest_minute(self):
        return max(sum(start <= time <= start + timedelta(minutes=1) for time in self.pushes) for start in self.pushes)


@pytest.fixture
def shards():
    fleet = Simulation(CLUSTERS)
    with GitServer(fleet.folder.parent) as server, ExitStack() as stack:
        fleet.app()
        fleet.run()
        fleet.now += timedelta(hours=1)
        yield Shards(fleet, f"{server.url}/{fleet.folder.name}", stack)


def test_a_long_rollout_keeps_under_the_limit_and_a_commit_in_the_middle_goes_at_once(shards):
    fleet = shards.fleet
    fleet.app(image="web:2", rollout={"maxConcurrent": 1})
    shards.tick()
    assert fleet.ever_ran("web:2") == "a"
    for _ in range(11):
        shards.tick(8)
    assert "web:1" in fleet.images()
    fleet.app("hotfix")
    shards.tick()
    assert fleet.replicas("hotfix").keys() == set(CLUSTERS)
    for _ in range(40):
        if "web:1" in fleet.images():
            shards.tick(8)
    assert "web:1" not in fleet.images()
    assert len(shards.pushes) > 12 and shards.busiest_minute <= 6


def test_commits_past_the_limit_wait_together_and_nothing_is_deleted_meanwhile(shards):
    fleet = shards.fleet
    for number in range(2, 10):
        fleet.app(image=f"web:{number}")
        shards.tick(1)
    leader = shards.steps[0]
    assert (shards.busiest_minute, fleet.ever_ran("web:9")) == (6, "")
    assert not asyncio.run(shards.each[0].is_current(next(iter(leader.assignments.values()))))
    shards.tick((leader.push_at - fleet.now).total_seconds())
    assert (shards.busiest_minute, fleet.ever_ran("web:9")) == (6, CLUSTERS)


def test_a_controller_pushes_what_had_to_wait_with_no_further_trigger(fleet, clusters, tmp_path):
    fleet.intent("first", config_map("first"))
    fleet.intent("second", config_map("second"), dependsOn=["first"])
    fleet.intent("third", config_map("third"), dependsOn=["second"])
    fleet.push()
    controller = Process(arguments(fleet, tmp_path / "secret", "--pushes-per-minute=32"))
    try:
        controller.logs(f"create ConfigMap {fleet.at('third')}")
    finally:
        controller.end()
    times = sorted(set(map(int, git(fleet.origin, "log", "--format=%ct", STATE).split())))
    assert times[2] - times[1] >= 2
