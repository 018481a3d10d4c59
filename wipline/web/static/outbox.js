// Sends messages, new tasks, subtasks and steps in order, each once, and keeps each in the browser until the server has it.
//
// An entry has a `mutation` with its `variables`, the `text` that stands for it, and its `files`. Entries of one
// `line` go one after another. Every try has the same key, so any page and any tab can send an entry again.
// A mutation that takes no key has a `unique` field instead, whose refusal shows that an earlier try arrived.

import { mutate, newKey, Refusal } from "./api.js";
import { dropFile, uploadOf } from "./kept_files.js";
import { refresh } from "./live.js";
import { byId } from "./page.js";

// Another person who signs in here must not send these under their own name.
const PREFIX = `outbox:${byId("outbox").dataset.sender}:`;
const UNANSWERED = new Set(["UNREACHABLE", "OUTCOME_UNKNOWN"]);
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 10_000;
const PATIENCE_MS = 20_000;
const SLOWEST_CHARACTERS_A_MS = 10;
const FRESH_MS = 3_600_000;

const busyLines = new Set();
// What the server has, and the page does not show yet.
export const arrived = new Set();

const stored = (key) => JSON.parse(localStorage.getItem(PREFIX + key));
const announce = (type, detail) => document.dispatchEvent(new CustomEvent(type, { detail }));

export function entries() {
  const keys = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
  return keys.flatMap((name) => stored(name.slice(PREFIX.length)) ?? []).sort((a, b) => a.at - b.at);
}

function store(entry) {
  localStorage.setItem(PREFIX + entry.key, JSON.stringify(entry));
  announce("outbox");
}

// Another tab, or the person, may have removed it meanwhile.
function update({ key }, changes) {
  if (stored(key)) store({ ...stored(key), ...changes });
}

// Throws a refusal if the browser has no room for the entry.
export function post(entry) {
  const at = Math.max(Date.now(), (entries().at(-1)?.at ?? 0) + 1);
  try {
    store({ files: [], address: location.pathname + location.search, ...entry, key: newKey(), at });
  } catch {
    throw new Refusal("noRoom");
  }
  sendAll();
}

export function sendAgain(entry) {
  update(entry, { problem: null, isUnanswered: false });
  sendAll();
}

// Leaves its files, for a form that takes it back.
export function withdraw({ key }) {
  localStorage.removeItem(PREFIX + key);
  announce("outbox");
  sendAll();
}

export function discard(entry) {
  withdraw(entry);
  entry.files.forEach(dropFile);
}

export function nextIn(line) {
  const first = entries().find((each) => each.line === line && (each.holdsUpOthers || !each.problem));
  return first?.problem ? undefined : first;
}

function sendAll() {
  for (const { line } of entries()) if (!busyLines.has(line)) sendLine(line);
}

async function sendLine(line) {
  busyLines.add(line);
  let retryMs = FIRST_RETRY_MS;
  for (let entry = nextIn(line); entry; entry = nextIn(line)) {
    const isAnswered = await send(entry);
    if (!isAnswered) await pause(retryMs);
    retryMs = isAnswered ? FIRST_RETRY_MS : Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }
  busyLines.delete(line);
}

function pause(milliseconds) {
  const signal = AbortSignal.timeout(milliseconds);
  return new Promise((resolve) => {
    signal.onabort = resolve;
    addEventListener("online", resolve, { signal });
  });
}

// Resolves to whether the server answered.
async function send(entry) {
  try {
    update(entry, { wasTried: true });
    const attachments = entry.files.length ? await Promise.all(entry.files.map(uploadOf)) : undefined;
    const variables = { ...entry.variables, attachments, idempotencyKey: entry.key };
    await mutate(entry.mutation, variables, PATIENCE_MS + Math.ceil(JSON.stringify(variables).length / SLOWEST_CHARACTERS_A_MS));
  } catch ({ code = "INTERNAL", message, field }) {
    if (UNANSWERED.has(code)) {
      update(entry, { isUnanswered: true });
      return false;
    }
    const isARepeat = entry.wasTried && entry.unique && field?.at(-1) === entry.unique;
    if (!isARepeat) {
      update(entry, { problem: { code, message, field }, wasTried: false });
      if (stored(entry.key)) announce("refused", stored(entry.key));
      return true;
    }
  }
  arrived.add(entry);
  discard(entry);
  refresh().then(() => {
    arrived.delete(entry);
    announce("outbox");
  });
  return true;
}

// Words from long ago, such as "stop now", may no longer be wanted.
for (const entry of entries()) {
  if (!entry.problem && Date.now() - entry.at > FRESH_MS) update(entry, { problem: { code: "leftUnsent" } });
}
sendAll();
addEventListener("storage", () => announce("outbox"));
