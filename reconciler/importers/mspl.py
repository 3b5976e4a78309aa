"""MSPL, the XML security policies of FLUIDOS. Names in it are case-sensitive, and its bytes are never changed."""

from collections.abc import Callable, Iterator
from functools import partial
from ipaddress import ip_network
from xml.parsers import expat

from msgspec import Struct, field

from reconciler.importers.node import Node
from reconciler.importers.offers import latency
from reconciler.importers.output import Draft, Output, given, name_of, nested, require
from reconciler.model.problems import Origin
from reconciler.model.values import Json, dig, merge

_BOUNDS = {"LESS": "max", "LESS_OR_EQUAL": "max", "GREATER": "min", "GREATER_OR_EQUAL": "min"}
_UNITS = {"MILLISECONDS": "ms", "SECONDS": "s", "MICROSECONDS": "us"}
_EVERYWHERE = ("0.0.0.0/0", "::/0")
_POD_LABEL = "app.kubernetes.io/name"


class _Element(Struct):
    tag: str
    line: int
    content: str = ""
    below: list["_Element"] = field(default_factory=list)
    """The element's descendants, at any depth."""

    def every(self, tag: str) -> Iterator["_Element"]:
        return (element for element in self.below if element.tag == tag)

    def text(self, *tags: str) -> str:
        found = next(self.every(tags[0]), None)
        return "" if found is None else found.text(*tags[1:]) if tags[1:] else found.content.strip()


