// The large view of the photo under the cursor, with its evidence map and its matching patches.

import { byId, element, name, shape } from "./dom.js";
import { fileOf, verdictOf } from "./grid.js";
import { get } from "./server.js";

const dialog = byId("viewer");
/** The photo and the class that the evidence is about. */
let shown = {};

export const isOpen = () => dialog.open;

export function open(photo) {
  if (!photo || dialog.open) return;
  dialog.append(byId("bar")); // A modal dialog disables everything outside it, so move the bar in.
  dialog.showModal();
  dialog.focus();
  shown = {};
  draw(photo);
}

export function draw(photo) {
  if (!dialog.open) return;
  if (!photo) return dialog.close();
  byId("viewer-title").replaceChildren(...verdictOf(photo));
  const label = photo.label || photo.guess || "";
  if (shown.photo === photo && shown.label === label) return;
  const asked = (shown = { photo, label });
  byId("viewer-path").textContent = photo.path;
  // Use a new element, since the old one would keep showing the previous photo while this one loads.
  byId("large").replaceWith(
    element("img", { id: "large", src: `photos/${photo.id}/large`, alt: photo.path }),
  );
  byId("evidence").replaceChildren(element("p", { className: "muted" }, "Looking for matches…"));
  get(`photos/${photo.id}/evidence?${new URLSearchParams({ label })}`)
    .then(
      (evidence) => partsOf(photo, evidence),
      (error) => [element("p", { className: "error" }, error.message)],
    )
    .then((parts) => shown === asked && byId("evidence").replaceChildren(...parts));
}

function partsOf(photo, { width, height, heat, sides }) {
  if (!sides.length)
    return [
      element(
        "p",
        { className: "muted" },
        "The evidence appears once this photo's class and one more have other labelled photos.",
      ),
    ];
  const whole = { width, height, preserveAspectRatio: "none" };
  const picture = (more) => shape("image", { href: `photos/${photo.id}/large`, ...whole, ...more });
  const pairs = sides.flatMap((side) => side.pairs);
  const map = shape(
    "svg",
    { class: "map", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Evidence map" },
    picture({ class: "grey" }),
    ...(heat ? [shape("image", { href: heat, ...whole })] : []),
    ...pairs.map((pair, place) => pin(pair.own.outline, place + 1, width, height)),
  );
  const figure = (pair, label) =>
    element(
      "button",
      { className: "pair", title: `Open ${pair.path}`, onclick: () => openMatch(pair, label) },
      element("span", { className: "pin" }, `${pairs.indexOf(pair) + 1}`),
      patch(pair.own, picture(), "A patch of this photo"),
      pair.crop &&
        patch(pair.match, shape("image", { href: pair.crop, ...square(pair.match.view) }), "Its match"),
      element("small", {}, fileOf(pair)),
    );
  const sections = sides.map((side, place) =>
    element(
      "section",
      { className: place ? "against" : "for" },
      element("h3", {}, "For ", name(side.label)),
      side.pairs.length
        ? element("div", { className: "pairs" }, ...side.pairs.map((pair) => figure(pair, side.label)))
        : element("p", { className: "muted" }, "No patch."),
    ),
  );
  return [
    map,
    ...sections,
    element(
      "p",
      { className: "muted" },
      "Each patch is beside its nearest match in a labelled photo. Click one to open that photo.",
    ),
  ];
}

/** Show a matched photo in a separate dialog, in which no key gives a label. */
function openMatch(pair, label) {
  byId("match-title").replaceChildren("✓ ", name(label));
  byId("match-path").textContent = pair.path;
  byId("match-photo").replaceWith(
    element("img", { id: "match-photo", src: `photos/${pair.id}/large`, alt: pair.path }),
  );
  byId("match").showModal();
}

const square = ([x, y, side]) => ({ x, y, width: side, height: side });

function patch({ view, outline }, image, label) {
  return shape(
    "svg",
    { viewBox: [...view, view[2]].join(" "), role: "img", "aria-label": label },
    image,
    shape("rect", square(outline)),
  );
}

function pin([x, y, side], text, width, height) {
  const radius = Math.max(width, height) / 34;
  const within = (value, length) => Math.min(Math.max(value + side / 2, radius), length - radius);
  const transform = `translate(${within(x, width)} ${within(y, height)}) scale(${radius / 10})`;
  return shape("g", { transform }, shape("circle", { r: 10 }), shape("text", {}, `${text}`));
}
