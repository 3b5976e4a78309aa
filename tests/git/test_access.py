"""HTTPS and SSH. libgit2 reads its settings once a process, so each run here has a process of its own."""

import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
from contextlib import suppress

import asyncssh
import pygit2
import pytest
import trustme

from reconciler.git.config import http_settings
from reconciler.git.proxy import git_proxy
from tests.support.fleet import config_map, tool
from tests.support.git_server import GitServer, Handler, Serving, git
from tests.support.proxies import in_a_loop

pytestmark = pytest.mark.clusters_on_demand


@pytest.fixture
def run(fleet, tmp_path):
    fleet.intent("shop", config_map("one"))
    fleet.push()
    (tmp_path / "home/.ssh").mkdir(parents=True)

    def run(repo, *arguments, **environment):
        options = ["--repo", repo, "--kubeconfig", fleet.kubeconfig, "--format", "json", *arguments]
        environment = os.environ | {"HOME": str(tmp_path / "home")} | environment
        done = subprocess.run(
            [sys.executable, "-m", "reconciler", *options], env=environment, capture_output=True, text=True
        )
        assert "s3cret" not in done.stdout + done.stderr
        result = json.loads(done.stdout)
        if result["ok"]:
            assert "status/a.yaml" in fleet.state_files()
        return [problem["code"] for problem in result["problems"]]

    return run


