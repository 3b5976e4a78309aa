"""Our committer identity, and SSH signatures on commits. As in git, ssh-keygen signs and verifies."""

import base64
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import pygit2
from msgspec import Struct

from reconciler import programs
from reconciler.model.problems import Problem, Refusal

DEFAULT_EMAIL = "reconciler@localhost"
SIGNING_KEY = "RECONCILER_GIT_SIGNING_KEY"
_SSH_SIGNATURE = b"-----BEGIN SSH SIGNATURE-----"
_TRAILER = "Reconciler-Committer"


class Committer(Struct, frozen=True):
    name: str
    email: str
    key: Path | None
    """A private key, or the public half of one that the SSH agent has."""

    @classmethod
    def of_this_process(cls) -> "Committer":
        name, email, key = (
            os.environ.get(each, "").strip()
            for each in ("RECONCILER_GIT_AUTHOR_NAME", "RECONCILER_GIT_AUTHOR_EMAIL", SIGNING_KEY)
        )
        if re.search(r"[<>\n]", name) or not re.fullmatch(r"([^<>\s]+@[^<>\s]+)?", email):
            message = "RECONCILER_GIT_AUTHOR_NAME takes a name, and RECONCILER_GIT_AUTHOR_EMAIL an address, with no <>"
            raise Refusal.of("git-identity", message)
        return cls(name or "reconciler", email or DEFAULT_EMAIL, Path(key).expanduser().absolute() if key else None)

    def marked(self, message: str) -> str:
        """With a custom email, add a trailer that marks the commit as ours for as long as we are its committer."""
        return message if self.email == DEFAULT_EMAIL else f"{message.rstrip()}\n\n{_TRAILER}: {self.email}\n"

    def sign(self, content: bytes) -> str:
        assert self.key is not None
        try:
            return _ssh_keygen(["-Y", "sign", "-n", "git", "-f", self.key], {}, content).decode()
        except programs.ProgramError as error:
            message = (
                f"{self.key} cannot sign: {error}. Give {SIGNING_KEY} a private key with no passphrase, or a public "
                "key whose other half is in the SSH agent."
            )
            raise Refusal.of("git-identity", message) from None


def is_ours(commit: pygit2.Commit) -> bool:
    email = commit.committer.raw_email
    return email == DEFAULT_EMAIL.encode() or f"{_TRAILER}: ".encode() + email in commit.raw_message.splitlines()


def is_by_our_key(commit: pygit2.Commit) -> bool:
    """Whether the commit's signature names our key. The signature is not verified."""
    return _key_of(commit.gpg_signature[0] or b"") == _public_key(Committer.of_this_process())


def why_not_allowed(commit: pygit2.Commit, allowed_signers: Path) -> str | None:
    """None if an allowed signer signed the commit, with a key that was valid at the commit's time."""
    signature, content = commit.gpg_signature
    if not signature or not content:
        return "is not signed"
    if not signature.startswith(_SSH_SIGNATURE):
        return "is not signed with an SSH key"
    if _is_allowed(signature, content, commit.commit_time, _listed(allowed_signers)):
        return None
    return f"is not signed by a key in {allowed_signers}"


def why_not_ours(commit: pygit2.Commit, allowed_signers: Path) -> str | None:
    """None if the commit is signed by our key, or by one listed for our email, such as our previous key.

    A process with no key of its own cannot push, and accepts any allowed signer.
    """
    committer, (signature, content) = Committer.of_this_process(), commit.gpg_signature
    if committer.key is None or not signature or not content:
        return why_not_allowed(commit, allowed_signers)
    listed = _listed(allowed_signers) + f"\n{committer.email} {_public_key(committer)}\n".encode()
    return (
        None if _is_allowed(signature, content, commit.commit_time, listed, committer.email) else "is not signed by us"
    )


def _listed(allowed_signers: Path) -> bytes:
    """The allowed signers file. It is read each time, so that a running controller sees changes."""
    try:
        return "\n".join(allowed_signers.read_text("utf-8-sig").splitlines()).encode() + b"\n"
    except (OSError, UnicodeDecodeError) as error:
        message = f"the allowed signers cannot be read as UTF-8 text: {error}"
        raise Refusal(Problem("unsigned", message, file=str(allowed_signers))) from None


def _public_key(committer: Committer) -> str:
    """Our public key, taken from a signature, as the key file may be either the private or the public key."""
    return _key_of(committer.sign(b"").encode())


def _key_of(signature: bytes) -> str:
    """The public key in an SSH signature: length-prefixed at byte 10, and starting with its length-prefixed type."""
    with suppress(ValueError):
        blob = base64.b64decode(b"".join(signature.splitlines()[1:-1]))
        key = blob[14 : 14 + int.from_bytes(blob[10:14])]
        return f"{key[4 : 4 + int.from_bytes(key[:4])].decode()} {base64.b64encode(key).decode()}"
    return ""


@lru_cache(maxsize=64)
def _is_allowed(signature: bytes, content: bytes, time: int, listed: bytes, principal: str | None = None) -> bool:
    files = {"signature": signature, "signers": listed}
    # ssh-keygen reads this in its own time zone, which is set to UTC.
    common = ["-f", "signers", "-s", "signature", f"-Overify-time={datetime.fromtimestamp(time, UTC):%Y%m%d%H%M%S}"]
    principals = [principal] if principal else []
    with suppress(programs.ProgramError):
        principals = (
            principals or _ssh_keygen(["-Y", "find-principals", *common], files).decode(errors="replace").splitlines()
        )
    for each in principals:
        with suppress(programs.ProgramError):
            return bool(_ssh_keygen(["-Y", "verify", "-n", "git", "-I", each, *common], files, content))
    return False


def _ssh_keygen(arguments: Sequence[str | Path], files: dict[str, bytes], stdin: bytes = b"") -> bytes:
    if not shutil.which("ssh-keygen"):
        raise Refusal.of("missing-program", "signatures need the ssh-keygen program. Install OpenSSH 8.9 or later.")
    env = {
        "TZ": "UTC",
        "SSH_ASKPASS": os.devnull,
        "SSH_ASKPASS_REQUIRE": "force",
        **programs.inherited("SSH_AUTH_SOCK"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        return programs.run("ssh-keygen", arguments, Path(folder), env, stdin)
