import "./actions.js";
import "./adding.js";
import "./alerts.js";
import "./archiving.js";
import "./answers.js";
import "./cards.js";
import "./changes.js";
import "./comments.js";
import "./composer.js";
import "./copying.js";
import "./dependents.js";
import "./dragging.js";
import "./folding.js";
import "./new_task.js";
import "./outbox_rows.js";
import "./overlays.js";
import "./preferences.js";
import "./preview.js";
import "./queue.js";
import "./scrolling.js";
import "./start.js";
import "./tooltips.js";
import "./transcript.js";
import "./unread.js";
import "./variants.js";
import "./workflow_files.js";

for (const current of document.querySelectorAll(":is(.tabs, #stepper, #sidebar) [aria-current]")) {
  current.scrollIntoView({ block: "nearest", inline: "center" });
}
