// Menus, dialogs, and the keys that open them.

import { refresh } from "./live.js";
import { OPEN_OVERLAYS, thaw } from "./morph.js";
import { afterEachPaint, byId, hasModifier, isTyping, on } from "./page.js";

const MARGIN = 6;

let opener;

export function placeNear(overlay, anchor) {
  const near = anchor.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = overlay;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = near.bottom + height + 2 * MARGIN <= clientHeight;
  const top = fitsBelow ? near.bottom + MARGIN / 2 : near.top - height - MARGIN / 2;
  overlay.style.left = `${Math.max(MARGIN, Math.min(near.left, clientWidth - width - MARGIN))}px`;
  overlay.style.top = `${Math.max(MARGIN, top)}px`;
}

const itemsOf = (menu) => [...menu.querySelectorAll("a, button:not([hidden], :disabled)")];

on("click", "[popovertarget]", (button) => (opener = button));

on("beforetoggle", ".menu", (menu, { newState }) => {
  if (newState !== "open") return;
  // It has no size until it is open, and a frame comes before it is seen.
  requestAnimationFrame(() => {
    placeNear(menu, opener);
    if (!menu.contains(document.activeElement)) itemsOf(menu)[0]?.focus({ preventScroll: true });
  });
});

on("click", ".menu :is(a, button)", (item) => item.closest(".menu").hidePopover());

on("keydown", ".menu", (menu, event) => {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const items = itemsOf(menu);
  items.at((items.indexOf(document.activeElement) + by) % items.length).focus();
});

on("click", "[data-opens]", (button) => byId(button.dataset.opens).showModal());
on("click", "[data-closes]", (button) => button.closest("dialog").close());

// What is open is not repainted, so it catches up when it closes.
const behind = new WeakSet();
afterEachPaint(() => document.querySelectorAll(OPEN_OVERLAYS).forEach((each) => behind.add(each)));

function catchUp(overlay) {
  if (overlay.matches(OPEN_OVERLAYS)) return;
  thaw(overlay.querySelector("form"));
  if (behind.delete(overlay)) refresh();
}

on("toggle", "#page .menu", catchUp);
on("close", "#page dialog", catchUp);

on("keydown", "body", (_, event) => {
  const target = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!target || isTyping(event) || hasModifier(event)) return;
  event.preventDefault();
  target.click();
});
