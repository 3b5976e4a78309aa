"""`connection.server` with `auth`. The clouds are stand-ins on loopback; the libraries are the vendors' own."""

import base64
import hashlib
import hmac
import json
import sys
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
import yaml

from tests.controller.test_deploy import DEPLOY, token
from tests.docs.test_examples import EXAMPLES, OF_OTHERS
from tests.support.clusters import Clusters, Interceptor
from tests.support.fleet import config_map
from tests.support.identity_providers import Provider
from tests.support.waiting import until


def authority(clusters):
    return (clusters.sandbox.folder / "ca.pem").read_text()


def reach(fleet, clusters, server, **auth):
    """The fleet's only cluster is there, and no context has its name."""
    for file in fleet.root.glob("clusters/*"):
        file.unlink()
    fleet.cluster("m", connection={"server": server, "certificateAuthority": authority(clusters), "auth": auth})
    fleet.intent("shop", config_map("one"), on="m")


@pytest.fixture
def pod_token(tmp_path, clusters, monkeypatch):
    """The file that a cloud projects into a pod."""
    for name in ("REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(clusters.sandbox.folder / "ca.pem"))
    (file := tmp_path / "token").write_text("the-pods-token")
    return file


def signer_of(bearer, cluster):
    """The access key that has signed an EKS token for this cluster, by the steps of Signature Version 4."""
    url = urlsplit(base64.urlsafe_b64decode(bearer.removeprefix("k8s-aws-v1.") + "==").decode())
    query = dict(parse_qsl(url.query))
    given, (key_id, *scope) = query.pop("X-Amz-Signature"), query["X-Amz-Credential"].split("/")
    headers = f"host:{url.netloc}\nx-k8s-aws-id:{cluster}\n\nhost;x-k8s-aws-id"
    request = "\n".join(
        ("GET", "/", urlencode(sorted(query.items()), quote_via=quote), headers, hashlib.sha256().hexdigest())
    )
    signed = "\n".join(
        ("AWS4-HMAC-SHA256", query["X-Amz-Date"], "/".join(scope), hashlib.sha256(request.encode()).hexdigest())
    )
    key = f"AWS4secret-of-{key_id}".encode()
    for part in (*scope, signed):
        key = hmac.digest(key, part.encode(), "sha256")
    is_right = (key.hex(), query["Action"], scope[1]) == (given, "GetCallerIdentity", "eu-west-1")
    return key_id if is_right and query["X-Amz-Security-Token"] == "session" else None


@pytest.mark.parametrize("role", [None, "arn:aws:iam::111122223333:role/deployer"])
def test_eks(fleet, clusters, pod_token, monkeypatch, role):
    def sts(path, form):
        action, key = form["Action"], form["RoleArn"].rpartition("/")[2]
        fields = {"AccessKeyId": key, "SecretAccessKey": f"secret-of-{key}", "SessionToken": "session"}
        inner = "".join(f"<{k}>{v}</{k}>" for k, v in (fields | {"Expiration": "2100-01-01T00:00:00Z"}).items())
        return (
            f"<{action}Response><{action}Result><Credentials>{inner}</Credentials></{action}Result></{action}Response>"
        )

    def route(bearer):
        return clusters.a if signer_of(bearer, "prod") == ("deployer" if role else "pod") else None

    with Provider(clusters.sandbox.authority, sts) as provider, Interceptor(clusters.a, route=route) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", provider.url)
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/pod")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(pod_token))
        reach(fleet, clusters, server.url, aws={"cluster": "prod", "region": "eu-west-1", "role": role})
        assert fleet.reconcile().changes == ["create m ConfigMap/one"]
        assert provider.forms[0]["WebIdentityToken"] == "the-pods-token"
        reach(fleet, clusters, server.url, aws={"cluster": "another", "region": "eu-west-1", "role": role})
        assert "does not accept our credentials" in fleet.reconcile(ok=False).errors[0]["message"]


def test_gke(fleet, clusters, pod_token, monkeypatch, tmp_path):
    def sts(path, form):
        return {"access_token": "from-google", "token_type": "Bearer", "expires_in": 3600}

    with (
        Provider(clusters.sandbox.authority, sts) as provider,
        Interceptor(clusters.a, route={"from-google": clusters.a}.get) as server,
    ):
        federation = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/fleet/providers/hub",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{provider.url}/v1/token",
            "credential_source": {"file": str(pod_token)},
        }
        (tmp_path / "federation.json").write_text(json.dumps(federation))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "federation.json"))
        reach(fleet, clusters, server.url, gcp={})
        assert fleet.reconcile().changes == ["create m ConfigMap/one"]
    assert provider.forms[0]["subject_token"] == "the-pods-token"
    assert "auth/userinfo.email" in provider.forms[0]["scope"]


@pytest.fixture
def entra(clusters, pod_token, monkeypatch):
    def answer(path, form):
        assert path == "/tenant/oauth2/v2.0/token"
        return {"access_token": "from-entra", "token_type": "Bearer", "expires_in": 3600}

    with Provider(clusters.sandbox.authority, answer) as provider:
        settings = {"AUTHORITY_HOST": provider.url, "TENANT_ID": "tenant", "CLIENT_ID": "client"}
        for name, value in (settings | {"FEDERATED_TOKEN_FILE": str(pod_token)}).items():
            monkeypatch.setenv(f"AZURE_{name}", value)
        yield provider


