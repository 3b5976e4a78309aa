"""Moves and failovers: make before break."""

from collections import Counter

import pytest
from msgspec.structs import replace

from reconciler.rollout.targets import settle
from tests.support.fleet import claim
from tests.support.simulation import Simulation, web

IN_ORDER = {"prefer": [{"match": {"first": True}, "weight": 2}, {"match": {"second": True}}]}
DRAIN = {"taints": [{"key": "old", "effect": "NoExecute"}]}


def failing_over(clusters="abc", replicas=None, placement=None, **failover):
    fleet = Simulation(clusters)
    fleet.app(
        replicas=replicas, placement=(placement or {"count": 1}) | IN_ORDER | {"failover": {"after": "5m", **failover}}
    )
    return fleet.run()


def test_a_move_that_times_out_is_blocked_and_the_old_target_stays():
    fleet = Simulation("ab")
    fleet.app(placement={"count": 1} | IN_ORDER)
    fleet.run().cluster("a", 100, **DRAIN)
    fleet.slow.add("b")
    assert fleet.run().run(after=9).codes == []
    assert (fleet.run(after=1).codes, fleet.images()) == (["move-blocked"], "a=web:1 b=web:1")
    fleet.slow.clear()
    assert (fleet.run().codes, fleet.images()) == ([], "b=web:1")


def stuck_moving_from_a_to_b():
    fleet = Simulation("ab", cpu=4)
    fleet.app(cpu=3, labels={"app": "db"}, placement={"clusters": ["a"]})
    fleet.run().slow.add("b")
    fleet.app(cpu=3, labels={"app": "db"}, placement={"clusters": ["b"]})
    return fleet.run()


def test_a_target_that_waits_to_retire_keeps_its_room():
    fleet = stuck_moving_from_a_to_b()
    fleet.app("next", cpu=3, placement={"count": 1})
    assert (fleet.run().images("next"), fleet.codes) == ("", ["unplaced"])
    fleet.slow.clear()
    assert fleet.run().images("next") == "a=web:1"


def test_a_target_that_waits_to_retire_is_not_one_of_the_count():
    fleet = stuck_moving_from_a_to_b()
    fleet.app(cpu=3, placement={"count": 1} | IN_ORDER)
    fleet.cluster("a", 4, properties={"first": True})
    assert fleet.run().on("app") == "b"


@pytest.mark.parametrize("mistake", [{}, {"typo": 1}], ids=["placed", "held"])
def test_a_target_that_waits_to_retire_does_not_count_in_its_group(mistake):
    fleet = stuck_moving_from_a_to_b()
    fleet.spec("Intent", "app").update(mistake)
    fleet.add("Group", "db", members={"matchLabels": {"app": "db"}}, rule="diversity")
    fleet.app("next", labels={"app": "db"}, placement={"count": 1})
    assert fleet.run().on("next") == "a"


def test_divided_replicas_grow_before_they_shrink():
    fleet = Simulation("ab")

    def weigh(a, b):
        weights = [{"clusters": ["a"], "weight": a}, {"weight": b}]
        fleet.app(replicas=8, placement={"divide": {"weights": weights}, "rebalance": True})

    weigh(3, 1)
    fleet.run().slow.add("b")
    weigh(1, 3)
    assert fleet.run().run().replicas() == {"a": 6, "b": 6}
    fleet.slow.clear()
    assert fleet.run().replicas() == {"a": 2, "b": 6}


def test_a_group_makes_one_move_at_a_time():
    fleet = Simulation("abcdef")
    fleet.add("Group", "etcd", members={"matchLabels": {"app": "etcd"}}, rule="diversity")
    fleet.app("one", labels={"app": "etcd"}, placement={"count": 1})
    fleet.app("two", labels={"app": "etcd"}, placement={"count": 2})
    for _, name in list(fleet.run().live):
        fleet.cluster(name, 100, **DRAIN)
    before = set(fleet.live)
    fleet.seen.clear()
    assert set(fleet.run().live).isdisjoint(before)
    assert {len(live) for live in fleet.seen} == {3, 4}


def test_failover_waits_its_time_and_the_old_copy_goes_when_its_cluster_returns():
    fleet = failing_over()
    fleet.down.add("a")
    assert fleet.run().run(after=4).on("app") == "a"
    assert fleet.run(after=1).on("app") == "b"
    fleet.down.clear()
    assert fleet.run().images() == "b=web:1" and not fleet.state.decisions["app"].outages


def test_a_cluster_that_came_back_between_passes_is_not_failed_over_from():
    fleet = failing_over()
    fleet.down.add("a")
    fleet.run().down.clear()
    assert fleet.run(after=60).ever_ran("web:1") == "a"


