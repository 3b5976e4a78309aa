"""Every YAML example of the manual is one that the product accepts."""

import shutil

import pytest
import yaml

from reconciler.documents.folder import Folder
from reconciler.documents.load import load_fleet
from tests.docs.pages import PAGES, ROOT, blocks
from tests.support.fleet import config_map, deployment, service, tool

EXAMPLES = {f"{page.stem}-{n}": text for page in PAGES for n, text in enumerate(blocks(page, "yaml"), 1)}
OTHERS = {"{{ intent.name }}": "template", "resources: [../deploy]": "kustomization", "repos:": "hook", "jwt:": "trust"}
OF_OTHERS = {what: key for mark, what in OTHERS.items() for key, text in EXAMPLES.items() if mark in text}
FILES = {
    **dict.fromkeys(("Cluster", "Network"), "clusters/{}.yaml"),
    **dict.fromkeys(("Flavor", "PlacementPolicy", "RolloutPolicy", "Freeze", "Group", "Tenant"), "policies/{}.yaml"),
    "Intent": "intents/{}.yaml",
    "Settings": "reconciler.yaml",
}


@pytest.fixture
def setting(files):
    """A fleet with all that the examples refer to."""
    facts = {"properties": {"latency": "20ms", "compliance": ["GDPR"]}, "values": {"domain": "example.com"}}
    for name, region in (("a", "eu-west"), ("b", "us-east"), ("eu-1", "eu-west")):
        files.cluster(name, labels={"env": "prod", "region": region}, carbon=200, **facts)
    files.remove("clusters/c.yaml")
    files.document("policies/standard.yaml", "RolloutPolicy", "standard")
    files.intent("db", config_map("db"))
    return files


def wrap(fleet, fragment):
    """Puts some fields of a spec into a document of the kind that has them."""
    spec = fragment.get("spec", fragment)
    if spec.keys() & {"connection", "prometheus"}:
        fleet.cluster("a", **spec)
    elif "health" in spec:
        fleet.document("reconciler.yaml", "Settings", fleet.name, **spec)
    else:
        web = deployment("web", image="shop/frontend:1")
        web["spec"]["template"]["spec"]["containers"].append({"name": "server", "image": "redis:7"})
        front = service("web")
        front["spec"]["type"] = "ClusterIP"
        fleet.intent("example", web, front, **spec)


@pytest.mark.parametrize("key", [key for key in EXAMPLES if key not in OF_OTHERS.values()])
def test_an_example_is_valid(setting, key):
    for text in EXAMPLES[key].split("\n---\n"):
        example = yaml.safe_load(text)
        if "apiVersion" in example:
            setting.write(FILES[example["kind"]].format(example["metadata"]["name"]), text)
        else:
            wrap(setting, example)
    if {"git", "helm"} & example.get("source", {}).keys():  # Rendering would ask a server that does not exist.
        loaded = load_fleet(Folder(setting.root))
        assert "example" in loaded.intents and not loaded.broken
    else:
        assert setting.validate().problems == []


def test_the_template_renders(setting):
    setting.write("templates/own/config.yaml.j2", EXAMPLES[OF_OTHERS["template"]])
    values = {"host": "shop.test", "port": 80}
    setting.intent("shop", labels={"team": "retail"}, source={"template": "own"}, values=values)
    made = setting.render()["ConfigMap/shop"]
    assert made["metadata"]["labels"] == {"team": "retail"}
    assert made["data"] == {"url": "https://shop.test/a", "port": "80"}


def test_the_explanation_is_a_real_one(files):
    pools = {cpu: [{"name": "main", "nodes": 1, "node": {"cpu": cpu}}] for cpu in (4, 8)}
    for name, cpu, latency in (("a", 8, "20ms"), ("b", 4, "20ms"), ("c", 8, "90ms")):
        files.cluster(name, pools=pools[cpu], properties={"latency": latency})
    placement = {"count": 2, "requires": {"latency": {"max": "50ms"}}}
    files.intent("shop", deployment("web", resources={"requests": {"cpu": "2500m"}}), replicas=2, placement=placement)
    said = files.run("explain", "shop", format="text", ok=False).stdout
    (shown,) = blocks(ROOT / "docs/placement.md", "")
    assert said[said.index("shop needs") :] == shown[shown.index("shop needs") :]


def test_the_controllers_kustomization_builds(tools, tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    (tmp_path / "install").mkdir()
    (tmp_path / "install/kustomization.yaml").write_text(EXAMPLES[OF_OTHERS["kustomization"]])
    built = tool("kustomize", "build", tmp_path / "install")
    assert "image: registry.example.com/reconciler:1" in built and "RECONCILER_REPO: ssh://" in built


def test_the_pre_commit_example_names_a_hook_that_there_is():
    (hook,) = yaml.safe_load(EXAMPLES[OF_OTHERS["hook"]])["repos"][0]["hooks"]
    assert hook["id"] in [each["id"] for each in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())]
