"""What runs stays where it is, at its flavor and on its pools, for as long as that is valid."""

from itertools import product

from reconciler.placement.inventory import NodePool
from reconciler.placement.pick import Pick
from reconciler.placement.request import Rejection
from reconciler.placement.selection import breach
from reconciler.placement.subject import Layout, Subject


def running_pools(subject: Subject, name: str, level: int = 0) -> dict[str, NodePool]:
    """By workload, the pool that it is on now."""
    size, pools = subject.running[name].size, {pool.name: pool for pool in subject.eligible.pools[name]}
    names = {demand.name: size.pools.get(demand.name, size.pool) for demand in subject.options(name)[level].demands}
    return {workload: pools[pool] for workload, pool in names.items() if pool in pools}


def levels_to_try(subject: Subject, name: str) -> tuple[list[int], list[int]]:
    """Flavor indexes: first any newly preferred flavors and the target's current one, and second all the others."""
    target = subject.running[name]
    flavors = [option.flavor for option in subject.options(name)]
    own = flavors.index(target.size.flavor) if target.size.flavor in flavors else 0
    first = [level for level in range(own + 1) if level == own or flavors[level] not in target.passed_over]
    return first, [level for level in range(len(flavors)) if level not in first]


def keep(subject: Subject, name: str, *, share: int | None = None, strictly: bool = False) -> Pick | Rejection:
    """Fits a running target on its own cluster. Unless `strictly`, it may change pool or use a fallback flavor."""
    options, room = subject.options(name), subject.room(name)
    first, others = levels_to_try(subject, name)
    for must_run, level in product((True, False)[not room.nodes.is_observed :], first if strictly else first + others):
        pools = running_pools(subject, name, level)
        pick = room.fit(options[level], level, pools, share, must_run=must_run)
        if isinstance(pick, Rejection):
            refusal = pick
        elif not strictly or all(pools.get(workload, pool) is pool for workload, pool in pick.pools.items()):
            return pick
        else:
            refusal = Rejection("capacity", "its pool has no room")
    return refusal


def stay(subject: Subject, *, strictly: bool) -> Layout | None:
    """The intent's current layout, if its rules still allow it."""
    rules = subject.rules
    names = [name for name in subject.running if subject.allows(name)]
    shares = {name: subject.shares[name] for name in names} if rules.divide else {}
    if rules.count and len(names) != subject.wanted:
        return None
    if rules.divide and not _is_still_divided(subject, shares):
        return None
    if subject.is_everywhere and not 0 < len(names) == subject.wanted:
        return None
    picks = {}
    for name in names:
        pick = keep(subject, name, share=shares.get(name), strictly=strictly or rules.divide is not None)
        if isinstance(pick, Rejection):
            return None
        picks[name] = pick
    is_mixed = rules.divide and len({pick.level for pick in picks.values()}) > 1 and subject.intent.is_uniform()
    return None if is_mixed or breach(subject, shares or names) else Layout(picks, is_kept=strictly)


def _is_still_divided(subject: Subject, shares: dict[str, int]) -> bool:
    divide = subject.rules.divide
    assert divide is not None
    if sum(shares.values()) != subject.total or not all(shares.values()):
        return False
    for name in subject.allowed if divide.weights else ():
        weight, share = divide.weight_of(subject.cluster(name)), shares.get(name, 0)
        could_have_more = share < weight.min and (share or not subject.picks_clusters)
        if could_have_more or (weight.max is not None and share > weight.max):
            return False
    return True
