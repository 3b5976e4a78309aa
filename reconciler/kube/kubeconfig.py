"""Reading kubeconfig files as kubectl does.

The official client's loader is not used. It goes on anonymously when an exec plugin fails, waits for
one for ever, ignores `as`, and reads `tokenFile` only once.
"""

import base64
import logging
import os
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path

from reconciler.documents.yaml_values import read_yaml
from reconciler.kube.auth.exec_plugin import run_plugin
from reconciler.kube.auth.issuer import Issuer
from reconciler.kube.auth.oidc_provider import TOKENS, oidc_provider
from reconciler.kube.credentials import Credentials, pem
from reconciler.kube.errors import Unreachable
from reconciler.model.problems import FieldPath, Refusal, suggestion
from reconciler.model.values import Json, as_list, dig

log = logging.getLogger(__name__)

_SECTIONS = ("context", "cluster", "user")
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Kubeconfig:
    def __init__(self, paths: str | None = None, *, text: bytes | None = None) -> None:
        """`paths` is a list like $KUBECONFIG, which is the default. Nothing is read until it is needed.

        Or else it is `text` from a Secret.
        """
        self._text, self._current = text, ""
        self._paths = paths or os.environ.get("KUBECONFIG") or "~/.kube/config"
        self._credentials: dict[str, Credentials] = {}
        self._user_files: dict[str, Path] = {}

    def credentials(self, context: str) -> Credentials:
        if context not in self._credentials:
            entry = self._entry("context", context)
            user = self._entry("user", entry["user"]) if entry.get("user") else {}
            cluster = self._entry("cluster", entry.get("cluster"))
            # Whoever can write the Secret could otherwise run a program as us, or be sent our own token.
            if self._text is not None and (found := {"exec", "auth-provider", *_FILE_KEYS} & {*cluster, *user}):
                raise Unreachable(f"a kubeconfig in a Secret cannot use {min(found)}. Put a token or a key in it.")
            self._credentials[context] = Credentials(cluster, user, self._issuer(str(entry.get("user")), user, cluster))
        return self._credentials[context]

    def _issuer(self, name: str, user: Json, cluster: Json) -> Issuer | None:
        if plugin := user.get("exec"):
            authority = base64.b64encode(pem(cluster, "certificate-authority").encode()).decode()
            return partial(run_plugin, plugin, cluster | {"certificate-authority-data": authority})
        if not (provider := user.get("auth-provider")):
            return None
        if dig(provider, "name") != "oidc":
            message = f"auth-provider {dig(provider, 'name')} is gone from Kubernetes. Use its vendor's exec plugin."
            raise Unreachable(f"the kubeconfig's {message}")
        return oidc_provider(provider.get("config") or {}, partial(_save_tokens, self._user_files[name], name))

    @property
    def current(self) -> str:
        contexts = self._sections["context"]
        if not self._current and len(contexts) != 1:
            raise Unreachable("the kubeconfig has no current-context. Set one.")
        return self._current or next(iter(contexts))

    def namespace(self, context: str) -> str:
        return str(self._entry("context", context).get("namespace") or "default")

    def has(self, context: str) -> bool:
        try:
            return context in self._sections["context"]
        except Unreachable:
            return False

    def context_at(self, server: str) -> str | None:
        """The context for this URL, or the current one if several match. Cloud CLIs choose their own context names."""
        found = []
        with suppress(Unreachable):
            for name in self._sections["context"]:
                with suppress(Unreachable):
                    found += [name] * (self.server(name).removesuffix(":443") == server.removesuffix(":443"))
        return found[0] if len(found) == 1 else self._current if self._current in found else None

    def server(self, context: str) -> str:
        return str(self._entry("cluster", self._entry("context", context).get("cluster")).get("server")).rstrip("/")

    def _entry(self, section: str, name: object) -> Json:
        entries = self._sections[section]
        if str(name) not in entries:
            raise Unreachable(f'the kubeconfig has no {section} "{name}". {suggestion(str(name), entries)}')
        return entries[str(name)]

    @cached_property
    def _sections(self) -> dict[str, dict[str, Json]]:
        files = [file for path in self._paths.split(os.pathsep) if path and (file := Path(path).expanduser()).exists()]
        if not files and self._text is None:
            raise Unreachable(f"there is no kubeconfig at {self._paths}. Name one with --kubeconfig.")
        sections: dict[str, dict[str, Json]] = {section: {} for section in _SECTIONS}
        for file in files if self._text is None else [Path("the Secret")]:
            try:
                current, found = _parsed(file.read_bytes() if self._text is None else self._text, file, Path.cwd())
            except (OSError, Refusal) as error:
                raise Unreachable(f"the kubeconfig cannot be read: {error}") from None
            self._current = self._current or current
            sections = {each: found[each] | sections[each] for each in _SECTIONS}  # The first file to use a name wins.
            self._user_files = dict.fromkeys(sections["user"], file) | self._user_files
        return sections


@lru_cache(maxsize=16)
def _parsed(data: bytes, file: Path, start: Path) -> tuple[str, dict[str, dict[str, Json]]]:
    """A file's current context, and its entries by section and name. Cached, as each connection rereads the file."""
    config = next(iter(read_yaml(data, str(file))), None)
    sections: dict[str, dict[str, Json]] = {section: {} for section in _SECTIONS}
    for section, entries in sections.items():
        for item in as_list(dig(config, f"{section}s") or []):
            body = dig(item, section)
            entry = _anchored(body, (start / file).parent) if isinstance(body, dict) else {}
            entries.setdefault(str(dig(item, "name")), entry)
    return str(dig(config, "current-context") or ""), sections


def _anchored(entry: Json, folder: Path) -> Json:
    """Relative paths start at the file that holds them."""
    entry = entry | {key: str(folder / str(entry[key])) for key in _FILE_KEYS if entry.get(key)}
    if os.sep in (command := str(dig(entry, "exec", "command") or "")):
        entry["exec"] = {**entry["exec"], "command": str(folder / command)}
    return entry


def _save_tokens(file: Path, user: str, tokens: Json) -> None:
    """Save renewed tokens, as kubectl does. The old refresh token may be spent, which would lock kubectl out."""
    from reconciler.documents.round_trip import edited
    from reconciler.documents.saving import rewrite

    try:
        data = (file := file.resolve()).read_bytes()
        index = [dig(each, "name") for each in dig(next(iter(read_yaml(data, str(file)))), "users")].index(user)
        edits: dict[FieldPath, object] = {
            (0, "users", index, "user", "auth-provider", "config", key): tokens[key] for key in TOKENS
        }
        rewrite({file: edited(data, str(file), edits).decode()}, {file: data})
    except (OSError, ValueError, Refusal):  # The error's text may contain the tokens.
        log.warning("the renewed OIDC tokens cannot be saved in %s", file)
