// Drawing the view that the address names, and keeping it current.

const POLL_MS = 2000;
const PATIENCE_MS = 6000;
const part = (id) => document.getElementById(id);
const unfolded = new Set();
let fleet;
let heardAt = performance.now();
let isLost = false;

function take(data) {
  fleet = { ...data, intentNamed: new Map(data.intents.map((intent) => [intent.name, intent])) };
  const troubled = new Set(data.attention.filter((item) => item.severity === "error").map((item) => item.intent));
  for (const intent of fleet.intents) {
    intent.on = new Map(intent.targets.flatMap((target) => target.clusters.map((name) => [name, target])));
    intent.hasError = troubled.has(intent.name);
    intent.words = [intent.name, intent.namespace, intent.tenant, ...labelsOf(intent)].join(" ").toLowerCase();
    for (const target of intent.targets) target.words = [target.summary, target.chart, ...target.images, target.message].join(" ").toLowerCase();
  }
}

function drawHeader() {
  const hasErrors = fleet.attention.some((item) => item.severity === "error");
  const verdict = isLost ? "Unknown" : !fleet.name && hasErrors ? "No state has been read" : fleet.verdict;
  const [tone, mark] = LOOKS[isLost ? "Unknown" : hasErrors ? "Failed" : fleet.healthy ? "Healthy" : "Progressing"];
  document.title = `${mark} ${verdict} · ${fleet.name || "Fleet"}`;
  part("top").replaceChildren(
    element("h1", null, element("a", { href: "#" }, fleet.name ? `Fleet ${fleet.name}` : "Fleet")),
    element(`span.badge.${tone}`, { id: "verdict" }, `${mark} ${verdict}`),
    element("span.dim", null, fleet.commit && [`${fleet.branch} at `, element("code", null, fleet.commit.slice(0, 7))]),
    element("span.figure", { id: "fresh" }),
  );
  const warning = isLost && `The controller does not answer. This is how things stood at ${clock(fleet.asOf)}.`;
  if (part("lost").textContent !== (warning || "")) part("lost").replaceChildren(warning ? element("p", null, element("span", null, warning)) : "");
}

function drawFilters() {
  const form = part("filters");
  if (!form.elements.q) {
    form.append(element("input", { name: "q", type: "search", "aria-label": "Search", placeholder: "Search names, images, messages (/)", autocomplete: "off" }));
  }
  const choices = {
    health: ["Not healthy", ...fleet.summaries],
    cluster: fleet.clusters.map((cluster) => cluster.name),
    label: [...fleet.intents, ...fleet.clusters].flatMap(labelsOf).sort(),
    tenant: fleet.intents.map((intent) => intent.tenant).sort(),
  };
  for (const [name, found] of Object.entries(choices)) {
    const title = name[0].toUpperCase() + name.slice(1);
    const select = form.elements[name] || form.appendChild(element("select", { name, "aria-label": title }));
    const values = [...new Set([...found, address().get(name)])].filter(Boolean);
    if (select.dataset.values !== String(values)) {
      select.dataset.values = values;
      select.replaceChildren(element("option", { value: "" }, title), ...values.map((value) => element("option", null, value)));
    }
    select.hidden = !values.length;
  }
  for (const field of form.elements) {
    const value = address().get(field.name) || "";
    if (field.value !== value) field.value = value;
  }
}

function view() {
  const [intent, cluster] = [address().get("show-intent"), address().get("show-cluster")];
  part("filters").hidden = Boolean(intent || cluster) || !fleet.name;
  if (!intent && !cluster) return fleetView();
  const found = intent ? fleet.intentNamed.get(intent) : fleet.clusters.find((each) => each.name === cluster);
  if (!found) return [title(intent || cluster), element("p.card.empty", null, "The fleet has nothing of this name.")];
  return intent ? intentView(found) : clusterView(found);
}

// What has the focus, and how far the grid is scrolled, outlast a redraw.
function draw() {
  const controls = () => [...document.querySelectorAll("header a, main :is(a, button, [tabindex='0'])")];
  const identity = (control) => control.id || control.dataset.unfold || control.getAttribute("href");
  const alike = (key) => controls().filter((control) => identity(control) === key);
  const focused = document.activeElement;
  const key = controls().includes(focused) && identity(focused);
  const index = alike(key).indexOf(focused);
  const { scrollTop = 0, scrollLeft = 0 } = part("grid") || {};
  drawHeader();
  drawFilters();
  part("view").replaceChildren(...view().filter(Boolean));
  part("grid")?.scrollTo(scrollLeft, scrollTop);
  if (key) (alike(key)[index] || alike(key)[0] || part("view")).focus({ preventScroll: true });
  tick();
}

// Ages go by the controller's clock, as the browser's may be wrong.
function tick() {
  part("fresh").textContent = fleet.asOf ? `${fleet.live ? (isLost ? "Not live" : "Live") : "Recorded"}, as of ${clock(fleet.asOf)}` : "";
  if (!fleet.live) return;
  const now = Date.parse(fleet.asOf) + performance.now() - heardAt;
  for (const time of document.querySelectorAll("time[datetime]")) {
    const moment = fleet.answered[time.dataset.cluster] || time.dateTime;
    time.textContent = `${length((now - Date.parse(moment)) / 1000)} ago`;
    time.title = clock(moment);
  }
}

async function poll() {
  const [wasLost, version] = [isLost, fleet.version];
  try {
    const answer = await fetch(`page.json?version=${version}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const data = await answer.json();
    if (data.version === version) Object.assign(fleet, data);
    else take(data);
    [heardAt, isLost] = [performance.now(), false];
  } catch {
    isLost = true;
  }
  setTimeout(poll, POLL_MS);
  if (isLost !== wasLost || fleet.version !== version) draw();
  else tick();
}

part("filters").addEventListener("submit", (event) => {
  event.preventDefault();
  part("view").querySelector("#grid tbody a")?.focus();
});
part("filters").addEventListener("input", ({ target }) => {
  history.replaceState(null, "", addressWith({ [target.name]: target.value }));
  draw();
});
part("view").addEventListener("click", ({ target }) => {
  if (target.dataset.unfold) {
    unfolded.add(target.dataset.unfold);
    draw();
  } else if (target.closest("td") && target.closest("tr").dataset.href) {
    location.hash = target.closest("tr").dataset.href;
  }
});
addEventListener("keydown", (event) => {
  const search = part("filters").elements.q;
  if (event.key === "/" && event.target !== search && !part("filters").hidden) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("hashchange", () => {
  draw();
  scrollTo(0, 0);
  part("view").focus({ preventScroll: true });
});

take(JSON.parse(part("data").textContent));
draw();
if (fleet.live && location.protocol !== "file:") setTimeout(poll, POLL_MS);
