// Keeps an answer that is being typed, through a reload and after its question has closed.

import { afterEachPaint, byId, on } from "./page.js";

const DRAFTS = `answers:${location.pathname}`;

const restored = new WeakSet();

const drafts = () => JSON.parse(sessionStorage.getItem(DRAFTS) ?? "[]");
const openForm = () => document.querySelector("form.answer");
const controlsOf = (form) => [...form.querySelectorAll("input, select, textarea")];
const isBox = ({ type }) => type === "checkbox";

// A question that is asked again has a new id, so a draft goes by its words and its fields.
const keyOf = (form) => JSON.stringify([form.dataset.asks, ...controlsOf(form).map(({ name, type }) => name + type)]);

function setDraft(key, draft) {
  const others = drafts().filter((each) => each.key !== key);
  sessionStorage.setItem(DRAFTS, JSON.stringify(draft?.text ? [...others, { key, ...draft }] : others));
}

function wordsIn(control) {
  if (isBox(control)) return control.checked ? control.labels[0].innerText : "";
  return control.options ? control.selectedOptions[0].text : control.value;
}

function keep(form) {
  const controls = controlsOf(form);
  const values = controls.map((each) => (isBox(each) ? each.checked : each.value));
  setDraft(keyOf(form), { values, text: controls.map(wordsIn).filter(Boolean).join("\n") });
}

function restore(form) {
  const draft = drafts().find(({ key }) => key === keyOf(form));
  if (!draft) return;
  controlsOf(form).forEach((each, index) => (each[isBox(each) ? "checked" : "value"] = draft.values[index]));
  form.dispatchEvent(new Event("input", { bubbles: true }));
}

const unsent = () => drafts().findLast(({ key }) => !(openForm() && key === keyOf(openForm())));

let sending;

function showUnsent() {
  const [panel, draft] = [byId("unsent-answer"), unsent()];
  if (!panel) return;
  // The page can show that a question was answered before the answer's own request has returned.
  panel.hidden = !draft || Boolean(sending?.ariaBusy);
  panel.querySelector("pre").textContent = draft?.text ?? "";
}

function discardUnsent() {
  setDraft(unsent().key);
  showUnsent();
}

afterEachPaint(() => {
  const form = openForm();
  if (form && !restored.has(form)) {
    restored.add(form);
    // On the form itself, since it may have left the page by the time that it is sent and reset.
    form.addEventListener("reset", () => setDraft(keyOf(form)));
    restore(form);
  }
  showUnsent();
});

on("input", "form.answer", keep);
on("submit", "form.answer", (form) => (sending = form));
on("click", "form.answer button[data-do]", ({ form }) => setDraft(keyOf(form)));
on("click", "#discard-answer", discardUnsent);
on("click", "#reuse-answer", () => {
  const box = openForm()?.querySelector("textarea") ?? document.querySelector("#composer textarea");
  if (!box) return;
  box.value = [box.value, unsent().text].filter(Boolean).join("\n");
  discardUnsent();
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus();
});
