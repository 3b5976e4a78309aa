"""Many new objects in a namespace that exists: few requests, with nothing taken over and no target half made."""

from collections import Counter

import pytest

from tests.support.fleet import claim, config_map, deployment, job, service

pytestmark = pytest.mark.clusters_on_demand

APPS = [f"app-{number}" for number in range(12)]


@pytest.fixture
def many(fleet, clusters):
    clusters.a.namespace(fleet.name)
    for name in APPS:
        fleet.intent(name, config_map(name), service(name), deployment(name))
    return fleet


def about(requests, text):
    return Counter(f"{verb}{' dry' * ('dryRun' in uri)}" for _, verb, uri in requests if text in uri)


def test_each_object_costs_one_request(many, clusters):
    with clusters.audit() as requests:
        assert len(many.reconcile().changes) == 36
    assert about(requests, "/app-") == {"patch": 36}


def test_an_object_of_somebody_elses_stops_its_target_before_anything_is_made(many, clusters):
    clusters.a.create(service("app-3", 81), many.name)
    with clusters.audit() as requests:
        run = many.reconcile(ok=False)
    assert [(error["code"], error["intent"]) for error in run.errors] == [("not-ours", "app-3")]
    assert len(run.changes) == 33 and not about(requests.writes, "/app-3")


@pytest.mark.parametrize(
    "objects",
    [
        (service("app-3"), deployment("app-3", imagePullPolicy="Sometimes")),
        (service("app-3", 70000), deployment("app-3")),
    ],
)
def test_a_target_that_the_server_refuses_is_taken_back_and_then_only_dry_run(many, clusters, objects):
    many.intent("app-3", config_map("app-3"), *objects)
    run = many.reconcile(ok=False)
    assert [(error["code"], error["intent"]) for error in run.errors] == [("apply-refused", "app-3")]
    assert len(run.changes) == 33
    assert not any("app-3" in clusters.a.names(kind, many.name) for kind in ("ConfigMap", "Service", "Deployment"))
    many.assert_idle(clusters, ok=False)


@pytest.mark.parametrize("other", [claim("app-3"), job("app-3"), deployment("app-3-too")])
def test_what_may_act_at_once_is_never_made_to_be_taken_back(many, clusters, other):
    many.intent("app-3", config_map("app-3"), other, deployment("app-3", imagePullPolicy="Sometimes"))
    with clusters.audit() as requests:
        many.reconcile(ok=False)
    assert about(requests, "/app-3")["patch dry"] == 3 and not about(requests.writes, "/app-3")
