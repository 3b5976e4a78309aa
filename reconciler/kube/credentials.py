"""One API server's address, TLS settings and credentials, given as a kubeconfig's `cluster` and `user` entries."""

import base64
import re
from pathlib import Path
from urllib.parse import quote

from reconciler.kube.auth.issuer import Issued, Issuer
from reconciler.kube.errors import Unreachable
from reconciler.kube.tls import Tls
from reconciler.model.values import Json, digest

_IMPERSONATE = {"as": "Impersonate-User", "as-uid": "Impersonate-Uid"}
_AUTHORITY = "certificate-authority"


class Credentials:
    def __init__(self, cluster: Json, user: Json, issuer: Issuer | None = None) -> None:
        if not cluster.get("server"):
            raise Unreachable("the kubeconfig names no server for this context")
        self._cluster, self._user = cluster, user
        has_certificate = any(key.startswith("client-certificate") and value for key, value in user.items())
        server = str(cluster["server"]).rstrip("/")
        is_secure = has_certificate or pem(cluster, _AUTHORITY) or cluster.get("insecure-skip-tls-verify")
        self.server = server if "://" in server else f"{'https' if is_secure else 'http'}://{server}"
        self.proxy: str | None = cluster.get("proxy-url") or None
        # As in client-go, no credential goes over plain HTTP, and a static credential takes precedence over an issuer.
        self._is_anonymous = not self.server.startswith("https://")
        has_own = has_certificate or any(map(user.get, ("token", "tokenFile", "username")))
        self._issuer = None if has_own or self._is_anonymous else issuer
        self.issued: Issued | None = None
        self.tls = self._tls()

    @property
    def url(self) -> str:
        """Where requests go. A password in the server's URL is a credential too."""
        return re.sub("(?<=://)[^/]*@", "", self.server) if self._is_anonymous else self.server

    @property
    def address(self) -> str:
        """The digest of the server's URL and its CA."""
        return digest([self.server, self.tls.server_name, self.tls.authority.split()])

    @property
    def signs_in(self) -> bool:
        """Whether it takes a program or a service to get a credential."""
        return self._issuer is not None

    def with_token(self, token: str) -> "Credentials":
        return Credentials(self._cluster, {"token": token})

    async def renew(self, deadline: float, rejected: Issued | None = None) -> None:
        """Get a new credential if there is none, it has expired, or it is the one that the server rejected."""
        if self._issuer and (self.issued is None or self.issued is rejected or self.issued.has_expired):
            self.issued = await self._issuer(deadline)
            self.tls = self._tls() if self.issued.key else self.tls

    def headers(self, as_user: str | None = None) -> list[tuple[str, str]]:
        user = {} if self._is_anonymous else self._user
        headers = [("Impersonate-User", as_user)] if as_user else self._impersonation()
        # A token file is read for every request, because tokens rotate.
        token = _read(user["tokenFile"]).decode().strip() if user.get("tokenFile") else user.get("token")
        if token := token or (self.issued and self.issued.token):
            headers.append(("Authorization", f"Bearer {token}"))
        elif user.get("username"):
            basic = base64.b64encode(f"{user['username']}:{user.get('password', '')}".encode()).decode()
            headers.append(("Authorization", f"Basic {basic}"))
        return headers

    def _impersonation(self) -> list[tuple[str, str]]:
        user = self._user
        headers = [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
        headers += [(name, user[key]) for key, name in _IMPERSONATE.items() if user.get(key)]
        for key, values in (user.get("as-user-extra") or {}).items():
            headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        return headers

    def _tls(self) -> Tls:
        issued = self.issued or Issued()
        certificate = issued.certificate or pem(self._user, "client-certificate")
        return Tls(
            pem(self._cluster, _AUTHORITY),
            self._cluster.get("tls-server-name") or None,
            bool(self._cluster.get("insecure-skip-tls-verify")),
            certificate,
            (issued.key or pem(self._user, "client-key")) if certificate else "",
        )


def pem(entry: Json, key: str) -> str:
    """The PEM data for a kubeconfig key. Non-ASCII text, such as a name beside a certificate, is dropped."""
    try:
        data = base64.b64decode(entry.get(f"{key}-data") or "") or (_read(entry[key]) if entry.get(key) else b"")
    except ValueError:
        raise Unreachable(f"the kubeconfig's {key}-data is not base64") from None
    return data.decode("ascii", errors="ignore")


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Unreachable(f"the kubeconfig names {path}, which cannot be read: {error.strerror}") from None
