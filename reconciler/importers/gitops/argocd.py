"""An Argo CD Application. Each of its sources becomes an app."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from reconciler.documents.read import Parsed, read
from reconciler.git.access import without_password
from reconciler.importers.gitops import manifests
from reconciler.importers.gitops.apps import App
from reconciler.importers.gitops.charts import ChartInstall, exact
from reconciler.importers.gitops.context import Context, Found
from reconciler.importers.gitops.manifests import Manifests
from reconciler.importers.gitops.repositories import Source
from reconciler.importers.helm_set import typed, with_set
from reconciler.importers.node import Node
from reconciler.importers.output import Draft, given, name_of
from reconciler.model.problems import Refusal
from reconciler.model.structs import replace
from reconciler.model.values import Json, dig, merge, unexpandable
from reconciler.render.sources.source import kustomization_in

LOCAL_SERVER = "https://kubernetes.default.svc"
SECRET_TYPE = "argocd.argoproj.io/secret-type"
KINDS = ("Application", "ApplicationSet", "AppProject")
SIGNS = (b"kind: Application", SECRET_TYPE.encode())
"""Text that suggests that a chart renders Argo CD objects."""
FINALIZER = "resources-finalizer.argocd.argoproj.io"

# We do these in any case, or they change nothing that runs.
_USUAL_OPTIONS = re.compile(
    "(CreateNamespace|ServerSideApply|ApplyOutOfSyncOnly|PruneLast|PrunePropagationPolicy|Validate|FailOnSharedResource"
    "|RespectIgnoreDifferences|SkipDryRunOnMissingResource|ClientSideApplyMigration)=.*|Replace=false|(Prune|Delete)=true"
)
_SKIP = "argocd.argoproj.io/skip-reconcile"
_COMPANIONS = ("argocd-image-updater.argoproj.io/", "notifications.argoproj.io/")
_IMAGE = re.compile(r"(?:(?P<name>[^=]+)=)?(?P<newName>.*?)(?::(?P<newTag>[^:/@]+))?(?:@(?P<digest>.+))?")


def is_own(body: Json) -> bool:
    is_kind = str(dig(body, "apiVersion")).startswith("argoproj.io/") and body.get("kind") in KINDS
    return is_kind or (dig(body, "kind") == "Secret" and bool(dig(body, "metadata", "labels", SECRET_TYPE)))


def convert(found: Found, context: Context, name: str | None = None) -> tuple[list[App], list[Found]]:
    """The Application's apps, and the Argo CD objects that its sources contain."""
    node, apps, children = found.node, list[App](), list[Found]()
    shared, spec = found.draft(), node["spec"]
    namespace, cluster = spec["destination"]["namespace"].text("") or "default", cluster_of(found, context)
    policy, entries = _policy(node, shared, context), list(spec["sources"]) or [spec["source"]]
    if spec["sources"].raw:
        spec.skip("source")
    own = [entry for entry in entries if entry["path"].raw or entry["chart"].raw or not entry["ref"].raw]
    made: set[tuple[object, ...]] = set()
    for number, entry in enumerate(own, 1):
        draft = replace(shared, name=name_of((name or shared.name) + f"-{number}" * (number > 1)), spec={})
        source = _source(found, entry, entries, namespace, draft, context)
        if isinstance(source, ChartInstall) and source.mentions(*SIGNS):
            documents = source.documents(entry.origin, context.repositories)
            if source.source and any(is_own(each.value) for each in documents):
                source = Manifests(source.source, source.chart, {}, documents, is_as_written=False)
        brought = manifests.less(source, is_own) if isinstance(source, Manifests) else []
        children += (Found(Node(each.value, each.origin), found.file, found.cluster) for each in brought)
        names = {_name(body, namespace) for body in source.objects} if isinstance(source, Manifests) else set()
        for kind, _, twice in sorted(names & made):
            context.out.lose(entry.origin, f"an earlier source has the {kind} {twice} too; remove that one", draft)
        made |= names
        if isinstance(source, ChartInstall):
            draft.spec = source.spec(draft.name, context.out)
        elif source.objects:
            draft.spec = {"namespace": namespace, "source": source.spec(draft.name, context.out)}
        elif not brought:
            raise entry.origin.refusal("empty-render", "its source has no manifests")
        if draft.spec:
            draft.spec |= policy | given(ignoreDifferences=list(_ignored(spec["ignoreDifferences"], source, context)))
        apps.append(App((cluster, "Application", found.key[2], f"{found.key[3]}/{number}"), draft))
    spec.skip("project", "revisionHistoryLimit", "info")
    node.skip("operation")
    context.out.lose_unread(node, shared)
    return apps, children


def _name(body: Json, namespace: str) -> tuple[object, ...]:
    return (
        str(body.get("kind")),
        str(dig(body, "metadata", "namespace") or namespace),
        str(dig(body, "metadata", "name")),
    )