@pytest.fixture
def https(fleet, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("GIT_SSL_CAINFO", str(tmp_path / "ca.pem"))
    with GitServer(fleet.server.root, authority.issue_cert("127.0.0.1"), "x-access-token:s3cret") as server:
        server.repository = f"{server.url}/{fleet.name}.git"
        yield server


def test_https_with_a_token(run, https):
    assert run(https.repository) == ["git-denied"]
    assert run(https.repository, RECONCILER_GIT_TOKEN="wrong-s3cret") == ["git-denied"]
    assert run(https.repository, RECONCILER_GIT_TOKEN="s3cret", GIT_SSL_CAINFO="") == ["git-untrusted"]
    assert run(https.repository, RECONCILER_GIT_TOKEN="s3cret") == []


def test_a_password_in_the_url_works_and_is_never_shown(run, https, fleet):
    url = https.repository.replace("://", "://x-access-token:s3cret@")
    assert run(url.replace(".git", "-nothing.git")) == ["git-unreachable"]
    assert run(url) == []
    assert "s3cret" not in fleet.state_log()


def test_a_credential_helper_is_asked(run, https, tmp_path):
    (tmp_path / "home/.gitconfig").write_text("[credential]\nhelper = store\n")
    (tmp_path / "home/.git-credentials").write_text(https.url.replace("://", "://x-access-token:s3cret@") + "\n")
    assert run(https.repository) == []


def test_a_ci_checkouts_extra_header_goes_to_its_own_server_only(run, https, fleet):
    fleet.git("remote", "set-url", "origin", https.repository)
    fleet.git("config", f"http.{https.url}0/.extraheader", f"AUTHORIZATION: {https.authorization}")
    assert run(fleet.root) == ["git-denied"]
    fleet.git("config", f"http.{https.url}/.extraheader", f"AUTHORIZATION: {https.authorization}")
    assert run(fleet.root) == []


@pytest.mark.parametrize("scheme", ["http", "https", "ssh"])
def test_a_silent_server_meets_the_timeout(run, scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert run(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/fleet.git", "--timeout", "1s") == [
            "git-unreachable"
        ]


@pytest.fixture
def ssh(tmp_path):
    """An SSH server that runs git for one key. Gives its port and its public key."""
    host, user = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    user.write_private_key(tmp_path / "key")

    async def serve(session):
        program, path = shlex.split(session.command)
        child = await asyncio.create_subprocess_exec(
            "git", program[4:], path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

        async def pump(reader, writer, end):
            with suppress(OSError, asyncssh.Error):
                while data := await reader.read(65536):
                    writer.write(data)
            end()

        await asyncio.gather(
            pump(session.stdin, child.stdin, child.stdin.close),
            pump(child.stdout, session.stdout, lambda: session.exit(0)),
        )
        await child.wait()

    async def listen():
        keys = asyncssh.import_authorized_keys(user.export_public_key().decode())
        options = {
            "server_host_keys": [host],
            "authorized_client_keys": keys,
            "process_factory": serve,
            "encoding": None,
        }
        return await asyncssh.listen("127.0.0.1", 0, **options)

    with in_a_loop(listen) as server:
        yield server.get_port(), host.export_public_key().decode()


def test_ssh_needs_a_known_host_key_and_a_key_of_ours(run, ssh, fleet, tmp_path):
    port, host_key = ssh
    url, key = f"ssh://git@127.0.0.1:{port}{fleet.origin}", str(tmp_path / "key")
    known_hosts = tmp_path / "home/.ssh/known_hosts"
    assert run(url, RECONCILER_SSH_KEY=key) == ["git-untrusted"]
    another = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    known_hosts.write_text(f"[127.0.0.1]:{port} {another}")
    assert run(url, RECONCILER_SSH_KEY=key) == ["git-untrusted"]
    known_hosts.write_text(f"[127.0.0.1]:{port} {host_key}")
    assert run(url) == ["git-denied"]
    assert run(url, RECONCILER_SSH_KEY=key) == []
    (tmp_path / "key").rename(tmp_path / "home/.ssh/id_ed25519")
    assert run(url) == []


def test_lines_of_known_hosts_that_cannot_be_read_are_passed_over(run, ssh, fleet, tmp_path):
    port, host_key = ssh
    url, key = f"ssh://git@127.0.0.1:{port}{fleet.origin}", str(tmp_path / "key")
    known_hosts, entry = tmp_path / "home/.ssh/known_hosts", f"[127.0.0.1]:{port} {host_key.strip()}"
    odd = [
        "truncated.test ssh-ed25519",
        "x",
        "|1|bad| ssh-rsa AAAA",
        "new.test ssh-future AAAA",
        "<<<<<<< HEAD",
        "é é é",
    ]
    odd += [f"@cert-authority *.test {host_key}", f"{'long' * 100} {host_key}", f"# {entry}"]
    known_hosts.write_text("\n".join(odd))
    assert run(url, RECONCILER_SSH_KEY=key) == ["git-untrusted"]
    known_hosts.write_text("\r\n".join([*odd, f"other.test,{entry} a comment"]), "utf-8-sig")
    assert run(url, RECONCILER_SSH_KEY=key) == []
    known_hosts.write_text(f"{entry}\n")
    tool("ssh-keygen", "-H", "-f", known_hosts)
    assert run(url, RECONCILER_SSH_KEY=key) == []
    known_hosts.write_text(f"{entry}\n@revoked * {host_key}")
    assert run(url, RECONCILER_SSH_KEY=key) == ["git-untrusted"]


def test_a_checkouts_own_authority_is_trusted(run, https, fleet, tmp_path):
    fleet.git("remote", "set-url", "origin", https.repository)
    fleet.git("config", f"http.{https.url}.sslCAInfo", str(tmp_path / "ca.pem"))
    assert run(fleet.root, RECONCILER_GIT_TOKEN="s3cret", GIT_SSL_CAINFO="") == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_checkouts_proxy_for_its_origin_is_used(run, https, fleet, proxy, scheme):
    with GitServer(fleet.server.root, password="x-access-token:s3cret") as plain:
        url = f"{(plain if scheme == 'http' else https).url}/{fleet.name}.git"
        fleet.git("remote", "set-url", "origin", url)
        settings = {"RECONCILER_GIT_TOKEN": "s3cret", "no_proxy": ""}
        wrong = proxy.replace("s3cret", "wrong-s3cret")
        fleet.git("config", f"http.{url}.proxy", wrong)
        assert run(fleet.root, **settings) == ["git-unreachable"]
        fleet.git("config", f"http.{url}.proxy", proxy)
        fleet.git("config", "http.proxy", wrong)
        assert run(fleet.root, **settings) == []
        fleet.git("config", f"http.{url}.proxy", wrong)
        assert run(fleet.root, **settings | {"no_proxy": "127.0.0.0/8"}) == []
        assert run(url, **settings, **{f"{scheme}_proxy": wrong}) == ["git-unreachable"]


@pytest.mark.parametrize(
    "url",
    [
        "https://git.test/team/fleet.git",
        "https://GIT.test:443/team/fleet.git",
        "https://git.test/teams",
        "https://git.test:8443/team",
        "https://ann@git.test/team/other",
        "https://eu.git.test/team/fleet.git",
        "https://a.eu.git.test/",
        "http://git.test/team",
    ],
)
def test_the_closest_setting_for_a_url_is_the_one_that_git_takes(repo, url):
    scopes = [
        "git.test/team/fleet.git",
        "git.test",
        "ann@git.test/team",
        "git.test/team/",
        "*.git.test",
        "git.test:8443",
    ]
    for scope in scopes:
        repo.git("config", f"http.https://{scope}.proxy", scope)
    repo.git("config", "http.proxy", "any")
    ours = http_settings(pygit2.Repository(repo.root).config, url, "proxy")[-1]
    assert ours == git(repo.root, "config", "--get-urlmatch", "http.proxy", url)


def test_a_key_that_is_locked_does_not_hide_the_next(run, ssh, fleet, tmp_path):
    (port, host_key), keys = ssh, tmp_path / "home/.ssh"
    (keys / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    tool("ssh-keygen", "-t", "ed25519", "-N", "locked", "-f", keys / "id_ed25519")
    (tmp_path / "key").rename(keys / "id_rsa")
    assert run(f"ssh://git@127.0.0.1:{port}{fleet.origin}") == []


def test_a_rewritten_url_gets_the_credentials_of_where_it_leads(run, https, ssh, fleet, tmp_path):
    (port, host_key), config = ssh, tmp_path / "home/.gitconfig"
    (tmp_path / "home/.ssh/known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    over_ssh = f"ssh://git@127.0.0.1:{port}{fleet.origin}"
    config.write_text(f'[url "{over_ssh}"]\ninsteadOf = {https.repository}\n')
    assert run(https.repository, RECONCILER_SSH_KEY=str(tmp_path / "key")) == []
    config.write_text(f'[url "{https.repository}"]\ninsteadOf = {over_ssh}\n')
    assert run(over_ssh, RECONCILER_GIT_TOKEN="s3cret") == []


def test_a_url_is_rewritten_only_once(run, https, fleet, tmp_path):
    short = https.repository.removesuffix("git")
    (tmp_path / "home/.gitconfig").write_text(f'[url "{short}git"]\ninsteadOf = {short}\n')
    fleet.git("remote", "set-url", "origin", short)
    for repo in (short, short, fleet.root):
        assert run(repo, RECONCILER_GIT_TOKEN="s3cret") == []


def test_credentials_are_found_in_netrc_and_in_settings_that_the_environment_gives(run, https, tmp_path):
    header = f"Authorization: {https.authorization}"
    key = f"http.{https.url}/.extraHeader"
    assert run(https.repository, GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0=key, GIT_CONFIG_VALUE_0=header) == []
    (tmp_path / "config").write_text(f"[http]\nextraHeader = {header}\n")
    assert run(https.repository, GIT_CONFIG_GLOBAL=str(tmp_path / "config")) == []
    (tmp_path / "config").rename(tmp_path / "home/.gitconfig")
    assert run(https.repository, GIT_CONFIG_GLOBAL=os.devnull) == ["git-denied"]
    (tmp_path / "home/.gitconfig").unlink()
    (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login x-access-token password s3cret\n")
    assert run(https.repository) == []


def test_a_rule_that_adds_a_token_counts_at_every_run(run, https, tmp_path):
    base = https.url.replace("://", "://x-access-token:s3cret@")
    (tmp_path / "home/.gitconfig").write_text(f'[url "{base}/"]\ninsteadOf = {https.url}/\n')
    assert [run(https.repository), run(https.repository)] == [[], []]


def test_of_an_origins_urls_the_first_has_the_state(run, fleet, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", str(fleet.origin), "backup.git")
    fleet.git("remote", "set-url", "--add", "origin", str(tmp_path / "backup.git"))
    assert run(fleet.root) == []
    assert git(tmp_path / "backup.git", "branch", "--list", "reconciler/*") == ""


def test_a_setting_in_another_encoding_does_no_harm(run, fleet, tmp_path):
    (tmp_path / "home/.gitconfig").write_bytes("[user]\nname = Jörg\n".encode("latin-1"))
    assert run(fleet.root) == []


@pytest.mark.parametrize("is_checkout", [False, True])
def test_a_push_is_rewritten_from_the_url_as_written(run, https, fleet, tmp_path, is_checkout):
    rules = [(fleet.url, "insteadOf", "host:fleet"), (https.repository, "pushInsteadOf", "host:fleet")]
    rules += [(f"{fleet.url}-elsewhere", "pushInsteadOf", fleet.url)]
    (tmp_path / "home/.gitconfig").write_text("".join('[url "{}"]\n{} = {}\n'.format(*rule) for rule in rules))
    fleet.git("remote", "set-url", "origin", "host:fleet")
    repo = fleet.root if is_checkout else "host:fleet"
    assert run(repo) == ["git-denied"]
    assert run(repo, RECONCILER_GIT_TOKEN="s3cret") == []


def test_a_source_that_is_rewritten_to_the_fleets_server_gets_the_token(run, https, fleet):
    fleet.write("apps/web/one.yaml", config_map("web"))
    commit = fleet.push()
    source = {"git": {"url": f"https://git.test/{fleet.name}.git", "ref": commit}, "path": "apps/web"}
    fleet.intent("web", source=source)
    fleet.push()
    fleet.git("config", f"url.{https.url}/.insteadOf", "https://git.test/")
    fleet.git("remote", "set-url", "origin", source["git"]["url"])
    assert run(fleet.root, RECONCILER_GIT_TOKEN="s3cret") == []


@pytest.mark.parametrize("is_own", [False, True])
def test_the_token_goes_by_where_urls_lead_and_not_by_how_they_are_written(run, https, fleet, tmp_path, is_own):
    fleet.write("apps/web/one.yaml", config_map("web"))
    fleet.intent("web", source={"git": {"url": "git@other.test:apps", "ref": fleet.push()}, "path": "apps/web"})
    fleet.push()
    rules = [
        (https.repository if is_own else fleet.url, "git@own.test:fleet"),
        (https.repository, "git@other.test:apps"),
    ]
    (tmp_path / "home/.gitconfig").write_text("".join('[url "{}"]\ninsteadOf = {}\n'.format(*rule) for rule in rules))
    assert run("git@own.test:fleet", RECONCILER_GIT_TOKEN="s3cret") == ([] if is_own else ["git-denied"])


def test_a_push_that_is_rewritten_goes_through_origins_proxy(repo):
    repo.git("config", "remote.origin.proxy", "http://proxy.test:3128")
    repo.git("config", "url.https://push.test/fleet.pushInsteadOf", repo.git("remote", "get-url", "origin"))
    assert git_proxy("https://push.test/fleet", pygit2.Repository(repo.root).config) == "http://proxy.test:3128"


def test_a_sections_name_in_another_encoding_is_refused_in_words(run, fleet, tmp_path):
    (tmp_path / "home/.gitconfig").write_bytes('[branch "café"]\nremote = origin\n'.encode("latin-1"))
    assert run(fleet.root) == ["git-unsupported"]


class _Redirect(Handler):
    def serve(self):
        self.answer(301, headers=[("Location", self.server.to + self.path)])


@pytest.mark.parametrize("is_private", [False, True])
def test_a_redirect_to_another_host_is_followed_with_no_credentials(run, fleet, tmp_path, is_private):
    fleet.write("apps/web/one.yaml", config_map("web"))
    commit = fleet.push()
    password = "x-access-token:s3cret" if is_private else None
    with GitServer(fleet.server.root, password=password) as other, Serving(_Redirect) as moved:
        moved.to = other.url.replace("127.0.0.1", "localhost")
        source = {"git": {"url": f"{moved.url}/{fleet.name}.git", "ref": commit}, "path": "apps/web"}
        fleet.intent("web", source=source)
        fleet.push()
        (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login x-access-token password s3cret\n")
        (tmp_path / "home/.gitconfig").write_text(f"[http]\nextraHeader = Authorization: {other.authorization}\n")
        assert run(fleet.url) == ["git-denied"] * is_private


def test_with_a_mirror_on_disk_the_state_is_pushed_to_the_server(run, fleet, tmp_path):
    git(tmp_path, "clone", "--quiet", "--mirror", str(fleet.origin), "mirror.git")
    fleet.git("config", f"url.{tmp_path}/mirror.git.insteadOf", fleet.url)
    fleet.git("config", f"url.{fleet.url}.pushInsteadOf", fleet.url)
    assert run(fleet.root) == []
    assert "state" not in git(tmp_path / "mirror.git", "branch")


def test_a_url_is_never_rewritten_twice(run, fleet, tmp_path):
    rules = [(fleet.url, "https://git.test/fleet"), (f"{fleet.url}-elsewhere", fleet.url)]
    (tmp_path / "home/.gitconfig").write_text("".join('[url "{}"]\ninsteadOf = {}\n'.format(*rule) for rule in rules))
    assert run("https://git.test/fleet") == ["git-unsupported"]


def test_the_system_config_is_the_one_that_the_environment_names(run, fleet, tmp_path):
    (tmp_path / "system").write_text(f'[url "{fleet.url}"]\ninsteadOf = host:fleet\n')
    assert run("host:fleet", GIT_CONFIG_SYSTEM=str(tmp_path / "system"), GIT_CONFIG_NOSYSTEM="") == []
