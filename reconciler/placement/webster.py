"""Dividing replicas over clusters by Webster's method."""

import heapq
from collections.abc import Callable, Sequence
from fractions import Fraction

from msgspec import Struct


class Bidder(Struct, frozen=True):
    weight: int
    cap: int
    """The lower of its maximum and its room."""
    minimum: int = 0
    current: int = 0
    """The replicas that the cluster runs now. Zero when rebalancing."""
    floor: int = 0
    """What it gets before any minimum is granted."""


Filler = Callable[[Sequence[Bidder], list[int], Sequence[int], int], None]


def divide(total: int, bidders: Sequence[Bidder], fill: Filler) -> list[int]:
    """Grants minimums, then running replicas, then the rest. Earlier bidders win ties. Caps may leave the sum short."""
    shares = [bidder.floor for bidder in bidders]
    heaviest = sorted(range(len(bidders)), key=lambda i: (-bidders[i].weight, -bidders[i].current))
    _top_up(shares, heaviest, [min(bidder.minimum, bidder.cap) for bidder in bidders], total)
    running = [min(bidder.current, bidder.cap) for bidder in bidders]
    fill(bidders, shares, running, total)
    _top_up(shares, heaviest, running, total)  # Only those with no weight are still below what they run.
    fill(bidders, shares, [bidder.cap for bidder in bidders], total)
    return shares


def proportionally(bidders: Sequence[Bidder], shares: list[int], caps: Sequence[int], total: int) -> None:
    """Each replica in turn goes to the highest weight / (2 * share + 1)."""
    open_ = [i for i, bidder in enumerate(bidders) if bidder.weight and shares[i] < caps[i]]
    left = total - sum(shares)
    if left > 2 * len(open_):
        left -= _in_bulk(bidders, shares, caps, open_, left)

    def turn(i: int) -> tuple[Fraction, int]:
        return Fraction(2 * shares[i] + 1, bidders[i].weight), i

    queue = sorted(turn(i) for i in open_ if shares[i] < caps[i]) if left > 0 else []
    while queue and left > 0:
        _, i = heapq.heappop(queue)
        shares[i] += 1
        left -= 1
        if shares[i] < caps[i]:
            heapq.heappush(queue, turn(i))


def _in_bulk(bidders: Sequence[Bidder], shares: list[int], caps: Sequence[int], open_: list[int], left: int) -> int:
    """A shortcut: grants every turn below a threshold that leaves at most one turn per bidder. Returns how many."""
    heaviest = max((bidders[i].weight for i in open_), default=1)

    def gains(step: int) -> list[int]:
        # At step s the heaviest would hold s, so one more step gives nobody more than one.
        due = ((2 * step * bidders[i].weight + heaviest - 1) // (2 * heaviest) for i in open_)
        return [max(min(owed, caps[i]) - shares[i], 0) for i, owed in zip(open_, due, strict=True)]

    low, high = 0, (sum(shares) + left + 1) * heaviest
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if sum(gains(middle)) <= left else (low, middle - 1)
    granted = gains(low)
    for i, gain in zip(open_, granted, strict=True):
        shares[i] += gain
    return sum(granted)


def packed(bidders: Sequence[Bidder], shares: list[int], caps: Sequence[int], total: int) -> None:
    """Fill the clusters in use, then open as few as will do: the first that holds the rest, or else the largest."""
    open_ = [i for i, bidder in enumerate(bidders) if bidder.weight and shares[i] < caps[i]]
    _top_up(shares, [i for i in open_ if shares[i]], caps, total)
    unused = [i for i in open_ if not shares[i]]
    while unused and (left := total - sum(shares)) > 0:
        best = max(unused, key=lambda i: min(caps[i], left))
        shares[best] = min(caps[best], left)
        unused.remove(best)


def _top_up(shares: list[int], order: Sequence[int], goals: Sequence[int], total: int) -> None:
    left = total - sum(shares)
    for i in order:
        gain = max(min(goals[i] - shares[i], left), 0)
        shares[i] += gain
        left -= gain
