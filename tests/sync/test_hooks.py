"""The hooks of Helm and Argo CD run when those would run them."""

import pytest

from tests.support.fleet import STATE, config_map, deployment, job, marked, secret, tool
from tests.support.git_server import git
from tests.support.waiting import until

pytestmark = [pytest.mark.usefixtures("tools"), pytest.mark.clusters_on_demand]

VERSION = config_map("app", version="{{ .Values.version }}")


def helm_hook(body, phases, weight=0, deleted=None):
    policy = {"helm.sh/hook-delete-policy": deleted} if deleted else {}
    return marked(body, {"helm.sh/hook": phases, "helm.sh/hook-weight": str(weight), **policy})


def argo(body, **annotations):
    return marked(body, {f"argocd.argoproj.io/{key.replace('_', '-')}": text for key, text in annotations.items()})


@pytest.fixture
def finish(fleet, clusters):
    def finished(name, succeeded=True, ok=True):
        clusters.a.finish(fleet.at(name), succeeded)
        return fleet.run(ok=ok).changes

    return finished


def release(fleet, source, version, **spec):
    fleet.intent("shop", source=source, values={"version": version}, **spec)
    return fleet.reconcile().changes


def test_an_install_and_an_upgrade_each_run_their_own_hooks(fleet, clusters, finish):
    hooks = (
        helm_hook(job("migrate"), "post-install,pre-upgrade"),
        helm_hook(job("z-seed"), "pre-install", weight=-1),
        helm_hook(job("warm"), "pre-install"),
        helm_hook(job("check"), "test"),
    )
    source = fleet.chart([VERSION, secret("login", user="ann"), deployment("web"), *hooks])
    assert release(fleet, source, "1") == ["create a Job/z-seed"]
    assert finish("z-seed") == ["create a Job/warm"]
    # The Deployment is not healthy, and Helm does not wait for that.
    assert finish("warm") == [
        f"create a {each}" for each in ("ConfigMap/app", "Deployment/web", "Job/migrate", "Secret/login")
    ]
    assert fleet.status()["shop", "a"]["sync"] == "Pending"
    assert (finish("migrate"), fleet.status()["shop", "a"]["sync"]) == ([], "Applied")
    fleet.assert_idle(clusters)

    fleet.intent("shop", source=source, values={"version": "2"})
    for preview in (fleet.run("--dry-run", "--offline", repo=fleet.root), fleet.reconcile("--dry-run")):
        waits = {change["name"]: change["wait"] and change["wait"]["kind"] for change in preview.json["changes"]}
        assert waits == {"migrate": None, "app": "hook"}
    assert fleet.run().changes == ["replace a Job/migrate"]
    assert finish("migrate") == ["update a ConfigMap/app"]
    fleet.assert_idle(clusters)


def test_a_hook_that_fails_is_an_error_until_the_next_release_runs_it_again(fleet, clusters, finish):
    source = fleet.chart([VERSION, helm_hook(job("migrate"), "pre-upgrade")])
    assert release(fleet, source, "1") == ["create a ConfigMap/app"]
    assert release(fleet, source, "2") == ["create a Job/migrate"]
    assert finish("migrate", succeeded=False, ok=False) == []
    assert (fleet.run(ok=False).codes, fleet.status()["shop", "a"]["health"]) == (["hook-failed"], "Degraded")
    assert release(fleet, source, "3") == ["replace a Job/migrate"]
    assert finish("migrate") == ["update a ConfigMap/app"]


def test_hooks_are_deleted_as_their_policies_say_once_their_phase_has_ended(fleet, clusters, finish):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patcher"}}
    hooks = (
        helm_hook(account, "pre-install,post-install", deleted="hook-succeeded"),
        helm_hook(job("create"), "pre-install", deleted="hook-succeeded"),
        helm_hook(job("patch", ttlSecondsAfterFinished=5), "post-install"),
    )
    assert release(fleet, fleet.chart([VERSION, *hooks]), "1") == [
        "create a Job/create",
        "create a ServiceAccount/patcher",
    ]
    finish("create")
    assert (clusters.a.names("Job", fleet.name), clusters.a.names("ServiceAccount", fleet.name)) == (
        ["patch"],
        ["patcher"],
    )
    assert "ttlSecondsAfterFinished" not in clusters.a.get("Job", fleet.at("patch"))["spec"]
    assert finish("patch") == ["delete a ServiceAccount/patcher"]
    assert clusters.a.get("Job", fleet.at("patch"))["spec"]["ttlSecondsAfterFinished"] == 5
    fleet.assert_idle(clusters)


