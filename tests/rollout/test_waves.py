"""Which target gets a new revision when."""

from datetime import timedelta

import pytest

from reconciler.rollout.clock import Deadline
from tests.support.planning import pool
from tests.support.simulation import Simulation

CANARY = {"waves": [{"clusters": ["a"], "soak": "10m"}], "timeout": "5m"}
ROLLBACK = CANARY | {"onFailure": "rollback"}


def running(rollout, clusters="abc", **more):
    fleet = Simulation(clusters)
    fleet.app(rollout=rollout, **more)
    fleet.run().run(after=10)
    assert fleet.state.decisions["app"].last_good.number == 1
    return fleet


def test_with_no_rollout_all_targets_change_at_once():
    fleet = Simulation()
    fleet.app()
    fleet.run().app(image="slow")
    assert fleet.run().images() == "a=slow b=slow c=slow"


def test_a_wave_soaks_before_the_next_starts_also_the_first_time():
    fleet = Simulation()
    fleet.app(rollout=CANARY)
    assert fleet.run().images() == "a=web:1"
    fleet.run(after=10).app(image="web:2", rollout=CANARY)
    assert fleet.run().run(after=9).images() == "a=web:2 b=web:1 c=web:1"
    assert fleet.waits() == {"b": "soak", "c": "soak"}
    assert fleet.preview().deadlines == (Deadline(fleet.now + timedelta(minutes=1), "app", "a"),)
    assert fleet.run(after=1).images() == "a=web:2 b=web:2 c=web:2"
    assert (fleet.waits(), fleet.preview().deadlines, fleet.decisions["app"].last_good.number) == ({}, (), 2)


def test_a_soak_starts_again_when_health_is_lost():
    fleet = running(CANARY)
    fleet.app(image="web:2", rollout=CANARY)
    fleet.run().slow.add("a")
    fleet.run(after=8).slow.clear()
    assert fleet.run(after=1).run(after=9).images() == "a=web:2 b=web:1 c=web:1"
    assert fleet.run(after=1).ever_ran("web:2") == "abc"


def test_old_status_neither_ends_a_soak_nor_a_timeout():
    fleet = running(CANARY)
    fleet.app(image="web:2", rollout=CANARY)
    fleet.slow.add("a")
    fleet.run().slow.clear()
    assert fleet.run(after=600).codes == []
    assert fleet.preview(after=24 * 60).state.decisions == fleet.state.decisions


@pytest.mark.parametrize(("limit", "first"), [(1, "a"), (2, "ab"), ("50%", "ab"), ("1%", "a")])
def test_no_more_than_max_concurrent_are_changing(limit, first):
    fleet = running({"maxConcurrent": limit}, "abcde")
    fleet.app(image="web:2", rollout={"maxConcurrent": limit})
    fleet.slow.update("abcde")
    assert fleet.run().ever_ran("web:2") == first
    fleet.slow.clear()
    assert fleet.run().ever_ran("web:2") == "abcde"


@pytest.mark.parametrize(("image", "minutes"), [("bad", 0), ("slow", 5)])
def test_a_failure_halts_and_is_not_tried_again_until_its_inputs_change(image, minutes):
    fleet = running(CANARY)
    fleet.app(image=image, rollout=CANARY)
    assert fleet.run().run(after=minutes).codes == ["rollout-failed"]
    fleet.app(image=image)
    assert fleet.run(after=999).images() == f"a={image} b=web:1 c=web:1"
    fleet.app(image="web:3", rollout=CANARY)
    assert fleet.run().images() == "a=web:3 b=web:1 c=web:1"
    assert (fleet.run(after=10).ever_ran("web:3"), fleet.ever_ran(image), fleet.codes) == ("abc", "a", [])


def test_a_rollback_returns_every_updated_target_and_an_attempt_tries_again():
    fleet = running(ROLLBACK)
    fleet.app(image="web:2", rollout=ROLLBACK)
    fleet.slow.add("c")
    assert fleet.run().run(after=10).images() == "a=web:2 b=web:2 c=web:2"
    assert fleet.run(after=5).images() == "a=web:1 b=web:1 c=web:1"
    assert "revision 2 was rolled back to 1: it was not healthy on c within 5m" in fleet.message
    fleet.slow.clear()
    assert fleet.run(after=99).images() == "a=web:1 b=web:1 c=web:1"
    fleet.app(image="web:2", rollout=ROLLBACK | {"attempt": 2})
    assert fleet.run().run(after=10).images() == "a=web:2 b=web:2 c=web:2"


def test_a_fix_in_a_clusters_values_supersedes_a_rollback():
    fleet = Simulation()
    for image in ("web:1", "bad", "web:3"):
        for name in "abc":
            fleet.cluster(name, 100, values={"image": image})
        fleet.app(image="${{ cluster.values.image }}", rollout=ROLLBACK)
        fleet.run().run(after=10)
    assert (fleet.ever_ran("bad"), fleet.images()) == ("a", "a=web:3 b=web:3 c=web:3")


