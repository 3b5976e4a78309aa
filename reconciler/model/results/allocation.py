"""How much of each pool the recorded targets take, and what that costs."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct


class Use(NamedTuple):
    used: int
    total: int


class PoolAllocation(Struct, frozen=True):
    cluster: str
    pool: str
    resources: dict[str, Use]
    monthly_cost: float | None
    """The cost of the used resources. None if the pool has no prices."""


def monthly_cost(pools: Iterable[PoolAllocation]) -> float | None:
    costs = [pool.monthly_cost for pool in pools if pool.monthly_cost is not None]
    return round(sum(costs), 2) if costs else None
