"""Proving who we are to a git server, and checking who it is.

libgit2 knows nothing of credential helpers or `http.extraheader`, and pygit2 accepts any SSH host key
unless told otherwise. This fills those gaps, so that what works for `git fetch` works here.
"""

import base64
import netrc
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pygit2
from pygit2.enums import CredentialType

from reconciler.git.config import http_settings
from reconciler.model.problems import Refusal

Credential = pygit2.UserPass | pygit2.Keypair | pygit2.Username
_NO_CIPHER = base64.b64encode(b"openssh-key-v1\0\0\0\0\4none\0")[:-4]
_DEFAULT_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa")


def without_password(text: str) -> str:
    """For URLs and messages that quote them. Over HTTP, a lone user name is often a token."""
    return re.sub(r"(?<=://)[^/\s]*:[^/\s]*@|(?:(?<=http://)|(?<=https://))[^/\s]*@", "", text)


def configure(url: str, home: pygit2.Repository, timeout: float) -> None:
    # libgit2 has no default timeout, and a connect timeout alone also cuts off healthy fetches.
    pygit2.settings.server_timeout = pygit2.settings.server_connect_timeout = max(1, int(timeout * 1000))
    pygit2.settings.cache_max_size(2**20)  # Its default of 256 MiB is more than a controller uses in all.
    pygit2.settings.mwindow_file_limit = 32  # Each fetch adds a pack, whose file would otherwise stay open.
    configured = http_settings(home.config, url, "sslCAInfo")[-1:]
    if url.startswith("https://") and (authorities := os.environ.get("GIT_SSL_CAINFO") or "".join(configured)):
        try:
            pygit2.settings.ssl_cert_file = str(Path(authorities).expanduser())
        except pygit2.GitError:
            raise Refusal.of(
                "git-untrusted",
                f"{authorities} has no certificates that can be read. Check GIT_SSL_CAINFO and http.sslCAInfo.",
            ) from None


class Access(pygit2.RemoteCallbacks):
    """The callbacks for one connection. `home` is the repository whose git config applies."""

    def __init__(self, url: str, home: pygit2.Repository, timeout: float, *, with_token: bool = True) -> None:
        super().__init__()
        self._token = os.environ.get("RECONCILER_GIT_TOKEN") if with_token else None
        self._url, self._home, self._timeout = url, home, timeout
        self._over_http = url.startswith(("http://", "https://"))
        self._untried: Iterator[Credential] | None = None
        self.is_redirected = False
        """Whether the server redirects to another host. libgit2 does not say which, so it gets no credentials."""

    def certificate_check(self, certificate: None, valid: bool, host: bytes) -> bool:
        if valid:
            return True
        name = host.decode(errors="replace")
        message = (
            f"the TLS certificate of {name} is not trusted. Name its authority's file in GIT_SSL_CAINFO."
            if self._over_http
            else f"the SSH host key of {name} is unknown or has changed. Check it, and put it in ~/.ssh/known_hosts."
        )
        raise Refusal.of("git-untrusted", message)

    def custom_headers(self) -> list[str]:
        headers: list[str] = []
        for value in () if self.is_redirected else http_settings(self._home.config, self._url, "extraHeader"):
            headers = [*headers, value] if value else []
        return headers

    def credentials(self, url: str, username_from_url: str | None, allowed_types: CredentialType) -> Credential:
        """libgit2 asks again after each rejection, for ever, so each credential is offered once."""
        if self.is_redirected:
            message = f"{without_password(self._url)} redirects to another host, which asks for credentials."
            raise Refusal.of("git-denied", f"{message} Write that host's URL instead.")
        user = username_from_url or "git"
        if allowed_types == CredentialType.USERNAME:
            return pygit2.Username(user)
        if self._untried is None:
            self._untried = self._passwords(self._url) if self._over_http else _keys(user)
        if credential := next(self._untried, None):
            return credential
        way_out = (
            "Set up a git credential helper, or for the fleet's own server set RECONCILER_GIT_TOKEN."
            if self._over_http
            else "Name a private key in RECONCILER_SSH_KEY, with any RECONCILER_SSH_PASSPHRASE, or use an agent."
        )
        raise Refusal.of("git-denied", f"{without_password(self._url)} accepted no credentials. {way_out}")

    def _passwords(self, url: str) -> Iterator[Credential]:
        if self._token:
            yield pygit2.UserPass(os.environ.get("RECONCILER_GIT_USERNAME", "x-access-token"), self._token)
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            if entry := netrc.netrc(Path.home() / ".netrc").hosts.get(urlsplit(url).hostname or ""):
                yield pygit2.UserPass(entry[0], entry[2])
        if not shutil.which("git") or "\n" in url:
            return
        try:
            answer = subprocess.run(
                ["git", "--git-dir", self._home.path, "credential", "fill"],
                input=f"url={url}\n\n",
                env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
                capture_output=True,
                text=True,
                timeout=self._timeout,
            ).stdout
        except subprocess.TimeoutExpired:
            return
        fields = dict(line.partition("=")[::2] for line in answer.splitlines())
        if "password" in fields:
            yield pygit2.UserPass(fields.get("username", ""), fields["password"])


def _keys(user: str) -> Iterator[Credential]:
    passphrase = os.environ.get("RECONCILER_SSH_PASSPHRASE")
    if named := os.environ.get("RECONCILER_SSH_KEY"):
        yield pygit2.Keypair(user, None, named, passphrase)
        return
    if os.environ.get("SSH_AUTH_SOCK"):
        yield pygit2.KeypairFromAgent(user)
    for name in _DEFAULT_KEYS:
        if (key := Path.home() / ".ssh" / name).is_file() and (passphrase or not _is_locked(key.read_bytes())):
            yield pygit2.Keypair(user, None, str(key), passphrase)


def _is_locked(key: bytes) -> bool:
    """Whether a key needs a passphrase. libgit2 tries no other key after one that it cannot open."""
    return b"ENCRYPTED" in key or (b"OPENSSH PRIVATE KEY" in key and _NO_CIPHER not in key)
