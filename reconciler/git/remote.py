"""A repository on a server, reached through a private bare mirror in the user's cache."""

import hashlib
import os
import re
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
import pygit2
from pygit2.enums import ConfigLevel
from pygit2.remotes import PushUpdate, RemoteHead

from reconciler.git.access import Access, configure, without_password
from reconciler.git.config import entries, origin_url, own_settings, rewritten, settings
from reconciler.git.known_hosts import use_known_hosts
from reconciler.git.proxy import git_proxy, routed
from reconciler.git.store import BRANCHES, TAGS, TRACKING, PushConflict, Store, Tip, refuse_other_formats, short_ref
from reconciler.git.tips import Tips
from reconciler.locks import locked
from reconciler.model.problems import Refusal

# libgit2 never collects garbage. Past these, the mirror is dropped and fetched again as one pack.
MAX_PACKS = 200
MAX_LOOSE_OBJECTS = 5000

_OUTGOING = "refs/mirror/outgoing"
_READY = "reconciler-mirror"
_FETCH, _PUSH = 0, 1


class RemoteStore(Store):
    is_remote = True

    def __init__(
        self, url: str, timeout: float, home: pygit2.Repository | None = None, *, fleet_url: str | None = None
    ) -> None:
        """`fleet_url` is set if the fleet's files named `url`. Our token then goes only to the fleet's own server."""
        self.location = without_password(url)
        self._timeout = timeout
        self._lock, folder = _claim_mirror(self.location)
        self.repository = _open_mirror(folder)
        self._tips = Tips(self.repository)
        self._home = home if home is not None else self.repository
        self._url, self._push_url = self._rewritten(url)
        self._redirected: set[str] = set()
        self._follows = ""
        self._expected: list[str | None] = []
        self._resolved: dict[str | None, Tip] = {}
        server = _server(self._url)
        self._with_token = fleet_url is None or (all(server) and server == _server(self._reached(fleet_url)))
        for each in (self._push_url, self._url):
            configure(each, self._home, timeout)

    def _reached(self, url: str, *, to_push: bool = False) -> str:
        home = self._home.config
        origin = origin_url(home, to_push=to_push) if url == origin_url(home) else None
        return origin or rewritten(url, settings(home), to_push=to_push)

    def _rewritten(self, url: str) -> list[str]:
        """The fetch and push URLs after `insteadOf`, applied once here so that credentials and proxy match them."""
        config = self.repository.config
        for level, name, _ in entries(config):
            if level == ConfigLevel.LOCAL and name.startswith("url."):
                del config[name]  # Left by an earlier run.
        urls = [self._reached(url), self._reached(url, to_push=True)]
        for each in (each for each in urls if each == without_password(each)):
            if {rewritten(each, own_settings(config), to_push=to_push) for to_push in (False, True)} != {each}:
                # Map the URL to itself, or libgit2 would rewrite it again.
                config[f"url.{each}.insteadOf"] = config[f"url.{each}.pushInsteadOf"] = each
        return urls

    def close(self) -> None:
        super().close()
        self._lock.close()

    @property
    def is_bloated(self) -> bool:
        return _is_bloated(Path(self.repository.path))

    @property
    def is_gone(self) -> bool:
        return not Path(self.repository.path, _READY).exists()

    @contextmanager
    def expecting(self, ref: str | None) -> Iterator[None]:
        self._expected = [ref]
        try:
            yield
        finally:
            self._expected, self._resolved = [], {}

    def resolve(self, ref: str | None) -> Tip | None:
        # Asking the server each time, not the mirror's refs, is what shows that a branch was deleted.
        resolved, self._resolved = self._resolved, {}
        if ref in resolved:
            return resolved[ref]
        with self._connection(self._url) as (remote, access, proxy):
            heads = {head.name: head for head in remote.list_heads(connect=False)}
            # A server reads its refs one by one. Only a tip that we already had is surely no later than the others.
            is_known = (first := _named(ref, heads)) is None or heads[first].oid in self.repository
            names = {each: name for each in (ref, *self._expected * is_known) if (name := _named(each, heads))}
            if missing := {name for name in names.values() if heads[name].oid not in self.repository}:
                self._tips.offer(missing)
                remote.fetch(list(missing), callbacks=access, proxy=proxy)
        self._tips.note({name: str(heads[name].oid) for name in names.values()})
        self._resolved = {
            each: Tip(str(self.repository[heads[name].oid].peel(pygit2.Commit).id), None if name == "HEAD" else name)
            for each, name in names.items()
        }
        return self._resolved.pop(ref, None) or self._bare_commit(ref or "")

    def _bare_commit(self, ref: str) -> Tip | None:
        if not re.fullmatch("[0-9a-f]{7,40}", ref):
            return None
        if not self.has(ref):
            with self._connection(self._url) as (remote, access, proxy):
                self._tips.offer(())
                remote.fetch([f"+{BRANCHES}*:{TRACKING}*", f"+{TAGS}*:refs/mirror/tags/*"], None, access, proxy=proxy)
        return Tip(str(self.commit(ref).id), None) if self.has(ref) else None

    def advance(self, ref: str, old: str | None, new: str) -> None:
        self.repository.references.create(_OUTGOING, new, force=True)
        refspec = f"{'+' if old and not self.contains(new, old) else ''}{_OUTGOING}:{ref}"
        try:
            push = _Push(self._push_url, self._home, self._timeout, old)
            with self._connection(self._push_url, push) as (remote, _, proxy):
                remote.push([refspec], push, proxy=proxy)
        except Refusal:
            # Servers report a lost race in many ways, and a reply can be lost, so check where the branch is now.
            tip = self.resolve(ref)
            if (tip.commit if tip else None) == old:
                raise
            if tip is None or tip.commit != new:
                raise PushConflict from None
        self._tips.note({ref: new})

    @contextmanager
    def _connection(self, url: str, push: "_Push | None" = None) -> Iterator[tuple[pygit2.Remote, Access, str | None]]:
        try:
            access = push or Access(url, self._home, self._timeout, with_token=self._with_token)
            access.is_redirected = url in self._redirected
            url = without_password(url) if access.is_redirected else url
            # Redirects within a host are always followed.
            if (follows := "initial" if access.is_redirected else "false") != self._follows:
                self.repository.config["http.followRedirects"] = self._follows = follows
            if not url.startswith(("http://", "https://", "git://")):
                use_known_hosts()
            with routed(url, git_proxy(url, self._home.config), self._timeout) as (route, proxy):
                remote = self.repository.remotes.create_anonymous(route)
                if ((push and remote.push_url) or remote.url) != route:
                    message = f"a url.*.insteadOf in git's config would send {self.location} elsewhere than git does."
                    raise Refusal.of("git-unsupported", f"{message} Remove that rule, or write the final URL.")
                try:
                    with _without_delay():
                        remote.connect(access, _PUSH if push else _FETCH, proxy)
                except pygit2.GitError as error:
                    if push or access.is_redirected or "cannot redirect from" not in str(error):
                        raise
                    self._redirected.add(url)
                    with self._connection(url) as again:
                        yield again
                else:
                    yield remote, access, proxy
        except (pygit2.GitError, OSError, ValueError, KeyError) as error:
            refuse_other_formats(self.location, error)
            cause = without_password(str(error)).strip()
            message = f"git failed on {self.location}: {cause}. Check the URL, the network and your rights."
            raise Refusal.of("git-unreachable", message) from None


