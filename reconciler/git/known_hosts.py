"""~/.ssh/known_hosts for libgit2. OpenSSH passes over a line that it cannot read, where libssh2 gives up."""

import base64
import re
from contextlib import suppress
from pathlib import Path

import platformdirs
import pygit2

from reconciler.locks import locked
from reconciler.model.values import digest

_HOST = re.compile(r"\|1\|[A-Za-z0-9+/]{27}=\|[A-Za-z0-9+/]{27}=|[][A-Za-z0-9_.:%-]{1,250}")
"""A hashed or plain host name."""
_KEY_TYPES = ("ssh-ed25519", "ssh-rsa", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521")


def use_known_hosts() -> None:
    """Points libgit2 at a home directory in the cache, whose known_hosts has only the usable lines."""
    file, lines = Path.home() / ".ssh/known_hosts", []
    with suppress(FileNotFoundError):
        lines = [line.split() for line in file.read_text("utf-8-sig", "replace").splitlines()]
    revoked = {words[3] for words in lines if len(words) > 3 and words[0] == "@revoked"}
    usable = (words[:3] for words in lines if len(words) > 2 and words[2] not in revoked and _is_entry(*words[:3]))
    text = "".join(
        f"{host} {kind} {key}\n" for hosts, kind, key in usable for host in hosts.split(",") if _HOST.fullmatch(host)
    )
    home = platformdirs.user_cache_path("reconciler") / "ssh" / digest(text)
    (copy := home / ".ssh/known_hosts").parent.mkdir(parents=True, exist_ok=True)
    with locked(home / "flock"):
        if not copy.exists() or copy.read_text("ascii") != text:
            copy.write_text(text, "ascii")
    pygit2.settings.homedir = str(home)


def _is_entry(hosts: str, kind: str, key: str) -> bool:
    """Whether a line is a valid entry. A decoded key starts with its type."""
    with suppress(ValueError):
        return (
            kind in _KEY_TYPES
            and not hosts.startswith("#")
            and base64.b64decode(key, validate=True)[4:].startswith(kind.encode())
        )
    return False