def test_a_hook_and_an_object_may_have_one_name(fleet, clusters, finish):
    early = helm_hook(config_map("app", version="early"), "pre-install", deleted="hook-succeeded")
    source = fleet.chart([VERSION, early, helm_hook(job("seed"), "pre-install")])
    assert release(fleet, source, "1") == ["create a ConfigMap/app", "create a Job/seed"]
    assert finish("seed") == ["update a ConfigMap/app"]
    assert clusters.a.get("ConfigMap", fleet.at("app"))["data"] == {"version": "1"}
    fleet.assert_idle(clusters)


TOLD = config_map("told", release="{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}")


def told(fleet, kube):
    return kube.get("ConfigMap", fleet.at("told"))["data"]["release"]


def test_a_chart_is_told_each_targets_revision_and_whether_it_is_an_upgrade(fleet, clusters):
    source = fleet.chart([VERSION, TOLD, job("once-{{ .Release.Revision }}", "web:{{ .Values.version }}")])
    release(fleet, source, "1")
    assert "create a Job/once-2" in release(fleet, source, "2", on="ab")
    assert (told(fleet, clusters.a), told(fleet, clusters.b)) == ("2 false true", "1 true false")
    fleet.assert_idle(clusters)


def test_neither_adoption_nor_recovery_is_an_install(fleet, clusters):
    source = fleet.chart([VERSION, TOLD, helm_hook(job("seed"), "pre-install,post-install")])
    where = ("--kubeconfig", clusters.kubeconfig, "--kube-context=a", f"--namespace={fleet.name}", "--create-namespace")
    tool("helm", "install", "shop", "charts/app", "--no-hooks", "--set=version=1", *where, folder=fleet.root)
    assert release(fleet, source, "1", adopt=True) == ["update a ConfigMap/app", "update a ConfigMap/told"]
    git(fleet.origin, "branch", "--delete", "--force", STATE)
    assert (fleet.run().changes, told(fleet, clusters.a)) == ([], "2 false true")
    fleet.assert_idle(clusters)


@pytest.mark.parametrize(("version", "first"), [("1", "update a ConfigMap/app"), ("2", "create a Job/migrate")])
def test_an_adoption_runs_hooks_only_if_it_changes_more_than_metadata(fleet, clusters, version, first):
    source = fleet.chart([VERSION, argo(job("migrate"), hook="PreSync")])
    clusters.a.namespace(fleet.name)
    clusters.a.create(config_map("app", version="1"), fleet.name)
    fleet.intent("shop", source=source, values={"version": version}, adopt=True)
    assert fleet.reconcile().changes == [first]
    if version == "1":
        fleet.assert_idle(clusters)
        assert release(fleet, source, "2") == ["create a Job/migrate"]


def test_a_hook_that_has_run_and_gone_does_not_run_again_after_a_push_that_failed(fleet, clusters, finish):
    release(fleet, fleet.chart([VERSION, helm_hook(job("seed"), "pre-install", deleted="hook-succeeded")]), "1")
    (hook := fleet.origin / "hooks/update").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert finish("seed", ok=False) == ["create a ConfigMap/app", "delete a Job/seed"]
    hook.unlink()
    assert fleet.run().changes == []


@pytest.mark.parametrize("tool_name", ["helm", "argocd"])
def test_delete_hooks_run_before_and_after_a_targets_objects_go(fleet, clusters, finish, tool_name):
    if tool_name == "helm":
        hooks = [helm_hook(job("backup"), "pre-delete"), helm_hook(job("tidy"), "post-delete")]
        fleet.intent("shop", source=fleet.chart([config_map("app"), *hooks]))
    else:
        fleet.intent(
            "shop", config_map("app"), argo(job("backup"), hook="PreDelete"), argo(job("tidy"), hook="PostDelete")
        )
    assert fleet.previewed().changes == ["create a ConfigMap/app"]
    fleet.remove("intents/shop.yaml")
    assert fleet.reconcile("--dry-run").changes == [
        "create a Job/backup",
        "create a Job/tidy",
        "delete a ConfigMap/app",
    ]
    assert fleet.run().changes == ["create a Job/backup"]
    assert finish("backup", succeeded=False, ok=False) == []
    clusters.a.call("DELETE", clusters.a.path("Job", fleet.at("backup")), {"propagationPolicy": "Background"})
    assert fleet.run().changes == ["create a Job/backup"]
    assert finish("backup") == ["create a Job/tidy", "delete a ConfigMap/app"]
    assert (finish("tidy"), fleet.status()) == (["delete a Job/backup", "delete a Job/tidy"], {})


