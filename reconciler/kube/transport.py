"""JSON over HTTP to one API server, with a deadline on every request."""

import asyncio
import copy
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, Self
from urllib.parse import urlencode

import orjson

from reconciler.kube import http
from reconciler.kube.auth.issuer import Issued
from reconciler.kube.concurrency import Slots
from reconciler.kube.credentials import Credentials
from reconciler.kube.errors import ApiError, LeaseLost, Silent, Unauthorized, Unreachable
from reconciler.model.problems import listing
from reconciler.model.values import Json, dig

JSON = "application/json"
_RETRIES = 10
_SELF_REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')

# The server parses an apply body as YAML. These are changed or refused there unless escaped, whereas
# an emoji is refused if it is escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def encode(body: Any) -> bytes:
    raw = orjson.dumps(body)
    if raw.isascii() and b"\x7f" not in raw:
        return raw
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", raw.decode()).encode()


class Transport:
    def __init__(
        self,
        credentials: Credentials,
        timeout: float,
        may_write: Callable[[], bool] = lambda: True,
        on_answer: Callable[[], None] = lambda: None,
        session: http.Session | None = None,
    ) -> None:
        """A `session` is used in place of one of its own, and is left open."""
        self._given = session
        self.timeout, self._on_answer, self._may_write = timeout, on_answer, may_write
        self._credentials, self.address = credentials, credentials.address
        self._stalled: dict[str, float] = {}
        """By namespace, the time until which writes fail at once, after one has hung."""
        self._slots = Slots()
        self._signing_in = asyncio.Lock()
        self._user: str | None = None
        self._confirmed: set[str] = set()
        self._accept = JSON
        self._warn: Callable[[str], None] | None = None

    def but(self, *, user: str | None = None, accept: str = JSON, warn: Callable[[str], None] | None = None) -> Self:
        """A copy that shares this transport's connections. `warn` is called with each of the server's warnings."""
        other = copy.copy(self)
        other._user, other._accept, other._warn = user, accept, warn
        return other

    async def __aenter__(self) -> Self:
        self._session = self._given or http.Session(self._credentials.url, self._credentials.proxy)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._given is None:
            await self._session.close()

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Any = None, kind: str = JSON
    ) -> Json:
        answer = _parsed(await self.fetch(method, path, query, body, kind))
        if not isinstance(answer, dict):
            raise Unreachable("the server's answer is not Kubernetes JSON. Check the kubeconfig's server address.")
        return answer

    async def fetch(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Any = None, kind: str = JSON
    ) -> bytearray:
        url = _with_query(path, query)
        data = None if body is None else encode(body)
        if self._user and self._user not in self._confirmed and path != _SELF_REVIEW:
            await self._confirm(self._user)
        async with self._slots:  # Waiting for a slot is not the server's slowness, so it is outside the deadline.
            issued, send = await self._sign_in(), self._send if method == "GET" else self._write
            status, payload = await send(method, url, data, kind)
            if status == 401 and issued is not None:  # A token can be revoked before it expires.
                await self._sign_in(rejected=issued)
                status, payload = await send(method, url, data, kind)
        _require_success(status, payload)
        return payload

    async def answers(self, path: str, seconds: float) -> bool:
        """Whether a GET gets any status below 500. It does not queue behind other requests.

        The server is asked to take at most `seconds`. The caller sets the deadline.
        """
        with suppress(Unreachable), self._failures():
            return (await self._once("GET", _with_query(path, {"timeout": f"{seconds:g}s"}), None, JSON)).status < 500
        return False

    async def stream(self, path: str, query: Mapping[str, str], seconds: float) -> AsyncIterator[Json]:
        """The events of a watch that the server should end after `seconds`. Silence past that is an outage."""
        url, response, rest = _with_query(path, {**query, "timeoutSeconds": f"{int(seconds)}"}), http.Response(), b""
        await self._sign_in()
        deadline = asyncio.get_running_loop().time() + seconds + self.timeout
        chunks = self._session.stream(url, self._headers(JSON), self._credentials.tls, response, deadline)
        with self._failures():
            async with aclosing(chunks):
                async for chunk in chunks:
                    *lines, rest = (rest + chunk).split(b"\n") if response.status == 200 else [rest + chunk]
                    for line in lines:
                        yield _parsed(line) or {}
        _require_success(response.status, rest)

    async def _confirm(self, account: str) -> None:
        """Check that impersonation works: a proxy may drop the header or, as Teleport does, add our own groups."""
        try:
            answer = await self.request("POST", _SELF_REVIEW, body={"kind": "SelfSubjectReview"})
        except ApiError as error:
            if error.status != 404:  # SelfSubjectReview exists since Kubernetes 1.28.
                raise
        else:
            user = dig(answer, "status", "userInfo") or {}
            own = (account, "system:authenticated", "system:serviceaccounts")
            namespace = f"system:serviceaccounts:{account.split(':')[2]}"
            if others := {user.get("username", ""), *user.get("groups", ())} - {*own, namespace}:
                message = f"on the way to the server, {account} gets the rights of {listing(sorted(others))}"
                raise ApiError(403, f"{message}. Have the proxy pass impersonation on as it is.")
        self._confirmed.add(account)

    async def _sign_in(self, rejected: Issued | None = None) -> Issued | None:
        async with self._signing_in:
            await self._credentials.renew(self.timeout, rejected)
            return self._credentials.issued

    async def _write(self, method: str, url: str, data: bytes | None, kind: str) -> tuple[int, bytearray]:
        """If a write hangs while reads succeed, admission is blocking it, and the cluster is not unreachable."""
        scope = found[0] if (found := re.search("/namespaces/[^/?]+", url)) else url.partition("?")[0]
        message = f"the server gave no answer to a write here in {self.timeout:g}s. An admission webhook may hang."
        if time.monotonic() < self._stalled.get(scope, 0):
            raise ApiError(504, message)
        try:
            return await self._send(method, url, data, kind)
        except Silent:
            status, _ = await self._send("GET", "/version", None, JSON)
            if status >= 500:
                raise
            self._stalled[scope] = time.monotonic() + self.timeout
            raise ApiError(504, message) from None

    async def _send(self, method: str, url: str, data: bytes | None, kind: str) -> tuple[int, bytearray]:
        with self._failures():
            async with asyncio.timeout(self.timeout) as deadline:
                for attempt in count():
                    if method != "GET" and not self._may_write():
                        raise LeaseLost
                    response = await self._once(method, url, data, kind)
                    self._on_answer()
                    for quoted in _WARNING.findall(response.header("warning")):
                        if self._warn:
                            self._warn(re.sub(r"\\(.)", r"\1", quoted))
                    if (status := response.status) < 429:
                        break
                    asked = response.header("retry-after")
                    delay = int(asked) if asked.isdecimal() else 1
                    # A busy or draining server sends Retry-After. If that is past the deadline, return its answer.
                    is_in_time = asyncio.get_running_loop().time() + delay < (deadline.when() or 0)
                    is_passing = status == 429 or (status >= 500 and asked.isdecimal())
                    if not (is_passing and is_in_time and attempt < _RETRIES):
                        break
                    await asyncio.sleep(delay)
        return status, response.body

    async def _once(self, method: str, url: str, data: bytes | None, kind: str) -> http.Response:
        return await self._session.send(method, url, self._headers(kind), data, self._credentials.tls)

    def _headers(self, kind: str) -> http.Headers:
        return [*self._credentials.headers(self._user), ("Content-Type", kind), ("Accept", self._accept)]

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise Silent(f"the server gave no answer in {self.timeout:g}s") from None
        except http.Untrusted as error:
            way_out = (
                "Check its address and tls-server-name." if "subject name" in str(error) else "Check its authority."
            )
            raise Unreachable(f"the server's certificate is not trusted ({error}). {way_out}") from None
        except http.BadCertificate as error:
            raise Unreachable(f"its certificates cannot be used: {error}") from None
        except http.Failure as error:
            origin = re.sub(r"(//)(?:[^/]*@)?([^/]*).*", r"\1\2", self._credentials.server)
            raise Unreachable(f"the connection to {origin} failed ({error})") from None


def _with_query(path: str, query: Mapping[str, str] | None) -> str:
    return f"{path}?{_encoded(*query.items())}" if query else path


@lru_cache(maxsize=64)
def _encoded(*query: tuple[str, str]) -> str:
    return urlencode(query, safe="/")


def _require_success(status: int, payload: bytes | bytearray) -> None:
    if status == 401:
        raise Unauthorized("the server does not accept our credentials. Sign in again, or renew them.")
    if 300 <= status < 400:
        raise ApiError(status, f"the server redirects (HTTP status {status}). Give the kubeconfig the final address.")
    if not 200 <= status < 300:
        answer = _parsed(payload)
        message = str(dig(answer, "message") or f"HTTP status {status}")
        raise ApiError(status, message, dig(answer, "reason") or "", dig(answer, "details", "causes") or ())


def _parsed(payload: bytes | bytearray) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        return None
