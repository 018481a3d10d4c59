// Archives and deletes tasks. It asks about their subtasks, and offers to undo an archive.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { leaveAfter } from "./live.js";
import { tell } from "./notices.js";
import { numberText, on, words } from "./page.js";
import { askAboutRemoving } from "./removal_question.js";

export async function archive(taskIds, group) {
  let taken = [];
  await attempt(group, async () => {
    const answer = await askAboutRemoving(taskIds, "archive");
    if (answer) ({ tasks: taken } = await mutate("taskBulkArchive", { taskIds, ...answer }));
  });
  // Not a task that someone else had archived first.
  const own = new Set(taken.map((task) => task.id));
  if (own.size) offerUndo(taskIds.filter((id) => own.has(id)), own.size);
}

function offerUndo(taskIds, count) {
  tell(words("archived", { count: numberText(count) }), async () => {
    if (!(await attempt(null, () => mutate("taskUndoArchive", { taskIds })))) offerUndo(taskIds, count);
  });
}

// With `then`, it goes to that address afterwards.
export function remove(id, group, then) {
  return attempt(group, async () => {
    const answer = await askAboutRemoving([id], "delete");
    const send = () => mutate("taskDelete", { id, ...answer }).then(() => then);
    if (answer) await (then ? leaveAfter(send) : send());
  });
}

on("click", "[data-archives]", (button) => archive([button.dataset.archives], button));
on("click", "[data-deletes]", (button) => remove(button.dataset.deletes, button, button.dataset.then));
