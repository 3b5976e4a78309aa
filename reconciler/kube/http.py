"""HTTP requests to one server, by libcurl. No redirect is followed, as credentials would go along."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, Self
from urllib.parse import urlsplit

import pycurl
from msgspec import Struct, field

from reconciler import __version__
from reconciler.kube.tls import Tls
from reconciler.proxies import PORTS, proxy_for

Headers = Iterable[tuple[str, str]]

_MOST_IDLE_CONNECTIONS = 32
_CONTROL = re.compile("[\0-\x08\x0a-\x1f\x7f]")
_ALWAYS = (
    (pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS),
    # With HTTP/2, libcurl 8.24 now and then stalls one of a connection's requests until its deadline.
    (pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1),
    (pycurl.USERAGENT, f"reconciler/{__version__}"),
    (pycurl.ACCEPT_ENCODING, "gzip"),
    (pycurl.PATH_AS_IS, 1),
    (pycurl.NOPROXY, ""),  # It would read the environment by rules other than Go's.
    (pycurl.NOSIGNAL, 1),
)


class Failure(Exception):
    """No answer came. The message has no URL, which may hold a secret."""


class Untrusted(Failure):
    """The server's certificate does not verify."""


class BadCertificate(Failure):
    """A certificate or key that we were given cannot be read."""


class Response(Struct):
    lines: list[bytes] = field(default_factory=list)
    """Status lines and headers. A proxy's answer or an interim one may come before the server's."""
    body: bytearray = field(default_factory=bytearray)

    @property
    def status(self) -> int:
        return int(self._head.split(maxsplit=2)[1])

    @property
    def reason(self) -> str:
        return b" ".join(self._head.partition(b"\n")[0].split()[2:]).decode(errors="replace") or "no reason given"

    def header(self, name: str) -> str:
        """Its values, joined by commas."""
        values = re.findall(rb"(?i)\n%b:[ \t]*([^\r\n]*)" % name.encode(), self._head)
        return b", ".join(values).decode(errors="replace")

    @property
    def _head(self) -> bytes:
        return b"".join(self.lines).rpartition(b"\nHTTP/")[2]


