"""Each target's index, and which targets an intent's peers and dependents see as its members."""

from collections.abc import Collection, Container, Mapping, Sequence
from itertools import count

from reconciler.model.decisions import Decision, Phase, Target
from reconciler.model.topology import Member, Members
from reconciler.model.wait import Wait


def indexes(
    targets: Sequence[Target], staying: Collection[str], replaces: Mapping[str, Sequence[str]]
) -> dict[str, int]:
    """A target keeps its index. A new one inherits the index of one that it replaces, or takes the lowest free one."""
    if not targets:
        return {name: index for index, name in enumerate(sorted(staying))}
    had = {target.cluster: target.index for target in targets if target.index is not None}
    kept = {target.cluster for target in targets if target.phase != Phase.RETIRING}
    found = {name: had[name] for name in staying if name in kept and name in had}
    taken, lowest = set(found.values()), count()
    returning_first = [name for _, name in sorted([(name not in had, name) for name in staying if name not in found])]
    for name in returning_first if had else ():
        inherited = (had[other] for other in (name, *replaces.get(name, ())) if other in had)
        if (index := next((each for each in inherited if each not in taken), None)) is not None:
            taken.add(found.setdefault(name, index))
    for name in returning_first:
        if name not in found:
            found[name] = next(each for each in lowest if each not in taken)
    return found


def planned(targets: Sequence[Target]) -> Members:
    """The members once every move has finished."""
    staying = {target.cluster: target for target in targets if target.phase != Phase.RETIRING}
    numbers = sorted(indexes(targets, staying, {}).items(), key=lambda each: each[1])
    return tuple(Member(cluster=name, index=index, replicas=_replicas(staying[name])) for name, index in numbers)


def _replicas(target: Target) -> int:
    decided = (target.next or target).size.replicas
    return next((pods.count for pods in target.pods), 0) if decided is None else decided


def members_of(decision: Decision, inventory: Container[str]) -> Members:
    """The members that peers and dependents currently see."""
    return tuple(each for each in decision.serving or planned(decision.targets) if each.cluster in inventory)


def serving(before: Decision, targets: Sequence[Target]) -> Members:
    """The members during a move: a target stays listed until its replacement is healthy. Empty if equal to `planned`.

    Members that start together see one another at once, as none may become healthy without the others.
    """
    has_served = before.last_good or before.serving or any(t.phase == Phase.ACTIVE for t in before.targets)
    if not has_served or all(target.phase == Phase.ACTIVE for target in targets):
        return ()
    joining = [target for target in targets if target.phase == Phase.JOINING]
    unsettled = {name for target in joining for name in (target.cluster, *target.replaces)}
    # A removal that the prune guard has not cleared could be an accident.
    unsettled |= {t.cluster for t in targets if t.phase == Phase.RETIRING and not (t.cleared or before.orphans)}
    final, old = planned(targets), members_of(before, {target.cluster for target in targets})
    awaited = {each.index for each in final if each.cluster in unsettled}
    found = {each.index: each for each in old if each.cluster in unsettled or each.index in awaited}
    found |= {each.index: each for each in final if each.cluster not in unsettled}
    members = tuple(found[index] for index in sorted(found))
    return () if members == final else members


def move_of(decision: Decision) -> Wait | None:
    """What keeps the intent's members from being the `planned` ones."""
    if not decision.serving:
        return None
    if joining := [target.cluster for target in decision.targets if target.phase == Phase.JOINING]:
        return Wait(kind="replacement", name=decision.intent).on(joining)
    leaving = {target.cluster for target in decision.targets if target.phase == Phase.RETIRING}
    return Wait(kind="scale-in", name=decision.intent).on([m.cluster for m in decision.serving if m.cluster in leaving])
