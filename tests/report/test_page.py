"""The page, in Chromium: as a controller serves it over real clusters, and as one file."""

import os
import re
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from reconciler.model.decisions import Decision, Target
from reconciler.model.problems import Problem
from reconciler.model.results.overview import Overview
from reconciler.model.state import FleetRecord, SourceRef, State
from reconciler.model.status import ClusterStatus, TargetStatus
from reconciler.report.page import data, html
from tests.support.browser import chromium_path, opened, poor_contrast
from tests.support.clusters import Interceptor
from tests.support.drivers import driver_of
from tests.support.fleet import START, config_map, deployment
from tests.support.planning import pods, pool

MARKUP = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>\"'&<!--"
SOON = {"timeout": 40_000}

pytestmark = [
    pytest.mark.servers,
    pytest.mark.skipif(not (chromium_path() or os.environ.get("CI")), reason="chromium is not installed"),
]


@pytest.fixture
def fleet(repo, sandbox):
    repo.kubeconfig = sandbox.kubeconfig
    for name in "abc":
        repo.contexts[name] = getattr(sandbox, name).name
        repo.cluster(name, labels={"env": "test" if name == "a" else "prod"}, pools=[pool(8, price={"cpu": 0.01})])
    return repo


@pytest.fixture
def live(fleet):
    """Starts a controller, and opens its page."""
    with ExitStack() as stack:

        def started():
            fleet.push()
            driver = stack.enter_context(closing(driver_of("controller", fleet)))
            driver.run()
            page = stack.enter_context(opened(driver.processes[0].url))
            expect(page.locator("#verdict")).to_contain_text("All is applied and healthy", **SOON)
            return driver, page

        yield started


def attention(page):
    return page.get_by_role("region", name="Needs attention")


def push_as(fleet, author):
    fleet.git("config", "user.name", author)
    return fleet.push()[:7]


def test_a_healthy_fleet_and_the_loss_of_its_controller(fleet, live):
    fleet.intent("web", pods(cpu="100m"), on="abc")
    driver, page = live()
    expect(attention(page)).to_have_count(0)
    expect(page.locator("#grid .badge")).to_have_text([re.compile("Healthy · r1")] * 3)
    expect(page.locator(".pool").first).to_contain_text("0.73 a month")
    expect(page.locator("#fresh")).to_contain_text("Live, as of")
    assert poor_contrast(page) == []
    page.get_by_role("link", name="web").click()
    for words in ("web:1", "matches the placement", f"Deployment {fleet.at('web')}", "2.19 a month"):
        expect(page.locator("main")).to_contain_text(words)
    page.get_by_role("link", name="b", exact=True).click()
    expect(page.locator("main")).to_contain_text(re.compile(r"last answered \d+ s ago"))
    driver.stop()
    expect(page.get_by_role("alert")).to_contain_text("The controller does not answer", **SOON)
    expect(page.locator("#verdict")).to_contain_text("Unknown")
    assert poor_contrast(page) == []


def test_a_bad_image_is_named_at_once_and_its_rollback_blames_its_commit(fleet, live):
    def write(image, timeout):
        rollout = {"waves": [{"name": "canary", "clusters": ["a"]}], "timeout": timeout, "onFailure": "rollback"}
        fleet.intent("web", deployment("web", image=image), on="abc", rollout=rollout)

    write("web:1", "1h")
    driver, page = live()
    page.get_by_role("searchbox").focus()
    write("missing:2", "1h")
    bad = push_as(fleet, "Culprit")
    fleet.intent("other", config_map("other"))
    push_as(fleet, "Bystander")
    driver.run()
    expect(attention(page)).to_contain_text(
        re.compile(f"Failing.*web on a.*{bad} by Culprit.*missing:2 cannot be pulled"), **SOON
    )
    expect(page.locator(".wave")).to_have_text([re.compile("canary.*Now.*1 of 1"), re.compile("Waits for wave canary")])
    assert poor_contrast(page) == []
    write("missing:2", "1s")
    push_as(fleet, "Bystander")
    driver.run()
    expect(attention(page)).to_contain_text(re.compile(f"Rollout failed.*{bad} by Culprit.*rolled back to 1"), **SOON)
    expect(page.get_by_role("searchbox")).to_be_focused()
    attention(page).get_by_role("link", name="web").first.click()
    expect(page.locator("main")).to_contain_text("revision 1 (2 failed)", **SOON)
    for action in ("rolled back", "halted"):
        expect(page.get_by_role("row").filter(has_text=action).first).to_contain_text(f"{bad} by Culprit", **SOON)


def test_a_refused_commit(fleet, live):
    fleet.intent("web", config_map("one"))
    driver, page = live()
    accepted = fleet.git("rev-parse", "HEAD")[:7]
    fleet.write("clusters/b.yaml", "spec: [")
    refused = push_as(fleet, "Culprit")
    driver.run()
    expect(page.locator("#verdict")).to_contain_text("Commit refused", **SOON)
    for words in (f"{refused} by Culprit", "clusters/b.yaml:", f"main is ahead, at {refused}, and {accepted} stays"):
        expect(attention(page)).to_contain_text(words)
    expect(page.locator(".pool")).to_have_count(3)


def test_a_hung_cluster_is_unknown_although_git_hangs_too(fleet, live, sandbox):
    fleet.intent("web", config_map("one"), on="ab")
    with Interceptor(sandbox.b) as proxy:
        fleet.kubeconfig = sandbox.kubeconfig_with(
            fleet.root.with_suffix(".proxy"), servers={sandbox.b.name: proxy.url}
        )
        driver, page = live()
        with proxy.paused():
            fleet.server.before[f"/{fleet.name}.git/info/refs?service=git-upload-pack"] = proxy.answering.wait
            driver.begin()
            # Less than the deadline of a request, to git or to a cluster, so nothing else can have told it.
            expect(attention(page)).to_contain_text(re.compile("Unreachable.*b.*stopped answering"), timeout=25_000)
            expect(page.locator("#grid .badge")).to_have_text([re.compile("Healthy"), re.compile("Unknown")])
            assert driver.processes[0].metric("cluster_reachable", cluster="b") == 0
        expect(page.locator("#verdict")).to_contain_text("All is applied and healthy", **SOON)


