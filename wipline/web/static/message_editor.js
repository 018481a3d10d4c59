// Edits a queued message. The server keeps it from running for as long as this page goes on asking.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { addToDraft, postMessage } from "./composer.js";
import { clearProblem, showProblem } from "./notices.js";
import { byId, on } from "./page.js";

const DRAFT = `edit:${location.pathname}`;
const RENEW_MS = 30_000;
// A dialog that was left open must not stop the queue all night.
const ATTENTION_MS = 600_000;
const PATIENCE_MS = 60_000;

const dialog = byId("edit-message");
const form = dialog?.querySelector("form");

// The message that is open: its ids, its `text` on the server, and whether it `isGone`.
let edit;
let typedAt, renewedAt;
let lastCall = Promise.resolve();

// Calls go one at a time, or a late renewal would keep back a message that was saved.
function call(mutation, { sessionId, entryId }, more) {
  // The queue can pass to a new session meanwhile.
  const send = () => mutate(mutation, { sessionId: byId("queue")?.dataset.session ?? sessionId, entryId, ...more }, PATIENCE_MS);
  return (lastCall = lastCall.then(send, send));
}

const keepDraft = () => sessionStorage.setItem(DRAFT, JSON.stringify({ edit, typed: form.elements.text.value }));

export async function beginEdit(entry, whenRead) {
  const [text] = await Promise.all([whenRead, call("messageEditBegin", entry)]);
  show({ ...entry, text }, text);
}

function show(opened, typed) {
  edit = opened;
  typedAt = renewedAt = Date.now();
  form.elements.text.value = typed;
  clearProblem(form);
  byId("send-anew").hidden = true;
  keepDraft();
  dialog.showModal();
}

function noteIfGone({ code }) {
  if (code !== "ENTRY_NOT_FOUND" || !edit) return;
  edit.isGone = true;
  byId("send-anew").hidden = false;
}

async function renew() {
  const renewed = edit;
  renewedAt = Date.now();
  try {
    await call("messageEditBegin", renewed);
  } catch (refusal) {
    if (renewed !== edit) return;
    noteIfGone(refusal);
    if (edit.isGone) showProblem(refusal, form);
  }
}

function finish() {
  edit = null;
  sessionStorage.removeItem(DRAFT);
  dialog.close();
}

async function save() {
  const [saved, text] = [edit, form.elements.text.value];
  await call("messageEdit", saved, { text });
  if (saved !== edit) return;
  edit.text = text;
  // What was typed meanwhile is a further edit.
  if (form.elements.text.value === text) finish();
  else renew();
}

on("submit", "#edit-message form", (_, event) => {
  event.preventDefault();
  attempt(form, save, (refusal) => refusal && noteIfGone(refusal));
});

on("input", "#edit-message form", () => {
  typedAt = Date.now();
  keepDraft();
  if (typedAt - renewedAt > RENEW_MS) renew();
});

on("click", "#send-anew", () => {
  postMessage(byId("task").dataset.task, form.elements.text.value);
  finish();
});

on("close", "#edit-message", () => {
  if (!edit || dialog.open) return;
  const typed = form.elements.text.value;
  // A save that is under way can still find the message gone.
  if (form.ariaBusy) lastCall.catch(() => addToDraft(typed));
  else if (edit.isGone && typed !== edit.text) addToDraft(typed);
  // If this does not arrive, the edit runs out by itself.
  call("messageEditCancel", edit).catch(() => {});
  finish();
});

if (dialog) {
  setInterval(() => edit && !edit.isGone && Date.now() - typedAt < ATTENTION_MS && renew(), RENEW_MS);
  const left = JSON.parse(sessionStorage.getItem(DRAFT));
  if (left) {
    show(left.edit, left.typed);
    renew();
  }
}
