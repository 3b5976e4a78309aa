"""Which proxy git would use for a URL. libgit2 reads only some of git's settings for that."""

import os
import re
from contextlib import AbstractContextManager, nullcontext
from urllib.parse import urlsplit

import pygit2

from reconciler.git.config import http_settings, origin_url, settings
from reconciler.model.problems import Refusal
from reconciler.proxies import is_exempt, with_scheme

_VARIABLES = {"http": ("http_proxy",), "https": ("https_proxy", "HTTPS_PROXY")}
_DEFAULT_PORT = 1080


def git_proxy(url: str, config: pygit2.Config) -> str | None:
    """An empty setting turns the proxy off."""
    if (scheme := urlsplit(url).scheme) not in _VARIABLES:
        return None
    values = dict(settings(config))
    chosen = [
        *(os.environ.get(name, "") for name in reversed(_VARIABLES[scheme]) if os.environ.get(name)),
        *http_settings(config, url, "proxy"),
    ]
    chosen += (
        [values["remote.origin.proxy"]]
        if url in (origin_url(config), origin_url(config, to_push=True)) and "remote.origin.proxy" in values
        else []
    )
    # For curl, and so for git, `.example.com` also stands for example.com.
    exempt = re.sub(r"(?<![^,\s])\*?\.", "", os.environ.get("no_proxy") or os.environ.get("NO_PROXY", ""))
    if not (chosen and chosen[-1]) or is_exempt(url, exempt):
        return None
    if (proxy := urlsplit(with_scheme(chosen[-1]))).scheme not in _VARIABLES:
        message = (
            f"git is set to use a {proxy.scheme} proxy, and only an HTTP proxy can be used. Name one in http.proxy."
        )
        raise Refusal.of("git-unreachable", message)
    return f"{proxy.scheme}://{proxy.netloc}" + f":{_DEFAULT_PORT}" * (proxy.port is None and proxy.scheme == "http")


def routed(url: str, proxy: str | None, timeout: float) -> AbstractContextManager[tuple[str, str | None]]:
    """The URL and the proxy to give libgit2."""
    if proxy is None or (urlsplit(url).scheme == "https" and not (proxy.startswith("http://") and "@" in proxy)):
        return nullcontext((url, proxy))
    from reconciler.git.relay import relayed

    return relayed(url, proxy, timeout)
