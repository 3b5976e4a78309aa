// Elements, and figures as text. Data only ever becomes a text node or an attribute's value, never markup.

function element(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag || "div");
  if (classes.length) made.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes || {})) {
    if (value !== null && value !== undefined && value !== false) made.setAttribute(key, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

const joined = (items, between) => items.filter(Boolean).flatMap((item, index) => (index ? [between, item] : [item]));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const money = (amount) => amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const clock = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

function length(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) || ["s", 1];
  return `${Math.floor(Math.max(seconds, 0) / size)} ${unit}`;
}

// The address has the view and the filters, so that either can be shared or bookmarked.
const address = () => new URLSearchParams(location.hash.slice(1));

function addressWith(changes) {
  const all = Object.entries({ ...Object.fromEntries(address()), ...changes });
  return `#${new URLSearchParams(all.filter(([, value]) => value))}`;
}

function viewLink(kind, name, attributes) {
  const href = addressWith({ "show-intent": "", "show-cluster": "", [`show-${kind}`]: name });
  return element("a", { href, ...attributes }, name);
}
