"""What a release left behind: a repository, objects on clusters, and the names that scripts rely on."""

import re
from datetime import timedelta
from pathlib import Path

import yaml

import reconciler
from reconciler.cli import main
from reconciler.documents.load import KINDS
from tests.support.fleet import START, cli, namespace
from tests.support.git_server import git

HERE = Path(__file__).parent
LAST_MINUTE = 33
"""When every fixture's last pass ran."""


def load_repository(fixture, fleet):
    git(fleet.origin, "fast-import", "--quiet", input=(fixture / "repository.fast-export").read_text("utf-8"))
    fleet.git("fetch", "--quiet", str(fleet.origin), "refs/heads/*:refs/remotes/origin/*")
    fleet.git("reset", "--quiet", "--hard", "origin/main")
    fleet.git("clean", "--quiet", "--force", "-d")


def load_objects(fixture, clusters):
    """Applies each object again under its field manager. Returns the cluster, kind, name and body of each."""
    loaded = []
    for entry in yaml.safe_load_all((fixture / "objects.yaml").read_text("utf-8")):
        kube, body = getattr(clusters, entry["cluster"]), entry["object"]
        name = "/".join(filter(None, (body["metadata"].get("namespace"), body["metadata"]["name"])))
        path = kube.path(body["kind"], name)
        if name.startswith("reconciler-system/"):
            kube.create(namespace("reconciler-system"), may_exist=True)
        live = kube.call("PATCH", f"{path}?fieldManager={entry['manager']}", body, "application/apply-patch+yaml")
        if status := entry.get("status"):
            seen = {"observedGeneration": live["metadata"]["generation"]} if "observedGeneration" in status else {}
            kube.set_status(path, status | seen)
        loaded.append((kube, body["kind"], name, body))
    return loaded


def command_line(command=main, path="reconcile"):
    yield path
    for parameter in command.params:
        for name in (*parameter.opts, *parameter.secondary_opts):
            yield f"{path} {name}"
            yield from (f"{path} {name} {choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.envvar:
                yield f"{path} {name} ${parameter.envvar}"
    for name, below in getattr(command, "commands", {}).items():
        yield from command_line(below, f"{path} {name}")


def quoted_words():
    """Problem codes and variables are in no table of the program's, so its text is searched for them."""
    sources = Path(reconciler.__file__).parent.rglob("*.py")
    return {word for source in sources for word in re.findall(r'"([\w-]+)"', source.read_text("utf-8"))}


def document_fields():
    def below(node, path, definitions):
        name = node.get("$ref", "").rpartition("/")[2]
        if name in definitions:  # Taken out, as some are recursive.
            yield from below(definitions[name], path, {k: v for k, v in definitions.items() if k != name})
        for name, field in node.get("properties", {}).items():
            yield f"{path}.{name}"
            yield from below(field, f"{path}.{name}", definitions)
        yield from (f"{path}={choice}" for choice in node.get("enum", ()))
        choices = (*node.get("anyOf", ()), *node.get("oneOf", ()))
        for inner in (*choices, node.get("items"), node.get("additionalProperties")):
            yield from below(inner, path, definitions) if isinstance(inner, dict) else ()

    for kind in KINDS:
        schema = cli("schema", kind).json
        yield from below(schema, kind, schema["definitions"])


def reports(fleet):
    """The JSON of the commands that need no cluster."""
    at = ("--at", (START + timedelta(minutes=LAST_MINUTE)).isoformat())
    first = git(fleet.origin, "rev-list", "--max-parents=0", "main")
    return {
        "status": fleet.run("status").json,
        "history": fleet.run("history", "shop").json,
        "explain": fleet.run("explain", "split", *at).json,
        "dry-run": fleet.run("--dry-run", "--offline", "--base", first, *at, ok=False).json,
    }


def keys(value, path):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if isinstance(value, dict) and not path.endswith((".fields.before", ".fields.after")):
        return {path}.union(*(keys(item, f"{path}.{name}") for name, item in value.items()))
    return {path}
