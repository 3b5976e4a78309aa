"""A sandbox that outlives the command that started it.

A detached process runs it and holds a lock for as long as it lives. So its process id is trusted only while
the lock is held, and `stop` never signals a stranger.
"""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import platformdirs

from reconciler.locks import locked
from reconciler.model.problems import Problem, Refusal, counted
from reconciler.model.spec.cluster import Cluster
from reconciler.sandbox.clusters import Sandbox
from reconciler.sandbox.programs import find_programs

log = logging.getLogger(__name__)

MAX_CLUSTERS = 10
_READY = "ready"


def folder() -> Path:
    return platformdirs.user_cache_path("reconciler", ensure_exists=True) / "sandbox"


def _lock(*, waits: bool) -> AbstractContextManager[None]:
    return locked(folder().with_suffix(".flock"), waits=waits)


def start(clusters: Sequence[Cluster], programs: Path | None) -> Path:
    """Returns the sandbox's kubeconfig."""
    if not 0 < len(clusters) <= MAX_CLUSTERS:
        message = f"a sandbox runs 1 to {MAX_CLUSTERS} clusters, not {len(clusters)}. Choose some with --cluster."
        raise Refusal.of("sandbox", message)
    order = {
        "programs": str(find_programs(programs)),
        "clusters": [cluster.dump(by_alias=True, exclude_unset=True) for cluster in clusters],
    }
    log.info("Starting %s", counted(len(clusters), "cluster"))
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    assert process.stdin is not None and process.stdout is not None
    try:
        with process.stdin:
            json.dump(order, process.stdin)
        with process.stdout:
            answer = process.stdout.read().strip()
    except BaseException:
        process.terminate()
        process.wait()
        raise
    if answer != _READY:
        process.wait()
        raise Refusal(Problem("sandbox", answer))
    return folder() / "kubeconfig"


def stop() -> bool:
    """Returns False if no sandbox was running."""
    try:
        with _lock(waits=False):
            shutil.rmtree(folder(), ignore_errors=True)
            return False
    except BlockingIOError:
        os.kill(int((folder() / "pid").read_text()), signal.SIGTERM)
    with _lock(waits=True):
        return True


def _serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    order = json.load(sys.stdin)
    clusters = [Cluster.parse(cluster) for cluster in order["clusters"]]
    try:
        with _lock(waits=False):
            shutil.rmtree(folder(), ignore_errors=True)
            folder().mkdir(mode=0o700)
            (folder() / "pid").write_text(str(os.getpid()))
            with Sandbox(clusters, Path(order["programs"]), folder=folder()):
                print(_READY, flush=True)
                with (folder() / "sandbox.log").open("w") as output:
                    for stream in (sys.stdout, sys.stderr):
                        os.dup2(output.fileno(), stream.fileno())
                signal.pause()
    except BlockingIOError:
        print('a sandbox is already running. Stop it with "reconcile sandbox down".')
    except Refusal as refusal:
        print(refusal)


if __name__ == "__main__":
    _serve()
