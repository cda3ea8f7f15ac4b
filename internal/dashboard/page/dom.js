// Text only ever becomes a text node or an attribute, so no data is read as markup.
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}
const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
const faint = (text) => h("p", { class: "faint" }, text);
const failure = (error) => h("p", { class: "bad message", role: "alert" }, error.message);
const parameters = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
const href = (place) => "#" + parameters(place);
const link = (place, text, current) => h("a", { href: href(place), "aria-current": current && "page" }, text);

const number = (n) => n.toLocaleString("en-US");
const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;
const moment = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return bytes ? `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}` : "–";
}

// A heading that starts with > is that of a column of numbers.
function table(headings, rows) {
  const align = (i) => ({ class: headings[i].startsWith(">") && "number" });
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, headings.map((text, i) => h("th", align(i), text.replace(">", ""))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, i) => h("td", align(i), cell)))))));
}

// later returns a box that shows what a promise gives, or why it failed.
function later(promise) {
  const box = h("div", { "aria-busy": "true" }, faint("Loading…"));
  promise.catch(failure).then((content) => {
    box.replaceChildren(...[content].flat().filter(Boolean));
    box.removeAttribute("aria-busy");
  });
  return box;
}

async function api(path, values = {}, body) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`/api/${path}?${parameters({ ...values, token })}`, body == null ? {} : { method: "POST", body })
    .catch(() => Promise.reject(new Error("silt is no longer serving this page.")));
  if (response.status === 403) throw new Error(await response.text());
  const answer = await response.json();
  if (!response.ok) throw new Error([answer.error, answer.hint].filter(Boolean).join("\n"));
  return answer;
}
