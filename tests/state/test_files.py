from contextlib import closing
from datetime import UTC, datetime, timedelta

from reconciler.git.local import LocalStore
from reconciler.model.decisions import Decision, Hold, Phase, Revision, Size, Target, Wave
from reconciler.model.state import FORMAT, FleetRecord, SourceRef, State
from reconciler.model.status import ClusterStatus, Health, JobRun, Sync, TargetStatus
from reconciler.state.branch import StateBranch, Update
from tests.support.fleet import STATE

NOW = datetime(2030, 1, 1, tzinfo=UTC)
COMMIT = "1234e56" + "0" * 33  # A number, unless it is quoted.
FLEET = FleetRecord(
    format=FORMAT, name="no", lineage="1e3", source=SourceRef(ref="refs/heads/main"), commit=COMMIT, epoch=3
)


def held(reason):
    decision = Decision(intent="shop", file="f", hold=Hold(code="syntax", reason=reason, since=NOW))
    return State(FLEET, {"shop": decision})


def test_every_field_survives_the_branch(repo):
    revision = Revision(number=2, commit=COMMIT, inputs="0644")
    target = Target(
        cluster="007",
        phase=Phase.JOINING,
        since=NOW,
        replaces=("y",),
        reason="a: b",
        revision=2,
        commit=COMMIT,
        digest="1e3",
        demand={"p": {"cpu": "2"}},
        size=Size(pool="p", flavor="on", replicas=0),
    )
    decision = (
        held("x\ny")
        .decisions["shop"]
        .replace(
            namespace="shop",
            labels={"on": "no"},
            depends_on=("db",),
            removed=True,
            why=("because",),
            desired=revision,
            last_good=revision,
            failed=revision,
            targets=(target,),
            wave=Wave(number=1, since=NOW),
        )
    )
    status = TargetStatus(
        sync=Sync.APPLIED,
        health=Health.HEALTHY,
        message="m",
        revision=2,
        digest="1e3",
        healthy_since=NOW,
        jobs={"Job.batch shop/j": JobRun(hash="12", outcome="gone")},
        objects=("Deployment.apps shop/web",),
    )
    cluster = ClusterStatus(
        cluster="007", reachable=False, since=NOW, targets={"shop": status}, left_behind=("Namespace x",)
    )
    state = State(FLEET, {"shop": decision}, {"007": cluster})
    with closing(LocalStore(repo.origin)) as store:
        StateBranch(store, STATE).record([Update(state, "Decide", "Ann")], NOW)
        assert StateBranch(store, STATE).state == state


def test_history_keeps_the_latest_hundred_actions(repo):
    with closing(LocalStore(repo.origin)) as store:
        branch = StateBranch(store, STATE)
        for number in range(105):
            branch.record([Update(held(f"reason {number}"), "Decide")], NOW + timedelta(number))
        assert [action.reason for action in branch.history("shop")] == [f"reason {n}" for n in range(5, 105)]


def test_a_message_stays_text_in_the_readme(repo):
    with closing(LocalStore(repo.origin)) as store:
        StateBranch(store, STATE).record([Update(held("a | <img src=x>\n# [b](c)"), "Decide")], NOW)
    assert r"Held: a \| \<img src=x\> \#&#8288; \[b\](c) |" in repo.git(
        "--git-dir", str(repo.origin), "show", f"{STATE}:README.md"
    )
