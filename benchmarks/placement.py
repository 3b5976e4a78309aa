"""Placement alone: how much it places, at what cost, and how fast. Run it with `make benchmark`.

Loading and rendering are left out: each intent's demand is given. Every fleet is seeded.
"""

import time
from dataclasses import dataclass
from random import Random
from statistics import median

import highspy

from reconciler.model.decisions import Phase, Target
from reconciler.model.k8s.demand import HOURS_A_MONTH, Demand, Option
from reconciler.model.problems import Origin
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.placement import Preference, Spread
from reconciler.model.spec.rules import Rule, Rules
from reconciler.model.spec.selector import ClusterChoice
from reconciler.placement.engine import place
from reconciler.placement.request import IntentRequest, PlacementRequest

HERE = Origin("benchmark")
CHEAPEST = (Rule(Preference(minimize="cost"), HERE),)
SEEDS = range(5)
BOUND_SECONDS = 5


@dataclass(frozen=True)
class Size:
    cpu: int
    """Millicores."""
    memory: int
    """MiB."""


@dataclass(frozen=True)
class Fleet:
    rooms: dict[str, Size]
    prices: dict[str, float]
    """Of a core for an hour. A GiB costs an eighth of that."""
    intents: dict[str, tuple[Size, list[str]]]

    def cost(self, intent: str, cluster: str) -> float:
        size = self.intents[intent][0]
        return (size.cpu / 1000 + size.memory / 1024 / 8) * self.prices[cluster] * HOURS_A_MONTH


def random_size(random: Random) -> Size:
    return Size(random.randint(1, 16) * 250, random.randint(1, 32) * 256)


def planted(seed: int, intents: int, clusters: int, fill: float) -> Fleet:
    """Built around a hidden assignment that fills every cluster to `fill`. An intent has three allowed clusters."""
    random, names = Random(seed), [f"c{number}" for number in range(clusters)]
    wanted, rooms = {}, {}
    for number in range(intents):
        home = names[number % clusters]
        others = random.sample([name for name in names if name != home], 2)
        wanted[f"i{number}"] = random_size(random), sorted([home, *others])
    for number, name in enumerate(names):
        sizes = [size for size, _ in list(wanted.values())[number::clusters]]
        rooms[name] = Size(int(sum(s.cpu for s in sizes) / fill), int(sum(s.memory for s in sizes) / fill))
    return Fleet(rooms, {name: round(random.uniform(0.02, 0.06), 3) for name in names}, wanted)


def cluster(name: str, room: Size, price: float, region: str = "one") -> Cluster:
    node = {"cpu": f"{room.cpu}m", "memory": f"{room.memory}Mi"}
    pool = {"name": "main", "nodes": 1, "node": node, "price": {"cpu": price, "memory": price / 8}}
    metadata = {"name": name, "labels": {"region": region}}
    document = {"apiVersion": "reconciler/v1", "kind": "Cluster", "metadata": metadata, "spec": {"pools": [pool]}}
    return Cluster.parse(document)


def intent_request(name: str, size: Size, rules: Rules, targets: tuple[Target, ...] = ()) -> IntentRequest:
    options = [Option(None, None, (Demand("web", {"cpu": size.cpu, "memory": size.memory * 2**20, "pods": 1}),))]
    return IntentRequest(name, rules, lambda _: options, lambda: True, targets=targets)


def ours(fleet: Fleet) -> dict[str, str]:
    clusters = [cluster(name, room, fleet.prices[name]) for name, room in fleet.rooms.items()]
    intents = [
        intent_request(
            name, size, Rules(HERE, (Rule(ClusterChoice(clusters=allowed), HERE),), prefer=CHEAPEST, count=1)
        )
        for name, (size, allowed) in fleet.intents.items()
    ]
    results = place(PlacementRequest(clusters, intents)).results
    return {name: next(iter(result.choices)) for name, result in results.items() if result.choices}


def greedy(fleet: Fleet) -> dict[str, str]:
    """One at a time, in order of arrival, on the cheapest cluster with room."""
    free, placed = dict(fleet.rooms), {}
    for name, (size, allowed) in fleet.intents.items():
        if fitting := [each for each in allowed if free[each].cpu >= size.cpu and free[each].memory >= size.memory]:
            placed[name] = best = min(fitting, key=fleet.prices.__getitem__)
            free[best] = Size(free[best].cpu - size.cpu, free[best].memory - size.memory)
    return placed


