// Buttons that copy the text of the element that `data-copies` names.

import { byId, on, words } from "./page.js";

const SHOWN_MS = 3_000;

async function copy(source) {
  if (source.select) source.select();
  else getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    return true;
  } catch {
    // On plain http there is no navigator.clipboard, and only a selection can be copied.
    return document.execCommand("copy");
  }
}

// The button says how it went, since a notice would lie behind an open dialog.
on("click", "[data-copies]", async (button) => {
  const label = (button.dataset.label ??= button.textContent);
  button.textContent = words((await copy(byId(button.dataset.copies))) ? "copied" : "notCopied");
  setTimeout(() => (button.textContent = label), SHOWN_MS);
});
