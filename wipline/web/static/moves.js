// Moves cards on the board, and says where they came to rest.

import { attempt } from "./actions.js";
import { answerIn, query } from "./api.js";
import { tell } from "./notices.js";
import { byId, numberText, words } from "./page.js";

export const columnOf = (card) => card.closest(".column");
export const canReorder = (card) => card.parentElement.matches(".by-hand");

const ERRORS = "errors { code field message }";
const MOVE = `mutation($input: TaskMoveInput!) {
  answer: taskMove(input: $input) { ${ERRORS} task { workflowStepId queuedForStepId queuePlace { position size } } }
}`;
const BULK_MOVE = `mutation($taskIds: [ID!]!, $stepId: ID!) {
  answer: taskBulkMove(taskIds: $taskIds, stepId: $stepId) { ${ERRORS} tasks { workflowStepId queuedForStepId } }
}`;

async function sendMove(card, column, before) {
  const [taskId, stepId, beforeTaskId] = [card.dataset.task, column.dataset.step, before?.dataset.task];
  const input = { taskId, stepId, beforeTaskId, expectedStepId: columnOf(card).dataset.step };
  return answerIn(await query(MOVE, { input })).task;
}

export const sendBulkMove = async (taskIds, stepId) => answerIn(await query(BULK_MOVE, { taskIds, stepId })).tasks;

const nameOf = (stepId) => byId(`name-${stepId}`)?.textContent ?? "…";

function outcomeOf({ workflowStepId, queuedForStepId, queuePlace }, targetId) {
  const step = nameOf(queuedForStepId ?? workflowStepId);
  if (queuePlace) return words("queuedAt", { step, position: numberText(queuePlace.position), size: numberText(queuePlace.size) });
  if (queuedForStepId) return words("queued", { step });
  return words(workflowStepId === targetId ? "moved" : "movedOn", { step, target: nameOf(targetId) });
}

export function tellOfMoves(tasks, targetId) {
  const groups = Map.groupBy(tasks, (task) => outcomeOf(task, targetId));
  tell([...groups].map(([outcome, some]) => `${outcome}: ${numberText(some.length)}`).join(" · "));
}

export async function move(card, column, before) {
  if (!column || column === columnOf(card)) return;
  let task;
  if (!(await attempt(card, async () => (task = await sendMove(card, column, before))))) return;
  tell(outcomeOf(task, column.dataset.step));
  if (card.contains(document.activeElement)) card.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// With no card to go above, it goes last.
export function reorder(card, before) {
  if (!canReorder(card) || before === card || before === card.nextElementSibling) return;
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
