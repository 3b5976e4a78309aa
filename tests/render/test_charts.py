"""What a chart is told of its cluster, what it draws at random, and what it is given."""

import base64

import pytest
import yaml

from tests.support.fleet import config_map, crd, deployment, secret, tool
from tests.support.waiting import until

pytestmark = [pytest.mark.usefixtures("tools"), pytest.mark.clusters_on_demand]


def asking(*apis, name="asked"):
    return config_map(name, has=" ".join(f'{{{{ .Capabilities.APIVersions.Has "{api}" }}}}' for api in apis))


def data(fleet, kube, name, kind="ConfigMap"):
    found = kube.get(kind, fleet.at(name))["data"]
    return {key: base64.b64decode(text).decode() for key, text in found.items()} if kind == "Secret" else found


def test_a_chart_sees_the_clusters_apis_and_the_crds_that_come_before_it(fleet, clusters):
    own, theirs = (crd(f"{fleet.name}.example.com", kind) for kind in ("Own", "Their"))
    fleet.intent("operator", theirs)
    fleet.write("charts/app/crds/own.yaml", own)
    apis = (
        "policy/v1/PodDisruptionBudget",
        "policy/v1beta1",
        *(f"{fleet.name}.example.com/v1/{k}" for k in ("Own", "Their", "No")),
    )
    version = config_map("version", minor="{{ .Capabilities.KubeVersion.Minor }}")
    fleet.intent("shop", source=fleet.chart([asking(*apis), version]), dependsOn=["operator"])
    fleet.reconcile()
    assert data(fleet, clusters.a, "asked") == {"has": "true false true true false"}
    assert data(fleet, clusters.a, "version")["minor"] == clusters.a.call("GET", "/version")["minor"]
    assert fleet.run("--dry-run", "--offline", repo=fleet.root).changes == []
    assert fleet.render()["ConfigMap/asked"]["data"] == data(fleet, clusters.a, "asked")
    fleet.assert_idle(clusters)


def test_a_running_chart_keeps_its_pin_when_the_cluster_changes_until_its_next_revision(fleet, clusters):
    source = fleet.chart([asking(f"{fleet.name}.example.com/v1/Monitor")])
    fleet.intent("shop", source=source)
    fleet.reconcile()
    clusters.a.create(crd(f"{fleet.name}.example.com", "Monitor"))
    until(lambda: f"{fleet.name}.example.com" in str(clusters.a.call("GET", "/apis")))
    run = fleet.run()
    assert (run.changes, run.codes) == ([], ["capabilities-changed"])
    fleet.intent("shop", source=source, rollout={"attempt": 2})
    run = fleet.previewed()
    assert (run.codes, data(fleet, clusters.a, "asked")) == ([], {"has": "true"})
    assert sum(path.startswith("capabilities/") for path in fleet.state_files()) == 1


def test_a_chart_is_not_installed_before_its_cluster_has_been_seen(fleet, clusters):
    fleet.intent("shop", source=fleet.chart([asking("policy/v1beta1")]))
    fleet.kubeconfig = fleet.root / "none"
    fleet.reconcile(ok=False)
    fleet.kubeconfig = clusters.kubeconfig
    assert (fleet.run().changes, data(fleet, clusters.a, "asked")) == (["create a ConfigMap/asked"], {"has": "false"})


