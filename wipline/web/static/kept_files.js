// Keeps attachments in the browser until they are sent, so that they outlast a reload.

import { newKey, Refusal } from "./api.js";

const KEPT_MS = 7 * 24 * 3_600_000;

const atHand = new Map();
let database;

const resultOf = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));

function open() {
  const request = indexedDB.open("wipline");
  request.onupgradeneeded = () => request.result.createObjectStore("files");
  return resultOf(request);
}

// Resolves once the request is stored. A browser that stores nothing can still send what is at hand.
async function withStore(makeRequest) {
  try {
    const transaction = (await (database ??= open())).transaction("files", "readwrite");
    const request = makeRequest(transaction.objectStore("files"));
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return request.result;
  } catch {
    return undefined;
  }
}

// Returns what names the file from now on, and a promise that it has been stored.
export function keepFile(file) {
  const id = `${Date.now()}-${newKey()}`;
  atHand.set(id, file);
  // Ids sort by time, so this clears away what was left in tabs that were closed long ago.
  withStore((store) => store.delete(IDBKeyRange.upperBound(String(Date.now() - KEPT_MS))));
  return [{ id, name: file.name }, withStore((store) => store.put(file, id))];
}

export function dropFile({ id }) {
  atHand.delete(id);
  withStore((store) => store.delete(id));
}

export async function uploadOf({ id, name }) {
  // The stored copy comes first, since a file that has changed on disk can no longer be read.
  const file = (await withStore((store) => store.get(id))) ?? atHand.get(id);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Refusal("fileGone"));
    reader.onload = () => resolve({ name, mimeType: file.type || undefined, base64: reader.result.split("base64,")[1] ?? "" });
    if (file) reader.readAsDataURL(file);
    else reader.onerror();
  });
}
