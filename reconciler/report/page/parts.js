// What several views show: states, what needs attention, rollouts and pools.

// Colour is never the only sign.
const LOOKS = {
  Failed: ["bad", "✕"], Degraded: ["bad", "✕"], Failing: ["bad", "!"], Unknown: ["warn", "?"],
  Pending: ["busy", "…"], Progressing: ["busy", "◐"], Terminating: ["idle", "−"], Waiting: ["idle", "◷"],
  Suspended: ["idle", "‖"], Healthy: ["good", "✓"],
};
const STEPS = { done: ["good", "Done"], now: ["busy", "Now"], next: ["idle", "Next"], stopped: ["bad", "Stopped"] };

function badge(word, text = word, tag = "span", attributes = null) {
  const [tone, mark] = LOOKS[word];
  return element(`${tag}.badge.${tone}`, attributes, element("span", { "aria-hidden": "true" }, `${mark} `), text);
}

const section = (title, note, ...body) =>
  element("section", { "aria-label": title }, element("h2", null, title, note && element("small", null, note)), body);

const blame = (by) => by && by.commit && [element("code", null, by.commit.slice(0, 7)), by.author && ` by ${by.author}`];

// Its text is kept current by `tick`. A saved page has no present, so it gives the time itself.
const age = (time, attributes) => element("time", { datetime: time, title: clock(time), ...attributes }, clock(time));

function clusterLinks(names, most = 4) {
  const shown = joined(names.slice(0, most).map((name) => viewLink("cluster", name)), ", ");
  return [shown, names.length > most && ` and ${names.length - most} more`];
}

// The first few, and a button for the rest.
function limited(key, items, most, draw) {
  const isWhole = items.length <= most || unfolded.has(key);
  const button = !isWhole && element("button", { "data-unfold": key }, `Show all ${items.length.toLocaleString("en")}`);
  return element(".stack", null, draw(isWhole ? items : items.slice(0, most)), button);
}

function table(titles, rows, label) {
  const cell = (value, index) => {
    const [title, kind] = titles[index].split(".");
    const isLabelled = kind === "figure" && value && index;
    return element(`${index ? "td" : "th"}${kind ? `.${kind}` : ""}`, { scope: !index && "row", "data-label": isLabelled && title }, value);
  };
  const head = element("thead", null, element("tr", null, titles.map((title) => element("th", { scope: "col" }, title.split(".")[0]))));
  const body = element("tbody", null, rows.map((row) => element("tr", null, row.map(cell))));
  return element(".card.scroll.list", null, element("table", { "aria-label": label }, head, body));
}

function attentionItem(item, index) {
  const tone = item.severity === "error" ? "bad" : "warn";
  const intent = item.intent && (fleet.intentNamed.has(item.intent) ? viewLink("intent", item.intent) : item.intent);
  const subject = joined([intent && element("b", null, intent), item.clusters.length && clusterLinks(item.clusters)], " on ");
  const causes = item.causes.map((cause) => element("p", null, cause));
  return element(
    `article.card.item.${tone}`, null,
    element(
      ".row", null,
      element(`span.badge.${tone}`, null, item.title),
      element("span.subject", null, subject),
      element("span.dim.when", null, joined([blame(item), item.since && age(item.since)], " · ")),
    ),
    causes.length > 3 ? limited(`causes-${item.intent}-${index}`, causes, 3, (shown) => shown) : causes,
    item.advice && element("p.dim", null, item.advice),
  );
}

const attentionSection = (items) =>
  items.length > 0 && section("Needs attention", null, limited("attention", items, 6, (shown) => shown.map(attentionItem)));

function wave(intent, each) {
  const [tone, word] = STEPS[each.step];
  const worstFirst = [...each.clusters].sort((a, b) => rank(intent.on.get(a).summary) - rank(intent.on.get(b).summary));
  const chip = (name) => {
    const { summary } = intent.on.get(name);
    return badge(summary, [name, element("span.unseen", null, `: ${summary}`)], "span", { title: summary });
  };
  return element(
    `li.wave.${tone}`, null,
    element(
      ".row", null,
      element("b", null, each.name),
      each.step !== "stopped" && element(`span.badge.${tone}`, null, word),
      element("span.dim.figure", null, `${each.updated} of ${each.clusters.length} updated`),
      each.gates.map((gate) => element("span.tag", null, gate)),
    ),
    element(".chips", null, worstFirst.slice(0, 8).map(chip), worstFirst.length > 8 && element("span.dim", null, `and ${worstFirst.length - 8} more`)),
    each.wait && element("p", null, `Waits for ${each.wait}`),
  );
}

function rollout(intent) {
  const move = (each) =>
    element("p", null, "Leaves ", viewLink("cluster", each.from), each.to.length > 0 && [" for ", clusterLinks(each.to)], `: ${each.reason}.`, each.wait && ` Waits for ${each.wait}.`);
  const { rollout: found } = intent;
  return element(
    "article.card.rollout", null,
    element(".row", null, element("b", null, viewLink("intent", intent.name)), found && element("span", null, found.text), found && element("span.dim", null, blame(intent.by))),
    found && element("ol.waves", null, found.waves.map((each) => wave(intent, each))),
    intent.moves.slice(0, 5).map(move),
    intent.moves.length > 5 && element("p.dim", null, `It leaves ${intent.moves.length - 5} more.`),
  );
}

function rolloutSection(intents) {
  const moving = intents.filter((intent) => intent.rollout || intent.moves.length);
  return moving.length > 0 && section("Rollouts and moves", null, limited("rollouts", moving, 4, (shown) => shown.map(rollout)));
}

function bar(name, share, text, kind) {
  const fill = element("i");
  fill.style.width = `${Math.min(share, 1) * 100}%`;
  return element(".use", null, element("span", { title: name }, name), element(`.bar${kind}`, { "aria-hidden": "true" }, fill), element("span.figure", null, text));
}

function poolSection(clusters) {
  const pools = clusters.flatMap((cluster) => cluster.pools.map((pool) => ({ ...pool, cluster: cluster.name })));
  const fullness = (pool) => Math.max(0, ...pool.uses.map((use) => use.share));
  const dearest = Math.max(...pools.map((pool) => pool.cost || 0)) || 1;
  const draw = (pool) =>
    element(
      "article.card.pool", null,
      element(".row", null, element("b", null, viewLink("cluster", pool.cluster)), element("span.dim", null, pool.name)),
      pool.uses.map((use) => bar(use.name.split("/").pop(), use.share, use.text, use.share > 1 ? ".bad" : use.share > 0.85 ? ".warn" : "")),
      pool.cost !== null && bar("cost", pool.cost / dearest, `${money(pool.cost)} a month`, ".money"),
    );
  const isLong = pools.length > 12;
  if (isLong) pools.sort((a, b) => fullness(b) - fullness(a));
  return pools.length > 0 && section("Pools", `${isLong ? "the fullest first; " : ""}cost is drawn against the dearest pool`, limited("pools", pools, 12, (shown) => element(".pools", null, shown.map(draw))));
}
