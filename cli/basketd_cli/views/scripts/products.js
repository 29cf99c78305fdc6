// Fills in the frames of a product's page and of a search, from the rows of `profiles` and `products`.
// A shop's own text only ever goes into a page as text, never as HTML.

const byId = (id) => document.getElementById(id);
const RULES = JSON.parse(byId("rules").textContent); // the rules for text that Python has too
const CONTROLS = new RegExp(RULES.controls, "gu");
const FEW_BASKETS = 10;
const ENOUGH_FOR_PARTNERS = 20;

const number = (value, places = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places });
const readable = (text) => text.replace(CONTROLS, "").replace(/\p{Cc}/gu, "\ufffd");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Give each data-slot its text or elements, and remove each data-if whose condition does not hold.
function fill(root, slots, conditions = {}) {
  for (const each of root.querySelectorAll("[data-if]")) {
    if (!conditions[each.dataset.if]) each.remove();
  }
  for (const each of root.querySelectorAll("[data-slot]")) {
    each.replaceChildren(...[slots[each.dataset.slot] ?? ""].flat());
  }
}

// A display name ends in the product's id where others share it. Here every id is shown, in a style of its own.
function nameOf(item, name) {
  const ending = ` (${item})`;
  const bare = name.endsWith(ending) ? name.slice(0, -ending.length) : name;
  const code = bare === item ? [] : [" ", element("bdi", { className: "code" }, readable(item))];
  return element("bdi", { className: "name" }, readable(bare), ...code);
}

function productRow(templateId, item, slots, conditions) {
  const row = byId(templateId).content.firstElementChild.cloneNode(true);
  row.querySelector("a").href = linkTo({ item });
  fill(row, slots, conditions);
  return row;
}

function fillFound({ found, total }) {
  const results = found.map(({ items: [item], names: [name], groups, window_support }) =>
    productRow("result", item, {
      name: nameOf(item, name),
      groups: groups
        .filter((group) => group && name !== `${group} (${item})`)
        .flatMap((group, place) => [place ? " · " : "", element("bdi", {}, readable(group))]),
      baskets: number(window_support),
    }),
  );
  fill(byId("found"), { results, total: number(total) }, { some: total, none: !total, more: total > found.length });
}

function fillProduct({ product, change }) {
  const page = byId("product");
  const item = product.items[0];
  const amount = (value, wholeFrom = 1000) => {
    const isWhole = Math.abs(value) >= wholeFrom || (page.dataset.basis !== "money" && Number.isInteger(value));
    return (value < 0 ? "−" : "") + page.dataset.sign + number(Math.abs(value), isWhole ? 0 : 2);
  };
  for (const row of page.querySelectorAll("[data-items]")) {
    if (!JSON.parse(row.dataset.items).includes(item)) row.remove();
  }
  drawDays(page.querySelector(".chart"), product, amount);
  const hasPartners = product.partners.length > 0;
  const slots = {
    ...change,
    name: nameOf(item, product.names[0]),
    groups: groupLinks(JSON.parse(page.dataset.levels), product.groups),
    utility: amount(product.utility),
    baskets: number(product.window_support),
    refunded: amount(product.refunded ?? 0),
    "span-baskets": number(product.span_support),
    partners: product.partners.map((_, place) => partnerRow(product, place)),
  };
  fill(page, slots, {
    rising: change?.rising,
    falling: change && !change.rising,
    changed: change,
    steady: !change,
    refunded: product.refunded > 0,
    rare: !hasPartners && product.span_support < ENOUGH_FOR_PARTNERS,
    alone: !hasPartners && product.span_support >= ENOUGH_FOR_PARTNERS,
    bundled: page.querySelector("[data-items]"),
  });
}

function groupLinks(levels, groups) {
  const link = (group, place) =>
    element("a", { href: linkTo({ level: levels[place], item: group }) }, element("bdi", { className: "name" }, readable(group)));
  const links = groups.map((group, place) => group && link(group, place)).filter(Boolean);
  return links.flatMap((each, place) => [place ? ", in " : "In ", each]);
}

function partnerRow(product, place) {
  const item = product.partners[place];
  const together = product.together[place];
  const times = together / product.chance[place];
  const share = `${Math.max(1, Math.round((100 * together) / product.span_support))}%`;
  const slots = {
    name: nameOf(item, product.partner_names[place]),
    together: number(together),
    times: times >= 10 ? number(times) : String(Number(times.toFixed(1))),
    share,
  };
  const row = productRow("partner", item, slots, { few: together < FEW_BASKETS });
  row.querySelector(".meter span").style.width = share;
  return row;
}

// The frame has an empty bar for each day. The scale is that of `Chart.top` in charts.py.
function drawDays(chart, product, amount) {
  if (!chart) return;
  const highest = Math.max(1, ...product.day_utilities);
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(highest / 4)));
  const top = Math.ceil(highest / step) * step;
  chart.querySelectorAll(".scale span").forEach((label, place) => (label.textContent = amount(top * (1 - place / 2), 0)));
  const bars = chart.querySelectorAll(".bars i");
  product.days.forEach((day, place) => {
    const value = product.day_utilities[place];
    bars[day].style.setProperty("--height", `${(100 * Math.max(value, 0)) / top}%`);
    bars[day].title = `${bars[day].title.split(":")[0]}: ${amount(value)}`;
  });
}
