// Writes to a task's agent. A draft and its files outlive repaints, the other tabs of the task, and a reload.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { dropFile, keepFile } from "./kept_files.js";
import { clearProblem, showProblem } from "./notices.js";
import { entries, post, withdraw } from "./outbox.js";
import { afterEachPaint, byId, on, words } from "./page.js";

const DRAFT = `draft:${location.pathname}`;
const DRAFT_FILES = `draft-files:${location.pathname}`;

let files = JSON.parse(sessionStorage.getItem(DRAFT_FILES) ?? "[]");

const textarea = () => byId("composer")?.elements.text;

function keepDraft(text) {
  if (text) sessionStorage.setItem(DRAFT, text);
  else sessionStorage.removeItem(DRAFT);
}

// Puts text before whatever is being written, also while the composer is not on the page.
export function addToDraft(text) {
  const joined = [text, textarea()?.value ?? sessionStorage.getItem(DRAFT)].filter(Boolean).join("\n\n");
  if (textarea()) textarea().value = joined;
  keepDraft(joined);
}

export function postMessage(id, text, files = []) {
  post({ line: id, holdsUpOthers: true, mutation: "taskMessage", variables: { id, text }, text, files });
}

function showFiles() {
  const rows = files.map((file) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: file.name });
    button.ariaLabel = words("removeFile", { name: file.name });
    button.onclick = () => {
      setFiles(files.filter((each) => each !== file));
      dropFile(file);
    };
    const row = document.createElement("li");
    row.append(button);
    return row;
  });
  byId("composer")?.querySelector(".files").replaceChildren(...rows);
}

function setFiles(wanted, whenShown) {
  files = wanted;
  sessionStorage.setItem(DRAFT_FILES, JSON.stringify(files));
  if (whenShown) whenShown.then(showFiles);
  else showFiles();
}

function attach(form, chosen) {
  const [count, bytes] = [Number(form.dataset.mostFiles), Number(form.dataset.mostBytes)];
  clearProblem(form);
  if (files.length + chosen.length > count || chosen.some((file) => file.size > bytes)) {
    return showProblem({ message: words("tooManyFiles", { count, megabytes: bytes >> 20 }) }, form);
  }
  const kept = chosen.map(keepFile);
  // A file is shown once it is stored, so that a reload keeps whatever a person has seen.
  setFiles([...files, ...kept.map(([file]) => file)], Promise.all(kept.map(([, isStored]) => isStored)));
}

function startWithoutWords(form) {
  const { line: id, session } = form.dataset;
  if (session || entries().some(({ line }) => line === id)) return textarea().focus();
  attempt(form, () => mutate("taskStart", { id }));
}

on("submit", "#composer", (form, event) => {
  event.preventDefault();
  const box = textarea();
  if (!box.value.trim() && !files.length) return startWithoutWords(form);
  clearProblem(form);
  try {
    postMessage(form.dataset.line, box.value, files);
  } catch (refusal) {
    return showProblem(refusal, form);
  }
  keepDraft((box.value = ""));
  setFiles([]);
});

on("takeback", "#composer", (_, { detail: entry }) => {
  addToDraft(entry.text);
  setFiles([...entry.files, ...files]);
  withdraw(entry);
  textarea().focus();
});

on("keydown", "#composer textarea", ({ form }, event) => {
  const hasNoShiftKey = matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || hasNoShiftKey) return;
  event.preventDefault();
  form.requestSubmit();
});

on("input", "#composer textarea", ({ value }) => keepDraft(value));
on("click", "#attach", ({ form }) => form.querySelector("[type=file]").click());
on("change", "#composer [type=file]", (picker) => {
  attach(picker.form, [...picker.files]);
  picker.value = "";
});
on("paste", "#composer", (form, { clipboardData }) => clipboardData.files.length && attach(form, [...clipboardData.files]));

let known;
afterEachPaint(() => {
  if (!textarea() || textarea() === known) return;
  known = textarea();
  known.value ||= sessionStorage.getItem(DRAFT) ?? "";
  showFiles();
});
