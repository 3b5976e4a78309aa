"""The `reconcile` command: arguments in, a report out.

Each command imports what it needs when it runs, so that `--help` and completion stay instant.
"""

import atexit
import gc
import os
import sys
import threading
from contextlib import suppress

from reconciler.cli.reconcile import reconcile as main

__all__ = ["main", "run"]


def run() -> None:
    """The program. A command builds many objects that last to its end, so none is looked for or freed before that."""
    gc.set_threshold(10_000_000, 100, 1000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The solver imports NumPy, whose idle threads spin.
    try:
        main(prog_name="reconcile")
    except SystemExit as end:
        if isinstance(end.code, int) and all(each.daemon for each in threading.enumerate()[1:]):
            with suppress(OSError):
                atexit._run_exitfuncs()
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(end.code)
        raise