class _Push(Access):
    def __init__(self, url: str, home: pygit2.Repository, timeout: float, old: str | None) -> None:
        super().__init__(url, home, timeout)
        self._old = old or "0" * 40

    def push_negotiation(self, updates: list[PushUpdate]) -> None:
        # A fast-forward is not enough: the branch may have been deleted or wound back.
        if any(str(update.src) != self._old for update in updates):
            raise PushConflict

    def push_update_reference(self, refname: str, message: str | None) -> None:
        # A refused push returns normally. This is the only sign of it.
        if message:
            reason = f"the server refused the push to {short_ref(refname)}: {message}. Allow pushes to that branch."
            raise Refusal.of("git-refused", reason)


@contextmanager
def _without_delay() -> Iterator[None]:
    """Sets TCP_NODELAY on the socket that is opened in here, which gets the lowest free number.

    libgit2 writes a request's head and body apart, so each would wait 40 ms for an ACK. If another thread has taken
    the number, no harm is done.
    """
    os.close(number := os.open(os.devnull, os.O_RDONLY))
    yield
    with suppress(OSError):
        found = socket.socket(fileno=number)
        try:
            found.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        finally:
            found.detach()


def _named(ref: str | None, heads: Mapping[str | None, RemoteHead]) -> str | None:
    if ref is None or ref == "HEAD":
        ref = (heads["HEAD"].symref_target or "HEAD") if "HEAD" in heads else BRANCHES + "main"
    return next((name for name in (ref, BRANCHES + ref, TAGS + ref) if name in heads), None)


def _server(url: str) -> tuple[str, str]:
    return urlsplit(without_password(url).lower())[:2]


def _slug(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _claim_mirror(url: str) -> tuple[ExitStack, Path]:
    """Lock a mirror that no other process is using, so that nobody waits and stale git locks are safe to delete."""
    cache = platformdirs.user_cache_path("reconciler") / "git"
    cache.mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = ExitStack()
    for slot in count():
        folder = cache / f"{_slug(url)}-{slot}"
        with suppress(BlockingIOError):
            lock.enter_context(locked(folder.with_suffix(".flock"), waits=False))
            break
    return lock, folder


def _is_bloated(folder: Path) -> bool:
    packs = len(list(folder.glob("objects/pack/*.pack")))
    loose = 256 * len(list(folder.glob("objects/17/*")))  # Ids are uniform, so one folder is a fair sample.
    return packs > MAX_PACKS or loose > MAX_LOOSE_OBJECTS


def _open_mirror(folder: Path) -> pygit2.Repository:
    if not (folder / _READY).exists() or _is_bloated(folder):
        (folder / _READY).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        pygit2.init_repository(folder, bare=True)
        (folder / _READY).touch()
    for stale in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):
        stale.unlink()
    return pygit2.Repository(str(folder))
