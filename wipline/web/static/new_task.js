// The dialog for a new task. It hands the task to the outbox and closes, so the next can be typed at once.

import { showProblem } from "./notices.js";
import { post, withdraw } from "./outbox.js";
import { byId, on } from "./page.js";
import { fieldsOf, fill } from "./typed_fields.js";
import { controlAt, valuesOf } from "./values.js";

const DRAFT = `new-task:${location.pathname}`;

const isBlank = ({ title = "", description = "" }) => !(title + description).trim();
const draft = () => JSON.parse(sessionStorage.getItem(DRAFT) ?? "{}");
const keepDraft = (form) => sessionStorage.setItem(DRAFT, JSON.stringify(fieldsOf(form)));

function entryOf(form) {
  const fields = fieldsOf(form);
  return { line: form.dataset.line, mutation: "taskCreate", variables: valuesOf(form), text: fields.title, fields };
}

// The words of an abandoned draft come back. Its step does not: the button says which one is meant now.
on("click", "[data-opens=new-task]", (button) => {
  const stepId = button.value ? JSON.stringify(button.value) : undefined;
  fill(byId("new-task").querySelector("form"), { ...(isBlank(draft()) ? {} : draft()), stepId });
});

on("input", "#new-task form", keepDraft);

on("submit", "#new-task form", (form, event) => {
  event.preventDefault();
  try {
    post(entryOf(form));
  } catch (refusal) {
    return showProblem(refusal, form);
  }
  sessionStorage.removeItem(DRAFT);
  // The closed dialog would have the focus until the next frame, and swallow the key that opens it again.
  document.activeElement.blur();
  byId("new-task").close();
});

function takeBack(form, entry) {
  if (!isBlank(draft())) {
    // The two change places, so that neither is lost.
    fill(form, draft());
    post({ ...entryOf(form), problem: { code: "setAside" } });
  }
  fill(form, entry.fields);
  keepDraft(form);
  withdraw(entry);
  byId("new-task").showModal();
  if (entry.problem?.message) showProblem(entry.problem, form, entry.problem.field && controlAt(form, entry.problem.field));
}

on("takeback", "#new-task form", (form, { detail }) => takeBack(form, detail));

// A refused task returns to the dialog, unless the person has gone on to something else.
document.addEventListener("refused", ({ detail: entry }) => {
  const form = byId("new-task")?.querySelector(`form[data-line="${entry.line}"]`);
  const isFree = document.hasFocus() && !document.querySelector("dialog[open]") && isBlank(draft());
  if (form && isFree) takeBack(form, entry);
});
