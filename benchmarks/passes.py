"""Whole passes beside the first release, kubectl and Flux. The last two run one process a cluster, side by side."""

import shutil
import sys
from functools import partial
from pathlib import Path

from benchmarks.bench import NAMES, Bench, Cost, app, bench, in_turns, middle, reconcile, row, timed, times, write_app
from benchmarks.versions import Version
from reconciler.sandbox.programs import install
from tests.support.fleet import GitFleet, crd

APPS = 250
PREVIEW = ("--dry-run", "--exit-code")


def kubectl(found: Bench, fleet: GitFleet, verb: str) -> Cost:
    program = found.clusters.sandbox.programs / "kubectl"
    shared = [
        f"--kubeconfig={fleet.kubeconfig}",
        f"--namespace={fleet.name}",
        "--server-side",
        "-f",
        fleet.root / "apps",
    ]
    return timed(*([program, verb, f"--context={name}", *shared] for name in NAMES), statuses=(0, int(verb == "diff")))


def bare(fleet: GitFleet, verb: str, folder: str = "apps") -> Cost:
    return timed(
        [sys.executable, Path(__file__).with_name("bare.py"), verb, fleet.kubeconfig, fleet.name, fleet.root / folder]
    )


def flux(program: Path, fleet: GitFleet) -> Cost:
    for name in NAMES:  # It rewrites the folder while it runs, so each process has its own.
        shutil.copytree(fleet.root / "apps", fleet.root / name, dirs_exist_ok=True)
        fleet.write(f"{name}/kustomization.yaml", {"resources": [f"app-{number}.yaml" for number in range(APPS)]})
    shared = [f"--kustomization-file={fleet.root}/flux.yaml", f"--kubeconfig={fleet.kubeconfig}", "--namespace=default"]
    shared += ["--kube-api-qps=10000", "--kube-api-burst=10000", "--progress-bar=false"]
    diff = [program, "diff", "kustomization", "fleet", *shared]
    return timed(*([*diff, f"--context={name}", f"--path={fleet.root / name}"] for name in NAMES), statuses=(1,))


def as_flux_leaves_it(found: Bench, name: str) -> GitFleet:
    """Applied under Flux's field manager and with its labels, so that its diff finds just the 1%."""
    fleet = peer(found, name)
    labels = {"kustomize.toolkit.fluxcd.io/name": "fleet", "kustomize.toolkit.fluxcd.io/namespace": "default"}
    spec = {"interval": "1m", "path": ".", "prune": False, "targetNamespace": fleet.name}
    spec["sourceRef"] = {"kind": "GitRepository", "name": "fleet"}
    head = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
    fleet.write("flux.yaml", {**head, "metadata": {"name": "fleet", "namespace": "default"}, "spec": spec})
    for number in range(APPS):
        fleet.write(
            f"applied/{number}.yaml", *({**o, "metadata": {**o["metadata"], "labels": labels}} for o in app(number))
        )
    for kube in found.clusters.all:
        kube.create(crd("kustomize.toolkit.fluxcd.io", "Kustomization"))
        kube.kubectl("wait", "--for=condition=Established", "crd/kustomizations.kustomize.toolkit.fluxcd.io")
        kube.kubectl("create", "-f", fleet.root / "flux.yaml")
        kube.kubectl(
            "apply",
            "--server-side",
            "--field-manager=kustomize-controller",
            f"--namespace={name}",
            "-f",
            fleet.root / "applied",
        )
    return fleet


def peer(found: Bench, name: str) -> GitFleet:
    for kube in found.clusters.all:
        kube.namespace(name)
    return found.fleet(name, APPS)


def change_one_in_a_hundred(fleet: GitFleet, apps: int = APPS) -> None:
    """Of the objects."""
    for number in range(0, apps, 25):
        write_app(fleet, number, 2)


def main() -> None:
    tools, firsts = install(("flux",)), dict[str, list[Cost]]()
    for turn in range(3):
        with bench() as found:  # Afresh, and in another order each time, as a fuller server is slower.
            fleets = {name: peer(found, name) for name in ("now", "released", "kubectl", "bare")}
            fleets |= {name: found.fleet(name, APPS) for name in ("now-new", "released-new")}
            applies = {"kubectl": partial(kubectl, found, fleets["kubectl"], "apply")}
            for version in (found.now, found.released):
                for name in (version.name, f"{version.name}-new"):
                    fleets[name].push()
                    applies[name] = partial(timed, reconcile(version, fleets[name]))
            applies["bare"] = partial(bare, fleets["bare"], "apply")
            for name in (*applies, *applies)[2 * turn : 2 * turn + len(applies)]:
                firsts.setdefault(name, []).append(applies[name]())
    first = {name: middle(costs) for name, costs in firsts.items()}
    row("Case", "reconciler", "First release", "kubectl", "Flux", "A bare client", "Times kubectl's speed")
    for title, suffix in (("First apply, into a namespace that exists", ""), ("The same, into a new one", "-new")):
        ours, theirs = first[f"now{suffix}"], first["kubectl"]
        row(title, ours, first[f"released{suffix}"], theirs, "", first["bare"], times(ours, theirs))
    with bench() as found, found.apart() as for_now, found.apart() as for_released:
        own = {found.now: for_now, found.released: for_released}
        later(found, {version: each.fleet(version.name, APPS) for version, each in own.items()}, tools / "flux")


def later(found: Bench, fleets: dict[Version, GitFleet], flux_program: Path) -> None:
    theirs, fluxed = peer(found, "kubectl"), as_flux_leaves_it(found, "flux")
    kubectl(found, theirs, "apply")
    for version, fleet in fleets.items():
        fleet.push()
        timed(reconcile(version, fleet))
    passes = (partial(timed, reconcile(version, fleet)) for version, fleet in fleets.items())
    idle = in_turns(*passes, partial(kubectl, found, theirs, "apply"), partial(bare, theirs, "list"), turns=5)
    row("Idle pass", *idle[:3], "", idle[3], times(idle[0], idle[2]))
    for fleet in (*fleets.values(), theirs, fluxed):
        change_one_in_a_hundred(fleet)
        fleet.push()
    passes = (partial(timed, reconcile(version, fleet, *PREVIEW), statuses=(3,)) for version, fleet in fleets.items())
    theirs.write("changed/all.yaml", *(app(number, 2)[0] for number in range(0, APPS, 25)))
    peers = partial(kubectl, found, theirs, "diff"), partial(flux, flux_program, fluxed)
    previews = in_turns(*passes, *peers, partial(bare, theirs, "diff", "changed"), turns=5)
    row("Live preview, 1% changed", *previews, times(previews[0], previews[2]))
    row("`--help`", *in_turns(*(partial(timed, version.command("--help")) for version in fleets)), "", "", "", "")