def test_what_helm_accepts_of_a_chart_is_accepted(fleet, clusters):
    template = """
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {{ .Release.Name }}
          labels: {tier: front, tier: back}
        data: {env: {{ .Files.Get "files/.env" | quote }}}
    """
    source = fleet.chart(template, dependencies=[{"name": "sub", "version": "1.0.0"}])
    fleet.write("charts/app/files/.env", "A=1")
    fleet.write("charts/app/.gitignore", "charts/\n")
    fleet.write("charts/app/charts/sub/Chart.yaml", {"apiVersion": "v2", "name": "sub", "version": "1.0.0"})
    there, new = (crd(f"{fleet.name}.example.com", kind) for kind in ("There", "New"))
    fleet.write("charts/app/crds/all.yaml", there, new)
    clusters.a.create(there)
    for name in ("one", "two"):
        fleet.intent(name, source=source)
    fleet.commit()
    assert "git add --force charts/app/charts" in fleet.validate(ok=False).errors[0]["message"]
    fleet.git("add", "--force", "charts/app/charts")
    fleet.validate()
    created = ("ConfigMap/one", "ConfigMap/two", f"CustomResourceDefinition/{new['metadata']['name']}")
    assert fleet.previewed().changes == [f"create a {each}" for each in created]
    live = clusters.a.get("ConfigMap", fleet.at("two"))
    assert (live["metadata"]["labels"]["tier"], live["data"]) == ("back", {"env": "A=1"})
    assert {row["health"] for row in fleet.status().values()} == {"Healthy"}
    fleet.assert_idle(clusters)


DRAWN = """
    {{- $password := randAlphaNum 16 }}
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData:
      url: postgres://app:{{ $password }}@{{ .Values.host }}/app
      MORE
"""


@pytest.mark.parametrize("more", ["password: {{ $password }}", ""])
def test_of_a_generated_value_only_the_drawn_part_is_kept(fleet, clusters, more):
    source = fleet.chart(DRAWN.replace("MORE", more))
    source["helm"]["valuesFiles"] = ["values.yaml"]
    web = deployment("web")
    web["spec"]["template"]["metadata"]["annotations"] = {
        "checksum/login": '{{ include "app/templates/all.yaml" . | sha256sum }}'
    }
    fleet.write("charts/app/templates/web.yaml", web)
    fleet.intent("shop", source=source)
    fleet.write("values.yaml", "host: db.old")
    fleet.reconcile()
    before = data(fleet, clusters.a, "login", "Secret")
    fleet.assert_idle(clusters)
    fleet.write("values.yaml", "host: old")
    assert fleet.run("--dry-run", "--offline", repo=fleet.root).changes == [
        "update a Deployment/web",
        "update a Secret/login",
    ]
    assert fleet.reconcile().changes == ["update a Deployment/web", "update a Secret/login"]
    assert data(fleet, clusters.a, "login", "Secret") == before | {"url": before["url"].replace("db.old", "old")}
    fleet.write("values.yaml", "{host: old, unused: 1}")
    assert fleet.reconcile().changes == []


@pytest.mark.parametrize(
    "value",
    [
        "{{ randAlphaNum 4 }}@{{ .Values.host }}",
        '{{ (genSelfSignedCert "a" nil (list .Values.host) 1).Cert | quote }}',
        "{{ (genSelfSignedCert .Values.host nil nil 1).Cert | quote }}",
        '{{ (genSelfSignedCert "a" (list .Values.address) nil 1).Cert | quote }}',
    ],
)
def test_a_change_that_cannot_be_told_from_the_drawn_part_fails_the_target(fleet, value):
    source = fleet.chart(f"apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData:\n  key: {value}")
    for attempt, number, codes in ((1, 1, []), (2, 1, []), (2, 2, ["generated-value"])):
        values = {"host": f"db{number}.example", "address": f"10.0.0.{number}"}
        fleet.intent("shop", source=source, values=values, rollout={"attempt": attempt})
        assert fleet.reconcile(ok=not codes).codes == codes


def test_a_chart_that_looks_up_its_password_can_be_upgraded(fleet, clusters):
    template = """
        {{- $found := lookup "v1" "Secret" .Release.Namespace "login" }}
        {{- if and .Release.IsUpgrade (not $found) }}{{ fail "give the current password" }}{{ end }}
        apiVersion: v1
        kind: Secret
        metadata: {name: login}
        data:
          password: {{ if $found }}{{ $found.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
          user: {{ b64enc .Values.user }}
    """
    seen = []
    for user in ("ann", "bob"):
        fleet.intent("shop", source=fleet.chart(template), values={"user": user})
        fleet.reconcile()
        seen.append(data(fleet, clusters.a, "login", "Secret"))
    assert seen[1] == seen[0] | {"user": "bob"}


