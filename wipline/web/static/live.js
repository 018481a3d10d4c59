// Keeps the page up to date. Events only say what has changed, and the server draws it again.

import { morph } from "./morph.js";
import { byId, hasModifier, on } from "./page.js";
import { subscribe } from "./socket.js";

const EVENTS = `subscription($workspace: ID!, $cursor: Cursor) {
  events(workspaceId: $workspace, after: $cursor) {
    cursor
    ... on TaskEvent { kind fromStepId task { id parentId workflowId workflowStepId queuedForStepId } stepCounts { stepId } }
    ... on SessionEvent { session { taskId } }
    ... on MessageQueueEvent { messageQueue { sessionId } }
  }
}`;
const EVERYTHING = "*";
const MOST_IDS = 100;
const REST_MS = 150;
const RETRY_MS = 2_000;
const PATIENCE_MS = 30_000;
const MINUTE_MS = 60_000;

let { workspace, cursor } = byId("page").dataset;
let changed = new Set();
let waiters = [];
let isRunning = false;
let endRest = () => {};
let isLeaving = false;

// Settles when the page has been drawn anew, or could not be. `justBefore` is called first in both cases.
export function refresh(justBefore = () => {}) {
  return new Promise((done) => {
    waiters.push({ justBefore, done });
    endRest();
    note(EVERYTHING);
  });
}

// `work` resolves to the next page's address. This one is not drawn meanwhile, since it may be deleted.
export async function leaveAfter(work) {
  isLeaving = true;
  try {
    location.assign(await work());
  } catch (refusal) {
    isLeaving = false;
    throw refusal;
  }
}

// Resolves to a document, or to null if the server cannot be reached.
export async function drawing(address, headers) {
  try {
    // One request on a dead connection would hold up every later drawing.
    const response = await fetch(address, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.status >= 500 || response.status === 429) return null;
    if (response.ok && !response.redirected) return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
  // The token was revoked or the page's subject was deleted, and the server's own page says which.
  if (!isLeaving) location.reload();
  return null;
}

export function painting(paint) {
  document.dispatchEvent(new Event("beforepaint"));
  paint();
  document.dispatchEvent(new Event("paint"));
}

function note(...ids) {
  for (const id of ids) if (id && changed.size <= MOST_IDS) changed.add(id);
  if (!isRunning) catchUp();
}

const here = () => location.pathname + location.search;

async function catchUp() {
  isRunning = true;
  while (changed.size && !isLeaving) {
    const [ids, waiting, address, began] = [changed, waiters, here(), performance.now()];
    [changed, waiters] = [new Set(), []];
    const asked = ids.has(EVERYTHING) || ids.size > MOST_IDS ? EVERYTHING : [...ids].join();
    // What a reviewer is reading is not replaced until they ask.
    const pinned = document.querySelector("[data-pinned]")?.dataset.pinned ?? "";
    const page = await drawing(address, { "wipline-changed": asked, "wipline-pinned": pinned });
    for (const { justBefore } of waiting) justBefore();
    if (page && address === here()) painting(() => show(page));
    else changed.add(EVERYTHING);
    for (const { done } of waiting) done();
    // A page that is slow to draw is drawn less often, however many events there are.
    if (!waiters.length) await rest(page ? Math.max(REST_MS, 2 * (performance.now() - began)) : RETRY_MS);
  }
  isRunning = false;
}

function rest(milliseconds) {
  return new Promise((resolve) => {
    endRest = resolve;
    setTimeout(resolve, milliseconds);
  });
}

function show(page) {
  document.title = page.title;
  document.documentElement.dataset.theme = page.documentElement.dataset.theme;
  morph(byId("page"), page.getElementById("page"));
}

function idsIn({ task, fromStepId, stepCounts, session, messageQueue }) {
  if (!task) return [session?.taskId ?? messageQueue?.sessionId ?? EVERYTHING];
  const stepIds = [task.workflowStepId, task.queuedForStepId, fromStepId, ...stepCounts.map((each) => each.stepId)];
  return [task.id, task.parentId, ...stepIds, ...stepsOfRelatives(task)];
}

// A parent's card counts its subtasks, and theirs name it.
function stepsOfRelatives({ id, parentId }) {
  const cards = [byId(`card-${parentId}`), ...document.querySelectorAll(`.card[data-parent="${id}"]`)];
  return cards.map((card) => card?.closest(".column").dataset.step);
}

if (workspace) {
  subscribe({
    query: EVENTS,
    variables: () => ({ workspace, cursor }),
    next({ events }) {
      cursor = events.cursor;
      if (events.task) document.dispatchEvent(new CustomEvent("taskevent", { detail: events }));
      note(...idsIn(events));
    },
    // The cursor may have expired, and a whole drawing brings a new one.
    failed: () => refresh().then(() => ({ cursor } = byId("page").dataset)),
  });
}

on("click", "a[data-in-place]", (link, event) => {
  if (hasModifier(event) || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  refresh();
});
on("input", "form[data-in-place]", (form) => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  note(EVERYTHING);
});
// Signing out closes the socket, and the reload after that would cut the way to the sign-in page.
on("submit", "form[action='/sign-out']", () => (isLeaving = true));
addEventListener("popstate", () => refresh());
addEventListener("pageshow", () => (isLeaving = false));
// No event tells of time passing, or of a due task's host going offline.
setInterval(() => document.querySelector("time, .chip.due") && note(EVERYTHING), MINUTE_MS);
