// Repeats what depends on a row in the question that comes before its delete.

import { byId, on } from "./page.js";

on("click", "[data-confirm]", () => {
  byId("confirm").querySelector(".dependents")?.remove();
  const list = byId("dependents")?.querySelector(".dependents");
  if (list) byId("confirm-text").after(list.cloneNode(true));
});
