"""KubeFed. The objects of a namespace that share a placement become one intent."""

import copy
from collections import defaultdict
from collections.abc import Sequence

import jsonpatch
from msgspec import Struct, field

from reconciler.importers.kinds import VERSIONS, current, modernised
from reconciler.importers.node import Node, tidy
from reconciler.importers.output import Draft, Output, given, name_of, require
from reconciler.model.k8s.objects import GroupKind
from reconciler.model.values import Json, dig, merge, unexpandable
from reconciler.render.scopes import CLUSTER_SCOPED

_GROUPS = (".kubefed.io", ".kubefed.k8s.io", ".federation.k8s.io")
_UNCONVERTED = ("CustomResourceDefinition", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_ENVELOPE = ("apiVersion", "kind", "metadata", "status")
_Types = dict[tuple[str, str], tuple[str, str]]


def knows(value: Json) -> bool:
    group = str(value.get("apiVersion")).partition("/")[0]
    return group.endswith(_GROUPS) or (value.get("apiVersion"), value.get("kind")) == ("v1", "Namespace")


class _Where(Struct, frozen=True):
    """The clusters that are in the list, if there is one, and pass every expression."""

    names: tuple[str, ...] | None = None
    expressions: tuple[tuple[str, str, tuple[str, ...]], ...] = ()

    def within(self, other: "_Where") -> "_Where":
        lists = [names for names in (self.names, other.names) if names is not None]
        names = tuple(name for name in lists[0] if name in lists[-1]) if lists else None
        return _Where(names, tuple(dict.fromkeys(self.expressions + other.expressions)))

    @property
    def placement(self) -> Json:
        if self.names is None:
            equal = {key: values[0] for key, op, values in self.expressions if op == "In" and len(values) == 1}
            others = (each for each in self.expressions if each[1:] != ("In", (equal.get(each[0]),)))
            rest = [given(key=key, operator=op, values=list(values)) for key, op, values in others]
            return {"selector": given(matchLabels=equal, matchExpressions=rest)}
        # Side by side, `clusters` and `selector` would be their union.
        placement: Json = {"clusters": list(self.names)}
        for key, operator, values in self.expressions:
            tests = {"In": {"any": list(values)}, "NotIn": {"not": list(values)}}
            try:
                require(placement, key, tests.get(operator, {"exists": operator == "Exists"}))
            except ValueError:  # No cluster passes both.
                return {"clusters": []}
        return placement if self.names else {"clusters": []}


class _Object(Struct):
    node: Node
    body: Json
    where: _Where
    divided: Json = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.body['kind']}/{self.body['metadata']['name']}"


def convert(nodes: Sequence[Node], out: Output) -> None:
    by_kind: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        by_kind[node["kind"].text()].append(node)
        node.skip_bookkeeping()
    for node in (*by_kind.pop("KubeFedCluster", ()), *by_kind.pop("FederatedCluster", ())):
        _cluster(node, out)
    joined = {name for kind, name in out.drafts if kind == "Cluster"}
    types = dict(map(_type, by_kind.pop("FederatedTypeConfig", ())))
    plain = {node.name(): node for node in by_kind.pop("Namespace", ())}
    preferences = by_kind.pop("ReplicaSchedulingPreference", [])
    objects: dict[tuple[str, str], _Object] = {}
    for found in filter(None, (_object(node, types, plain, out) for kind in by_kind.values() for node in kind)):
        if objects.setdefault((_namespace(found), found.title), found) is not found:
            out.lose(found.node.origin, f"{found.title} is given twice, and only the first is taken")
    for name, node in plain.items():
        if (name, f"Namespace/{name}") not in objects:
            out.lose(node.origin, f"Namespace {name} has no FederatedNamespace, so nothing says where it is")
    for node in preferences:
        _divide(node, objects, out)
    groups: dict[tuple[str, _Where, str], list[_Object]] = defaultdict(list)
    for (namespace, _), found in objects.items():
        outer = objects.get((namespace, f"Namespace/{namespace}"))
        where = found.where.within(outer.where) if outer else found.where
        groups[namespace, where, found.title * bool(found.divided)].append(found)
    for (namespace, where, _), members in sorted(groups.items(), key=lambda item: -len(item[1])):
        _intent(namespace, where, members, out)
    for (kind, name), draft in out.drafts.items() if joined else ():
        if kind == "Cluster" and name not in joined and (kind, name) not in out.known:
            message = f"{name} has no KubeFedCluster. If it has left the federation, remove it and what names it."
            out.note(draft.origin, message, draft)


