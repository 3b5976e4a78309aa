import subprocess

import pytest

from reconciler.documents import parser
from reconciler.documents.read import read, reading
from reconciler.model.problems import Refusal

FILES = {f"{number}.yaml": b"name: n%d\nversion: 1.30\non: [yes, 0o7, '1']\n" % number for number in range(80)}


@pytest.fixture
def started(monkeypatch):
    """The parser's processes, which start for files of any size."""
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(parser, "LEAST_BYTES", 1)
    monkeypatch.setattr(parser.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1])
    return processes


def shown(files, spelled):
    return [repr([each.value for each in read(files[name], name, spelled=spelled)]) for name in reversed(files)]


@pytest.mark.parametrize("spelled", [False, True])
def test_another_process_gives_the_same_values_in_any_order(started, monkeypatch, spelled):
    expected = shown(FILES, spelled)
    monkeypatch.setattr("reconciler.documents.read.read_yaml", None)
    with reading(FILES.items(), spelled=spelled):
        assert shown(FILES, spelled) == expected
    assert [each.poll() is not None for each in started] == [True]


def test_a_problem_keeps_its_file_and_line(started):
    files = {"bad.yaml": b"a: 1\na: 2\n"} | FILES
    with reading(files.items()), pytest.raises(Refusal, match=r"bad\.yaml:2: the key"):
        read(b"a: 1\na: 2\n", "bad.yaml")


def test_nothing_is_lost_if_that_process_is_killed(started):
    expected = shown(FILES, spelled=False)
    with reading(FILES.items()):
        started[0].kill()
        assert shown(FILES, spelled=False) == expected


def test_it_imports_nothing_from_the_current_folder(started, tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    with reading(FILES.items()):
        shown(FILES, spelled=False)
    assert not (tmp_path / "ran").exists()
