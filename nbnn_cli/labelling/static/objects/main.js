// The entry point of the page for objects. It connects the parts, and handles the keyboard.

import { editClass } from "../dialogs.js";
import { byId, element, toast } from "../dom.js";
import { events, get, poll, state } from "../server.js";
import { undo } from "../undo.js";
import { finish, showResults } from "./finish.js";
import { change } from "./marking.js";
import { Photo } from "./photo.js";
import { BACKGROUND } from "./shapes.js";
import { Sheet } from "./sheet.js";
import { drawBar, drawHeader, drawPhotos, photoHint, sheetHint } from "./status.js";

const PAN_PIXELS = 80;
const ZOOM_STEP = 1.5;

const pile = await get("pile");
let isAsking = false;
const photo = new Photo(draw, openPhoto);
const sheet = new Sheet(draw, () => showSheet(false), visit);

function draw() {
  if (!state.classes.some((each) => each.name === photo.label)) photo.label = state.classes[0]?.name;
  drawHeader();
  drawPhotos(pile.paths, photo.row, isAsking ? null : photo.row, openPhoto);
  drawBar(isAsking ? null : photo, choose);
  byId("title").textContent = isAsking ? "Questions" : pile.paths[photo.row];
  byId("hint").replaceChildren(...(isAsking ? sheetHint(sheet) : photoHint(photo)));
  byId("stage").toggleAttribute("hidden", isAsking);
  byId("photo-tools").hidden = isAsking;
  byId("sheet").hidden = byId("new-sheet").hidden = !isAsking;
  byId("sheet").setAttribute("aria-busy", sheet.isLoading);
  byId("previous-photo").disabled = photo.row === 0;
  byId("next-photo").disabled = photo.row === pile.paths.length - 1;
  const isChecked = String(Boolean(photo.shown.isChecked));
  if (byId("check").getAttribute("aria-pressed") === isChecked) return;
  byId("check").setAttribute("aria-pressed", isChecked);
  const text = photo.shown.isChecked ? ["✓ Checked"] : ["Mark as checked ", element("kbd", {}, "⇧↵")];
  byId("check").replaceChildren(...text);
}

/** Return the focus to the photo or the sheet, so that keys reach it after a button or a dialog. */
const focusWork = () => byId(isAsking ? "sheet" : "stage").focus({ preventScroll: true });

async function openPhoto(row) {
  if (!(row in pile.paths)) return;
  isAsking = false;
  history.replaceState(null, "", `#${row + 1}`);
  const loaded = photo.open(row);
  draw();
  focusWork();
  byId("photos").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  await loaded;
}

async function visit(question) {
  await openPhoto(question.photo);
  photo.view.zoomBy(Math.min(...question.size) / (6 * (question.box[2] - question.box[0])));
  photo.view.centre = question.centre;
  photo.view.apply();
}

function showSheet(renew = true) {
  isAsking = true;
  draw();
  focusWork();
  if (renew) sheet.load();
}

function choose(label) {
  if (isAsking) sheet.answer(label);
  else photo.choose(label);
  focusWork();
}

byId("naming").onsubmit = async (event) => {
  event.preventDefault();
  const typed = byId("name").value.trim();
  const known = () => state.classes.find((each) => each.name.toLowerCase() === typed.toLowerCase());
  if (!typed || !(known() || (await change("classes", { old: null, new: typed })))) return;
  byId("name").value = "";
  choose(known()?.name ?? state.newClass);
};

async function moveSlider(score) {
  await change("threshold", { label: photo.label, score });
  await photo.refresh();
  photo.trialScore = null;
  photo.draw();
}
byId("slider").oninput = () => {
  photo.trialScore = byId("slider").valueAsNumber;
  photo.draw();
};
byId("slider").onchange = () => moveSlider(byId("slider").valueAsNumber);
byId("slider").onpointerup = focusWork;

const undoStep = () => undo(() => photo.refresh());
const editOpenClass = (old) => editClass(old, (label) => label && (photo.label = label) && photo.draw());
const BUTTONS = {
  undo: undoStep,
  check: () => photo.toggleChecked(),
  "show-sheet": () => showSheet(),
  "new-sheet": () => sheet.load(true),
  "previous-photo": () => openPhoto(photo.row - 1),
  "next-photo": () => openPhoto(photo.row + 1),
  "zoom-in": () => photo.view.zoomBy(ZOOM_STEP),
  "zoom-out": () => photo.view.zoomBy(1 / ZOOM_STEP),
  "reset-slider": () => moveSlider(null),
  "show-help": () => byId("help").showModal(),
  "show-finish": () => finish(pile),
};
for (const [id, action] of Object.entries(BUTTONS))
  byId(id).onclick = () => {
    focusWork();
    action();
  };
