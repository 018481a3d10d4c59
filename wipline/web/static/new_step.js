// The field that adds a step. It hands the name to the outbox and is empty at once, ready for the next.

import { clearProblem, showProblem } from "./notices.js";
import { post, withdraw } from "./outbox.js";
import { on } from "./page.js";
import { valuesOf } from "./values.js";

const fieldOf = (form) => form.querySelector("[name=name]");

// A repeat cannot add a step twice, since no two have the same name.
const entryOf = (form) => ({ line: form.dataset.line, mutation: "stepCreate", variables: valuesOf(form), text: fieldOf(form).value });

on("submit", "#add-step", (form, event) => {
  event.preventDefault();
  clearProblem(form);
  try {
    post(entryOf(form));
  } catch (refusal) {
    return showProblem(refusal, form);
  }
  form.reset();
});

on("takeback", "#add-step", (form, { detail: entry }) => {
  if (fieldOf(form).value.trim()) post({ ...entryOf(form), problem: { code: "setAside" } });
  fieldOf(form).value = entry.text;
  withdraw(entry);
  fieldOf(form).focus();
});
