// All HTML here comes from the templates, which escape it. An itemset's address follows the # in the page's own.
const byId = (id) => document.getElementById(id);
const [dialog, about, search, found] = ["detail", "about", "search", "found"].map(byId);
const isLive = "live" in document.body.dataset;
const UNREACHABLE = '<p class="empty">The dashboard does not answer.</p>';

async function fetched(path) {
  const response = await fetch(path).catch(() => null);
  return response?.ok ? response.text() : UNREACHABLE;
}

const linkLike = (link, within) => [...within.querySelectorAll("a")].find((each) => each.getAttribute("href") === link.getAttribute("href"));

function replace(element, html) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.innerHTML = html;
  if (focused) linkLike(focused, element)?.focus({ preventScroll: true });
}

let opener = null; // the link that opened the dialog, and its part, which may be drawn again meanwhile

async function showItemset({ again = false } = {}) {
  const address = location.hash.slice(1);
  const isWanted = () => address === location.hash.slice(1);
  if (!address.startsWith("item=")) return dialog.close();
  if (!again) about.innerHTML = '<p class="empty">Working it out…</p>';
  if (!dialog.open) {
    opener = { link: document.activeElement, part: document.activeElement.closest("[data-part]") };
    dialog.showModal();
  }
  if (!again) byId("close").focus();
  const html = isLive ? await fetched(`itemset?${address}`) : byId(address)?.innerHTML;
  if (!isWanted()) return;
  const before = again && about.querySelector("[data-later]")?.innerHTML;
  replace(about, html ?? '<p class="empty">This report has no page for that.</p>');
  const later = about.querySelector("[data-later]");
  if (later && before) later.innerHTML = before;
  if (later) replace(later, await fetched(later.dataset.later));
}

addEventListener("hashchange", () => showItemset());
byId("close").onclick = () => dialog.close();
dialog.onclick = (event) => event.target === dialog && dialog.close();
dialog.onclose = () => {
  if (dialog.open) return;
  if (location.hash) history.pushState(null, "", location.href.split("#")[0]);
  (opener?.part ? linkLike(opener.link, opener.part) : null)?.focus({ preventScroll: true });
};

async function findProducts() {
  const typed = search.value;
  if (isLive) {
    const html = await fetched(`products?${new URLSearchParams({ match: typed })}`);
    if (typed !== search.value) return;
    found.innerHTML = html;
  } else {
    const words = typed.normalize().toLowerCase().split(/\s+/);
    for (const row of found.querySelectorAll("li")) row.hidden = !words.every((word) => row.dataset.words.toLowerCase().includes(word));
  }
  found.hidden = !typed.trim();
}

let searching;
search.oninput = () => (searching = findProducts());
search.parentElement.onkeydown = async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) event.preventDefault();
  await searching;
  const stops = [search, ...(found.hidden ? [] : found.querySelectorAll("li:not([hidden]) a"))];
  if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
  if (event.key === "Enter" && event.target === search) stops[1]?.click();
  if (event.key === "Escape") found.hidden = true, search.focus();
};
addEventListener("click", (event) => event.target !== search && (found.hidden = true));
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !dialog.open) event.preventDefault(), search.select(), search.focus();
});

byId("theme").onclick = () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
};

// A hidden tab asks for nothing, and so costs the daemon nothing.
async function keepUp(marks = {}) {
  let pause = 1000;
  if (!document.hidden) {
    try {
      const news = await (await fetch(`news?${new URLSearchParams(marks)}`)).json();
      for (const [name, html] of Object.entries(news.parts)) replace(document.querySelector(`[data-part="${name}"]`), html);
      for (const part of document.querySelectorAll("[data-part]")) part.classList.toggle("lagging", news.lagging.includes(part.dataset.part));
      if (dialog.open && marks.sales && news.parts.sales) showItemset({ again: true });
      marks = news.marks;
      if (news.soon) pause = 150;
      byId("lost").hidden = true;
    } catch {
      byId("lost").hidden = false;
    }
  }
  setTimeout(keepUp, pause, marks);
}

showItemset();
if (isLive) keepUp();
