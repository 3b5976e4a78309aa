"""Getting etcd and the Kubernetes programs."""

import asyncio
import hashlib
import importlib.util
import logging
import platform
import shutil
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from reconciler.locks import locked
from reconciler.model.problems import Refusal, listing

log = logging.getLogger(__name__)

PACKAGES = ("kubernetes-server ==1.34.3", "kubernetes-client ==1.34.3", "etcd >=3.4.16")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


def find_programs(folder: Path | None = None) -> Path:
    """The folder that holds the programs: the one named, or one in the user's cache."""
    require_extra("trustme")
    if folder is None and (machine := (platform.system(), platform.machine())) != ("Linux", "x86_64"):
        message = (
            f"the sandbox's Kubernetes packages exist only for Linux on x86-64, and this is {' on '.join(machine)}. "
            f"Use such a container or virtual machine, or name a folder with --programs that has {listing(PROGRAMS)}."
        )
        raise Refusal.of("sandbox", message)
    folder = folder.resolve() if folder else install(PACKAGES)
    if missing := [name for name in PROGRAMS if not shutil.which(folder / name)]:
        raise Refusal.of("sandbox", f"{folder} lacks {listing(missing)}. Add them, or name another folder.")
    return folder


def install(packages: Sequence[str]) -> Path:
    """Install conda-forge packages once, and return the folder of their programs."""
    cache = platformdirs.user_cache_path("reconciler", ensure_exists=True)
    prefix = cache / "programs" / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    with locked(cache / "programs.flock"):
        if not (prefix / "complete").exists():
            require_extra("rattler")
            log.info("Installing %s from conda-forge into %s", listing(p.split()[0] for p in packages), prefix)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(packages, prefix, cache / "downloads"))
            except Exception as error:  # rattler's exceptions share no base.
                message = f"the download failed: {error}. Check the network, or name a folder with --programs."
                raise Refusal.of("sandbox", message) from None
            (prefix / "complete").touch()
    return prefix / "bin"


async def _install(packages: Sequence[str], prefix: Path, downloads: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=downloads / "repodata")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def require_extra(module: str) -> None:
    if importlib.util.find_spec(module) is None:
        message = 'the sandbox needs its extra. In a clone of the project, run: pip install ".[sandbox]"'
        raise Refusal.of("sandbox", message)
