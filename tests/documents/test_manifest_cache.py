import gc

import pytest

from reconciler.documents import read
from reconciler.documents.load import load_fleet
from reconciler.documents.manifest_cache import FREE_FORM, keeping_manifests
from reconciler.model.spec.intent import Intent
from reconciler.model.spec.part import core_schema
from reconciler.model.tree import Overlay

CLUSTER = b"{apiVersion: reconciler/v1, kind: Cluster, metadata: {name: a}}"
SHOP = """\
---
---
apiVersion: reconciler/v1
kind: Intent
metadata: {name: shop}
spec:
  source: {path: shop.yaml}
  placement: {clusters: [a]}
"""


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """The files that were parsed as YAML."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    files, parse = [], read.read_yaml
    monkeypatch.setattr(read, "read_yaml", lambda data, file, **how: files.append(file) or parse(data, file, **how))
    return files


def tree(text):
    return Overlay({"clusters/a.yaml": CLUSTER, "intents/shop.yaml": text.encode()})


def loaded(text):
    gc.collect()  # Or the last load's documents would still be in use.
    with keeping_manifests("fleet"):
        fleet = load_fleet(tree(text))
    return fleet.intents, list(map(str, fleet.problems)), str(fleet.origins["Intent", "shop"].at("spec"))


def test_an_intent_is_parsed_once_and_keeps_its_lines(parsed):
    cold = loaded(SHOP)
    assert loaded(SHOP) == cold and cold[2] == "intents/shop.yaml:6"
    assert parsed.count("intents/shop.yaml") == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [("name: shop", "name: shop, labels: {on: call}"), ("[a]", "[a], count: 0o1"), ("[a]", "[a], movable: NO")],
)
def test_an_intent_with_a_scalar_that_json_would_spell_otherwise_is_parsed_again(parsed, old, new):
    cold = loaded(text := SHOP.replace(old, new))
    assert loaded(text) == cold and list(cold[0]) == ["shop"]
    assert parsed.count("intents/shop.yaml") == 2


@pytest.mark.parametrize(
    "more",
    [
        "values: {password: hunter2}",
        "valeus: {password: hunter2}",
        "overrides: [{clusters: [a], values: {password: hunter2}}]",
        "patches: [{target: {name: key}, merge: {stringData: {password: hunter2}}}]",
    ],
)
def test_what_may_go_into_a_secret_is_not_kept(parsed, tmp_path, more):
    loaded(f"{SHOP}  {more}\n")
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_every_free_form_field_of_an_intent_is_known():
    schema = core_schema(Intent)
    parts = {each["ref"]: each for each in schema["definitions"]}

    def takes_anything(node, above):
        if isinstance(node, dict) and node.get("type") == "definition-ref":
            return node["schema_ref"] not in above and takes_anything(
                parts[node["schema_ref"]], {*above, node["schema_ref"]}
            )
        if isinstance(node, dict):
            inner = (each for key, each in node.items() if key not in (*FREE_FORM, "json_schema_input_schema"))
            return node.get("type") == "any" or any(takes_anything(each, above) for each in inner)
        return isinstance(node, list) and any(takes_anything(each, above) for each in node)

    assert not takes_anything(schema["schema"], set())
    assert takes_anything(parts["Patch"], set())


def test_another_commit_shares_only_the_files_that_are_the_same():
    before = load_fleet(tree(SHOP))
    after = load_fleet(edited := tree(SHOP.replace("shop.yaml", "store.yaml")), like=before)
    assert after.intents["shop"].spec.source.path == "store.yaml"
    assert after.clusters["a"] is before.clusters["a"]
    assert after.digests == load_fleet(edited).digests
