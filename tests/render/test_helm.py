import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tests.support.fleet import START, config_map, tool

pytestmark = [pytest.mark.usefixtures("tools"), pytest.mark.clusters_on_demand]

SHOWN = """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-{{ .Chart.Name }}"}
data:
  values: {{ toJson .Values | quote }}
  version: {{ .Capabilities.KubeVersion.Minor | quote }}
"""


def chart(files, name, template=SHOWN, **more):
    return files.chart(template, name, **more)


@pytest.mark.parametrize("where", ["git", "repository", "oci"])
def test_a_new_chart_previews_applies_and_is_then_in_sync(fleet, clusters, shelf, where):
    tool("helm", "create", "web", folder=fleet.root)
    remote = {"git": {}, "repository": {"repo": shelf.url}, "oci": {"repo": shelf.oci}}[where]
    fleet.intent(
        "shop", source={"helm": {"chart": "web", **remote, **({"version": "0.1.0"} if remote else {})}}, replicas=2
    )
    assert fleet.previewed().changes == [
        f"create a {kind}/shop-web" for kind in ("Deployment", "Service", "ServiceAccount")
    ]
    shelf.files = {}
    assert fleet.assert_idle(clusters).dry_runs == []


@pytest.mark.parametrize("where", ["repository", "oci"])
def test_a_private_chart_is_fetched_with_helms_own_credentials(files, shelf, monkeypatch, tmp_path, where):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    shelf.password, login = b"ann:s3cret", ("--username", "ann", "--password", "s3cret")
    files.intent(
        "shop",
        source={"helm": {"repo": shelf.oci if where == "oci" else shelf.url, "chart": "web", "version": "0.1.0"}},
    )
    assert files.error()["code"] == "helm"
    if where == "oci":
        tool("helm", "registry", "login", "--plain-http", f"127.0.0.1:{shelf.server_port}", *login)
    else:
        tool("helm", "repo", "add", "private", shelf.url, *login)
    assert "Deployment/shop-web" in files.render()


def test_dependencies_crds_values_and_the_clusters_version(files, shelf):
    chart(files, "base")
    needs = [
        {"name": "base", "version": "1.0.0", "repository": "file://../base"},
        {"name": "web", "version": "0.x", "repository": shelf.url},
    ]
    source = chart(files, "app", dependencies=needs)
    source["helm"] |= {"releaseName": "live", "valuesFiles": ["values/${{ cluster.name }}.yaml"]}
    files.write("charts/app/values.yaml", "m: {default: 1, file: 1, own: 1, gone: 1}")
    files.write(
        "charts/app/crds/widget.yaml",
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: w.e.com}\n",
    )
    files.write("values/a.yaml", "m: {file: 2, own: 2}")
    files.cluster("a", kubernetesVersion="1.31")
    files.intent("shop", source=source, values={"m": {"own": "{{ 3 }},a=b", "gone": None}})
    assert "Chart.lock" in files.error()["message"]
    files.write("charts/app/Chart.lock", {"dependencies": [{"name": "web", "version": "0.1.0"}]})
    rendered = files.render()
    assert {"ConfigMap/live-base", "Deployment/live-web", "CustomResourceDefinition/w.e.com"} < rendered.keys()
    data = rendered["ConfigMap/live-app"]["data"]
    assert (json.loads(data["values"])["m"], data["version"]) == ({"default": 1, "file": 2, "own": "{{ 3 }},a=b"}, "31")


def test_what_a_chart_makes_at_random_is_made_once(fleet, clusters):
    template = """
        apiVersion: v1
        kind: Secret
        metadata: {name: login}
        stringData: {password: {{ randAlphaNum 16 | quote }}, user: {{ .Values.user }}}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: trust}
        data: {ca: {{ (genCA "ca" 1).Cert | quote }}}
    """
    source = chart(fleet, "app", template)
    fleet.intent("shop", source=source, values={"user": "ann"})
    fleet.reconcile()
    before = clusters.a.get("Secret", fleet.at("login"))["data"]
    fleet.assert_idle(clusters)
    fleet.intent("shop", source=source, values={"user": "bob"})
    assert fleet.previewed().changes == ["update a Secret/login"]
    assert clusters.a.get("Secret", fleet.at("login"))["data"] == before | {"user": "Ym9i"}


@pytest.mark.parametrize("is_packaged", [False, True])
def test_a_charts_now_is_the_time_of_its_install_or_upgrade(fleet, clusters, is_packaged):
    template = """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: stamps}
        data:
          day: {{ now | date "2006-01-02 15:04" | quote }}
          epoch: "{{ now.Unix }}"
          kept: {{ print `{{ now }} ` "now " .Values.global.now | quote }}
    """
    source = chart(fleet, "app", template)
    if is_packaged:
        inner, source = fleet.root / source["helm"]["chart"], chart(fleet, "outer", "")
        tool("helm", "package", inner, "--destination", fleet.root / source["helm"]["chart"] / "charts")

    for minute, word in ((0, "first"), (5000, "second")):
        fleet.intent("shop", source=source, values={"global": {"now": word}})
        assert fleet.at_minute(minute).changes and not fleet.at_minute(minute + 2000).changes
        time = START + timedelta(minutes=minute)
        wanted = {"day": f"{time:%Y-%m-%d %H:%M}", "epoch": f"{time.timestamp():.0f}", "kept": "{{ now }} now " + word}
        assert clusters.a.get("ConfigMap", fleet.at("stamps"))["data"] == wanted


