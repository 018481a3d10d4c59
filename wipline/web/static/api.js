// Queries and mutations, over the public GraphQL API.

import documents from "/static/mutations.js";
import { authorization } from "./page.js";

export class Refusal extends Error {
  constructor(code, message = "", field = null) {
    super(message);
    Object.assign(this, { code, field });
  }
}

// Long enough for a large attachment or a slow poll. After it, a dead connection frees its buttons.
const PATIENCE_MS = 120_000;
const CODES_OF_STATUSES = { 401: "SIGNED_OUT", 413: "LIMIT_EXCEEDED" };
// The server's sentences for these are meant for programs, and name no cause beyond the code.
const SAID_BY_THE_CODE = new Set(["SIGNED_OUT", "INTERNAL", "OUTCOME_UNKNOWN", "DISK_FULL"]);

export async function query(text, variables, patienceMs = PATIENCE_MS) {
  let response, body;
  try {
    response = await fetch("/graphql", {
      method: "POST",
      headers: { authorization, "content-type": "application/json" },
      body: JSON.stringify({ query: text, variables }),
      signal: AbortSignal.timeout(patienceMs),
    });
    body = await response.json();
  } catch {
    throw new Refusal(CODES_OF_STATUSES[response?.status] ?? "UNREACHABLE");
  }
  const [error] = body.errors ?? [];
  if (!error) return body.data;
  const code = CODES_OF_STATUSES[response.status] ?? error.extensions?.code ?? "INVALID";
  throw new Refusal(code, SAID_BY_THE_CODE.has(code) ? "" : error.message);
}

export const mutate = async (name, variables, patienceMs) => answerIn(await query(documents[name], variables, patienceMs));

export const takesAKey = (name) => documents[name].includes("$idempotencyKey");

// `randomUUID` exists only on HTTPS and on loopback.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function answerIn({ answer }) {
  const [error] = answer.errors;
  if (error) throw new Refusal(error.code, error.message, error.field);
  return answer;
}
