"""Compare-and-swap, on a server and on a local path."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pytest

from reconciler.git import remote
from reconciler.git.local import LocalStore
from reconciler.git.remote import RemoteStore
from reconciler.git.store import PushConflict
from tests.support.git_server import git

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture(params=["server", "bare", "checkout"])
def place(request, repo):
    """A way to open a store, and the folder that has its refs."""
    repo.push()
    folder = repo.root if request.param == "checkout" else repo.origin
    return (lambda: closing(RemoteStore(repo.url, 30) if request.param == "server" else LocalStore(folder))), folder


def commit(store, parent, text):
    store.advance("refs/heads/state", parent, new := store.draft(parent, {"folder/file": text}, text, NOW))
    return new


def test_the_second_of_two_writers_is_told_that_it_lost(place):
    opened, folder = place
    with opened() as one, opened() as two:
        first = commit(one, None, "first")
        with pytest.raises(PushConflict):
            commit(two, None, "also first")
        assert two.resolve("state").commit == first
        second = commit(two, first, "second")
        with pytest.raises(PushConflict):
            commit(one, first, "also second")
    assert git(folder, "rev-parse", "state") == second
    git(folder, "fsck", "--strict")


@pytest.mark.parametrize("meddling", [["branch", "-D", "state"], ["branch", "-f", "state", "state~"]])
def test_a_branch_that_was_deleted_or_wound_back_is_seen_as_such(place, meddling):
    opened, folder = place
    with opened() as store:
        tip = commit(store, commit(store, None, "first"), "second")
        git(folder, *meddling)
        with pytest.raises(PushConflict):
            commit(store, tip, "third")
        found = store.resolve("state")
        assert (found.commit if found else "") == git(
            folder, "for-each-ref", "--format=%(objectname)", "refs/heads/state"
        )


def test_a_lock_left_by_a_killed_pass_stops_nothing(place):
    opened, folder = place
    with opened() as store:
        tip = commit(store, None, "first")
        ref = "refs/mirror/outgoing" if isinstance(store, RemoteStore) else "refs/heads/state"
        Path(store.repository.path, f"{ref}.lock").touch()
    with opened() as store:
        assert commit(store, tip, "second") == git(folder, "rev-parse", "state")


def test_branches_tags_and_commits_resolve(place, repo):
    opened, folder = place
    main = git(folder, "rev-parse", "main")
    git(folder, "tag", "--annotate", "--message", "One", "v1")
    with opened() as store:
        found = [store.resolve(ref) for ref in (main[:10], None, "main", "v1")]
        assert store.resolve("nothing") is None
    assert [tip.commit for tip in found] == [main] * 4
    assert [tip.ref for tip in found] == [None, "refs/heads/main", "refs/heads/main", "refs/tags/v1"]


def test_a_mirror_does_not_grow_without_bound(repo, monkeypatch):
    monkeypatch.setattr(remote, "MAX_PACKS", 2)
    for _ in range(6):
        pushed = repo.push()
        with closing(RemoteStore(repo.url, 30)) as store:
            assert store.resolve(None).commit == pushed
            assert len(list(Path(store.repository.path).glob("objects/pack/*.pack"))) <= 3


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it counts open files in /proc")
def test_a_store_that_stays_open_keeps_few_packs_open(repo):
    with closing(RemoteStore(repo.url, 30)) as store:
        pushed = []
        for _ in range(40):
            pushed.append(repo.push())
            assert store.resolve(None).commit == pushed[-1]
        files = [str(each.resolve()) for each in Path("/proc/self/fd").iterdir()]
        assert 0 < sum(each.startswith(store.repository.path) for each in files) <= 32
        assert store.contains(pushed[-1], pushed[0])


def test_a_commit_that_only_a_tag_reaches_is_found(repo):
    repo.push()
    lone = repo.git("commit-tree", "-m", "release", "HEAD^{tree}")
    repo.git("push", "--quiet", "origin", f"{lone}:refs/tags/v1")
    with closing(RemoteStore(repo.url, 30)) as store:
        assert store.resolve(lone).commit == lone


def test_the_source_and_a_known_state_branch_take_one_request(repo):
    def resolved(store):
        with store.expecting("main"):
            state = store.resolve("state").commit
            repo.write("notes.txt", "more")
            later = repo.push()
            return state, store.resolve("main").commit == later

    repo.push()
    with closing(RemoteStore(repo.url, 30)) as store:
        assert (commit(store, None, "first"), False) == resolved(store)
        # Another writer's decisions may be of a later commit than the source that the server listed beside them.
        with closing(LocalStore(repo.origin)) as other:
            assert (commit(other, other.resolve("state").commit, "second"), True) == resolved(store)


def test_a_fetch_brings_only_what_is_new_however_busy_the_state_branch_is(repo):
    repo.write("large.bin", Random(0).randbytes(200_000))
    repo.push()
    with closing(RemoteStore(repo.url, 30)) as store:
        store.resolve("main")
        tip, packs = None, Path(store.repository.path, "objects/pack")
        for number in range(25):
            tip = store.draft(tip, {"file": str(number)}, "Report", datetime(2099, 1, 1, 0, number, tzinfo=UTC))
        store.advance("refs/heads/state", None, tip)
    repo.write("notes.txt", "more")
    later = repo.push()
    with closing(RemoteStore(repo.url, 30)) as store:
        assert store.resolve("main").commit == later
    assert sum(pack.stat().st_size for pack in packs.glob("*.pack")) < 250_000
