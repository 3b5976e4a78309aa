"""One Prometheus server's HTTP API."""

import json
import ssl
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from msgspec import Struct, field

from reconciler.kube import http
from reconciler.kube.tls import Tls
from reconciler.model.problems import Problem, Refusal

MAX_ANSWER_BYTES = 16 * 2**20


class Unanswered(Exception):
    """Prometheus gave no usable answer. The message says why."""


class PrometheusAccess(Struct, frozen=True):
    tokens: dict[str | None, str] = field(default_factory=dict)
    """Bearer tokens by server URL. The key None is the default."""
    tls: Tls = Tls()

    __repr__ = object.__repr__  # It holds credentials.

    @classmethod
    def read(cls, token_files: Sequence[str], authority: Path | None) -> "PrometheusAccess":
        """Each token file is given as FILE or URL=FILE."""
        tokens: dict[str | None, str] = {}
        for given in token_files:
            url, _, file = given.partition("=") if "://" in given else ("", "", given)
            token = Path(file).read_bytes().strip()
            if not token or not all(0x20 < byte < 0x7F for byte in token):
                raise Refusal(Problem("prometheus-access", "this must hold one bearer token, and no more", file=file))
            tokens[url.rstrip("/") or None] = token.decode()
        if authority is None:
            return cls(tokens)
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(authority)
            return cls(tokens, Tls(authority.read_text("ascii", errors="ignore")))
        except ssl.SSLError:
            message = "this holds no certificate; give the authority's, as PEM"
            raise Refusal(Problem("prometheus-access", message, file=str(authority))) from None


class PrometheusClient:
    def __init__(self, url: str, credentials: PrometheusAccess, timeout: float) -> None:
        self.url, self._timeout, self._tls = url.rstrip("/"), timeout, credentials.tls
        token = credentials.tokens.get(self.url, credentials.tokens.get(None))
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._down: str | None = None
        """Why the server is unreachable. Kept so that a dead server costs one timeout, not one for each workload."""

    async def points(self, verb: str, **parameters: str | int) -> list[tuple[float, float]]:
        """The times and values of all the series that `query` or `query_range` gives."""
        if self._down:
            raise Unanswered(self._down)
        url, headers = f"{self.url}/api/v1/{verb}?{urlencode(parameters)}", self._headers.items()
        try:
            response = await http.request("GET", url, headers, None, self._timeout, MAX_ANSWER_BYTES, self._tls)
        except http.Failure as error:
            is_untrusted = isinstance(error, http.Untrusted)
            way_out = "Pass --prometheus-ca-file." if is_untrusted else "Check its URL, the network and --timeout."
            self._down = f"{self.url} cannot be reached: {error}. {way_out}"
            raise Unanswered(self._down) from None
        if response.status >= 300:
            raise Unanswered(
                f"{self.url} answered {response.status}: {_cause(response.status, response.reason, response.body)}"
            )
        try:
            answer = json.loads(response.body)
            found = [each.get("values") or [each["value"]] for each in answer["data"]["result"]]
            points = [(float(time), float(value)) for series in found for time, value in series]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Unanswered(f"{self.url} does not answer as Prometheus does. Check its URL.") from None
        # If one of several stores is down, the peak may be in that one. VictoriaMetrics reports this as isPartial.
        if warnings := answer.get("warnings") or (answer.get("isPartial") and "isPartial"):
            raise Unanswered(f"{self.url} gave a partial answer: {warnings!s:.200}. Try again later.")
        return points


def _cause(status: int, reason: str, body: bytearray) -> str:
    if status in (401, 403):
        return "access is denied. Pass a token that it accepts with --prometheus-token-file."
    if status < 400:
        return "a redirect, which is not followed. Give the Cluster the final URL."
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return f"{json.loads(body)['error']!s:.200}"
    return f"{reason}. Check its URL."
