// Buttons and forms that name a mutation in `data-do`.

import { mutate, Refusal } from "./api.js";
import { leaveAfter, refresh } from "./live.js";
import { freeze, thaw } from "./morph.js";
import { clearProblem, isConfirmed, showProblem, tell } from "./notices.js";
import { byId, on, words } from "./page.js";
import { controlAt, valuesOf } from "./values.js";

// Keeps a group's buttons disabled until the page shows what `work` did, and shows its refusal.
// Resolves to whether it succeeded.
export async function attempt(group, work, settle = () => {}) {
  if (group?.ariaBusy) return false;
  const buttons = [...(group?.matches("button") ? [group] : (group?.querySelectorAll("button") ?? []))];
  const disabled = buttons.filter((button) => !button.ariaDisabled);
  const setBusy = (value) => {
    if (group) (value ? freeze : thaw)(group);
    if (group) group.ariaBusy = value;
    for (const button of disabled) button.ariaDisabled = value;
  };
  let refusal;
  clearProblem(group);
  setBusy("true");
  try {
    await work();
  } catch (error) {
    refusal = error;
    if (!(error instanceof Refusal)) reportError(error);
  }
  await refresh(() => {
    setBusy(null);
    settle(refusal);
  });
  if (refusal) showProblem(refusal, group, controlAtFault(refusal, group));
  return !refusal;
}

function controlAtFault({ control, field }, group) {
  return control ?? (field && group?.matches("form") ? controlAt(group, field) : undefined);
}

export function submit(form, work) {
  return attempt(form, work, (refusal) => (refusal ? freeze(form) : form.reset()));
}

async function perform(element) {
  const { do: mutation, then, says, reveals } = element.dataset;
  const send = () => mutate(mutation, valuesOf(element));
  if (then) return leaveAfter(async () => withId(then, await send()));
  const answer = await send();
  element.closest("dialog")?.close();
  if (says) tell(words(says));
  if (reveals) {
    const dialog = byId(reveals);
    for (const output of dialog.querySelectorAll("[data-shows]")) output.value = answer[output.dataset.shows];
    dialog.showModal();
  }
}

const withId = (address, answer) => address.replace(/\{(\w+)\.id\}/, (_, name) => answer[name].id);

let lastClicked;

// The page is drawn anew between the halves of a double click, so the second can land on the next row.
function hasStrayed({ target, detail }) {
  const button = target.closest("button[data-do], [data-message]");
  if (detail <= 1) lastClicked = button;
  return button && button !== lastClicked;
}

// A disabled button would lose the focus, so these are only marked as disabled.
document.addEventListener(
  "click",
  (event) => {
    if (!hasStrayed(event) && !event.target.closest("[aria-disabled]")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  { capture: true },
);

on("click", "button[data-do]", async (button) => {
  if (!(await isConfirmed(button))) return;
  const group = byId(button.dataset.beside) ?? button.closest("[data-together]") ?? button;
  const checked = button.ariaChecked;
  if (checked) button.ariaChecked = String(checked === "false");
  attempt(group, () => perform(button), () => (button.ariaChecked = checked));
});

on("submit", "form[data-do]", async (form, event) => {
  event.preventDefault();
  if (await isConfirmed(event.submitter)) submit(form, () => perform(form));
});

// A draft is never repainted.
on("input", "form[data-do], #start", freeze);

on("keydown", "form[data-do] textarea", (textarea, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) textarea.form.requestSubmit();
});
