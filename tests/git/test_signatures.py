"""Who makes our commits, and whose commits we take. git itself signs the source's, and checks ours."""

import pytest

from tests.support.fleet import STATE, config_map, tool
from tests.support.git_server import git

pytestmark = pytest.mark.clusters_on_demand

US = "deploy@example.com"


class Keys:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "allowed_signers"
        for name in ("ann", "eve", "us", "next"):
            tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
        self.allow(ann="ann@example.com", us=US)

    def allow(self, **principals):
        self.file.write_text(
            "".join(f"{who} {(self.folder / f'{name}.pub').read_text()}" for name, who in principals.items())
        )

    def sign_as(self, checkout, name):
        for key, value in (
            ("gpg.format", "ssh"),
            ("user.signingKey", self.folder / str(name)),
            ("commit.gpgSign", bool(name)),
        ):
            git(checkout, "config", key, str(value))


@pytest.fixture
def keys(fleet, tmp_path, monkeypatch):
    keys = Keys(tmp_path)
    settings = {"GIT_AUTHOR_NAME": "Déploy Bot", "GIT_AUTHOR_EMAIL": US, "GIT_SIGNING_KEY": tmp_path / "us"}
    for name, value in (settings | {"ALLOWED_SIGNERS": keys.file}).items():
        monkeypatch.setenv(f"RECONCILER_{name}", str(value))
    keys.sign_as(fleet.root, "ann")
    fleet.intent("shop", config_map("one"))
    fleet.push()
    return keys


def test_state_commits_have_the_name_given_and_pass_a_hosts_rule_on_signatures(fleet, keys):
    git(fleet.origin, "config", "gpg.ssh.allowedSignersFile", str(keys.file))
    (hook := fleet.origin / "hooks/pre-receive").write_text(
        "#!/bin/sh\nread old new ref && git verify-commit $(git rev-list $new --not --all)\n"
    )
    hook.chmod(0o755)
    fleet.run()
    assert set(git(fleet.origin, "log", "--format=%G? %GS %an %ce", STATE).splitlines()) == {f"G {US} Déploy Bot {US}"}


@pytest.mark.parametrize("signer", [None, "eve"])
def test_a_source_commit_that_no_allowed_signer_signed_changes_nothing(fleet, clusters, keys, driver, signer):
    driver.run()
    keys.sign_as(fleet.root, signer)
    fleet.intent("shop", config_map("two"))
    fleet.push()
    driver.run()
    assert [problem["code"] for problem in driver.problems] == ["unsigned"]
    assert clusters.a.names("ConfigMap", fleet.name) == ["one"]
    assert fleet.run("--dry-run", ok=False).codes == ["unsigned"]
    keys.sign_as(fleet.root, "ann")
    fleet.push()
    driver.run()
    assert (driver.problems, clusters.a.names("ConfigMap", fleet.name)) == ([], ["two"])


@pytest.mark.parametrize("signer", [None, "eve", "ann"])
def test_a_state_commit_that_we_did_not_sign_retires_nothing(fleet, clusters, keys, driver, signer):
    driver.run()
    ours = git(fleet.origin, "rev-parse", STATE)
    git(fleet.root.parent, "clone", "--quiet", "--branch", STATE, str(fleet.origin), "state")
    keys.sign_as(clone := fleet.root.with_name("state"), signer)
    git(clone, "config", "user.email", US)
    fleet.edit_state(
        "decisions/shop.yaml", (clone / "decisions/shop.yaml").read_text().replace("Active", "Retiring") + "\n"
    )
    driver.run()
    assert [problem["code"] for problem in driver.problems] == ["unsigned"]
    assert clusters.a.names("ConfigMap", fleet.name) == ["one"]
    git(fleet.origin, "branch", "--force", STATE, ours)
    driver.run()
    assert driver.problems == []


def test_a_commit_that_was_changed_under_its_signature_is_refused(fleet, keys):
    forged = fleet.git("cat-file", "commit", "HEAD").replace("Change", "Another") + "\n"
    fleet.git("reset", "--quiet", git(fleet.root, "hash-object", "-w", "-t", "commit", "--stdin", input=forged))
    fleet.git("push", "--quiet", "--force", str(fleet.origin), "HEAD")
    assert fleet.run(ok=False).codes == ["unsigned"]


def test_signing_is_turned_on_by_one_pass_and_the_key_can_be_changed(fleet, clusters, keys, monkeypatch):
    unchecked = {"RECONCILER_ALLOWED_SIGNERS": None}
    fleet.run(env=unchecked | {"RECONCILER_GIT_SIGNING_KEY": None})
    assert "without --allowed-signers" in fleet.run(ok=False).errors[0]["message"]
    fleet.run(env=unchecked)
    fleet.assert_idle(clusters)
    monkeypatch.setenv("RECONCILER_GIT_SIGNING_KEY", str(keys.folder / "next"))
    fleet.run()
    keys.allow(ann="ann@example.com")
    fleet.assert_idle(clusters)


@pytest.mark.parametrize(
    ("entry", "ok"),
    [
        ('*@example.com namespaces="git"', True),
        ('ann@example.com namespaces="file"', False),
        ('ann@example.com valid-before="20200101"', False),
        ('ann@example.com valid-after="20200101"', True),
    ],
)
def test_the_files_options_count(fleet, keys, entry, ok):
    keys.allow(ann=entry)
    keys.file.write_text(keys.file.read_text() + "# Our team\n", "utf-8-sig", newline="\r\n")
    assert fleet.run(ok=ok).codes == ["unsigned"] * (not ok)


def test_a_key_that_cannot_sign_is_named_and_nothing_is_applied(fleet, clusters, keys):
    tool("ssh-keygen", "-q", "-p", "-N", "passphrase", "-f", keys.folder / "us")
    assert fleet.run(ok=False).codes == ["git-identity"]
    assert clusters.a.names("ConfigMap", fleet.name) == []


def test_a_revert_of_the_state_is_seen_under_any_name(fleet, keys, monkeypatch):
    monkeypatch.delenv("RECONCILER_ALLOWED_SIGNERS")
    fleet.run()
    first = git(fleet.origin, "rev-parse", STATE)
    fleet.intent("shop", config_map("two"))
    fleet.reconcile()
    git(
        fleet.origin,
        "branch",
        "--force",
        STATE,
        git(fleet.origin, "commit-tree", "-m", "Revert", "-p", STATE, first + "^{tree}"),
    )
    assert fleet.run(ok=False).codes == ["superseded"]
