"""What wakes a controller, and what it survives."""

import hmac
import json
import queue
import socket
import subprocess
import sys
import threading

from tests.support.clusters import Interceptor
from tests.support.controller import SECRET
from tests.support.fleet import STATE, config_map, deployment
from tests.support.git_server import Handler, Serving, git
from tests.support.waiting import until


def value(kube, fleet, name="web"):
    return ((kube.get("ConfigMap", fleet.at(name)) or {}).get("data") or {}).get("key")


def edit(kube, fleet, name="web"):
    kube.patch("ConfigMap", fleet.at(name), {"data": {"key": "by hand"}}, by="kubectl-edit")


def test_it_applies_a_push_repairs_drift_stays_quiet_and_records_all_at_its_end(fleet, clusters, start):
    fleet.intent("web", config_map("web"), config_map("old"), on="ab")
    controller = start()
    until(lambda: controller.metric("targets", health="Healthy") == 2)
    assert controller.ask("/readyz")[0] == controller.ask("/healthz")[0] == 200

    fleet.intent("web", config_map("web", key="new"), on="ab")
    commit = fleet.push()
    assert controller.webhook() == 202
    for name in "ab":
        controller.logs("delete ConfigMap", cluster=name)
    assert value(clusters.b, fleet) == "new" and fleet.state("fleet.yaml")["commit"] == commit

    refs = fleet.refs()
    with clusters.audit() as requests:
        edit(clusters.a, fleet)
        until(lambda: value(clusters.a, fleet) == "new")
        clusters.a.delete("ConfigMap", fleet.at("web"))
        until(lambda: value(clusters.a, fleet) == "new")
    assert {cluster for cluster, _, _ in requests.writes} == {"a"} and "list" not in {verb for _, verb, _ in requests}
    assert fleet.refs() == refs, "status is committed once a minute"

    until(lambda: controller.metric("changes_total", cluster="a", action="create") == 4)
    controller.process.terminate()
    assert controller.process.wait() == 0
    assert fleet.status()["web", "a"]["appliedRevision"] == 2
    fleet.assert_idle(clusters)


def test_what_a_sync_wrote_before_it_was_cut_off_is_logged(fleet, clusters, start, tmp_path):
    reached, over = threading.Event(), threading.Event()

    def stall(method, path):
        if method == "PATCH" and "/deployments/" in path and "dryRun" not in path:
            reached.set()
            over.wait(60)
            return 503, b"{}", {}
        return None

    fleet.intent("web", config_map("web"), deployment("web"))
    with Interceptor(clusters.a, stall) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        controller = start()
        assert reached.wait(60)
        controller.process.terminate()
        status = controller.process.wait()
        over.set()
    assert status == 0 and controller.logs(f"create ConfigMap {fleet.at('web')}")


def test_only_signed_webhooks_of_a_sane_size_are_taken_and_their_port_shows_nothing(fleet, start):
    controller = start()
    signature = hmac.new(SECRET, b"{}", "sha256").hexdigest()
    assert controller.webhook(headers={"X-Gitea-Signature": signature}) == 202
    assert controller.webhook(headers={"X-Gitlab-Token": SECRET.decode()}) == 202
    assert controller.webhook(headers={"X-Hub-Signature": f"sha256={signature}"}) == 202
    weak = {"X-Hub-Signature": "sha1=" + hmac.new(SECRET, b"{}", "sha1").hexdigest()}
    for headers in ({}, {"X-Gitlab-Token": "é"}, {"X-Hub-Signature-256": signature}, weak):
        assert controller.webhook(headers=headers) == 401
    assert controller.webhook(b"{ }", {"X-Gitea-Signature": signature}) == 401
    assert controller.webhook(headers={"Content-Length": str(2**30)}) == 413
    port = controller.logs("serving webhooks")["url"]
    assert [controller.ask(path, url=port)[0] for path in ("/", "/metrics")] == [405, 405]
    assert controller.metric("triggers_total", cause="webhook") == 3

    assert controller.ask("/loglevel", "PUT", "loud")[0] == 400
    assert controller.ask("/loglevel", "PUT", "debug") == controller.ask("/loglevel") == (200, "debug\n")
    controller.webhook()
    controller.logs("woken by webhook", level="debug")


def test_the_log_says_why_webhooks_are_refused_once_for_each_cause(fleet, start, tmp_path):
    controller, file = start(), tmp_path / "webhook-secret"
    for spoil in (lambda: file.write_text("another"), lambda: file.write_text("\n"), file.unlink):
        spoil()
        assert [controller.webhook() for _ in range(3)] == [401] * 3
    url = controller.logs("serving webhooks")["url"]
    assert controller.ask("/", "POST", iter([bytes(5 * 2**20 + 1)]), url=url)[0] == 413
    controller.logs("over 5 MiB")
    told = [entry["message"] for entry in controller.log if "webhook was refused" in entry["message"]]
    causes = ("signature is missing or wrong", "is empty", "cannot be read", "over 5 MiB")
    assert all(cause in message for cause, message in zip(causes, told, strict=True))


