"""Posting a commit status to GitHub, GitLab or Gitea."""

import logging
import re
from collections.abc import Sequence
from urllib.parse import quote, urlsplit

from msgspec import Struct, json

from reconciler.kube import http
from reconciler.model.problems import Refusal
from reconciler.model.results.commit_status import CommitStatus

log = logging.getLogger(__name__)

TOKEN = "RECONCILER_COMMIT_STATUS_TOKEN"
PROVIDERS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
"""The path of each provider's API."""
MAX_DESCRIPTION = 140
"""GitHub's limit. GitHub also refuses four-byte UTF-8 characters."""

_KNOWN = {"github.com": "github", "gitlab.com": "gitlab", "gitea.com": "gitea", "codeberg.org": "gitea"}
_TIMEOUT = 10


class GitHost(Struct, frozen=True):
    provider: str
    api: str
    project: str
    token: str

    __repr__ = object.__repr__  # It holds credentials.

    @classmethod
    def of(cls, repository: str, token: str, provider: str | None, api: str | None) -> "GitHost":
        """`repository` is a URL with no password."""
        scp = re.fullmatch(r"(?:[^@/]+@)?([^:/]+):(?!//)(.*)", repository)
        url = urlsplit(f"ssh://{scp[1]}/{scp[2].lstrip('/')}" if scp else repository)
        if not url.hostname:
            raise Refusal.of("commit-status", f"the fleet's repository is on no git host; unset {TOKEN}")
        host = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}.get(url.hostname, url.hostname)
        if not (provider := provider or _KNOWN.get(host)):
            raise Refusal.of("commit-status", f"say what {host} is with --git-provider: {', '.join(PROVIDERS)}")
        if not all(0x20 < ord(character) < 0x7F for character in token):
            raise Refusal.of("commit-status", f"{TOKEN} must hold one token, and no more")
        root = f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if url.scheme.startswith("http") else f"https://{host}"
        api = (api or ("https://api.github.com" if host == "github.com" else root + PROVIDERS[provider])).rstrip("/")
        # A host served under a path prefix has that prefix in its repository URLs too.
        below = urlsplit(api).path.removesuffix(PROVIDERS[provider]) if url.scheme.startswith("http") else ""
        return cls(provider, api, url.path.removeprefix(below).strip("/").removesuffix(".git"), token)

    async def post(self, statuses: Sequence[CommitStatus], context: str) -> list[CommitStatus]:
        """Returns the statuses that need not be sent again. A failure is logged, not raised."""
        done = []
        for status in statuses:
            try:
                answer = await self._post(status, context)
            except http.Failure as error:
                log.warning("a commit status was not posted to %s: %s", self.api, error)
                break
            # GitLab refuses a second pending status for a commit.
            if (code := answer.status) >= 300 and b"Cannot transition status" not in answer.body:
                way_out = f"Check {TOKEN} and its right to write statuses." if code < 500 else ""
                log.warning("a commit status was not posted: %s answered %d. %s", self.api, code, way_out)
                break
            done.append(status)
        return done

    async def _post(self, status: CommitStatus, context: str) -> http.Response:
        text = re.sub("[^\0-\uffff]", "?", " ".join(status.description.split()))
        text = text if len(text) <= MAX_DESCRIPTION else text[: MAX_DESCRIPTION - 1] + "…"
        if self.provider == "gitlab":
            path, headers = f"projects/{quote(self.project, safe='')}", {"PRIVATE-TOKEN": self.token}
            body = {"state": status.state.replace("failure", "failed"), "name": context, "description": text}
        else:
            scheme = "token" if self.provider == "gitea" else "Bearer"
            path, headers = f"repos/{quote(self.project)}", {"Authorization": f"{scheme} {self.token}"}
            body = {"state": status.state, "context": context, "description": text}
        url, sent = (
            f"{self.api}/{path}/statuses/{status.commit}",
            [*headers.items(), ("Content-Type", "application/json")],
        )
        return await http.request("POST", url, sent, json.encode(body), _TIMEOUT, most_bytes=1000)
