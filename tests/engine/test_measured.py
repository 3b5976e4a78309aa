"""Properties that come from a real Prometheus. Each query is a function of the time that it is asked about."""

from urllib.request import urlopen

import pytest

from tests.support.fleet import claim, config_map
from tests.support.git_server import Handler, Serving
from tests.support.queries import NO_DATA, changing
from tests.support.waiting import until

FAST, SLOW = "vector(0.02)", "vector(0.09)"


@pytest.fixture
def measure(fleet, prometheus):
    def measure(cluster, query, url=prometheus, name="latency", declared=None, unit="s"):
        measured = {name: {"query": query, "unit": unit}}
        properties = {"first": cluster == "a", **({name: declared} if declared else {})}
        fleet.cluster(cluster, prometheus={"url": url}, measured=measured, properties=properties)

    fleet.remove("clusters/c.yaml")
    measure("b", FAST)
    return measure


def near(fleet, *manifests, **more):
    placement = {"count": 1, "requires": {"latency": {"max": "50ms"}}, "prefer": [{"match": {"first": True}}]}
    fleet.intent("shop", *(manifests or [config_map("one")]), placement=placement | more)


def where(result):
    return "".join(target.cluster for target in result.state.decisions["shop"].targets)


def codes(result):
    return sorted({problem.code for problem in result.problems})


@pytest.mark.parametrize(
    ("query", "declared", "cluster"),
    [(SLOW, "10ms", "b"), (FAST, "90ms", "a"), (FAST, None, "a"), (NO_DATA, "10ms", "a"), (NO_DATA, "90ms", "b")],
)
def test_a_new_target_goes_by_the_latest_figure_or_else_by_the_declared_one(fleet, measure, query, declared, cluster):
    measure("a", query, declared=declared)
    near(fleet)
    assert fleet.previewed().placed("shop") == [cluster]


def test_a_target_moves_once_its_requirement_has_been_broken_for_long_enough(fleet, measure, clusters):
    measure("a", changing(FAST, 10, SLOW))
    near(fleet)
    assert [where(fleet.at_minute(minute)) for minute in (0, 11, 14)] == ["a"] * 3
    assert fleet.at_minute(15, dry_run=True).summary.moves[0].joins.keys() == {"b"}
    result = fleet.at_minute(15)
    assert [(change.action, change.cluster) for change in result.changes if change.id.name == "one"] == [
        ("create", "b"),
        ("delete", "a"),
    ]
    assert result.summary.moves[0].leaves == {"a": "latency is 90ms, needs max 50ms, and that has lasted 5m"}


@pytest.mark.parametrize("rebalance", [False, True])
def test_a_figure_that_hovers_at_the_bound_moves_nothing_and_is_not_committed(fleet, measure, rebalance):
    hovering = "vector(0.05 + 0.002 * (time() % 180 - 60) / 60)"
    measure("a", changing(FAST, 1, hovering))
    measure("b", hovering)
    near(fleet, rebalance=rebalance)
    assert [where(fleet.at_minute(minute)) for minute in (0, 2, 7)] == ["a"] * 3
    refs = fleet.refs()
    assert {where(fleet.at_minute(minute)) for minute in range(8, 40, 4)} == {"a"}
    assert fleet.refs() == refs


def test_a_rebalance_returns_only_once_the_requirement_has_held_for_as_long(fleet, measure):
    measure("a", changing(SLOW, 10, FAST))
    near(fleet, rebalance=True)
    assert where(fleet.at_minute(0)) == "b"
    fleet.intent("other", config_map("other"))
    assert [where(fleet.at_minute(minute)) for minute in (11, 15)] == ["b", "a"]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (NO_DATA, "gives no data"),
        ("vector(NaN)", "gives no data"),
        (f'{SLOW} or label_replace({SLOW}, "a", "b", "", "")', "several series"),
        ("not PromQL (", "answered 400"),
    ],
)
def test_no_data_moves_nothing(fleet, measure, query, words):
    measure("a", FAST, declared="90ms")
    near(fleet)
    fleet.at_minute(0)
    measure("a", query, declared="90ms")
    result = fleet.at_minute(30)
    assert (where(result), codes(result)) == ("a", ["not-measured"])
    assert words in result.problems[0].message


