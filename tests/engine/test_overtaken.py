"""Two passes at once: the writes of the earlier one land after the later one has looked."""

import pytest

from tests.support.clusters import Interceptor
from tests.support.fleet import config_map


@pytest.fixture
def overtaken(fleet, clusters, tmp_path):
    """Runs a pass whose write to an object waits while `meanwhile` happens."""

    def run(name, meanwhile, ok=True):
        actions = [meanwhile]

        def intercept(method, path):
            if method != "GET" and f"/configmaps/{name}" in path and "dryRun" not in path and actions:
                fleet.kubeconfig = clusters.kubeconfig
                actions.pop()()

        with Interceptor(clusters.a, intercept) as proxy:
            fleet.kubeconfig = clusters.kubeconfig_with(tmp_path / "kubeconfig", servers={"a": proxy.url})
            return fleet.reconcile(ok=ok)

    fleet.intent("shop", config_map("one"), config_map("two"))
    fleet.reconcile()
    return run


def reverting(fleet):
    def revert():
        fleet.git("revert", "--no-edit", "HEAD")
        fleet.push()
        fleet.run_apart()

    return revert


@pytest.mark.parametrize(
    ("intent", "objects", "held", "changes"),
    [
        ("shop", [config_map("one", key="new"), config_map("two")], "one", ["update a ConfigMap/one"] * 2),
        ("shop", [config_map("one")], "two", ["create a ConfigMap/two", "delete a ConfigMap/two"]),
        ("shop", map(config_map, ["one", "two", "new"]), "new", ["create a ConfigMap/new", "delete a ConfigMap/new"]),
        ("blog", [config_map("new")], "new", ["create a ConfigMap/new", "delete a ConfigMap/new"]),
    ],
    ids=["update", "delete", "create", "new intent"],
)
def test_a_late_write_is_undone(fleet, clusters, overtaken, intent, objects, held, changes):
    fleet.intent(intent, *objects)
    run = overtaken(held, reverting(fleet))
    assert (run.codes, run.changes) == (["overtaken"], changes)
    assert [each["data"] for each in clusters.a.list("ConfigMap", fleet.name)] == [{"key": "value"}] * 2
    fleet.assert_idle(clusters)


def test_undoing_leaves_the_later_pass_its_own_deletions(fleet, clusters, overtaken):
    def drop_two_elsewhere():
        fleet.intent("shop", config_map("one"))
        fleet.push()
        fleet.run_apart("--cluster", "b")

    fleet.intent("shop", config_map("one", key="new"), config_map("two"))
    assert overtaken("one", drop_two_elsewhere).changes == ["update a ConfigMap/one"] * 2
    assert fleet.run().changes == ["delete a ConfigMap/two"]


@pytest.mark.parametrize("is_made_again", [False, True])
def test_an_update_lands_only_on_the_object_that_was_judged(fleet, clusters, overtaken, is_made_again):
    def delete():
        clusters.a.delete("ConfigMap", fleet.at("one"))
        if is_made_again:
            clusters.a.create(config_map("one", key="theirs"), fleet.name)

    fleet.intent("shop", config_map("one", key="new"), config_map("two"))
    (error,) = overtaken("one", delete, ok=False).errors
    assert "it was deleted as we were changing it" in error["message"]
    live = clusters.a.get("ConfigMap", fleet.at("one"))
    assert (live and live["data"]) == ({"key": "theirs"} if is_made_again else None)