@pytest.mark.parametrize("image", ["bad", "web:2"])
def test_a_new_cluster_gets_the_last_good_revision(image):
    fleet = running(CANARY)
    fleet.app(image=image, rollout=CANARY)
    fleet.run().cluster("d", 100)
    assert fleet.run().run().images() == f"a={image} b=web:1 c=web:1 d=web:1"
    assert "pin-lost" not in fleet.codes


def test_a_revert_to_the_last_good_revision_skips_the_soaks_and_keeps_the_order():
    waves = {"waves": [{"clusters": [name], "soak": "10m"} for name in "ab"]}
    fleet = Simulation()
    fleet.app(rollout=waves)
    fleet.run().run(after=10).run(after=10).app(image="web:2", rollout=waves)
    assert fleet.run().run(after=10).images() == "a=web:2 b=web:2 c=web:1"
    fleet.app(rollout=waves)
    fleet.seen.clear()
    assert fleet.run().images() == "a=web:1 b=web:1 c=web:1"
    assert fleet.ever_ran("web:2") == "b" and fleet.state.decisions["app"].wave is None


def test_a_change_for_one_cluster_does_not_wait_for_a_canary_that_it_leaves_alone():
    fleet = running(CANARY)
    fleet.app(rollout=CANARY, overrides=[{"clusters": ["c"], "replicas": 4}])
    assert fleet.run().replicas() == {"a": 1, "b": 1, "c": 4}


def test_a_dead_cluster_neither_fails_a_rollout_nor_holds_it_unless_it_is_the_only_canary():
    fleet = running(ROLLBACK)
    fleet.down.add("a")
    fleet.run().app(image="web:2", rollout=ROLLBACK)
    assert (fleet.run().run(after=99).ever_ran("web:2"), fleet.codes) == ("", [])
    fleet.down = {"b"}
    assert fleet.run().run(after=10).images() == "a=web:2 b=web:1 c=web:2"
    assert fleet.state.decisions["app"].last_good.number == 2
    fleet.down.clear()
    assert fleet.run().ever_ran("web:2") == "abc"


def test_room_that_a_rollout_will_free_is_not_given_away_before_it_has():
    fleet = Simulation(cpu=4)
    fleet.app(cpu=3, rollout=ROLLBACK)
    fleet.run().run(after=10).app(cpu=1, rollout=ROLLBACK)
    fleet.app("other", cpu=3, placement={"count": 1})
    assert fleet.run().run(after=5).images("other") == ""
    assert fleet.run(after=5).images("other") != ""


def test_a_smaller_total_of_divided_replicas_goes_wave_by_wave():
    divided = {"placement": {"divide": {}}, "rollout": CANARY}
    fleet = running(replicas=30, **divided)
    fleet.app(replicas=3, **divided)
    assert fleet.run().run(after=1).replicas() == {"a": 1, "b": 10, "c": 10}
    assert fleet.run(after=9).replicas() == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize(
    ("rollout", "said"),
    [
        ({"maxConcurrent": 0}, "from 1 up"),
        ({"maxConcurrent": "150%"}, "like 25%"),
        ({"timeout": 10}, "not a duration"),
        ({"waves": [{"soak": "1m"}]}, "clusters or selector"),
        ({"waves": [{"clusters": ["z"]}]}, 'no Cluster "z"'),
    ],
)
def test_a_rollout_that_makes_no_sense_is_refused(rollout, said):
    fleet = Simulation()
    fleet.app(rollout=rollout)
    assert said in fleet.run().message


DIVIDED = {"replicas": 6, "placement": {"divide": {}, "failover": {}}, "rollout": ROLLBACK}
DRAIN = {"taints": [{"key": "old", "effect": "NoExecute"}]}


def test_a_canary_that_fails_over_does_not_release_its_revision():
    fleet = running(**DIVIDED)
    fleet.app(image="slow", **DIVIDED)
    fleet.run().down.add("a")
    assert (fleet.run().run(after=5).run(after=60).ever_ran("slow"), fleet.shares("app")) == ("a", {"b": 3, "c": 3})


@pytest.mark.parametrize(("image", "reached"), [("slow", "a"), ("web:2", "ab")])
def test_a_canary_that_is_drained_fails_its_revision_or_is_stood_in_for(image, reached):
    fleet = running(**DIVIDED)
    fleet.app(image=image, **DIVIDED)
    fleet.run().cluster("a", 100, **DRAIN)
    assert fleet.run().run(after=4).ever_ran(image) == reached


def test_a_change_of_a_clusters_values_is_a_revision_even_if_every_target_is_resized_too():
    fleet = Simulation()
    for image, more in (("web:1", {}), ("bad", DRAIN)):
        for name in "abc":
            fleet.cluster(name, 100, values={"image": image}, **(more if name == "c" else {}))
        fleet.app(image="${{ cluster.values.image }}", **DIVIDED)
        fleet.run().run(after=10)
    assert fleet.ever_ran("bad") == "a"


