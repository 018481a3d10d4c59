// The first run: one form, and a mutation for each of its parts.

import { submit } from "./actions.js";
import { mutate } from "./api.js";
import { leaveAfter } from "./live.js";
import { on } from "./page.js";
import { valuesOf } from "./values.js";

// After a refusal, what was made already is not made again.
const made = {};

async function create(form, part, noun, input, mutation = `${noun}Create`) {
  try {
    made[part] ??= (await mutate(mutation, { input }))[noun].id;
  } catch (refusal) {
    refusal.field &&= [part, ...refusal.field.slice(1)];
    throw refusal;
  }
  form.querySelector(`fieldset[name=${part}]`).inert = true;
  return made[part];
}

async function createAll(form) {
  const { workspace, profile, repository, workflow, task, ...known } = valuesOf(form);
  const workspaceId = known.workspaceId ?? (await create(form, "workspace", "workspace", workspace));
  const name = repository?.path?.split("/").findLast(Boolean);
  const repositoryId = name && (await create(form, "repository", "repository", { workspaceId, name, ...repository }));
  if (profile) await create(form, "profile", "agentProfile", { workspaceId, ...profile });
  const workflowId = await create(form, "workflow", "workflow", { workspaceId, repositoryId, ...workflow }, "workflowFromTemplate");
  return task.title ? `/tasks/${await create(form, "task", "task", { workflowId, ...task })}` : `/workflows/${workflowId}`;
}

on("change", "#start", (form) => {
  const path = form.querySelector("[name=repository] [name=path]");
  if (path) path.required = valuesOf(form).workflow.template === "review-and-merge";
});

on("submit", "#start", (form, event) => {
  event.preventDefault();
  submit(form, () => leaveAfter(() => createAll(form)));
});