def _parse(data: bytes | str) -> _Element:
    """Raises ValueError. ElementTree would lose the lines."""
    parser, path = expat.ParserCreate(namespace_separator=" "), [_Element("", 1)]

    def start(tag: str, _: object) -> None:
        if len(path) > 200:
            raise ValueError("it is nested over 200 levels deep")
        element = _Element(tag.rpartition(" ")[2], parser.CurrentLineNumber)
        for holder in path:
            holder.below.append(element)
        path.append(element)

    def characters(text: str) -> None:
        path[-1].content += text

    def doctype(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, which MSPL never needs")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = characters, doctype
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not valid XML: {error}") from None
    if next(path[0].every("ITResource"), None) is None:
        raise ValueError("it has no ITResource, so it is no MSPL")
    return path[0]


def convert_file(data: bytes, name: str, file: str, out: Output) -> None:
    """Import a standalone MSPL file. It has no workload, so each service's constraints become a PlacementPolicy."""
    try:
        resources = list(_parse(data).every("ITResource"))
    except ValueError as error:
        raise Origin(file).refusal("syntax", str(error)) from None
    out.keep(f"mspl/{name_of(name)}", ".xml", data)
    for resource in resources:
        origin = _at(file, resource.line)
        if (capability := resource.text("capability", "Name")) == "Secured_Service_MANO":
            draft = out.add("PlacementPolicy", name_of(resource.text("service", "name") or name), origin)
            _constrain(resource, draft.spec, partial(out.lose, origin, draft=draft))
        elif capability == "Firewall":
            out.lose(origin, "firewall rules need a workload; put this in its fluidos-intent-mspl annotation")
        else:
            out.lose(origin, f"the capability {capability} has no equivalent")


def _at(file: str, line: int) -> Origin:
    return Origin(file, lambda _: line)


def attach(annotation: Node, draft: Draft, body: Json, out: Output) -> list[Json]:
    """Adds a workload's policy to its intent, and returns its objects."""
    objects, lose = [body], partial(out.lose, annotation.origin, draft=draft)
    for resource in _parse(annotation.text().strip()).every("ITResource"):
        if (capability := resource.text("capability", "Name")) == "Secured_Service_MANO":
            _constrain(resource, draft.spec["placement"], lose)
        elif capability != "Firewall":
            lose(f"the capability {capability} has no equivalent")
        elif not out.options.network_policies:
            reason = "a NetworkPolicy can only allow, which would open a namespace that denies by default"
            lose(f"firewall rules are not enforced, as {reason}. To have one, pass --network-policies.")
        else:
            objects[0], labels = _labelled(objects[0], draft.name)
            name = draft.name + (f"-{len(objects)}" if objects[1:] else "")
            objects += _firewall(resource, name, labels, lose)
    return objects


def _constrain(resource: _Element, placement: Json, lose: Callable[[str], None]) -> None:
    for constraint in (*resource.every("hardConstraint"), *resource.every("softConstraint")):
        kind, operator, value = (constraint.text(tag) for tag in ("constraintType", "operator", "value"))
        unit = _UNITS.get(constraint.text("valueUnit") or "MILLISECONDS")
        test: str | dict[str, str] | None = None
        if kind == "LATENCY" and operator in _BOUNDS and unit and value.replace(".", "", 1).isdecimal():
            test = {_BOUNDS[operator]: latency(value + unit)}
        elif kind == "LOCATION" and operator in ("EQUAL", "NOT_EQUAL") and value:
            test = value.lower() if operator == "EQUAL" else {"not": value.lower()}
        if test is None:
            lose(f"the constraint {kind} {operator} {value} has no equivalent")
        elif constraint.tag == "softConstraint":
            placement.setdefault("prefer", []).append({"match": {kind.lower(): test}})
        else:
            require(placement, kind.lower(), test)


def _labelled(body: Json, name: str) -> tuple[Json, Json]:
    """The workload with labels on its pods for a policy to select, and those labels."""
    path = ("metadata",) if body["kind"] == "Pod" else ("spec", "template", "metadata")
    if labels := dig(body, *path, "labels"):
        return body, labels
    return merge(body, nested((*path, "labels", _POD_LABEL), name)), {_POD_LABEL: name}


def _is_exception(forwarded: str, dropped: list[str]) -> bool:
    """The narrower rule wins. Allowing a wider block would let in what is dropped."""
    block = ip_network(forwarded)
    overlapping = [other for other in map(ip_network, dropped) if other.overlaps(block)]
    return bool(overlapping) and all(other.prefixlen < block.prefixlen for other in overlapping)


def _firewall(resource: _Element, name: str, labels: Json, lose: Callable[[str], None]) -> list[Json]:
    """A NetworkPolicy that allows all but the DROP rules. A FORWARD rule matters only as an exception to a DROP."""
    blocks: dict[tuple[str, str], list[str]] = {}
    for rule in resource.every("configurationRule"):
        source, destination = (rule.text(tag) or _EVERYWHERE[0] for tag in ("sourceAddress", "destinationAddress"))
        action = rule.text("firewallActionType")
        is_narrower = any("Port" in e.tag or "protocol" in e.tag.lower() for e in rule.below)
        if action not in ("DROP", "FORWARD") or is_narrower or not {source, destination} & set(_EVERYWHERE):
            lose(f"the firewall rule from {source} to {destination} is more than a NetworkPolicy can say")
        else:
            for side, address, other in (("from", source, destination), ("to", destination, source)):
                if other in _EVERYWHERE:
                    blocks.setdefault((action, side), []).append(str(ip_network(address, strict=False)))
    spec: Json = {}
    for side, direction in (("from", "ingress"), ("to", "egress")):
        if dropped := blocks.get(("DROP", side)):
            allowed = [{"cidr": cidr} for cidr in blocks.get(("FORWARD", side), ()) if _is_exception(cidr, dropped)]
            for cidr in () if set(dropped) & set(_EVERYWHERE) else _EVERYWHERE:
                allowed.append(given(cidr=cidr, **{"except": [b for b in dropped if (":" in b) == (":" in cidr)]}))
            spec[direction] = [{side: [{"ipBlock": block} for block in allowed]}] if allowed else []
    head = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}}
    selection = {"podSelector": {"matchLabels": labels}, "policyTypes": [direction.title() for direction in spec]}
    return [{**head, "spec": selection | spec}] if spec else []
