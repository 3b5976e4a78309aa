"""Whoever pushed sees the outcome where they pushed: on a real Gitea, and on stand-ins for GitHub and GitLab."""

import json
import os
import re
import socket
import subprocess
from contextlib import suppress
from urllib.request import Request, urlopen

import pytest

from reconciler.kube.git_host import GitHost
from reconciler.model.problems import Refusal
from reconciler.sandbox.programs import install
from tests.conftest import users_cache
from tests.support.fleet import config_map, deployment
from tests.support.git_server import Handler, Serving
from tests.support.waiting import until

pytestmark = pytest.mark.clusters_on_demand


@pytest.fixture(scope="module")
def gitea(isolated, tmp_path_factory):
    """Its URL, and a token."""
    with users_cache(isolated):
        program = install(("gitea",)) / "gitea"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder, url = tmp_path_factory.mktemp("gitea"), f"http://127.0.0.1:{port}"
    (settings := folder / "app.ini").write_text(
        f"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\n"
        f"ROOT_URL = {url}/\nOFFLINE_MODE = true\nDISABLE_SSH = true\n[database]\nDB_TYPE = sqlite3\n"
        "[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n"
    )
    command, env = (
        [program, "--work-path", folder, "--config", settings],
        os.environ | {"GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT": "true"},
    )
    user = ["--username=acme", "--email=acme@example.com", "--random-password", "--must-change-password=false"]
    for step in (
        ["migrate"],
        ["admin", "user", "create", *user],
        ["admin", "user", "generate-access-token", "-u", "acme", "--raw", "--scopes=all"],
    ):
        done = subprocess.run([*command, *step], capture_output=True, text=True, env=env)
        assert done.returncode == 0, done.stdout + done.stderr

    def is_up():
        assert server.poll() is None
        with suppress(OSError):
            return urlopen(f"{url}/api/healthz").read()

    with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, env=env) as server:
        try:
            until(is_up)
            yield url, re.search("[0-9a-f]{40}", done.stdout)[0]  # Its log may come before or after.
        finally:
            server.kill()


def test_a_commit_is_pending_and_then_succeeds_or_fails_with_the_cause(fleet, driver, gitea, clusters, monkeypatch):
    url, token = gitea

    def ask(path, body=None):
        headers = {"Authorization": f"token {token}", "Content-Type": "application/json"}
        with urlopen(Request(f"{url}/api/v1/{path}", body and json.dumps(body).encode(), headers)) as answer:
            return json.load(answer)

    def pushed():
        commit = fleet.commit()
        fleet.git("push", "--quiet", fleet.url.replace("//", f"//acme:{token}@"), "HEAD")
        return commit

    def told(commit, state):
        def latest():
            found = ask(f"repos/acme/{fleet.name}/commits/{commit}/status")["statuses"] or ()
            return next((each for each in found if each["status"] == state), None)

        driver.run()
        status = until(latest)
        assert status["context"] == f"reconciler/{fleet.name}"
        return status["description"]

    ask("user/repos", {"name": fleet.name})
    fleet.url, driver.flags = f"{url}/acme/{fleet.name}.git", ["--git-provider=gitea"]
    for name in ("RECONCILER_GIT_TOKEN", "RECONCILER_COMMIT_STATUS_TOKEN"):
        monkeypatch.setenv(name, token)
    fleet.intent("web", deployment("web"))
    assert told(first := pushed(), "pending") == "Rolling out web"
    fleet.intent("held", config_map("one"), **{"bogus😀" + "x" * 200: 1})
    assert told(pushed(), "failure").startswith("Held: held: intents/held.yaml:")
    fleet.intent("held", config_map("two"), **{"bogus😀" + "x" * 200: 1})
    assert told(pushed(), "failure")
    fleet.intent("other", config_map("other"))
    assert told(pushed(), "success") == "All that it changes is applied"
    clusters.a.mark_ready(fleet.at("web"))
    assert told(first, "success")
    fleet.intent("web", deployment("web", image="web:2"))
    assert told(overtaken := pushed(), "pending")
    fleet.intent("web", deployment("web", bogus=1))
    assert told(bad := pushed(), "failure").startswith("Failed: web on a")
    fleet.intent("web", deployment("web", image="web:3"))
    assert told(fix := pushed(), "pending")
    clusters.a.mark_ready(fleet.at("web"))
    assert told(fix, "success") and told(bad, "failure") and told(overtaken, "failure")
    assert "failure" not in [each["status"] for each in ask(f"repos/acme/{fleet.name}/commits/{fix}/statuses")]
    clusters.a.patch("Deployment", fleet.at("web"), {"spec": {"template": {"spec": {"hostname": "x"}}}})
    assert told(fix, "success") and told(fix, "success")
    fleet.write("clusters/b.yaml", "spec: [")
    assert told(pushed(), "failure").startswith("Refused: clusters/b.yaml:")


