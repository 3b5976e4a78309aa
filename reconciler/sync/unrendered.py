"""Rendering a resting intent's target during a sync, when its live objects cannot stand in for its manifests."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextvars import copy_context

from reconciler.model.assignment import Assignment, Goal
from reconciler.model.k8s.objects import NAMESPACE
from reconciler.model.structs import replace
from reconciler.sync.operation import ROLLED_OUT, Operation
from reconciler.sync.restarts import changed_configuration, used_by
from reconciler.sync.target import TargetSync


def render_now(targets: Iterable[TargetSync]) -> None:
    for target in (target for target in targets if target.work.unrendered):
        target.work = target.work.rendered
        target.notices += filter(None, [target.work.notice])


async def render(targets: Iterable[TargetSync], thread: Executor | None) -> list[TargetSync]:
    """Returns those that were not rendered before. It may run Helm, so other clusters' requests must not wait."""
    if unrendered := [target for target in targets if target.work.unrendered]:
        await asyncio.get_running_loop().run_in_executor(thread, copy_context().run, render_now, unrendered)
    return unrendered


async def render_unless_resting(targets: Sequence[TargetSync], thread: Executor | None) -> None:
    """A resting target is rendered too if another may want one of its objects."""
    await render((target for target in targets if not target.is_resting), thread)
    names = {manifest.id.name for target in targets for manifest in (*target.work.manifests, *target.work.upcoming)}
    await render((t for t in targets if names and not names.isdisjoint([each.name for each in t.found])), thread)
    for target in (target for target in targets if target.work.unrendered):
        target.work = replace(target.work, goal=Goal.RUN)


def affected(targets: Sequence[TargetSync], ops: Sequence[Operation]) -> Iterator[TargetSync]:
    """The unrendered targets that the diff says something about: their namespace, or what their pods read."""
    namespaces = {op.desired.id for op in ops if op.desired.id.type == NAMESPACE}
    changed = changed_configuration(ops)
    for target in (target for target in targets if target.work.unrendered):
        items = target.desired if namespaces or changed else ()
        if not target.is_clear or any(
            item.id in namespaces
            or (item.id.type in ROLLED_OUT and changed.intersection(used_by(item.body["spec"], item.id.namespace)))
            for item in items
        ):
            yield target


def with_rendered_baseline(assignment: Assignment, targets: Sequence[TargetSync]) -> Assignment:
    """A resting target is its own baseline, which thus has manifests once the target has."""
    left = {None, *(target.work.unrendered for target in targets)}
    baseline = (
        work if work.unrendered in left else work.replace(manifests=work.rendered.manifests, unrendered=None)
        for work in assignment.baseline or ()
    )
    return replace(assignment, baseline=tuple(baseline))
