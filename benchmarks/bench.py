"""What the benchmarks on real servers share: clusters, a git server, and the standard work."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from benchmarks.versions import Version, versions
from reconciler.model.values import Json
from reconciler.sandbox.programs import find_programs
from tests.support.clusters import Clusters
from tests.support.fleet import GitFleet, config_map, deployment, service
from tests.support.git_server import GitServer

NAMES = ("a", "b", "c")


@dataclass(frozen=True)
class Bench:
    folder: Path
    clusters: Clusters
    git: GitServer
    now: Version
    released: Version

    def fleet(self, name: str, apps: int = 0) -> GitFleet:
        fleet = GitFleet(self.folder / name, name, self.git)
        fleet.kubeconfig = self.clusters.kubeconfig
        for number in range(apps):
            write_app(fleet, number)
            fleet.intent(f"app-{number}", source={"path": f"apps/app-{number}.yaml"}, placement={"selector": {}})
        return fleet

    @contextmanager
    def apart(self) -> Iterator["Bench"]:
        """The same, with three more servers. A LIST by label would otherwise also read the other tools' objects."""
        with Clusters.started(self.clusters.sandbox.programs, *NAMES, audited=False) as clusters:
            yield replace(self, clusters=clusters)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


@contextmanager
def private_home() -> Iterator[Path]:
    """Nothing of the user's is read or written, and bytecode is cached as it is in an installed copy."""
    with tempfile.TemporaryDirectory(prefix="reconciler-benchmark-") as name:
        before = dict(os.environ)
        Path(name, ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n"
        )
        for key in [key for key in os.environ if key.startswith(("RECONCILER_", "KUBE", "XDG_", "PYTHONDONTWRITE"))]:
            del os.environ[key]
        os.environ.update(HOME=name, no_proxy="127.0.0.1")
        try:
            yield Path(name)
        finally:
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def bench(*, audited: bool = False) -> Iterator[Bench]:
    """Three fresh API servers with no controllers."""
    programs = find_programs()
    with private_home() as folder, Clusters.started(programs, *NAMES, audited=audited) as clusters:
        (folder / "git").mkdir()
        with GitServer(folder / "git") as git:
            yield Bench(folder, clusters, git, *versions(folder))


def app(number: int, version: int = 1) -> list[Json]:
    name = f"app-{number}"
    container = {
        "image": f"registry.example.com/{name}:{version}",
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/", "port": 8080}},
    }
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
    return [deployment(name, 2, **container), service(name), config_map(name, LEVEL="info", NAME=name), account]


def write_app(fleet: GitFleet, number: int, version: int = 1) -> None:
    fleet.write(f"apps/app-{number}.yaml", *app(number, version))


def reconcile(version: Version, fleet: GitFleet, *arguments: object) -> list[object]:
    return version.command(*arguments, f"--repo={fleet.url}", f"--kubeconfig={fleet.kubeconfig}")


def timed(*commands: Sequence[object], statuses: Sequence[int] = (0,)) -> Cost:
    """Whole processes, side by side. The memory is the sum of their peaks."""
    launch = [sys.executable, "-S", Path(__file__).with_name("launch.py"), json.dumps(commands, default=str)]
    done = subprocess.run(launch, capture_output=True, text=True, check=True)
    seconds, megabytes, ends = json.loads(done.stdout)
    assert set(ends) <= set(statuses), f"{ends}: {done.stderr[-2000:]}"
    return Cost(seconds, megabytes)


def middle(costs: Sequence[Cost]) -> Cost:
    return Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def in_turns(*runs: Callable[[], Cost], turns: int = 3) -> list[Cost]:
    """The median of each. The machine's speed drifts, and this way it drifts for all alike."""
    rounds = [[run() for run in runs] for _ in range(turns)]
    return [middle(costs) for costs in zip(*rounds, strict=True)]


def times(ours: Cost, other: Cost) -> str:
    """How many times as fast."""
    return f"{other.seconds / ours.seconds:.1f}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
