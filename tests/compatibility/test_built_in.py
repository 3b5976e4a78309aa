"""What a built-in renders never changes, or an upgrade would change production.

A new template or value gets a new intent in built-in/intents, and a new file in built-in/rendered from
`reconcile render --out`. No file there is ever edited.
"""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from reconciler.documents.folder import BUILT_IN
from reconciler.documents.load import load_fleet
from reconciler.render.content import content_digest
from tests.support.fleet import cli, deployment
from tests.support.planning import Memory, Model, pool

FLEET = Path(__file__).with_name("built-in")
FLAVORS = {
    "tiny": ("50m", "64Mi"),
    "small": ("250m", "256Mi"),
    "medium": ("500m", "1Gi"),
    "large": ("2", "4Gi"),
    "xlarge": ("4", "16Gi"),
}
POLICIES = {
    "cheapest": {"minimize": "cost"},
    "greenest": {"minimize": "carbon"},
    "spread": {"maximize": "free"},
    "pack": {"minimize": "free"},
}


def documents(file):
    return list(yaml.safe_load_all(file.read_text("utf-8")))


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    out = tmp_path_factory.mktemp("rendered")
    run = cli("render", "--repo", shutil.copytree(FLEET, out / "fleet"), "--out", out / "now")
    assert run.exit_code == 0, run.stdout + run.stderr
    return out / "now/a"


INTENTS = [intent for file in sorted(FLEET.glob("intents/*")) for intent in documents(file)]


@pytest.mark.parametrize("intent", [intent["metadata"]["name"] for intent in INTENTS])
def test_a_template_renders_what_it_always_has(rendered, intent):
    def text(folder):
        """As JSON, in which true is not 1."""
        return json.dumps(documents(folder / f"{intent}.yaml"), indent=1, sort_keys=True)

    assert text(rendered) == text(FLEET / "rendered/a")


@pytest.mark.parametrize("template", [name for name in BUILT_IN.names("templates") if not name.startswith("_")])
def test_every_value_of_every_template_is_pinned(template):
    schema = yaml.safe_load(BUILT_IN.read(f"templates/{template}/values.schema.yaml"))
    given = {key for i in INTENTS if i["spec"]["source"] == {"template": template} for key in i["spec"]["values"]}
    assert given == schema["properties"].keys()


def test_a_flavor_gives_the_resources_that_it_always_has(files):
    for flavor in FLAVORS:
        files.intent(flavor, deployment(flavor), flavor=flavor)
    found = files.render()
    for flavor, (cpu, memory) in FLAVORS.items():
        (container,) = found[f"Deployment/{flavor}"]["spec"]["template"]["spec"]["containers"]
        assert container["resources"] == {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}}


def test_a_policy_prefers_what_it_always_has():
    policies = load_fleet(Memory({})).policies
    specs = {name: policy.spec.dump(mode="json", exclude_defaults=True) for name, policy in policies.items()}
    assert specs == {name: {"prefer": [preference]} for name, preference in POLICIES.items()}


def test_no_flavor_is_added_as_auto_would_then_choose_another():
    assert load_fleet(Memory({})).flavors.keys() == FLAVORS.keys()


def test_an_approval_has_the_digest_that_it_always_had():
    model = Model()
    tolerations = [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}, {"operator": "Exists"}]
    model.cluster("a", pool(4, 1) | {"nodeSelector": {"pool": "gpu"}, "tolerations": tolerations})
    model.intent("shop", deployment("web"), clusters=["a"])
    model.commit()
    fleet, renderer = model.planner.fleet, model.planner.renderer
    assert content_digest(renderer.of(fleet.intents["shop"]), fleet.clusters["a"]) == "6ba959165311b261b3047d2174ccc25f"
