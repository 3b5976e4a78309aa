"""What we say will run, the real scheduler runs. `make scheduler` judges many more cases, and prints the figures."""

import os
from collections import Counter
from random import Random

import pytest

from tests.proofs import scheduling
from tests.support import nodes
from tests.support.fleet import GitFleet
from tests.support.waiting import until

FIRST, CASES = int(os.environ.get("FIRST_CASE", 0)), int(os.environ.get("CASES", 12))
pytestmark = pytest.mark.timeout(300 + 10 * CASES)


def judged(kube, fleet, random):
    """For each target of one case: whether we, the pool's totals and the scheduler find room for all its pods."""
    there = list(scheduling.random_nodes(random))
    for name in ("others", fleet.name):
        nodes.open_namespace(kube, name)
    for body in there:
        kube.create(body)
    for body in scheduling.random_foreign_pods(random, there):
        kube.create(body, "others")
    for body in scheduling.random_limits(random):
        kube.create(body, fleet.name)
    until(lambda: all(each["status"] for each in kube.list("ResourceQuota", fleet.name)))
    intents = {}
    for name in ["first", *random.choice([[], ["second"], ["first"], ["second", "first"]])]:
        if name not in intents:
            intents[name] = scheduling.random_workloads(random, name)
        elif deployments := [body for body in intents[name] if body["kind"] == "Deployment"]:
            scheduling.edit(random, deployments[0])
        else:
            return
        fleet.intent(name, *intents[name])
        preview = fleet.reconcile("--dry-run")
        fleet.run()
        doubt = next((problem["message"] for problem in preview.problems if problem["code"] == "may-not-run"), None)
        runs = scheduling.all_run(kube, fleet.name, intents[name])
        yield doubt, scheduling.fits_totals(there, [body for each in intents.values() for body in each]), runs
        if not runs:
            return


def test_the_scheduler_agrees_with_what_we_say_of_random_workloads_on_random_clusters(bare, git_server, tmp_path):
    ours, totals = Counter(), Counter()
    for seed in range(FIRST, FIRST + CASES):
        fleet = GitFleet(tmp_path / str(seed), f"case{seed}", git_server)
        fleet.kubeconfig = bare.kubeconfig
        for name in "bc":
            fleet.remove(f"clusters/{name}.yaml")
        try:
            for doubt, fits_totals, runs in judged(bare.a, fleet, Random(seed)):
                ours[not doubt, runs] += 1
                totals[fits_totals, runs] += 1
                if runs != (not doubt):
                    print(f"Case {seed}: {doubt or 'we saw room, and a pod is pending'}", flush=True)
        finally:
            nodes.clear(bare.a, fleet.name, "others")
    print(f"\n{CASES} cases, {ours.total()} targets, {ours[True, True] + ours[False, True]} run whole")
    for title, counts in (("By the nodes", ours), ("By pool totals alone", totals)):
        fitting, running = (counts[True, True] + counts[other] for other in ((True, False), (False, True)))
        print(
            f"| {title} | {counts[True, True]} of {fitting} ({counts[True, True] / fitting:.1%}) "
            f"| {counts[False, True]} of {running} ({counts[False, True] / running:.1%}) |"
        )
    # The scheduler breaks ties at random, so a short run may have one of each.
    assert ours[True, False] <= max(0.01 * (ours[True, True] + ours[True, False]), 1)
    assert ours[False, True] <= max(0.02 * (ours[True, True] + ours[False, True]), 1)
    assert min(ours[True, True], ours[False, False]) >= CASES / 5
