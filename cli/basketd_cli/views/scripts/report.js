// The report holds an edition for each choice that it offers: its pages, and a row for each of its products.
// reporting.py embeds them, compressed. Each is unpacked when it is first needed.

const IGNORED = new RegExp(RULES.ignored, "gu");
const unpacked = new Map();
let shown = null; // the address of the page that was drawn last

function embedded(id, parse = JSON.parse) {
  if (!unpacked.has(id)) {
    const bytes = Uint8Array.from(atob(byId(id).textContent), (each) => each.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(id, new Response(stream).text().then(parse));
  }
  return unpacked.get(id);
}

const productsOf = (edition) =>
  embedded(`products-${edition}`, (lines) => lines.split("\n").filter(Boolean).map((line) => JSON.parse(line)));

// As `searchable` in basketd/output/searching.py.
const searchable = (text) =>
  text.normalize("NFKD").replace(IGNORED, "").toUpperCase().replace(/[^ -~]/gu, (each) => RULES.letters[each] ?? each);

function matching(products, typed) {
  const words = searchable(typed).split(/\s+/);
  return products.filter((product) => {
    product.text ??= searchable([...product.items, ...product.names, ...product.groups].join(" "));
    return words.every((word) => product.text.includes(word));
  });
}

// An edition differs from the first in one choice. Where two are asked for, the one that was made last wins.
function editionFor(editions, asked, before) {
  const agrees = (edition, name) => edition[name] === (asked.get(name) ?? "");
  const isNew = (name) => asked.get(name) !== before.get(name);
  const fit = (edition) => CHOICES.reduce((sum, name) => sum + agrees(edition, name) * (isNew(name) ? CHOICES.length : 1), 0);
  return editions.indexOf(editions.reduce((best, edition) => (fit(edition) > fit(best) ? edition : best)));
}

async function viewAt(asked, edition, pages) {
  if (asked.has("bundle")) {
    const items = JSON.stringify(asked.getAll("bundle"));
    return pages.bundles.find((bundle) => JSON.stringify(bundle.items) === items);
  }
  if (asked.has("item")) {
    const item = asked.get("item");
    const product = (await productsOf(edition)).find((each) => each.items[0] === item);
    return product && { html: pages.product, product, change: Object.hasOwn(pages.changes, item) ? pages.changes[item] : null };
  }
  if (asked.has("find")) {
    const found = matching(await productsOf(edition), asked.get("find"));
    return { html: pages.found, found: found.slice(0, RULES.found), total: found.length };
  }
  return { html: pages.overview };
}

async function load() {
  const hash = location.hash;
  const asked = address();
  const editions = await embedded("editions");
  const isOpening = !shown && !hash;
  const edition = isOpening ? 0 : editionFor(editions, asked, shown ?? new URLSearchParams());
  const pages = await embedded(`pages-${edition}`);
  const view = (await viewAt(asked, edition, pages)) ?? { html: pages.missing };
  if (hash !== location.hash) return;
  for (const [name, value] of Object.entries(editions[edition])) {
    if (value) asked.set(name, value);
    else asked.delete(name);
  }
  if (String(asked) !== String(address())) history.replaceState(history.state, "", `#${asked}`);
  byId("home").href = linkTo({});
  shown = asked;
  draw({ attention: { html: pages.attention }, choices: { html: pages.choices }, view });
}
