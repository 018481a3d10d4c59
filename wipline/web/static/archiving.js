// Archives tasks, and offers to undo that.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { tell } from "./notices.js";
import { on, words } from "./page.js";

export async function archive(ids, group) {
  const archived = [];
  await attempt(group, async () => {
    for (const id of ids) {
      await mutate("taskArchive", { id });
      archived.push(id);
    }
  });
  if (!archived.length) return;
  tell(words("archived", { count: archived.length }), () =>
    attempt(null, async () => {
      for (const id of archived) await mutate("taskUnarchive", { id });
    }),
  );
}

on("click", "[data-archives]", (button) => archive([button.dataset.archives], button));
