// Tells a person what happened, and asks before what cannot be undone.

import { byId, on, words } from "./page.js";

const SHOWN_MS = 12_000;

let undo, toastTimer, problemTimer;

export function tell(text, howToUndo) {
  const toast = byId("toast");
  undo = howToUndo;
  toast.querySelector("span").textContent = text;
  toast.querySelector("button").hidden = !undo;
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), undo ? SHOWN_MS : SHOWN_MS / 4);
}

on("click", "#toast button", () => {
  byId("toast").hidden = true;
  undo();
});

// A form's problem is moved to the field that it is about. This has the box, and a mark at its own place.
const displaced = new WeakMap();

function problemNear(element) {
  if (displaced.has(element)) {
    const { box, mark } = displaced.get(element);
    displaced.delete(element);
    mark.replaceWith(box);
  }
  return element?.querySelector(":scope > .problem") ?? byId("problem");
}

export function clearProblem(near) {
  problemNear(near).replaceChildren();
  for (const control of near?.querySelectorAll("[aria-invalid]") ?? []) control.ariaInvalid = null;
}

// The server gives its reason in English. In another language, that follows the words for its code.
export function reasonFor({ code, message }) {
  if (!message) return [words(code)];
  if (!code || document.documentElement.lang === "en") return [message];
  return [words(code), " ", Object.assign(document.createElement("span"), { lang: "en", textContent: message })];
}

// Shows a refusal in the box of the element `near`, or of the page. `control` is the field to mark there.
export function showProblem(refusal, near, control) {
  const isOnThePage = near?.isConnected && !near.closest("dialog:not([open])");
  const box = problemNear(isOnThePage ? near : null);
  box.replaceChildren(...reasonFor(refusal));
  if (box === byId("problem")) {
    clearTimeout(problemTimer);
    problemTimer = setTimeout(() => box.replaceChildren(), SHOWN_MS);
  } else if (control) {
    markField(near, control, box);
  } else {
    openSectionsAround(box);
    box.scrollIntoView({ block: "nearest" });
  }
}

function markField(form, control, box) {
  const field = control.closest("label") ?? control;
  const mark = document.createComment("");
  box.replaceWith(mark);
  displaced.set(form, { box, mark });
  (field.closest("form :is(.side-by-side, .checks, .inline)") ?? field).after(box);
  openSectionsAround(control);
  control.ariaInvalid = "true";
  const typedIn = document.activeElement.closest("input, textarea");
  // After a slow answer, a person may be typing somewhere else.
  if (!typedIn || form.contains(typedIn)) control.focus({ preventScroll: true });
  // The reason comes last, so that it is the one in view where both do not fit.
  for (const each of [field, box]) each.scrollIntoView({ block: "nearest" });
}

function openSectionsAround(element) {
  for (let section = element.closest("details"); section; section = section.parentElement.closest("details")) {
    section.open = true;
  }
}

// A browser says nothing about a field of its own finding that is inside a closed section.
document.addEventListener("invalid", ({ target }) => openSectionsAround(target), { capture: true });

export async function isConfirmed(button) {
  if (!button?.dataset.confirm) return true;
  const dialog = byId("confirm");
  byId("confirm-text").textContent = button.dataset.confirm;
  dialog.querySelector(".danger").textContent = button.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}
