// Loads a column's cards as it is scrolled. The address says which card each area is drawn around, so live
// updates draw the same stretch, and the cards far behind are dropped.

import { refresh } from "./live.js";
import { byId } from "./page.js";

// How far out of sight the end of what is drawn can be when more is asked for.
const AHEAD_PX = 600;

const scrollTops = new WeakMap();
let views = [];

function isWithin(margin, element, scroller) {
  const [box, view] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  return box.bottom > view.top - margin && box.top < view.bottom + margin;
}

function drawAround(list, key) {
  const query = new URLSearchParams(location.search);
  if ((query.get(list.id) ?? "") === key) return;
  query.delete(list.id);
  if (key) query.append(list.id, key);
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

function loadTowards(scroller, list, isDownwards) {
  const link = byId(`${list.id}.${isDownwards ? "next" : "earlier"}`);
  const end = isDownwards ? list.lastElementChild : list.firstElementChild;
  if (!end || !isWithin(AHEAD_PX, end, scroller)) return;
  if (link) drawAround(list, link.dataset.middle);
  // Back at its start, an area shows its first cards again, whichever those come to be.
  else if (!isDownwards) drawAround(list, "");
}

document.addEventListener(
  "scroll",
  ({ target: scroller }) => {
    if (!scroller.matches?.(".areas")) return;
    const by = scroller.scrollTop - (scrollTops.get(scroller) ?? 0);
    scrollTops.set(scroller, scroller.scrollTop);
    if (by) for (const list of scroller.querySelectorAll(".cards")) loadTowards(scroller, list, by > 0);
  },
  { capture: true },
);

const topOf = (element) => element.getBoundingClientRect().top;
const isOutdated = (list) => list.dataset.middle !== (new URLSearchParams(location.search).get(list.id) ?? "");

// Only a person's scrolling loads cards.
function scrollQuietly(scroller, by) {
  scroller.scrollTop += by;
  scrollTops.set(scroller, scroller.scrollTop);
}

function viewOf(list) {
  const scroller = list.closest(".areas");
  const inSight = (within) => [...within.querySelectorAll(".card")].filter((card) => isWithin(0, card, scroller));
  const seen = [...inSight(list), ...inSight(scroller)].map((card) => ({ card, parent: card.parentElement, top: topOf(card) }));
  return { list, scroller, middle: list.dataset.middle, seen };
}

document.addEventListener("beforepaint", () => {
  views = [...document.querySelectorAll(".cards")].filter(isOutdated).map(viewOf);
});

// The cards that a person is looking at stay where they are when those above them come and go.
document.addEventListener("paint", () => {
  for (const { list, scroller, middle, seen } of views) {
    if (list.dataset.middle === middle) continue;
    const kept = seen.find(({ card, parent }) => card.parentElement === parent);
    scrollQuietly(scroller, kept ? topOf(kept.card) - kept.top : -scroller.scrollTop);
  }
});

// A reload, or the way back from a task, opens near where the column was left.
for (const card of document.querySelectorAll(".card[data-is-middle]")) {
  const scroller = card.closest(".areas");
  scrollQuietly(scroller, topOf(card) - topOf(scroller));
}
