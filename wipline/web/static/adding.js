// The one-line forms that add a step or a subtask. Each hands its entry to the outbox and is ready for the next.
//
// `data-adds` names the mutation. `data-unique` names the field by which the server refuses a repeat of one that takes no key.

import { freeze, thaw } from "./morph.js";
import { clearProblem, showProblem } from "./notices.js";
import { post, withdraw } from "./outbox.js";
import { on } from "./page.js";
import { fieldsOf, fill } from "./typed_fields.js";
import { valuesOf } from "./values.js";

const FORMS = "form[data-adds]";

const boxOf = (form) => form.querySelector("input");

function entryOf(form) {
  const { line, adds: mutation, unique } = form.dataset;
  return { line, mutation, unique, variables: valuesOf(form), text: boxOf(form).value, fields: fieldsOf(form) };
}

on("input", FORMS, freeze);

on("submit", FORMS, (form, event) => {
  event.preventDefault();
  clearProblem(form);
  try {
    post(entryOf(form));
  } catch (refusal) {
    return showProblem(refusal, form);
  }
  form.reset();
  thaw(form);
});

on("takeback", FORMS, (form, { detail: entry }) => {
  if (boxOf(form).value.trim()) post({ ...entryOf(form), problem: { code: "setAside" } });
  fill(form, entry.fields);
  freeze(form);
  withdraw(entry);
  boxOf(form).focus();
});
