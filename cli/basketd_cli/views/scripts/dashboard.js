// The dashboard asks its server for the page at the present address, and then once a second for what has changed in it.

const POLL_MS = 1000;
const SOON_MS = 50; // while answers are awaited. The server itself waits a moment for them.
const PATIENCE_MS = 15000; // a tunnel that has broken may never answer

let marks = []; // of the parts that are on the page
let latestRequest = 0;
let timer;

async function fetchNews() {
  const asked = address();
  for (const mark of marks) asked.append("has", mark);
  if (byId("technical-section").open && isOverview()) asked.set("technical", "");
  try {
    const response = await fetch(`news?${asked}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

// A hidden tab asks for nothing, and so costs the daemon nothing.
async function load() {
  clearTimeout(timer);
  const request = ++latestRequest;
  if (!document.hidden || isArriving) {
    const news = await fetchNews();
    if (request !== latestRequest) return;
    root.classList.toggle("is-lost", !news);
    if (news) show(news);
    if (news?.awaited) {
      await new Promise((resolve) => setTimeout(resolve, SOON_MS));
      return request === latestRequest ? load() : undefined;
    }
  }
  timer = setTimeout(load, POLL_MS);
}

// A list that is open, or a date that is being typed, is not drawn anew under the reader's hands.
function show({ parts, awaited, lagging, marks: newMarks }) {
  const focused = document.activeElement;
  const isChoosing = byId("choices").contains(focused) && (!isArriving || focused.matches("input"));
  marks = newMarks;
  if (parts.choices && isChoosing) {
    byId("choices").querySelector(".period").replaceWith(element("div", { innerHTML: parts.choices.html }).firstElementChild);
    marks = marks.filter((mark) => !mark.startsWith("choices"));
    delete parts.choices;
  }
  root.classList.toggle("is-lagging", lagging);
  draw(parts, { isComplete: !awaited });
}

addEventListener("DOMContentLoaded", () => byId("technical-section").addEventListener("toggle", load));