for (const button of document.querySelectorAll("[data-closes]"))
  button.onclick = () => button.closest("dialog").close();

const KEYS = {
  ".": () => (isAsking ? openPhoto(photo.row) : showSheet()),
  "[": BUTTONS["previous-photo"],
  "]": BUTTONS["next-photo"],
  "/": () => byId("name").focus(),
  "+": () => editOpenClass(null),
  F2: () => photo.label && editOpenClass(photo.label),
  "?": BUTTONS["show-help"],
};
const PHOTO_KEYS = {
  ArrowLeft: () => photo.view.panBy(-PAN_PIXELS, 0),
  ArrowRight: () => photo.view.panBy(PAN_PIXELS, 0),
  ArrowUp: () => photo.view.panBy(0, -PAN_PIXELS),
  ArrowDown: () => photo.view.panBy(0, PAN_PIXELS),
  PageUp: BUTTONS["zoom-in"],
  PageDown: BUTTONS["zoom-out"],
  Home: () => photo.view.fit(),
  Enter: (event) => event.shiftKey && photo.toggleChecked(),
  Delete: () => photo.remove(),
  Backspace: () => photo.selected && photo.remove(),
  "-": () => photo.remove(),
  Escape: () => photo.cancel(),
  " ": () => byId("stage").classList.add("pans"),
  ",": () => byId("stage").classList.add("bare"),
};
const SHEET_KEYS = {
  ArrowLeft: () => sheet.step(-1),
  ArrowRight: () => sheet.step(1),
  ArrowUp: () => sheet.step(-sheet.columns),
  ArrowDown: () => sheet.step(sheet.columns),
  Enter: () => sheet.answer(),
  Delete: () => sheet.answer(BACKGROUND),
  Backspace: () => sheet.answer(BACKGROUND),
  "-": () => sheet.answer(BACKGROUND),
  " ": () => sheet.answer(""),
  Escape: () => openPhoto(photo.row),
};

function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target === byId("name") && (byId("name").value || !event.ctrlKey)) return key === "Escape" && focusWork;
  // Windows reports AltGr, which some layouts need for brackets, as Ctrl and Alt.
  if ((event.ctrlKey && !event.altKey) || event.metaKey) return key === "z" && !event.shiftKey && undoStep;
  if (event.altKey && !"[]".includes(key)) return undefined;
  if (event.target === byId("slider") && /^(Arrow|Page|Home|End)/.test(key)) return undefined;
  if (event.target.matches("button") && !event.shiftKey && (key === "Enter" || key === " ")) return undefined;
  const chosen = state.classes.find((each) => each.key === key);
  if (chosen) return () => choose(chosen.name);
  if (/^\p{L}$/u.test(key)) return () => toast(`No class has the key ${key}. Press / to type a name.`);
  return (isAsking ? SHEET_KEYS : PHOTO_KEYS)[key] ?? KEYS[key];
}

document.addEventListener("keydown", (event) => {
  if (!event.key || byId("end") || document.querySelector("dialog[open]")) return;
  if (!state.classes.length && /^\p{L}$/u.test(event.key) && !event.ctrlKey) byId("name").focus();
  const action = event.target === document.activeElement && actionOf(event);
  if (!action) return;
  event.preventDefault();
  // Ignore auto-repeat, so that a held key cannot answer questions that the user has not seen.
  if (!event.repeat || /^(Arrow|Page)/.test(event.key)) action(event);
});
for (const kind of ["keyup", "blur"]) addEventListener(kind, () => byId("stage").classList.remove("pans", "bare"));

let askedAt = null;
events.addEventListener("state", () => {
  if (state.summary?.length) return showResults(state, pile);
  photo.refresh();
  // Reload an empty sheet whenever the detectors have changed or more photos have been described.
  const progress = [state.version, state.described].join();
  if (isAsking && !sheet.questions.length && !sheet.isLoading && askedAt !== progress) {
    askedAt = progress;
    sheet.load();
  }
  draw();
});
await poll();
await openPhoto(location.hash.slice(1) - 1 in pile.paths ? location.hash.slice(1) - 1 : 0);
if (!state.classes.length) byId("name").focus();
