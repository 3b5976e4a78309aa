"""One intent, source or webhook stops no other."""

import shutil
import socket
import threading

import pytest
import yaml

from reconciler.model.decisions import Decision
from reconciler.model.problems import Refusal
from reconciler.model.state import State
from reconciler.state.files import state_edits
from tests.support.drivers import is_recorded
from tests.support.fleet import GitFleet, config_map, deployment
from tests.support.git_server import GitServer
from tests.support.planning import pods, pool
from tests.support.waiting import until


@pytest.mark.parametrize("spec", [{"source": {"manifests": [pods(cpu="1e30")]}}, {"reserve": {"memory": "9e99"}}])
def test_a_quantity_that_kubernetes_cannot_count_is_refused_at_load(files, spec):
    files.intent("huge", config_map("huge"), **spec)
    assert "more than Kubernetes can count" in files.error()["message"]


def test_state_that_has_such_a_quantity_opens_and_is_mended_by_a_revert(fleet):
    fleet.cluster("a", pools=[pool(8, overcommit={"cpu": 1})])
    fleet.intent("web", pods())
    fleet.reconcile()
    decision = fleet.state("decisions/web.yaml")
    decision["targets"][0]["demand"]["main"]["cpu"] = str(10**30)
    fleet.edit_state("decisions/web.yaml", yaml.safe_dump(decision))
    fleet.status()
    fleet.run()
    assert fleet.state("decisions/web.yaml")["targets"][0]["demand"]["main"]["cpu"] == "1"


def test_state_that_would_not_read_back_is_never_written():
    with pytest.raises(Refusal, match="would not read back"):
        state_edits(State(), State(decisions={"web": Decision(intent="web", file="").replace(removed=None)}))


@pytest.mark.parametrize(
    "function",
    [
        "documents.load.validate",
        "render.intent.rules_of",
        "render.intent.to_manifests",
        "placement.engine.attempt",
        "placement.results.balances",
        "plan.decide.revise",
    ],
)
def test_an_exception_that_nobody_expected_holds_only_its_intent(files, monkeypatch, function):
    module, _, name = f"reconciler.{function}".rpartition(".")
    real = getattr(__import__(module, fromlist=[name]), name)

    def faulty(*arguments, **named):
        shown = [getattr(each, "name", None) or getattr(each, "intent", each) for each in arguments]
        if "cursed" in repr(shown):
            raise OverflowError("hunter2")
        return real(*arguments, **named)

    monkeypatch.setattr(f"{module}.{name}", faulty)
    for intent in ("cursed", "web"):
        files.intent(intent, config_map(intent))
    run = files.validate(ok=False)
    assert [(error["code"], error["intent"]) for error in run.errors] == [("internal", "cursed")]
    assert run.placed("web") == ["a"] and "hunter2" not in run.stdout


def test_a_webhook_that_hangs_for_one_namespace_fails_only_the_targets_there(fleet, clusters):
    slow = f"{fleet.name}-slow"
    clusters.a.namespace(slow)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hook = {
            "name": "slow.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}"},
            "rules": [
                {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": slow}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        kind, path = "ValidatingWebhookConfiguration", clusters.a.path("ConfigMap", f"{slow}/") + "?dryRun=All"
        clusters.a.create({"kind": kind, "metadata": {"name": fleet.name}, "webhooks": [hook]})
        try:
            threading.Thread(target=until, daemon=True, args=[lambda: probe(clusters.a, path)]).start()
            silent.settimeout(60)
            with silent.accept()[0]:  # The server has begun to call it.
                fleet.intent("stuck", *(config_map(f"map-{n}") for n in range(40)), namespace=slow)
                fleet.intent("web", config_map("web"))
                run = fleet.reconcile("--timeout=3s", ok=False)
        finally:
            clusters.a.delete(kind, fleet.name)
    assert (run.changes, {error["intent"] for error in run.errors}) == (["create a ConfigMap/web"], {"stuck"})
    assert fleet.state("status/a.yaml")["reachable"]


def probe(kube, path):
    return kube.send("POST", path, '{"metadata": {"name": "probe"}}', {"Content-Type": "application/json"})[0] != 201


@pytest.fixture
def vendor(tmp_path, name):
    with GitServer(tmp_path) as server:
        vendor = GitFleet(tmp_path / "vendor", f"{name}-vendor", server)
        vendor.write("one.yaml", config_map("one"))
        vendor.push()
        yield vendor


def test_a_silent_host_is_waited_for_once_and_then_delays_no_commit(fleet, clusters, driver, vendor):
    asked, answering = [], threading.Event()

    def stay_silent():
        vendor.server.before[path] = stay_silent
        asked.append(path)
        answering.wait(120)

    vendor.git("push", "--quiet", str(vendor.origin), "HEAD:refs/tags/v1", "HEAD:refs/tags/v2")
    vendor.server.before[path := f"/{vendor.name}.git/info/refs?service=git-upload-pack"] = stay_silent
    for number in (1, 2):
        source = {"path": "one.yaml", "git": {"url": vendor.url, "ref": f"v{number}"}}
        fleet.intent(f"theirs-{number}", source=source, namespace=f"{fleet.name}-{number}")
    assert (fleet.reconcile("--timeout=2s", ok=False).codes, len(asked)) == (["git-unreachable"], 1)

    fleet.intent("web", config_map("web"))
    fleet.push()
    driver.flags = ["--timeout=1h"]
    driver.begin(is_awaited=False)
    until(lambda: clusters.a.get("ConfigMap", fleet.at("web")))
    answering.set()
    until(lambda: clusters.a.get("ConfigMap", f"{fleet.name}-2/one"))


def test_a_tag_that_is_pushed_after_its_intent_is_found(fleet, clusters, driver, vendor):
    fleet.intent("theirs", source={"path": "one.yaml", "git": {"url": vendor.url, "ref": "v1"}})
    fleet.push()
    driver.run()
    vendor.git("push", "--quiet", str(vendor.origin), "HEAD:refs/tags/v1")
    driver.run()
    assert clusters.a.names("ConfigMap", fleet.name) == ["one"]


def test_the_cache_may_be_deleted_at_any_time(fleet, clusters, driver, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("one", "two"):
        fleet.intent(name, deployment(name))
        fleet.push()
        driver.run()
        shutil.rmtree(tmp_path / "cache")
    assert is_recorded(fleet) and clusters.a.names("Deployment", fleet.name) == ["one", "two"]
