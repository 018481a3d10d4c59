// The selection of many cards. It is kept here and not in the boxes, since only some cards are drawn.

import { attempt } from "./actions.js";
import { Refusal } from "./api.js";
import { archive } from "./archiving.js";
import { columnOf, sendBulkMove, tellOfMoves } from "./moves.js";
import { showProblem, tell } from "./notices.js";
import { afterEachPaint, byId, numberText, on, words } from "./page.js";

const PATIENCE_MS = 30_000;

// For each task's id, its step and its mark, by which the cards of a column sort.
const selected = new Map();
let lastTicked;
// What is asked for while a range is on its way waits for it.
let loading = Promise.resolve();
let failedLoads = 0;

const entryOf = (card) => ({ stepId: columnOf(card).dataset.step, mark: card.dataset.mark });
const most = () => Number(byId("selection").dataset.most);

function show() {
  const bar = byId("selection");
  if (!bar) return;
  for (const card of document.querySelectorAll(".card")) {
    const isSelected = (card.querySelector(".pick input").checked = selected.has(card.dataset.task));
    if (isSelected) selected.set(card.dataset.task, entryOf(card));
  }
  const byStep = Map.groupBy(selected.values(), (entry) => entry.stepId);
  for (const box of document.querySelectorAll(".pick-all input")) {
    const count = byStep.get(columnOf(box).dataset.step)?.length ?? 0;
    box.checked = count > 0 && (count >= Number(box.dataset.total) || selected.size >= most());
    box.indeterminate = count > 0 && !box.checked;
  }
  bar.hidden = !selected.size;
  bar.querySelector("span").textContent = words("selected", { count: numberText(selected.size) });
}

function set(id, entry, isSelected) {
  if (!isSelected) selected.delete(id);
  else if (selected.has(id) || selected.size < most()) selected.set(id, entry);
  else tell(words("mostSelected", { count: numberText(most()) }));
}

async function cardsOf(stepId, range) {
  const address = `/steps/${stepId}/cards?${new URLSearchParams(range)}`;
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  const cards = response?.ok && (await response.json().catch(() => null));
  if (!cards) throw new Refusal({ 401: "SIGNED_OUT", 404: "NOT_FOUND" }[response?.status] ?? "UNREACHABLE");
  return cards;
}

function setRange(stepId, range, isSelected) {
  loading = loading
    .then(async () => {
      for (const [id, mark] of await cardsOf(stepId, range)) set(id, { stepId, mark }, isSelected);
    })
    .catch((refusal) => {
      failedLoads += 1;
      showProblem(refusal);
    })
    .then(show);
}

// With `extend`, so is each card between this one and the one of its column that was ticked before.
export function toggle(card, extend) {
  const [id, entry] = [card.dataset.task, entryOf(card)];
  const isSelected = !selected.has(id);
  const drawn = lastTicked && byId(`card-${lastTicked.id}`);
  const other = drawn ? entryOf(drawn) : lastTicked;
  set(id, entry, isSelected);
  if (extend && other?.stepId === entry.stepId) {
    const [after, until] = [other.mark, entry.mark].sort();
    set(lastTicked.id, other, isSelected);
    setRange(entry.stepId, { after, until }, isSelected);
  }
  lastTicked = { id, ...entry };
  show();
  // The bar takes its room from the foot of the columns.
  card.scrollIntoView({ block: "nearest", inline: "nearest" });
}

on("click", ".card .pick input", (box, event) => toggle(box.closest(".card"), event.shiftKey));

on("click", ".pick-all input", (box) => {
  const stepId = columnOf(box).dataset.step;
  if (box.checked) return setRange(stepId, {}, true);
  loading = loading.then(() => {
    for (const [id, entry] of selected) if (entry.stepId === stepId) selected.delete(id);
    show();
  });
});

afterEachPaint(show);

// The repaint that follows shows it.
document.addEventListener("taskevent", ({ detail: { kind, task } }) => {
  const hasGone = kind === "TASK_ARCHIVED" || kind === "TASK_DELETED" || task.workflowId !== byId("board")?.dataset.workflow;
  if (lastTicked?.id === task.id && (hasGone || kind === "TASK_MOVED")) lastTicked = undefined;
  if (hasGone) selected.delete(task.id);
  else if (selected.has(task.id)) selected.get(task.id).stepId = task.workflowStepId;
});

// Tasks queue in the order in which they are moved, which should be the order that a person sees.
function idsInBoardOrder() {
  const columns = [...document.querySelectorAll(".column")].map((column) => column.dataset.step);
  const entries = [...selected].map(([id, { stepId, mark }]) => ({ id, column: columns.indexOf(stepId), mark }));
  return entries.sort((a, b) => a.column - b.column || (a.mark < b.mark ? -1 : 1)).map(({ id }) => id);
}

// A card can go before its event arrives. The refusal names it, and the others are sent again.
async function moveThoseLeft(ids, stepId) {
  while (ids.length) {
    try {
      return await sendBulkMove(ids, stepId);
    } catch (refusal) {
      const [field, index] = refusal.field ?? [];
      if (field !== "taskIds" || index === undefined || !["NOT_FOUND", "INVALID"].includes(refusal.code)) throw refusal;
      selected.delete(...ids.splice(Number(index), 1));
    }
  }
  throw new Refusal("NOT_FOUND");
}

async function moveSelection(stepId) {
  const ids = idsInBoardOrder();
  let moved;
  if (!(await attempt(byId("selection"), async () => (moved = await moveThoseLeft(ids, stepId))))) return;
  for (const id of ids) selected.delete(id);
  tellOfMoves(moved, stepId);
}

on("click", "[data-selection]", async ({ dataset: { selection }, value: stepId }) => {
  const failedBefore = failedLoads;
  await loading;
  // Only a part of what was meant is selected.
  if (failedLoads > failedBefore && selection !== "clear") return;
  if (selection === "archive") await archive(idsInBoardOrder(), byId("selection"));
  else if (selection === "move") await moveSelection(stepId);
  else selected.clear();
  show();
});
