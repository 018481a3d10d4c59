// Buttons and forms that name a mutation in `data-do`.

import { mutate, newKey, Refusal, takesAKey } from "./api.js";
import { leaveAfter, refresh } from "./live.js";
import { freeze, thaw } from "./morph.js";
import { clearProblem, isConfirmed, showProblem, tell } from "./notices.js";
import { byId, on, words } from "./page.js";
import { clearSent, statesOf } from "./sent_forms.js";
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

const submittedAgain = new WeakSet();

// A form that is changed and submitted again while it is on its way is sent once more after the answer.
export async function submit(form, work) {
  if (form.ariaBusy) return void submittedAgain.add(form);
  const [sent, dialog] = [statesOf(form), form.closest("dialog")];
  let hasNewer;
  const send = async () => {
    await work();
    if (!dialog) return;
    // A dialog closes at the answer, and may be in use again by the time that the page is drawn.
    hasNewer = clearSent(form, sent);
    if (!hasNewer) dialog.close();
  };
  await attempt(form, send, (refusal) => {
    if (!refusal && !dialog) hasNewer = clearSent(form, sent);
    if (refusal || hasNewer) freeze(form);
  });
  if (submittedAgain.delete(form) && hasNewer) form.requestSubmit();
}

const unanswered = new WeakMap();

// The same values again, after an answer that never came, have the same key and so act once.
async function sendOnce(element, mutation, values) {
  if (!takesAKey(mutation)) return mutate(mutation, values);
  const text = JSON.stringify(values);
  if (unanswered.get(element)?.text !== text) unanswered.set(element, { text, key: newKey() });
  const answer = await mutate(mutation, { ...values, idempotencyKey: unanswered.get(element).key });
  unanswered.delete(element);
  return answer;
}

async function perform(element) {
  const { do: mutation, then, says, reveals } = element.dataset;
  const send = () => sendOnce(element, mutation, valuesOf(element));
  if (then) return leaveAfter(async () => withId(then, await send()));
  const answer = await send();
  if (element.matches("button")) element.closest("dialog")?.close();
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
    // `submit` decides about a busy form's own button, which Enter presses too.
    const isDisabled = event.target.closest("[aria-disabled]:not(form[data-do][aria-busy] button:not([type=button]))");
    if (!hasStrayed(event) && !isDisabled) return;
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

// The page is about to be left, and would take these words with it.
on("beforeinput", ":is(form[data-then], #start)[aria-busy]", (_, event) => event.preventDefault());

on("keydown", ":is(form[data-do], dialog form) textarea", (textarea, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) textarea.form.requestSubmit();
});
