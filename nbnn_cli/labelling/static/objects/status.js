// Everything around the photo: the header, the list of photos, the hint, and the bar of classes.

import { byId, counted, element, fill, name, number } from "../dom.js";
import { drawNotices } from "../notices.js";
import { state } from "../server.js";
import { drawUndo } from "../undo.js";
import { change } from "./marking.js";
import { colourOf } from "./shapes.js";

/** The list shows this many photos before the open one, and as many after it. */
const LISTED_PHOTOS = 150;
const bold = (text) => element("b", {}, text);

export function drawHeader() {
  drawUndo();
  const settle = (text, restore) =>
    element("button", { className: "quiet", onclick: () => change("offered", { restore }) }, text);
  const lost = element(
    "p",
    {},
    `${state.csv} was changed by another program, and has lost ${counted(state.offered ?? 0, "mark")}.`,
    element("span", { className: "buttons" }, settle("Restore", true), settle("Drop", false)),
  );
  drawNotices(state.notices ?? [], ...(state.offered ? [lost] : []));
  if (!state.marked) return;
  document.title = `${state.csv} · nbnn label`;
  const photos = Object.values(state.marked);
  const checked = photos.filter(([, isChecked]) => isChecked).length;
  const { described, toDescribe } = state;
  const rest = [
    checked && `${counted(checked, "photo")} checked`,
    described < toDescribe && `${number(described)} of ${counted(toDescribe, "photo")} looked at`,
  ];
  byId("counts").replaceChildren(
    bold(counted(photos.reduce((sum, [marks]) => sum + marks, 0), "mark")),
    ...rest.filter(Boolean).map((text) => ` · ${text}`),
  );
  byId("estimate").textContent = state.countError;
  byId("meter-right").style.width = `${(100 * described) / toDescribe}%`;
}

/** Draw the list of photos around the row `around`. `openRow` is null while the sheet is shown. */
export function drawPhotos(paths, around, openRow, open) {
  const link = (row, text) => {
    const [marks, isChecked] = state.marked?.[row] ?? [];
    return element(
      "button",
      { className: "link", title: paths[row], "aria-current": row === openRow, onclick: () => open(row) },
      name(text ?? paths[row].split("/").at(-1)),
      !text && element("span", { className: "count" }, isChecked ? bold("✓") : marks && number(marks)),
    );
  };
  const [first, last] = [Math.max(0, around - LISTED_PHOTOS), Math.min(paths.length - 1, around + LISTED_PHOTOS)];
  const links = Array.from({ length: last - first + 1 }, (_, at) => link(first + at));
  if (first > 0) links.unshift(link(first - 1, "Earlier photos…"));
  if (last < paths.length - 1) links.push(link(last + 1, "Later photos…"));
  fill(byId("photos"), links);
  byId("show-sheet").setAttribute("aria-current", openRow === null);
}

/** The hint above the photo, which says what to do next. */
export function photoHint(photo) {
  const { shown, label } = photo;
  const own = state.classes.find((each) => each.name === label);
  if (shown.problem) return [shown.problem];
  if (!own) return [bold("What do you want to count? "), "Type its name below, such as “car” or “cell”, and press Enter."];
  if (photo.selected) return ["Drag the mark or its corners. Del deletes it, a class's key changes its class, and Esc lets go."];
  if (own.needsBox) {
    const hasChecked = Object.values(state.marked).some(([, isChecked]) => isChecked);
    const more = hasChecked ? "Mark all in the checked photos too, or they count as background." : "The wheel zooms.";
    return [bold(`Drag a box around one typical ${label}. `), `That gives the size. ${more}`];
  }
  if (shown.isWaiting) return [bold("Looking at the photo… "), "You can go on clicking meanwhile."];
  if (shown.isChecked) return [bold("Checked: "), "its boxes are saved, and all else in it is background. You can still change them."];
  const corrections = [bold("Click"), ` any ${label} that has no box. `, bold("Right-click"), " a box that is wrong. "];
  if (own.labelled + own.inherited < 3) return [...corrections, "Two or three clicks help most."];
  return [...corrections, "Then try the questions."];
}

export function sheetHint(sheet) {
  if (sheet.isLoading) return ["Learning from your marks, and choosing what to ask…"];
  if (sheet.questions.length)
    return [bold("Is the object in the box? "), "Enter is yes, and Del is no. A class's key gives that class, and Space passes."];
  if (state.classes.every((each) => each.needsBox)) return ["Questions start once you have drawn a box in a photo."];
  return [state.described < state.toDescribe ? "Waiting for the photos to be looked at…" : "There is nothing left to ask."];
}

/** Draw the bar of classes. Without `photo`, as on the sheet, it has no counts and no slider. */
export function drawBar(photo, choose) {
  byId("name").placeholder = state.classes.length ? "Another class" : "Name the object";
  const chip = (each) => {
    const swatch = element("i");
    swatch.style.background = colourOf(each.name);
    const count = photo && (photo.shown.finds || photo.shown.isChecked ? number(photo.countOf(each.name)) : "…");
    return element(
      "button",
      { "aria-pressed": each.name === photo?.label, onclick: () => choose(each.name) },
      each.key && element("kbd", {}, each.key),
      swatch,
      name(each.name),
      count && bold(count),
    );
  };
  fill(byId("choices"), state.classes.map(chip));
  const score = photo?.trialScore ?? photo?.shown.minScores[photo.label];
  byId("slider").disabled = !score;
  if (!score) return;
  byId("slider").value = score;
  byId("score").value = score.toFixed(2);
  byId("reset-slider").disabled = !state.classes.find((each) => each.name === photo.label)?.isMoved;
}
