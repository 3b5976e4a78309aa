"""How a preview reads, in each format."""

import re
import shutil

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from reconciler.model.k8s.objects import GroupKind, ObjectId
from reconciler.model.problems import Problem
from reconciler.model.results.result import Change, FieldChange, Result
from reconciler.report import as_github, as_markdown, as_text
from reconciler.report.terminal import plain
from reconciler.sandbox.demo import EXAMPLE
from reconciler.sync.diff.fields import differences
from tests.support.fleet import config_map, deployment, secret

HOSTILE = "</details><img src=x> ```` | [a](http://x.test) @team #1 **b**\n::error::forged\x1b[2J www.x.test"


def change(cluster="a", *fields, action="update", name="web", intent="web"):
    return Change(action, cluster, intent, "v1", ObjectId(GroupKind("", "ConfigMap"), "shop", name), fields)


def text(*changes):
    return "\n".join(plain(line) for line in as_text.result(Result(dry_run=True, changes=changes)))


def preview(repo, format, ok=True):
    return repo.run("--dry-run", "--offline", "--base", "HEAD", repo=repo.root, format=format, ok=ok).stdout


def test_one_image_bump_on_a_hundred_clusters_is_one_short_diff(repo, tmp_path):
    for number in range(97):
        repo.cluster(f"edge-{number}")
    for tag in (1, 2):
        repo.push()
        values = {"image": f"web:{tag}", "port": 80, "host": "${{ cluster.name }}.example.com"}
        repo.intent("web", source={"template": "web-service"}, values=values, replicas=2, placement={"selector": {}})
    markdown = tmp_path / "report.md"
    run = repo.run("--dry-run", "--offline", "--base", "HEAD", "--markdown", markdown, repo=repo.root, format="text")
    for report in (run.stdout, markdown.read_text()):
        assert report.count('"web:1" → "web:2"') == 1
        assert "on 100 clusters" in report and "edge-96" in report and re.search(r"/web\W+200\W", report)
        assert len(report.splitlines()) < 30


def test_a_value_that_differs_by_cluster_does_not_split_what_is_shared():
    image = FieldChange("image", "a", "b")
    report = text(change("a", image, FieldChange("size", 1, 2)), change("b", image, FieldChange("size", 1, 3)))
    assert report.count("image") == 1 and "web on a, b" in report and report.count("size") == 2


def test_list_items_are_matched_by_name_and_a_new_order_is_shown():
    def paths(before, after):
        found = differences(
            *(deployment("web", env=[{"name": n, "value": "1"} for n in names]) for names in (before, after))
        )
        return [(field.path.partition("containers[main].")[2], field.before, field.after) for field in found]

    assert paths("BC", "ABC") == [("env[A]", None, {"name": "A", "value": "1"})]
    assert paths("AB", "BA") == [("env[(order)]", "A, B", "B, A")]


def test_one_inserted_argument_is_one_change():
    (field,) = differences(deployment("web", args=["a", "b", "c"]), deployment("web", args=["x", "a", "b", "c"]))
    assert (field.before, field.after) == (None, "x")


def test_text_of_many_lines_is_a_line_diff_and_a_long_line_shows_where_it_differs():
    lines = "".join(f"line {number}\n" for number in range(50))
    report = text(change("a", FieldChange("data.file", lines, lines.replace("line 20", "line twenty"))))
    assert [line.strip() for line in report.splitlines()[4:-2]] == [
        *("…", "line 18", "line 19", "- line 20", "+ line twenty", "line 21", "line 22")
    ]
    assert "xxAFTER" in text(change("a", FieldChange("data.blob", "x" * 9000, "x" * 9000 + "AFTER")))


def test_names_and_values_stay_text_in_every_format():
    changes = (change("a", FieldChange(HOSTILE, HOSTILE, "x"), name=HOSTILE, action="replace"),)
    result = Result(dry_run=True, problems=(Problem("syntax", HOSTILE, file="a,b:c.yaml", line=3),), changes=changes)
    page = MarkdownIt("commonmark").enable("table").render(as_markdown.result(result))
    assert set(re.findall(r"<(\w+)", page)) == {
        "h3",
        "h4",
        "ul",
        "li",
        "strong",
        "details",
        "summary",
        "b",
        "pre",
        "code",
    }
    assert page.count("</details>") == page.count("<strong>") == page.count("<pre>") == 1
    assert "@team" not in page.partition("<pre>")[0]
    lines = [plain(line) for line in as_text.result(result)]
    assert not any("\x1b" in line or "\n" in line for line in lines)
    first, _, stop, *_, resume = "\n".join(as_github.result(result, lines)).split("\n")
    assert first.startswith("::error file=a%2Cb%3Ac.yaml,line=3,title=syntax::") and "%0A::error::forged" in first
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"