def large(intents=300, clusters=60):
    """All is healthy but app-217 on edge-41, and a team of tenant shop's."""
    pin, names = {"revision": 1, "digest": "d"}, [f"edge-{n}" for n in range(1, clusters + 1)]
    well = TargetStatus(sync="Applied", health="Healthy", images=("web:1",), **pin)
    targets = [Target(cluster=name, phase="active", since=START, reason="", commit="c", **pin) for name in names]
    labels = [{"team": f"t{n % 10}"} | ({"reconciler/tenant": "shop"} if n < 7 else {}) for n in range(intents)]
    decisions = {
        f"app-{n}": Decision(intent=f"app-{n}", file="f", labels=labels[n], targets=targets) for n in range(intents)
    }
    status = {
        n: ClusterStatus(cluster=n, reachable=True, since=START, targets=dict.fromkeys(decisions, well)) for n in names
    }
    ill = well.replace(
        health="Progressing", message="container main is in a crash loop", cause="container main is in a crash loop"
    )
    status[names[40 % clusters]].targets[f"app-{217 % intents}"] = ill
    fleet = FleetRecord(
        format=2, name="large", lineage="l", source=SourceRef(ref="refs/heads/main"), commit="c" * 40, epoch=1
    )
    return Overview(State(fleet, decisions, status), time=START)


def saved(folder, overview):
    (file := folder / "page.html").write_text(html.page(data.of(overview, {}, {})))
    return file.as_uri()


def test_in_a_large_fleet_the_one_that_fails_is_on_the_first_screen_and_filters_live_in_the_url(tmp_path):
    with opened(url := saved(tmp_path, large())) as page:
        rows = page.locator("#grid tbody tr")
        expect(attention(page)).to_contain_text(re.compile("app-217 on edge-41.*crash loop"))
        expect(attention(page)).to_be_in_viewport(ratio=1)
        expect(rows.first).to_contain_text("app-217")
        page.get_by_role("button", name="Show all 300").click()
        rows.last.scroll_into_view_if_needed()
        expect(page.get_by_role("columnheader", name="edge-41")).to_be_in_viewport()
        assert poor_contrast(page) == []
        for name, value, count in (("Tenant", "shop", 7), ("Label", "team=t3", 1), ("Health", "Not healthy", 0)):
            page.get_by_label(name, exact=True).select_option(value)
            expect(rows).to_have_count(count)
        assert page.url == f"{url}#tenant=shop&label=team%3Dt3&health=Not+healthy"
        page.goto(f"{url}#cluster=edge-41&q=crash")
        page.reload()
        expect(page.locator("#grid .badge")).to_have_count(1)
        expect(page.get_by_role("searchbox")).to_have_value("crash")


def test_it_works_by_keyboard(tmp_path):
    with opened(saved(tmp_path, large(30, 3))) as page:
        page.keyboard.press("/")
        page.keyboard.type("app-12")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="app-12")).to_be_visible()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#grid tbody tr")).to_have_count(1)


@pytest.mark.parametrize("size", [(30, 3), (300, 60)])
def test_a_phone_shows_the_cells_and_scrolls_only_downwards(tmp_path, size):
    with opened(url := saved(tmp_path, large(*size)), 390, 844) as page:
        expect(page.locator("#grid .badge.bad")).to_be_in_viewport(ratio=1)
        expect(page.locator("#grid .badge.bad .where")).to_be_visible()
        assert page.locator("#grid td:has(.bad)").evaluate("(cell) => cell.scrollWidth <= cell.clientWidth")
        for view in ("", "show-intent=app-7", "show-cluster=edge-2"):
            page.goto(f"{url}#{view}")
            page.reload()
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            assert page.evaluate(
                "[...document.querySelectorAll('.scroll')].every((e) => e.scrollWidth <= e.clientWidth)"
            )


def test_the_file_from_status_has_the_fleet_and_markup_stays_text(repo, tmp_path):
    repo.cluster("a", pools=[pool(4, price={"cpu": 0.01})], connection={"context": MARKUP})
    repo.intent("web", pods(), on="ac")
    repo.intent("held", config_map("one"), **{MARKUP: 1, "second": 2})
    repo.write("kubeconfig", {})
    repo.kubeconfig = repo.root / "kubeconfig"
    repo.reconcile(ok=False)
    repo.write("clusters/a.yaml", "spec: [")
    (file := tmp_path / "page.html").write_text(repo.run("status", format="html", repo=repo.root).stdout)
    with opened(file.as_uri()) as page:
        assert attention(page).inner_text().count(MARKUP) >= 2 and "run" not in page.title()
        for words in ("second", "7.30 a month"):
            expect(page.locator("main")).to_contain_text(words)
        expect(page.locator("#fresh")).to_contain_text("Recorded, as of")
        expect(page.locator("img")).to_have_count(0)


def test_a_state_that_cannot_be_read_is_not_shown_as_an_empty_one(tmp_path):
    unread = replace(empty := Overview(State()), troubles=[Problem("git-unreachable", "git failed")])
    for overview, words in ((empty, "Nothing is recorded yet"), (unread, "No state has been read")):
        with opened(saved(tmp_path, overview)) as page:
            expect(page.locator("#verdict")).to_contain_text(words)
