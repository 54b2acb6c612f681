// The counts, the estimate and the notices above the photos, and the bar of classes below them.

import { byId, counted, element, fill, name, number, percent } from "./dom.js";
import { state } from "./server.js";

const TWO_TABS =
  "This page is open in another tab too. Both save their labels, and neither overwrites the other's.";
const dismissed = new Set();

export function drawStatus() {
  const { photos, labelled, guessed, skipped, estimate, described, toDescribe } = state;
  byId("undo").disabled = !state.lastStep;
  byId("undo").title = state.lastStep ? `Undo ${state.lastStep} (Ctrl+Z)` : "";
  drawNotices();
  if (!photos) return;
  document.title = `${state.csv} · nbnn label`;
  byId("counts").replaceChildren(
    element("b", {}, number(labelled)),
    ` of ${counted(photos, "photo")} labelled`,
  );
  if (described < toDescribe)
    byId("counts").append(
      element("span", { className: "muted" }, ` · ${percent(described / toDescribe)} looked at`),
    );
  byId("estimate").replaceChildren(...estimateText());
  const shares = { labelled: labelled + skipped, right: guessed * estimate, wrong: guessed * (1 - estimate) };
  for (const [part, count] of Object.entries(shares))
    byId(`meter-${part}`).style.width = `${(100 * count) / photos}%`;
}

function estimateText() {
  const { estimate, guessed, isEarly } = state;
  if (estimate === null)
    return state.labelled + state.skipped < state.photos ? ["Guesses start with two classes"] : [];
  const rest = ` of ${counted(guessed, "guess", "guesses")} right`;
  const share = element("b", {}, percent(estimate));
  return isEarly
    ? ["Perhaps ", share, rest, element("span", { className: "muted" }, ", fewer if more classes turn up")]
    : ["About ", share, rest];
}

function drawNotices() {
  const dismiss = (text) =>
    element("button", { className: "quiet", onclick: () => dismissed.add(text) && drawNotices() }, "Dismiss");
  const notices = [state.notice, state.tabs > 1 && TWO_TABS].filter((text) => text && !dismissed.has(text));
  fill(byId("notices"), [
    ...(state.trouble ? [element("p", { className: "error" }, state.trouble)] : []),
    ...notices.map((text) => element("p", {}, text, dismiss(text))),
  ]);
}

export function drawBar(grid, give) {
  const { chosen, selected } = grid;
  const whose = selected.size > 1 ? `${number(selected.size)} photos` : "this photo";
  byId("name").placeholder = `Name ${whose}`;
  byId("name").disabled = byId("skip").disabled = !chosen.length;
  byId("confirm").disabled = !chosen.some((photo) => photo.guess && photo.label === null);
  byId("skip").firstChild.textContent =
    chosen.length && chosen.every((photo) => photo.label === "") ? "Unskip " : "Skip ";
  fill(
    byId("names"),
    state.classes.map((each) => element("option", { value: each.name })),
  );
  fill(
    byId("choices"),
    state.classes.map((each) =>
      element(
        "button",
        { disabled: !chosen.length, onclick: () => give(each.name) },
        each.key && element("kbd", {}, each.key),
        name(each.name),
      ),
    ),
  );
}
