import asyncio
import base64
import itertools
import json
import os
import sys
import threading

import pytest
import trustme
import yaml

from reconciler.kube import api as api_module
from reconciler.kube.api import connect
from reconciler.kube.connector import from_secret
from reconciler.kube.discovery import CONFIG_MAPS, Resource
from reconciler.kube.errors import ApiError, Unreachable
from reconciler.kube.kubeconfig import Kubeconfig
from reconciler.model.spec.connection import SecretRef
from tests.support.clusters import Interceptor
from tests.support.fleet import config_map, crd, secret
from tests.support.proxies import socks_proxy


def using(kubeconfig, action, context="a", timeout=30):
    async def run():
        async with connect(Kubeconfig(str(kubeconfig)).credentials(context), "test", timeout) as api:
            return await action(api)

    return asyncio.run(run())


async def look(api):
    return (await api.get(Resource("v1", "Namespace", "namespaces", namespaced=False), "", "default"))["metadata"][
        "name"
    ]


def test_every_character_survives_an_apply(fleet, clusters):
    text = "😀 é \x7f \x80 \x85 \x9f \u2028 \u2029 \ufeff \ufffe \uffff \t \\u0041 end"
    fleet.intent("shop", config_map("one", text=text))
    fleet.reconcile()
    assert clusters.a.get("ConfigMap", fleet.at("one"))["data"]["text"] == text
    fleet.assert_idle(clusters)


def test_an_apply_refuses_an_unknown_field_of_any_kind(fleet, clusters, name):
    spec = {"type": "object", "properties": {"size": {"type": "integer"}}}
    clusters.a.create(crd(group := f"{name}.test", "Widget", schema={"type": "object", "properties": {"spec": spec}}))
    clusters.a.kubectl("wait", "--for=condition=Established", f"crd/widgets.{group}")
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "one"}}
    fleet.intent("built-in", config_map("one") | {"dota": {}})
    fleet.intent("custom", widget | {"spec": {"dota": 1}})
    fleet.intent("metadata", widget | {"metadata": {"name": "two", "dota": {}}})
    errors = fleet.reconcile(ok=False).errors
    assert {each["intent"] for each in errors if ".dota" in each["message"]} == {"built-in", "custom", "metadata"}


