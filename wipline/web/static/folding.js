// On a low screen the task's header is folded to its title, so that the conversation has the room.

import { byId, on } from "./page.js";

on("click", "#unfold", (button) => (button.ariaExpanded = button.ariaExpanded === "false"));
on("focusin", "#task :is(textarea, [type=text])", () => (byId("unfold").ariaExpanded = false));