def test_encrypted_values_reach_the_cluster_and_no_output(fleet, clusters, tmp_path, monkeypatch):
    tool("age-keygen", "-o", tmp_path / "key")
    recipient = tool("age-keygen", "-y", tmp_path / "key").strip()
    web = deployment("web", env=[{"name": "TOKEN", "value": "{{ .Values.token }}"}])
    source = fleet.chart([secret("login", token="{{ upper .Values.token }}"), web])
    source["helm"]["valuesFiles"] = [{"path": "values/${{ cluster.name }}.yaml", "optional": True}, "values/token.yaml"]
    fleet.intent("shop", source=source)
    runs = []
    for token in ("hunter2-one", "hunter2-two"):
        arguments = ("encrypt", "--age", recipient, "--input-type=yaml", "--output-type=yaml", "/dev/stdin")
        fleet.write("values/token.yaml", tool("sops", *arguments, input=yaml.safe_dump({"token": token})))
        fleet.push()
        monkeypatch.delenv("SOPS_AGE_KEY_FILE", raising=False)
        runs += [fleet.run("--dry-run", "--offline"), fleet.run("render", "--show-secrets")]
        monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(tmp_path / "key"))
        runs += [fleet.run("--dry-run", format="text"), fleet.run()]
        assert runs[-1].changes == runs[-4].changes != []
        assert data(fleet, clusters.a, "login", "Secret") == {"token": token.upper()}
    assert "hunter2" not in (fleet.state_log() + "".join(run.stdout + run.stderr for run in runs)).lower()
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    fleet.assert_idle(clusters)


def test_an_expression_works_in_each_field_that_says_what_to_render_or_is_refused(files):
    for name in "ab":
        files.cluster(name, values={"tag": f"{name}1"})
        files.write(f"apps/{name}/web.yaml", deployment(f"web-{name}"))
    images = [{"name": "web", "newName": "${{ cluster.name }}.example.com/web", "newTag": "${{ cluster.values.tag }}"}]
    files.intent("shop", source={"path": "apps/${{ cluster.name }}"}, images=images, on="ab")
    (container,) = files.render("b")["Deployment/web-b"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "b.example.com/web:b1"
    files.intent(
        "shop", source={"helm": {"repo": "oci://127.0.0.1:1", "chart": "a", "version": "${{ cluster.values.tag }}"}}
    )
    assert "exact version" in files.error()["message"]
    files.intent("shop", deployment("web"), main="${{ cluster.name }}")
    assert "an expression cannot stand here" in files.error()["message"]


@pytest.mark.parametrize("restarts", [True, False])
def test_pods_restart_with_their_configuration_or_the_preview_says_that_they_do_not(fleet, clusters, restarts):
    web = deployment("web", envFrom=[{"secretRef": {"name": "login"}}])
    for password in ("one", "two"):
        fleet.intent("shop", web, deployment("other"), secret("login", password=password), restartOnChange=restarts)
        runs = [fleet.run("--dry-run", "--offline", repo=fleet.root), fleet.previewed()]
    for run in runs:
        assert [change["name"] for change in run.json["changes"] if change["restarts"]] == ["web"] * restarts
        assert run.codes == ["stale-pods"] * (not restarts)
    fleet.assert_idle(clusters)


@pytest.mark.parametrize(
    ("typo", "code"),
    [
        ({"spec": {"replcas": 2}}, "unknown-field"),
        ({"kind": "Deploymnet"}, "unknown-kind"),
        ({"apiVersion": "apps/v1beta1"}, "unknown-kind"),
    ],
)
def test_validate_and_the_offline_check_catch_what_no_server_would_take(fleet, typo, code):
    fleet.intent("shop", config_map("one"))
    fleet.reconcile()
    body = deployment("web")
    fleet.intent("shop", body | {key: body[key] | value if key == "spec" else value for key, value in typo.items()})
    assert (
        fleet.error()["code"]
        == fleet.run("--dry-run", "--offline", repo=fleet.root, ok=False).errors[0]["code"]
        == code
    )


@pytest.mark.parametrize("rule", [{}, {"encrypted_comment_regex": "hide"}, {"unencrypted_comment_regex": "show"}])
def test_encrypted_values_are_those_that_sops_gives(fleet, clusters, tmp_path, monkeypatch, rule):
    tool("age-keygen", "-o", tmp_path / "key")
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(tmp_path / "key"))
    rule = rule | {"age": tool("age-keygen", "-y", tmp_path / "key").strip()}
    (tmp_path / ".sops.yaml").write_text(yaml.safe_dump({"creation_rules": [rule]}))
    values = """
        base: &base
          # hide
          password: hunter2
          # show
          port: 1
        web:
          <<: *base
          port: 2
        hosts:
          # show
          - one
          # hide
          - two
    """
    (tmp_path / "values.yaml").write_text(values)
    fleet.write("values.yaml", tool("sops", "encrypt", "values.yaml", folder=tmp_path))
    source = fleet.chart([secret("login", values="{{ toJson .Values | b64enc }}")])
    source["helm"]["valuesFiles"] = ["values.yaml"]
    fleet.intent("shop", source=source)
    fleet.reconcile()
    given = base64.b64decode(data(fleet, clusters.a, "login", "Secret")["values"])
    assert yaml.safe_load(given) == yaml.safe_load(values)


