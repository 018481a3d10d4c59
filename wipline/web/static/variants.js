// The parts of a form that depend on a choice.

import { on } from "./page.js";

function showVariants(group) {
  const choice = group.querySelector(":scope > select, :scope > label :is(select, [type=radio]:checked)");
  for (const variant of choice ? group.querySelectorAll(":scope > [data-when]") : []) {
    variant.hidden = variant.disabled = variant.dataset.when !== choice.value;
  }
}

export const showAllVariants = (within) => within.querySelectorAll("fieldset").forEach(showVariants);

on("change", "fieldset", (group) => {
  const wasTheBlankItem = group.dataset.as === "item" && !group.nextElementSibling;
  if (wasTheBlankItem) group.after(group.cloneNode(true));
  showVariants(group);
});

// On going back, a browser restores choices and tells no one.
addEventListener("pageshow", () => showAllVariants(document));
