// Shows what a watch would create.

import { attempt } from "./actions.js";
import { query, answerIn } from "./api.js";
import { byId, element, on, words } from "./page.js";
import { valuesOf } from "./values.js";

const PREVIEW = `mutation($id: ID, $input: WatchCreateInput) {
  answer: watchPreview(id: $id, input: $input) {
    errors { code field message }
    preview { isCut known heldBack problems notes tasks { title needsApproval } }
  }
}`;

function show({ tasks, isCut, known, heldBack, problems, notes }) {
  const dialog = byId("preview");
  const count = `${tasks.length}${isCut ? "+" : ""}`;
  dialog.querySelector(".hint").textContent = words("previewed", { count, known, heldBack });
  dialog.querySelector(".problem").textContent = [...problems, ...notes].join(" ");
  const rows = tasks.map(({ title, needsApproval }) => {
    const row = element("li", "row", "");
    row.append(element("span", "about", title), needsApproval ? element("span", "chip attention", words("needsApproval")) : "");
    return row;
  });
  dialog.querySelector("ul").replaceChildren(...rows);
  dialog.showModal();
}

on("click", "[data-previews]", (button) => {
  const { form, value: id } = button;
  if (form && !form.reportValidity()) return;
  attempt(button, async () => show(answerIn(await query(PREVIEW, id ? { id } : valuesOf(form))).preview));
});