def _cluster(node: Node, out: Output) -> None:
    draft, spec = out.cluster(node.name(), node.origin), node["spec"]
    draft.metadata = _marks(node)
    node["metadata"].skip("namespace")
    spec.skip("caBundle", "secretRef", "clusterRef")
    reached = f" at {endpoint}" if (endpoint := spec["apiEndpoint"].text("")) else ""
    reached += " through its proxy" if spec["proxyURL"].text("") else ""
    reached += " with its TLS checks off" if spec["disabledTLSValidations"].take() else ""
    out.note_credentials(draft, node.origin, reached)
    out.lose_unread(node, draft)


def _marks(node: Node) -> Json:
    return tidy({key: node["metadata"][key].map() for key in ("labels", "annotations")})


def _type(node: Node) -> tuple[tuple[str, str], tuple[str, str]]:
    """Maps a federated type's group and kind to the API version and kind of the type that it wraps."""
    target, wrapper = node["spec"].first("targetType", "target"), node["spec"]["federatedType"]
    kind, group = target["kind"].text(), target["group"].text("")
    version = "/".join(filter(None, (group, target["version"].text())))
    return (wrapper["group"].text(""), wrapper["kind"].text(f"Federated{kind}")), (version, kind)


def _namespace(found: _Object) -> str:
    metadata = found.body["metadata"]
    return str(metadata["name"] if found.body["kind"] == "Namespace" else metadata.get("namespace", ""))


def _object(node: Node, types: _Types, plain: dict[str, Node], out: Output) -> _Object | None:
    kind, name, template = node["kind"].text(), node.name(), node["spec"]["template"]
    if not kind.startswith("Federated") or not node.raw["apiVersion"].startswith("types."):
        out.lose(node.origin, f"{kind} configures KubeFed itself, and has no equivalent")
        return None
    group = node.raw["apiVersion"].partition("/")[0]
    configured, kind = types.get((group, kind)) or types.get(("", kind)) or ("", kind.removeprefix("Federated"))
    written, kind = template["apiVersion"].text(configured), template["kind"].text(kind)
    if not (version := current(kind, written, template["spec"].raw)):
        reason = f"Kubernetes has no {kind} now. If it is a custom kind, import its FederatedTypeConfig too."
        out.lose(node.origin, reason)
        return None
    namespace = node["metadata"]["namespace"].text("default")
    is_scoped = GroupKind(version.rpartition("/")[0], kind) not in CLUSTER_SCOPED
    identity = {"name": name} | ({"namespace": namespace} if is_scoped else {})
    metadata = tidy(template["metadata"].map())
    if kind == "Namespace" and name in plain:
        metadata = merge(_marks(plain[name]), metadata)
    rest = {key: value for key, value in template.map().items() if key not in _ENVELOPE}
    old = {"apiVersion": version, "kind": kind, "metadata": identity | metadata | identity, **rest}
    is_removed = written not in ("", version, "autoscaling/v1")
    if (body := modernised(old)) != old or is_removed:
        out.note(node.origin, f"{kind} {name} is now {body['apiVersion']}, as Kubernetes has removed its old version.")
    if kind in _UNCONVERTED and is_removed:
        out.lose(node.origin, f"{kind} {name} was {written}, whose fields differ; rewrite it as {version}")
    if kind == "Secret":
        out.note(node.origin, f"Secret {name} is in the clear. Encrypt it with SOPS before you commit it.")
        if node["spec"]["overrides"].raw:
            message = f"The overrides of Secret {name} are in the clear in its intent. Move them to encrypted files."
            out.note(node["spec"]["overrides"].origin, message)
    return _Object(node, body, _where(node["spec"]["placement"], out))


def _where(placement: Node, out: Output) -> _Where:
    """A cluster list, even an empty one, overrides the selector. With neither, nothing is selected."""
    selector = placement["clusterSelector"]
    if placement["clusters"] or placement["clusterNames"] or not selector:
        selector.take()
        names = [*(entry["name"] for entry in placement["clusters"]), *placement["clusterNames"]]
        return _Where(tuple(sorted({out.cluster(name.text(), name.origin).name for name in names})))
    equal = ((key, "In", (value.text(),)) for key, value in selector["matchLabels"].items())
    others = (
        (e["key"].text(), e["operator"].text(), tuple(v.text() for v in e["values"]))
        for e in selector["matchExpressions"]
    )
    return _Where(None, (*equal, *others))