def test_argo_cds_phases_and_waves(fleet, clusters, finish):
    generated = argo(job("x"), hook="PreSync", hook_delete_policy="HookSucceeded")
    generated["metadata"] = {"generateName": "migrate-", "annotations": generated["metadata"]["annotations"]}
    objects = (
        generated,
        deployment("web"),
        argo(job("between"), hook="Sync", sync_wave="1"),
        argo(config_map("late"), sync_wave="2"),
        argo(job("smoke"), hook="PostSync"),
        argo(job("alarm"), hook="SyncFail"),
        argo(config_map("never"), hook="Skip"),
    )
    fleet.intent("shop", *objects)
    (started,) = fleet.reconcile().changes
    name = started.removeprefix("create a Job/")
    assert name.startswith("migrate-") and finish(name) == ["create a Deployment/web", f"delete a Job/{name}"]
    clusters.a.mark_ready(fleet.at("web"))
    assert fleet.run().changes == ["create a Job/between"]
    assert finish("between") == ["create a ConfigMap/late", "create a Job/smoke"]
    assert finish("smoke", succeeded=False, ok=False) == ["create a Job/alarm"]


def test_a_rollback_runs_rollback_hooks(fleet, clusters):
    hooks = [helm_hook(config_map(name), f"pre-{name}") for name in ("upgrade", "rollback")]
    source = fleet.chart([deployment("web", image="web:{{ .Values.version }}"), *hooks])
    for minute, version in ((0, "1"), (2, "2")):
        fleet.intent(
            "shop", source=source, values={"version": version}, rollout={"timeout": "1m", "onFailure": "rollback"}
        )
        fleet.at_minute(minute)
        if version == "1":
            clusters.a.mark_ready(fleet.at("web"))
            fleet.at_minute(minute)
    assert clusters.a.names("ConfigMap", fleet.name) == ["upgrade"]
    assert sorted(change.id.name for change in fleet.at_minute(4).changes) == ["rollback", "web"]


def test_a_controller_takes_a_release_through_its_hooks(fleet, clusters, driver):
    fleet.intent(
        "shop", source=fleet.chart([VERSION, TOLD, helm_hook(job("seed"), "pre-install")]), values={"version": "1"}
    )
    fleet.push()
    driver.run()
    clusters.a.finish(fleet.at("seed"))
    until(lambda: driver.run() or clusters.a.names("ConfigMap", fleet.name) == ["app", "told"], tries=20)


def test_a_secret_that_a_helm_hook_has_made_outlasts_its_intent(fleet, clusters):
    login = helm_hook(secret("login", password="{{ randAlphaNum 16 }}"), "pre-install")
    release(fleet, fleet.chart([VERSION, login]), "1")
    fleet.remove("intents/shop.yaml")
    assert fleet.reconcile().changes == ["delete a ConfigMap/app"]
    assert clusters.a.names("Secret", fleet.name) == ["login"]


@pytest.mark.parametrize("mark", ["helm.sh/resource-policy=keep", "argocd.argoproj.io/sync-options=Prune=false"])
def test_a_protection_that_is_added_by_hand_is_no_drift(fleet, clusters, mark):
    fleet.intent("shop", config_map("one"), config_map("two"))
    fleet.reconcile()
    clusters.a.kubectl("annotate", "configmap", "two", mark, "--namespace", fleet.name)
    assert fleet.run().changes == []
    fleet.intent("shop", config_map("one"), config_map("two", key="new"))
    fleet.reconcile()
    fleet.intent("shop", config_map("one"))
    assert fleet.reconcile().changes == []


def test_hooks_may_share_a_generated_names_prefix(files):
    hook = argo(job("migrate"), hook="PreSync")
    hook["metadata"]["generateName"] = hook["metadata"].pop("name") + "-"
    files.intent("shop", config_map("one"), hook, hook)
    assert sum(key.startswith("Job/migrate-") for key in files.render()) == 2


def test_in_plain_manifests_a_hook_that_helm_does_not_know_is_not_dropped(fleet):
    fleet.intent("shop", helm_hook(config_map("old"), "crd-install"))
    assert fleet.reconcile().changes == ["create a ConfigMap/old"]
    fleet.intent("shop", config_map("old"), helm_hook(config_map("typo"), "post-instal"))
    assert fleet.reconcile(ok=False).codes == ["unsupported"]
