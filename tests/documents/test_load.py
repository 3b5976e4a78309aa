import pytest

from reconciler.model.tree import MAX_FILE_BYTES
from tests.support.fleet import config_map

SHOP = """\
apiVersion: reconciler/v1
kind: Intent
metadata:
  name: shop
spec:
  source: {template: worker}
  values: {image: "web:1"}
  placement:
    clusters: [a]
"""


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "words"),
    [
        ("  placement:", "  placment:", "unknown-field", 8, 'Did you mean "placement"?'),
        ("clusters:", "count: 1\n    Clusters:", "unknown-field", 10, 'Did you mean "clusters"?'),
        ("kind: Intent", "kind: Intnet", "unknown-kind", 2, 'Did you mean "Intent"?'),
        ("kind: Intent", "kind: Cluster", "misplaced", 2, "belong in clusters"),
        ("reconciler/v1\nkind: Intent", "apps/v1\nkind: Deployment", "unknown-kind", 2, "source.path"),
        ("reconciler/v1", "reconciler/v2", "invalid-value", 1, "reconciler/v1"),
        ("[a]", "[a,\n      bb]", "unknown-reference", 10, 'no Cluster "bb". Did you mean "b"?'),
        ("worker", "wroker", "unknown-reference", 6, 'Did you mean "worker"?'),
        ("[a]", "[a]\n  flavor: smal", "unknown-reference", 10, 'Did you mean "small"?'),
        ("name: shop", f"name: {'s' * 64}", "invalid-value", 4, "at most 63"),
        ("name: shop", "name: shop.eu", "invalid-value", 4, "set spec.namespace"),
        ("name: shop", "name: shop\n  labels: {country: NO}", "invalid-value", 5, 'quote it: "NO"'),
        ("name: shop", "name: shop\n  labels: {version: 1.30}", "invalid-value", 5, 'quote it: "1.30"'),
        ("[a]", "[a]\n  replicas: yes", "invalid-value", 10, "expected a whole number, found a boolean"),
        ("[a]", "[a]\n  replicas: '3'", "invalid-value", 10, "remove any quotes"),
        ("[a]", "[a]\n  replicas: 2.5", "invalid-value", 10, "expected a whole number, found a fraction"),
        ("[a]", "[a]\n  flavor: []", "invalid-value", 10, "this is empty"),
        ("[a]", "[a]\n  replicas: -1", "invalid-value", 10, "greater than or equal to 0"),
        ("[a]", "[a]\n    count: 0", "invalid-value", 10, '"all"'),
        ("[a]", "a", "invalid-value", 9, "expected a list"),
        ("clusters: [a]", "count: 1\n    selector:", "invalid-value", 10, "nothing is written here"),
        ("clusters: [a]", "selector:\n      matchLabels:", "invalid-value", 10, "nothing is written here"),
        ("\n    clusters: [a]", " {}", "missing-field", 8, "say where it runs"),
        ("{template: worker}", "{template: worker, path: apps}", "invalid-value", 6, "exactly one of"),
        ("{template: worker}", "{path: apps}", "invalid-value", 7, "reads no values"),
        ("template: worker", "helm: {chart: c, valuesFiles: [3]}", "invalid-value", 6, "valuesFiles[0]: YAML reads 3"),
        ("template: worker", "helm: {chart: c, valuesFiles: [{pth: a}]}", "unknown-field", 6, "valuesFiles[0].pth: "),
        ("  source: {template: worker}\n", "", "missing-field", 5, "spec.source"),
    ],
)
def test_a_mistake_has_its_file_line_cause_and_remedy(files, old, new, code, line, words):
    files.write("intents/shop.yaml", SHOP.replace(old, new))
    error = files.error()
    assert (error["code"], error["file"], error["line"]) == (code, "intents/shop.yaml", line)
    assert words in error["message"]


def test_every_problem_is_reported_in_one_run(files):
    files.write("intents/one.yaml", SHOP.replace("[a]", "[a]\n  replica: 1\n  flavour: small"))
    files.write("intents/two.yaml", "a: [")
    files.intent("three", source={"template": "worker"}, values={"imag": "web:1"})
    files.cluster("b", pools=[{"name": "p", "nodes": 1, "node": {"memory": "4GB"}}])
    files.document("policies/f.yaml", "Flavor", "f", requests={"cpu": 2}, limits={"cpu": "500m"})
    assert sorted(error["file"] for error in files.validate(ok=False).errors) == [
        *("clusters/b.yaml", "intents/one.yaml", "intents/one.yaml", "intents/three.yaml", "intents/three.yaml"),
        *("intents/two.yaml", "policies/f.yaml"),
    ]


def test_folders_are_read_recursively_with_several_documents_a_file(files):
    files.write("intents/team one/both.YML", f"{SHOP}---\n{SHOP.replace('shop', 'cart')}")
    files.write("intents/notes.md", "kind: [")
    files.write("intents/._both.yaml", b"\x00\x05")
    files.write("intents/later.yaml", "# nothing yet")
    assert [decision["intent"] for decision in files.validate().json["decisions"]] == ["cart", "shop"]


def test_a_name_given_twice_points_at_both(files):
    files.write("intents/one.yaml", SHOP)
    files.write("intents/two.yaml", SHOP)
    error = files.error()
    assert (error["file"], error["line"]) == ("intents/two.yaml", 4)
    assert "intents/one.yaml:1" in error["message"]


def test_a_key_such_as_on_is_read_as_typed_and_a_blank_field_as_absent(files):
    files.write(
        "clusters/a.yaml", "apiVersion: reconciler/v1\nkind: Cluster\nmetadata: {name: a, labels: {on: x}}\nspec:\n"
    )
    files.intent("shop", config_map("one"), placement={"selector": {"matchLabels": {"on": "x"}}})
    assert files.validate().placed("shop") == ["a"]


def test_a_fleets_own_flavor_wins_over_the_built_in(files):
    files.document("policies/small.yaml", "Flavor", "small", requests={"cpu": 0.3})
    files.write("intents/shop.yaml", SHOP + "  flavor: small\n")
    container = files.render()["Deployment/shop"]["spec"]["template"]["spec"]["containers"][0]
    assert container["resources"] == {"requests": {"cpu": "0.3", "memory": "128Mi"}}


def test_a_file_past_the_limit_is_refused_unread(files):
    with (files.root / "clusters/huge.yaml").open("wb") as huge:
        huge.truncate(MAX_FILE_BYTES + 1)
    assert files.error()["code"] == "too-large"


def test_settings_under_a_near_name_are_not_passed_over(files):
    (files.root / "reconciler.yaml").rename(files.root / "reconciler.yml")
    assert 'rename it to "reconciler.yaml"' in files.error()["message"]
