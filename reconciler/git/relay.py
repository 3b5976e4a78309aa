"""Routing libgit2 through a proxy.

libgit2 proxies only HTTPS, and Bitbucket Pipelines uses plain HTTP. It also sends a proxy's password only after a
challenge, which it cannot always parse. In those two cases it is pointed at a relay on loopback.
"""

import base64
import http.client
import secrets
import select
import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_OF_ONE_HOP = ("host", "connection", "keep-alive", "proxy-connection", "transfer-encoding")


@contextmanager
def relayed(url: str, proxy: str, timeout: float) -> Iterator[tuple[str, str | None]]:
    """The URL and the proxy to give libgit2."""
    parts = urlsplit(url)
    with _Relay(url, proxy, timeout) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        (user, at, _), here = parts.netloc.rpartition("@"), f"127.0.0.1:{relay.server_port}"
        try:
            yield (
                (url, f"http://{here}")
                if parts.scheme == "https"
                else (f"http://{user}{at}{here}{relay.prefix}{parts.path}", None)
            )
        except Exception:
            if relay.failure:
                raise OSError(f"its proxy failed ({relay.failure})") from None
            raise
        finally:
            relay.shutdown()


class _Relay(ThreadingHTTPServer):
    def __init__(self, url: str, proxy: str, timeout: float) -> None:
        super().__init__(("127.0.0.1", 0), _Forward)
        self.target, self._proxy, self.patience = urlsplit(url), urlsplit(proxy), timeout
        self.prefix = f"/{secrets.token_hex(16)}"
        """A secret path prefix: any local user can reach loopback, and the proxy may authenticate requests as us."""
        user = f"{unquote(self._proxy.username or '')}:{unquote(self._proxy.password or '')}"
        self.password = (
            {"Proxy-Authorization": f"Basic {base64.b64encode(user.encode()).decode()}"} if self._proxy.username else {}
        )
        self.failure: Exception | None = None

    def to_proxy(self) -> closing[http.client.HTTPConnection]:
        kind = http.client.HTTPSConnection if self._proxy.scheme == "https" else http.client.HTTPConnection
        return closing(kind(self._proxy.hostname or "", self._proxy.port, timeout=self.patience))


class _Forward(BaseHTTPRequestHandler):
    server: _Relay

    def handle(self) -> None:
        try:
            super().handle()
        except (OSError, http.client.HTTPException) as error:
            self.server.failure = error

    def do_CONNECT(self) -> None:
        """Tunnel TLS, only to the git server that the relay was made for."""
        relay, target = self.server, self.server.target
        if urlsplit(f"//{self.path.lower()}").hostname != target.hostname or target.scheme != "https":
            raise OSError("the git server redirects to another host")
        with relay.to_proxy() as connection:
            connection.set_tunnel(target.hostname or "", target.port or 443, relay.password)
            connection.connect()
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {self.connection: connection.sock, connection.sock: self.connection}
            with suppress(OSError):
                while (ready := select.select(list(ends), [], [], relay.patience)[0]) and (
                    data := ready[0].recv(2**16)
                ):
                    ends[ready[0]].sendall(data)

    def do_GET(self) -> None:
        relay = self.server
        if not self.path.startswith(f"{relay.prefix}/"):
            return
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _OF_ONE_HOP}
        url = f"http://{relay.target.netloc.rpartition('@')[2]}{self.path.removeprefix(relay.prefix)}"
        with relay.to_proxy() as connection:
            connection.request(self.command, url, self._body() or None, headers | relay.password)
            if (response := connection.getresponse()).status == 407:
                raise OSError(f"407 {response.reason}")
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in _OF_ONE_HOP:
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            with suppress(BrokenPipeError, ConnectionResetError):  # libgit2 has no use for the body of a challenge.
                shutil.copyfileobj(response, self.wfile)

    do_POST = do_GET

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return bytes(body)

    def log_message(self, *_: object) -> None:
        """Log nothing: libgit2 reports the failures."""
