"""Changes that a sync must hold back: to a paused object, or to a target that a gate has deferred."""

from collections.abc import Mapping, Sequence

from reconciler.model.assignment import Goal
from reconciler.model.k8s.objects import HASH_ANNOTATION, ObjectId, annotation
from reconciler.model.results.result import Change
from reconciler.model.status import ClusterStatus
from reconciler.sync.diff.fields import asked_for
from reconciler.sync.diff.server_side import with_live_values
from reconciler.sync.observe import Observation
from reconciler.sync.operation import Operation
from reconciler.sync.target import TargetSync, pause_of, pause_wait


def pauses(target: TargetSync, seen: Observation) -> dict[str, str]:
    """By object, the annotation that pauses it."""
    found = [(each, key) for each in target.found if (live := seen.live.get(each)) and (key := pause_of(live))]
    return {identity.key: key for identity, key in sorted(found)} if found else {}


def find_paused_changes(target: TargetSync, seen: Observation, paused: Mapping[str, str]) -> None:
    """Sets `target.paused` to the paused objects that git has changed. Drift is not listed, as a pause permits it."""
    target.paused = {
        item.id: pause_wait(item.id, paused[item.id.key])
        for item in (target.desired if paused else ())
        if item.id.key in paused and item.id in seen.live and item.manifest and not item.policy.is_create_only
        if annotation(seen.live[item.id], HASH_ANNOTATION) != annotation(item.body, HASH_ANNOTATION)
        and not target.has_run_before(item, seen)
    }


def paused_changes(target: TargetSync, seen: Observation) -> list[Change]:
    """The changes to paused objects, for a preview. They get no server dry run, as they would not be sent."""
    ops = (
        Operation(
            "update",
            target,
            item,
            item.body,
            live,
            asked_for(live, with_live_values(item.body, item.set_once, live)),
            checked=False,
        )
        for item in target.desired
        if item.id in target.paused and (live := seen.live[item.id])
    )
    return [op.change for op in ops]


def defer(targets: Sequence[TargetSync], ops: Sequence[Operation], before: ClusterStatus) -> None:
    """Makes each deferred target wait, unless its pinned revision is fully applied or its hooks have started."""
    left = set(map(ObjectId.parse, before.left_behind))
    for target in targets:
        work, run = target.work, target.run
        if work.target.deferred and work.goal is Goal.RUN and work.wait and not (run and run.results and target.gate):
            wanted = {item.id for item in target.desired} | target.untouched | left
            if target.gate or any(op.target is target for op in ops) or not wanted.issuperset(target.found):
                target.waits_for(next(gate for gate in work.wait.gates if gate.deliberate))
