"""A run's hooks, in execution order."""

import math
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from reconciler.model.k8s.objects import JOB, POD, RUN_ANNOTATION, with_metadata
from reconciler.model.k8s.policy import Hook
from reconciler.model.results.result import Change, Verb
from reconciler.model.structs import replace
from reconciler.model.wait import Wait
from reconciler.sync.observe import Observation
from reconciler.sync.order import kind_rank
from reconciler.sync.target import DesiredObject, TargetSync

PHASES = ("pre", "sync", "post")


class Step(Struct, frozen=True):
    phase: str
    hook: Hook
    item: DesiredObject
    """The hook's object, annotated with this run and phase."""

    @property
    def key(self) -> str:
        return f"{self.phase} {self.item.id.key}"

    @property
    def runs_pods(self) -> bool:
        return self.item.id.type in (JOB, POD)

    @property
    def order(self) -> float:
        """The last stage of the target's objects that is applied before this hook."""
        return {"pre": -math.inf, "sync": self.hook.weight}.get(self.phase, math.inf)

    @property
    def rank(self) -> tuple[object, ...]:
        """Steps of equal rank start together. Within a weight, Jobs and Pods go after the objects they may need."""
        name = self.item.id.name if self.runs_pods and self.hook.is_serial else ""
        return (*PHASES, "fail").index(self.phase), self.hook.weight, self.runs_pods, name


def steps_of(target: TargetSync, phases: tuple[str, ...] = PHASES) -> list[Step]:
    run, steps = target.run, []
    for item in target.hooks if run and run.event != "none" else ():
        assert run and item.policy.hook and item.manifest
        has_run = run.event == "rollback" and target.work.target.is_rollback and item.policy.hook.is_for_any_sync
        for phase in (p for p in phases if item.policy.hook.phases & {p, None if has_run else f"{p}-{run.event}"}):
            body = with_metadata(item.body, annotations={RUN_ANNOTATION: f"{phase}-{run.event}-{run.revision}"})
            drawn = item.manifest.generated.paths if item.manifest.generated else ()
            marked = replace(item, body=body, set_once=tuple(path for path in item.set_once if path in drawn))
            steps.append(Step(phase, item.policy.hook, marked))
    return sorted(steps, key=lambda step: (step.rank, kind_rank(step.item.id.type)))


def remaining(target: TargetSync, phases: tuple[str, ...] = PHASES) -> list[list[Step]]:
    """The steps that have not succeeded, grouped by rank."""
    results = target.run.results if target.run else {}
    left = (step for step in steps_of(target, phases) if results.get(step.key) != "succeeded")
    return [list(group) for _, group in groupby(left, lambda step: step.rank)]


def update_gate(target: TargetSync) -> None:
    first = next((group[0] for group in remaining(target)), None) if target.run and not target.run.is_done else None
    target.gate = (first.order, Wait(kind="hook", name=str(first.item.id))) if first else None


def planned_changes(target: TargetSync, seen: Observation) -> Iterator[Change]:
    """For a preview, the hooks that have not started. A hook gets no server dry run before its turn."""
    run, work = target.run, target.work
    wait = work.wait if work.upcoming else None
    for group in remaining(target) if run and not run.is_done and target.is_clear else ():
        for step in (step for step in group if run and step.key not in run.results):
            is_there = step.item.id in seen.live
            verb: Verb = "create" if not is_there else "replace" if step.runs_pods else "update"
            version = step.item.body["apiVersion"]
            yield Change(
                verb, work.target.cluster, target.intent, version, step.item.id, wait=wait, checked=False, is_hook=True
            )
        wait = wait or (Wait(kind="hook", name=str(group[0].item.id)) if group[0].runs_pods else None)
