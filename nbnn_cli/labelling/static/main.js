// Joins the parts of the page, and reads the keyboard.

import { Decisions } from "./decisions.js";
import { editClass, finish } from "./dialogs.js";
import { byId, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { Lists } from "./lists.js";
import { events, poll, state } from "./server.js";
import { drawBar, drawStatus } from "./status.js";
import * as viewer from "./viewer.js";

const grid = new Grid(draw, () => viewer.open(grid.current));
const lists = new Lists(grid);
const decisions = new Decisions(grid, lists);
/** The first names are typed one after another. Only the user ends that, or letters would turn into class keys. */
let keepsTyping = false;

function draw() {
  drawStatus();
  drawBar(grid, (label) => clicked(() => decisions.give(label)));
  lists.draw();
  viewer.draw(grid.current);
}

function focusPhotos() {
  keepsTyping = false;
  if (viewer.isOpen()) byId("viewer").focus();
  else grid.focus();
}

/** After a button, Enter must again mean "confirm", and not press that button once more. */
function clicked(action) {
  action();
  focusPhotos();
}

function typeName(start) {
  keepsTyping = false;
  byId("name").focus();
  byId("name").value = start;
}

const confirmAll = () => decisions.confirm(grid.undecided);
const addClass = () => editClass(null, () => focusPhotos());
const renameClass = () =>
  lists.open.label &&
  editClass(lists.open.label, (name) => (name ? lists.visit(lists.open.kind, name) : lists.visit("next")));

const BUTTONS = {
  confirm: () => decisions.confirm(),
  "confirm-all": confirmAll,
  skip: () => decisions.skip(),
  undo: () => decisions.undo(),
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
byId("viewer").onclose = () => {
  if (viewer.isOpen()) return;
  byId("dock").append(byId("bar"));
  grid.focus();
};
byId("naming").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("name").value.trim();
  if (lists.loading) return;
  byId("name").value = "";
  if (typed) decisions.giveTyped(typed);
  if (!keepsTyping) focusPhotos();
};

const KEYS = {
  ArrowLeft: (event) => grid.step(-1, 0, event.shiftKey),
  ArrowRight: (event) => grid.step(1, 0, event.shiftKey),
  ArrowUp: (event) => grid.step(0, -1, event.shiftKey),
  ArrowDown: (event) => grid.step(0, 1, event.shiftKey),
  Home: (event) => grid.moveTo(0, event.shiftKey),
  End: (event) => grid.moveTo(grid.photos.length - 1, event.shiftKey),
  Enter: (event) => (event.shiftKey && !viewer.isOpen() ? confirmAll() : decisions.confirm()),
  Delete: () => decisions.skip(),
  Backspace: () => decisions.skip(),
  Escape: () => (viewer.isOpen() ? byId("viewer").close() : grid.select([])),
  F2: renameClass,
  " ": () => viewer.isOpen() || grid.toggle(),
  "/": () => typeName(""),
  ".": () => (viewer.isOpen() ? byId("viewer").close() : viewer.open(grid.current)),
  "[": () => lists.cycle(-1),
  "]": () => lists.cycle(1),
  "+": addClass,
  "?": () => byId("help").showModal(),
};
const WHILE_TYPING = ["Enter", "Delete", "ArrowLeft", "ArrowRight"];
const CONTROL_KEYS = { z: () => decisions.undo(), a: () => viewer.isOpen() || grid.select(grid.photos) };

function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // Windows reports AltGr, which some layouts need for brackets, as Ctrl and Alt.
  const isShortcut = (event.ctrlKey && !event.altKey) || event.metaKey;
  if (event.target === byId("name")) {
    if (key === "Escape") return () => clicked(() => (byId("name").value = ""));
    if (byId("name").value) return undefined;
    return isShortcut ? key === "z" && CONTROL_KEYS.z : WHILE_TYPING.includes(key) && KEYS[key];
  }
  if (isShortcut) return !event.shiftKey && CONTROL_KEYS[key];
  if (event.altKey && !"[]".includes(key)) return undefined;
  if (event.target.matches("button") && !event.shiftKey && (key === "Enter" || key === " ")) return undefined;
  const chosen = state.classes.find((each) => each.key === key);
  if (chosen) return () => decisions.give(chosen.name);
  if (!/^\p{L}$/u.test(key)) return KEYS[key];
  // Once letters are keys, a word that is typed would label photos. So it must not seem to work for some words.
  if (state.classes.some((each) => /\D/.test(each.key)))
    return () => toast(`No class has the key ${key}. Press / to type a name.`);
  return () => typeName(event.key);
}

document.addEventListener("keydown", (event) => {
  if (!event.key || byId("end") || document.querySelector("dialog[open]:not(#viewer)")) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label photo after photo unseen.
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
});

async function start() {
  await lists.load();
  if (!grid.current) return;
  focusPhotos();
  keepsTyping = !grid.current.guess;
  if (keepsTyping) byId("name").focus();
}

events.addEventListener("state", () => {
  draw();
  // The first questions come when the first photos have been described.
  if (
    !grid.photos.length &&
    !lists.loading &&
    lists.open.kind === "next" &&
    state.hasQuestions &&
    !state.trouble
  )
    start();
});
await poll();
start();
