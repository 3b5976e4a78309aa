"""The command and the controller behind one face, so that a test runs on each."""

import http.client
import json
import subprocess
from contextlib import suppress

from tests.support.controller import Process, arguments, command
from tests.support.fleet import cli
from tests.support.waiting import until


def driver_of(kind, fleet):
    lease = (f"--lease=default/{fleet.name}", "--lease-duration=3s")
    shards = [(*lease, f"--shard=pod-{n}/5") for n in (0, 4)]  # Of five, these two have the clusters a, b and c.
    flags = {"controller": [()], "standby": [lease] * 2, "shards": shards}
    return Command(fleet) if kind == "command" else Controllers(fleet, flags[kind])


class Command:
    is_continuous = False

    def __init__(self, fleet):
        self.fleet, self.flags, self.problems, self._begun = fleet, [], [], []

    def run(self, but=None):
        """A pass. It leaves out the cluster `but`, which does not answer."""
        if but is None:
            self._finish()
        others = [f"--cluster={file.stem}" for file in self.fleet.root.glob("clusters/*") if but and file.stem != but]
        self.problems = cli(*self._arguments, *others).problems

    def begin(self, is_awaited=True):
        """Starts a pass, and returns once it has decided."""
        process = subprocess.Popen(command(*self._arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self._begun.append(process)
        if is_awaited:
            until(lambda: process.poll() is not None or is_recorded(self.fleet))

    def run_apart(self):
        """In a process of its own, which can be killed."""
        self.begin(is_awaited=False)
        self._finish()

    def kill(self):
        self._begun[-1].kill()

    def stop(self):
        self._finish()

    def close(self):
        for process in self._begun:
            process.kill()
        self._finish()

    @property
    def _arguments(self):
        return ["--repo", self.fleet.url, "--kubeconfig", self.fleet.kubeconfig, "--format=json", *self.flags]

    def _finish(self):
        while self._begun:
            output, errors = self._begun[-1].communicate()
            self._begun.pop()
            assert "Traceback" not in errors, errors
            with suppress(ValueError):  # It was killed.
                self.problems = json.loads(output)["problems"]


class Controllers:
    """One process for each list of flags. They start when they are first needed, and again when they are killed."""

    is_continuous = True

    def __init__(self, fleet, each):
        self.fleet, self.flags, self._each, self.processes, self._leader = fleet, [], each, {}, 0

    @property
    def problems(self):
        """Those that hold now, each as it was last logged."""
        found = []
        for process in self.processes.values():
            for sample in process.samples("problems"):
                process.logs("", code=sample.labels["code"])
                entry = next(each for each in reversed(process.log) if each.get("code") == sample.labels["code"])
                found.append(entry | sample.labels)
        return found

    def run(self, but=None):
        """Returns when every process has fetched, and has nothing left to do on any cluster other than `but`."""

        def is_at_rest():
            with suppress(OSError, http.client.HTTPException):  # One has been killed.
                refs = self.fleet.refs()
                self.begin()
                return until(lambda: self._is_idle(but)) and self._is_staffed() and refs == self.fleet.refs()

        until(is_at_rest)

    run_apart = run

    def begin(self, is_awaited=True):
        for number, flags in enumerate(self._each):
            if number in self.processes and self.processes[number].process.poll() is not None:
                self.processes.pop(number).end()
            if number not in self.processes:
                secret = self.fleet.root.with_suffix(f".secret{number}")
                self.processes[number] = Process(arguments(self.fleet, secret, *flags, *self.flags))
        for process in self.processes.values() if is_awaited else ():
            process.webhook()

    def kill(self):
        self.processes[self._leader].process.kill()

    def stop(self):
        for process in self.processes.values():
            process.process.terminate()
            assert process.process.wait() == 0
        self.close()

    def close(self):
        ended, self.processes = self.processes.values(), {}
        for process in ended:
            process.process.kill()
        for process in ended:
            process.end()

    def _is_idle(self, but):
        """Twice over, as one may wake another."""
        busy = (sample for process in [*self.processes.values()] * 2 for sample in process.samples("busy"))
        return not any(sample.value for sample in busy if sample.labels["cluster"] != but)

    def _is_staffed(self):
        """One leads, and each shard has its Lease."""
        roles = {number: _role(process) for number, process in self.processes.items()}
        leaders = [number for number, process in self.processes.items() if process.metric("leader")]
        self._leader = next(iter(leaders), self._leader)
        wanted = ("leading", "following") if "--shard" in str(self._each) else ("leading", "on standby")
        return len(leaders) == 1 and (len(roles) == 1 or sorted(roles.values()) == sorted(wanted))


def _role(process):
    return next((entry["message"] for entry in reversed(process.log) if "identity" in entry), "")


def is_recorded(fleet):
    """Whether the state branch has accepted the latest commit."""
    return fleet.has_state and fleet.head in str(fleet.state("fleet.yaml"))
