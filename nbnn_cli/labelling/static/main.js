// The entry point of the page for classes. It connects the parts, and handles the keyboard.

import { Decisions } from "./decisions.js";
import { editClass, finish, showEnd } from "./dialogs.js";
import { byId, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { Lists } from "./lists.js";
import { events, enqueue, poll, state } from "./server.js";
import { drawBar, drawStatus } from "./status.js";
import { undo } from "./undo.js";
import * as viewer from "./viewer.js";

const grid = new Grid(draw, openViewer);
const lists = new Lists(grid);
const decisions = new Decisions(grid, lists);
/**
 * While true, the name field keeps the focus after each name. Only the user ends that, or letters of the next
 * name would act as shortcuts.
 */
let keepsTyping = false;

function draw() {
  drawStatus();
  drawBar(grid, decisions.confirmable(grid.chosen), give);
  lists.draw(decisions.confirmable(grid.photos));
  viewer.draw(grid.current);
}

/** Open the large view. It hides the selection, which is therefore cleared: keys apply to the photo shown. */
function openViewer() {
  grid.select([]);
  viewer.open(grid.current);
}

function give(label) {
  byId("name").value = "";
  clicked(() => decisions.give(label));
}

/** Save the typed name if there is one, wherever the focus is. Otherwise confirm the guess. */
function confirm() {
  const typed = byId("name").value.trim();
  if (!lists.isReady) return;
  if (!typed) return decisions.confirm();
  if (!decisions.giveTyped(typed)) return byId("name").select();
  byId("name").value = "";
  draw();
  if (!keepsTyping) focusPhotos();
}

function focusPhotos() {
  keepsTyping = false;
  if (viewer.isOpen()) byId("viewer").focus();
  else grid.focus();
}

/**
 * Run a button's action and refocus the photos, so that Enter confirms and does not press the button again.
 */
function clicked(action) {
  action();
  focusPhotos();
}

function typeName(start) {
  keepsTyping = false;
  byId("name").focus();
  byId("name").value = start;
  draw();
}

const confirmAll = () => decisions.confirm(grid.photos);
const undoStep = () => undo(() => lists.refresh());
function showAlike() {
  if (!grid.current) return;
  byId("viewer").close();
  lists.visit("like", "", 0, grid.current.id);
}
const addClass = () => editClass(null, focusPhotos);
const renameClass = () =>
  lists.open.label &&
  editClass(lists.open.label, (name) => (name ? lists.visit(lists.open.kind, name) : lists.visit("next")));

const BUTTONS = {
  confirm,
  restore: () => decisions.restore(),
  "restore-all": () => decisions.restore(grid.photos),
  "show-alike": showAlike,
  "viewer-alike": showAlike,
  clear: () => decisions.give(null),
  "confirm-all": confirmAll,
  skip: () => decisions.skip(),
  undo: undoStep,
  "previous-photo": () => grid.step(-1, 0),
  "next-photo": () => grid.step(1, 0),
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = () => clicked(action);
for (const button of document.querySelectorAll("[data-closes]"))
  button.onclick = () => button.closest("dialog").close();
byId("show-add").onclick = addClass;
byId("show-rename").onclick = renameClass;
byId("show-finish").onclick = finish;
byId("show-help").onclick = () => byId("help").showModal();
// A dialog gives the focus back to the button that opened it, which the next Enter would press again.
for (const dialog of document.querySelectorAll("dialog"))
  dialog.onclose = () => {
    if (!viewer.isOpen() && !byId("dock").contains(byId("bar"))) byId("dock").append(byId("bar"));
    if (!document.querySelector("dialog[open]:not(#viewer)")) focusPhotos();
  };
byId("name").oninput = draw;
byId("naming").onsubmit = (event) => {
  event.preventDefault();
  confirm();
};

const KEYS = {
  ArrowLeft: (event) => grid.step(-1, 0, event.shiftKey),
  ArrowRight: (event) => grid.step(1, 0, event.shiftKey),
  ArrowUp: (event) => grid.step(0, -1, event.shiftKey),
  ArrowDown: (event) => grid.step(0, 1, event.shiftKey),
  Home: (event) => grid.moveByKey(0, event.shiftKey),
  End: (event) => grid.moveByKey(grid.photos.length - 1, event.shiftKey),
  Enter: (event) => (event.shiftKey && !viewer.isOpen() ? confirmAll() : confirm()),
  Delete: () => decisions.skip(),
  "-": () => decisions.skip(),
  Escape: () => {
    byId("name").value = "";
    if (viewer.isOpen()) byId("viewer").close();
    grid.select([]);
  },
  F2: renameClass,
  " ": () => viewer.isOpen() || grid.toggle(),
  "/": () => typeName(""),
  ".": () => (viewer.isOpen() ? byId("viewer").close() : openViewer()),
  "[": () => lists.cycle(-1),
  "]": () => lists.cycle(1),
  "=": showAlike,
  "+": addClass,
  "?": () => byId("help").showModal(),
};
const WHILE_TYPING = ["Enter", "Delete", "ArrowLeft", "ArrowRight"];
const CONTROL_KEYS = { z: undoStep, a: () => viewer.isOpen() || grid.select(grid.photos) };

function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // Windows reports AltGr, which some layouts need for brackets, as Ctrl and Alt.
  const isShortcut = (event.ctrlKey && !event.altKey) || event.metaKey;
  if (event.target === byId("name")) {
    if (key === "Escape") return () => clicked(() => typeName(""));
    if (byId("name").value) return undefined;
    return isShortcut ? key === "z" && CONTROL_KEYS.z : WHILE_TYPING.includes(key) && KEYS[key];
  }
  if (isShortcut) return !event.shiftKey && CONTROL_KEYS[key];
  if (event.altKey && !"[]".includes(key)) return undefined;
  if (event.target.matches("button") && !event.shiftKey && (key === "Enter" || key === " ")) return undefined;
  const chosen = state.classes.find((each) => each.key === key);
  if (chosen) return () => give(chosen.name);
  if (!/^\p{L}$/u.test(key)) return KEYS[key];
  // Once any letter is a shortcut, typing a word could label photos. So no letter starts a name then.
  if (state.classes.some((each) => /\D/.test(each.key)))
    return () => toast(`No class has the key ${key}. Press / to type a name.`);
  return () => typeName(event.key);
}

document.addEventListener("keydown", (event) => {
  if (!event.key || byId("end") || document.querySelector("dialog[open]:not(#viewer)")) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  // Ignore auto-repeat, so that a held key cannot label photos that the user has not seen.
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
});

async function start() {
  await lists.resume();
  if (!grid.current) return;
  focusPhotos();
  keepsTyping = lists.open.kind === "next" && !grid.current.guess;
  if (keepsTyping) byId("name").focus();
}

/**
 * Once the whole pile is described, replace the cards that were chosen from a part of it. If the user is
 * working on them, update only their guesses.
 */
async function renewCards() {
  lists.open.isProvisional = false;
  const isInUse =
    byId("name").value ||
    viewer.isOpen() ||
    grid.selected.size ||
    grid.photos.some((photo) => photo.saving || photo.label !== photo.listed);
  const shown = () => JSON.stringify(grid.undecided.map((photo) => [photo.id, photo.guess]));
  const [before, hadCards] = [shown(), grid.photos.length];
  if (!hadCards) return start();
  await (isInUse ? enqueue(() => decisions.refresh({ withGuesses: true })) : lists.refresh());
  if (shown() === before) return;
  if (!byId("name").value) lists.ignoreKeysBriefly();
  toast("All photos have been looked at, so the cards were renewed.");
}

let refreshedAt = null;
events.addEventListener("state", () => {
  if (state.summary?.length) return showEnd(state.summary);
  draw();
  if (lists.loading || state.trouble) return;
  if (lists.open.isProvisional && state.described === state.toDescribe && state.isCurrent)
    renewCards().catch(() => {});
  // The first questions come when the first photos have been described.
  else if (!grid.photos.length && lists.open.kind === "next" && state.hasQuestions) start();
  else if (state.revision !== refreshedAt) {
    refreshedAt = state.revision;
    enqueue(() => decisions.refresh()).catch(() => {}); // `poll` reports a lost server.
  }
});
await poll();
start();
