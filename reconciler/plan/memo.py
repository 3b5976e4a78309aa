"""A cache of what earlier plans found to need no work, keyed by a digest of all the inputs."""

from msgspec import Struct, field, json

from reconciler.documents.cache import Cached

_MOST_PAGES = 3


class Page(Struct):
    """The cache entries for one version of the shared inputs: the code, the clusters, the policies and the facts."""

    intents: dict[str, list[str]] = field(default_factory=dict)
    """By intent, its digest, its objects, and then what its sources read. All these were resting in the same plan."""
    clusters: dict[str, str] = field(default_factory=dict)
    """By cluster, the digest at which an offline preview found no changes or problems."""


class Memo:
    """One fleet's cache file, read on first use."""

    def __init__(self) -> None:
        self._file: Cached | None = None
        self._saved, self._pages = b"{}", dict[str, Page]()
        self.last_digests: dict[str, tuple[object, str]] = {}
        """By intent, the inputs that were last digested and the result. Comparing them is faster than hashing."""

    def page(self, fleet: str, shared: str) -> Page:
        if self._file is None:
            self._file = Cached.latest("memo", fleet)
            self._saved = self._file.read() or self._saved
            self._pages = json.decode(self._saved, type=dict[str, Page])
        page = self._pages.pop(shared, None) or Page()
        self._pages = dict([*self._pages.items(), (shared, page)][-_MOST_PAGES:])
        return page

    def save(self) -> None:
        if self._file and (data := json.encode(self._pages)) != self._saved:
            self._saved = self._file.write(data)
