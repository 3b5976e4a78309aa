"""The prune guard: a commit that would remove many targets at once needs explicit approval."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain

from reconciler.model.decisions import Decision, Phase
from reconciler.model.problems import Problem, counted, listing
from reconciler.model.spec.intent import OWN_INTENTS
from reconciler.model.spec.settings import Prune
from reconciler.model.spec.tenant import TENANT_LABEL
from reconciler.model.values import digest

ANY_DIGEST = "any"

Going = list[tuple[str, str]]
"""Targets, by intent and cluster."""


def uncleared(decisions: Mapping[str, Decision]) -> Going:
    """The targets that would go with no replacement, and have not passed the guard."""
    return sorted(
        (name, target.cluster)
        for name, decision in decisions.items()
        for target in decision.targets
        if target.phase == Phase.RETIRING and not (target.cleared or decision.orphans or decision.hold)
    )


def guarded_tenants(decisions: Mapping[str, Decision]) -> frozenset[str]:
    """The tenants whose deletions the guard holds. The empty name is for the fleet's own intents, and holds all."""
    return frozenset(decisions[name].labels.get(TENANT_LABEL, "") for name, _ in uncleared(decisions))


def guarded(
    decisions: Mapping[str, Decision], prune: Prune, allowed: str | None
) -> tuple[dict[str, Decision], list[Problem]]:
    """The decisions with their retiring targets cleared for deletion, except those that the returned problems hold.

    A tenant that exceeds the limits by itself is counted separately, so that it blocks nobody else.
    """
    totals = Counter(
        target.cluster
        for name, decision in decisions.items()
        for target in decision.targets
        # What Tenants and Networks leave on every cluster must not make the loss of its apps look small.
        if target.phase == Phase.RETIRING or not name.startswith(OWN_INTENTS)
    )
    by_tenant: dict[str | None, Going] = defaultdict(list)
    for name, cluster in uncleared(decisions):
        by_tenant[decisions[name].labels.get(TENANT_LABEL)].append((name, cluster))
    apart = [by_tenant.pop(name) for name, going in list(by_tenant.items()) if name and _excess(going, totals, prune)]
    cleared, problems = dict(decisions), []
    for going in (*apart, sorted(chain(*by_tenant.values()))):
        intents = list(dict.fromkeys(name for name, _ in going))
        code = f"p{digest(going)[:11]}"  # Never all digits, so it needs no quotes.
        if (
            (excess := _excess(going, totals, prune))
            and code not in prune.approve
            and allowed not in (code, ANY_DIGEST)
        ):
            message = (
                f"{excess} would go with no replacement ({listing(intents)}), so nothing is deleted. If that is "
                f"meant, set prune.approve: {code} in reconciler.yaml."
            )
            problems.append(Problem("prune-guard", message))
            continue
        for name in intents:
            targets = (target.replace(cleared=target.phase == Phase.RETIRING) for target in decisions[name].targets)
            cleared[name] = decisions[name].replace(targets=tuple(targets))
    return cleared, problems


def _excess(going: Going, totals: Counter[str], prune: Prune) -> str | None:
    """Describes the removals if they are too much of the fleet or of one cluster. Otherwise None."""
    is_several = len({name for name, _ in going}) > 1
    if len(going) > prune.max_targets or (is_several and 2 * len(going) > totals.total()):
        return f"{len(going)} of {counted(totals.total(), 'target')}"
    for cluster, count in sorted(Counter(cluster for _, cluster in going).items()):
        if count > 1 and 2 * count > totals[cluster]:
            return f"{count} of the {totals[cluster]} targets on {cluster}"
    return None
