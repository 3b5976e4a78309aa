"""Which files a step works from: the source's tip if it may decide from that, and otherwise the accepted commit."""

from collections.abc import Callable

from reconciler.engine.dry_run import load_for_dry_run, read_for_dry_run
from reconciler.engine.inputs import Inputs, Loaded, read_inputs
from reconciler.engine.overlaps import overlaps
from reconciler.engine.preflight import preflight, require_same_source
from reconciler.engine.recovery import recovered
from reconciler.engine.request import Request
from reconciler.git.repository import Repository
from reconciler.model.problems import Refusal
from reconciler.model.state import State
from reconciler.model.structs import replace
from reconciler.plan.memo import Memo


class Loader:
    def __init__(self, request: Request, on_download: Callable[[], object] | None) -> None:
        self._on_download = on_download
        self.repository: Repository | None = None
        self.tip: Inputs | None = None
        """The source's tip as last read, even if it was then refused."""
        self.recorded, self.memo = State(), Memo()
        self._request, self._decides = request, False
        self._loaded: Loaded | None = None

    def load(self, *, fetch: bool, decides: bool, afresh: bool) -> Loaded:
        """`afresh` renders an unchanged commit again, as what failed, such as a chart repository, may be back."""
        if self.repository and self.repository.has_lost_its_cache:
            self.close()
        known = self._loaded
        if known is None or fetch or decides != self._decides:
            loaded = self._fetch(decides=decides, afresh=afresh)
        elif known.inputs.branch.state.fleet != known.record:
            loaded = self._accepted(known.inputs)
        elif known.inputs.repository.downloads.has_news:
            known.inputs.repository.downloads.renew()
            (again := replace(known.inputs)).inherit(known.inputs)
            loaded = replace(known, inputs=again, planner=again.planner)
        else:
            return known
        if not loaded.has_recovered and loaded.inputs.branch.is_wound_back():
            message = "the state branch was wound back to earlier decisions. Restore it, or pass --recover."
            raise Refusal.of("superseded", message)
        if not self._request.offline:
            trusted = (each for name, each in loaded.planner.fleet.clusters.items() if name not in loaded.unvetted)
            loaded.overlaps = overlaps(trusted, loaded.state.status, self._request.connector())
        self._loaded, self._decides = loaded, decides
        return loaded

    def close(self) -> None:
        if self.repository:
            self.repository.close()
        self.repository = self.tip = self._loaded = None

    def _fetch(self, *, decides: bool, afresh: bool) -> Loaded:
        request, known, earlier = self._request, self._loaded, self.tip
        repository = self.repository = self.repository or Repository(request.address)
        afresh |= repository.downloads.has_news
        repository.downloads.on_news = self._on_download
        repository.downloads.renew()
        if request.dry_run:
            self.tip, warnings = read_for_dry_run(repository, request)
            self.recorded = self.tip.branch.state
            return load_for_dry_run(self.tip, warnings, request, self.memo)
        self.tip = tip = read_inputs(repository, repository.committed, known=earlier.branch if earlier else None)
        if earlier and repository.is_bloated:  # Only now that the server is known to answer.
            self.close()
            return self._fetch(decides=decides, afresh=afresh)
        self.recorded, record = tip.branch.state, tip.branch.state.fleet
        if not decides:
            return self._accepted(tip)
        is_unchanged = known and known.is_of(tip) and record and record == known.record
        if known and is_unchanged and known.may_decide and not (known.refused or afresh):
            return known
        try:
            problems = preflight(tip, request)
            if request.is_continuous and tip.fleet.fatal:
                raise Refusal(*tip.fleet.fatal)
        except Refusal as refusal:
            if not (request.is_continuous and record):
                raise
            return replace(self._accepted(tip), may_decide=True, refused=refusal.problems)
        tip.inherit(known.inputs if known else None)
        if start := recovered(tip, request):
            tip = replace(tip, recovered=start.fleet)
        return Loaded.of(tip, problems, start)

    def _accepted(self, tip: Inputs) -> Loaded:
        """Loads the accepted commit. Another folder or branch is refused, as it would read as removing everything."""
        known, state = self._loaded, tip.branch.state
        require_same_source(tip, state, ref=tip.snapshot.ref is not None)
        inputs = tip
        if state.fleet:
            inputs = Inputs(tip.repository, tip.branch, tip.repository.at(state.fleet.commit, state.fleet.source.ref))
        if known and known.is_of(inputs):
            inputs = known.inputs
        else:
            inputs.inherit(known.inputs if known else None)
        return replace(Loaded.of(inputs), may_decide=False)
