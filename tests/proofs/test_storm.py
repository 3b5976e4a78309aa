"""Faults on real servers. `make test` runs each storm under one driver, and `make storm` under all."""

import itertools
import json
import os
from collections import Counter
from functools import partial
from random import Random

import pytest

from tests.proofs.storm.facts import FactsStorm
from tests.proofs.storm.faults import BREAKS, INTENTS, SPECS, UNDO, Storm
from tests.proofs.storm.gates import GatedStorm
from tests.proofs.storm.judge import ANYWHERE, Spec
from tests.proofs.storm.steps import check, take_steps
from tests.support.fleet import GitFleet

STORMS, SEED = int(os.environ.get("STORMS", "0")), int(os.environ.get("SEED", "1"))
DRIVERS = ["command", "controller", "standby", "shards"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("kind", "script"),
    list(itertools.product(DRIVERS, ("faults", "accidents")))
    if STORMS
    else [("shards", "faults"), ("command", "accidents")],
)
def test_each_fault_once_deletes_nothing_that_is_wanted(clusters, git_server, tmp_path, name, kind, script):
    """A short random run may miss any of them."""
    storm = Storm(GitFleet(tmp_path / name, name, git_server), clusters, kind, tally := Counter())
    steps = (
        lambda: storm.start({"small": Spec("ab", frozenset("xy"), 1), "large": Spec(ANYWHERE, frozenset(), 1)}),
        lambda: storm.lose_the_state_branch("small"),
        lambda: storm.edit_by_hand("a", "small", deletes=False),
        lambda: storm.add_a_foreign_object("a", "small", "z", copies_labels=True),
        lambda: storm.break_a_file("small", BREAKS[0]),
        storm.run,
        lambda: storm.revert(by_force=True),
        lambda: storm.edit("medium", Spec("abc", frozenset("x"), 1)),
        lambda: storm.cut_or_mend_a_link("b"),
        storm.run_while_git_refuses,
        storm.run,
        lambda: storm.cut_or_mend_a_link("b"),
        lambda: storm.run_and_be_killed("small", Spec("bc", frozenset("x"), 2), moment=6),
        lambda: storm.edit("medium", None),
        lambda: storm.run_and_be_overtaken("small", Spec("bc", frozenset("xy"), 3), UNDO, moment=6),
        lambda: storm.remove_and_revert_while_a_server_is_paused("small", "a"),
        lambda: storm.remove_a_cluster_and_restore_it_paused("small", "ab", is_wiped=True),
    )
    accidents = (
        lambda: storm.start({"small": Spec("ab", frozenset("x"), 1), "medium": Spec(ANYWHERE, frozenset(), 1)}),
        *(step for text in BREAKS[4:] for step in (partial(storm.break_a_file, "small", text), storm.run)),
        lambda: storm.remove_a_cluster_and_restore_it_paused("small", "ab", is_wiped=False),
        lambda: storm.rebuild_a_cluster("a"),
        lambda: storm.wind_the_state_branch_back("small", Spec("bc", frozenset("y"), 1)),
        lambda: storm.rename_a_workload_or_divide_nothing("a", renames=True),
        lambda: storm.mistype_a_label("b"),
    )
    try:
        for step in steps if script == "faults" else accidents:
            step()
            check(storm)
    finally:
        storm.teardown()
    chancy = ("hand edits", "force-pushes", "kills", "second writers") if script == "faults" else ()
    assert tally["deletions judged"] and [tally[each] for each in chancy] == [1] * len(chancy)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", DRIVERS if STORMS else ["command"])
def test_no_fault_lands_a_frozen_or_unapproved_change(clusters, git_server, tmp_path, name, kind):
    storm = GatedStorm(GitFleet(tmp_path / name, name, git_server), clusters, kind, tally := Counter())
    steps = (
        lambda: storm.start({"small": Spec("ab", frozenset("x"), 1), "medium": Spec(ANYWHERE, frozenset(), 1)}),
        lambda: storm.freeze_between_a_decision_and_its_sync("b", None),
        lambda: storm.release(approves=True, leaves_c=True),
        lambda: storm.run_and_be_killed("small", Spec("bc", frozenset("x"), 2), moment=6),
        lambda: storm.lose_the_state_branch("small"),
        lambda: storm.rebuild_a_cluster("c"),
        lambda: storm.release(approves=False, leaves_c=False),
        storm.freeze_or_thaw,
        lambda: storm.run_and_be_overtaken("small", Spec("bc", frozenset("xy"), 3), UNDO, moment=6),
    )
    try:
        for step in steps:
            step()
            check(storm)
    finally:
        storm.teardown()
    assert tally["gated writes judged"] and tally["freezes"]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind", DRIVERS if STORMS else ["controller"])
@pytest.mark.parametrize("seed", range(SEED, SEED + (STORMS or 1)))
def test_random_faults_delete_nothing_that_is_wanted_and_end_in_calm(clusters, git_server, tmp_path, name, kind, seed):
    random = Random(f"{kind} {seed}")
    storm = FactsStorm(GitFleet(tmp_path / name, name, git_server), clusters, kind, tally := Counter())
    try:
        storm.start({intent: random.choice(SPECS) for intent in random.sample(INTENTS, 2)})
        take_steps(storm, random, 100 if STORMS else 15)
    finally:
        storm.teardown()
    print(json.dumps({"driver": kind, "seed": seed, **tally}))
    assert tally["deletions judged"] and tally["hooks run"]
