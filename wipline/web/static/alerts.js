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
const withdrawn = new Map();
let unsubscribe;

const isOn = () => localStorage.getItem(WANTED) !== null && window.Notification?.permission === "granted";

function notify({ alert, task, agentProfile }, workspace, silent = null) {
  const id = (task ?? agentProfile).id;
  // With a tag, several open tabs show one notification between them.
  const notification = new Notification(`${words(alert.kind)}: ${task?.title ?? agentProfile.name}`, {
    body: alert.text,
    data: alert,
    tag: id,
    renotify: shown.has(id),
    silent,
    icon: "/static/icon.svg",
  });
  notification.onclick = () => {
    notification.close();
    open(task ? `/tasks/${id}` : `/workspaces/${workspace}/needs-you`);
  };
  shown.set(id, notification);
}

function withdraw(id) {
  if (shown.get(id)?.data.kind === "QUESTION") withdrawn.set(id, shown.get(id).data);
  shown.get(id)?.close();
  shown.delete(id);
}

// A question that is asked again after a restart raises no alert, so its notification comes back without a sound.
function bringBack({ alert, task }, workspace) {
  const question = withdrawn.get(task.id);
  if (!alert && task.attention !== "QUESTION") return;
  withdrawn.delete(task.id);
  if (question && !alert) notify({ alert: question, task }, workspace, true);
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
      if (event.task) bringBack(event, workspace);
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
