"""The tour that `reconcile demo` gives. Each step is a command that the user could type."""

import logging
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from reconciler.documents.folder import BUILT_IN_ROOT, Folder
from reconciler.documents.load import load_fleet
from reconciler.model.problems import Problem, Refusal
from reconciler.sandbox import daemon
from reconciler.sandbox.clusters import Sandbox
from reconciler.sandbox.processes import start_reaper
from reconciler.sandbox.programs import find_programs

log = logging.getLogger(__name__)

EXAMPLE = BUILT_IN_ROOT / "examples" / "repo"
_PROPS = BUILT_IN_ROOT / "examples" / "demo"
_GIT_SETTINGS = {"user.name": "Demo", "user.email": "demo@example.com", "core.pager": "cat"}


def run_demo(keep: bool, programs: Path | None) -> None:
    if not shutil.which("git"):
        raise Refusal.of("sandbox", "the demo needs git. Install it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    programs = find_programs(programs)
    with _clusters(keep, programs) as kubeconfig, start_reaper() as reaper:
        shell = _Shell(kubeconfig, programs, reaper.pid)
        _tour(shell)
    if keep:
        shell.say("The sandbox is still up. To play with it:")
        click.echo(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}")
        click.echo(
            f'export PATH={shlex.quote(f"{programs}{os.pathsep}{Path(sys.executable).parent}")}{os.pathsep}"$PATH"'
        )
        click.echo(f"cd {shlex.quote(str(shell.checkout))}")
        click.echo('\n"reconcile sandbox down" stops it and deletes all of that.')
    else:
        shell.say('The clusters are stopped. "reconcile demo --keep" leaves them up to play with.')


def _tour(shell: "_Shell") -> None:
    shell.say("1. Push the example fleet")
    shutil.copytree(EXAMPLE, shell.checkout)
    shell.run("git init --quiet --bare --initial-branch=main ../origin.git", shown=False)
    shell.run("git init --quiet --initial-branch=main", shown=False)
    for key, value in _GIT_SETTINGS.items():
        shell.run(f"git config {key} {value}", shown=False)
    shell.run("git remote add origin ../origin.git", shown=False)
    shell.run("git add .")
    shell.run("git commit --quiet --message 'Describe the fleet'")
    shell.run("git push --quiet --set-upstream origin main")

    shell.say("2. Reconcile it until all is healthy")
    shell.run("reconcile --yes --wait 3m")
    shell.run("reconcile status")
    shell.run("reconcile explain recommender")

    shell.say("3. Edit the storefront's image and push it. It stops after staging until production is approved")
    intent = shell.checkout / "intents" / "storefront.yaml"
    intent.write_text(intent.read_text().replace("podinfo:6.7.0", "podinfo:6.7.1"))
    shell.run("reconcile --dry-run")
    shell.run("git commit --quiet --all --message 'Upgrade the storefront'")
    shell.run("git push --quiet")
    shell.run("reconcile --yes")
    shell.run("reconcile approve storefront")
    shell.run("git commit --quiet --all --message 'Approve the storefront for production'")
    shell.run("git push --quiet")
    shell.run("reconcile --yes --wait 3m")

    shell.say("4. Somebody edits a cluster by hand, and the next pass repairs it")
    shell.run("kubectl --context eu-1 --namespace shop scale deployment storefront --replicas 1")
    shell.run("reconcile --yes --wait 3m")

    shell.say("5. Another team fills us-1, the cheapest cluster, so a new intent goes where its pods will run")
    for source, target in (("training.yaml", ".."), ("search.yaml", "intents")):
        shutil.copy(_PROPS / source, shell.checkout / target)
    shell.run("kubectl --context us-1 apply --filename ../training.yaml")
    shell.run("kubectl --context us-1 rollout status deployment training --timeout 2m")
    shell.run("git add intents/search.yaml")
    shell.run("git commit --quiet --message 'Add the search'")
    shell.run("git push --quiet")
    shell.run("reconcile --yes --wait 3m")
    shell.run("reconcile explain search")

    shell.say("6. All of it came back as commits on the state branch")
    shell.run("git fetch --quiet")
    shell.run("git log --oneline origin/reconciler/state")
    shell.run("git ls-tree -r --name-only origin/reconciler/state")
    shell.run("reconcile history storefront")


@contextmanager
def _clusters(keep: bool, programs: Path) -> Iterator[Path]:
    clusters = list(load_fleet(Folder(EXAMPLE)).clusters.values())
    if not keep:
        log.info("Starting %d clusters", len(clusters))
        with Sandbox(clusters, programs) as sandbox:
            yield sandbox.kubeconfig
        return
    kubeconfig = daemon.start(clusters, programs)
    try:
        yield kubeconfig
    except BaseException:
        daemon.stop()
        raise


class _Shell:
    def __init__(self, kubeconfig: Path, programs: Path, process_group: int) -> None:
        self._process_group = process_group
        self.checkout = kubeconfig.parent / "fleet"
        self._commands = {
            "reconcile": [sys.executable, "-m", "reconciler"],
            "kubectl": [str(programs / "kubectl")],
            "git": ["git"],
        }
        # None of the user's own settings may point a step at their real repository or clusters.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RECONCILER_", "GIT_", "KUBE"))}
        self._environment = inherited | {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(kubeconfig.parent / "kubectl-cache"),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }

    def say(self, text: str) -> None:
        click.secho(f"\n{text}", bold=True, fg="cyan")

    def run(self, line: str, *, shown: bool = True) -> None:
        if shown:
            click.secho(f"$ {line}", bold=True)
        program, *arguments = shlex.split(line)
        done = subprocess.run(
            [*self._commands[program], *arguments],
            cwd=self.checkout,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            process_group=self._process_group,
        )
        if done.returncode:
            raise Refusal(Problem("sandbox", f'the demo stopped, because "{line}" failed'))
