import json

import pytest
import yaml

from reconciler.model.spec.settings import HealthRule
from reconciler.sync.health.rules import assess
from tests.support.fleet import crd


def test_health_agrees_with_argo_cds_fixtures(corpus):
    expected = json.loads((corpus / "health/expected.json").read_text())
    found = {name: assess(yaml.safe_load((corpus / "health" / name).read_bytes())).health for name in expected}
    assert found == expected


def widget(**status):
    return {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "one", "generation": 2},
        "status": status,
    }


def having(kind, status, **more):
    return [{"type": kind, "status": status, "message": "why", **more}]


PHASE = {"path": "/status/phase", "healthy": ["Running"], "degraded": ["Failed"]}


@pytest.mark.parametrize(
    ("live", "rule", "health"),
    [
        (widget(), None, "Healthy"),
        (widget(conditions=having("Ready", "True"), observedGeneration=2), None, "Healthy"),
        (widget(conditions=having("Ready", "True"), observedGeneration=1), None, "Progressing"),
        (widget(conditions=having("Ready", "True", observedGeneration=1)), None, "Progressing"),
        (widget(conditions=having("Ready", "False")), None, "Progressing"),
        (widget(conditions=having("Stalled", "True")), None, "Degraded"),
        (widget(conditions="odd", observedGeneration="abc"), None, "Healthy"),
        (widget(), {"condition": "Available"}, "Progressing"),
        (widget(conditions=having("Available", "True")), {"condition": "Available"}, "Healthy"),
        (widget(), PHASE, "Progressing"),
        (widget(phase="Running"), PHASE, "Healthy"),
        (widget(phase="Running", observedGeneration=1), PHASE, "Progressing"),
        (widget(phase="Failed"), PHASE, "Degraded"),
    ],
)
def test_a_custom_resource_is_judged_by_ready_or_by_a_rule(live, rule, health):
    rules = [HealthRule.parse({"group": "example.com", "kind": "Widget", **rule})] if rule else []
    assert assess(live, rules).health == health


def test_the_rules_in_settings_reach_the_status(fleet):
    group = f"{fleet.name}.example.com"
    fleet.document("reconciler.yaml", "Settings", fleet.name, health=[{"group": group, "kind": "Widget", **PHASE}])
    fleet.intent(
        "shop", crd(group, "Widget"), {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "one"}}
    )
    fleet.reconcile()
    assert fleet.status()["shop", "a"]["message"] == f"Widget {fleet.at('one')}: /status/phase is not set"


def test_an_autoscaler_below_its_minimum_is_progressing():
    live = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {},
        "spec": {"minReplicas": 6},
    }
    statuses = [{"currentReplicas": count, "conditions": having("AbleToScale", "True")} for count in (3, 6)]
    assert [assess(live | {"status": status}).health for status in statuses] == ["Progressing", "Healthy"]
