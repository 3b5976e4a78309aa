import gc
import itertools
import os
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pygit2
import pytest

from reconciler.documents.folder import Folder
from reconciler.documents.load import load_fleet
from reconciler.model.spec.cluster import Cluster
from reconciler.programs import PACKAGES
from reconciler.sandbox.demo import EXAMPLE
from reconciler.sandbox.programs import find_programs, install
from tests.support.charts import serving_a_chart
from tests.support.clusters import Clusters
from tests.support.controller import Process
from tests.support.drivers import driver_of
from tests.support.fleet import Fleet, GitFleet
from tests.support.git_server import GitServer
from tests.support.proxies import http_proxy
from tests.support.usage import serving

MEMORY = "/dev/shm"
_numbers = itertools.count(1)
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"} | dict.fromkeys(
    ("GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"), "127.0.0.1:9"
)
"""Or the clouds' libraries would look for a metadata server."""
FRUGAL_SERVERS = {"GOMAXPROCS": "1", "GOGC": "300", "GODEBUG": "madvdontneed=0"}
"""With one thread each, many small servers use a third less CPU."""


def pytest_configure():
    """Tests write and delete git objects by the hundred thousand, so they do that in memory where there is room."""
    if "TMPDIR" not in os.environ and Path(MEMORY).is_dir():
        disk = os.statvfs(MEMORY)
        if disk.f_bavail * disk.f_frsize > 4 * 2**30 and not disk.f_flag & os.ST_NOEXEC:
            os.environ["TMPDIR"] = tempfile.tempdir = MEMORY


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so do all that use the example fleet's five control planes.

    Those start late, as they stay up. The quick tests come last, so that all processes end together.
    """
    for item in items:
        if {"programs", "tool_folder", "prometheus", "spawn", "proxy"} & set(item.fixturenames):
            item.add_marker("servers")
        item.add_marker(pytest.mark.xdist_group("sandbox" if "sandbox" in item.fixturenames else item.path.stem))
    with_servers = {item.path for item in items if item.get_closest_marker("servers")}
    items.sort(key=lambda item: (item.path not in with_servers, "sandbox" in item.fixturenames))


def pytest_collection_finish():
    """As in the controller. Otherwise the collector keeps walking through all of pytest's own objects."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


@contextmanager
def users_cache(environment):
    """Programs are downloaded once, into the user's real cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "XDG_CACHE_HOME", *(name for name in environment if name.lower().endswith("_proxy"))):
            patch.setenv(name, environment.get(name, ""))
        yield


@pytest.fixture(scope="session")
def programs(isolated):
    folder = isolated.get("RECONCILER_SANDBOX_PROGRAMS")
    with users_cache(isolated):
        return find_programs(Path(folder) if folder else None)


@pytest.fixture(scope="session")
def tool_folder(isolated):
    with users_cache(isolated):
        return install((*PACKAGES.values(), "age", "actionlint", "shellcheck"))


@pytest.fixture
def tools(tool_folder, monkeypatch):
    """Puts the real helm, kustomize, sops, age and the linters on PATH."""
    monkeypatch.setenv("PATH", f"{tool_folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def shelf(tools, tmp_path):
    with serving_a_chart(tmp_path) as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test sees the user's kubeconfig, git settings, keys or cache. Gives the environment as it was."""
    original, home = dict(os.environ), tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in original:
            if (
                name.startswith(
                    ("RECONCILER_", "GIT_", "SSH_", "XDG_", "KUBE", "HELM_", "SOPS_", "AWS_", "GOOGLE_", "AZURE_")
                )
                or name.lower().endswith("_proxy")
                or name
                in (
                    "FORCE_COLOR",
                    "NO_COLOR",
                    "PYTHONDONTWRITEBYTECODE",  # Or each subprocess compiles the product again.
                )
            ):
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("RECONCILER_PUSHES_PER_MINUTE", "0")
        for name, value in (NO_METADATA | FRUGAL_SERVERS).items():
            patch.setenv(name, value)
        (home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
            "[maintenance]\nauto = false\n[receive]\nautogc = false\n[core]\nfsync = none\n"
        )
        for level in ("GLOBAL", "XDG", "SYSTEM"):
            pygit2.settings.search_path[pygit2.enums.ConfigLevel[level]] = str(home)
        yield original


@pytest.fixture(scope="session")
def corpus(isolated):
    if "RECONCILER_CORPUS" not in isolated:
        pytest.skip("RECONCILER_CORPUS names no folder of outside test data")
    return Path(isolated["RECONCILER_CORPUS"])


@pytest.fixture(scope="session")
def clusters(programs):
    """Three API servers with no controllers, shared by all tests."""
    with Clusters.started(programs, "a", "b", "c") as running:
        yield running


@pytest.fixture(scope="session")
def sandbox(programs):
    """The example fleet's clusters, with real controllers and schedulers. Three of them are also a, b and c."""
    with Clusters.started(programs, *load_fleet(Folder(EXAMPLE)).clusters.values(), pods=True) as clusters:
        clusters.a, clusters.b, clusters.c = (getattr(clusters, name) for name in ("eu-1", "staging", "us-1"))
        yield clusters


@pytest.fixture(scope="module")
def bare(programs, request):
    """Clusters with real controllers and schedulers, and no nodes. A module may name them in CLUSTERS."""
    head, spec = {"apiVersion": "reconciler/v1", "kind": "Cluster"}, {"pools": [{"name": "p", "nodes": 0, "node": {}}]}
    names = getattr(request.module, "CLUSTERS", "a")
    empty = [Cluster.parse({**head, "metadata": {"name": name}, "spec": spec}) for name in names]
    with Clusters.started(programs, *empty, pods=True, audited=len(names) > 1) as running:
        yield running


@pytest.fixture(scope="session")
def prometheus(isolated, tmp_path_factory):
    """The URL of one server that all tests share."""
    with users_cache(isolated):
        programs = install(("prometheus",))
    with serving(programs, tmp_path_factory.mktemp("prometheus")) as url:
        yield url


@pytest.fixture(scope="session")
def git_server(tmp_path_factory):
    with GitServer(tmp_path_factory.mktemp("git")) as server:
        yield server


@pytest.fixture(scope="session")
def proxy(tmp_path_factory):
    with http_proxy(tmp_path_factory.mktemp("proxy")) as url:
        yield url


@pytest.fixture
def name():
    """Unique in the run: a test's fleet and namespace on the shared clusters."""
    return f"t{next(_numbers)}"


@pytest.fixture
def files(tmp_path, name):
    """A fleet in a plain folder, with the clusters a, b and c."""
    return Fleet(tmp_path / "fleet", name)


@pytest.fixture
def repo(tmp_path, name, git_server):
    """That fleet as a checkout whose origin is on a git server. It has no kubeconfig."""
    return GitFleet(tmp_path / "fleet", name, git_server)


@pytest.fixture
def fleet(repo, clusters, request):
    repo.kubeconfig = clusters.kubeconfig
    if request.node.get_closest_marker("clusters_on_demand"):
        repo.add_clusters_on_demand()
    return repo


@pytest.fixture(params=["command", "controller"])
def driver(request, fleet):
    with closing(driver_of(request.param, fleet)) as driver:
        yield driver


@pytest.fixture
def spawn():
    with ExitStack() as stack:

        def spawned(*given):
            stack.callback((process := Process(*given)).end)
            return process

        yield spawned
