"""Loads a tree of files as a Fleet. Every problem is collected, and classed by how much of the fleet it affects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from reconciler.documents.folder import BUILT_IN
from reconciler.documents.manifest_cache import INTENT, forget
from reconciler.documents.networks import misaddressed, network_intent, overlapping
from reconciler.documents.read import SUFFIXES, Documents, Parsed, read, reading
from reconciler.documents.references import cycles, dangling, unmatched
from reconciler.documents.tenants import marked, overlaps, tenant_intent, trespasses
from reconciler.documents.validate import describe, validate
from reconciler.model.confined import Confined
from reconciler.model.fleet import Broken, Fleet
from reconciler.model.problems import Origin, Problem, Refusal, contained, suggestion
from reconciler.model.spec.approval import Approval
from reconciler.model.spec.cluster import Cluster
from reconciler.model.spec.fields import API_VERSION, Document, Metadata
from reconciler.model.spec.flavor import Flavor
from reconciler.model.spec.freeze import Freeze
from reconciler.model.spec.intent import OWN_INTENTS, Intent
from reconciler.model.spec.network import Network
from reconciler.model.spec.placement import Group, PlacementPolicy
from reconciler.model.spec.rollout import RolloutPolicy
from reconciler.model.spec.settings import Settings
from reconciler.model.spec.tenant import TENANT_PREFIX, Tenant, is_within
from reconciler.model.structs import replace
from reconciler.model.tree import Tree, blob_id
from reconciler.model.values import dig

SETTINGS_FILE = "reconciler.yaml"
INTENTS = "intents"
KINDS: dict[str, tuple[type[Document], str]] = {
    "Settings": (Settings, SETTINGS_FILE),
    "Cluster": (Cluster, "clusters"),
    "Network": (Network, "clusters"),
    "Flavor": (Flavor, "policies"),
    "PlacementPolicy": (PlacementPolicy, "policies"),
    "RolloutPolicy": (RolloutPolicy, "policies"),
    "Freeze": (Freeze, "policies"),
    "Approval": (Approval, "policies"),
    "Group": (Group, "policies"),
    "Tenant": (Tenant, "policies"),
    "Intent": (Intent, INTENTS),
}
HOMES = tuple(dict.fromkeys(home for _, home in KINDS.values()))
_KINDS_AT = {home: [kind for kind, (_, folder) in KINDS.items() if folder == home] for home in HOMES}
_DEFAULT_SETTINGS = {"apiVersion": API_VERSION, "kind": "Settings"}


def load_fleet(
    tree: Tree, owners: Mapping[str, str | None] = {}, vetted: Fleet | None = None, like: Fleet | None = None
) -> Fleet:
    """`owners` maps each running intent to its tenant. The Tenants of `vetted` replace the tree's own.

    The files that are the same as in `like` are not read again.
    """
    loader = _Loader(tree, owners, like)
    for home in HOMES:
        if home == INTENTS:
            loader.admit_tenants(vetted)
            loader.add_own_intents()
        loader.load(home)
    return loader.fleet()


def load_settings(tree: Tree) -> Settings | None:
    """The Settings alone, or None if they are invalid."""
    loader = _Loader(tree)
    loader.load(SETTINGS_FILE)
    return None if loader.fatal else loader.settings()


def load_clusters(tree: Tree) -> list[Cluster]:
    """The Clusters that are valid."""
    loader = _Loader(tree)
    loader.load("clusters")
    return list(loader.documents["Cluster"].values())


def load_names(tree: Tree, kind: str) -> list[str]:
    loader = _Loader(tree)
    loader.load(KINDS[kind][1])
    return sorted(name for found, name in loader.origins if found == kind)


def load_documents(tree: Tree) -> dict[tuple[str, str], Document | None]:
    """The documents by kind and name, with no cross-reference checks. None for one that does not load."""
    loader = _Loader(tree)
    for folder in ("clusters", "policies", "intents"):
        loader.load(folder)
    return {(kind, name): loader.documents[kind].get(name) for kind, name in loader.origins}


@cache
def _built_in() -> "_Loader":
    loader = _Loader(BUILT_IN)
    loader.load("policies")
    if loader.fatal:
        raise Refusal(*loader.fatal)
    return loader


class _Loader:
    def __init__(self, tree: Tree, owners: Mapping[str, str | None] = {}, like: Fleet | None = None) -> None:
        self.tree, self._owners, self._like = tree, owners, like
        self.documents: dict[str, dict[str, Any]] = defaultdict(dict)
        self.origins: dict[tuple[str, str], Origin] = {}
        """The origin of every document that has a name, valid or not."""
        self.files: dict[str, Documents] = {}
        self.digests: dict[str, str] = {}
        self.broken: dict[str, Broken] = {}
        self.unreadable: list[Problem] = []
        self.fatal: list[Problem] = []
        self.notices: list[Problem] = []

    def load(self, home: str) -> None:
        unnamed = self.unreadable if home == INTENTS else self.fatal
        trees = dict(sorted(self._files(home, unnamed).items(), key=lambda item: item[0].split("/")))

        @cache
        def content(file: str) -> bytes | Documents | Refusal:
            try:
                with contained(Origin(file)):
                    return self._known(trees[file], file) or trees[file].read(file)
            except Refusal as refusal:
                return refusal

        with reading(((file, data) for file in trees if isinstance(data := content(file), bytes)), spelled=True):
            for file in trees:
                self._load_file(file, content(file), home, unnamed)

    def _known(self, tree: Tree, file: str) -> Documents | None:
        if not (self._like and file in self._like.digests and tree.digest(file) == self._like.digests[file]):
            return None
        self.digests[file] = self._like.digests[file]
        documents: Documents = self._like.files[file]
        return documents

    def _load_file(self, file: str, data: bytes | Documents | Refusal, home: str, unnamed: list[Problem]) -> None:
        try:
            if isinstance(data, Refusal):
                raise data
            with contained(Origin(file)):
                documents = (
                    read(data, file, spelled=True, may_keep=home == INTENTS) if isinstance(data, bytes) else data
                )
        except Refusal as refusal:
            unnamed += (replace(problem, file=problem.file or file) for problem in refusal.problems)
            return
        self.files[file] = documents
        for position in range(len(documents)):
            try:
                self._add(documents, position, home)
            except Refusal as refusal:
                unnamed += refusal.problems
        if isinstance(data, bytes):
            self.digests[file] = blob_id(data)
            if len(documents.models) < len(documents):  # A misspelt field may hold anything.
                forget(data, INTENT)

    def admit_tenants(self, vetted: Fleet | None) -> None:
        for name, tenant in vetted.tenants.items() if vetted else ():
            if vetted and self.documents["Tenant"].get(name) != tenant:
                origin = self.origins.setdefault(("Tenant", name), Origin(vetted.origin(tenant).file))
                message = f"tenant {name} is taken as the base has it, so this change to it is not previewed: review it"
                self.notices.append(origin.problem("unvetted", message).as_warning())
                self.documents["Tenant"][name] = tenant

    def add_own_intents(self) -> None:
        tenants, networks = self.documents["Tenant"], self.documents["Network"]
        self.fatal += overlaps(tenants, self.origins)
        self.fatal += overlapping(networks, self.documents["Cluster"].values(), self.origins)
        made = [
            *((tenant_intent(t), t) for t in tenants.values()),
            *((network_intent(n), n) for n in networks.values()),
        ]
        for intent, document in made:
            self.documents["Intent"][intent.name] = intent
            self.origins["Intent", intent.name] = self.origins[document.kind, document.name]

    def settings(self) -> Settings:
        return next(iter(self.documents["Settings"].values()), None) or Settings.parse(_DEFAULT_SETTINGS)

    def fleet(self) -> Fleet:
        built_in = _built_in()
        origins = {**built_in.origins, **self.origins}
        if not self.fatal:  # Otherwise the name may be in a file that did not load.
            names: dict[str, set[str]] = defaultdict(set)
            for kind, name in origins:
                names[kind].add(name)
            owners = {name: intent.tenant for name, intent in self.documents["Intent"].items()}
            owners |= {name: tenant.name for name, b in self.broken.items() if (tenant := self._tenant_at(b.file))}
            owners |= {TENANT_PREFIX + name: name for name in self.documents["Tenant"]}
            for name, intent in dict(self.documents["Intent"]).items():
                problems = dangling(intent, origins["Intent", name], names)
                problems += misaddressed(intent, self.documents["Network"], origins["Intent", name])
                if intent.tenant:
                    tenant = self.documents["Tenant"][intent.tenant]
                    problems += trespasses(intent, tenant, owners, self.documents["Group"], origins["Intent", name])
                if problems:
                    self._hold(name, problems, intent.namespace)
            for ring in list(cycles(dict(sorted(self.documents["Intent"].items())))):
                message = f"{' → '.join(ring)} is a cycle, so none of them could start; remove one dependency"
                for name in ring[1:]:
                    problem = origins["Intent", name].at("spec", "dependsOn").problem("dependency-cycle", message)
                    self._hold(name, [problem], self.documents["Intent"][name].namespace)
            for policy in (*self.documents["PlacementPolicy"].values(), *self.documents["RolloutPolicy"].values()):
                self.fatal += dangling(policy, origins[policy.kind, policy.name], names)
            for name, freeze in self.documents["Freeze"].items():
                self.notices += unmatched(freeze, origins["Freeze", name], names["Intent"], self.documents["Cluster"])
        if not (self.origins or self.fatal or self.unreadable):
            message = 'there is no fleet here. Go to its root, point --repo and --path at it, or run "reconcile init".'
            self.fatal.append(Problem("no-fleet", message))

        def named(kind: str) -> dict[str, Any]:
            return dict(sorted({**built_in.documents[kind], **self.documents[kind]}.items()))

        return Fleet(
            tree=self.tree,
            files=self.files,
            digests=self.digests,
            settings=self.settings(),
            clusters=named("Cluster"),
            flavors=named("Flavor"),
            policies=named("PlacementPolicy"),
            rollout_policies=named("RolloutPolicy"),
            freezes=named("Freeze"),
            approvals=named("Approval"),
            groups=named("Group"),
            networks=named("Network"),
            tenants=named("Tenant"),
            intents=named("Intent"),
            origins=origins,
            broken=self.broken,
            unreadable=tuple(self.unreadable),
            fatal=tuple(self.fatal),
            notices=tuple(self.notices),
        )

    def _files(self, home: str, problems: list[Problem]) -> dict[str, Tree]:
        """Each file, with the tree to read it from. A tenant's folder is listed separately, to contain its errors."""
        tenants, files = self.documents["Tenant"].values(), dict[str, Tree]()
        trees = {p: Confined(self.tree, t, tenants) for t in tenants for p in t.spec.paths if is_within(p, home)}
        for folder, tree in {home: self.tree, **trees}.items():
            try:
                if folder == home:
                    self._require_in_place(home)
                files |= dict.fromkeys(tree.files(folder, SUFFIXES, but=trees.keys() - {folder}), tree)
            except Refusal as refusal:
                problems += refusal.problems
        return files

    def _require_in_place(self, home: str) -> None:
        for name in self.tree.names("."):
            # Ignoring `Intents/` would read as the removal of every intent.
            if name != home and name.lower() in (home, home.removesuffix("s"), home.replace(".yaml", ".yml")):
                if not self.tree.exists(home):
                    raise Origin(name).refusal("misplaced", f'this is not read; rename it to "{home}"')
                self.notices.append(Origin(name).problem("misplaced", f'only "{home}" is read').as_warning())
        if home != SETTINGS_FILE and self.tree.exists(home) and not self.tree.is_folder(home):
            raise Origin(home).refusal("misplaced", "this must be a folder; move the file into one")

    def _add(self, documents: Documents, position: int, home: str) -> None:
        value, origin = documents[position].value, documents[position].origin
        kind = _kind(documents[position], home)
        name = dig(value, "metadata", "name")
        if kind == "Intent" and isinstance(name, str) and not self._may_have(name, origin):
            return
        try:
            with contained(origin):
                document = documents.models.get(position) or validate(KINDS[kind][0], value, origin)
            documents.models[position] = document
            if isinstance(document, Intent):
                document = marked(document, self._tenant_at(origin.file), origin)
        except Refusal as refusal:
            if kind != "Intent" or not _is_name(name):
                raise
            self.origins.setdefault((kind, name), origin)
            namespace = dig(value, "spec", "namespace")
            self._hold(name, refusal.problems, namespace if isinstance(namespace, str) else name)
            return
        first = self.origins.setdefault((kind, document.name), origin)
        if kind == "Settings" and self.documents[kind]:
            raise origin.refusal("duplicate-name", "a fleet has one Settings document; remove this one")
        if first is origin:
            self.documents[kind][document.name] = document
            return
        message = f'{kind} "{document.name}" is also defined at {first}; rename or remove one'
        duplicate = origin.at("metadata", "name").refusal("duplicate-name", message)
        if not isinstance(document, Intent):
            raise duplicate
        self._hold(document.name, duplicate.problems, document.namespace)

    def _tenant_at(self, file: str) -> Tenant | None:
        return next((tenant for tenant in self.documents["Tenant"].values() if tenant.owns(file)), None)

    def _may_have(self, name: str, origin: Origin) -> bool:
        """Whether an intent may take this name. Between tenants the running one wins, so neither blocks the other."""

        def owner(at: Origin) -> str | None:
            return tenant.name if (tenant := self._tenant_at(at.file)) else None

        def refuse(at: Origin, cause: str) -> None:
            self.notices.append(at.at("metadata", "name").problem("tenant-bounds", f"{cause}; choose another name"))

        first = self.origins.get(("Intent", name))
        if name.startswith(OWN_INTENTS):
            refuse(origin, f"names that start with {' or '.join(OWN_INTENTS)} are kept for the fleet's own intents")
            return False
        if first is None or name not in self._owners or owner(first) == owner(origin):
            return True
        is_incumbent = owner(origin) == self._owners[name]
        refuse(first if is_incumbent else origin, f"{name} is taken by {(origin if is_incumbent else first).file}")
        if is_incumbent:
            del self.origins["Intent", name]
            self.documents["Intent"].pop(name, None)
            self.broken.pop(name, None)
        return is_incumbent

    def _hold(self, name: str, problems: Iterable[Problem], namespace: str) -> None:
        self.documents["Intent"].pop(name, None)
        earlier = self.broken[name].problems if name in self.broken else ()
        found = tuple(problem.about(intent=name) for problem in problems)
        self.broken[name] = Broken(self.origins["Intent", name].file, earlier + found, namespace)


def _kind(parsed: Parsed, home: str) -> str:
    value, origin = parsed.value, parsed.origin
    if not isinstance(value, dict):
        message = f"a document is a map with apiVersion, kind, metadata and spec, and this is {describe(value)}"
        raise origin.refusal("invalid-value", message)
    kind, here = value.get("kind"), _KINDS_AT[home]
    if not isinstance(kind, str):
        raise origin.refusal("missing-field", f'the document has no kind; add "kind: {here[0]}"')
    if kind not in KINDS:
        foreign = not str(value.get("apiVersion")).startswith("reconciler")
        way_out = f"Keep Kubernetes manifests outside {home}, and name them in an intent's source.path."
        message = f'unknown kind "{kind:.80}". {way_out if foreign else suggestion(kind, here)}'
        raise origin.at("kind").refusal("unknown-kind", message)
    if kind not in here:
        raise origin.at("kind").refusal("misplaced", f"{kind} documents belong in {KINDS[kind][1]}; move it there")
    return kind


def _is_name(name: Any) -> bool:
    try:
        Metadata.parse({"name": name})
    except ValueError:
        return False
    return True
