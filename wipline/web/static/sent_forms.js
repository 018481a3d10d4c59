// Tidies a form whose answer has come, and keeps what was typed into it while it was on its way.

const isTick = ({ type }) => type === "checkbox" || type === "radio";
const stateOf = (control) => (isTick(control) ? control.checked : control.value);
const controlsIn = (form) => [...form.querySelectorAll("input, textarea, select")];

export const statesOf = (form) => new Map(controlsIn(form).map((control) => [control, stateOf(control)]));

// `sent` is what `statesOf` gave when the form was sent. Returns whether anything newer is left in it.
export function clearSent(form, sent) {
  const newer = [...statesOf(form)].filter(([control, state]) => state !== sent.get(control));
  if (newer.length && form.matches("[data-do$=Update]")) {
    // The form stays as it is. What was saved is what its next save is compared with.
    for (const [control, state] of sent) setDefault(control, state);
    for (const [control, state] of newer) if (stateOf(control) !== state) setState(control, state);
    return true;
  }
  form.reset();
  for (const [control, state] of newer) {
    setState(control, isTick(control) || control.options ? state : withoutStart(state, sent.get(control) ?? ""));
  }
  return newer.length > 0;
}

const setState = (control, state) => (control[isTick(control) ? "checked" : "value"] = state);
const withoutStart = (text, start) => (text.startsWith(start) ? text.slice(start.length) : text);

function setDefault(control, state) {
  if (isTick(control)) control.defaultChecked = state;
  else if (control.options) for (const option of control.options) option.defaultSelected = option.value === state;
  else control.defaultValue = state;
}