def test_mistakes_name_their_cause(files, monkeypatch):
    files.intent("shop", source=chart(files, "app", '{{ required "give a host" .Values.host }}'))
    assert "give a host" in files.error()["message"]
    files.write("intents/shop.yaml", (files.root / "intents/shop.yaml").read_text() + "  values: {tag: 1.30}\n")
    assert "the chart would get 1.3. Write that, or quote it" in files.error()["message"]
    files.intent("shop", source={"helm": {"repo": "https://charts.example.com", "chart": "web", "version": "1.x"}})
    assert "exact version" in files.error()["message"]
    monkeypatch.setenv("PATH", "")
    files.intent("shop", source=chart(files, "app"))
    assert "conda-forge kubernetes-helm" in files.error()["message"]


def test_a_byte_order_mark_in_a_chart_is_no_new_revision(repo):
    repo.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "web", "version": "1.0.0"})
    repo.write("chart/templates/shown.yaml", SHOWN)
    repo.intent("shop", source={"helm": {"chart": "chart"}})
    repo.commit()
    repo.write("chart/templates/shown.yaml", f"\ufeff{SHOWN.lstrip()}")
    assert repo.run("--dry-run", "--offline", "--base", "main", repo=repo.root).decision("shop")["revision"] == 1


def test_helms_credentials_are_found_where_it_keeps_them_on_macos(files, shelf, monkeypatch, tmp_path):
    shelf.password = b"ann:s3cret"
    known = {"repositories": [{"name": "private", "url": shelf.url, "username": "ann", "password": "s3cret"}]}
    (folder := tmp_path / "Library/Preferences/helm").mkdir(parents=True)
    (folder / "repositories.yaml").write_text(json.dumps(known))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("reconciler.render.sources.charts.sys", SimpleNamespace(platform="darwin"))
    files.intent("shop", source={"helm": {"chart": "web", "repo": shelf.url, "version": "0.1.0"}})
    assert "Deployment/shop-web" in files.render()


SCRIPTS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data: {init: {{ .Files.Get "scripts/init" | quote }}, notes: {{ .Files.Get "notes" | quote }}}
"""


@pytest.mark.parametrize("where", ["git", "repository"])
def test_a_helmignore_counts_for_its_own_chart_alone(fleet, clusters, shelf, tmp_path, where):
    chart(fleet, "base", SCRIPTS)
    for file, text in {"scripts/init": "run", "notes": "private", ".helmignore": "notes"}.items():
        fleet.write(f"charts/base/{file}", text)
    needs = [{"name": "base", "version": "1.0.0", "repository": "file://../base"}]
    source = chart(
        fleet,
        "app",
        [config_map("revision", number="{{ .Release.Revision }} {{ .Values.number }}")],
        dependencies=needs,
    )
    fleet.write("charts/app/.helmignore", "scripts/\n" + "*.tgz\r\n" * (where == "git"))
    if where == "repository":
        tool("helm", "package", "--dependency-update", fleet.root / "charts/app", "--destination", tmp_path / "shelf")
        tool("helm", "repo", "index", tmp_path / "shelf")
        shelf.files = {f"/{file.name}": file.read_bytes() for file in (tmp_path / "shelf").iterdir()}
        source = {"helm": {"repo": shelf.url, "chart": "app", "version": "1.0.0"}}
    for number in (1, 2):
        fleet.intent("shop", source=source, values={"number": number})
        fleet.reconcile()
        assert clusters.a.get("ConfigMap", fleet.at("revision"))["data"] == {"number": f"{number} {number}"}
        assert clusters.a.get("ConfigMap", fleet.at("scripts"))["data"] == {"init": "run", "notes": ""}


def test_a_test_is_left_out_unless_it_is_another_hook_too(fleet, clusters):
    def hook(name, events):
        return config_map(name) | {"metadata": {"name": name, "annotations": {"helm.sh/hook": events}}}

    objects = [config_map("plain"), hook("both", "post-install,test"), hook("only-{{ randAlpha 5 | lower }}", "test")]
    fleet.intent("shop", source=chart(fleet, "app", objects))
    fleet.reconcile()
    assert clusters.a.names("ConfigMap", fleet.name) == ["both", "plain"]
    fleet.assert_idle(clusters)


def test_a_registrys_credential_helper_has_the_users_environment(files, shelf, monkeypatch, tmp_path):
    shelf.password, helper = b"ann:s3cret", tmp_path / "bin/docker-credential-cloud"
    helper.parent.mkdir()
    helper.write_text("""#!/bin/sh\nprintf '{"Username": "ann", "Secret": "%s"}' "$CLOUD_KEY"\n""")
    helper.chmod(0o755)
    (tmp_path / "registry.json").write_text(json.dumps({"credHelpers": {f"127.0.0.1:{shelf.server_port}": "cloud"}}))
    monkeypatch.setenv("HELM_REGISTRY_CONFIG", str(tmp_path / "registry.json"))
    monkeypatch.setenv("PATH", str(helper.parent), prepend=":")
    monkeypatch.setenv("CLOUD_KEY", "s3cret")
    files.intent("shop", source={"helm": {"repo": shelf.oci, "chart": "web", "version": "0.1.0"}})
    assert "Deployment/shop-web" in files.render()