class Session:
    """Keeps its connections. The caller sets each request's deadline."""

    def __init__(self, url: str, proxy: str | None = None) -> None:
        self._url, self._proxy = url.strip(), proxy
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, _MOST_IDLE_CONNECTIONS)
        self._options: tuple[Tls, list[tuple[int, Any]]] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._multi.aclose()

    async def send(
        self, method: str, path: str, headers: Headers, body: bytes | None, tls: Tls, most_bytes: int | None = None
    ) -> Response:
        """`path` is added to the session's URL as it is. An answer is cut off after `most_bytes`."""
        response = Response()

        def add_within_limit(chunk: bytes) -> int:
            response.body += chunk
            return len(chunk) if len(response.body) <= (most_bytes or 0) else 0

        write = add_within_limit if most_bytes else response.body.extend
        await self._perform(method, path, headers, body, tls, response, write)
        return response

    async def stream(
        self, path: str, headers: Headers, tls: Tls, response: Response, deadline: float
    ) -> AsyncGenerator[bytes]:
        """The body of a GET, as it comes. `response` has the status by then. `deadline` is in the loop's time."""

        async def perform() -> None:
            async with asyncio.timeout_at(deadline):
                await self._perform("GET", path, headers, None, tls, response, chunks.put_nowait)

        chunks, transfer = asyncio.Queue[bytes | None](), asyncio.create_task(perform())
        transfer.add_done_callback(lambda _: chunks.put_nowait(None))
        try:
            while (chunk := await chunks.get()) is not None:
                yield chunk
            await transfer
        finally:
            if not transfer.cancel() and not transfer.cancelled():
                transfer.exception()  # Nobody is left to be told.

    async def _perform(
        self,
        method: str,
        path: str,
        headers: Headers,
        body: bytes | None,
        tls: Tls,
        response: Response,
        write: Callable[[bytes], int | None],
    ) -> None:
        with closing(pycurl.Curl()) as curl:
            try:
                for option, value in (*self._shared(tls), *self._request(method, path, headers, body, tls)):
                    curl.setopt(option, value)
                curl.setopt(pycurl.HEADERFUNCTION, response.lines.append)
                curl.setopt(pycurl.WRITEFUNCTION, write)
                await self._multi.perform(curl)
            except asyncio.CancelledError:
                with suppress(RuntimeError):  # It may have ended already.
                    self._multi.remove_handle(curl)
                raise
            except pycurl.error as error:
                if error.args[0] != pycurl.E_WRITE_ERROR or not response.body:
                    raise self._failure(curl, tls, *error.args) from None
            except ValueError:
                raise Failure("its address is not a URL") from None
            except RuntimeError:
                raise Failure("the connection was closed") from None

    def _shared(self, tls: Tls) -> list[tuple[int, Any]]:
        if self._options is None or self._options[0] is not tls:
            self._options = tls, [*_ALWAYS, *tls.options(), *_proxy_options(self._proxy or proxy_for(self._url))]
        return self._options[1]

    def _request(
        self, method: str, path: str, headers: Headers, body: bytes | None, tls: Tls
    ) -> Iterator[tuple[int, Any]]:
        url, lines = self._url, [f"{name}: {value}" if value else f"{name};" for name, value in headers]
        if _CONTROL.search("".join(lines)):
            raise Failure("a token or a name that is sent to it has a line break or a control character")
        if tls.server_name and (parts := urlsplit(url)).scheme == "https":
            host = parts.netloc.rpartition("@")[2]
            url = parts._replace(netloc=_with_port(tls.server_name, parts.port or 443)).geturl()
            yield pycurl.CONNECT_TO, [f"::{_with_port(parts.hostname or '', parts.port or 443)}"]
            lines.append(f"Host: {host}")
        yield pycurl.URL, (url + path).encode()
        yield pycurl.HTTPHEADER, [line.encode() for line in (*lines, "Expect:")]
        yield pycurl.CUSTOMREQUEST, method
        if body is not None:
            yield pycurl.POSTFIELDS, body

    def _failure(self, curl: pycurl.Curl, tls: Tls, code: int, message: str = "") -> Failure:
        if (answer := curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
            return Failure(f"the proxy answered {answer}")
        if code == pycurl.E_SSL_CACERT_BADFILE:
            return BadCertificate("its authority holds no certificate; give it as PEM")
        if code in (pycurl.E_SSL_CERTPROBLEM, pycurl.E_BAD_FUNCTION_ARGUMENT) and tls.certificate:
            return BadCertificate("give the client certificate and its own key, as PEM and with no password")
        number = curl.getinfo(pycurl.OS_ERRNO) if code in _SYSTEM_ERRORS else 0
        cause = os.strerror(number) if number else _CAUSES.get(code, f"libcurl error {code}")
        if is_untrusted := code == pycurl.E_PEER_FAILED_VERIFICATION:
            cause = re.sub("^SSL[^:]*: ", "", message)
        if proxy := self._proxy or proxy_for(self._url):
            is_tunnelled = self._url.startswith("https:") and proxy.startswith("http")
            if code in _PROXY_ERRORS or (is_tunnelled and not answer):
                return Failure(f"at the proxy: {cause}")
        return Untrusted(cause) if is_untrusted else Failure(cause)


_E_PROXY = 97  # pycurl has no name for it.
_SYSTEM_ERRORS = (pycurl.E_COULDNT_CONNECT, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR)
_PROXY_ERRORS = (pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_PROXY, _E_PROXY)
_CAUSES = {
    **dict.fromkeys((pycurl.E_UNSUPPORTED_PROTOCOL, pycurl.E_FTP_WEIRD_SERVER_REPLY), "it does not speak HTTP"),
    **dict.fromkeys((pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_COULDNT_RESOLVE_PROXY), "its name does not resolve"),
    **dict.fromkeys((pycurl.E_GOT_NOTHING, pycurl.E_PARTIAL_FILE, *_SYSTEM_ERRORS), "the connection was closed"),
    pycurl.E_BAD_CONTENT_ENCODING: "its answer cannot be decompressed",
    pycurl.E_URL_MALFORMAT: "its address is not a URL",
    pycurl.E_SSL_CONNECT_ERROR: "the TLS handshake failed",
    pycurl.E_OPERATION_TIMEDOUT: "timed out",
    _E_PROXY: "it would not connect us",
}


def _with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _proxy_options(proxy: str | None) -> Iterator[tuple[int, Any]]:
    """As in Go, a SOCKS proxy resolves names itself, and the port of any other is its scheme's."""
    yield pycurl.PROXY, re.sub("^socks5://", "socks5h://", proxy or "").encode()
    try:
        if proxy and (parts := urlsplit(proxy)).port is None and parts.scheme in PORTS:
            yield pycurl.PROXYPORT, PORTS[parts.scheme]
    except ValueError:
        raise Failure("the proxy's address is not a URL") from None


async def request(
    method: str, url: str, headers: Headers, body: bytes | None, timeout: float, most_bytes: int, tls: Tls | None = None
) -> Response:
    """One request on a connection of its own."""
    try:
        async with Session(url) as session, asyncio.timeout(timeout):
            return await session.send(method, "", headers, body, tls or Tls(), most_bytes)
    except TimeoutError:
        raise Failure("timed out") from None