def test_markdown_is_cut_to_fit_and_keeps_what_matters():
    many = "".join(f"ünïcode {number}\n" for number in range(80))
    changes = [change("a", FieldChange("data.x", None, many), intent=f"app-{n}") for n in range(80)]
    losses = [change(action="delete", name=f"old-{n}") for n in range(300)]
    page = as_markdown.result(Result(dry_run=True, changes=(*changes, *losses)))
    assert 50_000 < len(page.encode()) <= 65_536
    assert "old-299" in page and re.search(r"Cut to fit: \d+ more diffs, of app-", page)
    assert page.count("<details") == page.count("</details>") and page.count("```") % 2 == 0
    problems = tuple(Problem("syntax", f"{number} {'<' * 5000}") for number in range(100))
    page = as_markdown.result(Result(problems=problems))
    assert len(page.encode()) <= 65_536 and "more problems" in page and page.startswith("### 100 errors")


@pytest.mark.parametrize("format", ["text", "json", "markdown", "github"])
def test_every_problem_and_no_secret_is_in_each_format(repo, format):
    repo.intent("keys", secret("keys", key="first-marker"))
    repo.push()
    repo.intent("keys", secret("keys", key="second-marker"))
    repo.intent("one", config_map("one"), flavour="small")
    repo.intent("two", config_map("two"), on="z")
    report = preview(repo, format, ok=False)
    assert "intents/one.yaml" in report and "intents/two.yaml" in report and "data.key" in report
    assert "marker" not in report and "LW1hcmtlcg" not in report


def test_annotations_name_files_from_the_repositorys_root(repo):
    repo.write("fleet/intents/bad.yaml", "kind: Intent\nspec: [")
    first = repo.run("validate", "--path", "fleet", repo=repo.root, format="github", ok=False).stdout.splitlines()[0]
    assert first.startswith("::error file=fleet/intents/bad.yaml,line=")


def test_text_is_coloured_only_where_that_is_wanted(files):
    files.intent("web", config_map("web"))

    def output(**environment):
        return files.run("--dry-run", "--offline", format="text", env={"TERM": "xterm", **environment}).stdout

    assert "\x1b" not in output() and "\x1b[32m" in output(FORCE_COLOR="1")
    assert "\x1b[32m" not in output(FORCE_COLOR="1", NO_COLOR="1")


def test_restarts_name_their_clusters_in_one_order_whichever_wave_came_first():
    restarts = [replace(change(cluster), restarts=True, pods=1) for cluster in ("staging", "eu")]
    assert "2     eu, staging" in text(*restarts)


def test_the_readme_shows_a_real_report(repo):
    shutil.rmtree(repo.root / "clusters")
    shutil.copytree(EXAMPLE, repo.root, dirs_exist_ok=True)
    repo.push()
    for file, old, new in (
        ("intents/storefront.yaml", "6.7.0", "6.7.1"),
        ("clusters/us-1.yaml", "spec:", "spec:\n  taints: [{key: retiring, effect: NoExecute}]"),
    ):
        repo.write(file, (repo.root / file).read_text().replace(old, new))
    report = preview(repo, "text").partition("\n\n")[2].rpartition("Compared")[0]
    assert "(not edited)" in report and report in (EXAMPLE.parent.parent / "README.md").read_text(), report


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("a\r\nb\n", "a\nb\n", '- "a\\r"'),
        ("a\nb", "a \nb", '+ "a "'),
        ("a\nb\n", "a\nb", "- (a line break at the end)"),
    ],
)
def test_a_change_of_white_space_shows(before, after, shown):
    assert shown in text(change("a", FieldChange("data.file", before, after)))


def test_a_problem_in_a_built_in_template_is_annotated_on_the_intent(repo):
    for size in ("5Gi", "9Gi"):
        repo.push()
        repo.intent("db", source={"template": "stateful"}, values={"image": "db:1", "port": 1, "storage": size})
    assert "::warning file=intents/db.yaml,line=7,title=immutable::templates/stateful" in preview(repo, "github")


def test_a_repeated_change_to_a_spec_names_every_object():
    stopped = FieldChange("spec.replicas", 3, 0)
    one = change("a", stopped)
    shown = text(*(replace(one, id=one.id._replace(name=f"web-{n}")) for n in range(12)))
    assert shown.count("3 → 0") == 1 and all(f"web-{n}" in shown for n in range(12))
