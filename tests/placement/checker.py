"""What a valid placement is, written apart from the engine and from the documents alone; and fleets to try it on.

A placement is {intent: {cluster: (pool, flavor, replicas)}}.
"""

import itertools
import math
from collections import Counter

from tests.support.planning import Model, pool

FLAVORS = {"f1": (1, 1), "f2": (2, 1), "f3": (3, 4), "f4": (4, 2)}
"""Cores and GiB."""


def of_kind(model, kind):
    return {name: document for (found, name), document in model.documents.items() if found == kind}


def selects(selector, labels):
    return selector["matchLabels"].items() <= labels.items()


def weight_of(placement, cluster):
    weights = placement["divide"].get("weights") or [{}]
    return next((w for w in weights if cluster in w.get("clusters", [cluster])), {"weight": 0})


def may_use(model, intent, cluster, had=()):
    placement, document = intent["spec"]["placement"], model.documents["Cluster", cluster]
    return (
        cluster in placement.get("clusters", [cluster])
        and document["spec"]["properties"]["tier"] <= placement.get("requires", {}).get("tier", {"max": 9})["max"]
        and (not document["spec"].get("taints") or "tolerations" in placement or cluster in had)
    )


def own_faults(model, intent, targets, had=None):
    """Of one intent that is placed. A cluster of no weight may keep the share that it `had`."""
    spec, placement = intent["spec"], intent["spec"]["placement"]
    allowed = [name for name in of_kind(model, "Cluster") if may_use(model, intent, name, had or ())]
    for cluster, (pool_name, flavor, replicas) in targets.items():
        (found,) = [each for each in model.spec("Cluster", cluster)["pools"] if each["name"] == pool_name]
        if cluster not in allowed:
            yield f"{cluster} is not allowed"
        if flavor not in spec["flavor"]:
            yield f"{flavor} was not asked for"
        if FLAVORS[flavor][0] > found["node"]["cpu"] or FLAVORS[flavor][1] > int(found["node"]["memory"][:-2]):
            yield f"a pod does not fit a node of {cluster}"
        if "divide" in placement:
            weight = weight_of(placement, cluster)
            unweighted = math.inf if weight.get("weight", 1) else max(weight.get("min", 0), (had or {}).get(cluster, 0))
            if not 0 < replicas <= min(weight.get("max", math.inf), unweighted):
                yield f"the share of {cluster} is out of bounds"
        elif replicas != spec["replicas"]:
            yield "the replicas are wrong"
    if "divide" in placement:
        if sum(size[2] for size in targets.values()) != spec["replicas"] or len({s[1] for s in targets.values()}) > 1:
            yield "the division is wrong"
        if "count" in placement and len(targets) != min(placement["count"], spec["replicas"]):
            yield "the count is wrong"
    elif len(targets) != placement.get("count", len(targets)):
        yield "the count is wrong"
    if "divide" in placement:
        weights = {name: weight_of(placement, name) for name in allowed}
        allowed = [
            name for name, weight in weights.items() if weight.get("weight", 1) or weight.get("min") or name in targets
        ]
    # A domain that has appeared since the clusters were chosen moves nothing.
    for rule in placement.get("spread", []) if targets.keys() != (had or {}).keys() else ():
        domain = {name: model.documents["Cluster", name]["metadata"]["labels"][rule["topologyKey"]] for name in allowed}
        counts = [sum(domain.get(name) == value for name in targets) for value in set(domain.values())]
        if counts and max(counts) - min(counts) > rule["maxSkew"]:
            yield "the spread is uneven"


