// Moves a card on the board.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { tell } from "./notices.js";
import { byId, words } from "./page.js";

export const columnOf = (card) => card.closest(".column");
export const isActive = (card) => card.parentElement.matches(".active");

function sendMove(card, column, before) {
  const [taskId, stepId, beforeTaskId] = [card.dataset.task, column.dataset.step, before?.dataset.task];
  return mutate("taskMove", { input: { taskId, stepId, beforeTaskId, expectedStepId: columnOf(card).dataset.step } });
}

export async function move(card, column, before) {
  if (!column || column === columnOf(card)) return;
  if (!(await attempt(card, () => sendMove(card, column, before)))) return;
  tell(words("moved", { step: byId(`name-${column.dataset.step}`).textContent }));
  if (card.contains(document.activeElement)) card.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// With no card to go above, it goes last.
export function reorder(card, before) {
  if (!isActive(card) || before === card || before === card.nextElementSibling) return;
  const last = card.parentElement.lastElementChild;
  attempt(card, async () => {
    await sendMove(card, columnOf(card), before ?? last);
    // The API only puts a card above another.
    if (!before) await sendMove(last, columnOf(card), card);
  });
}

export function nudge(card, by) {
  const neighbour = by < 0 ? card.previousElementSibling : card.nextElementSibling;
  if (neighbour) by < 0 ? reorder(card, neighbour) : reorder(neighbour, card);
}
