"""A fleet means the same however its files were saved."""

import shutil

import pytest

pytestmark = pytest.mark.usefixtures("tools")

HEAD = "apiVersion: reconciler/v1\nkind: {}\nmetadata:\n  name: {}\nspec:\n"
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\n"
MAP += "data:\n  lines: |\n    één\n    二\n  folded: >\n    a\n    b\n"


def intent(name, spec):
    return f"{HEAD.format('Intent', name)}  placement:\n    count: 1\n    requires: {{city: Zürich}}\n  {spec}\n"


# HERE is a folder's name, and .YAML an ending, that are the user's to choose.
FLEET = {
    "reconciler.yaml": HEAD.format("Settings", "saved") + "  prune:\n    maxTargets: 3\n",
    "clusters/HERE/all.YAML": HEAD.format("Cluster", "a")
    + "  properties: {city: Köln}\n---\n"
    + HEAD.format("Cluster", "b")
    + "  properties: {city: Zürich}\n  values:\n    greeting: こんにちは\n",
    "policies/HERE.YAML": HEAD.format("Flavor", "own") + "  requests:\n    cpu: 300m\n",
    "intents/HERE/built-in.YAML": intent(
        "built-in",
        "source: {template: worker}\n  flavor: own\n  values:\n    image: web:1\n    files:\n      a.txt: |\n"
        "        ${{ cluster.values.greeting }}\n        привет",
    ),
    "intents/others.YAML": "---\n".join(
        [
            intent("plain", "source: {path: apps/HERE/plain}"),
            intent("templated", "source: {template: own}"),
            intent("built", "source: {path: apps/HERE/overlay}"),
            intent("charted", "source: {helm: {chart: apps/HERE/chart, valuesFiles: [apps/HERE/prod.YAML]}}"),
        ]
    ),
    "apps/HERE/plain/HERE.YAML": MAP.format("one") + "---\n" + MAP.format("two"),
    "apps/HERE/plain/three.json": '{\n"apiVersion": "v1",\n"kind": "ConfigMap",\n"metadata": {"name": "three"}\n}\n',
    "templates/own/values.YAML": "text: |\n  größer\n  أكبر\n",
    "templates/own/values.schema.YAML": "properties:\n  text: {$ref: _text.json}\n",
    "templates/own/_text.json": '{\n"type": "string"\n}\n',
    "templates/own/_more.j2": "  text: {{ values.text }}\n",
    "templates/own/HERE.YAML": MAP.format("{{ intent.name }}") + '{% include "_more.j2" %}\n',
    "apps/HERE/base/kustomization.YAML": "resources:\n- HERE.YAML\n",
    "apps/HERE/base/HERE.YAML": MAP.format("base"),
    "apps/HERE/overlay/kustomization.YAML": "resources:\n- ../base\npatches:\n- path: HERE.YAML\n"
    "configMapGenerator:\n- name: env\n  envs: [HERE.env]\n",
    "apps/HERE/overlay/HERE.YAML": MAP.format("base") + "  patched: sí\n",
    "apps/HERE/overlay/HERE.env": "COLOUR=grün\nSIZE=1\n",
    "apps/HERE/chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "apps/HERE/chart/values.yaml": "first: |\n  uno\n  δύο\n",
    "apps/HERE/chart/templates/_parts.tpl": '{{- define "second" -}}\n{{ .Values.second | quote }}\n{{- end }}\n',
    "apps/HERE/chart/templates/HERE.YAML": MAP.format("chart")
    + '  first: {{ .Values.first | quote }}\n  second: {{ include "second" . }}\n---\n'
    + MAP.format("more"),
    "apps/HERE/prod.YAML": "second: |\n  tres\n  четыре\n",
}
EVERY_INTENT = {"built-in", "plain", "templated", "built", "charted"}


def commented(path, text):
    return f"#\tटिप्पणी\t注释 🚀\n{text}#\tend\n" if path.endswith(".YAML") or path == "reconciler.yaml" else text


def save(repo, edit=lambda path, text: text, here="here", ending=".yaml"):
    for folder in {path.partition("/")[0] for path in FLEET if "/" in path}:
        shutil.rmtree(repo.root / folder, ignore_errors=True)
    for path, text in FLEET.items():
        named = (each.replace("HERE", here).replace(".YAML", ending) for each in (path, edit(path, text)))
        repo.write(next(named), next(named).encode())


@pytest.mark.parametrize(
    "how",
    [
        pytest.param({"edit": lambda _, text: text.replace("\n", "\r\n")}, id="CRLF"),
        pytest.param({"edit": lambda _, text: f"\ufeff{text}"}, id="byte order mark"),
        pytest.param({"edit": commented}, id="tabs and other scripts in comments"),
        pytest.param({"here": "équipe 東京", "ending": ".yml"}, id="other names"),
    ],
)
def test_a_fleet_that_is_saved_again_renders_and_decides_the_same(repo, how):
    def seen(*ref):
        preview = repo.run("--dry-run", "--offline", "--base", base, *ref, repo=repo.root)
        assert (preview.codes, preview.changes) == (["no-state"], [])
        revisions = {decision["intent"]: decision["revision"] for decision in preview.json["decisions"]}
        targets = {decision["intent"]: decision["targets"] for decision in preview.json["decisions"]}
        items = repo.run("render", *ref, repo=repo.root).json["items"]
        return {(item["kind"], item["metadata"]["name"]): item for item in items}, targets, revisions

    save(repo)
    base = repo.commit()
    objects, targets, _ = seen()
    assert {target["cluster"] for name in EVERY_INTENT for target in targets[name]} == {"b"}

    save(repo, **how)
    expected = objects, targets, dict.fromkeys(EVERY_INTENT, 1)
    assert seen() == expected
    assert seen("--ref", repo.commit()) == expected
