// The page's subscriptions, on one graphql-transport-ws socket that comes back when it is lost.

import { authorization, byId } from "./page.js";

const PING_MS = 10_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5_000;

const subscriptions = new Map();
let socket, watchdog;
let isReady = false;
let isHeard = false;
let lastId = 0;
let retryMs = FIRST_RETRY_MS;

// `variables` is asked again for each new socket, so that a subscription can go on from its cursor.
export function subscribe(subscription) {
  const id = String(++lastId);
  subscriptions.set(id, subscription);
  if (isReady) begin(id);
  else if (!socket) connect();
  return () => subscriptions.delete(id) && isReady && send({ id, type: "complete" });
}

function send(message) {
  socket.send(JSON.stringify(message));
}

function begin(id) {
  const { query, variables } = subscriptions.get(id);
  send({ id, type: "subscribe", payload: { query, variables: variables() } });
}

function connect() {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  socket.onopen = () => send({ type: "connection_init", payload: { authorization } });
  socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
  socket.onclose = lose;
  isHeard = false;
  // A connection that dies in a tunnel or in sleep is never closed.
  watchdog = setInterval(() => {
    if (!isHeard) return lose();
    isHeard = false;
    send({ type: "ping" });
  }, PING_MS);
}

function onMessage({ id, type, payload }) {
  isHeard = true;
  if (type === "connection_ack") {
    isReady = byId("offline").hidden = true;
    for (const id of subscriptions.keys()) begin(id);
  } else if (type === "next" && payload.data) {
    retryMs = FIRST_RETRY_MS;
    subscriptions.get(id)?.next(payload.data);
  } else if (type === "error" && subscriptions.has(id)) {
    subscriptions.get(id).failed?.();
    lose();
  }
}

function lose(event) {
  if (!socket.onclose) return;
  clearInterval(watchdog);
  socket.onopen = socket.onmessage = socket.onclose = null;
  socket.close();
  isReady = byId("offline").hidden = false;
  if (event?.code === 4403) for (const each of subscriptions.values()) each.failed?.();
  setTimeout(connect, retryMs * (0.5 + Math.random()));
  retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
}

addEventListener("offline", () => socket && lose());
