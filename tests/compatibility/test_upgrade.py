"""What an earlier release left behind keeps working. Each format-N folder was written by record.py, once."""

import re

import pytest
import yaml

from reconciler.model.migrations import migrated_decision
from reconciler.model.record import Record
from reconciler.model.state import FORMAT, State
from reconciler.model.wait import Wait
from reconciler.state import files as state_files
from tests.compatibility import fixture
from tests.compatibility.fixture import LAST_MINUTE
from tests.support.fleet import STATE, GitFleet
from tests.support.git_server import git
from tests.support.planning import Memory

FORMATS = sorted(fixture.HERE.glob("format-*"))
WORDING = ("reason", "message", "why", "failure")


@pytest.fixture(scope="module", params=FORMATS, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def kept(release, tmp_path_factory, git_server):
    """The repository, for the tests that leave it as it is."""
    fleet = GitFleet(tmp_path_factory.mktemp("kept"), release.name, git_server)
    fixture.load_repository(release, fleet)
    take_upgrade_steps(fleet)
    return fleet


def take_upgrade_steps(fleet):
    """Those of the changelog that apply to the fixtures."""
    network = yaml.safe_load((fleet.root / "clusters/storage.yaml").read_text())
    if "ipam" not in network["spec"]:
        fleet.write("clusters/storage.yaml", network | {"spec": network["spec"] | {"ipam": "host-local"}})
        fleet.push()


@pytest.fixture(scope="module")
def stored(kept):
    git(kept.root, "checkout", "--quiet", f"origin/{STATE}")
    return {path: (kept.root / path).read_text("utf-8") for path in kept.state_files() if path.endswith(".yaml")}


@pytest.fixture(scope="module")
def promised(release):
    return {part: set(names) for part, names in yaml.safe_load((release / "interface.yaml").read_text()).items()}


def parsed(files, folder=""):
    return {path: yaml.safe_load(text) for path, text in files.items() if path.startswith(folder)}


def as_format_1(value):
    """With each wait as its sentence."""
    if not isinstance(value, dict):
        return [as_format_1(item) for item in value] if isinstance(value, list) else value
    sentence = {"waitsFor": str(Wait.parse(value["wait"]))} if "wait" in value else {}
    return {key: as_format_1(item) for key, item in value.items() if key not in ("format", "wait")} | sentence


ADDED = (
    *("joined", "id", "address", "starting", "pods", "formerPods", "isDivided", "by", "changedBy"),
    *("answered", "images", "chart", "tried", "applying", "index", "serving", "schedule"),
)
"""What a later release records besides."""


def substance(value):
    """Without the words, which a release may change."""
    if isinstance(value, dict):
        return {
            key: key in (*WORDING, "waitsFor") or substance(item)
            for key, item in as_format_1(value).items()
            if key not in ADDED or (isinstance(item, str) and key == "pods")
        }
    return [substance(item) for item in value] if isinstance(value, list) else value


def decisions(state):
    return substance(parsed(state_files.state_edits(State(), state), "decisions/"))


def test_the_current_format_has_a_fixture():
    assert fixture.HERE / f"format-{FORMAT}" in FORMATS


def test_state_that_is_read_and_written_again_loses_nothing(stored):
    tree = Memory(stored)
    history = {name: list(state_files.read_history(tree, name)) for name in state_files.intents_with_history(tree)}
    written = state_files.state_edits(State(), state_files.read_state(tree, {}))
    assert as_format_1(parsed(written | state_files.history_edits(None, history, {}, {}))) == as_format_1(
        parsed(stored)
    )


def test_status_history_and_explain_tell_what_was_recorded_and_lose_no_key(kept, stored, promised, tools):
    reports, recorded = fixture.reports(kept), parsed(stored)
    targets = {
        (d["intent"], t["cluster"], t["phase"]) for d in parsed(stored, "decisions/").values() for t in d["targets"]
    }
    assert {(t["intent"], t["cluster"], t["phase"]) for t in reports["status"]["targets"]} == targets
    actions = [(action["state"], action["commit"]) for action in recorded["history/shop.yaml"]["actions"]]
    assert [(action["state"], action["commit"]) for action in reports["history"]["actions"]] == actions
    assert {found["cluster"] for found in reports["explain"]["clusters"] if found["chosen"]} == {"a", "b"}
    assert promised["json"] - fixture.keys(reports, "") == set()


def test_planning_again_makes_no_revision_and_moves_nothing(kept, stored, tools):
    result = kept.at_minute(LAST_MINUTE, dry_run=True, offline=True)
    assert result.is_planned
    assert decisions(result.state) == substance(parsed(stored, "decisions/"))


def test_objects_are_left_alone_and_are_still_ours_to_delete(release, stored, fleet, clusters, tools):
    fixture.load_repository(release, fleet)
    take_upgrade_steps(fleet)
    objects = fixture.load_objects(release, clusters)
    recorded = parsed(stored)

    with clusters.audit() as requests:
        result = fleet.at_minute(LAST_MINUTE)
    assert {problem.cluster for problem in result.problems if problem.code == "unreachable"} == {"far"}
    assert (result.changes, requests.dry_runs) == ((), [])
    assert substance(parsed(state_files.state_edits(State(), result.state), "status/")) == substance(
        parsed(stored, "status/")
    )
    # A reworded reason is a new decision, whose epoch goes to the markers. Those of format 1 move.
    is_marked_anew = result.state.fleet.epoch != recorded["fleet.yaml"]["epoch"] or release.name == "format-1"
    markers = re.compile(r"/namespaces(/(kube|reconciler)-system/configmaps|\?)")
    assert [write for write in requests.writes if not (is_marked_anew and markers.search(write[2]))] == []

    again = fleet.at_minute(LAST_MINUTE, dry_run=True, recover=True)
    assert "state-recovered" in {problem.code for problem in again.problems}
    for intent in ("shop", "split", "plain"):
        assert again.state.decisions[intent].desired == result.state.decisions[intent].desired

    fleet.git("rm", "-r", "--quiet", "intents")
    fleet.at_minute(LAST_MINUTE, allow_prune="any")
    spared = {d["intent"] for d in parsed(stored, "decisions/").values() if d.get("orphans") or d.get("suspendedOn")}
    for kube, kind, name, body in objects:
        intent = body["metadata"].get("labels", {}).get("reconciler/intent")
        name = name.replace("kube-system/", "reconciler-system/")
        stays = intent in (None, "tenant.team", *spared) or kind in ("Namespace", "PersistentVolumeClaim")
        assert (kube.get(kind, name) is not None) == stays, (kube.name, kind, name)


def test_no_command_option_or_variable_goes(promised):
    assert promised["commands"] - set(fixture.command_line()) == set()
    assert promised["variables"] - fixture.quoted_words() == set()


def test_no_problem_code_goes(promised):
    assert promised["codes"] - fixture.quoted_words() == set()


def test_no_field_of_a_document_goes(promised):
    assert promised["fields"] - set(fixture.document_fields()) == set()


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("db, which is held", "dependency"),
        ("db to run somewhere", "dependency"),
        ("db to be healthy", "dependency"),
        ("db to be healthy on a, b, c and 4 more", "dependency"),
        ("web to be healthy on b", "replacement"),
        ("api, jobs to leave, or to stop depending on it", "dependents"),
        ("its cluster to recover, for the failback", "failback"),
        ("a fix, as revision 12 failed", "failed-revision"),
        ("another move in group apart to finish", "group"),
        ("its turn under maxConcurrent", "max-concurrent"),
        ("the prune guard to be released", "prune-guard"),
        ("its greenest hour, 2030-01-01T04:00:00Z", "start-time"),
        ("wave 2 to finish", "wave"),
    ],
)
def test_each_sentence_of_format_1_becomes_a_wait_that_says_the_same(sentence, kind):
    decision = migrated_decision({"intent": "web", "targets": [{"waitsFor": sentence}]}, 1)
    wait = Wait.parse(decision["targets"][0]["wait"])
    assert (wait.kind, str(wait)) == (kind, sentence)


def test_no_stored_key_is_renamed_or_dropped():
    def kinds(base):
        return [kind for each in base.__subclasses__() for kind in (each, *kinds(each))]

    keys = {kind.__name__: set(kind.__struct_encode_fields__) for kind in kinds(Record)}
    stored = yaml.safe_load((fixture.HERE / "stored_keys.yaml").read_text())
    assert len(stored) > 30
    assert [(name, key) for name, each in stored.items() for key in each.split() if key not in keys[name]] == []
