"""The fleet that an import makes, with what it could not carry over."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from reconciler.documents.load import KINDS
from reconciler.documents.round_trip import dumped
from reconciler.documents.validate import validate
from reconciler.importers.node import Node
from reconciler.model.problems import Origin, Problem, Refusal, dotted
from reconciler.model.spec.fields import API_VERSION
from reconciler.model.spec.requires import comparable
from reconciler.model.structs import replace
from reconciler.model.values import Json

_LOST = "Not imported: "
_FOLDERS = {"Network": "clusters/networks", "Group": "policies/groups"}


def name_of(text: str, longest: int = 63) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:longest].strip("-") or "unnamed"


def numbered(stem: str, suffix: str) -> Iterator[str]:
    return (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))


def given(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", {}, [])}


def among(clusters: Sequence[str]) -> Json:
    """A selector that matches these clusters by their `cluster` label."""
    names = list(dict.fromkeys(clusters))
    several = {"matchExpressions": [{"key": "cluster", "operator": "In", "values": names}]}
    return several if names[1:] else {"matchLabels": {"cluster": names[0]}}


def nested(path: Sequence[str], value: Any) -> Any:
    return reduce(lambda inner, key: {key: inner}, reversed(path), value)


def require(placement: Json, key: str, test: object) -> None:
    """Adds a test to `requires`. Raises ValueError if it cannot be merged with the key's existing test."""
    requires = placement.setdefault("requires", {})
    if requires.setdefault(key, test) == test:
        return
    both = dict(_spelt_out(requires[key]))
    for part, value in _spelt_out(test).items():
        earlier = both.setdefault(part, value)
        if part in ("all", "not"):
            both[part] = list(dict.fromkeys((*earlier, *value)))
        elif part in ("min", "max") and (pair := comparable(earlier, value)):
            both[part] = earlier if (pair[0] > pair[1]) == (part == "min") else value
        elif part == "any" and (common := [each for each in earlier if each in value]):
            both[part] = common
        elif earlier != value:
            raise ValueError(f"{key} has conflicting requirements")
    requires[key] = both


def _spelt_out(test: object) -> Json:
    if not isinstance(test, dict):
        return {"all": [test]}
    return test | {"not": [test["not"]]} if isinstance(test.get("not"), str) else test


class Draft(Struct):
    kind: str
    name: str
    origin: Origin
    spec: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    folder: str = ""
    """A subfolder of the kind's own folder."""

    @property
    def body(self) -> Json:
        metadata = {"name": self.name, **given(**self.metadata)}
        return {"apiVersion": API_VERSION, "kind": self.kind, "metadata": metadata} | given(spec=self.spec)


class Options(Struct, frozen=True):
    allow_loss: bool = False
    network_policies: bool = False
    """Whether firewall rules are to become NetworkPolicies."""
    values: Path | None = None
    """The values file for emcoctl templates."""
    in_cluster: str | None = None
    """The cluster that Argo CD or Flux runs on."""
    checkouts: Mapping[str, Path] = field(default_factory=dict)
    """By a repository's URL, a folder that has its files."""
    offline: bool = False


