"""Renews the README's picture: the example fleet in the sandbox, under a controller, with something to see."""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from reconciler.documents.folder import Folder
from reconciler.documents.load import load_fleet
from reconciler.sandbox.demo import EXAMPLE
from reconciler.sandbox.programs import find_programs
from tests.support.browser import opened
from tests.support.clusters import Clusters
from tests.support.drivers import driver_of
from tests.support.fleet import GitFleet
from tests.support.git_server import GitServer
from tests.support.waiting import until


def draw(folder, clusters, server, picture):
    fleet = GitFleet(folder / "fleet", "example", server)
    shutil.rmtree(fleet.root / "clusters")
    shutil.copytree(EXAMPLE, fleet.root, dirs_exist_ok=True)
    fleet.kubeconfig = clusters.kubeconfig
    fleet.reconcile("--wait=3m")
    for name, old, new in (("storefront", "6.7.0", "6.7.1"), ("sessions", "image: ", "image: missing/")):
        file = fleet.root / f"intents/{name}.yaml"
        file.write_text(file.read_text().replace(old, new))
        fleet.commit()
    fleet.push()
    with closing(driver_of("controller", fleet)) as driver:
        driver.run()
        (process,) = driver.processes.values()
        until(lambda: all(word in process.ask("/page.json")[1] for word in ("be pulled", "reconcile approve")))
        with opened(process.url, 1280, 1000) as page:
            page.screenshot(path=picture)


if __name__ == "__main__":
    os.environ |= {"RECONCILER_PUSHES_PER_MINUTE": "0", "no_proxy": "127.0.0.1", "GIT_CONFIG_GLOBAL": os.devnull}
    os.environ |= {
        f"GIT_{who}_{key}": value
        for who in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "Demo"), ("EMAIL", "demo@example.com"))
    }
    os.environ |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "init.defaultBranch", "GIT_CONFIG_VALUE_0": "main"}
    inventory = load_fleet(Folder(EXAMPLE)).clusters.values()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Clusters.started(find_programs(), *inventory, pods=True, audited=False) as running,
        GitServer(Path(scratch)) as git_server,
    ):
        draw(Path(scratch), running, git_server, sys.argv[1])
