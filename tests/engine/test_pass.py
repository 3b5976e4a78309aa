"""The main job, on real API servers and a real git server."""

from datetime import UTC, datetime, timedelta
from unittest.mock import ANY

from reconciler.engine.reconcile import reconcile
from reconciler.engine.request import Request
from reconciler.git.repository import Address
from tests.support.fleet import START, cli, config_map, deployment
from tests.support.git_server import git


def test_create_update_repair_and_prune_each_do_what_their_dry_run_listed(fleet, clusters):
    fleet.intent("shop", config_map("one", colour="red"), config_map("two"), deployment("web"), on="abc")
    assert fleet.previewed().changes == sorted(
        f"create {cluster} {name}" for cluster in "abc" for name in ("ConfigMap/one", "ConfigMap/two", "Deployment/web")
    )
    assert [kube.names("ConfigMap", fleet.name) for kube in clusters.all] == [["one", "two"]] * 3

    fleet.intent("shop", config_map("one", colour="blue"), config_map("two"), deployment("web"), on="abc")
    updated = fleet.previewed()
    assert updated.changes == [f"update {cluster} ConfigMap/one" for cluster in "abc"]
    assert updated.json["changes"][0]["fields"] == [{"path": "data.colour", "before": "red", "after": "blue"}]

    clusters.a.patch("Deployment", fleet.at("web"), {"spec": {"replicas": 9}})
    clusters.b.delete("ConfigMap", fleet.at("two"))
    assert fleet.previewed().changes == ["create b ConfigMap/two", "update a Deployment/web"]
    assert clusters.a.get("Deployment", fleet.at("web"))["spec"]["replicas"] == 1

    for kube in clusters.all:  # Or c would wait for the others to be healthy.
        kube.mark_ready(fleet.at("web"))
    fleet.run()
    fleet.intent("shop", config_map("one", colour="blue"), on="ab")
    assert fleet.previewed().changes == sorted(
        [f"delete {cluster} {name}" for cluster in "abc" for name in ("ConfigMap/two", "Deployment/web")]
        + ["delete c ConfigMap/one"]
    )
    assert [kube.names("ConfigMap", fleet.name) for kube in clusters.all] == [["one"], ["one"], []]
    assert list(fleet.status()) == [("shop", "a"), ("shop", "b")]

    fleet.remove("intents/shop.yaml")
    assert fleet.previewed().changes == ["delete a ConfigMap/one", "delete b ConfigMap/one"]
    assert "decisions/shop.yaml" not in fleet.state_files()
    assert fleet.history("shop")[-2:] == ["Retiring", "Removed"]
    fleet.assert_idle(clusters)


def test_a_dry_run_writes_nothing_anywhere(fleet, clusters):
    fleet.intent("shop", config_map("one"), config_map("two"), on="ab")
    fleet.reconcile()
    fleet.intent("shop", config_map("one", key="new"), config_map("three"), on="abc")

    def everything():
        return fleet.refs(), {path: path.stat().st_mtime_ns for path in fleet.root.rglob("*")}

    before = everything()
    with clusters.audit() as requests:
        run = fleet.run("--dry-run", repo=fleet.root)
    assert len(run.changes) == 8
    assert requests.dry_runs
    assert (requests.writes, everything()) == ([], before)


def test_a_second_pass_lists_each_kind_once_and_writes_nothing(fleet, clusters):
    values = {"image": "web:1", "host": "shop.example.com", "env": {"A": 1}, "files": {"a.txt": "a"}, "runAsUser": 5}
    for number in range(3):
        fleet.intent(f"web{number}", source={"template": "web-service"}, values=values, flavor="small", on="abc")
    fleet.reconcile()
    requests = fleet.assert_idle(clusters)
    assert requests.dry_runs == []
    lists = [
        uri.partition("?")[0].rpartition("/")[2] for cluster, verb, uri in requests if (cluster, verb) == ("a", "list")
    ]
    assert sorted(lists) == [
        *("configmaps", "deployments", "ingresses", "namespaces", "nodes", "poddisruptionbudgets"),
        *("serviceaccounts", "services"),
    ]
    assert [uri for cluster, _, uri in requests if cluster == "a" and "/namespaces/" in uri] == [
        f"/api/v1/namespaces/reconciler-system/configmaps/reconciler-{fleet.name}"
    ]


def test_time_alone_makes_no_commit(fleet):
    fleet.intent("shop", config_map("one"), deployment("web"))
    fleet.intent("healthy", config_map("two"))
    fleet.reconcile()
    refs, later = fleet.refs(), datetime.now(UTC) + timedelta(days=400)
    assert reconcile(Request(Address(fleet.url), str(fleet.kubeconfig), clock=lambda: later)).ok
    assert fleet.refs() == refs


