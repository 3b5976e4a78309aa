"""Child processes that cannot outlive us."""

import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from reconciler.model.problems import Refusal

LOOPBACK = "127.0.0.1"
_INHERITED = ("GOMAXPROCS", "GOGC", "GODEBUG")
"""The children get the settings of Go's runtime, and no proxy, kubeconfig or ETCD_* setting of the user's."""

# The shell's stdin closes when we exit, even by SIGKILL. It then deletes the folders and kills its process group.
_REAPER = 'read _; rm -rf "$@"; kill -s KILL 0'


def start_reaper(*folders: Path) -> subprocess.Popen[bytes]:
    """Children that join this shell's process group end with it, and Ctrl-C reaches only us."""
    return subprocess.Popen(
        ["sh", "-c", _REAPER, "sh", *folders],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


class Processes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._reaper = start_reaper(folder)

    def start(self, name: str, command: Sequence[str | Path]) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                command,
                cwd=self._folder,
                env={key: os.environ[key] for key in _INHERITED if key in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._reaper.pid,
            )

    def stop(self, name: str) -> None:
        # The data is thrown away, so there is nothing to shut down in order, and nothing that can hang.
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def require_running(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                last = (self._folder / f"{name}.log").read_text(errors="replace").strip().splitlines()[-3:]
                raise Refusal.of("sandbox", f"{name} stopped: {' '.join(last)}")

    def close(self) -> None:
        for name in reversed(list(self._running)):
            self.stop(name)
        self._reaper.communicate()


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]
