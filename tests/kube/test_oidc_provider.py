"""A kubeconfig with `auth-provider: oidc`."""

import base64
import json
import subprocess
import sys

import pytest
import yaml

from reconciler.kube.errors import Unreachable
from tests.kube.test_client import look, using
from tests.support.clusters import Interceptor
from tests.support.identity_providers import Provider


def jwt(year):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": (year - 1970) * 365 * 86400}).encode()).decode()
    return f"e30.{claims.rstrip('=')}.signature"


@pytest.fixture
def signed_in(clusters, tmp_path, name):
    """Writes the kubeconfig. The provider takes each refresh token once, and the server takes only a fresh token."""
    unspent = {name}

    def answer(path, form):
        if path == "/.well-known/openid-configuration":
            return {"token_endpoint": f"{provider.url}/token"}
        if form["refresh_token"] not in unspent:
            return 400, {"error": "invalid_grant"}
        unspent.clear()
        return {"access_token": "x", "token_type": "Bearer", "id_token": jwt(2100), "refresh_token": "second"}

    def written(**config):
        usual = {"client-id": "kubectl", "idp-issuer-url": provider.url, "id-token": jwt(2000), "refresh-token": name}
        usual["idp-certificate-authority"] = str(clusters.sandbox.folder / "ca.pem")
        user = {"auth-provider": {"name": "oidc", "config": {k: v for k, v in (usual | config).items() if v}}}
        return clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": server.url}, user=user)

    with (
        Provider(clusters.sandbox.authority, answer) as provider,
        Interceptor(clusters.a, route={jwt(2100): clusters.a}.get) as server,
    ):
        written.provider = provider
        yield written


@pytest.mark.parametrize("token", [jwt(2000), None])
def test_an_expired_token_is_renewed_once_and_saved_for_kubectl(signed_in, token):
    kubeconfig = signed_in(**{"id-token": token})
    kubeconfig.write_text("# Mine.\n" + kubeconfig.read_text())
    kubeconfig.chmod(0o600)
    assert [using(kubeconfig, look) for _ in range(2)] == ["default"] * 2
    saved = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (saved["id-token"], saved["refresh-token"], len(signed_in.provider.forms)) == (jwt(2100), "second", 1)
    assert (kubeconfig.read_text().splitlines()[0], kubeconfig.stat().st_mode & 0o777) == ("# Mine.", 0o600)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"refresh-token": "spent"}, "invalid_grant"),
        ({"refresh-token": None}, "no refresh-token. Sign in again"),
        ({"idp-certificate-authority": None}, "CERTIFICATE_VERIFY_FAILED"),
    ],
)
def test_a_token_that_cannot_be_renewed_never_leaves_us_anonymous(signed_in, clusters, config, words):
    with clusters.audit() as requests, pytest.raises(Unreachable, match=words):
        using(signed_in(**config), look)
    assert requests == []


def test_the_slow_libraries_are_not_loaded_for_a_token_that_is_fresh(signed_in, fleet):
    fleet.remove("clusters/b.yaml")
    fleet.remove("clusters/c.yaml")
    fleet.push()
    command = [sys.executable, "-X", "importtime", "-m", "reconciler", "--repo", fleet.url]
    done = subprocess.run(
        [*command, "--kubeconfig", signed_in(**{"id-token": jwt(2100)})], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, loaded & {"aiohttp", "kubernetes", "boto3", "google.auth", "azure"}) == (0, set())