def test_a_readme_edit_is_accepted_with_no_revision_and_no_api_write(fleet, clusters):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    decision, epoch = fleet.state("decisions/shop.yaml"), fleet.state("fleet.yaml")["epoch"]
    fleet.write("README.md", "Hello")
    commit = fleet.push()
    with clusters.audit() as requests:
        fleet.run()
    assert requests.writes == []
    assert fleet.state("decisions/shop.yaml") == decision
    assert (fleet.state("fleet.yaml")["commit"], fleet.state("fleet.yaml")["epoch"]) == (commit, epoch)


def test_the_result_comes_back_on_the_state_branch_alone(fleet):
    fleet.intent("shop", deployment("web"), flavor="small", replicas=3, on="ab")
    commit = fleet.push()
    run = fleet.run()
    assert git(fleet.origin, "rev-parse", "main") == commit == run.json["commit"]
    assert fleet.state_files() == [
        *("README.md", "decisions/shop.yaml", "facts/a.yaml", "facts/b.yaml", "facts/c.yaml"),
        *("fleet.yaml", "history/shop.yaml"),
        *("status/a.yaml", "status/b.yaml", "status/c.yaml"),
    ]
    assert fleet.state("fleet.yaml") == {
        "lineage": ANY,
        "format": 2,
        "name": fleet.name,
        "source": {"ref": "refs/heads/main", "path": "."},
        "commit": commit,
        "epoch": 1,
        "epochId": ANY,
    }
    assert run.decision("shop")["targets"][0] == {"cluster": "a", "pool": None, "flavor": "small", "replicas": 3}
    status = fleet.status()["shop", "a"]
    assert (status["sync"], status["health"], status["revision"]) == ("Applied", "Progressing", 1)
    assert status["objects"] == [{"group": "apps", "kind": "Deployment", "namespace": fleet.name, "name": "web"}]
    placed, applied = fleet.run("history", "shop").json["actions"]
    assert (placed["state"], applied["state"]) == ("Placed", "Applied")
    assert (applied["commit"], applied["author"], applied["clusters"]) == (commit, "Test", ["a", "b"])


def test_filters_narrow_what_is_applied_and_not_what_is_decided(fleet, clusters):
    fleet.intent("one", config_map("one"), on="ab")
    fleet.intent("two", config_map("two"), on="ab")
    assert fleet.previewed("--intent", "one", "--cluster", "b").changes == ["create b ConfigMap/one"]
    assert {key: target["sync"] for key, target in fleet.status().items()} == {
        ("one", "a"): "Pending",
        ("one", "b"): "Applied",
        ("two", "a"): "Pending",
        ("two", "b"): "Pending",
    }
    fleet.run()
    fleet.remove("intents/two.yaml")
    assert fleet.reconcile("--intent", "one").changes == []
    assert clusters.a.names("ConfigMap", fleet.name) == ["one", "two"]
    assert fleet.run().changes == ["delete a ConfigMap/two", "delete b ConfigMap/two"]


def test_a_misspelt_filter_is_refused(fleet):
    fleet.intent("shop", config_map("one"))
    assert 'Did you mean "shop"?' in fleet.reconcile("--intent", "shpo", ok=False).errors[0]["message"]


def test_a_target_moves_only_when_its_replacement_is_healthy(fleet, clusters):
    fleet.intent("shop", deployment("web"), on="a")
    fleet.reconcile()
    fleet.intent("shop", deployment("web"), on="b")
    gates = {c["action"]: c["waitsFor"] for c in fleet.reconcile("--dry-run").json["changes"]}
    assert gates == {"create": None, "delete": "shop to be healthy on b"}
    assert fleet.run().changes == ["create b Deployment/web"]
    fleet.assert_idle(clusters)

    clusters.a.patch("Deployment", fleet.at("web"), {"spec": {"replicas": 0}})
    assert fleet.run().changes == ["update a Deployment/web"]

    clusters.b.mark_ready(fleet.at("web"))
    assert fleet.run().changes == ["delete a Deployment/web"]
    assert list(fleet.status()) == [("shop", "b")]
    fleet.assert_idle(clusters)


