// The counts, the estimate and the notices above the photos, and the bar of classes below them.

import { byId, counted, element, fill, name, number, percent } from "./dom.js";
import { drawNotices } from "./notices.js";
import { state } from "./server.js";
import { drawUndo } from "./undo.js";

export function drawStatus() {
  const { photos, labelled, guessed, skipped, estimate, described, toDescribe } = state;
  drawUndo();
  drawNotices([
    state.notice,
    state.offered && `${counted(state.offered, "earlier label")} can be restored under “Changed in the CSV”.`,
  ]);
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
  const right = guessed * (estimate?.share ?? 0);
  const shares = { labelled: labelled + skipped, right, wrong: guessed - right };
  for (const [part, count] of Object.entries(shares))
    byId(`meter-${part}`).style.width = `${(100 * count) / photos}%`;
}

function estimateText() {
  const { estimate, guessed, isEarly } = state;
  if (estimate === null)
    return state.labelled + state.skipped < state.photos ? ["Guesses start with two classes"] : [];
  const range = element(
    "b",
    { title: `Most likely ${percent(estimate.share)}. The truth is in this range about 9 times in 10.` },
    `${percent(estimate.low).slice(0, -1)}–${Math.round(100 * estimate.high)}%`,
  );
  const rest = ` of ${counted(guessed, "guess", "guesses")} right`;
  return isEarly
    ? ["Perhaps ", range, rest, element("span", { className: "muted" }, ", fewer if more classes turn up")]
    : ["Likely ", range, rest];
}

/** Draw the bar of classes. `confirmable` are those of the chosen photos that Enter would confirm. */
export function drawBar(grid, confirmable, give) {
  const { chosen, selected } = grid;
  const whose = selected.size ? `${number(selected.size)} selected` : "this photo";
  byId("name").placeholder = `Name ${whose}`;
  byId("name").disabled = byId("show-alike").disabled = byId("skip").disabled = !chosen.length;
  const typed = byId("name").value.trim();
  byId("confirm").disabled = !chosen.length || !(typed || confirmable.length);
  byId("confirm").firstChild.textContent = typed
    ? "Save name "
    : grid.kind === "offered"
      ? "Keep "
      : "Confirm ";
  byId("restore").hidden = grid.kind !== "offered";
  byId("restore").disabled = !confirmable.length;
  byId("clear").disabled = !chosen.some((photo) => photo.label);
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