def cluster_of(found: Found, context: Context) -> str:
    where = found.node["spec"]["destination"]
    name, server = where["name"].text(""), where["server"].text("").rstrip("/")
    if not (name or server):
        raise where.origin.refusal("missing-field", "it names no destination")
    name = name or next((each for each, url in context.servers.items() if url == server), "")
    if name == "in-cluster" or (not name and server.startswith(LOCAL_SERVER)):
        name = found.cluster
    if not name:
        server = without_password(server)
        name = name_of(urlsplit(server).netloc.rpartition("@")[2] or server)
        text = f"No cluster Secret among the files names {server}, so it is the Cluster {name}."
        context.out.note(where.origin, text)
    return name


def _policy(node: Node, draft: Draft, context: Context) -> Json:
    policy, out = node["spec"]["syncPolicy"], context.out
    automated, options = policy["automated"].take(), {each.text(): each for each in policy["syncOptions"]}
    policy.skip("retry")
    is_automated = isinstance(automated, dict) and automated.get("enabled") is not False
    if not (is_automated and dig(automated, "prune")):
        how = "synced" if not is_automated else "pruned"
        out.note(policy.origin, f"Argo CD {how} {draft.name} only when told to. Now each merge does.", draft)
    for text, each in options.items():
        if not (_USUAL_OPTIONS.fullmatch(text) or text == "Delete=false"):
            out.lose(each.origin, f"{text} counts only as an annotation on each object; add it there", draft)
    cascades = any(str(each.raw).startswith(FINALIZER) for each in node["metadata"]["finalizers"])
    marks = dict(node["metadata"]["annotations"].items())
    for key in (key for key in marks if key.startswith(_COMPANIONS)):
        out.lose(marks[key].origin, f"the annotation {key:.100} has no equivalent", draft)
    return given(
        deletionPolicy=None if cascades and "Delete=false" not in options else "orphan",
        suspend=(_SKIP in marks and marks[_SKIP].text("").lower() == "true") or None,
    )


def _source(
    found: Found, entry: Node, entries: list[Node], namespace: str, draft: Draft, context: Context
) -> ChartInstall | Manifests:
    entry.skip("ref", "name")
    if entry["plugin"].raw is not None:
        raise entry["plugin"].origin.refusal("refused-source", "a plugin is not run; commit what it makes")
    url, name = entry["repoURL"].text(), entry["helm"]["releaseName"].text("") or found.key[3]
    if entry["chart"].raw or url.startswith("oci://"):
        repo, chart = (url, entry["chart"].text()) if entry["chart"].raw else url.rpartition("/")[::2]
        entry.skip("path")
        release = ChartInstall(name, namespace, chart, repo=repo if "://" in repo else f"oci://{repo}")
        running = dig(found.node.raw, "status", "sync", "revision")
        release.version = exact(release, entry["targetRevision"], running, draft, context.repositories, context.out)
        return _with_values(release, found, entry["helm"], entries, context)
    source = _repository(entry, found, context)
    folder = manifests.folder_in(source, entry["path"].text("."), entry["path"].origin)
    for path in (f"{folder}/.argocd-source{whose}.yaml" for whose in ("", f"-{found.key[3]}")):
        for written in read(source.tree.read(path), source.shown(path)) if source.tree.exists(path) else ():
            entry = replace(entry, raw=merge(entry.raw, Node(written.value, written.origin).map()))
    if entry["directory"].raw is None and entry["kustomize"].raw is None and source.tree.exists(f"{folder}/Chart.yaml"):
        return _with_values(ChartInstall(name, namespace, folder, source), found, entry["helm"], entries, context)
    if entry["directory"].raw is None and kustomization_in(source.tree, folder):
        return manifests.built(source, folder, _edits(entry["kustomize"]), entry.origin, context.repositories)
    paths = list(_directory(source, folder, entry["directory"]))
    if any(path.endswith(".jsonnet") for path in paths):
        raise entry.origin.refusal("refused-source", "Jsonnet is not run; commit what it makes")
    return manifests.plain(source, folder, paths)


def _repository(entry: Node, found: Found, context: Context) -> Source:
    url, ref = entry["repoURL"], entry["targetRevision"].text("")
    return context.repositories.open(url.text(), ref, found.file, url.origin)


def _directory(source: Source, folder: str, options: Node) -> Iterator[str]:
    def matches(path: str, pattern: str) -> bool:
        choice = re.fullmatch(r"(.*)\{([^{}]*)\}(.*)", pattern)
        patterns = [choice[1] + each + choice[3] for each in choice[2].split(",")] if choice else [pattern]
        return any(fnmatchcase(path, each) for each in patterns)

    include, exclude, recurses = options["include"].text(""), options["exclude"].text(""), options["recurse"].take()
    for path in manifests.listed(source.tree, folder, (".yaml", ".yml", ".json", ".jsonnet")):
        inside = posixpath.relpath(path, folder)
        if (recurses or "/" not in inside) and not matches(inside, exclude) and matches(inside, include or "*"):
            yield path


