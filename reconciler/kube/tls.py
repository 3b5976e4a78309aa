"""Verifying a server as kubectl does, and signing in with a certificate."""

import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pycurl
from msgspec import Struct


class Tls(Struct, frozen=True):
    authority: str = ""
    """The CAs to trust, as PEM. Default: the system's."""
    server_name: str | None = None
    """The name that the server's certificate is for, if that is not its host."""
    is_insecure: bool = False
    certificate: str = ""
    key: str = ""

    __repr__ = object.__repr__  # It holds credentials.

    def options(self) -> Iterator[tuple[int, Any]]:
        """For libcurl. As in Go, a proxy that speaks TLS is held to the same authorities."""
        system = None if self.authority else ssl.get_default_verify_paths()
        if system is None:
            yield from (
                (each, _readable(self.authority).encode()) for each in (pycurl.CAINFO_BLOB, pycurl.PROXY_CAINFO_BLOB)
            )
        elif system.cafile:
            yield from ((each, system.cafile) for each in (pycurl.CAINFO, pycurl.PROXY_CAINFO))
        # libcurl may have been built with a folder of authorities, which it would trust as well.
        yield from ((each, system and system.capath) for each in (pycurl.CAPATH, pycurl.PROXY_CAPATH))
        if self.is_insecure:
            yield from ((each, 0) for each in (pycurl.SSL_VERIFYPEER, pycurl.SSL_VERIFYHOST))
            yield from ((each, 0) for each in (pycurl.PROXY_SSL_VERIFYPEER, pycurl.PROXY_SSL_VERIFYHOST))
        if self.certificate:
            both = f"{self.certificate}\n{self.key}".encode()
            yield from ((pycurl.SSLCERT_BLOB, both), (pycurl.SSLKEY_BLOB, both))
            yield pycurl.KEYPASSWD, ""  # Or OpenSSL would ask for one at the terminal.


def _readable(bundle: str) -> str:
    """Go skips a broken certificate among several, where OpenSSL would refuse them all."""
    blocks, kept = re.findall(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----", bundle), []
    for block in blocks if len(blocks) > 1 else ():
        with suppress(ssl.SSLError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=block)
            kept.append(f"{block}\n")
    return "".join(kept) or bundle