@pytest.mark.parametrize(
    ("provider", "path", "header", "body"),
    [
        (
            "github",
            "/repos/{}/statuses/",
            ("Authorization", "Bearer s3cret"),
            {"state": "failure", "context": "reconciler/{}"},
        ),
        ("gitlab", "/projects/{}/statuses/", ("PRIVATE-TOKEN", "s3cret"), {"state": "failed", "name": "reconciler/{}"}),
    ],
)
def test_each_host_is_told_in_its_own_words_and_a_refusal_stops_nothing(fleet, provider, path, header, body):
    heard = []

    class Host(Handler):
        def serve(self):
            heard.append((self.path, self.headers[header[0]], json.loads(self.body())))
            self.answer(201 if heard[-1][2]["state"] == "pending" else 403)

    fleet.intent("web", config_map("one"))
    fleet.intent("held", config_map("two"), **{"😀" * 200: 1})
    commit, env = fleet.push(), {"RECONCILER_COMMIT_STATUS_TOKEN": "s3cret"}
    with Serving(Host) as host:
        flags = (f"--git-provider={provider}", f"--git-api={host.url}")
        fleet.run("--dry-run", *flags, env=env, ok=False)
        assert heard == []
        run = fleet.run(*flags, env=env, ok=False)
    asked, token, sent = heard[-1]
    assert (asked, token) == (path.format(fleet.name) + commit, header[1])
    assert sent.items() >= {key: value.format(fleet.name) for key, value in body.items()}.items()
    assert len(sent["description"]) <= 140 and max(sent["description"]) <= "\uffff"
    assert run.changes == ["create a ConfigMap/one"] and "answered 403" in run.stderr and "s3cret" not in run.stderr


@pytest.mark.parametrize(
    ("repository", "provider", "api", "found"),
    [
        ("git@github.com:acme/fleet.git", None, None, ("github", "https://api.github.com", "acme/fleet")),
        ("ssh://git@ssh.github.com:443/acme/fleet", None, None, ("github", "https://api.github.com", "acme/fleet")),
        (
            "https://gitlab.com/acme/ops/fleet.git/",
            None,
            None,
            ("gitlab", "https://gitlab.com/api/v4", "acme/ops/fleet"),
        ),
        ("ssh://git@git.test:2222/acme/fleet.git", "github", None, ("github", "https://git.test/api/v3", "acme/fleet")),
        (
            "https://x.test/git/acme/fleet",
            "gitea",
            "https://x.test/git/api/v1/",
            ("gitea", "https://x.test/git/api/v1", "acme/fleet"),
        ),
        ("https://git.test/acme/fleet", None, None, "--git-provider"),
        ("/srv/fleet", "gitea", None, "on no git host"),
    ],
)
def test_the_api_follows_from_the_repositorys_url(repository, provider, api, found):
    if isinstance(found, str):
        with pytest.raises(Refusal, match=found):
            GitHost.of(repository, "t", provider, api)
    else:
        assert GitHost.of(repository, "t", provider, api) == GitHost(*found, "t")
