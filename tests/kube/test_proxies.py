"""Reaching an API server through a proxy."""

import pytest
import yaml

from reconciler.kube.errors import Unreachable
from reconciler.proxies import proxy_for
from tests.kube.test_client import look, using
from tests.support.fleet import config_map
from tests.support.proxies import socks_proxy


def moved(clusters, file, host, **more):
    """A kubeconfig that has cluster a under another name for this machine."""
    config = yaml.safe_load(clusters.kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    cluster |= {"server": cluster["server"].replace("127.0.0.1", host), "tls-server-name": "127.0.0.1", **more}
    file.write_text(yaml.safe_dump(config))
    return file


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("10.0.0.0/8", "10.96.0.1:443", "11.0.0.1"),
        ("fd00::/8", "[fd00::1]:6443", "[fe00::1]"),
        ("10.0.0.1", "10.0.0.1", "110.0.0.1"),
        ("[fd00::1]:6443", "[fd00::1]:6443", "[fd00::1]"),
        ("fd00::1", "[fd00::1]", "[fd00::2]"),
        ("*.corp.test", "api.eu.corp.test", "corp.test"),
        (".corp.test", "api.corp.test", "corp.test"),
        ("corp.test", "corp.test", "mycorp.test"),
        ("other.test, CORP.test ,", "api.Corp.test", "corp.test.example"),
        ("api.test:6443", "api.test:6443", "api.test"),
        ("api.test:443", "api.test", "api.test:6443"),
        ("", "127.0.0.2", "0.0.0.0"),
        ("10.0.0.0/99,:,*x", "localhost:1", "10.0.0.1"),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, no_proxy, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert [proxy_for(f"https://{host}/path") for host in (exempt, proxied)] == [None, "http://proxy.test:3128"]


def test_the_environments_proxy_is_used_unless_no_proxy_has_the_server(clusters, proxy, tmp_path, monkeypatch):
    kubeconfig = moved(clusters, tmp_path / "kubeconfig", "0.0.0.0")
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    assert using(kubeconfig, look) == "default"
    monkeypatch.setenv("HTTPS_PROXY", proxy.replace("s3cret", "wrong-s3cret"))
    with pytest.raises(Unreachable, match=r"\(the proxy answered 407\)$"):
        using(kubeconfig, look)
    for wrong, words in (
        (proxy.replace("http:", "https:"), "at the proxy: the TLS"),
        ("http://a:b", "proxy's address"),
    ):
        monkeypatch.setenv("HTTPS_PROXY", wrong)
        with pytest.raises(Unreachable, match=words):
            using(kubeconfig, look)
    for no_proxy in ("0.0.0.0/8", "0.0.0.0:" + clusters.a.url.rpartition(":")[2], "*"):
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert using(kubeconfig, look) == "default"


def test_a_socks5_proxy_url_finds_the_host_and_carries_a_whole_sync(fleet, clusters, tmp_path, driver):
    with socks_proxy() as (url, asked):
        fleet.kubeconfig = moved(clusters, tmp_path / "kubeconfig", "api.private.test", **{"proxy-url": url})
        fleet.intent("shop", config_map("one"))
        fleet.push()
        driver.run()
        driver.close()
    assert (set(asked), clusters.a.names("ConfigMap", fleet.name)) == ({"api.private.test"}, ["one"])
    with pytest.raises(Unreachable, match="at the proxy"):
        using(fleet.kubeconfig, look)