def test_failback_returns_to_the_same_shares_and_never_deletes_the_old_copy():
    fleet = failing_over(replicas=9, placement={"divide": {}}, failback=True)
    fleet.down.add("a")
    assert sum(fleet.run().run(after=5).shares("app").values()) == 9 and fleet.on("app") == "bc"
    fleet.down.clear()
    assert fleet.run().run(after=4).on("app") == "bc"
    assert fleet.run(after=1).replicas() == {"a": 3, "b": 3, "c": 3}
    assert all(("app", "a") in live for live in fleet.seen)


def test_pods_that_stay_unschedulable_fail_over_and_do_not_bounce_back():
    fleet = failing_over(placement={"count": 1, "rebalance": True})
    fleet.full.add("a")
    assert fleet.run().run(after=5).run(after=60).images() == "b=web:1"
    only_outages = failing_over(when=["unreachable"])
    only_outages.full.add("a")
    assert only_outages.run().run(after=60).on("app") == "a"


def test_nothing_fails_over_while_over_half_the_clusters_are_unreachable():
    fleet = failing_over()
    fleet.down.update("ab")
    assert (fleet.run().run(after=60).on("app"), fleet.codes) == ("a", ["failover-blocked"])


def test_one_of_two_clusters_fails_over_to_the_other():
    fleet = failing_over("ab")
    fleet.down.add("a")
    assert fleet.run().run(after=5).on("app") == "b"


def test_a_failover_passes_over_other_dead_clusters_and_stays_if_there_is_nowhere_to_go():
    fleet = failing_over("abcde", placement={"count": 1, "clusters": ["a", "b", "c"]})
    fleet.down.update("ab")
    assert fleet.run().run(after=5).on("app") == "c"
    stuck = failing_over(placement={"count": 1, "clusters": ["a"]})
    stuck.down.add("a")
    assert (stuck.run().run(after=5).on("app"), stuck.codes) == ("a", ["failover-blocked"])


def test_a_target_with_volumes_stays_put():
    fleet = Simulation()
    fleet.intent("app", web(), claim("data"), count=1, failover={}, **IN_ORDER)
    fleet.run().down.add("a")
    assert (fleet.run().run(after=60).on("app"), fleet.codes) == ("a", ["failover-blocked"])


def test_a_failover_during_a_halted_rollout_takes_the_last_good_revision():
    fleet = Simulation("abcd")
    spec = {"placement": {"count": 2, "failover": {}} | IN_ORDER, "rollout": {"maxConcurrent": 1}}
    fleet.app(**spec)
    fleet.run().app(image="bad", **spec)
    fleet.run().down.add("b")
    assert fleet.run().run(after=5).images() in ("a=bad b=web:1 c=web:1", "a=bad b=web:1 d=web:1")


def test_a_mass_failover_is_spread_over_the_clusters_that_are_left():
    fleet = Simulation("a")
    for number in range(12):
        fleet.app(f"app{number}", placement={"count": 1, "failover": {}})
    fleet.run()
    for name in "bcd":
        fleet.cluster(name, 100)
    fleet.down.add("a")
    fleet.run().run(after=5)
    assert Counter(map(fleet.on, fleet.state.decisions)) == {"b": 4, "c": 4, "d": 4}


def test_failover_needs_somewhere_else_to_go():
    fleet = Simulation()
    fleet.app(placement={"selector": {}, "failover": {}})
    assert fleet.run().codes == ["conflicting-rules"]


def test_a_move_in_two_commits_also_waits_for_the_newcomer():
    fleet = Simulation("ab")
    fleet.slow.add("b")
    for clusters in ("a", "ab", "b"):
        fleet.app(placement={"clusters": list(clusters)})
        fleet.run()
    assert fleet.images() == "a=web:1 b=web:1"
    fleet.slow.clear()
    assert fleet.run().images() == "b=web:1"


def test_an_intent_that_is_restored_elsewhere_keeps_what_is_left_of_it_until_the_new_copy_is_healthy():
    fleet = Simulation()
    fleet.app(placement={"clusters": ["a"]})
    fleet.run().down.add("a")
    del fleet.documents["Intent", "app"]
    fleet.run().app(placement={"clusters": ["b"]})
    fleet.slow.add("b")
    fleet.run().down.clear()
    assert fleet.run().images() == "a=web:1 b=web:1"
    fleet.slow.clear()
    assert fleet.run().images() == "b=web:1"


def test_a_late_report_that_a_target_is_empty_does_not_drop_one_that_must_now_stay():
    fleet = Simulation()
    fleet.app(placement={"clusters": ["a"]})
    fleet.run().slow.add("b")
    fleet.app(placement={"clusters": ["b"]})
    state = fleet.run().state
    late = state.status["a"].replace(emptied={"app": state.decisions["app"].target_on("a").since})
    assert settle(replace(state, status={**state.status, "a": late}), fleet.now).decisions["app"].target_on("a")