def test_it_does_not_start_without_a_repository_or_on_a_port_in_use(repo, tmp_path):
    def refusal(*arguments):
        command = [sys.executable, "-m", "reconciler", "controller", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert done.returncode == 1
        return done.stderr

    assert "--repo or RECONCILER_REPO" in refusal("--listen=127.0.0.1:0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        said = refusal(f"--repo={repo.url}", f"--listen={address}")
    assert f"{address} cannot be listened on for the page (Address already in use)" in said


def test_a_commit_in_a_local_repository_wakes_it(fleet, clusters, start):
    fleet.git("remote", "remove", "origin")
    fleet.intent("web", config_map("web"))
    fleet.commit()
    start(f"--repo={fleet.root}").logs("create ConfigMap")
    fleet.intent("web", config_map("web", key="new"))
    fleet.commit()
    until(lambda: value(clusters.a, fleet) == "new")


class Chat(Handler):
    def serve(self):
        self.server.posts.put(json.loads(self.body())["text"])
        self.answer(200)


def test_health_and_timers_carry_a_rollout_and_a_rollback_is_told_of(fleet, clusters, start):
    clusters.a.namespace(fleet.name)
    rollout = {"waves": [{"clusters": ["a"], "soak": "1s"}], "onFailure": "rollback", "timeout": "1h"}
    fleet.intent("web", deployment("web"), on="ab", rollout=rollout)
    with Serving(Chat) as chat:
        chat.posts = queue.Queue()
        controller = start(f"--lease={fleet.name}/lease", env={"RECONCILER_NOTIFY_URL": chat.url})
        for kube in (clusters.a, clusters.b):
            controller.logs("create Deployment", cluster=kube.name)
            kube.mark_ready(fleet.at("web"))
        until(lambda: "lastGood" in fleet.state("decisions/web.yaml"))
        fleet.intent("web", deployment("web", image="web:2"), on="ab", rollout=rollout | {"timeout": "1s"})
        fleet.intent("bad", config_map("bad"), **{"<!channel>": 1})
        fleet.push()
        controller.webhook()
        told = ""
        while "web: rolled back on a" not in told:
            told += chat.posts.get(timeout=60)
    assert "&lt;!channel&gt;" in told and "<" not in told
    until(lambda: any(event["reason"] == "RolledBack" for event in clusters.a.list("Event", fleet.name)))
    assert "web: applied on a, revision 1" in [event["message"] for event in clusters.a.list("Event", fleet.name)]
    assert controller.metric("intent_condition", intent="web", condition="failed") == 1
    assert "was rolled back to 1" in controller.ask("/")[1]
    assert clusters.b.get("Deployment", fleet.at("web"))["metadata"]["generation"] == 1


def test_it_repairs_while_git_is_down_or_a_commit_is_refused_and_then_catches_up(fleet, clusters, start):
    fleet.intent("web", config_map("web"))
    fleet.reconcile()
    fleet.write("clusters/broken.yaml", "kind: [")
    controller = start()
    controller.logs("clusters/broken.yaml", code="syntax")
    edit(clusters.a, fleet)
    until(lambda: value(clusters.a, fleet) == "value")

    away = fleet.origin.rename(fleet.origin.with_suffix(".away"))
    controller.webhook()
    controller.logs("git failed", code="git-unreachable")
    edit(clusters.a, fleet)
    until(lambda: value(clusters.a, fleet) == "value")
    assert (controller.metric("git_up"), controller.ask("/readyz")[0]) == (0, 200)

    fleet.remove("clusters/broken.yaml")
    fleet.intent("web", config_map("web", key="new"))
    git(fleet.root, "push", "--quiet", str(away), f"{fleet.commit()}:main")
    assert not [entry for entry in controller.log if "cleared" in entry["message"]]
    away.rename(fleet.origin)
    until(lambda: value(clusters.a, fleet) == "new")
    for text in ("cleared: git-unreachable", "cleared: syntax", f"at commit {fleet.git('rev-parse', 'HEAD')[:7]}"):
        controller.logs(text, level="info")


def test_a_lost_state_branch_is_made_again(fleet, clusters, start):
    fleet.intent("web", config_map("web"))
    controller = start()
    controller.logs("create ConfigMap")
    git(fleet.origin, "branch", "--delete", "--force", STATE)
    controller.webhook()
    controller.logs("was rebuilt", code="state-recovered")
    assert fleet.state("decisions/web.yaml")["targets"][0]["cluster"] == "a"


def test_a_hung_cluster_delays_no_other_and_a_restarted_server_is_watched_again(fleet, clusters, start, tmp_path):
    fleet.intent("web", config_map("web"), on="c")
    fleet.reconcile()
    fleet.intent("web", config_map("web"), on="bc")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hung = {"b": f"https://127.0.0.1:{silent.getsockname()[1]}"}
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers=hung)
        controller = start("--timeout=1h")
        until(lambda: controller.metric("sync_seconds_count") >= 2)
        clusters.sandbox.stop_server("c")
        try:
            controller.logs("connection", code="unreachable", cluster="c")
            until(lambda: controller.metric("targets", cluster="c", health="Unknown"))
        finally:
            clusters.sandbox.start_server("c")
        for _ in range(2):
            edit(clusters.c, fleet)
            until(lambda: value(clusters.c, fleet) == "value")
