// Browser notifications for what comes to need a person, while any page of the workspace is open.

import { showProblem } from "./notices.js";
import { afterEachPaint, byId, on, words } from "./page.js";
import { subscribe } from "./socket.js";

const ALERTS = `subscription($workspace: ID!, $cursor: Cursor) {
  events(workspaceId: $workspace, after: $cursor) {
    cursor
    alert { kind text }
    ... on TaskEvent { kind task { id title attention } }
    ... on AgentProfileEvent { agentProfile { id name } }
  }
}`;
const WANTED = "notifications";

const shown = new Map();
let unsubscribe;

const isOn = () => localStorage.getItem(WANTED) !== null && window.Notification?.permission === "granted";

function notify({ alert, task, agentProfile }, workspace) {
  const id = (task ?? agentProfile).id;
  // With a tag, several open tabs show one notification between them.
  const notification = new Notification(`${words(alert.kind)}: ${task?.title ?? agentProfile.name}`, {
    body: alert.text,
    tag: id,
    renotify: shown.has(id),
    icon: "/static/icon.svg",
  });
  notification.onclick = () => {
    notification.close();
    open(task ? `/tasks/${id}` : `/workspaces/${workspace}/needs-you`);
  };
  shown.set(id, notification);
}

function withdraw(id) {
  shown.get(id)?.close();
  shown.delete(id);
}

function follow() {
  let { workspace, cursor } = byId("page").dataset;
  return subscribe({
    query: ALERTS,
    variables: () => ({ workspace, cursor }),
    next({ events: event }) {
      cursor = event.cursor;
      if (event.alert && !document.hasFocus()) notify(event, workspace);
      else if (event.task && (!event.task.attention || event.kind === "TASK_DELETED")) withdraw(event.task.id);
    },
    failed: () => (cursor = null),
  });
}

function apply() {
  const toggle = byId("notify");
  if (!toggle) return;
  toggle.ariaPressed = String(isOn());
  if (isOn()) unsubscribe ??= follow();
  else unsubscribe = void unsubscribe?.();
}

async function turnOn() {
  if (!isSecureContext || !window.Notification) return showProblem({ message: words("noNotifications") });
  if ((await Notification.requestPermission()) !== "granted") return showProblem({ message: words("notificationsBlocked") });
  try {
    new Notification(words("notificationsOn"), { icon: "/static/icon.svg" });
  } catch {
    // Phones show only the notifications of a service worker.
    return showProblem({ message: words("noNotifications") });
  }
  localStorage.setItem(WANTED, "");
}

on("click", "#notify", async () => {
  if (isOn()) localStorage.removeItem(WANTED);
  else await turnOn();
  apply();
});
addEventListener("storage", apply);
afterEachPaint(apply);
