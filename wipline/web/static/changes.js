// The Changes view: it fetches files and lines as they come into view, and keeps to the version that it shows.

import { mutate } from "./api.js";
import { drawing, painting, refresh } from "./live.js";
import { clearProblem } from "./notices.js";
import { afterEachPaint, byId, hasModifier, on } from "./page.js";

export const sectionOf = (path) => [...document.querySelectorAll(".changed")].find((each) => each.dataset.path === path);

async function load(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const part = await drawing(link.href);
  link.ariaBusy = null;
  if (!part || !link.isConnected) return;
  const [first, hadFocus] = [part.body.firstElementChild, link === document.activeElement];
  const lines = link.closest(".lines");
  painting(() => link.closest("[data-part]").replaceWith(...part.body.childNodes));
  if (hadFocus) (lines ?? first?.querySelector("summary, a"))?.focus({ preventScroll: true });
}

// The lines of a folded file are not in view, so they wait until it is opened.
const nearby = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && target.checkVisibility() && load(target)),
  { scrollMargin: "400px" },
);

function watchLinks() {
  nearby.disconnect();
  for (const link of document.querySelectorAll("[data-loads]")) nearby.observe(link);
}

afterEachPaint(watchLinks);
on("toggle", ".changed", (section) => section.querySelector("[data-loads]") && watchLinks());
on("click", "[data-loads]", (link, event) => {
  event.preventDefault();
  load(link);
});

function goTo(section) {
  section.open = true;
  section.scrollIntoView({ block: "start" });
  section.querySelector("summary").focus({ preventScroll: true });
}

// A file that is not on the page yet is reached by drawing the files again from that one.
document.addEventListener(
  "click",
  async (event) => {
    const link = event.target.closest(".names [data-path]");
    if (!link || hasModifier(event) || event.shiftKey) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (!sectionOf(link.dataset.path)) {
      const names = link.closest("ul");
      const { scrollTop } = names;
      history.pushState(null, "", link.href);
      await refresh();
      document.querySelector(".names ul")?.replaceWith(names);
      names.scrollTop = scrollTop;
      watchLinks();
    }
    if (sectionOf(link.dataset.path)) goTo(sectionOf(link.dataset.path));
  },
  { capture: true },
);

on("click", "#show-latest", async () => {
  document.querySelector("[data-pinned]")?.removeAttribute("data-pinned");
  await refresh(() => clearProblem(byId("verdicts")));
  byId("changes")?.focus();
});

// A person may have edited the folder, or written comments in another window.
function lookAtFolder() {
  const view = document.querySelector("#changes[data-refreshes]");
  // If this fails, the diff stays as the last turn left it.
  if (view) mutate("taskRefreshDiff", { id: view.dataset.task }).catch(() => {});
}

let known;
afterEachPaint(() => {
  if (byId("changes") !== known) lookAtFolder();
  known = byId("changes");
});
addEventListener("focus", () => {
  lookAtFolder();
  if (known) refresh();
});
