// The question before a delete, and before an archive of tasks that have subtasks.

import { query } from "./api.js";
import { byId, element, numberText, words } from "./page.js";

const DESCENDANTS = `query($workspace: ID!, $taskIds: [ID!]!, $includeArchived: Boolean!) {
  workspace(id: $workspace) {
    descendants(taskIds: $taskIds, includeArchived: $includeArchived, first: 50) {
      totalCount slotCount nodes { holdsSlot step { name } task { title archivedAt } }
    }
  }
}`;

// On a slow connection two can be due at once, and each must get an answer of its own.
let asking = Promise.resolve();

// `act` is "archive" or "delete". Resolves to `{ cascade }`, or to null if the tasks are to stay.
export async function askAboutRemoving(taskIds, act) {
  const variables = { workspace: byId("page").dataset.workspace, taskIds, includeArchived: act === "delete" };
  const { descendants } = (await query(DESCENDANTS, variables)).workspace;
  if (act === "archive" && !descendants.totalCount) return { cascade: false };
  return (asking = asking.then(() => ask(descendants.totalCount ? `${act}-tree` : act, descendants)));
}

async function ask(question, { nodes, totalCount, slotCount }) {
  const dialog = byId("removal");
  for (const part of dialog.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(question);
  byId("removal-counts").textContent = words("subtasks", { count: numberText(totalCount), slots: numberText(slotCount) });
  const rest = totalCount - nodes.length;
  const last = rest ? [element("li", "hint", words("andMore", { count: numberText(rest) }))] : [];
  dialog.querySelector("ul").replaceChildren(...nodes.map(rowOf), ...last);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue ? { cascade: dialog.returnValue === "cascade" } : null;
}

function rowOf({ task, step, holdsSlot }) {
  const place = holdsSlot ? words("holdsSlot", { step: step.name }) : task.archivedAt ? words("isArchived") : (step?.name ?? "");
  return element("li", "", element("span", "", task.title), " ", element("span", holdsSlot ? "chip attention" : "hint", place));
}
