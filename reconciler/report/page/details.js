// The views of one intent and of one cluster.

const backLink = () => element("a", { href: addressWith({ "show-intent": "", "show-cluster": "" }) }, "← Fleet");
const title = (name, ...more) => element(".row.title", null, backLink(), element("h2", null, name), more);
const facts = (...all) => element("p.dim", null, joined(all, " · "));
const tags = (thing) => labelsOf(thing).map((label) => element("span.tag", null, label));
const names = (all) => element("ul.card.names", null, all.map((name) => element("li", null, element("code", null, name))));
const state = (target) => [badge(target.summary), target.phase !== "active" && element("span.dim", null, ` ${target.phase}`)];
const versions = (target) => [target.chart, ...target.images].filter(Boolean).map((text) => element("div", null, element("code", null, text)));
const priced = (cost) => cost !== null && money(cost);

function intentView(intent) {
  const targets = [...intent.targets].sort((a, b) => rank(a.summary) - rank(b.summary));
  const row = (target) => [
    clusterLinks(target.clusters, 12), state(target), target.revision, versions(target), target.size, priced(target.cost), target.reason, target.message,
  ];
  const action = (each) => [
    element("time.figure", null, clock(each.time)), each.state, each.revision, blame(each),
    each.clusters.slice(0, 8).join(", ") + (each.clusters.length > 8 ? ", …" : ""), each.reason,
  ];
  const objects = (all, index) => {
    const where = targets.filter((target) => target.objects === index).flatMap((target) => target.clusters);
    return all.length > 0 && [intent.objects.length > 1 && element("p", null, "On ", clusterLinks(where)), names(all)];
  };
  const dependency = (name) => (fleet.intentNamed.has(name) ? viewLink("intent", name) : name);
  return [
    title(intent.name, targets.length > 0 && badge(targets[0].summary), tags(intent)),
    facts(
      element("code", null, intent.file), intent.namespace && `namespace ${intent.namespace}`, intent.tenant && `tenant ${intent.tenant}`,
      `revision ${intent.revisions}`, intent.by && ["last changed in ", blame(intent.by)], intent.cost !== null && `${money(intent.cost)} a month`,
      intent.dependsOn.length > 0 && ["depends on ", joined(intent.dependsOn.map(dependency), ", ")],
    ),
    attentionSection(fleet.attention.filter((item) => (item.intent ? item.intent === intent.name : !item.clusters.length || item.clusters.some((name) => intent.on.has(name))))),
    rolloutSection([intent]),
    section("Where it runs", null, targets.length
      ? table(["Cluster", "State", "Revision.figure", "Version.words", "Size", "Cost each.figure", "Why here.words", "Message.words"], targets.map(row), "Targets")
      : element("p.card.empty", null, "Nowhere.")),
    intent.why.length > 0 && section("Why not elsewhere", "as of when it was placed", element("ul.card.empty", null, intent.why.map((line) => element("li", null, line)))),
    intent.objects.some((all) => all.length) && section("Objects", null, element(".stack", null, intent.objects.map(objects))),
    intent.history.length > 0 && section("History", "the latest first", table(["Time", "Action", "Revision.figure", "Commit", "Clusters.words", "Reason.words"], intent.history.map(action), "History")),
  ];
}

function clusterView(cluster) {
  const here = fleet.intents.filter((intent) => intent.on.has(cluster.name)).map((intent) => [intent, intent.on.get(cluster.name)]);
  here.sort(([, a], [, b]) => rank(a.summary) - rank(b.summary));
  const row = ([intent, target]) => [viewLink("intent", intent.name), state(target), target.revision, versions(target), target.size, priced(target.cost), target.message];
  const [word, text] = { true: ["Healthy", "Answers"], false: ["Failed", "Unreachable"], null: ["Unknown", "Not seen yet"] }[cluster.reachable];
  const answered = fleet.answered[cluster.name];
  return [
    title(cluster.name, badge(word, text), cluster.suspended && badge("Suspended"), tags(cluster)),
    facts(answered && ["last answered ", age(answered, { "data-cluster": cluster.name })], cluster.kubernetes && `Kubernetes ${cluster.kubernetes}`, counted(here.length, "intent")),
    attentionSection(fleet.attention.filter((item) => item.clusters.includes(cluster.name))),
    poolSection([cluster]),
    here.length > 0 && section("What runs here", null, limited("here", here, 40, (shown) =>
      table(["Intent", "State", "Revision.figure", "Version.words", "Size", "Cost a month.figure", "Message.words"], shown.map(row), "Targets"))),
    cluster.leftBehind.length > 0 && section("Left behind", "nothing wants these, and they are not deleted", names(cluster.leftBehind)),
  ];
}
