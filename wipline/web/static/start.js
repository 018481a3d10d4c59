// The first run: one form, and one mutation that makes all of it or nothing.

import { submit } from "./actions.js";
import { mutate, newKey } from "./api.js";
import { leaveAfter } from "./live.js";
import { on } from "./page.js";
import { valuesOf } from "./values.js";

// It is kept in the address, so that after a lost answer a reload leads to the board that was made.
function idempotencyKey() {
  const key = new URLSearchParams(location.search).get("key") || newKey();
  history.replaceState(null, "", `?${new URLSearchParams({ key })}`);
  return key;
}

const forgetKey = () => history.replaceState(null, "", location.pathname);

async function setUp(form) {
  const { input } = valuesOf(form);
  if (input.workspace) input.workspace.idempotencyKey = idempotencyKey();
  try {
    const { task, workflow } = await mutate("boardSetUp", { input });
    return task ? `/tasks/${task.id}` : `/workflows/${workflow.id}`;
  } catch (refusal) {
    // Its workspace has been deleted.
    if (refusal.field?.includes("idempotencyKey")) forgetKey();
    throw refusal;
  }
}

on("change", "#start", (form) => {
  const path = form.querySelector("[name=repositoryPath]");
  if (path) path.required = valuesOf(form).input.workflow.template === "review-and-merge";
});

on("submit", "#start", (form, event) => {
  event.preventDefault();
  submit(form, () => leaveAfter(() => setUp(form)));
});
