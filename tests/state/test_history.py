from contextlib import closing

from reconciler.engine.step import Reconciler, StepInput
from reconciler.model.results.result import Scope
from reconciler.sync.cluster import Mode, SyncOptions
from tests.support.simulation import Simulation


def test_status_that_is_pushed_with_a_newer_commit_stays_under_its_own():
    fleet = Simulation("a")
    fleet.app()
    fleet.push()
    with closing(Reconciler(fleet.request())) as reconciler:
        first = reconciler.step(StepInput())
        reports = fleet.sync(first.assignments, SyncOptions(Mode.APPLY, Scope(), fleet.now, 1))
        fleet.app("other")
        fleet.push()
        history = reconciler.step(StepInput(reports, fetch=True)).history
    assert [(action.state, action.commit, action.author) for action in history["app"]] == [
        ("Applied", first.state.fleet.commit, "reconciler"),
        ("Healthy", first.state.fleet.commit, "reconciler"),
    ]