def test_a_generated_key_goes_with_its_template_and_an_encoded_one_follows_git(fleet, clusters):
    auth = '{{ printf "%s:%s" .Values.user (randAlphaNum 16) | b64enc }}'
    template = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData:\n  auth: {auth}\n"
    fleet.intent("shop", source=fleet.chart(template + "  old: {{ randAlphaNum 16 }}\n"), values={"user": "alice"})
    fleet.reconcile()
    before = data(fleet, clusters.a, "login", "Secret")["auth"]
    fleet.chart(template)
    fleet.reconcile()
    assert data(fleet, clusters.a, "login", "Secret") == {"auth": before}
    fleet.intent("shop", source=fleet.chart(template), values={"user": "bob"})
    fleet.reconcile()
    after = data(fleet, clusters.a, "login", "Secret")["auth"]
    assert base64.b64decode(after) == base64.b64decode(before).replace(b"alice", b"bob")
    assert fleet.assert_idle(clusters).dry_runs == []


@pytest.mark.parametrize("keeps_file", [False, True])
def test_a_value_that_was_encrypted_is_not_shown_when_a_plain_one_takes_its_place(
    fleet, clusters, tmp_path, monkeypatch, keeps_file
):
    tool("age-keygen", "-o", tmp_path / "key")
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(tmp_path / "key"))
    arguments = ("--age", tool("age-keygen", "-y", tmp_path / "key").strip(), "--input-type=yaml", "--output-type=yaml")
    fleet.write("values.yaml", tool("sops", "encrypt", *arguments, "/dev/stdin", input="token: hunter2"))
    source = fleet.chart([config_map("app", token="{{ .Values.token }}", size="{{ .Values.size }}")])
    sealed = {"helm": source["helm"] | {"valuesFiles": ["values.yaml"]}}
    fleet.intent("shop", source=sealed, values={"size": "small"})
    fleet.reconcile()
    fleet.intent("shop", source=sealed if keeps_file else source, values={"token": "plain", "size": "large"})
    fleet.push()
    for run in (fleet.run("--dry-run", format="text"), fleet.run()):
        assert ("hunter2" in run.stdout, "small" in run.stdout) == (False, True)
    assert data(fleet, clusters.a, "app") == {"token": "plain", "size": "large"}
    assert fleet.assert_idle(clusters).dry_runs == []
