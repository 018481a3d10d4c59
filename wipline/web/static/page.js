// What the server gave this page, and how its scripts listen.

const given = JSON.parse(document.getElementById("given").textContent);

export const authorization = `Page ${given.key}`;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function words(key, values = {}) {
  return given.words[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

export const numberText = (number) => number.toLocaleString(document.documentElement.lang);

// Elements come and go as the page is repainted, so every listener is on the document.
export function on(type, selector, handle) {
  const listener = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  };
  document.addEventListener(type, listener, { capture: /toggle$|^close$/.test(type) });
}

export function afterEachPaint(handle) {
  document.addEventListener("paint", handle);
  handle();
}

export const isTyping = (event) => event.target.matches("input:not([type=checkbox]), textarea, select, dialog *");

export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
