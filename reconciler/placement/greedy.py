"""One intent's best layout in the snapshot as it stands: filter, score, choose."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct

from reconciler.model.problems import counted, listing
from reconciler.model.results.explanation import Score
from reconciler.placement.fit import MAY_NOT_RUN
from reconciler.placement.inventory import NodePool
from reconciler.placement.measured import Breach
from reconciler.placement.pick import Pick
from reconciler.placement.request import Rejection
from reconciler.placement.selection import group_breach, select
from reconciler.placement.stickiness import keep
from reconciler.placement.subject import Layout, Subject

if TYPE_CHECKING:
    from reconciler.placement.ranking import Ranking

NOT_ON = ". It would not run on "
CROWDED = Rejection("capacity", "its room went to other intents")


class Shortfall(Struct, frozen=True):
    """Why an intent has no layout."""

    summary: str
    fitting: Collection[str] = ()
    """The clusters that the intent did fit on."""


class Candidates:
    """An intent's clusters, best first. Each is rendered and fitted only when its turn comes."""

    def __init__(self, subject: Subject, only: Collection[str] | None) -> None:
        self.subject, self._only = subject, only
        self.picks: dict[str, Pick] = {}
        self.entries: dict[str, int] = {}
        self.may_not_run: dict[str, str] = {}
        """By cluster, why its facts predict that the best pick there would not run."""
        self._is_crowded = False
        self._ranking: Ranking | None = None

    @property
    def ranking(self) -> "Ranking":
        if self._ranking is None:
            self._ranking = self.subject.rank()
        return self._ranking

    def includes(self, name: str) -> bool:
        return self.subject.allows(name) and (self._only is None or name in self._only)

    def running(self) -> list[str]:
        subject = self.subject
        return [] if subject.rebalances else [name for name in subject.running if self.includes(name)]

    def __iter__(self) -> Iterator[str]:
        kept = {name: pick for name in self.running() if isinstance(pick := keep(self.subject, name), Pick)}
        self.picks |= kept
        if len(kept) > self.subject.wanted:  # Too many: drop those with pending pods first, then the worst.
            order = {pool.cluster.name: None for pool, _, _ in self.ranking if pool.cluster.name in kept}
            by_score = chain(order, (name for name in kept if name not in order))
            return chain(sorted(by_score, key=lambda name: self.subject.running[name].has_pending_pods), self._ranked())
        return chain(kept, self._ranked())

    def _ranked(self) -> Iterator[str]:
        """Clusters where the pods are predicted to run come before those where they only fit the inventory."""
        last_resorts = []
        for pool, level, entry in self.ranking:
            name = pool.cluster_name
            if name in self.picks or not self.includes(name):
                continue
            if not (pick := self.fit(pool, level)):
                self._is_crowded = True
                continue
            room = self.subject.room(name) if self.subject.has_facts else None
            if room and (cause := not room.is_in_place(pick) and room.may_not_run(pick)):
                self.may_not_run.setdefault(name, cause)
                last_resorts.append((pick, entry))
                pick = self.fit(pool, level, must_run=True) if len(pick.pools) > 1 and len(room.pools) > 1 else None
            if pick:
                self.picks[name], self.entries[name] = pick, entry
                yield name
        for pick, entry in last_resorts:
            if pick.cluster not in self.picks:
                self.picks[pick.cluster], self.entries[pick.cluster] = pick, entry
                yield pick.cluster

    def fit(self, pool: NodePool, level: int, share: int | None = None, *, must_run: bool = False) -> Pick | None:
        option, room = self.subject.options(pool.cluster_name)[level], self.subject.room(pool.cluster_name)
        lead = "" if len(room.pools) == 1 else next((d.name for d in option.demands if not d.on_every_node), "")
        pick = room.fit(option, level, {lead: pool}, share, must_run=must_run)
        return pick if isinstance(pick, Pick) and pick.lead in (pool, None) else None

    def layout(self, picks: dict[str, Pick], refused: dict[str, Rejection] | None = None) -> Layout:
        missed = [f"{name}: {cause}" for name, cause in self.may_not_run.items() if name not in picks]
        aside = NOT_ON + listing(missed, 2, ". Nor on ") if missed else ""
        picks = {name: pick.chosen_for(self._reason(name, aside)) for name, pick in sorted(picks.items())}
        is_crowded = self._is_crowded or bool(self._ranking and self._ranking.clusters < len(self.subject.allowed))
        return Layout(
            picks, refused or {}, tuple(self._why(picks)), tuple(self.may_not_run), is_crowded or bool(missed)
        )

    def _reason(self, name: str, aside: str) -> str:
        if name not in self.entries or not (scores := self.ranking.scores(self.entries[name])):
            return ("matches the placement" if self.subject.rules.count is None else "has room") + aside
        return _scored(scores, aside)

    def _why(self, picks: Collection[str]) -> Iterator[str]:
        """Why other clusters were not chosen. One line per rule, not per cluster, to stay short in a large fleet."""
        subject = self.subject
        yield from (f"{counted(lost, 'cluster')} left out by {rule}" for rule, lost in subject.eligible.dropped)
        if closed := {*subject.eligible.tainted, *subject.intent.shunned}:
            taints = filter(None, map(subject.taint_on, sorted(closed & subject.eligible.pools.keys())))
            causes = Counter("a measured property" if isinstance(each, Breach) else "a taint" for each in taints)
            yield from (f"{counted(count, 'cluster')} left out by {cause}" for cause, count in causes.items())
        if self._ranking is None:
            return
        if (full := len(subject.allowed) - (ranking := self._ranking).clusters) > 0:
            yield f"{counted(full, 'cluster')} had no room"
        if avoided := self.may_not_run.keys() - picks:
            yield f"{counted(len(avoided), 'cluster')} would not have run it: {listing(sorted(avoided), 3)}"
        if (others := ranking.clusters - len(picks) - len(avoided)) > 0 and subject.rules.count:
            told = {*picks, *avoided}
            pool, _, entry = next(found for found in ranking if found[0].cluster_name not in told)
            scored = f", scoring {float(ranking.score[entry]):.2f}" if subject.rules.prefer else ""
            yield f"{counted(others, 'other cluster')} not chosen; the first of them is {pool.cluster_name}{scored}"


