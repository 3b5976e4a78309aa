// The view of the whole fleet, as far as the filters let it through.

const MOST_NAMED_COLUMNS = 8;
const labelsOf = (thing) => Object.entries(thing.labels).map(([key, value]) => `${key}=${value}`);
const rank = (summary) => fleet.summaries.indexOf(summary);
const versionOf = (target) => target.chart || target.images.map((image) => image.replace(/^[^/]*[.:][^/]*\//, "").replace(/(@sha256:.{7}).*/, "$1")).join(", ");

// Of one image at several tags, the name is said once.
function withoutRepeat(version, index, all) {
  const name = all[0].replace(/[^: ]*$/, "");
  return index && name && version.startsWith(name) ? version.slice(name.length) : version;
}

function filtered() {
  const { q = "", health, cluster, label, tenant } = Object.fromEntries(address());
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (...texts) => words.every((word) => texts.some((text) => text.includes(word)));
  const hasHealth = (summary) => !health || (health === "Not healthy" ? summary !== "Healthy" : summary === health);
  const labelled = new Set(fleet.clusters.filter((each) => labelsOf(each).includes(label)).map((each) => each.name));
  const intents = [];
  for (const intent of fleet.intents.filter((each) => !tenant || each.tenant === tenant)) {
    const hasLabel = !label || labelsOf(intent).includes(label);
    const on = [...intent.on].filter(([name, target]) =>
      (!cluster || name === cluster) && (hasLabel || labelled.has(name)) && hasHealth(target.summary) && hasWords(intent.words, target.words, name));
    // One that is held has something wrong with it, although what it runs may be healthy.
    const isShownAnyway = !cluster && hasLabel && hasWords(intent.words) && (health ? health === "Not healthy" && intent.hasError : !intent.on.size);
    const worst = intent.hasError ? -1 : Math.min(fleet.summaries.length, ...on.map(([, target]) => rank(target.summary)));
    if (on.length || isShownAnyway) intents.push({ intent, on: new Map(on.length || !isShownAnyway ? on : intent.on), worst });
  }
  const isNarrowed = Boolean(words.length || health || cluster || label || tenant);
  const used = new Set(intents.flatMap(({ on }) => [...on.keys()]));
  const clusters = fleet.clusters.filter(({ name }) => !isNarrowed || used.has(name) || name === cluster);
  const names = new Set(intents.map(({ intent }) => intent.name));
  const concerns = (item) => {
    const isHere = !item.clusters.length || item.clusters.some((name) => used.has(name) || name === cluster);
    return !isNarrowed || (isHere && (!item.intent || names.has(item.intent)));
  };
  return { intents: intents.sort((a, b) => a.worst - b.worst), clusters, attention: fleet.attention.filter(concerns), isNarrowed };
}

function tiles() {
  const tile = (title, ...body) => element(".card", null, element("dt", null, title), element("dd", null, body));
  const figure = (text) => element("b.figure", null, text);
  const total = Object.values(fleet.tally).reduce((sum, count) => sum + count, 0);
  const states = Object.entries(fleet.tally).map(([word, count]) =>
    badge(word, `${count.toLocaleString("en")} ${word}`, "a", { href: addressWith({ health: word }) }));
  return element(
    "dl.tiles", null,
    tile(`Targets of ${counted(fleet.intents.length, "intent")}`, figure(total.toLocaleString("en")), " ", joined(states, " ")),
    tile("Clusters that answer", figure(`${fleet.clusters.filter((each) => each.reachable).length} of ${fleet.clusters.length}`)),
    tile("Rolling out", figure(String(fleet.intents.filter((each) => each.rollout && !each.rollout.failed).length))),
    tile("Cost a month", figure(fleet.cost === null ? "–" : money(fleet.cost))),
  );
}

function grid(rows, clusters) {
  const isDense = clusters.length > MOST_NAMED_COLUMNS;
  const heading = (cluster) => {
    const isDown = cluster.reachable === false;
    const link = viewLink("cluster", cluster.name, { class: isDown && "down", tabindex: isDense && !isDown && -1 });
    if (isDown) link.prepend("✕ ");
    return element("th.cell", { scope: "col" }, link);
  };
  const cell = (target, name) => {
    if (!target) return element("td.cell");
    const text = [element("span.where", null, name), element("span.word", null, target.summary, target.revision && ` · r${target.revision}`)];
    const title = [`${name}: ${target.summary}`, versionOf(target), target.message].filter(Boolean).join("\n");
    return element("td.cell", null, badge(target.summary, text, "span", { title, role: "img", "aria-label": title }));
  };
  const row = ({ intent, on }) => {
    const versions = [...new Set([...on.values()].map(versionOf))].filter(Boolean).map(withoutRepeat).join(" | ");
    return element(
      "tr", { "data-href": viewLink("intent", intent.name).hash },
      element("th", { scope: "row" }, viewLink("intent", intent.name, { class: intent.hasError && "down" })),
      clusters.map(({ name }) => cell(on.get(name), name)),
      element("td.version.dim", { title: versions }, versions),
      element("td.cost.figure", null, intent.cost !== null && money(intent.cost)),
    );
  };
  const head = element("tr", null, element("th", { scope: "col" }, "Intent"), clusters.map(heading), element("th", { scope: "col" }, "Version"), element("th.cost", { scope: "col" }, "Cost a month"));
  return element(
    `.card.scroll${isDense ? ".dense" : ""}`, { id: "grid", tabindex: 0, role: "group", "aria-label": "Intents by cluster" },
    element("table", null, element("thead", null, head), element("tbody", null, rows.map(row))),
  );
}

function fleetView() {
  const { intents, clusters, attention, isNarrowed } = filtered();
  if (!fleet.name) return [attentionSection(attention)];
  const note = `${isNarrowed ? `${intents.length} of ` : ""}${counted(fleet.intents.length, "intent")}, the worst first`;
  return [
    attentionSection(attention),
    tiles(),
    rolloutSection(intents.map(({ intent }) => intent)),
    section("Intents by cluster", note, intents.length
      ? limited("grid", intents, 40, (shown) => grid(shown, clusters))
      : element("p.card.empty", null, isNarrowed ? "Nothing matches these filters." : "There are no intents.")),
    poolSection(clusters),
  ];
}
