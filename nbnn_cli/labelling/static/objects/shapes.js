// Boxes, dots and crosses in SVG. Each is drawn over a shadow, so that it is visible on any photo.

import { shape } from "../dom.js";
import { state } from "../server.js";

export const BACKGROUND = "background";
const COLOURS = ["#ffd60a", "#22e0f0", "#ff5fd2", "#5cf26b", "#ff9433", "#a794ff", "#ffffff", "#4f9dff"];

export const colourOf = (label) =>
  COLOURS[Math.max(0, state.classes.findIndex((each) => each.name === label)) % COLOURS.length];

const outlined = (tag, kind, label, attributes) =>
  shape(
    "g",
    { color: colourOf(label) },
    shape(tag, { ...attributes, class: `${kind} shadow` }),
    shape(tag, { ...attributes, class: kind }),
  );

export const box = ([x0, y0, x1, y1], label) =>
  outlined("rect", "box", label, { x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
export const dot = ([x, y], label, kind = "dot") => outlined("path", kind, label, { d: `M${x} ${y}h0.001` });
export const cross = ([x, y], reach) =>
  outlined("path", "cross", "", {
    d: `M${x - reach} ${y - reach}L${x + reach} ${y + reach}M${x - reach} ${y + reach}L${x + reach} ${y - reach}`,
  });

export const centreOf = (place) => [(place[0] + place.at(-2)) / 2, (place[1] + place.at(-1)) / 2];
export const holds = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
