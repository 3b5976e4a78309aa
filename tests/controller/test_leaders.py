"""Several processes on one fleet."""

import asyncio
import signal
from collections import Counter

from reconciler.controller.config import Config
from reconciler.controller.election import Election
from reconciler.engine.request import Request
from reconciler.engine.shard import Shard
from reconciler.git.repository import Address
from reconciler.model.values import dig
from tests.support.fleet import config_map
from tests.support.waiting import until


def value(kube, fleet, name="web"):
    return ((kube.get("ConfigMap", fleet.at(name)) or {}).get("data") or {}).get("key")


def test_a_frozen_or_killed_leader_is_taken_over_from_and_undoes_nothing(fleet, clusters, start):
    lease = (f"--lease=default/{fleet.name}", "--lease-duration=3s")
    fleet.intent("web", config_map("web"), config_map("old"))
    first = start(*lease)
    first.logs("create ConfigMap " + fleet.at("web"))
    second = start(*lease)
    second.logs("on standby")
    until(lambda: second.ask("/readyz")[0] == 200)
    assert (first.metric("leader"), second.metric("leader")) == (1, 0) and "Fleet" in second.ask("/")[1]

    fleet.intent("web", config_map("web", key="relayed"), config_map("old"))
    fleet.push()
    second.webhook()
    first.logs("update ConfigMap")

    first.process.send_signal(signal.SIGSTOP)
    fleet.intent("web", config_map("web", key="new"), config_map("added"))
    fleet.push()
    second.logs("delete ConfigMap")
    seen = len(first.log)
    with clusters.audit() as requests:
        first.process.send_signal(signal.SIGCONT)
        first.logs("on standby", after=seen)
        until(lambda: fleet.git("rev-parse", "HEAD")[:7] in first.ask("/")[1])
    assert [request for request in requests.writes if "leases" not in request[2] and "events" not in request[2]] == []
    assert (value(clusters.a, fleet), clusters.a.names("ConfigMap", fleet.name)) == ("new", ["added", "web"])

    second.process.kill()
    clusters.a.delete("ConfigMap", fleet.at("web"))
    until(lambda: value(clusters.a, fleet) == "new")
    first.process.terminate()
    assert first.process.wait() == 0
    assert "holderIdentity" not in clusters.a.get("Lease", f"default/{fleet.name}")["spec"]


def test_a_lease_that_cannot_be_taken_is_one_problem_until_it_can(fleet, clusters, start):
    fleet.intent("web", config_map("web"))
    controller = start(f"--lease={fleet.name}/lease", "--lease-duration=3s")
    controller.logs(f"the Lease {fleet.name}/lease cannot be taken", level="error", code="lease")
    assert controller.metric("problems", code="lease") == 1 and "cannot be taken" in controller.ask("/")[1]

    clusters.a.namespace(fleet.name)
    controller.logs("create ConfigMap")
    assert controller.metric("problems", code="lease") == 0
    assert sum("Lease" in entry["message"] for entry in controller.log) == 1


def test_one_more_shard_moves_only_what_it_takes():
    def owners(total):
        return [next(n for n in range(total) if Shard(n, total).has(f"edge-{i}")) for i in range(1000)]

    three, four = owners(3), owners(4)
    assert all(after in (before, 3) for before, after in zip(three, four, strict=True))
    assert all(200 < count < 300 for count in Counter(four).values())


def test_three_shards_converge_on_one_state_branch_through_the_death_of_the_leader(fleet, clusters, start):
    names = [next(name for i in range(99) if Shard(n, 3).has(name := f"s{i}")) for n in range(3)]
    for name, kube in zip(names, clusters.all, strict=True):
        fleet.remove(f"clusters/{kube.name}.yaml")
        fleet.cluster(name, connection={"context": kube.name})

    def shard(number):
        return start(
            f"--lease=default/{fleet.name}", "--lease-duration=3s", f"--shard=pod-{number}/3", "--status-interval=0s"
        )

    def is_recorded(revision):
        rows = fleet.status()
        return len(rows) == 3 and all(
            (r["health"], r["appliedRevision"]) == ("Healthy", revision) for r in rows.values()
        )

    rollout = {"waves": [{"clusters": [names[2]], "soak": "1s"}]}
    fleet.intent("web", config_map("web"), placement={"selector": {}}, rollout=rollout)
    fleet.intent("old", config_map("old"), placement={"clusters": names[1:]})
    shards = [shard(0)]
    shards[0].logs("leading")
    shards += [shard(1), shard(2)]
    shards[0].logs("create ConfigMap")

    shards[0].process.kill()
    fleet.remove("intents/old.yaml")
    fleet.intent("web", config_map("web", key="new"), placement={"selector": {}}, rollout=rollout)
    fleet.push()
    until(lambda: value(clusters.b, fleet) == value(clusters.c, fleet) == "new")
    assert value(clusters.a, fleet) == "value"
    shards[0] = shard(0)
    until(lambda: is_recorded(2))
    for name, process in zip(names, shards, strict=True):
        assert {entry["cluster"] for entry in process.log if "cluster" in entry} == {name}
    assert [kube.names("ConfigMap", fleet.name) for kube in clusters.all] == [["web"]] * 3


def test_the_lease_is_renewed_while_work_blocks_the_event_loop(fleet, clusters):
    request = Request(Address(fleet.url), str(clusters.kubeconfig_with(fleet.root / "kubeconfig")))

    def renewed():
        return dig(clusters.a.get("Lease", f"default/{fleet.name}"), "spec", "renewTime")

    async def blocked():
        election = Election(Config(request, lease=("default", fleet.name), lease_seconds=3), *[lambda: None] * 3)
        running = asyncio.create_task(election.run())
        await asyncio.sleep(0)
        until(renewed)
        first = renewed()
        until(lambda: renewed() != first)
        running.cancel()
        await asyncio.wait([running])
        return election.lease.holder == election.identity

    assert asyncio.run(blocked())
