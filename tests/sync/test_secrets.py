import base64
import json

import pytest
import yaml

from tests.support.fleet import config_map, secret, tool
from tests.support.git_server import Handler, Serving
from tests.support.waiting import until

pytestmark = pytest.mark.clusters_on_demand

MARKER = "hunter2-8f3a1c"


def test_a_secrets_value_is_in_no_report_and_no_commit(fleet, clusters):
    runs = []
    for value in (MARKER, MARKER[::-1]):
        fleet.intent("shop", secret("login", password=value))
        fleet.push()
        for format in ("text", "json"):
            for arguments in (["--dry-run", "--verbose"], ["render"], [], ["status"], ["history", "shop"]):
                runs.append(fleet.run(*arguments, format=format))
    everything = fleet.state_log() + "".join(run.stdout + run.stderr for run in runs)
    assert 'data.password: "(secret)" → "(secret)"' in everything
    for value in (MARKER, MARKER[::-1]):
        assert value not in everything
        assert base64.b64encode(value.encode()).decode() not in everything
    assert base64.b64decode(clusters.a.get("Secret", fleet.at("login"))["data"]["password"]).decode() == MARKER[::-1]


def test_a_new_value_is_a_new_revision_though_no_recorded_digest_covers_it(fleet, clusters):
    fleet.cluster("a", values={"pin": "1111"})
    fleet.intent("shop", secret("login", password=MARKER, pin="${{ cluster.values.pin }}"))
    fleet.reconcile()
    first = fleet.state("decisions/shop.yaml")

    fleet.intent("other", config_map("one"))
    assert fleet.reconcile().decision("shop")["revision"] == 1
    fleet.cluster("a", values={"pin": "2222"})
    assert fleet.previewed().decision("shop")["revision"] == 2
    fleet.intent("shop", secret("login", password="another", pin="${{ cluster.values.pin }}"))
    assert fleet.previewed().decision("shop")["revision"] == 3

    last = fleet.state("decisions/shop.yaml")
    assert last["targets"][0]["digest"] == first["targets"][0]["digest"]
    assert "inputs" not in last["desired"]
    fleet.assert_idle(clusters)


def test_a_key_dropped_from_string_data_goes(fleet, clusters):
    fleet.intent("shop", secret("login", user="ann", password=MARKER))
    fleet.reconcile()
    fleet.intent("shop", secret("login", user="ann"))
    fleet.reconcile()
    assert list(clusters.a.get("Secret", fleet.at("login"))["data"]) == ["user"]


@pytest.fixture
def encrypt(tools, tmp_path, monkeypatch):
    tool("age-keygen", "-o", tmp_path / "key")
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(tmp_path / "key"))
    recipient = tool("age-keygen", "-y", tmp_path / "key").strip()

    def encrypt(body, only="^(data|stringData)$"):
        options = ["--age", recipient, "--encrypted-regex", only, "--filename-override", "secret.yaml"]
        return tool("sops", "encrypt", *options, input=yaml.safe_dump(body))

    return encrypt


@pytest.mark.parametrize("kustomized", [False, True])
def test_an_encrypted_secret_is_decrypted_only_to_diff_and_apply(fleet, clusters, encrypt, monkeypatch, kustomized):
    if kustomized:
        fleet.write("apps/kustomization.yaml", {"resources": ["login.yaml"], "commonAnnotations": {"a": "b"}})
    fleet.intent("shop", source={"path": "apps"})
    runs = []
    for revision, value in enumerate(("first", MARKER), 1):
        fleet.write("apps/login.yaml", encrypt(secret("login", password=value) | {"data": {"user": "YW5u"}}))
        runs += [
            fleet.reconcile("--dry-run"),
            fleet.run("--verbose", format="text"),
            fleet.run("render", "--show-secrets"),
        ]
        assert runs[-3].decision("shop")["revision"] == revision
    encoded = base64.b64encode(MARKER.encode()).decode()
    live = clusters.a.get("Secret", fleet.at("login"))
    assert live["data"] == {"password": encoded, "user": "YW5u"}
    everything = fleet.state_log() + "".join(run.stdout + run.stderr for run in runs)
    assert MARKER not in everything and encoded not in everything

    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    fleet.validate()
    fleet.assert_idle(clusters)
    fleet.write("apps/login.yaml", encrypt(secret("login", password="third")))
    assert "SOPS_AGE_KEY_FILE" in fleet.previewed(ok=False).errors[0]["message"]
    assert clusters.a.get("Secret", fleet.at("login")) == live