def test_a_cluster_that_was_out_of_reach_never_gets_a_revision_that_has_since_failed():
    rollout = {"waves": [{"clusters": ["a", "b"]}]}
    fleet = running(rollout)
    fleet.down.add("b")
    fleet.app(image="bad", rollout=rollout)
    fleet.run().down.clear()
    assert fleet.run().ever_ran("bad") == "a"


def test_another_attempt_can_fail_again():
    fleet = running(CANARY)
    fleet.app(image="slow", rollout=CANARY)
    fleet.run().run(after=5).app(image="slow", rollout=ROLLBACK | {"attempt": 2})
    assert fleet.run().codes == []
    assert (fleet.run(after=5).codes, fleet.images()) == (["rollout-failed"], "a=web:1 b=web:1 c=web:1")


def test_a_canary_that_waits_to_shrink_still_takes_the_fix_that_its_successor_needs():
    fleet = Simulation("ab")
    for image, weight, rollout in (("bad", 1, {}), ("web:2", 2, {"rollout": CANARY})):
        weights = [{"clusters": ["a"]}, {"weight": weight}]
        fleet.app(image=image, replicas=6, placement={"divide": {"weights": weights}, "rebalance": True}, **rollout)
        fleet.run().run(after=10)
    assert (fleet.images(), fleet.replicas()) == ("a=web:2 b=web:2", {"a": 2, "b": 4})


def rolled_back(cpu):
    """Two pods of 3 cores run on a's two nodes of 5. A revision with pods of `cpu` has failed."""
    fleet = Simulation("a")
    fleet.cluster("a", pool(5, 2))
    for image, size in (("web:1", 3), ("bad:2", cpu)):
        fleet.app(image=image, cpu=size, replicas=2, placement={"count": 1}, rollout={"onFailure": "rollback"})
        fleet.run(1)
    assert fleet.run(20).images() == "a=web:1"
    return fleet


def test_the_pods_that_a_rollback_returns_to_keep_their_nodes():
    fleet = rolled_back(cpu=1)
    fleet.app("newcomer", cpu=3, placement={"count": 1})
    assert fleet.run().decisions["newcomer"].hold.code == "unplaced"


def test_a_revert_to_what_runs_needs_no_new_room():
    fleet = rolled_back(cpu=1)
    fleet.cluster("a", pool(10))
    fleet.app("newcomer", cpu=3, placement={"count": 1})
    fleet.run().cluster("a", pool(5, 2))
    fleet.cluster("b", 99)
    fleet.app(cpu=3, replicas=2, placement={"count": 1}, rollout={"onFailure": "rollback"})
    assert fleet.run().images() == "a=web:1"
    assert fleet.decisions["app"].targets[0].former_pods == ()


FOR_C = [{"clusters": ["c"], "replicas": 4}]


@pytest.mark.parametrize("trouble", ["slow", "down"])
def test_a_canary_in_trouble_does_not_hold_a_change_that_leaves_it_alone(trouble):
    fleet = running(ROLLBACK)
    getattr(fleet, trouble).add("a")
    fleet.run().app(rollout=ROLLBACK, overrides=FOR_C)
    assert fleet.run().replicas()["c"] == 4
    assert (fleet.run(after=60).codes, fleet.decisions["app"].last_good.number) == ([], 2)


@pytest.mark.parametrize(("image", "minutes"), [("slow", 1), ("slow", 5), ("web:2", 1)])
def test_what_the_canary_has_not_proved_does_not_slip_through_with_such_a_change(image, minutes):
    fleet = running(CANARY)
    fleet.app(image=image, rollout=CANARY)
    fleet.run().run(after=minutes).app(image=image, rollout=CANARY, overrides=FOR_C)
    assert (fleet.run().run(after=1).ever_ran(image), fleet.replicas()["c"]) == ("a", 1)


def test_an_edit_that_changes_no_object_is_no_revision():
    fleet = running(CANARY)
    fleet.app(image="web:2", rollout=CANARY)
    wave = fleet.run().decisions["app"].wave
    fleet.app(image="web:2", rollout=CANARY, images=[{"name": "web", "newTag": "2"}])
    assert (fleet.run(after=9).decisions["app"].desired.number, fleet.decisions["app"].wave) == (2, wave)
    assert fleet.run(after=1).ever_ran("web:2") == "abc"


def test_restart_on_change_goes_in_waves_although_no_digest_shows_it():
    fleet = running(CANARY)
    fleet.app(rollout=CANARY, restartOnChange=True)
    assert fleet.run().waits() == {"b": "soak", "c": "soak"}


def test_suspending_a_canary_that_has_the_revision_does_not_release_it():
    rollout = {"waves": [{"clusters": ["a", "b"]}]}
    fleet = running(rollout)
    fleet.app(image="web:2", rollout=rollout)
    fleet.slow.add("a")
    fleet.run().spec("Cluster", "a")["suspend"] = True
    assert fleet.run().run(after=60).ever_ran("web:2") == "ab"
    assert "on a" in str(fleet.decisions["app"].target_on("c").wait)
