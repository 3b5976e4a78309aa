"""One clock, set by the test, for the passes that it runs and the processes that it starts."""

import os
from datetime import datetime
from pathlib import Path

from reconciler.cli import reconcile, run
from reconciler.engine import request

VARIABLE = "TEST_CLOCK_FILE"


class _FromFile(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromisoformat(Path(os.environ[VARIABLE]).read_text())


class SetClock:
    def __init__(self, file, patch, start):
        self._file = file
        self.set(start)
        patch.setenv(VARIABLE, str(file))
        for module in (request, reconcile):
            patch.setattr(module, "datetime", _FromFile)

    def set(self, time):
        self.now, draft = time, self._file.with_suffix(".new")
        draft.write_text(time.isoformat())
        draft.replace(self._file)


if __name__ == "__main__":
    request.datetime = reconcile.datetime = _FromFile
    run()