def test_a_name_stays_a_name_in_a_url(fleet, clusters):
    name = f"{fleet.name}:a b?c#d"
    fleet.intent("shop", {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": name}})
    fleet.reconcile()
    assert clusters.a.names("Role", fleet.name) == [name]


@pytest.mark.parametrize("expires", [False, True])
def test_a_list_is_paged_and_starts_again_if_it_expires(clusters, name, tmp_path, monkeypatch, expires):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 2)
    clusters.a.namespace(name)
    for letter in "abcde":
        clusters.a.create(config_map(letter), name)
    pages = []

    def expire(method, path):
        pages.append(path)
        return (410, b'{"kind": "Status", "reason": "Expired"}') if expires and "continue" in path else None

    with Interceptor(clusters.a, expire) as proxy:
        kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        items = using(kubeconfig, lambda api: api.list(CONFIG_MAPS, namespace=name))
    assert [(i["apiVersion"], i["kind"], i["metadata"]["name"]) for i in items] == [
        ("v1", "ConfigMap", n) for n in "abcde"
    ]
    assert len(pages) == 3


def test_too_many_requests_waits_as_told_within_the_deadline(clusters, tmp_path):
    delays = ["0", "0"]

    def throttle(method, path):
        return (429, b"", [("Retry-After", delays.pop())]) if delays else None

    with Interceptor(clusters.a, throttle) as proxy:
        kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert using(kubeconfig, look) == "default"
        delays += ["3600"]
        with pytest.raises(ApiError, match="429"):
            using(kubeconfig, look, timeout=1.5)
        delays += ["0"] * 12
        with pytest.raises(ApiError, match="429"):
            using(kubeconfig, look)
        assert delays == ["0"]


@pytest.mark.parametrize("count", [3, 16, 100])
def test_requests_that_hang_hold_up_no_others_until_there_are_sixteen(clusters, tmp_path, count):
    together = threading.Barrier(min(count, 16), timeout=30)
    numbers = itertools.count()

    def hold(method, path):
        if next(numbers) < together.parties:
            together.wait()

    async def look_at_once(api):
        return await asyncio.gather(*(look(api) for _ in range(count)))

    with Interceptor(clusters.a, hold) as proxy:
        kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert using(kubeconfig, look_at_once) == ["default"] * count


def test_a_new_namespace_is_judged_once_however_many_want_it(fleet, clusters):
    for name in ("one", "two", "three"):
        fleet.intent(name, config_map(name))
    with clusters.audit() as requests:
        fleet.reconcile()
    assert sum("dryRun=All" in uri for _, _, uri in requests) == 1


def test_a_controllers_write_during_a_diff_is_not_reported_as_our_change(fleet, clusters, tmp_path):
    fleet.intent("shop", config_map("one", key="old"))
    fleet.reconcile()
    edits = [{"metadata": {"annotations": {"theirs": "new"}}}]

    def meddle(method, path):
        if "dryRun" in path and edits:
            clusters.a.patch("ConfigMap", fleet.at("one"), edits.pop())

    fleet.intent("shop", config_map("one", key="new"))
    with Interceptor(clusters.a, meddle) as proxy:
        fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        (change,) = fleet.reconcile("--dry-run").json["changes"]
    assert [field["path"] for field in change["fields"]] == ["data.key"]


def plugin(tmp_path, *answers, script=None):
    """An exec plugin that gives these answers in turn."""
    (tmp_path / "answers").write_text("".join(json.dumps({"status": answer}) + "\n" for answer in answers))
    script = script or (
        "import os, pathlib; file = pathlib.Path(os.environ['ANSWERS']);"
        "first, rest = file.read_text().split('\\n', 1); file.write_text(rest); print(first)"
    )
    env = [{"name": "ANSWERS", "value": str(tmp_path / "answers")}]
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": sys.executable,
            "args": ["-c", script],
            "env": env,
        }
    }


async def look_twice(api):
    return [await look(api), await look(api)]


def test_a_plugin_is_asked_again_when_its_token_expires_or_is_rejected(clusters, tmp_path):
    token = clusters.a.token
    answers = {"token": token, "expirationTimestamp": "2000-01-01T00:00:00Z"}, {"token": "revoked"}, {"token": token}
    kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", user=plugin(tmp_path, *answers))
    assert using(kubeconfig, look_twice) == ["default"] * 2
    assert (tmp_path / "answers").read_text() == ""


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("raise SystemExit('please log in')", "failed: please log in"),
        ("print('{}')", "no ExecCredential"),
        ("import signal; signal.pause()", "no answer in 2s"),
    ],
)
def test_a_plugin_that_fails_never_leaves_us_anonymous(clusters, tmp_path, script, words):
    kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", user=plugin(tmp_path, script=script))
    with clusters.audit() as requests, pytest.raises(Unreachable, match=words):
        using(kubeconfig, look, timeout=2)
    assert requests == []


def test_a_token_file_is_read_again_when_it_rotates(clusters, tmp_path):
    (tmp_path / "token").write_text("stale\n")

    async def rotate(api):
        with pytest.raises(Unreachable, match="credentials"):
            await look(api)
        (tmp_path / "token").write_text(clusters.a.token + "\n")
        return await look(api)

    assert using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user={"tokenFile": "token"}), rotate) == "default"


def test_impersonation_is_honoured(clusters, tmp_path):
    user = {"token": clusters.a.token, "as": "nobody"}
    with pytest.raises(ApiError, match='User "nobody" cannot get'):
        using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user=user), look)
    user["as-groups"] = ["system:masters"]
    assert using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user=user), look) == "default"


def test_a_client_certificate_signs_in_from_the_file_or_from_a_plugin(clusters, tmp_path):
    issued = clusters.sandbox.authority.issue_cert("ann.test", common_name="ann", organization_name="system:masters")
    certificate, key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    (tmp_path / "key.pem").write_bytes(key)
    for user in (
        {"client-certificate-data": base64.b64encode(certificate).decode(), "client-key": "key.pem"},
        plugin(tmp_path, {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}),
    ):
        assert using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user=user), look) == "default"


