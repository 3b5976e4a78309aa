"""A small fleet for a test to write, push and reconcile."""

import json
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pygit2
import yaml
from click.testing import CliRunner
from pygit2.enums import FileMode

from reconciler.cli import main
from reconciler.engine.reconcile import reconcile
from reconciler.engine.request import Request
from reconciler.git.repository import Address
from tests.support.git_server import git

STATE = "reconciler/state"
_ENVIRONMENTS = {"a": "prod", "b": "prod", "c": "test"}
START = datetime(2030, 1, 1, tzinfo=UTC)


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data or {"key": "value"}}


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def deployment(name, replicas=1, **container):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "web:1", **container}]}}
    spec = {"selector": {"matchLabels": dict(labels)}, "template": pod} | (
        {} if replicas is None else {"replicas": replicas}
    )
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def job(name, image="web:1", **spec):
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": pod, **spec}}


def service(name, *ports):
    spec = {"selector": {"app": name}, "ports": [{"name": f"p{port}", "port": port} for port in ports or [80]]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def tool(*command, folder=None, input=None):
    done = subprocess.run(command, cwd=folder, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def claim(name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def namespace(name, **metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}}


def crd(group, kind, scope="Namespaced", versions=("v1",), schema=None):
    schema = {"openAPIV3Schema": schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = [{"name": v, "served": True, "storage": v == versions[0], "schema": schema} for v in versions]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": f"{kind.lower()}s"}, "versions": served}
    metadata = {"name": f"{kind.lower()}s.{group}"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


def annotated(body, **annotations):
    marks = {f"reconciler/{key}": value for key, value in annotations.items()}
    return {**body, "metadata": {**body["metadata"], "annotations": marks}}


def marked(body, annotations):
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


@dataclass
class Run:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def problems(self):
        return self.json["problems"]

    @property
    def errors(self):
        return [problem for problem in self.problems if problem["severity"] == "error"]

    @property
    def codes(self):
        return sorted({problem["code"] for problem in self.problems})

    @property
    def changes(self):
        """Like "create a ConfigMap/one". Namespaces are left out, as nearly every first pass makes one."""
        found = (c for c in self.json["changes"] if c["kind"] != "Namespace" or c["action"] != "create")
        return sorted(f"{c['action']} {c['cluster']} {c['kind']}/{c['name']}" for c in found)

    def decision(self, intent):
        return next(decision for decision in self.json["decisions"] if decision["intent"] == intent)

    def placed(self, intent):
        return [target["cluster"] for target in self.decision(intent)["targets"]]


def cli(*arguments, env=None):
    done = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    return Run(done.exit_code, done.stdout, done.stderr)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


_Dumper.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^[yYnN]$"), "yYnN")


class Fleet:
    kubeconfig = None

    def __init__(self, root, name):
        self.root, self.name, self.contexts = root, name, {}
        self.document("reconciler.yaml", "Settings", name)
        self._spare = set()
        for cluster, env in _ENVIRONMENTS.items():
            self.cluster(cluster, labels={"env": env})

    def add_clusters_on_demand(self):
        """Takes b and c out of the inventory until an intent needs them."""
        self._spare = {"b", "c"}
        for name in self._spare:
            self.remove(f"clusters/{name}.yaml")

    def write(self, path, *content):
        """Text, bytes, or objects to write as YAML documents."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        first = content[0]
        if not isinstance(first, str | bytes):
            first = yaml.dump_all(content, Dumper=_Dumper, sort_keys=False)
        file.write_bytes(first if isinstance(first, bytes) else textwrap.dedent(first).lstrip("\n").encode())

    def remove(self, path):
        (self.root / path).unlink()

    def document(self, path, kind, name, labels=None, **spec):
        metadata = {"name": name} | ({"labels": labels} if labels else {})
        self.write(path, {"apiVersion": "reconciler/v1", "kind": kind, "metadata": metadata, "spec": spec})

    def cluster(self, name, **spec):
        self._spare.discard(name)
        reached = {"connection": {"context": self.contexts[name]}} if name in self.contexts else {}
        self.document(f"clusters/{name}.yaml", "Cluster", name, **reached | spec)

    def intent(self, name, *manifests, on="a", **spec):
        """By default on cluster a, in the test's namespace. `on` has one letter a cluster."""
        defaults = {
            "namespace": self.name,
            "source": {"manifests": list(manifests)},
            "placement": {"clusters": list(on)},
        }
        self.document(f"intents/{name}.yaml", "Intent", name, **defaults | spec)
        for cluster in self._spare and self._spare.intersection((defaults | spec)["placement"].get("clusters", "bc")):
            self.cluster(cluster, labels={"env": _ENVIRONMENTS[cluster]})

    def chart(self, template, name="app", **more):
        """Gives the source that names it. `template` is text, or a list of objects."""
        self.write(f"charts/{name}/Chart.yaml", {"apiVersion": "v2", "name": name, "version": "1.0.0", **more})
        self.write(f"charts/{name}/templates/all.yaml", *([template] if isinstance(template, str) else template))
        return {"helm": {"chart": f"charts/{name}"}}

    @property
    def location(self):
        return self.root

    def run(self, *arguments, ok=True, repo=None, format="json", env=None):
        kubeconfig = ["--kubeconfig", self.kubeconfig] if self.kubeconfig else []
        run = cli(*arguments, "--repo", repo or self.location, "--format", format, *kubeconfig, env=env)
        assert run.exit_code in {True: [0], False: [1], None: [0, 1]}[ok], run.stdout + run.stderr
        return run

    def validate(self, ok=True):
        return self.run("validate", ok=ok, repo=self.root)

    def error(self):
        """The one error that the files have."""
        (error,) = {(e["file"], e["line"], e["message"]): e for e in self.validate(ok=False).errors}.values()
        return error

    def render(self, cluster="a"):
        """By kind and name, like "Deployment/web"."""
        items = self.run("render", "--cluster", cluster, "--show-secrets", repo=self.root).json["items"]
        return {f"{item['kind']}/{item['metadata']['name']}": item for item in items}


def _copy(item, repository):
    if item.id not in repository:
        if isinstance(item, pygit2.Commit | pygit2.Tree):
            for part in (item.tree, *item.parents) if isinstance(item, pygit2.Commit) else item:
                if part.filemode != FileMode.COMMIT:  # A submodule.
                    _copy(part, repository)
        repository.odb.write(item.type, item.read_raw())


class GitFleet(Fleet):
    def __init__(self, root, name, server):
        super().__init__(root, name)
        self.url, self.origin, self.server = server.create(name), server.root / f"{name}.git", server
        self.git("init", "--quiet")
        self.git("remote", "add", "origin", self.url)

    @property
    def location(self):
        return self.url

    def git(self, *arguments):
        return git(self.root, *arguments)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change")
        return self.head

    @property
    def head(self):
        return str(pygit2.Repository(self.root).head.target)

    def push(self):
        """As `git push --force origin HEAD`, which starts seven processes."""
        commit, ours, theirs = self.commit(), pygit2.Repository(self.root), pygit2.Repository(self.origin)
        _copy(ours[commit], theirs)
        theirs.references.create(ours.head.name, commit, force=True)
        return commit

    def reconcile(self, *arguments, ok=True):
        """Push what has been edited, and run a pass."""
        if self.git("status", "--porcelain"):
            self.push()
        return self.run(*arguments, ok=ok)

    def at_minute(self, minute, **options):
        """Push what has been edited, and run a pass at that time after a fixed start."""
        if self.git("status", "--porcelain"):
            self.push()
        now = START + timedelta(minutes=minute)
        return reconcile(Request(Address(self.url), str(self.kubeconfig), clock=lambda: now, **options))

    def run_apart(self, *arguments):
        """A pass in a process of its own, so that it can run in the middle of another."""
        options = ["--repo", self.url, "--kubeconfig", self.kubeconfig, *arguments]
        subprocess.run([sys.executable, "-m", "reconciler", *options], check=True, capture_output=True)

    def previewed(self, *arguments, ok=True):
        """A pass, checked to do exactly what its dry run listed."""
        preview = self.reconcile("--dry-run", *arguments, ok=ok)
        done = self.run(*arguments, ok=ok)
        assert (preview.json["changes"], preview.json["decisions"]) == (done.json["changes"], done.json["decisions"])
        return done

    def refs(self):
        return {ref.name: str(ref.target) for ref in pygit2.Repository(self.origin).references.iterator()}

    @property
    def has_state(self):
        return f"refs/heads/{STATE}" in self.refs()

    def state(self, path):
        return yaml.load(pygit2.Repository(self.origin).revparse_single(f"{STATE}:{path}").data, yaml.CSafeLoader)

    def state_files(self):
        return git(self.origin, "ls-tree", "-r", "--name-only", STATE).splitlines()

    def state_log(self):
        return git(self.origin, "log", "--patch", STATE)

    def edit_state(self, path, text):
        clone = self.root.with_name("state")
        if not clone.exists():
            git(self.root.parent, "clone", "--quiet", "--branch", STATE, str(self.origin), str(clone))
        git(clone, "pull", "--quiet")
        (clone / path).write_text(text)
        git(clone, "add", "--all")
        git(clone, "commit", "--quiet", "--message", "Edit by hand")
        git(clone, "push", "--quiet")

    def status(self):
        """By intent and cluster."""
        return {(target["intent"], target["cluster"]): target for target in self.run("status").json["targets"]}

    def history(self, intent):
        return [action["state"] for action in self.run("history", intent).json["actions"]]

    def at(self, name):
        """An object's name in the test's namespace."""
        return f"{self.name}/{name}"

    def assert_idle(self, clusters, ok=True):
        """Another pass writes nothing: not to a cluster, and not to git."""
        refs = self.refs()
        with clusters.audit() as requests:
            run = self.run(ok=ok)
        assert requests
        assert (run.json["changes"], requests.writes, self.refs()) == ([], [], refs)
        return requests