def test_a_drained_share_goes_only_when_the_clusters_that_take_it_over_are_healthy(fleet, clusters):
    fleet.intent("shop", deployment("web"), replicas=4, placement={"clusters": ["a", "b"], "divide": {}})
    fleet.reconcile()
    for kube in (clusters.a, clusters.b):
        kube.mark_ready(fleet.at("web"))
    fleet.run()
    fleet.cluster("a", taints=[{"key": "maintenance", "effect": "NoExecute"}])
    assert fleet.reconcile().changes == ["update b Deployment/web"]
    clusters.b.mark_ready(fleet.at("web"))
    assert fleet.run().changes == ["delete a Deployment/web"]


def test_a_move_that_is_called_off_deletes_only_the_newcomer(fleet, clusters):
    for on in "ab":
        fleet.intent("shop", deployment("web"), on=on)
        fleet.reconcile()
    clusters.a.mark_ready(fleet.at("web"))
    fleet.intent("shop", deployment("web"), on="a")
    assert fleet.reconcile().changes == ["delete b Deployment/web"]


def test_wait_goes_on_until_healthy_and_commits_status_once(fleet, clusters):
    fleet.intent("shop", deployment("web"))
    fleet.push()
    polls = []

    def sleep(seconds):
        polls.append(seconds)
        if len(polls) == 3:
            clusters.a.mark_ready(fleet.at("web"))

    assert reconcile(Request(Address(fleet.url), str(fleet.kubeconfig), wait=timedelta(hours=1), sleep=sleep)).ok
    assert len(polls) == 3
    assert fleet.history("shop") == ["Placed", "Applied", "Healthy"]
    assert git(fleet.origin, "rev-list", "--count", "reconciler/state") == "2"
    assert fleet.state("decisions/shop.yaml")["lastGood"]["number"] == 1


def test_wait_fails_with_the_reason_when_time_is_up(fleet):
    fleet.intent("shop", deployment("web"))
    (error,) = fleet.reconcile("--wait", "0s", ok=False).errors
    assert (error["code"], error["intent"], error["cluster"]) == ("not-healthy", "shop", "a")
    assert f"Deployment {fleet.at('web')}" in error["message"]


def test_a_pass_that_is_declined_writes_nothing(fleet, clusters):
    fleet.intent("shop", config_map("one"))
    fleet.push()
    refs, shown = fleet.refs(), []
    with clusters.audit() as requests:
        result = reconcile(Request(Address(fleet.url), str(fleet.kubeconfig), confirm=shown.append))
    assert [change.id.name for change in shown[0].changes] == ["one", fleet.name]
    assert (result.ok, requests.writes, fleet.refs()) == (False, [], refs)


def test_a_confirmed_pass_applies_the_commit_that_was_shown(fleet, clusters):
    fleet.intent("shop", config_map("shown"))
    fleet.push()

    def push_meanwhile(preview):
        fleet.intent("shop", config_map("unseen"))
        return bool(fleet.push())

    assert reconcile(Request(Address(fleet.url), str(fleet.kubeconfig), confirm=push_meanwhile)).ok
    assert clusters.a.names("ConfigMap", fleet.name) == ["shown"]


def test_exit_code_tells_whether_there_are_changes(fleet):
    fleet.intent("shop", config_map("one"))
    fleet.push()
    check = ("--dry-run", "--exit-code", "--repo", fleet.url, "--kubeconfig", fleet.kubeconfig)
    assert cli(*check).exit_code == 3
    fleet.run()
    assert cli(*check).exit_code == 0


def test_a_real_application_reaches_three_clusters_and_is_then_in_sync(fleet, clusters, corpus):
    fleet.write("apps/demo.yaml", (corpus / "apps/microservices-demo.yaml").read_bytes())
    fleet.intent("boutique", source={"path": "apps/demo.yaml"}, on="abc")
    assert len(fleet.previewed().changes) == 3 * 35
    assert [len(kube.list("Deployment", fleet.name)) for kube in clusters.all] == [12] * 3
    assert fleet.assert_idle(clusters).dry_runs == []


def test_wait_sees_a_failover_through_and_the_report_says_why(fleet):
    placement = {"count": 1, "prefer": [{"match": {"env": "test"}}], "failover": {"after": "5m"}}
    fleet.intent("shop", config_map("one"), placement=placement)
    fleet.at_minute(0)
    fleet.cluster("c", labels={"env": "test"}, connection={"context": "absent"})
    fleet.push()
    now = [START]
    request = Request(
        Address(fleet.url),
        str(fleet.kubeconfig),
        wait=timedelta(hours=1),
        clock=lambda: now[0],
        sleep=lambda _: now.insert(0, now[0] + timedelta(minutes=2)),
    )
    (move,) = reconcile(request).summary.moves
    assert (move.leaves, now[0] - START) == ({"c": "it is unreachable"}, timedelta(minutes=6))
