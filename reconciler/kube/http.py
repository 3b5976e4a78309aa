"""HTTP sessions that choose their proxy as kubectl does."""

import os
from typing import Any

import aiohttp
from yarl import URL

from reconciler import __version__
from reconciler.proxies import proxy_for

Session = aiohttp.ClientSession
FAILURES = (aiohttp.ClientError, OSError, EOFError, UnicodeError)


class SocksError(aiohttp.ClientError):
    """The proxy cannot be reached, or will not connect us."""


def session(url: str, proxy: str | None = None, **options: Any) -> Session:
    """A session for one server. aiohttp's `trust_env` looks up the proxy in a thread per request, and reads .netrc."""
    through = URL(proxy or proxy_for(url) or "")
    if through.scheme in ("socks5", "socks5h"):
        from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError

        async def in_our_terms(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            try:
                return await send(request)
            except (ProxyConnectionError, ProxyError, ProxyTimeoutError) as error:
                raise SocksError(str(error)) from None

        options["middlewares"] = (in_our_terms,)
        options["connector"] = ProxyConnector(
            through.host or "",
            through.explicit_port or 1080,
            username=through.user,
            password=through.password,
            rdns=True,
            limit=0,
        )
    else:
        options |= {"connector": aiohttp.TCPConnector(limit=0), "proxy": through or None}
    headers = {"User-Agent": f"reconciler/{__version__}", **options.pop("headers", {})}
    return aiohttp.ClientSession(headers=headers, cookie_jar=aiohttp.DummyCookieJar(), **options)


def cause(error: BaseException) -> str:
    """Describe an error without its own text, which may contain a URL with a secret in it."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if isinstance(error, SocksError):
        return f"at the proxy: {error}"
    number = error.errno if isinstance(error, OSError) and not isinstance(error, aiohttp.ClientSSLError) else None
    place = "at the proxy: " * isinstance(error, aiohttp.ClientProxyConnectionError)
    return place + (os.strerror(number) if number and number > 0 else type(error).__name__)