def test_aks(fleet, clusters, entra, driver):
    with Interceptor(clusters.a, route={"from-entra": clusters.a}.get) as server:
        reach(fleet, clusters, server.url, azure={})
        fleet.push()
        driver.run()
        driver.close()
    assert clusters.a.names("ConfigMap", fleet.name) == ["one"]
    form = entra.forms[0]
    assert (form["client_assertion"], form["scope"]) == (
        "the-pods-token",
        "6dae42f8-4368-4678-94ff-3960e28e3630/.default",
    )


@pytest.mark.parametrize("base", [("--base", "main"), ()])
@pytest.mark.parametrize("trick", ["edit", "add", "another state branch"])
def test_a_pull_request_cannot_point_a_credential_at_another_server(fleet, clusters, entra, base, trick):
    stolen = []
    with (
        Interceptor(clusters.a, route={"from-entra": clusters.a}.get) as server,
        Interceptor(clusters.a, route=stolen.append) as thief,
    ):
        reach(fleet, clusters, server.url, azure={})
        fleet.reconcile()
        assert fleet.run("--dry-run", *base, repo=fleet.root).codes == []
        fleet.git("switch", "--quiet", "--create", "change")
        connection = {"server": thief.url, "certificateAuthority": authority(clusters), "auth": {"azure": {}}}
        for name in "xy" if trick == "add" else "m":
            fleet.cluster(name, connection=connection)
        if trick == "another state branch":
            fleet.document("reconciler.yaml", "Settings", fleet.name, stateBranch="elsewhere")
        fleet.commit()
        assert "unvetted" in fleet.run("--dry-run", *base, repo=fleet.root, ok=None).codes
    assert stolen == []


def test_a_missing_library_is_named(fleet, clusters, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    reach(fleet, clusters, f"{clusters.a.url}/prod", aws={"cluster": "prod"})
    assert 'pip install ".[aws]"' in fleet.reconcile(ok=False).errors[0]["message"]


def test_outside_a_pod_a_context_of_the_clusters_name_stands_in(fleet, clusters):
    fleet.cluster("a", connection={"server": "https://127.0.0.1:9", "auth": {"oidc": {"audience": "a"}}})
    fleet.intent("shop", config_map("one"))
    assert fleet.reconcile().changes == ["create a ConfigMap/one"]


@pytest.mark.parametrize(
    ("connection", "words"),
    [
        ({"server": "http://eu.test", "auth": {"gcp": {}}}, "with https://"),
        ({"server": "https://eu.test"}, "needs auth"),
        ({"server": "https://eu.test", "auth": {"gcp": None}}, "gcp: {}"),
        ({"server": "https://eu.test", "auth": {"gcp": {}, "azure": {}}}, "exactly one"),
        ({"server": "https://eu.test", "auth": {"gcp": {}}, "context": "eu"}, "one of context"),
        ({"auth": {"gcp": {}}}, "goes with server"),
        ({"server": "https://eu.test", "auth": {"gcp": {}}, "certificateAuthority": "ca.pem"}, "no certificate"),
    ],
)
def test_a_connection_that_cannot_work_is_refused(files, connection, words):
    files.cluster("a", connection=connection)
    assert words in files.error()["message"]


def test_an_authority_may_be_base64_or_folded(fleet, clusters, entra):
    pem = authority(clusters)
    with Interceptor(clusters.a, route={"from-entra": clusters.a}.get) as server:
        reach(fleet, clusters, server.url, azure={})
        for written in (base64.b64encode(pem.encode()).decode(), " ".join(pem.split("\n")), pem.replace("\n", "\r\n")):
            fleet.cluster(
                "m", connection={"server": server.url, "certificateAuthority": written, "auth": {"azure": {}}}
            )
            assert fleet.reconcile().codes == []


def test_a_member_trusts_the_hubs_service_account_by_oidc(fleet, programs, tmp_path, monkeypatch, tools, spawn):
    with Clusters.started(programs, "hub", audited=False, issuer=True) as hubs:
        hub = hubs.hub
        hub.kubectl("apply", "--kustomize", DEPLOY)
        hub.kubectl(
            "create",
            "clusterrolebinding",
            "keys",
            "--clusterrole=system:service-account-issuer-discovery",
            "--group=system:unauthenticated",
        )
        config = yaml.safe_load(EXAMPLES[OF_OTHERS["trust"]])
        config["jwt"][0]["issuer"] |= {"url": hub.url, "certificateAuthority": authority(hubs)}
        (tmp_path / "trust.json").write_text(json.dumps(config))
        with Clusters.started(
            programs, "eu", audited=False, more_flags=[f"--authentication-config={tmp_path}/trust.json"]
        ) as members:
            member = members.eu
            member.user(
                "hub:system:serviceaccount:reconciler:reconciler",
                {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
            )
            (account := tmp_path / "account").mkdir()
            own = token(hub, "reconciler/reconciler")
            for file, text in (("ca.crt", authority(hubs)), ("namespace", "reconciler"), ("token", own)):
                (account / file).write_text(text)
            monkeypatch.setenv("RECONCILER_SERVICE_ACCOUNT", str(account))
            monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(hub.url).port))

            for audience, words in (("us-1", "does not accept our credentials"), (hub.url, "could act as us")):
                reach(fleet, members, member.url, oidc={"audience": audience})
                assert words in fleet.reconcile(ok=False).errors[0]["message"]
            reach(fleet, members, member.url, oidc={"audience": "eu-1"})
            fleet.push()
            spawn(["controller", f"--repo={fleet.url}", "--listen=127.0.0.1:0"]).logs("create ConfigMap", cluster="m")
            member.delete("ConfigMap", fleet.at("one"))
            assert until(lambda: member.names("ConfigMap", fleet.name)) == ["one"]
