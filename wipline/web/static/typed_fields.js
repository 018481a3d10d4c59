// Reads a form's fields as they were typed, and puts them back.

import { clearProblem } from "./notices.js";

const controlsIn = (form) => [...form.querySelectorAll(":is(input, textarea, select)[name]")];

export const fieldsOf = (form) => Object.fromEntries(controlsIn(form).map(({ name, value }) => [name, value]));

// A field that is not given, or a choice that no longer exists, has its default.
export function fill(form, fields) {
  form.reset();
  clearProblem(form);
  for (const control of controlsIn(form)) {
    const value = fields[control.name];
    const isOffered = !control.options || [...control.options].some((option) => option.value === value);
    if (value !== undefined && isOffered) control.value = value;
  }
}