def _divide(node: Node, objects: dict[tuple[str, str], _Object], out: Output) -> None:
    spec, metadata = node["spec"], node["metadata"]
    title = f"{spec['targetKind'].text().removeprefix('Federated')}/{metadata['name'].text()}"
    if (found := objects.get((metadata["namespace"].text("default"), title))) is None:
        out.lose(node.origin, f"it divides the Federated{title}, which is not among the files; import them together")
        return
    if found.divided:
        out.lose(node.origin, f"the Federated{title} is divided twice, and only the first is taken")
        return
    weights, names = [], []
    for name, entry in sorted(spec["clusters"].items(), key=lambda item: item[0] == "*"):
        names += [] if name == "*" else [out.cluster(name, entry.origin).name]
        bounds = given(min=entry["minReplicas"].count() or None, max=entry["maxReplicas"].count())
        weights.append(given(clusters=names[-1:] * (name != "*")) | {"weight": entry["weight"].count() or 0, **bounds})
    if spec["intersectWithClusterSelector"].take() is not True:
        found.where = _Where(tuple(sorted(names)) if len(names) == len(weights) > 0 else None)
    placement = {"divide": given(weights=weights)} | given(rebalance=spec["rebalance"].take() is True or None)
    found.divided = {"replicas": spec["totalReplicas"].count() or 0, "placement": placement}
    out.lose_unread(node)


def _intent(namespace: str, where: _Where, members: list[_Object], out: Output) -> None:
    first = members[0]
    name = name_of(namespace or "cluster-wide")
    is_apart = first.divided or ("Intent", name) in out.drafts
    draft = out.add("Intent", name_of(first.body["metadata"]["name"]) if is_apart else name, first.node.origin)
    draft.spec["namespace"] = namespace or "default"
    out.manifests(draft, [member.body for member in members])
    draft.spec |= merge({"placement": where.placement}, first.divided)
    overrides: dict[str, Json] = {}
    for member in members:
        spec = member.node["spec"]
        for entry in spec["overrides"]:
            cluster = out.cluster(entry["clusterName"].text(), entry.origin).name
            _override(member, entry, overrides.setdefault(cluster, {"clusters": [cluster]}), draft, out)
        if spec["retainReplicas"].take() is True and not member.divided:
            kept = {"kind": member.body["kind"], "name": member.body["metadata"]["name"], "paths": ["/spec/replicas"]}
            draft.spec.setdefault("ignoreDifferences", []).append(kept)
        out.lose_unread(member.node, draft)
    # KubeFed has made the objects already.
    draft.spec |= given(overrides=[each for each in overrides.values() if len(each) > 1]) | {"adopt": True}


def _override(member: _Object, entry: Node, into: Json, draft: Draft, out: Output) -> None:
    body, operations = member.body, []
    for change in entry["clusterOverrides"]:
        path, op, value = change["path"].text(), change["op"].text("replace"), change["value"].take()
        if not path.startswith("/"):  # The dotted form creates missing parents.
            op, steps = "add", path.split(".")
            while len(steps) > 1 and not isinstance(dig(body, *steps[:-1]), dict):
                value = {steps.pop(): value}
            path = "".join(f"/{step.replace('~', '~0').replace('/', '~1')}" for step in steps)
        if path == "/spec/replicas" and op != "remove" and VERSIONS.get(body["kind"]) == "apps/v1":
            if not member.divided:  # Otherwise KubeFed's scheduler wrote it, and ours takes over.
                into.setdefault("workloads", {})[member.title] = {"replicas": value}
            continue
        operation = {"op": op, "path": path} | ({} if op == "remove" else {"value": value})
        try:
            body = jsonpatch.apply_patch(body, [copy.deepcopy(operation)])
            operations.append(unexpandable(operation))
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, ValueError):
            out.lose(change.origin, f"{op} {path} does not apply to {member.title}", draft)
    if operations:
        target = {"kind": member.body["kind"], "name": member.body["metadata"]["name"]}
        into.setdefault("patches", []).append({"target": target, "json": operations})