def capacity_faults(model, placed):
    used = Counter()
    for targets in placed.values():
        for cluster, (pool_name, flavor, replicas) in targets.items():
            used[cluster, pool_name, "cpu"] += FLAVORS[flavor][0] * replicas
            used[cluster, pool_name, "memory"] += FLAVORS[flavor][1] * replicas
    for cluster, document in of_kind(model, "Cluster").items():
        for each in document["spec"]["pools"]:
            for resource, amount in (("cpu", each["node"]["cpu"]), ("memory", int(each["node"]["memory"][:-2]))):
                if used[cluster, each["name"], resource] > amount * each["nodes"] * each.get("overcommit", {}).get(
                    resource, 1
                ):
                    yield f"{cluster} is over its {resource}"


def packing_faults(model, placed):
    for cluster, document in of_kind(model, "Cluster").items():
        for each in (each for each in document["spec"]["pools"] if "overcommit" not in each):
            sizes = [targets[cluster] for targets in placed.values() if cluster in targets]
            pods = [
                FLAVORS[flavor] for name, flavor, replicas in sizes if name == each["name"] for _ in range(replicas)
            ]
            if not packs(pods, [(each["node"]["cpu"], int(each["node"]["memory"][:-2]))] * each["nodes"]):
                yield f"the pods of {cluster} do not pack"


def packs(pods, nodes):
    return not pods or any(
        packs(pods[1:], [*nodes[:n], (cpu - pods[0][0], memory - pods[0][1]), *nodes[n + 1 :]])
        for n, (cpu, memory) in enumerate(nodes)
        if cpu >= pods[0][0] and memory >= pods[0][1]
    )


def group_faults(model, placed):
    for name, group in of_kind(model, "Group").items():
        spec = group["spec"]
        members, others = [], []
        for intent, targets in placed.items():
            labels = model.documents["Intent", intent]["metadata"]["labels"]
            by_replica = spec["rule"] == "quorum" and "divide" in model.spec("Intent", intent)["placement"]
            domains = [
                model.documents["Cluster", cluster]["metadata"]["labels"].get(spec.get("topologyKey"), cluster)
                for cluster, (_, _, replicas) in targets.items()
                for _ in range(replicas if by_replica else 1)
            ]
            if selects(spec["members"], labels):
                members += [domains] if domains else []
            elif "except" not in spec or not selects(spec["except"], labels):
                others += domains
        counts = Counter(itertools.chain(*members))
        busiest = max(counts.values(), default=0)
        if not {
            "affinity": len(set(map(frozenset, members))) <= 1,
            "diversity": busiest <= 1,
            "quorum": busiest <= max(math.ceil(counts.total() / 2 - 1), 1),
            "exclusivity": counts.keys().isdisjoint(others),
        }[spec["rule"]]:
            yield f"group {name} is broken"


def faults(model, placed):
    intents = of_kind(model, "Intent")
    own = [
        f"{name}: {fault}"
        for name, found in placed.items()
        if found
        for fault in own_faults(model, intents[name], found)
    ]
    return [*own, *capacity_faults(model, placed), *packing_faults(model, placed), *group_faults(model, placed)]


def result(model):
    return {n: {c: (s.pool, s.flavor, s.replicas) for c, s in sizes.items()} for n, sizes in model.everything.items()}


def layouts(model, intent):
    """Every valid way to place one intent whole."""
    spec = intent["spec"]
    allowed = [name for name in of_kind(model, "Cluster") if may_use(model, intent, name)]
    is_divided = "divide" in spec["placement"]
    shares = range(1, spec["replicas"] + 1) if is_divided else [spec["replicas"]]
    absent = [None] if is_divided or "count" in spec["placement"] else []
    choices = [
        [*absent, *itertools.product([p["name"] for p in model.spec("Cluster", name)["pools"]], spec["flavor"], shares)]
        for name in allowed
    ]
    for chosen in itertools.product(*choices):
        targets = {name: size for name, size in zip(allowed, chosen, strict=True) if size}
        if targets and not any(own_faults(model, intent, targets)):
            yield targets


