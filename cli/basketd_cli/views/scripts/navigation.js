// Links, Back, the search box, the choices and the theme.
// What follows the # says which page is shown: a level, a store and a period, and an item, a bundle or words to find.
// dashboard.js or report.js supplies `load()`, which gets the parts of that page and gives them to `draw`.

const root = document.documentElement;
const CHOICES = ["level", "store", "period"];
const PAGES = ["item", "bundle", "find"];
const address = () => new URLSearchParams(location.hash.slice(1));
const isOverview = () => !PAGES.some((page) => address().has(page));

let isArriving = false; // whether the page at this address is still to be drawn in full

// The address of another page under the same choices, or with those that are given changed.
function linkTo(changes) {
  const kept = [...address()].filter(([name]) => CHOICES.includes(name));
  const parts = Object.entries({ ...Object.fromEntries(kept), ...changes });
  return `#${new URLSearchParams(parts.filter(([name, value]) => value || name === "find"))}`;
}

// Where the reader is on the page. It is kept in the history, and through a redraw.
function place() {
  const focused = document.activeElement;
  return {
    scroll: scrollY,
    opened: [...document.querySelectorAll("details[id][open]")].map((each) => each.id),
    focusedId: focused.id || (focused.matches("summary") && focused.parentElement.id),
    focusedLink: focused.getAttribute("href"),
  };
}

function returnTo({ scroll, opened, focusedId, focusedLink }) {
  for (const id of opened) byId(id)?.setAttribute("open", "");
  const named = focusedId && byId(focusedId);
  const linked = [...document.querySelectorAll("main a")].find((each) => each.getAttribute("href") === focusedLink);
  (named?.matches?.("details") ? named.firstElementChild : named || linked)?.focus({ preventScroll: true });
  if (scroll !== scrollY) scrollTo(0, scroll);
}

// `parts` has the new content of some elements, by their ids.
function draw(parts, { isComplete = true } = {}) {
  const before = place();
  for (const [id, part] of Object.entries(parts)) {
    byId(id).innerHTML = part.html;
    if (part.product) fillProduct(part);
    if (part.found) fillFound(part);
  }
  if (Object.keys(parts).length) returnTo(before);
  root.classList.remove("is-loading");
  for (const id of ["attention", "technical-section"]) byId(id).hidden = !isOverview();
  if (!isArriving || !isComplete) return;
  isArriving = false;
  if (history.state?.place) return returnTo(history.state.place);
  scrollTo(0, 0);
  if (!document.activeElement.matches("input, select")) byId("view").querySelector("h2[tabindex]")?.focus();
}

function arrive() {
  isArriving = true;
  root.classList.add("is-loading");
  byId("back").hidden = isOverview();
  byId("home").href = linkTo({});
  const words = address().get("find") ?? "";
  if (byId("search").value !== words) byId("search").value = words;
  return load();
}

function go(link, { replace = false } = {}) {
  if (replace) {
    history.replaceState({ isInside: history.state?.isInside }, "", link);
  } else {
    history.replaceState({ ...history.state, place: place() }, "");
    history.pushState({ isInside: true }, "", link);
  }
  return arrive();
}

// The button does what the browser's Back does, unless that would leave these pages.
function goBack() {
  if (history.state?.isInside) history.back();
  else go(linkTo({}), { replace: true });
}

function followLink(event) {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
}

// A product's page stays open under another store or period, and a search under any choice.
function choose({ target }) {
  const isDate = target.matches("#from, #to");
  if (!(isDate || target.matches("[data-choice]"))) return;
  if (isDate && !["from", "to"].every((id) => byId(id).value >= "1900")) return; // a year is still being typed
  const change = isDate ? { period: `${byId("from").value}..${byId("to").value}` } : { [target.id]: target.value };
  if (address().has("find")) change.find = address().get("find");
  if (address().has("item") && target.id !== "level") change.item = address().get("item");
  const link = linkTo(change);
  go(link, { replace: isDate });
}

function listenToSearch() {
  const search = byId("search");
  let searching;
  search.addEventListener("input", () => {
    searching = go(linkTo({ find: search.value }), { replace: address().has("find") });
  });
  search.addEventListener("keydown", async ({ key }) => {
    if (key !== "Enter" && key !== "ArrowDown") return;
    await searching;
    const first = document.querySelector("#found a");
    first?.focus();
    if (key === "Enter") first?.click();
  });
}

function onKey(event) {
  const row = event.target.closest("#found li");
  if (event.key === "/" && !event.target.matches("input")) {
    byId("search").focus();
    byId("search").select();
  } else if (event.key === "Escape" && !isOverview()) {
    goBack();
  } else if (event.key === "ArrowDown" && (row || event.target.id === "search")) {
    row?.nextElementSibling?.querySelector("a").focus();
  } else if (event.key === "ArrowUp" && row) {
    (row.previousElementSibling?.querySelector("a") ?? byId("search")).focus();
  } else {
    return;
  }
  event.preventDefault();
}

// A browser may forbid storage, as some do for a file. The theme then lasts until the page is closed.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem("basketd-theme", root.dataset.theme));
}

root.classList.add("scripted");
withStorage((storage) => (root.dataset.theme = storage.getItem("basketd-theme") ?? ""));
history.scrollRestoration = "manual";

addEventListener("DOMContentLoaded", () => {
  addEventListener("popstate", arrive);
  addEventListener("click", followLink);
  addEventListener("change", choose);
  addEventListener("keydown", onKey);
  byId("back").addEventListener("click", goBack);
  byId("theme").addEventListener("click", switchTheme);
  listenToSearch();
  arrive();
});
