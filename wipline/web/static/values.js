// Reads a form as a mutation's variables. A named fieldset is an object, which begins as its `data-with`.

import { Refusal } from "./api.js";
import { editOf } from "./edits.js";
import { showAllVariants } from "./variants.js";

const EMPTY = { null: null, omit: undefined };

// The names of a schema's fields begin with a dot.
const nameOf = (control) => control.name.replace(/^\./, "");

// A form that edits something gives only what was changed, so that it cannot undo what others did meanwhile.
export function valuesOf(scope) {
  const values = allValuesOf(scope);
  if (!scope.matches("form[data-do$=Update]") || !values.input) return values;
  return { ...values, ...editOf(allValuesOf(asDrawn(scope)).input, values.input) };
}

function allValuesOf(scope) {
  const values = JSON.parse(scope.dataset.with ?? "{}");
  for (const control of controlsOf(scope)) {
    if (control.type === "radio" && !control.checked) continue;
    const [name, value, { dataset }] = [nameOf(control), valueOf(control), control];
    if (dataset.as === "merge") {
      if (value === undefined) return undefined;
      Object.assign(values, value);
    } else if (dataset.as === "item" || dataset.as === "member") {
      values[name] = [...(values[name] ?? []), ...(value === undefined ? [] : [value])];
    } else if (value !== undefined) {
      values[name] = value;
    }
  }
  return values;
}

// The control that a refusal's field names, or the nearest around it.
export function controlAt(scope, [name, ...rest]) {
  const named = controlsOf(scope).filter((control) => nameOf(control) === name);
  const control = named[0]?.dataset.as === "item" ? named[rest.shift() ?? 0] : named[0];
  if (control?.type !== "fieldset") return control;
  return controlAt(control, rest) ?? (control.name === "input" ? undefined : controlsOf(control)[0]);
}

function controlsOf(scope) {
  return [...scope.querySelectorAll("[name]:not([name=''], :disabled)")].filter(
    (control) => control.parentElement.closest("fieldset[name], form") === scope,
  );
}

function asDrawn(form) {
  const copy = form.cloneNode(true);
  copy.reset();
  showAllVariants(copy);
  return copy;
}

const isEdited = (textarea) => textarea.value !== textarea.defaultValue.replace(/\r\n?/g, "\n");

function valueOf(control) {
  const { as, empty, items } = control.dataset;
  if (control.type === "fieldset") return allValuesOf(control);
  if (as === "member") return control.checked ? JSON.parse(control.value) : undefined;
  if (control.type === "checkbox") return control.checked;
  if (control.value.trim() === "" && (as === "merge" || empty in EMPTY)) return EMPTY[empty];
  if (control.type === "number") return control.valueAsNumber;
  // Lines cannot say that an item is empty, or has lines of its own.
  if (items && !isEdited(control)) return JSON.parse(items);
  if (as === "lines") return control.value.split("\n").map((line) => line.trim()).filter(Boolean);
  if (as === "json" || as === "merge") return parsed(control);
  return control.type === "text" ? control.value.trim() : control.value;
}

function parsed(control) {
  try {
    return JSON.parse(control.value);
  } catch {
    throw Object.assign(new Refusal("notJson"), { control });
  }
}