def brute_force(model):
    """A placement of everything, if there is one."""
    ways = sorted(
        ((n, list(layouts(model, i))) for n, i in of_kind(model, "Intent").items()), key=lambda pair: len(pair[1])
    )

    def search(placed, rest):
        if any(capacity_faults(model, placed)) or any(packing_faults(model, placed)):
            return None
        if not rest:
            return None if any(group_faults(model, placed)) else placed
        (name, options), *later = rest
        return next(filter(None, (search(placed | {name: targets}, later) for targets in options)), None)

    return search({}, ways)


def random_cluster(model, random, name):
    pools = [
        pool(
            random.randint(2, 6),
            random.randint(1, 2),
            f"p{n}",
            f"{random.randint(3, 9)}Gi",
            price={"cpu": random.randint(1, 5)},
        )
        | ({"overcommit": {"cpu": 1.5}} if random.random() < 0.15 else {})
        for n in range(random.choice([1, 1, 2]))
    ]
    labels = {"region": random.choice("xyz"), "zone": random.choice("uv")}
    taints = [{"key": "special", "effect": "NoSchedule"}] if random.random() < 0.1 else []
    model.cluster(name, *pools, labels=labels, properties={"tier": random.randint(1, 3)}, taints=taints)


def random_intent(model, random, name, priorities=False):
    clusters = list(of_kind(model, "Cluster"))
    some = random.sample(clusters, random.randint(1, len(clusters)))
    kind = random.choice(["count", "count", "count", "all", "divide", "divide"])
    placement = {"clusters": some[:2]} if kind == "all" else {"clusters": some} if random.random() < 0.4 else {}
    if kind == "count" or (kind == "divide" and random.random() < 0.3):
        placement["count"] = random.choice([1, 1, 2, 2, 3][: 2 * len(placement.get("clusters", clusters))])
    if kind == "divide":
        weights = [
            {
                "clusters": some[:1],
                "weight": random.randint(0, 3),
                "min": random.randint(0, 1),
                "max": random.randint(1, 3),
            },
            {"weight": 1},
        ]
        placement["divide"] = {"by": random.choice(["weight", "capacity", "pack"])} | (
            {"weights": weights} if random.random() < 0.5 else {}
        )
    for key, chance, value in [
        ("requires", 0.15, {"tier": {"max": 2}}),
        ("tolerations", 0.5, [{"key": "special"}]),
        (
            "spread",
            0.25,
            [{"topologyKey": key, "maxSkew": 1} for key in random.sample(["region", "zone"], random.randint(1, 2))],
        ),
        (
            "prefer",
            0.5,
            [random.choice([{"minimize": "cost"}, {"maximize": "free"}, {"minimize": "free"}, {"maximize": "tier"}])],
        ),
    ]:
        if random.random() < chance:
            placement[key] = value
    spec = {"flavor": sorted(random.sample(list(FLAVORS), random.choice([1, 1, 2])), reverse=True)}
    spec["priority"] = random.choice([0, 0, 1]) if priorities else 0
    replicas = random.randint(1, 4 if kind == "divide" else 2)
    model.intent(name, labels={"team": random.choice("pqr")}, spec=spec, replicas=replicas, **placement)


def random_fleet(random, clusters, intents, priorities=True):
    model = Model()
    for name, (cpu, memory) in FLAVORS.items():
        model.add("Flavor", name, requests={"cpu": cpu, "memory": f"{memory}Gi"})
    for name in "abcdefghij"[:clusters]:
        random_cluster(model, random, name)
    for number in range(intents):
        random_intent(model, random, f"i{number}", priorities)
    for team in random.sample("pq", random.choice([0, 1, 1, 2])):
        rule = random.choice(["affinity", "diversity", "quorum", "exclusivity"])
        more = {"topologyKey": "region"} if random.random() < 0.5 else {}
        more |= {"except": {"matchLabels": {"team": "r"}}} if rule == "exclusivity" and random.random() < 0.5 else {}
        model.add("Group", team, members={"matchLabels": {"team": team}}, rule=rule, **more)
    return model
