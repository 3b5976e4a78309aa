"""A second process that parses YAML while this one works on what has been parsed."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from reconciler.documents.yaml_values import read_yaml

LEAST_BYTES = 2**19
"""Less YAML than this is parsed faster than a process starts."""
_BATCH = 32

Job = tuple[bytes, bool]
"""A file's content, and whether scalars such as `1.10` or `yes` keep their spelling."""


class _Ahead:
    def __init__(self, jobs: Sequence[Job], process: subprocess.Popen[bytes]) -> None:
        self._awaited, self._process, self._done = dict.fromkeys(jobs), process, dict[Job, list[Any] | None]()
        self._order = iter(jobs)

    def take(self, job: Job) -> list[Any] | None:
        assert self._process.stdout is not None
        try:
            while job in self._awaited:
                for values in pickle.load(self._process.stdout):
                    del self._awaited[done := next(self._order)]
                    self._done[done] = values
        except (EOFError, pickle.UnpicklingError):  # It was killed.
            self._awaited.clear()
        return self._done.pop(job, None)


_ahead: ContextVar[_Ahead | None] = ContextVar("ahead", default=None)


@contextmanager
def parsing_ahead(jobs: Iterable[Job]) -> Iterator[None]:
    """Start parsing files that will soon be read, in roughly this order. The process starts while they are listed."""
    listed, size, process = dict[Job, None](), 0, None
    with ExitStack() as stack:
        with suppress(OSError):
            for job in jobs:
                size, listed[job] = size + len(job[0]) * (job not in listed), None
                if process is None and size >= LEAST_BYTES and (os.cpu_count() or 1) > 1:
                    # With -P it imports nothing from the current folder, which may be a pull request's.
                    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
                    process = subprocess.Popen(
                        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=2**20
                    )
                    stack.callback(stack.enter_context(process).kill)
            if process and process.stdin:
                with process.stdin:
                    process.stdin.write(pickle.dumps(list(listed)))
                stack.callback(_ahead.reset, _ahead.set(_Ahead(list(listed), process)))
        yield


def parsed_ahead(data: bytes | str, spelled: bool) -> list[Any] | None:
    """The file's values, or None if it was not given to `parsing_ahead` or does not parse."""
    return ahead.take((data, spelled)) if isinstance(data, bytes) and (ahead := _ahead.get()) else None


def _parsed(data: bytes, spelled: bool) -> list[Any] | None:
    with suppress(Exception):  # The main process parses the file again, and reports the error.
        return read_yaml(data, "", spelled=spelled)
    return None


if __name__ == "__main__":
    gc.disable()
    given: list[Job] = pickle.load(sys.stdin.buffer)
    for start in range(0, len(given), _BATCH):
        sys.stdout.buffer.write(pickle.dumps([_parsed(*job) for job in given[start : start + _BATCH]]))
        sys.stdout.buffer.flush()