@pytest.mark.parametrize(("later", "cluster"), [(NO_DATA, "a"), (changing(SLOW, 12, "vector(0.01)"), "a"), (SLOW, "b")])
def test_a_rebalance_follows_only_a_lead_that_has_lasted(fleet, measure, later, cluster):
    measure("a", changing("vector(0.01)", 9, later))
    fleet.intent(
        "shop", config_map("one"), placement={"count": 1, "prefer": [{"minimize": "latency"}], "rebalance": True}
    )
    assert where(fleet.at_minute(0)) == "a"
    fleet.intent("other", config_map("other"))
    assert [where(fleet.at_minute(minute)) for minute in (10, 15)] == ["a", cluster]


def test_a_breach_with_a_gap_in_it_has_not_lasted(fleet, measure):
    measure("a", changing(changing(FAST, 1, SLOW), 10, changing(NO_DATA, 11, SLOW)))
    near(fleet)
    assert [where(fleet.at_minute(minute)) for minute in (0, 13, 16)] == ["a", "a", "b"]


def test_a_recorded_breach_moves_nothing_once_prometheus_is_silent(fleet, measure):
    measure("a", changing(changing(FAST, 1, SLOW), 20, NO_DATA))
    near(fleet, clusters=["a"])
    fleet.at_minute(0)
    assert codes(fleet.at_minute(10)) == ["requires-broken"]
    near(fleet)
    assert where(fleet.at_minute(21)) == "a"


@pytest.mark.parametrize(
    ("manifests", "rules", "cause"),
    [([claim("data")], {}, "has volume claims"), ([], {"count": "all"}, "has nowhere to go")],
)
def test_what_cannot_move_stays_with_a_warning(fleet, measure, manifests, rules, cause):
    measure("a", changing(FAST, 1, SLOW))
    near(fleet, *manifests, **rules)
    before = where(fleet.at_minute(0))
    result = fleet.at_minute(10)
    assert (where(result), codes(result), result.ok) == (before, ["requires-broken"], True)
    assert cause in result.problems[0].message


def test_measured_carbon_replaces_the_declared_figure(fleet, measure):
    for cluster, grams in (("a", 400), ("b", 80)):
        measure(cluster, f"vector({grams})", name="carbon", unit="")
    fleet.intent("shop", config_map("one"), placement={"count": 1, "policy": "greenest"})
    (move,) = fleet.reconcile().json["moves"]
    assert move["to"] == [{"cluster": "b", "reason": "scores 1.00 (minimize carbon: 80 gCO2e/kWh)"}]


@pytest.mark.parametrize("driver", ["controller"], indirect=True)
def test_the_controller_keeps_asking(fleet, measure, driver, clusters, prometheus):
    is_slow = []

    class Switch(Handler):
        """Passes on the query that stands for how things are now."""

        def serve(self):
            with urlopen(prometheus + self.path.replace("now", SLOW if is_slow else FAST)) as answer:
                self.answer(200, answer.read())

    with Serving(Switch) as switch:
        measure("a", "now", url=switch.url)
        near(fleet)
        fleet.push()
        driver.flags = ["--interval=1s"]
        driver.run()
        assert clusters.a.get("ConfigMap", fleet.at("one"))
        is_slow.append(True)
        until(lambda: not clusters.a.get("ConfigMap", fleet.at("one")))
    assert clusters.b.get("ConfigMap", fleet.at("one"))


def test_files_under_review_cannot_choose_who_gets_the_token(fleet, measure, tmp_path):
    heard = []

    class Listener(Handler):
        def serve(self):
            heard.append(self.headers.get("Authorization"))
            self.answer(401)

    measure("a", FAST)
    fleet.push()
    (tmp_path / "token").write_text("s3cret")
    with Serving(Listener) as listener:
        measure("a", FAST, url=listener.url)
        near(fleet)
        for flags in ((), ("--base", "HEAD")):
            fleet.run("--dry-run", "--prometheus-token-file", tmp_path / "token", *flags, repo=fleet.root)
        assert set(heard) == {None}
        fleet.reconcile("--prometheus-token-file", tmp_path / "token")
    assert heard[-1] == "Bearer s3cret"


def test_a_measured_property_needs_a_prometheus_and_a_unit_that_suits_its_bound(files):
    files.cluster("a", measured={"latency": {"query": FAST}})
    assert "give spec.prometheus.url" in files.error()["message"]
    files.cluster("a", prometheus={"url": "http://prometheus.test"}, measured={"latency": {"query": FAST}})
    near(files)
    assert files.error()["code"] == "unit-mismatch"
