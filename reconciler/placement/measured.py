"""`requires` on a measured property. A breach blocks new targets at once, and moves running ones only after `for`."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from reconciler.model.k8s.units import span
from reconciler.model.spec.rules import Rules
from reconciler.placement.inventory import NodePool


class Breach(Struct, frozen=True):
    """Acts as a taint that cannot be tolerated. `PreferNoSchedule` blocks only targets that a rebalance would bring."""

    effect: Literal["PreferNoSchedule", "NoSchedule", "NoExecute"]
    reason: str


def breaches(pools: Sequence[NodePool], rules: Rules) -> Iterator[Breach]:
    """`pools` are one cluster's."""
    asked, measured = pools[0].cluster.spec.measured, pools[0].measured
    for rule in (rule for rule in rules.requires if rule.value.key in asked):
        key, test = rule.value
        window, lasts = measured[key].window if key in measured else (), span(asked[key].for_)
        failures = [pool.fails(key, test) for pool in pools]
        if all(failures) and window and not any(map(test.passes, window)):
            yield Breach("NoExecute", f"{failures[0]}{rule.by}, and that has lasted {lasts}")
        elif all(failures):
            yield Breach("NoSchedule", f"{failures[0]}{rule.by}" + " (nothing is measured)" * (key not in measured))
        elif not (window and all(map(test.passes, window))):
            yield Breach("PreferNoSchedule", f"{key} has not been {test.text} for all of the last {lasts}")
