"""`status`, `explain`, the page, the state branch's README and the metrics say the same."""

import json
import re
from collections import Counter

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import STATE, config_map, deployment
from tests.support.git_server import Handler, Serving, git
from tests.support.planning import pods, pool
from tests.support.waiting import until


def page_data(text):
    return json.loads(re.search('type="application/json">(.*?)</script>', text)[1])


def readme(fleet):
    return git(fleet.origin, "show", f"{STATE}:README.md").replace("\\", "")


@pytest.mark.parametrize("driver", ["controller"], indirect=True)
def test_the_views_have_the_same_figures_after_prices_and_replicas_change(fleet, driver, clusters):
    driver.flags = ["--status-interval=0s"]
    for price, replicas in ((0.5, 6), (0.01, 2)):
        for name in "ab":
            fleet.cluster(name, pools=[pool(16, price={"cpu": price})])
        placement = {"count": 1, "clusters": ["a", "b"], "prefer": [{"minimize": "cost"}]}
        fleet.intent("web", pods(), replicas=replicas, placement=placement)
        fleet.intent("side", pods("side", cpu="500m"), on="ab")
        fleet.intent("config", config_map("one"))
        fleet.push()
        driver.run()
    fleet.cluster("a", pools=[pool(16, price={"cpu": 99})])  # Nothing has accepted this.
    process, status = driver.processes[0], fleet.run("status", repo=fleet.root).json
    pages = [page_data(process.ask("/")[1]), page_data(fleet.run("status", format="html", repo=fleet.root).stdout)]

    assert {status["monthlyCost"], process.metric("monthly_cost"), *(page["cost"] for page in pages)} == {21.9}
    assert {
        sum(target["monthlyCost"] for target in status["targets"] if target["intent"] == "web"),
        fleet.run("explain", "web").json["monthlyCost"],
        process.metric("intent_monthly_cost", intent="web"),
        *(intent["cost"] for page in pages for intent in page["intents"] if intent["name"] == "web"),
    } == {14.6}
    assert "a month" not in str([target["reason"] for intent in pages[0]["intents"] for target in intent["targets"]])
    tally = Counter(target["summary"] for target in status["targets"])
    assert tally == pages[0]["tally"] == pages[1]["tally"] == {"Progressing": 3, "Healthy": 1}
    assert [process.metric("targets_by_state", state=word) for word in tally] == list(tally.values())
    for text in (readme(fleet), fleet.run("status", format="text").stdout):
        assert "Targets: 3 Progressing, 1 Healthy." in text and "web:1" in text


def test_a_refused_commit_is_in_every_view_until_it_is_mended(fleet, driver):
    fleet.intent("web", config_map("one"))
    accepted = fleet.push()
    driver.run()
    driver.stop()
    fleet.run("status", "--check")
    fleet.write("clusters/b.yaml", "spec: [")
    fleet.git("config", "user.name", "Culprit")
    culprit = fleet.commit()
    fleet.git("config", "user.name", "Bystander")
    fleet.write("README.md", "Hello")
    refused = fleet.push()
    assert fleet.run("status", "--check", ok=False).codes == ["source-ahead"]
    driver.run()
    status = fleet.run("status")
    assert (status.codes, status.json["commit"], status.json["refused"]["commit"]) == (
        ["commit-refused", "syntax"],
        accepted,
        refused,
    )
    assert not fleet.run("status", "--check", ok=False).json["healthy"]
    fleet.git("checkout", "--quiet", accepted, "clusters")
    views = [fleet.run(*each, format="text", repo=fleet.root).stdout for each in (["status"], ["explain", "web"])]
    for text in (*views, readme(fleet)):
        assert all(
            words in text for words in (f"{culprit[:7]} by Culprit", "clusters/b.yaml:", f"ahead, at {refused[:7]}")
        )
    if driver.is_continuous:
        assert [driver.processes[0].metric(name) for name in ("commit_refused", "healthy")] == [1, 0]
    refs = fleet.refs()
    driver.run()
    assert fleet.refs() == refs
    fleet.push()
    driver.run()
    assert fleet.run("status", "--check").problems == [] and "problems.yaml" not in fleet.state_files()


def test_a_broken_commit_that_is_not_the_sources_tip_is_not_recorded(fleet):
    fleet.intent("web", config_map("one"))
    fleet.reconcile()
    fleet.write("clusters/b.yaml", "spec: [")
    fleet.commit()
    fleet.run(repo=fleet.root, ok=False)
    fleet.git("push", "--quiet", str(fleet.origin), "HEAD:refs/heads/other")
    fleet.run("--ref=other", ok=False)
    assert fleet.run("status", "--check").json["refused"] is None


