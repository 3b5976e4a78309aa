"""Compares our objects with Helm's and kubectl's, against one real API server: make compare APPS=FOLDER

Every chart and Kustomize folder below FOLDER is taken, and every other folder of manifests directly in it. Nothing but
a chart's CRDs is ever created, and those without their conversion webhooks.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import yaml

from reconciler.engine.reconcile import reconcile
from reconciler.engine.request import Request
from reconciler.engine.step import Reconciler, StepInput
from reconciler.git.repository import Address
from reconciler.model.k8s.paths import differing
from reconciler.model.k8s.secrets import folded
from reconciler.programs import PACKAGES
from reconciler.sandbox.programs import find_programs, install
from tests.support.clusters import Clusters
from tests.support.fleet import Fleet
from tests.support.git_server import git
from tests.support.waiting import until

NAMESPACE = "compared"


class Loader(yaml.CSafeLoader):
    """Neither a date nor `=` is anything but text to Kubernetes."""


for tag in ("timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{tag}", Loader.construct_scalar)


def apps(root):
    charts = [file.parent for file in sorted(root.rglob("Chart.yaml"))]
    charts = [chart for chart in charts if not any(other in chart.parents for other in charts)]
    built = [file.parent for file in sorted(root.rglob("kustomization.yaml"))]
    plain = [
        f
        for f in sorted(root.iterdir())
        if any(f.glob("*.yaml")) and not any(f in (o, *o.parents) for o in charts + built)
    ]
    return [
        *((each, "helm") for each in charts),
        *((each, "kustomize") for each in built),
        *((each, "plain") for each in plain),
    ]


def output(*command, input=None):
    done = subprocess.run(command, capture_output=True, text=True, input=input)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    return [each for each in yaml.load_all(done.stdout, Loader) if each]


def theirs(folder, tool, kube):
    """Two renders, as what differs between them is random."""
    if tool == "plain":
        return [[each for file in sorted(folder.rglob("*.y*ml")) for each in output("cat", file)]] * 2
    if tool == "kustomize":
        return [output(kube.sandbox.programs / "kubectl", "kustomize", folder)] * 2
    helm = ("helm", "template", "app", folder, f"--namespace={NAMESPACE}", f"--kubeconfig={kube.sandbox.kubeconfig}")
    made = [each for each in output(*helm, "--include-crds") if each.get("kind") == "CustomResourceDefinition"]
    paths = [kube.path("CustomResourceDefinition", each["metadata"]["name"]) for each in made]
    try:
        for each in made:  # Helm refuses a resource whose kind is not served, and wants what is there to be its own.
            marks = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": NAMESPACE}
            metadata = {"name": each["metadata"]["name"], "labels": {"app.kubernetes.io/managed-by": "Helm"}}
            metadata["annotations"] = (each["metadata"].get("annotations") or {}) | marks
            kube.create(each | {"metadata": metadata, "spec": each["spec"] | {"conversion": None}}, may_exist=True)
        for each in made:
            until(
                lambda each=each: (
                    each["spec"]["names"]["kind"]
                    in str(kube.call("GET", f"/apis/{each['spec']['group']}/{each['spec']['versions'][-1]['name']}"))
                    or not each["spec"]["versions"][-1]["served"]
                )
            )
        renders = (output(*helm, "--dry-run=server", "--include-crds") for _ in range(2))
        return [[each for each in render if hook(each) not in ("test", "test-success")] for render in renders]
    finally:
        for path in paths:
            kube.send("DELETE", path)
        for path in paths:
            until(lambda path=path: kube.call("GET", path) is None)


def hook(body):
    return ((body.get("metadata") or {}).get("annotations") or {}).get("helm.sh/hook")


def normal(objects):
    """By kind, name and hook; less our marks, and what only a server may set."""
    found = {}
    for body in (item for each in objects for item in (each["items"] if each["kind"].endswith("List") else [each])):
        body = {
            key: value for key, value in (folded(body) if body["kind"] == "Secret" else body).items() if key != "status"
        }
        metadata = {
            key: value
            for key, value in body["metadata"].items()
            if value and key not in ("namespace", "creationTimestamp")
        }
        for side in ("annotations", "labels"):
            metadata[side] = {k: v or "" for k, v in metadata.get(side, {}).items() if not k.startswith("reconciler/")}
        name = metadata.pop("name", None)
        name = metadata.get("generateName") or name
        if "aggregationRule" in body:
            body.pop("rules", None)
        found[f"{body['kind']}/{name} {metadata['annotations'].get('helm.sh/hook', '')}".strip()] = body | {
            "metadata": metadata
        }
    return json.loads(json.dumps(found))


def compare(fleet, folder, tool, kube):
    """A verdict, and what there is to say of it."""
    path = str(folder.relative_to(fleet.root))
    fleet.intent("app", source={"helm": {"chart": path}} if tool == "helm" else {"path": path}, namespace=NAMESPACE)
    request = Request(Address(str(fleet.root)), str(kube.sandbox.kubeconfig), dry_run=True)
    with closing(Reconciler(request)) as reconciler:
        step = reconciler.step(StepInput(fetch=True, may_push=None))
    errors = [problem for problem in (*step.failure, *step.problems) if problem.severity == "error"]
    ours = normal(manifest.body for work in step.assignments["a"].targets for manifest in work.manifests)
    errors = errors or [problem for problem in reconcile(request).problems if problem.severity == "error"]
    try:
        first, second = map(normal, theirs(folder, tool, kube))
    except RuntimeError as error:
        return ("both refuse", str(error)) if errors else ("only we accept", str(error))
    if not first or (errors and not ours):
        return ("DIFFERENT", str(errors[0])) if first else ("both refuse", "it has no objects")
    random = {path for path in differing(first, second) if path}
    if different := [path for path in differing(ours, first) if path not in random]:
        return "DIFFERENT", str(sorted(ours.keys() ^ first.keys()) or different[:3])
    # The server may lack a CRD, or refuse what the defaults render. Then it refuses theirs as well.
    text = yaml.safe_dump_all(json.loads(json.dumps(list(theirs_to_apply(first)))))
    if (
        errors
        and not subprocess.run(
            [
                kube.sandbox.programs / "kubectl",
                f"--kubeconfig={kube.sandbox.kubeconfig}",
                f"--namespace={NAMESPACE}",
                "create",
                "--dry-run=server",
                "--filename=-",
            ],
            input=text,
            text=True,
            capture_output=True,
        ).returncode
    ):
        return "DIFFERENT", f"the server accepts theirs: {errors[0]}"
    return ("same, and refused by the server", str(errors[0])) if errors else ("same", f"{len(ours)} objects")


def theirs_to_apply(objects):
    for key, body in objects.items():
        yield body | {"metadata": body["metadata"] | {"name": key.split()[0].partition("/")[2].rstrip("-")}}


def main(root, scratch):
    os.environ["PATH"] = f"{install(tuple(PACKAGES.values()))}{os.pathsep}{os.environ['PATH']}"
    programs, tally = find_programs(None), Counter()
    os.environ |= {"HOME": str(scratch), "XDG_CACHE_HOME": str(scratch), "no_proxy": "127.0.0.1"}
    fleet = Fleet(scratch / "fleet", "compared")
    fleet.remove("clusters/b.yaml")
    fleet.remove("clusters/c.yaml")
    git(fleet.root, "init", "--quiet")
    shutil.copytree(root, fleet.root / "apps", ignore=shutil.ignore_patterns(".git", ".gitignore"))
    with Clusters.started(programs, "a", audited=False) as clusters:
        clusters.a.namespace(NAMESPACE)
        for folder, tool in apps(fleet.root / "apps"):
            verdict, detail = compare(fleet, folder, tool, clusters.a)
            tally[verdict] += 1
            print(f"{folder.relative_to(fleet.root / 'apps')}: {verdict}: {detail:.300}", flush=True)
    print(*(f"{count} {verdict}" for verdict, count in tally.most_common()), sep=", ")
    return bool(tally["DIFFERENT"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(sys.argv[1]), Path(temporary)))
