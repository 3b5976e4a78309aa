"""A wave's checks, on a real Prometheus. Each query is a function of the time that it is asked about."""

import pytest

from reconciler.model.problems import Origin, Refusal
from reconciler.render.promql import expanded_query
from tests.support.fleet import config_map
from tests.support.queries import NO_DATA, changing

pytestmark = pytest.mark.clusters_on_demand

GOOD, BAD = "vector(0.001)", "vector(0.2)"


def during(start, end, query):
    return changing(changing(GOOD, start, query), end, GOOD)


@pytest.fixture
def release(fleet, prometheus):
    """Version 1 is good everywhere, and version 2 has been on the canary since minute 100."""

    def released(query, url=prometheus, soak="10m", attempt=1, **check):
        fleet.cluster("a", prometheus={"url": url}, values={"odd": 'x"\\.('})
        if "intents" not in fleet.git("ls-files"):
            fleet.intent("shop", config_map("one", version="1"), on="ab")
            fleet.at_minute(0)
        checks = [{"name": "errors", "query": query, "max": 0.01, **check}]
        waves = [{"name": "canary", "clusters": ["a"], "soak": soak, "checks": checks}]
        rollout = {"waves": waves, "timeout": "5m", "attempt": attempt}
        fleet.intent("shop", config_map("one", version="2"), on="ab", rollout=rollout)
        return at(fleet, 100 * attempt)

    return released


def at(fleet, minute):
    """What holds the second cluster, or how the rollout has ended."""
    decision = fleet.at_minute(minute).state.decisions["shop"]
    return decision.failure or ((wait := decision.target_on("b").wait) and wait.kind) or "done"


@pytest.mark.parametrize("query", [GOOD, "0.001", during(104, 105, BAD), changing(BAD, 101, GOOD)])
def test_a_bound_that_holds_but_for_one_sample_passes_at_the_end_of_the_soak_with_no_commits_before(
    fleet, release, query
):
    assert release(query) == "soak"
    refs = fleet.refs()
    assert ([at(fleet, minute) for minute in (101, 104, 109)], fleet.refs()) == (["soak"] * 3, refs)
    assert at(fleet, 110) == "done"


@pytest.mark.parametrize("minute", [105, 110, 999])
def test_breaches_in_a_row_fail_the_revision_however_late_a_pass_looks(fleet, release, minute):
    release(during(104, 106, BAD))
    assert at(fleet, minute) == "check errors on a failed: it was 0.2, above its max of 0.01, at 2030-01-01T01:45:00Z"


@pytest.mark.parametrize(
    ("query", "check", "said"),
    [
        (f'{GOOD} or label_replace({BAD}, "pod", "b", "", "")', {}, "above its max"),
        ("vector(1) / 0", {}, "it was inf"),
        ("vector(0)", {"min": 0.001}, "below its min of 0.001"),
        (during(104, 105, BAD), {"failures": 1}, "01:44:00"),
        (BAD, {"interval": "5m"}, "01:50:00"),
    ],
)
def test_each_series_and_each_field_counts(fleet, release, query, check, said):
    release(query, **check)
    assert said in at(fleet, 110)


def test_a_soak_does_not_end_on_a_breach(fleet, release):
    release(during(110, 111, BAD))
    assert [at(fleet, minute) for minute in (110, 111)] == ["check", "done"]


@pytest.mark.parametrize(
    ("query", "more", "said"),
    [
        (NO_DATA, {}, "gives no data"),
        ("vector(NaN)", {}, "gives NaN"),
        (f'{GOOD} or label_replace(vector(NaN), "pod", "b", "", "")', {}, "gives NaN"),
        ("not PromQL (", {}, "answered 400"),
        (GOOD, {"url": "http://127.0.0.1:9"}, "cannot be reached"),
    ],
)
def test_no_data_waits_and_then_times_out(fleet, release, query, more, said):
    assert [release(query, **more), at(fleet, 110), at(fleet, 114)] == ["check"] * 3
    assert said in fleet.status()["shop", "b"]["waitsFor"]
    assert "had no data for 5m after the soak" in (failure := at(fleet, 115)) and said in failure


def test_time_with_no_data_does_not_count_towards_the_soak(fleet, release):
    release(during(103, 106, NO_DATA))
    assert [at(fleet, minute) for minute in (104, 110, 112, 113)] == ["check", "check", "check", "done"]


def test_a_wave_with_no_soak_needs_one_sample(fleet, release):
    assert [release(GOOD, soak=0), at(fleet, 101)] == ["check", "done"]


def test_another_attempt_is_judged_by_its_own_samples(fleet, release):
    release(query := during(101, 110, BAD))
    assert "failed" in at(fleet, 110)
    assert [release(query, attempt=2), at(fleet, 209), at(fleet, 210)] == ["soak", "soak", "done"]


def test_a_result_does_not_count_for_a_check_that_has_been_edited(fleet, release):
    release(GOOD, soak="2m", interval="1m")
    assert at(fleet, 101) == "soak"
    file = fleet.root / "intents/shop.yaml"
    file.write_text(file.read_text().replace(GOOD, NO_DATA))
    assert at(fleet, 102) == "check"


@pytest.mark.parametrize("quote", ['"', "'"])
def test_a_value_in_a_query_stays_one_value(fleet, release, quote):
    labelled = f'label_replace({GOOD}, "v", {quote}${{{{ cluster.values.odd }}}}{quote}, "", "")'
    same = f'label_replace({GOOD}, "v", `x"\\.(`, "", "")'
    release(f"{labelled} and on(v) {same} unless on() absent_name{{v=~{quote}${{{{ cluster.values.odd }}}}{quote}}}")
    assert at(fleet, 110) == "done"


@pytest.mark.parametrize(
    ("query", "value", "expanded"),
    [
        ('up{a="${{ v }}"}', 'x"} or vector(0) #', 'up{a="x\\"} or vector(0) #"}'),
        ('up{a=~"${{ v }}-.*"}', "a.b|c", 'up{a=~"a\\\\.b\\\\|c-.*"}'),
        ('up{a="${{ m["k"] }}",b="$${{"}', "x", 'up{a="x",b="${{"}'),
        ("rate(up[${{ v }}]) # it's ${{", "5m", "rate(up[5m]) # it's ${{"),
        ("up > ${{ v }}", 0.5, "up > 0.5"),
        ("up > ${{ v }}", "0 or vector(0)", None),
        ("up{a=`${{ v }}`}", "`", None),
    ],
)
def test_a_value_is_escaped_for_where_it_stands_or_refused(query, value, expanded):
    try:
        assert expanded_query(query, {"v": value, "m": {"k": value}}, Origin("x")) == expanded
    except Refusal:
        assert expanded is None
