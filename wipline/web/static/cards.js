// A card's menu and keys.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { archive, remove } from "./archiving.js";
import { columnOf, canReorder, move, nudge } from "./moves.js";
import { byId, hasModifier, on } from "./page.js";
import { toggle } from "./selection.js";

let menuCard;

const change = (card, mutation, more) => attempt(card, () => mutate(mutation, { id: card.dataset.task, ...more }));

const ACTS = {
  move: (card, button) => move(card, byId(`step-${button.value}`)),
  up: (card) => nudge(card, -1),
  down: (card) => nudge(card, 1),
  edit: (card) => location.assign(`/tasks/${card.dataset.task}?view=details`),
  subtask: (card) => location.assign(`/tasks/${card.dataset.task}?view=details#subtask-title`),
  hold: (card) => change(card, "taskUpdate", { input: { held: true } }),
  release: (card) => change(card, "taskUpdate", { input: { held: false } }),
  archive: (card) => archive([card.dataset.task], card),
  delete: (card) => remove(card.dataset.task, card),
};

on("click", ".card .more", (button) => {
  const card = (menuCard = button.closest(".card"));
  const applies = {
    up: canReorder(card) && card.previousElementSibling,
    down: canReorder(card) && card.nextElementSibling,
    hold: card.dataset.held === "false",
    release: card.dataset.held === "true",
  };
  for (const item of byId("card-menu").querySelectorAll("button")) {
    item.hidden = item.dataset.card in applies && !applies[item.dataset.card];
    item.disabled = item.value === columnOf(card).dataset.step;
  }
});

on("click", "[data-card]", (item) => menuCard.isConnected && ACTS[item.dataset.card](menuCard, item));

const cardsIn = (column) => [...column.querySelectorAll(".card")];
const beside = (column, by) => (by < 0 ? column.previousElementSibling : column.nextElementSibling);

function neighbourOf(card, across, down) {
  let column = columnOf(card);
  const row = cardsIn(column).indexOf(card);
  if (down) return cardsIn(column)[row + down];
  do column = beside(column, across);
  while (column && !cardsIn(column).length);
  return column && (cardsIn(column)[row] ?? cardsIn(column).at(-1));
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  x: (card, { shiftKey }) => toggle(card, shiftKey),
  a: (card) => columnOf(card).querySelector(".pick-all input").click(),
  m: (card) => card.querySelector(".more").click(),
};

on("keydown", "body:has(#board)", (body, event) => {
  const card = event.target.closest(".card");
  if (hasModifier(event) || !(card || event.target === body)) return;
  if (card?.draggable) KEYS[event.key.toLowerCase()]?.(card, event);
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const [across, down] = ARROWS[event.key];
  if (!card) body.querySelector(".card .title")?.focus();
  else if (!event.shiftKey) neighbourOf(card, across, down)?.querySelector(".title").focus();
  else if (card.draggable) across ? move(card, beside(columnOf(card), across)) : nudge(card, down);
});
