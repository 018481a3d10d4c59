// Drag and drop, by the browser's own means.

import { freeze, thaw } from "./morph.js";
import { columnOf, canReorder, move, reorder } from "./moves.js";
import { on } from "./page.js";
import { refresh } from "./live.js";

let dragged;
let marked = [];

function cardBelow(column, y) {
  const isBelow = (card) => card.getBoundingClientRect().top + card.offsetHeight / 2 > y;
  return [...column.querySelectorAll(".by-hand > .card")].find(isBelow) ?? null;
}

function mark(...elements) {
  for (const element of marked) element.classList.remove("drop");
  marked = elements.filter(Boolean);
  for (const element of marked) element.classList.add("drop");
}

on("dragstart", ".card", (card, { dataTransfer }) => {
  dragged = card;
  dataTransfer.effectAllowed = "move";
  dataTransfer.setData("text/plain", card.querySelector(".title").href);
  // Cards that shifted under the pointer would be dropped at the wrong position.
  freeze(card.closest("#columns"));
});

on("dragover", ".column", (column, event) => {
  if (!dragged || (column === columnOf(dragged) && !canReorder(dragged))) return mark();
  event.preventDefault();
  mark(column, cardBelow(column, event.clientY));
});

on("drop", ".column", (column, event) => {
  if (!dragged) return;
  event.preventDefault();
  const before = cardBelow(column, event.clientY);
  if (column === columnOf(dragged)) reorder(dragged, before);
  else move(dragged, column, before);
});

on("dragend", "#columns", (columns) => {
  dragged = null;
  mark();
  thaw(columns);
  refresh();
});
