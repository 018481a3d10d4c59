// Imports a workflow file, or applies it once its changes have been shown.

import { attempt } from "./actions.js";
import { mutate, Refusal } from "./api.js";
import { leaveAfter } from "./live.js";
import { freeze } from "./morph.js";
import { clearProblem, showProblem } from "./notices.js";
import { byId, element, on } from "./page.js";
import { valuesOf } from "./values.js";

const LIST = "workflows";
const KINDS_OF_LINES = { "+": "added", "-": "removed", "@": "hunk" };
// PowerShell writes UTF-16, with a byte order mark.
const ENCODINGS_OF_MARKS = { "255,254": "utf-16le", "254,255": "utf-16be" };

async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return new TextDecoder(ENCODINGS_OF_MARKS[bytes.slice(0, 2).join()], { fatal: true }).decode(bytes);
}

// The box has no line numbers, so the line that a refusal names is selected.
function selectLineOf({ message }, box) {
  const number = /^Line (\d+),/.exec(message)?.[1];
  if (!number) return;
  const lines = box.value.split("\n").slice(0, number);
  const end = lines.join("\n").length;
  box.setSelectionRange(end - lines.at(-1).length, end);
}

function send(form, work) {
  attempt(form, work, (refusal) => {
    freeze(form);
    if (refusal) selectLineOf(refusal, form.elements.document);
  });
}

function showWithLeftOut(dialog, unsupported) {
  dialog.querySelector(".left-out").hidden = !unsupported.length;
  dialog.querySelector(".left-out ul").replaceChildren(...unsupported.map((each) => element("li", "", each)));
  dialog.showModal();
}

async function preview(form) {
  const { diff, unsupported } = await mutate("workflowApply", { ...valuesOf(form), dryRun: true });
  const dialog = byId("file-preview");
  const lines = document.createDocumentFragment();
  for (const line of diff.trimEnd().split("\n")) {
    if (line.startsWith("+++ ")) lines.append(element("span", "name", line.split("\t")[1] ?? ""));
    else if (!line.startsWith("--- ")) lines.append(element("span", KINDS_OF_LINES[line[0]] ?? "", line));
  }
  dialog.querySelector("pre").replaceChildren(lines);
  dialog.querySelector(".no-changes").hidden = Boolean(diff);
  dialog.querySelector(".file").hidden = byId("apply-file").hidden = !diff;
  showWithLeftOut(dialog, unsupported);
}

async function importAll(form) {
  const { unsupported } = await mutate("workflowImport", valuesOf(form));
  if (unsupported.length) showWithLeftOut(byId("file-imported"), unsupported);
  else await leaveAfter(() => LIST);
}

on("change", "#workflow-file [type=file]", async (chooser) => {
  const [{ form }, [file]] = [chooser, chooser.files];
  if (!file) return;
  freeze(form);
  clearProblem(form);
  try {
    form.elements.document.value = await textOf(file);
  } catch {
    form.elements.document.value = "";
    showProblem(new Refusal("notText"), form, chooser);
  }
});

// Otherwise choosing the same file again, once it has been mended, would not read it.
on("click", "#workflow-file [type=file]", (chooser) => (chooser.value = ""));

on("submit", "#workflow-file", (form, event) => {
  event.preventDefault();
  send(form, () => (event.submitter.value === "import" ? importAll(form) : preview(form)));
});

on("click", "#apply-file", (button) => {
  const form = byId("workflow-file");
  button.closest("dialog").close();
  send(form, () => leaveAfter(() => mutate("workflowApply", valuesOf(form)).then(() => LIST)));
});