def test_a_secret_that_would_be_applied_still_encrypted_is_refused(files, encrypt):
    sealed = yaml.safe_load(encrypt(secret("login", password=MARKER)))
    without_block = {key: value for key, value in sealed.items() if key != "sops"}
    files.intent("shop", source={"path": "apps/login.yaml"})
    for body in (
        without_block,
        secret("login", file=yaml.safe_dump(sealed)),
        encrypt(config_map("one")),
        encrypt(secret("x", a="b"), ".*"),
    ):
        files.write("apps/login.yaml", body)
        assert files.error()["code"] == "encrypted"


def test_a_refusal_that_quotes_a_secrets_value_is_redacted(fleet, clusters, encrypt):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": fleet.name}}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": fleet.name}}
    checks = [{"expression": "false", "messageExpression": "'too weak: ' + string(object.data.password)"}]
    policy = {"matchConstraints": {"resourceRules": [rule], **here}, "validations": checks}
    clusters.a.namespace(fleet.name)
    clusters.a.create({**head, "kind": "ValidatingAdmissionPolicy", "spec": policy})
    clusters.a.create(
        {
            **head,
            "kind": "ValidatingAdmissionPolicyBinding",
            "spec": {"policyName": fleet.name, "validationActions": ["Deny"]},
        }
    )
    probe = (
        clusters.a.path("Secret", f"{fleet.name}/") + "?dryRun=All",
        json.dumps(secret("x", password="x")),
        {"Content-Type": "application/json"},
    )
    until(lambda: clusters.a.send("POST", *probe)[0] == 422)

    fleet.write("apps/login.yaml", encrypt(secret("sealed", password=MARKER)))
    fleet.intent("sealed", source={"path": "apps"})
    fleet.intent("plain", secret("plain", password=MARKER))
    run = fleet.previewed("--verbose", ok=False)
    assert [error["message"].endswith("too weak: (secret)") for error in run.errors] == [True, True]
    everything = run.stdout + run.stderr + fleet.state_log()
    assert MARKER not in everything and base64.b64encode(MARKER.encode()).decode() not in everything


class KeyServer(Handler):
    def serve(self):
        self.server.tokens.append(self.headers.get("X-Vault-Token"))
        self.body()
        self.answer(403)


@pytest.mark.parametrize("in_a_group", [False, True])
def test_only_the_operator_chooses_which_key_server_gets_our_credentials(fleet, encrypt, monkeypatch, in_a_group):
    monkeypatch.setenv("VAULT_TOKEN", "ours")
    monkeypatch.delenv("VAULT_ADDR", raising=False)
    with Serving(KeyServer) as vault:
        vault.tokens, body = [], yaml.safe_load(encrypt(secret("login", password=MARKER)))
        key = {"vault_address": vault.url, "engine_path": "sops", "key_name": "key", "enc": "vault:v1:AAAA"}
        keys = {"hc_vault": [key | {"created_at": "2030-01-01T00:00:00Z"}]}
        body["sops"] = body["sops"] | {"age": []} | ({"key_groups": [keys]} if in_a_group else keys)
        fleet.write("apps/login.yaml", body)
        fleet.intent("shop", source={"path": "apps/login.yaml"})
        monkeypatch.setenv("RECONCILER_SOPS_TRUSTED", vault.url[:-1])
        (error,) = fleet.reconcile("--dry-run", ok=False).errors
        assert (vault.tokens, f"{vault.url} was not asked" in error["message"]) == ([], True)
        monkeypatch.setenv("RECONCILER_SOPS_TRUSTED", f"arn:aws:kms:eu-west-1:1,{vault.url}/")
        fleet.run("--dry-run", ok=False)
    assert set(vault.tokens) == {"ours"}


@pytest.mark.parametrize("script", ["echo sops 3.9.4", "echo flag provided but not defined >&2; exit 1"])
def test_a_sops_that_is_too_old_is_named(fleet, encrypt, tmp_path, monkeypatch, script):
    fleet.write("apps/login.yaml", encrypt(secret("login", password=MARKER)))
    fleet.intent("shop", source={"path": "apps"})
    (tmp_path / "sops").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "sops").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (error,) = fleet.reconcile(ok=False).errors
    assert error["code"] == "missing-program" and "sops 3.10 or later" in error["message"]
