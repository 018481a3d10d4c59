// Shows what is on its way: beside the form that it came from, or else among the notices.

import { morph } from "./morph.js";
import { reasonFor } from "./notices.js";
import { arrived, discard, entries, nextIn, sendAgain } from "./outbox.js";
import { afterEachPaint, byId, on, words } from "./page.js";

// On a good connection an entry has arrived by then, and its row would only flicker.
const UNSEEN_MS = 250;

let timer;

// The form that an entry was written in. It hears `takeback` when the person wants to edit the entry.
const formOf = ({ line }) => document.querySelector(`form[data-line="${line}"]`);

function stateOf(entry) {
  if (entry.problem) return [words("notSent"), " ", ...reasonFor(entry.problem)];
  if (arrived.has(entry)) return [words("arrived")];
  if (entry.isUnanswered) return [words("unanswered")];
  return [words(nextIn(entry.line) ? "sending" : "heldUp")];
}

function rowOf(entry) {
  const row = byId("outbox-row").content.firstElementChild.cloneNode(true);
  const part = (name) => row.querySelector(`[data-part=${name}]`);
  row.id = `outgoing-${entry.key}`;
  row.dataset.outgoing = entry.key;
  row.classList.toggle("failed", Boolean(entry.problem));
  part("text").textContent = [entry.text, ...entry.files.map(({ name }) => name)].filter(Boolean).join(" · ");
  part("state").append(...stateOf(entry));
  part("buttons").hidden = arrived.has(entry) || !(entry.problem || entry.isUnanswered);
  part("again").hidden = !entry.problem;
  part("edit").hidden = !formOf(entry);
  Object.assign(part("open"), { hidden: Boolean(formOf(entry)), href: entry.address });
  return row;
}

function showRows() {
  const all = [...arrived, ...entries()];
  const shown = all.filter((each) => each.problem || Date.now() - each.at >= UNSEEN_MS);
  const listOf = ({ line }) => document.querySelector(`.outbox[data-line="${line}"]`) ?? byId("outbox");
  for (const list of document.querySelectorAll(".outbox")) {
    const drawing = list.cloneNode();
    // That mark is for the server's drawings, which know nothing of these rows.
    drawing.removeAttribute("data-unchanged");
    drawing.append(...shown.filter((each) => listOf(each) === list).map(rowOf));
    morph(list, drawing);
  }
  clearTimeout(timer);
  if (shown.length < all.length) timer = setTimeout(showRows, UNSEEN_MS);
}

document.addEventListener("outbox", showRows);
afterEachPaint(showRows);

const takeBack = (entry) => formOf(entry).dispatchEvent(new CustomEvent("takeback", { bubbles: true, detail: entry }));

on("click", ".outbox button", (button) => {
  const entry = entries().find(({ key }) => key === button.closest("li").dataset.outgoing);
  if (entry) ({ again: sendAgain, edit: takeBack, discard })[button.dataset.part](entry);
});