def _edits(options: Node) -> Json:
    """What `kustomize edit` would write."""
    options.skip("version", "forceCommonLabels", "forceCommonAnnotations")
    labels, images = options["commonLabels"].map(), []
    for parts in filter(None, (_IMAGE.fullmatch(each.text()) for each in options["images"])):
        image = given(**parts.groupdict())
        images.append(image if "name" in image else {"name": image.pop("newName", ""), **image})
    apart = labels and options["labelWithoutSelector"].take()
    options.skip("labelWithoutSelector")
    in_templates = bool(options["labelIncludeTemplates"].take())
    return given(
        **{key: options[key].text("") for key in ("namePrefix", "nameSuffix", "namespace")},
        **{key: [each.take() for each in options[key]] for key in ("patches", "components")},
        images=images,
        replicas=[{"name": each["name"].text(), "count": each["count"].count()} for each in options["replicas"]],
        commonLabels=None if apart else labels,
        labels=[{"pairs": labels, "includeTemplates": in_templates}] if apart else None,
        commonAnnotations=options["commonAnnotations"].map(),
    )


def _with_values(
    release: ChartInstall, found: Found, helm: Node, entries: list[Node], context: Context
) -> ChartInstall:
    helm.skip("version", "passCredentials", "skipTests")
    may_lack = helm["ignoreMissingValueFiles"].take()

    def expanded(text: str) -> str:
        known = {"NAME": found.key[3], "NAMESPACE": release.namespace}
        if unknown := [name for name in re.findall(r"\$\{?(ARGOCD_\w+)", text) if name[11:] not in known]:
            raise helm.origin.refusal("refused-source", f"${unknown[0]} has no equivalent; write its value")
        return re.sub(r"\$\{ARGOCD_APP_(\w+)\}|\$ARGOCD_APP_(\w+)", lambda m: known[m[1] or m[2]], text)

    def file(node: Node) -> tuple[Source | None, str, bytes | None]:
        path = expanded(node.text())
        if "://" in path:
            raise node.origin.refusal("refused-source", "a values file at a URL may change; commit it")
        if not path.startswith("$"):
            return release.own_file(path, node.origin, context.repositories)
        ref, _, path = path[1:].partition("/")
        if (entry := next((each for each in entries if each["ref"].raw == ref), None)) is None:
            raise node.origin.refusal("unknown-reference", f'no source has the ref "{ref}"')
        entry.skip("ref", "name")
        source = _repository(entry, found, context)
        return source, path, source.tree.read(path) if source.tree.exists(path) else None

    for node in helm["valueFiles"]:
        source, path, data = file(node)
        if data is not None:
            release.values_files.append((source, path, data))
        elif not may_lack:
            raise node.origin.refusal("missing-file", f'there is no values file "{path}"')
    text = helm["values"].text("")
    written: object = helm["valuesObject"].take() or next((each.value for each in read(text, helm.origin.file)), {})
    if not isinstance(written, dict):
        raise helm.origin.refusal("invalid-value", "its values are not a map")
    settings = [
        (each["name"], typed(expanded(each["value"].text("")), is_text=bool(each["forceString"].take())))
        for each in helm["parameters"]
    ]
    settings += [(each["name"], (file(each["path"])[2] or b"").decode()) for each in helm["fileParameters"]]
    for key, value in settings:
        try:
            written = with_set(written, key.text(), value, release.from_files)
        except ValueError as error:
            raise key.origin.refusal("invalid-value", str(error)) from None
    release.values = written
    return release


def _ignored(rules: Node, source: ChartInstall | Manifests, context: Context) -> Iterator[Json]:
    """Convert `ignoreDifferences`. A rule that matches nothing is dropped, as an intent would refuse it."""
    objects: list[Parsed] | None = source.documents if isinstance(source, Manifests) else None
    with suppress(Refusal):
        if rules.raw and isinstance(source, ChartInstall):
            objects = source.documents(rules.origin, context.repositories)
    for rule in rules:
        rule.skip("group")
        match = given(**{key: rule[key].text("") for key in ("kind", "name", "namespace")})
        found = (
            each.value for each in objects or () if match.get("name") in (None, dig(each.value, "metadata", "name"))
        )
        kinds = {str(body.get("kind")) for body in found} if objects is not None else {match.get("kind", "")}
        for kind in sorted(kind for kind in kinds if match.get("kind") in (kind, "*") and rule["jsonPointers"].raw):
            yield unexpandable(match | {"kind": kind, "paths": [each.text() for each in rule["jsonPointers"]]})
        rule.skip("jsonPointers")
