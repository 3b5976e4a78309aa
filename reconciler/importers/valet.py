"""Valet's group rules. Its hosts are a cluster's nodes, and its racks a label on those."""

from collections.abc import Sequence

from reconciler.importers.node import Node
from reconciler.importers.output import Output, given, name_of
from reconciler.model.k8s.scheduling import HOSTNAME
from reconciler.model.values import Json

_RULES = {"affinity": "affinity", "diversity": "diversity", "quorum-diversity": "quorum", "exclusivity": "exclusivity"}


def knows(value: Json) -> bool:
    return {"name", "type", "level"} <= value.keys() and "kind" not in value


def convert(nodes: Sequence[Node], out: Output) -> None:
    for node in nodes:
        kind, level = node["type"].text(), node["level"].text()
        if kind not in _RULES or node["status"].text("enabled") != "enabled":
            out.lose(node["type"].origin, f"the rule is disabled, or its type is none of {', '.join(_RULES)}")
            continue
        draft = out.add("Group", name_of(node["name"].text()), node.origin)
        draft.metadata["annotations"] = given(description=node["description"].text(""))
        label = f"valet/{draft.name}"
        key = HOSTNAME if level == "host" else level
        draft.spec = given(members={"matchLabels": {label: "true"}}, rule=_RULES[kind], nodeTopologyKey=key)
        racks = f", and each node with its {level}" * (level != "host")
        out.note(node.origin, f'Label its intents {label}: "true"{racks}.', draft)
        if node["app_scope"].text("") == "vnf":
            out.note(node.origin, "Valet kept this rule for each VNF apart. Copy the Group for each.", draft)
        out.lose_unread(node, draft)