def test_all_of_an_intents_errors_are_shown(fleet):
    fleet.intent("held", config_map("one"), first=1, second=2)
    fleet.intent("refused", deployment("one", bogus=1), deployment("two", bogus=1))
    fleet.reconcile(ok=False)
    for text in (fleet.run("status", format="text").stdout, readme(fleet)):
        assert all(word in text for word in ("first", "second", fleet.at("one"), fleet.at("two")))


def test_explain_tells_of_a_wait_for_a_dependency(fleet):
    fleet.intent("db", deployment("db"))
    fleet.intent("web", config_map("one"), dependsOn=["db"])
    fleet.reconcile()
    assert "On a it waits for db to be healthy." in fleet.run("explain", "web", format="text").stdout


@pytest.mark.usefixtures("tools")
def test_status_has_the_chart_and_the_images_that_run(fleet):
    fleet.intent("web", source=fleet.chart([deployment("web", image="shop/web:1.4")], version="2.3.0"))
    fleet.reconcile()
    assert [fleet.status()["web", "a"][key] for key in ("chart", "images")] == ["app 2.3.0", ["shop/web:1.4"]]


@pytest.mark.parametrize("driver", ["controller"], indirect=True)
def test_the_prune_guard_advises_a_flag_only_where_there_is_one(fleet, driver):
    fleet.document("reconciler.yaml", "Settings", fleet.name, prune={"maxTargets": 0})
    fleet.intent("web", config_map("one"))
    fleet.reconcile()
    fleet.remove("intents/web.yaml")
    assert "--allow-prune p" in fleet.reconcile(ok=False).errors[0]["message"]
    driver.run()
    for text in (driver.processes[0].ask("/")[1], fleet.run("status", format="text").stdout):
        assert "prune.approve: p" in text and "--allow-prune" not in text


@pytest.mark.parametrize("driver", ["controller"], indirect=True)
def test_an_unreachable_cluster_is_told_of_and_its_last_answer_recorded(fleet, driver, clusters, monkeypatch):
    heard, is_down = [], []

    class Chat(Handler):
        def serve(self):
            heard.append(json.loads(self.body())["text"])
            self.answer(200)

    fleet.intent("web", config_map("one"))
    fleet.push()
    with Serving(Chat) as chat, Interceptor(clusters.a, lambda *_: is_down and (503, b"")) as proxy:
        monkeypatch.setenv("RECONCILER_NOTIFY_URL", chat.url)
        fleet.kubeconfig = clusters.kubeconfig_with(fleet.root.with_suffix(".proxy"), servers={"a": proxy.url})
        driver.run()
        is_down.append(True)
        proxy.end_watches()
        cluster = until(lambda: next((c for c in fleet.run("status").json["clusters"] if not c["reachable"]), None))
        assert cluster["answered"] <= cluster["since"]
        is_down.clear()
        until(lambda: driver.processes[0].ask("/healthz") and len(heard) == 2)
    assert heard[0].startswith("a is unreachable") and heard[1] == "a answers again"


@pytest.mark.usefixtures("tools")
def test_a_bump_of_a_large_chart_says_each_change_once_and_leads_with_what_restarts(repo):
    def write(version):
        labels = {"helm.sh/chart": "app-{{ .Chart.Version }}"}
        objects = [config_map(f"config-{n}") for n in range(120)] + [deployment(f"web-{n}") for n in range(6)]
        for number, body in enumerate(objects):
            body["metadata"]["labels"] = labels
            if template := body.get("spec", {}).get("template"):
                template["metadata"]["labels"] |= labels
                template["metadata"]["annotations"] = {
                    "checksum/config": f"{{{{ print {number} .Chart.Version | sha256sum }}}}"
                }
        repo.intent("app", source=repo.chart(objects, version=version), on="ab")

    write("1.0.0")
    repo.push()
    write("1.0.1")
    flags = ("--dry-run", "--offline", "--base=HEAD")
    text = repo.run(*flags, repo=repo.root, format="text").stdout.partition("\n\n")[2]
    assert len(text.splitlines()) < 30 and text.startswith("Pods that restart")
    assert "~ 126 objects: 120 ConfigMap, 6 Deployment" in text and text.count("new checksums") == 1
    assert len(repo.run(*flags, repo=repo.root).json["changes"]) == 252
