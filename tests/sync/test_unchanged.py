"""The fast test never passes an object that the server would change."""

import json
from random import Random

import pytest

from reconciler.sync.diff.fields import content
from reconciler.sync.diff.server_side import is_in_sync
from reconciler.sync.ownership import Ownership
from tests.support.fleet import config_map, crd, deployment, service

pytestmark = pytest.mark.clusters_on_demand

APPLY = "application/apply-patch+yaml"


def objects(group):
    env = [
        {"name": "A", "value": "1"},
        {"name": "B", "value": "$(A)"},
        {"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    web = deployment(
        "web",
        2,
        env=env,
        args=["a", "b"],
        command=[],
        ports=[{"containerPort": 80}],
        resources={"limits": {"cpu": 0.5}},
    )
    web["spec"]["template"]["spec"] |= {
        "nodeSelector": {"a": "b"},
        "volumes": [{"name": "v", "emptyDir": {}}],
        "tolerations": [{"key": "k"}],
    }
    web["metadata"]["finalizers"] = ["example.com/a", "example.com/b"]
    spec = {"map": {"a": {"b": 1}, "c": 2}, "list": [1, {"a": 2}], "empty": {}, "none": []}
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "one"}, "spec": spec}
    return [web, service("web", 80, 81), config_map("one", a="1", b="2"), widget]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key not in ("managedFields", "status", "uid", "resourceVersion", "apiVersion", "kind"):
            yield value, key
            yield from places(item)


def edit(random, live):
    holder, key = random.choice(list(places(live)))
    value = holder[key]
    if random.random() < 0.3:
        del holder[key]
    elif isinstance(value, dict):
        value["extra"] = "1"
    elif isinstance(value, list):
        value[:] = random.choice([value[::-1], [*value, "extra"], [*value, {"name": "extra", "value": "1"}]])
    else:
        holder[key] = value + 1 if type(value) is int else f"{value}1"


def test_random_live_edits_never_slip_past_the_fast_test(fleet, clusters):
    kube, marks, random = clusters.a, Ownership(fleet.name), Random(4)
    fleet.intent("operator", crd(f"{fleet.name}.example.com", "Widget"), config_map("other"))
    fleet.reconcile()
    verdicts = []
    for body in objects(f"{fleet.name}.example.com"):
        desired, name = marks.stamp(body, "shop"), fleet.at(body["metadata"]["name"])
        is_custom = body["kind"] == "Widget"
        path = (
            f"/apis/{body['apiVersion']}/namespaces/{fleet.name}/widgets/one"
            if is_custom
            else kube.path(body["kind"], name)
        )
        apply = f"{path}?fieldManager={marks.manager}&force=true"
        for _ in range(120):
            live = kube.call("PATCH", apply, desired, APPLY)
            edit(random, live)
            headers = {
                "Content-Type": "application/json",
                "User-Agent": random.choice(["kubectl-edit", "a-controller"]),
            }
            if kube.send("PUT", path, json.dumps(live), headers)[0] != 200:
                continue
            live = kube.call("GET", path)
            status, judged = kube.send("PATCH", f"{apply}&dryRun=All", json.dumps(desired), {"Content-Type": APPLY})
            would_change = status != 200 or content(json.loads(judged)) != content(live)
            verdicts.append((is_in_sync(desired, (), live, marks), would_change))
            assert verdicts[-1] != (True, True), live
            if status != 200:
                kube.patch(body["kind"], name, {"metadata": {"finalizers": None}})
                kube.call("DELETE", path)
    assert verdicts.count((False, True)) > 100
    assert verdicts.count((True, False)) > 20