def bound(fleet: Fleet) -> float:
    """A cost that no placement of every intent goes below: HiGHS's dual bound on the whole problem."""
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("time_limit", float(BOUND_SECONDS))
    on = {(name, each): solver.addBinary() for name, (_, allowed) in fleet.intents.items() for each in allowed}
    for name, (_, allowed) in fleet.intents.items():
        solver.addConstr(solver.qsum(on[name, each] for each in allowed) == 1)
    for each, room in fleet.rooms.items():
        here = [(fleet.intents[name][0], variable) for (name, where), variable in on.items() if where == each]
        solver.addConstr(solver.qsum(size.cpu * variable for size, variable in here) <= room.cpu)
        solver.addConstr(solver.qsum(size.memory * variable for size, variable in here) <= room.memory)
    solver.minimize(solver.qsum(fleet.cost(*pair) * variable for pair, variable in on.items()))
    return solver.getInfo().mip_dual_bound


def quality() -> None:
    print("| Intents | Clusters | Full | Greedy leaves | We leave | Greedy cost | Our cost | Bound | Our time |")
    print("|---|---|---|---|---|---|---|---|---|")
    for intents, clusters, fill in ((200, 20, 0.70), (200, 20, 0.85), (200, 20, 0.95), (1000, 50, 0.95)):
        rows = []
        for seed in SEEDS:
            fleet = planted(seed, intents, clusters, fill)
            start = time.perf_counter()
            results = [ours(fleet)]
            seconds = time.perf_counter() - start
            results.insert(0, greedy(fleet))
            costs = [sum(fleet.cost(*pair) for pair in placed.items()) for placed in results]
            rows.append([*(intents - len(placed) for placed in results), *costs, bound(fleet), seconds])
        left, also_left, *costs, seconds = (sum(column) / len(rows) for column in zip(*rows, strict=True))
        cells = [
            f"{intents:,}",
            clusters,
            f"{fill:.0%}",
            f"{left:.1f}",
            f"{also_left:.1f}",
            *(f"{c:,.0f}" for c in costs),
        ]
        print("|", " | ".join(map(str, cells)), f"| {seconds:.1f} s |", flush=True)


def speed(intents: int = 2000) -> None:
    print("\n| Clusters | Each intent | First placement | Nothing to move |")
    print("|---|---|---|---|")
    spread = (Rule(Spread(topology_key="region"), HERE),)
    cases = {
        "1 cluster, cheapest": Rules(HERE, prefer=CHEAPEST, count=1),
        "3 clusters, spread over regions, cheapest": Rules(HERE, prefer=CHEAPEST, spread=spread, count=3),
    }
    for count in (100, 1000):
        random = Random(count)
        room = Size(20_000_000 // count, 40_000_000 // count)
        clusters = [cluster(f"c{n}", room, round(random.uniform(0.02, 0.06), 4), f"r{n % 10}") for n in range(count)]
        sizes = {f"i{number}": random_size(random) for number in range(intents)}
        for title, rules in cases.items():
            first, results = timed(
                PlacementRequest(clusters, [intent_request(name, size, rules) for name, size in sizes.items()])
            )
            pin = {"phase": Phase.ACTIVE, "since": 0, "reason": "", "revision": 1, "commit": "", "digest": ""}
            running = {
                name: tuple(Target(cluster=c, size=x.size, demand=x.demand, **pin) for c, x in result.choices.items())
                for name, result in results.items()
            }
            again, _ = timed(
                PlacementRequest(
                    clusters, [intent_request(name, size, rules, running[name]) for name, size in sizes.items()]
                )
            )
            print(
                f"| {count:,} | {title} | {first / intents * 1000:.2f} ms | {again / intents * 1000:.2f} ms |",
                flush=True,
            )


def timed(request: PlacementRequest) -> tuple[float, dict]:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        results = place(request).results
        times.append(time.perf_counter() - start)
    return median(times), dict(results)


def main() -> None:
    quality()
    speed()
