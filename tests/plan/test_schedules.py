"""Schedules, and Jobs that wait for a greener hour."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.model.spec.schedule import Window, scheduled
from tests.support.fleet import START, deployment, job
from tests.support.simulation import Simulation

DAY = {"start": "0 8 * * *", "end": "0 18 * * *", "replicas": 6}
HOUR = 60


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("now", "opens"),
    [("2030-03-30T00:00", "2030-03-30T07:00"), ("2030-03-31T00:00", "2030-03-31T06:00")],
)
def test_a_window_follows_its_zones_clocks(now, opens):
    window = Window.parse(DAY | {"timezone": "Europe/Berlin"})
    assert window.next_change(utc(now)) == utc(opens)
    assert (window.is_open(utc(opens) - timedelta(seconds=1)), window.is_open(utc(opens))) == (False, True)


@pytest.mark.parametrize(("day", "hours"), [("2030-03-31", 2), ("2030-10-27", 3.5)])
def test_a_start_in_a_skipped_or_repeated_hour_comes_once(day, hours):
    window = Window.parse(DAY | {"start": "30 2 * * *", "end": "0 5 * * *", "timezone": "Europe/Berlin"})
    opens = window.next_change(utc(f"{day}T00:00"))
    closes = window.next_change(opens)
    assert closes - opens == timedelta(hours=hours)
    assert all(window.is_open(opens + timedelta(minutes=n)) for n in range(0, int(hours * 60), 10))
    assert not window.is_open(closes)


def test_overlapping_windows_take_the_most():
    noon = {"start": "0 12 * * *", "end": "0 20 * * *", "replicas": 4}
    windows = [Window.parse(each) for each in (DAY, noon)]
    assert [scheduled(windows, START + timedelta(hours=hour)) for hour in (7, 8, 13, 19, 20)] == [None, 6, 6, 4, None]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"start": "8am"}, "no cron expression"),
        ({"start": "0 0 30 2 *"}, "no cron expression"),
        ({"timezone": "Europe/Berln"}, "Europe/Berlin"),
        ({"end": DAY["start"]}, "closes as it opens"),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(files, wrong, cause):
    files.intent("web", deployment("web"), schedule=[DAY | wrong])
    assert cause in files.error()["message"]


def test_a_window_changes_the_replicas_and_nothing_else():
    fleet = Simulation("ab")
    fleet.app(replicas=2, schedule=[DAY], rollout={"maxConcurrent": 1})
    assert fleet.run().replicas() == {"a": 2, "b": 2}
    assert min(fleet.preview().deadlines).time == START + timedelta(hours=8)
    fleet.slow = {"a"}
    assert fleet.run(after=8 * HOUR).replicas() == {"a": 6, "b": 6}
    assert fleet.run(after=10 * HOUR).replicas() == {"a": 2, "b": 2}
    assert [target.revision for target in fleet.state.decisions["app"].targets] == [1, 1]


@pytest.mark.parametrize(("placement", "night", "day"), [(None, 2, 6), ({"divide": {}}, 1, 3)])
def test_a_schedule_goes_on_while_its_intent_is_held(placement, night, day):
    fleet = Simulation("ab")
    fleet.app(replicas=2, schedule=[DAY], placement=placement)
    fleet.run()
    fleet.spec("Intent", "app")["replicsa"] = 3
    assert fleet.run().replicas() == {"a": night, "b": night} and fleet.decisions["app"].hold
    assert min(fleet.preview().deadlines).time == START + timedelta(hours=8)
    assert fleet.run(after=8 * HOUR).replicas() == {"a": day, "b": day}
    assert fleet.run(after=10 * HOUR).replicas() == {"a": night, "b": night}


def test_placement_makes_room_for_the_peak():
    fleet = Simulation("b", cpu=6)
    fleet.cluster("a", 4, properties={"first": True})
    fleet.app(replicas=2, schedule=[DAY], placement={"count": 1, "prefer": [{"match": {"first": True}}]})
    assert fleet.run().replicas() == {"b": 2}
    fleet.app("other", placement={"clusters": ["b"], "count": 1})
    assert fleet.run().codes == ["unplaced"]


def test_a_window_is_divided_like_the_peak():
    fleet = Simulation("ab")
    weights = [{"clusters": ["a"], "weight": 2}, {"clusters": ["b"], "weight": 1}]
    fleet.app(replicas=3, schedule=[DAY], placement={"selector": {}, "divide": {"weights": weights}})
    assert fleet.run().replicas() == {"a": 2, "b": 1}
    assert fleet.run(after=9 * HOUR).replicas() == {"a": 4, "b": 2}


def test_a_window_can_scale_down():
    fleet = Simulation("a")
    fleet.app(replicas=3, schedule=[DAY | {"replicas": 0}])
    assert [fleet.run(after).replicas() for after in (0, 9 * HOUR, 10 * HOUR)] == [{"a": 3}, {"a": 0}, {"a": 3}]


def test_a_schedule_on_a_real_cluster(fleet, clusters):
    fleet.intent("web", deployment("web", 2), schedule=[DAY])
    fleet.at_minute(0)
    before = clusters.a.get("Deployment", fleet.at("web"))["spec"]
    (change,) = fleet.run("--dry-run", "--at", "2030-01-01T09:00:00Z").json["changes"]
    assert change["fields"] == [{"path": "spec.replicas", "before": 2, "after": 6}]
    fleet.at_minute(8 * HOUR)
    assert clusters.a.get("Deployment", fleet.at("web"))["spec"] == before | {"replicas": 6}
    refs = fleet.refs()
    fleet.at_minute(9 * HOUR)
    assert fleet.refs() == refs


def test_a_job_starts_at_the_greenest_cluster_and_hour_of_its_window(fleet, clusters):
    fleet.cluster("a", carbon=200)
    fleet.cluster("b", carbon=[400, 400, 400, 100, 400, 400, 400, 400, 10, *[400] * 15])
    fleet.intent("report", job("report"), startWithin="6h", placement={"clusters": ["a", "b"], "count": 1})
    for minute in (0, 2 * HOUR + 59):
        fleet.at_minute(minute)
        assert [kube.get("Job", fleet.at("report")) for kube in (clusters.a, clusters.b)] == [None, None]
    explained = fleet.run("explain", "report", "--at", "2030-01-01T01:00:00Z", format="text").stdout
    assert "75% less than the 400" in " ".join(explained.split())
    fleet.at_minute(3 * HOUR)
    assert clusters.b.get("Job", fleet.at("report"))
    assert clusters.a.get("Job", fleet.at("report")) is None


def test_replicas_that_move_stay_until_their_successors_are_healthy():
    fleet = Simulation("ab")
    fleet.app(replicas=4, schedule=[DAY], placement={"clusters": ["a", "b"], "divide": weighted(a=5, b=1)})
    assert fleet.run().replicas() == {"a": 3, "b": 1}
    fleet.slow = {"b"}
    fleet.app(replicas=4, schedule=[DAY], placement={"clusters": ["a", "b"], "divide": weighted(a=1, b=5, max=1)})
    assert fleet.run().replicas() == {"a": 3, "b": 3}
    fleet.slow = set()
    assert fleet.run(after=1).replicas() == {"a": 1, "b": 3}


def weighted(a, b, **on_a):
    return {"weights": [{"clusters": ["a"], "weight": a, **on_a}, {"clusters": ["b"], "weight": b}]}


def test_adding_or_removing_a_schedule_is_no_revision():
    fleet = Simulation("ab")
    for schedule, replicas in (([], 2), ([DAY], 6), ([], 2)):
        fleet.app(replicas=2, schedule=schedule, rollout={"maxConcurrent": 1})
        assert fleet.run(after=3 * HOUR + 2 * HOUR * bool(schedule)).replicas() == {"a": replicas, "b": replicas}
        assert fleet.state.decisions["app"].desired.number == 1


def test_a_target_that_waits_for_its_wave_does_not_jump_to_the_peak_of_a_removed_schedule():
    fleet = Simulation("ab")
    fleet.app(replicas=2, schedule=[DAY], rollout={"maxConcurrent": 1})
    fleet.run().app(image="slow:2", replicas=2, rollout={"maxConcurrent": 1})
    assert (fleet.run().images(), fleet.replicas()) == ("a=slow:2 b=web:1", {"a": 2, "b": 2})


def test_a_rollback_returns_to_the_replicas_of_its_revision():
    fleet, rollout = Simulation("ab"), {"maxConcurrent": 1, "onFailure": "rollback"}
    fleet.app(replicas=4, schedule=[DAY], rollout=rollout)
    fleet.run().app(image="bad:2", replicas=1, schedule=[DAY], rollout=rollout)
    assert fleet.run().replicas()["b"] == 4
    assert (fleet.run(after=HOUR).images(), fleet.replicas()) == ("a=web:1 b=web:1", {"a": 4, "b": 4})
    assert fleet.run(after=8 * HOUR).replicas() == {"a": 6, "b": 6}


def test_a_failover_starts_with_the_replicas_of_the_hour():
    fleet = Simulation("abc")
    fleet.app(
        replicas=2, schedule=[DAY], placement={"count": 1, "failover": {}, "prefer": [{"match": {"first": True}}]}
    )
    fleet.run().down = {"a"}
    fleet.run(after=1).run(after=10)
    assert sorted(fleet.replicas().values()) == [2, 2]


def waiting_job(within="8h", image="web:1", **placement):
    fleet = Simulation("")
    fleet.cluster("a", carbon=[300, 300, 200, 300, 300, 300, 100, *[300] * 17])
    fleet.cluster("b", carbon=250)
    edit_job(fleet, within, image, **placement)
    return fleet.run()


def edit_job(fleet, within, image="web:1", **placement):
    fleet.intent("app", job("report", image), spec={"startWithin": within}, count=1, **placement)


def starts(fleet):
    return {cluster: start.at.hour for cluster, start in fleet.state.decisions["app"].starts.items()}


def test_a_shorter_window_brings_a_start_forward():
    fleet = waiting_job()
    assert starts(fleet) == {"a": 6}
    edit_job(fleet, "2h")
    assert starts(fleet.run(after=10)) == {"a": 2}
    assert fleet.run(after=110).images() == "a=web:1"


def test_a_job_that_has_started_does_not_follow_the_carbon():
    fleet = waiting_job(rebalance=True)
    assert [fleet.run(after=hours * HOUR).images() for hours in (5, 1, 1, 12)] == ["", *["a=web:1"] * 3]
    assert fleet.ever_ran("web:1") == "a"


def test_an_edited_job_waits_again_and_its_last_run_stays():
    fleet = waiting_job().run(after=6 * HOUR)
    edit_job(fleet, "8h", "web:2")
    assert (fleet.run(after=17 * HOUR).images(), starts(fleet)) == ("a=web:1", {"a": 6})
    assert fleet.run(after=7 * HOUR).images() == "a=web:2"


def test_a_job_that_has_run_is_given_no_start():
    fleet = Simulation("")
    fleet.cluster("a", carbon=[300, 100, *[300] * 22])
    fleet.intent("app", job("report"), count=1)
    edit_job(fleet.run(), "8h")
    assert (fleet.run().images(), starts(fleet)) == ("a=web:1", {})


def test_a_window_raises_an_autoscalers_minimum_and_can_stop_its_workload(fleet, clusters):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    scaler["spec"] = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 4}
    night = {"start": "0 20 * * *", "end": "0 22 * * *", "replicas": 0}
    fleet.intent("web", deployment("web", None), scaler, schedule=[DAY, night])

    def seen_at(hour):
        fleet.at_minute(hour * HOUR)
        bounds = clusters.a.get("HorizontalPodAutoscaler", fleet.at("web"))["spec"]
        replicas = clusters.a.get("Deployment", fleet.at("web"))["spec"]["replicas"]
        return bounds["minReplicas"], bounds["maxReplicas"], replicas > 0

    assert [seen_at(hour) for hour in (0, 9, 21, 23)] == [(2, 4, True), (6, 6, True), (2, 4, False), (2, 4, True)]
