// Helpers for building the page. Elements are made from nodes and text, never from markup, so that a user's
// text cannot become HTML.

export const byId = (id) => document.getElementById(id);

/**
 * Create an HTML element. Keys with a dash are set as attributes, and others as properties. Falsy children
 * are skipped.
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.filter(Boolean));
  return made;
}

/** Create an SVG element. */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Replace the children only if they differ, so that a poll neither takes the focus nor swallows a click. */
export function fill(parent, children) {
  const markup = (nodes) => [...nodes].map((node) => node.outerHTML).join("");
  if (markup(parent.children) === markup(children)) return;
  const focused = [...parent.children].indexOf(document.activeElement);
  parent.replaceChildren(...children);
  parent.children[focused]?.focus();
}

/** A user's text, isolated so that right-to-left writing cannot reorder what surrounds it. */
export const name = (text) => element("bdi", {}, text);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
export const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;

let toastTimer;

export function toast(text, isError = false) {
  byId("toast").textContent = text;
  byId("toast").className = isError ? "error" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), isError ? 12000 : 3000);
}