def test_a_server_is_verified(clusters, tmp_path):
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    del config["clusters"][0]["cluster"]["certificate-authority-data"]
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    with pytest.raises(Unreachable, match="not trusted"):
        using(tmp_path / "kubeconfig", look)


def with_cluster(clusters, tmp_path, **fields):
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= fields
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    return tmp_path / "kubeconfig"


def test_the_kubeconfigs_authority_is_the_only_one_that_is_trusted(clusters, tmp_path, monkeypatch):
    clusters.sandbox.authority.cert_pem.write_to_path(tmp_path / "system.pem")
    for variable in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(variable, str(tmp_path / "system.pem"))
    other = {"certificate-authority-data": base64.b64encode(trustme.CA().cert_pem.bytes()).decode()}
    with pytest.raises(Unreachable, match="not trusted"):
        using(with_cluster(clusters, tmp_path, **other), look)
    assert using(with_cluster(clusters, tmp_path, **other, **{"insecure-skip-tls-verify": True}), look) == "default"


def test_a_server_may_be_verified_under_another_name_than_its_host(clusters, tmp_path):
    moved = {"server": clusters.a.url.replace("127.0.0.1", "localhost")}
    with pytest.raises(Unreachable, match="not trusted"):
        using(with_cluster(clusters, tmp_path, **moved), look)
    assert using(with_cluster(clusters, tmp_path, **moved, **{"tls-server-name": "127.0.0.1"}), look) == "default"


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({"token": "s3cret\r\nImpersonate-User: admin"}, "has a line break"),
        ({"client-certificate-data": "czNjcmV0", "client-key-data": "czNjcmV0"}, "certificates cannot be used"),
    ],
)
def test_a_broken_credential_is_named_and_not_shown(clusters, tmp_path, user, words):
    with pytest.raises(Unreachable, match=words) as raised:
        using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user=user), look)
    assert "s3cret" not in str(raised.value)


def test_a_key_that_is_not_the_certificates_is_named(clusters, tmp_path):
    one, other = (clusters.sandbox.authority.issue_cert("ann.test") for _ in range(2))
    parts = {"client-certificate-data": one.cert_chain_pems[0], "client-key-data": other.private_key_pem}
    user = {key: base64.b64encode(pem.bytes()).decode() for key, pem in parts.items()}
    with pytest.raises(Unreachable, match="certificate and its own key"):
        using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user=user), look)


def test_a_broken_authority_is_skipped_beside_a_good_one(clusters, tmp_path):
    def trusting(pem):
        return with_cluster(clusters, tmp_path, **{"certificate-authority-data": base64.b64encode(pem).decode()})

    broken = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    assert using(trusting(broken + clusters.sandbox.authority.cert_pem.bytes()), look) == "default"
    with pytest.raises(Unreachable, match="holds no certificate"):
        using(trusting(broken), look)


def test_only_http_is_spoken(clusters, tmp_path):
    (tmp_path / "api/v1/namespaces").mkdir(parents=True)
    (tmp_path / "api/v1/namespaces/default").write_text('{"metadata": {"name": "default"}}')
    with pytest.raises(Unreachable, match="does not speak HTTP"):
        using(with_cluster(clusters, tmp_path, server=f"file://{tmp_path}"), look)


def test_a_connection_is_kept_for_the_next_request(clusters, tmp_path):
    async def look_often(api):
        return [await look(api) for _ in range(20)]

    with socks_proxy() as (url, asked):
        assert using(with_cluster(clusters, tmp_path, **{"proxy-url": url}), look_often) == ["default"] * 20
    assert len(asked) == 1


def test_a_pass_trusts_the_systems_authorities_where_the_kubeconfig_names_none(fleet, clusters, tmp_path, monkeypatch):
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    (tmp_path / "ca.pem").write_bytes(
        base64.b64decode(config["clusters"][0]["cluster"].pop("certificate-authority-data"))
    )
    fleet.kubeconfig = tmp_path / "kubeconfig"
    fleet.kubeconfig.write_text(yaml.safe_dump(config))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    fleet.intent("shop", config_map("one"))
    fleet.push()
    fleet.run_apart()
    assert clusters.a.names("ConfigMap", fleet.name) == ["one"]