class Output(Struct):
    options: Options = field(default_factory=Options)
    known: Mapping[tuple[str, str], Json] = field(default_factory=dict)
    """The documents that the folder has already, by kind and name: their metadata and spec, in one map."""
    drafts: dict[tuple[str, str], Draft] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    losses: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    _whole: set[str] = field(default_factory=set)
    _loose: list[str] = field(default_factory=list)

    def add(self, kind: str, name: str, origin: Origin) -> Draft:
        """A name that is taken gets a number."""
        others = (f"{name[:50]}-{number}" for number in range(2, len(self.drafts) + 3))
        name = next(free for free in (name, *others) if (kind, free) not in self.drafts)
        return self.drafts.setdefault((kind, name), Draft(kind, name, origin))

    def cluster(self, written: str, origin: Origin) -> Draft:
        """A cluster that is only named is reached through the kubeconfig context of that name."""
        name = name_of(written)
        if ("Cluster", name) not in self.drafts:
            self.add("Cluster", name, origin).spec |= {"connection": {"context": written}} if name != written else {}
        return self.drafts["Cluster", name]

    @property
    def cluster_labels(self) -> dict[str, Json]:
        """Of the fleet's own Clusters, and of those that are imported."""
        known = {name: found.get("labels", {}) for (kind, name), found in self.known.items() if kind == "Cluster"}
        drafts = {d.name: d.metadata.get("labels", {}) for d in self.drafts.values() if d.kind == "Cluster"}
        return known | {name: known.get(name, {}) | labels for name, labels in drafts.items()}

    def keep(self, stem: str, suffix: str, data: bytes) -> None:
        """Add a file. Its name gets a number if a different file already has it."""
        self.files[next(path for path in numbered(stem, suffix) if self.files.get(path, data) == data)] = data

    def place(self, stem: str, files: Mapping[str, bytes], *, is_alone: bool = False) -> str:
        """Add files and return their folder, numbered on a conflict. With `is_alone`, it may hold nothing else."""
        for root in numbered(stem, ""):
            there = {path[len(root) + 1 :]: data for path, data in self.files.items() if path.startswith(f"{root}/")}
            is_shut = is_alone or root in self._whole
            if there in ({}, files) if is_shut else all(there.get(path, data) == data for path, data in files.items()):
                break
        self._whole |= {root} if is_alone else set()
        self.files |= {f"{root}/{path}": data for path, data in files.items()}
        return root

    def trial(self) -> "Output":
        """A copy to try something in."""
        return Output(self.options, self.known, dict(self.drafts), dict(self.files), _whole=set(self._whole))

    def take_files(self, trial: "Output") -> None:
        self.files, self._whole = trial.files, trial._whole

    def manifests(self, intent: Draft, objects: list[Json]) -> None:
        self.files[path := f"apps/{intent.name}.yaml"] = dumped(*objects).encode()
        intent.spec["source"] = {"path": path}

    def lose(self, origin: Origin, reason: str, draft: Draft | None = None) -> None:
        problem = origin.problem("not-imported", reason)
        self.losses += [problem] * (problem not in self.losses)
        # A local path means nothing in the repository, so keep only the file's name.
        brief = replace(problem, file=origin.file.rpartition("/")[2])
        (draft.comments if draft else self._loose).append(f"{_LOST}{brief}")

    def keep_losses(self, draft: Draft) -> None:
        """Move the losses of a draft that will not be written to the losses file."""
        self._loose += (comment for comment in draft.comments if comment.startswith(_LOST))

    def lose_unread(self, node: Node, draft: Draft | None = None) -> None:
        for rest in node.unread():
            self.lose(rest.origin, f"{dotted(rest.path)} has no equivalent", draft)

    def note(self, origin: Origin, text: str, draft: Draft | None = None) -> None:
        """Warn about something that was imported in a different form."""
        self.notes.append(origin.problem("imported", text).as_warning())
        if draft:
            draft.comments.append(text)

    def note_credentials(self, cluster: Draft, origin: Origin, how: str = "") -> None:
        text = f"Credentials stay out of git: reach {cluster.name}{how} by a kubeconfig context of that name."
        self.note(origin, text, cluster)

    def keep_known_clusters(self) -> None:
        """Never overwrite an existing Cluster. Report what the import would add, for its owner to add by hand."""
        for kind, name in self.known:
            if kind == "Cluster" and (draft := self.drafts.pop((kind, name), None)):
                self.keep_losses(draft)
                facts = {key: value for key, value in draft.spec.items() if key != "connection"}
                facts |= given(**draft.metadata)
                if lacking := {k: v for k, v in facts.items() if not _holds(self.known[kind, name].get(k), v)}:
                    self.lose(draft.origin, f"the fleet's own Cluster {name} is kept; add to it {json.dumps(lacking)}")

    def finished(self, losses_file: str) -> dict[str, bytes]:
        """The files to write, by path. Refuses documents that would not load."""
        files, problems = dict(self.files), list[Problem]()
        for (kind, name), draft in sorted(self.drafts.items()):
            if (kind, name) in self.known:
                message = f"the fleet has the {kind} {name} already, and it is never overwritten; rename or remove it"
                problems.append(draft.origin.problem("file-exists", message))
            try:
                validate(KINDS[kind][0], draft.body, Origin(draft.origin.file))
            except Refusal as refusal:
                problems += (draft.origin.problem(p.code, f"as {kind} {name}, {p.message}") for p in refusal.problems)
            folder = _FOLDERS.get(kind, KINDS[kind][1])
            files[posixpath.join(folder, draft.folder, f"{name}.yaml")] = (
                _commented(draft.comments) + dumped(draft.body)
            ).encode()
        if problems:
            raise Refusal(*problems)
        return files | ({losses_file: _commented(self._loose).encode()} if files and self._loose else {})


def _holds(whole: object, part: object) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_holds(whole.get(key), value) for key, value in part.items())
    return whole == part


def _commented(lines: list[str]) -> str:
    return "".join(f"# {''.join(c if c.isprintable() else ' ' for c in line)}\n" for line in dict.fromkeys(lines))
