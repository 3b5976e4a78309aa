"""Explanations: why each cluster was or was not chosen, and the message for an intent that cannot be placed."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from reconciler.model.problems import counted, listing
from reconciler.model.results.explanation import Finding
from reconciler.placement.filters import Filter
from reconciler.placement.fit import MAY_NOT_RUN
from reconciler.placement.greedy import NOT_ON, Shortfall, no_room
from reconciler.placement.measured import Breach
from reconciler.placement.pick import Pick
from reconciler.placement.request import Rejection
from reconciler.placement.selection import balances, refusal
from reconciler.placement.snapshot import FleetSnapshot
from reconciler.placement.subject import Layout, Subject

if TYPE_CHECKING:
    from reconciler.placement.ranking import Ranking

_NEAREST_FIRST = ("capacity", "group", "spread", "divide", "taint", "requires", "selector")
_NAMED = 4
_CLOSED = {
    "reconciler/suspend": "it is suspended",
    "reconciler/namespaces": "it is limited to other namespaces",
    "reconciler/unreachable": "it is unreachable",
    "reconciler/unschedulable": "its pods stayed unschedulable there",
}


def verdict(snapshot: FleetSnapshot, subject: Subject, name: str, chosen: Collection[str]) -> Rejection | None:
    """The first rule that keeps an intent off a cluster, given the clusters already `chosen`."""
    if name not in subject.eligible.pools:
        return subject.eligible.refusal(snapshot.inventory.pools_of[name])
    if isinstance(taint := subject.taint_on(name), Breach):
        return Rejection("requires", taint.reason)
    if taint:
        return Rejection("taint", _CLOSED.get(taint.key, f"its taint {taint} is not tolerated"))
    if subject.rules.divide:
        weight = subject.rules.divide.weight_of(subject.cluster(name))
        if not weight.takes_any:
            return Rejection("divide", f"its {'max' if weight.max == 0 else 'weight'} is 0")
    return no_room(subject, name) or refusal(subject, balances(subject), name, chosen)


def may_not_run(subject: Subject, pick: Pick) -> str | None:
    """Why a target may not run: predicted for new pods, or as recorded for unchanged ones that are not yet healthy."""
    if not subject.has_facts and pick.cluster not in subject.running:
        return None
    room = subject.room(pick.cluster)
    if room.running and room.running.target.pods == pick.pods:
        return room.running.target.may_not_run
    return room.may_not_run(pick)


def unplaced(snapshot: FleetSnapshot, subject: Subject, shortfall: Shortfall) -> str:
    """Names the nearest misses and counts the rest, so that it stays short in a fleet of any size."""
    others = (name for name in snapshot.inventory.clusters if name not in shortfall.fitting)
    found = [(name, rejection) for name in others if (rejection := verdict(snapshot, subject, name, shortfall.fitting))]
    found.sort(key=lambda pair: _NEAREST_FIRST.index(pair[1].rule))
    named = [(name, why) for name, why in found[:_NAMED] if why.rule != "selector" or name in subject.running]
    rest = Counter(rejection.rule for _, rejection in found[len(named) :])
    sentences = [f"{subject.name} {shortfall.summary}", *(f"{name}: {rejection.reason}" for name, rejection in named)]
    if not snapshot.inventory.clusters:
        rules = "; ".join(each.summary for each in subject.eligible.filters)
        return f"{sentences[0]}. The fleet has no cluster; add one" + (f" that passes: {rules}." if rules else ".")
    if rest:
        sentences.append("Also left out: " + ", ".join(f"{count} by {rule}" for rule, count in rest.items()))
    return ". ".join([*sentences, *conflict(snapshot, subject)]) + "."


def conflict(snapshot: FleetSnapshot, subject: Subject) -> Iterator[str]:
    """The fewest rules that together leave too few clusters, if no one of them does alone."""
    needed = subject.rules.count or 1

    def leave_too_few(filters: list[Filter]) -> bool:
        return len({pool.cluster.name for pool in snapshot.filter_cache.passing(filters)}) < needed

    guilty = list(subject.eligible.filters)
    if not leave_too_few(guilty):
        return
    for each in list(guilty):
        if leave_too_few(without := [other for other in guilty if other is not each]):
            guilty = without
    rules = [each.summary for each in guilty] + ([f"count: {needed}"] if needed > 1 and guilty else [])
    if len(rules) > 1:
        yield f"These rules conflict: {'; '.join(rules)}"


def findings(snapshot: FleetSnapshot, subject: Subject, outcome: Layout | Shortfall) -> Iterator[Finding]:
    """Call this inside `snapshot.without(subject)`."""
    picks, refused = (outcome.picks, outcome.refused) if isinstance(outcome, Layout) else ({}, {})
    chosen = outcome.fitting if isinstance(outcome, Shortfall) else picks
    ranking = subject.rank()
    entries: dict[str, int] = {}
    for pool, level, entry in ranking:
        pick = picks.get(pool.cluster.name)
        if pick is None or (pick.level == level and pick.lead in (pool, None)):
            entries.setdefault(pool.cluster.name, entry)
    places = {name: place for place, name in enumerate(entries)}
    for name in snapshot.inventory.clusters:
        scores = ranking.scores(entries[name]) if name in entries else ()
        if name in picks:
            stays = name in subject.running and not subject.rebalances
            reason = "runs here, and that is still valid" if stays else picks[name].reason.partition(" (")[0]
            rule, cause = "running" if stays else "score", may_not_run(subject, picks[name])
            said = (MAY_NOT_RUN, cause) if cause else (rule, reason.partition(NOT_ON)[0])
            yield Finding(name, True, *said, picks[name].size, scores)
            continue
        rejection = Rejection("fits", "fits") if name in chosen else refused.get(name)
        rejection = rejection or verdict(snapshot, subject, name, chosen)
        if rejection is None and snapshot.nodes[name].is_observed:
            rejection = no_room(subject, name, must_run=True)
        worse = [other for other in picks if other in subject.running and places.get(other, 0) > places.get(name, 0)]
        if rejection is None and worse and not subject.rebalances:
            reason = f"ranks above {listing(worse)}, but what runs stays unless rebalance is true"
            rejection = Rejection("running", reason)
        if rejection is None and subject.rules.divide:
            rejection = Rejection("divide", f"its share of {counted(subject.total, 'replica')} is 0")
        rejection = rejection or Rejection("score", _beaten(ranking, entries, name, picks))
        yield Finding(name, False, *rejection, scores=scores)


def _beaten(ranking: "Ranking", entries: dict[str, int], name: str, picks: Collection[str]) -> str:
    rivals = [entries[other] for other in picks if other in entries]
    if name not in entries or not rivals:
        return "fits, and is not needed"
    own, last = entries[name], max(rivals, key=lambda entry: (ranking.level[entry], -ranking.score[entry]))
    if ranking.level[own] > ranking.level[last]:
        return "fits only at a later flavor"
    if ranking.score[own] < ranking.score[last]:
        return f"scores {ranking.score[own]:.2f}, and the last one chosen scores {ranking.score[last]:.2f}"
    return "fits, and lost the tie-break" if ranking.score[own] == ranking.score[last] else "is kept for other intents"
