"""Intents generated for Tenants and Networks. They get the same ordering, safety rules and history as any other."""

from typing import Any

from reconciler.model.spec.fields import API_VERSION
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.selector import Selector
from reconciler.model.values import Json, unexpandable


def intent_of(name: str, namespace: str, clusters: Selector, objects: list[Json]) -> Intent:
    placement = {"selector": clusters.dump(by_alias=True), "tolerations": [{"operator": "Exists"}]}
    spec = {"namespace": namespace, "source": {"manifests": unexpandable(objects)}, "placement": placement}
    return Intent.parse({"apiVersion": API_VERSION, "kind": "Intent", "metadata": {"name": name}, "spec": spec})


def object_of(api_version: str, kind: str, name: str, namespace: str, **content: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **content}
