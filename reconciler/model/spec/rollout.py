"""An intent's `rollout`, and the RolloutPolicy: the order and pace in which targets take a new revision."""

import math
import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from reconciler.model.spec.fields import Count, Document, Duration, Flag, Name, Positive, Text
from reconciler.model.spec.part import Invalid, Part, check, field
from reconciler.model.spec.selector import ClusterChoice, Selector
from reconciler.model.spec.validators import before, instead, limits
from reconciler.model.values import plain

DEFAULT_TIMEOUT = timedelta(minutes=10)
MAX_SAMPLES = 5000
"""The limit for one check in one soak. Prometheus returns at most 11,000 points, and the rest allow for gaps."""

Bound = Annotated[float, limits(allow_inf_nan=False), before(plain)]


def _portion(value: Any) -> Any:
    value = plain(value)
    if (type(value) is int and value >= 1) or (isinstance(value, str) and re.fullmatch("([1-9][0-9]?|100)%", value)):
        return value
    raise ValueError("write a whole number from 1 up, or a share like 25%")


def _require_unique(names: list[str], field: str) -> None:
    for index, name in enumerate(names):
        if name in names[:index]:
            raise Invalid(f'"{name}" names an earlier one too; choose another name', field, index, "name")


class Check(Part):
    name: Name = field("What messages call it.")
    query: Text = field("PromQL. Every series that it gives must be within the bounds.")
    min: Bound | None = field("The lowest value that passes.", default=None)
    max: Bound | None = field("The highest value that passes.", default=None)
    failures: Positive = field("This many breaches in a row fail the revision.", default=2)
    interval: Duration = field("The time between samples. Default: 1m.", default_factory=lambda: timedelta(minutes=1))

    @check
    def _can_pass(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give it a bound: max, min or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Invalid("min is above max, so nothing could pass; swap them", "min")
        if self.interval < timedelta(seconds=1):
            raise Invalid("samples are at least 1s apart; write a duration like 1m", "interval")

    def step(self, soak: timedelta) -> timedelta:
        """The time between samples, in whole seconds. A short soak has one sample, at its end."""
        return timedelta(seconds=math.ceil(min(self.interval, soak or self.interval).total_seconds()))

    def samples(self, soak: timedelta) -> int:
        """How many samples the check needs to pass."""
        return math.ceil(soak / self.step(soak)) or 1


class WaveSpec(ClusterChoice):
    name: Name | None = field("For messages and approvals. Default: its number.", default=None)
    soak: Duration = field("How long the wave must stay healthy before the next starts.", default_factory=timedelta)
    checks: list[Check] = field(
        "Metrics that must stay within bounds during the soak, on each cluster.", default_factory=list
    )
    approval: Flag = field("Whether a revision needs reconcile approve to enter this wave.", default=False)

    never_blank = (*ClusterChoice.never_blank, "checks", "approval")

    @check
    def _is_complete(self) -> None:
        if not self.chooses:
            raise ValueError("say which clusters it has with clusters or selector")
        _require_unique([each.name for each in self.checks], "checks")
        for index, each in enumerate(self.checks):
            if each.samples(self.soak) > MAX_SAMPLES:
                message = f"a soak has at most {MAX_SAMPLES:,} samples; give a longer interval"
                raise Invalid(message, "checks", index, "interval")


_THE_REST = WaveSpec(selector=Selector())


class RolloutFields(Part):
    waves: list[WaveSpec] = field(
        "Groups of clusters, in order. A cluster is in the first that matches it, and the rest go last.",
        default_factory=list,
    )
    max_concurrent: Annotated[int | str, instead(_portion, int | str)] = field(
        "How many targets may be updating at once, as a number or a percentage. Default: all.", default="100%"
    )
    timeout: Duration = field(
        "How long an updated target may be unhealthy, or a check have no data. Default: 10m.",
        default_factory=lambda: DEFAULT_TIMEOUT,
    )
    on_failure: Literal["halt", "rollback"] = field(
        "Whether updated targets stay as they are, or return to the last good revision.", default="halt"
    )
    attempt: Count = field("Raise it to try a failed revision, and its failed Jobs, again.", default=1)

    @check
    def _gives_time(self) -> None:
        if not self.timeout:
            raise Invalid("the timeout must be above 0; write a duration like 10m", "timeout")
        _require_unique([self.name_of(number) for number in range(1, len(self.waves) + 1)], "waves")

    def wave_of(self, cluster: Document) -> int:
        """The number of the cluster's wave, counted from 1."""
        return next((n for n, wave in enumerate(self.waves, 1) if wave.includes(cluster)), len(self.waves) + 1)

    def wave(self, number: int) -> WaveSpec:
        return self.waves[number - 1] if number <= len(self.waves) else _THE_REST

    def name_of(self, number: int) -> str:
        return self.wave(number).name or str(number)

    def needs_approval(self, cluster: Document) -> bool:
        return self.wave(self.wave_of(cluster)).approval

    def most_at_once(self, targets: int) -> int:
        limit = self.max_concurrent
        return limit if isinstance(limit, int) else max(1, targets * int(limit[:-1]) // 100)


class Rollout(RolloutFields):
    policy: Name | None = field("A RolloutPolicy that gives the fields that are not set.", default=None)

    never_blank = ("policy",)


class RolloutPolicySpec(RolloutFields):
    enforce_on: Selector | None = field("Selects intents for which these fields override their own.", default=None)

    never_blank = ("enforceOn", "waves")


class RolloutPolicy(Document):
    """Rollout fields that intents take as defaults, or that are enforced on them."""

    kind: Literal["RolloutPolicy"]
    spec: RolloutPolicySpec
