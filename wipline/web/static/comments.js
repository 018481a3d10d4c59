// Draft comments. The server draws them in one list, and a copy of each is put under its line.

import { attempt } from "./actions.js";
import { mutate } from "./api.js";
import { sectionOf } from "./changes.js";
import { afterEachPaint, byId, hasModifier, on } from "./page.js";

const QUOTE_CHARACTERS = 300;

// What each open form is about: a place, and the comment's id if it is an edit.
const editors = new Map();
let copies = new Map();

const numberOf = (line, side) => Number(line.children[side === "OLD" ? 0 : 1].textContent);

function quoteOf(line) {
  const code = line.lastElementChild.cloneNode(true);
  for (const mark of code.querySelectorAll("[data-code]")) mark.replaceWith(String.fromCharCode(parseInt(mark.dataset.code, 16)));
  return [...code.textContent.replace(/\r+$/, "")].slice(0, QUOTE_CHARACTERS).join("");
}

// Later turns can move a line, so it is the nearest one with the same text.
function lineAt(section, { line, side, quote }) {
  const distance = (each) => Math.abs(numberOf(each, side) - line);
  const lines = line ? [...section.querySelectorAll(".line")].filter((each) => numberOf(each, side)) : [];
  return lines.sort((a, b) => distance(a) - distance(b)).find((each) => quoteOf(each) === quote);
}

// Puts an element under its line, or at the end of its file if that line is not shown.
function place(element, about) {
  const section = sectionOf(about.path);
  if (!section) return false;
  let anchor = lineAt(section, about);
  element.classList.toggle("adrift", !anchor && Boolean(about.line));
  while (anchor?.nextElementSibling?.matches(".comment")) anchor = anchor.nextElementSibling;
  if (anchor) anchor.after(element);
  else if (section.querySelector("footer")) section.querySelector("footer").before(element);
  else section.append(element);
  return true;
}

function placeAll() {
  const edited = new Set([...editors.values()].map(({ id }) => id));
  const earlier = copies;
  copies = new Map();
  for (const original of document.querySelectorAll("#drafts [data-comment]")) {
    const about = JSON.parse(original.dataset.comment);
    if (edited.has(about.id)) continue;
    const key = original.dataset.comment + original.querySelector(".text").textContent;
    const copy = earlier.get(key) ?? original.cloneNode(true);
    if (!copy.isConnected || copy.matches(".adrift")) place(copy, about);
    copies.set(key, copy);
  }
  for (const [key, copy] of earlier) if (!copies.has(key)) copy.remove();
  // What is being typed outlives a new version of the files, and the other tabs of the task.
  for (const [form, about] of editors) {
    if (!form.isConnected && !place(form, about)) document.querySelector(".sections, .shown, #changes")?.prepend(form);
  }
}

afterEachPaint(placeAll);

function edit(about, text = "") {
  const isSame = ([, other]) => JSON.stringify(other) === JSON.stringify(about);
  const [form] = [...editors].find(isSame) ?? [byId("comment-form").firstElementChild.cloneNode(true)];
  if (!editors.has(form)) form.elements.text.value = text;
  editors.set(form, about);
  placeAll();
  if (form.closest("details")) form.closest("details").open = true;
  form.elements.text.focus();
}

function commentOn(line) {
  const side = numberOf(line, "NEW") ? "NEW" : "OLD";
  edit({ path: line.closest(".changed").dataset.path, line: numberOf(line, side), side, quote: quoteOf(line) });
}

function focusOn(line) {
  line.tabIndex = -1;
  line.focus();
}

function close(form) {
  const [section, about] = [form.closest(".changed"), editors.get(form)];
  const line = section && lineAt(section, about);
  const hadTheFocus = form.contains(document.activeElement);
  editors.delete(form);
  form.remove();
  // After a slow answer, a person may be typing the next comment.
  if (!hadTheFocus) return;
  if (line) focusOn(line);
  else section?.querySelector("footer button").focus();
}

// Resolves to whether all that the form holds is saved.
async function save(form) {
  const [{ id, ...about }, text] = [editors.get(form), form.elements.text.value];
  const isSaved = await attempt(form, async () => {
    const input = { taskId: byId("changes").dataset.task, text, ...about };
    const { comment } = await (id ? mutate("commentUpdate", { id, text }) : mutate("commentCreate", { input }));
    // What is typed meanwhile is an edit of this comment.
    if (editors.has(form)) editors.set(form, { id: comment.id, ...about });
  });
  const isFinished = isSaved && form.elements.text.value === text;
  if (isFinished && editors.has(form)) close(form);
  placeAll();
  return isFinished;
}

function discard(form) {
  close(form);
  placeAll();
}

on("click", ".commentable .line > b", (number) => commentOn(number.parentElement));
on("click", "[data-comments]", (button) => edit({ path: button.closest(".changed").dataset.path }));
on("click", "[data-edits]", (button) => {
  const comment = button.closest(".comment");
  edit(JSON.parse(comment.dataset.comment), comment.querySelector(".text").textContent);
});
on("click", "[data-discards]", ({ form }) => discard(form));
on("submit", "form.comment", (form, event) => {
  event.preventDefault();
  save(form);
});

on("keydown", "form.comment textarea", ({ form, value }, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  if (event.key === "Escape" && !value.trim()) discard(form);
});

on("keydown", ".commentable .lines", (box, event) => {
  const { target, key } = event;
  if (!target.matches(".lines, .line") || hasModifier(event) || !["ArrowDown", "ArrowUp", "Enter"].includes(key)) return;
  const lines = [...box.querySelectorAll(".line")];
  const next = lines[lines.indexOf(target) + (key === "ArrowUp" ? -1 : 1)];
  event.preventDefault();
  if (key === "Enter" && target !== box) commentOn(target);
  else if (next) focusOn(next);
});

const unsaved = () => [...editors.keys()].filter((form) => form.elements.text.value.trim());

// A comment that is still being typed belongs to the review too.
on("click", "#request-changes", async () => {
  for (const form of unsaved()) if (!(await save(form))) return;
  byId("request").showModal();
});

addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