@lru_cache(maxsize=1024)
def _scored(scores: tuple[Score, ...], aside: str) -> str:
    parts = "; ".join(f"{score.preference}: {score.value}" for score in scores)
    return f"scores {sum(score.points for score in scores):.2f}{aside} ({parts})"


def counted_layout(subject: Subject, only: Collection[str] | None = None) -> Layout | Shortfall:
    """The layout for `count: N`, or for an `all` that must fit on every cluster or none."""
    candidates, wanted = Candidates(subject, only), subject.wanted
    chosen = select(subject, candidates, wanted)
    if len(chosen) < wanted:
        needs = counted(wanted, "cluster") if subject.rules.count else f"all {counted(wanted, 'cluster')} it matches"
        fit = f"{len(chosen)} fit{'s' * (len(chosen) == 1)}" if chosen else "none fits"
        return Shortfall(f"needs {needs} and {fit}", chosen)
    if broken := group_breach(subject, chosen):
        return Shortfall(f"cannot be on {listing(chosen) or 'no cluster'}: {broken}", chosen)
    return candidates.layout({name: candidates.picks[name] for name in chosen})


def everywhere_layout(subject: Subject, only: Collection[str] | None = None) -> Layout:
    """The layout for `all`. A cluster that cannot take the intent is an error for that target alone."""
    candidates = Candidates(subject, only)
    picks: dict[str, Pick] = {}
    refused: dict[str, Rejection] = {}
    # A running target stays even if it cannot be updated, so groups must count it before any is added.
    taken = [name for name in subject.running if subject.allows(name)]
    wanted = {name for name in subject.allowed if candidates.includes(name)}
    for name in candidates:
        others = [other for other in taken if other != name] if subject.constraints else []
        if rejection := subject.group_refusal(name, others):
            refused[name] = rejection
        else:
            picks[name] = candidates.picks[name]
            taken += [] if name in subject.running else [name]
        if len(picks) + len(refused) == len(wanted):
            break
    for name in subject.allowed:
        if name not in picks and name not in refused:
            refused[name] = no_room(subject, name) or CROWDED
    return candidates.layout(picks, with_leavers(subject, refused))


def with_leavers(subject: Subject, refused: dict[str, Rejection]) -> dict[str, Rejection]:
    """Make before break: while a new cluster cannot take the intent, the intent leaves none of its old ones."""
    missing = [name for name in refused if name not in subject.running]
    leaving = [name for name in subject.running if missing and subject.is_known(name) and not subject.allows(name)]
    return refused | dict.fromkeys(leaving, Rejection("move", f"it cannot run on {listing(missing)} yet"))


def no_room(subject: Subject, name: str, *, must_run: bool = False) -> Rejection | None:
    """Why none of its flavors fits a cluster."""
    reasons, options = [], subject.options(name)
    for level, option in enumerate(options):
        pick = subject.room(name).fit(option, level, {}, 1 if subject.rules.divide else None, must_run=must_run)
        if isinstance(pick, Pick):
            return None
        reasons.append(f"as {option.flavor}, {pick.reason}" if len(options) > 1 else pick.reason)
    return Rejection(MAY_NOT_RUN if must_run else "capacity", "; ".join(reasons))
