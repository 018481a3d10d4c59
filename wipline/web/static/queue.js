// The controls of a queue's rows that need more than a fixed mutation.

import { attempt } from "./actions.js";
import { mutate, query, Refusal } from "./api.js";
import { beginEdit } from "./message_editor.js";
import { byId, on } from "./page.js";

// A row shows only how its text begins.
const TEXTS = "query($sessionId: ID!) { session(id: $sessionId) { messageQueue { entries { id text } } } }";

const ACTS = {
  up: (entry) => shift(entry, -1),
  down: (entry) => shift(entry, 1),
  edit: (entry) => beginEdit(entry, textOf(entry)),
  read,
};

on("click", "[data-message]", (button) => {
  const entry = { sessionId: byId("queue").dataset.session, entryId: button.closest("[data-entry]").dataset.entry };
  attempt(byId("queue"), () => ACTS[button.dataset.message](entry));
});

function shift({ sessionId, entryId }, by) {
  const entryIds = Array.from(byId("queue").querySelectorAll("[data-entry]"), (row) => row.dataset.entry);
  const index = entryIds.indexOf(entryId);
  entryIds.splice(index + by, 0, ...entryIds.splice(index, 1));
  return mutate("messageQueueReorder", { sessionId, entryIds });
}

async function textOf({ sessionId, entryId }) {
  const { session } = await query(TEXTS, { sessionId });
  const entry = session?.messageQueue.entries.find(({ id }) => id === entryId);
  if (!entry) throw new Refusal("ENTRY_NOT_FOUND");
  return entry.text;
}

async function read(entry) {
  byId("whole-message").textContent = await textOf(entry);
  byId("read-message").showModal();
  byId("whole-message").scrollTop = 0;
}