def test_files_merge_and_a_context_may_hold_slashes_and_colons(clusters, tmp_path):
    context = "default/api-eu:6443/kube:admin"
    (tmp_path / "more").write_text(
        yaml.safe_dump({"contexts": [{"name": context, "context": {"cluster": "a", "user": "admin"}}]})
    )
    paths = os.pathsep.join(map(str, (tmp_path / "more", tmp_path / "absent", clusters.kubeconfig)))
    assert using(paths, look, context) == "default"


def test_a_plugin_is_not_run_beside_a_credential_that_is_written_out(clusters, tmp_path):
    issued = clusters.sandbox.authority.issue_cert("ann.test", common_name="ann", organization_name="system:masters")
    issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    (tmp_path / "token").write_text(clusters.a.token)
    failing = plugin(tmp_path, script="raise SystemExit('it was run')")
    for user in (
        {"token": clusters.a.token},
        {"tokenFile": "token"},
        dict.fromkeys(("client-certificate", "client-key"), "both.pem"),
    ):
        assert using(clusters.kubeconfig_with(tmp_path / "kubeconfig", user=user | failing), look) == "default"


def test_no_credential_goes_over_plain_http(clusters, tmp_path):
    tokens = []
    with Interceptor(clusters.a) as proxy:
        proxy.route = lambda token: tokens.append(token) or clusters.a
        for url in (proxy.url, proxy.url.replace("://", "://ann:s3cret@")):
            assert using(clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": url}), look) == "default"
    assert tokens == ["", ""]


def test_a_server_with_an_authority_and_no_scheme_is_https(clusters, tmp_path):
    servers = {"a": clusters.a.url.removeprefix("https://")}
    assert using(clusters.kubeconfig_with(tmp_path / "kubeconfig", servers=servers), look) == "default"


def test_a_server_that_is_draining_is_asked_again_if_it_says_when(clusters, tmp_path):
    delays = ["0", "0"]
    with Interceptor(clusters.a, lambda *_: delays and (503, b"", [("Retry-After", delays.pop())])) as proxy:
        kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
        assert using(kubeconfig, look) == "default"
        for more in (["3600"], ["0"] * 11):
            delays += more
            with pytest.raises(ApiError, match="503"):
                using(kubeconfig, look)
            assert delays == []


def test_a_long_name_for_the_server_is_sent_as_it_is(clusters, tmp_path):
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["tls-server-name"] = f"{'a' * 80}.test"
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    with pytest.raises(Unreachable, match=f"not trusted .* '{'a' * 80}.test'"):
        using(tmp_path / "kubeconfig", look)


def test_one_secret_may_hold_a_context_for_each_cluster(clusters, name):
    clusters.a.namespace(name)
    clusters.a.create(secret("all", kubeconfig=clusters.kubeconfig.read_text()), name)
    home = Kubeconfig(str(clusters.kubeconfig)).credentials("a")
    for kube in clusters.all:
        found = asyncio.run(from_secret(home, SecretRef(name="all", context=kube.name), name, 30))
        assert found.server == kube.url


def test_a_check_that_runs_in_a_pod_uses_its_kubeconfig_and_not_that_pods_cluster(fleet, clusters, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", clusters.c.url.rpartition(":")[2])
    fleet.cluster("a", connection={"inCluster": True})
    fleet.cluster("b", connection={"secretRef": {"name": "b"}})
    fleet.intent("shop", config_map("one"), on="ab")
    assert fleet.reconcile("--dry-run").changes == ["create a ConfigMap/one", "create b ConfigMap/one"]


def test_a_context_of_any_name_stands_in_for_its_server(fleet, clusters):
    fleet.remove("clusters/b.yaml")
    fleet.cluster("prod", connection={"server": clusters.b.url, "auth": {"oidc": {"audience": "prod"}}})
    fleet.intent("shop", config_map("one"), on=["prod"])
    fleet.reconcile()
    assert clusters.b.names("ConfigMap", fleet.name) == ["one"]
