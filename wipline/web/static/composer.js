// Writes to a task's agent. A draft outlives repaints, the other tabs of the task, and a reload.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { clearProblem, showProblem } from "./notices.js";
import { afterEachPaint, byId, on, words } from "./page.js";

const DRAFT = `draft:${location.pathname}`;

let files = [];
let unanswered;

const textarea = () => byId("composer")?.elements.text;

function keepDraft({ value }) {
  if (value) sessionStorage.setItem(DRAFT, value);
  else sessionStorage.removeItem(DRAFT);
}

function showFiles(form) {
  const rows = files.map((file) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: file.name });
    button.ariaLabel = words("removeFile", { name: file.name });
    button.onclick = () => setFiles(form, files.filter((each) => each !== file));
    const row = document.createElement("li");
    row.append(button);
    return row;
  });
  form.querySelector(".files").replaceChildren(...rows);
}

function setFiles(form, wanted) {
  const [count, bytes] = [Number(form.dataset.mostFiles), Number(form.dataset.mostBytes)];
  clearProblem(form);
  if (wanted.length > count || wanted.some((file) => file.size > bytes)) {
    return showProblem({ message: words("tooManyFiles", { count, megabytes: bytes >> 20 }) }, form);
  }
  files = wanted;
  showFiles(form);
}

function uploadOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () =>
      resolve({ name: file.name, mimeType: file.type || undefined, base64: reader.result.split("base64,")[1] ?? "" });
    reader.readAsDataURL(file);
  });
}

// The same message again, after an answer that never came, must not be queued twice.
function keyFor(text, sent) {
  if (unanswered?.text !== text || unanswered.sent !== sent) {
    unanswered = { text, sent, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  return unanswered.key;
}

async function send({ task: id, session: sessionId }, text, sent) {
  const attachments = await Promise.all(sent.map(uploadOf));
  if (sessionId) await mutate("messageEnqueue", { input: { sessionId, text, attachments, idempotencyKey: keyFor(text, sent) } });
  else await mutate("taskStart", { id, launch: { instructions: text.trim() ? text : null, attachments } });
  unanswered = null;
}

on("submit", "#composer", (form, event) => {
  event.preventDefault();
  const box = textarea();
  const [text, sent] = [box.value, files];
  if (form.dataset.session && !text.trim() && !sent.length) return box.focus();
  attempt(form, async () => {
    await send(form.dataset, text, sent);
    // What was typed or attached meanwhile is the next message.
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    keepDraft(box);
    setFiles(form, files.filter((file) => !sent.includes(file)));
  });
});

on("keydown", "#composer textarea", ({ form }, event) => {
  const hasNoShiftKey = matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || hasNoShiftKey) return;
  event.preventDefault();
  form.requestSubmit();
});

on("input", "#composer textarea", keepDraft);
on("click", "#attach", ({ form }) => form.querySelector("[type=file]").click());
on("change", "#composer [type=file]", (picker) => {
  setFiles(picker.form, [...files, ...picker.files]);
  picker.value = "";
});
on("paste", "#composer", (form, { clipboardData }) => clipboardData.files.length && setFiles(form, [...files, ...clipboardData.files]));

let known;
afterEachPaint(() => {
  if (!textarea() || textarea() === known) return;
  known = textarea();
  known.value ||= sessionStorage.getItem(DRAFT) ?? "";
  showFiles(known.form);
});
