// Undo. The server keeps each tab's steps. The page keeps, for each step, the way back to its screen.

import { byId, toast } from "./dom.js";
import { adopt, inTurn, post, state } from "./server.js";

const screens = new Map();

export function drawUndo() {
  byId("undo").disabled = !state.lastStep;
  byId("undo").title = state.lastStep ? `Undo ${state.lastStep.title} (Ctrl+Z)` : "";
}

/** Call this after a change has been saved. `showAgain` is called if that change is undone. */
export function rememberScreen(showAgain) {
  if (state.lastStep && !screens.has(state.lastStep.number)) screens.set(state.lastStep.number, showAgain);
}

/** `otherwise` draws the page anew after undoing a step that has no screen, such as one from before a reload. */
export function undo(otherwise) {
  inTurn(async () => {
    if (!state.lastStep) return;
    const { title, number } = state.lastStep;
    const news = await post("undo", {});
    adopt(news);
    if (!news.wasUndone) return toast(`Did not undo ${title}: it has been changed elsewhere since.`, true);
    toast(`Undid ${title}.`);
    await (screens.get(number) ?? otherwise)();
    screens.delete(number);
  }).catch((error) => toast(error.message, true));
}
