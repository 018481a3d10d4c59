// Archives tasks, and offers to undo that.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { tell } from "./notices.js";
import { on, words } from "./page.js";

export async function archive(taskIds, group) {
  let taken;
  await attempt(group, async () => ({ tasks: taken } = await mutate("taskBulkArchive", { taskIds })));
  // Not a task that someone else had archived first.
  if (taken?.length) offerUndo(taken.map((task) => task.id));
}

function offerUndo(taskIds) {
  tell(words("archived", { count: taskIds.length }), async () => {
    if (!(await attempt(null, () => mutate("taskUndoArchive", { taskIds })))) offerUndo(taskIds);
  });
}

on("click", "[data-archives]", (button) => archive([button.dataset.archives], button));
