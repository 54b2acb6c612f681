// Undo. The server keeps each tab's steps. For each step, the page keeps a function that restores its screen.

import { byId, toast } from "./dom.js";
import { updateState, enqueue, post, state } from "./server.js";

const screens = new Map();

export function drawUndo() {
  byId("undo").disabled = !state.lastStep;
  byId("undo").title = state.lastStep ? `Undo ${state.lastStep.title} (Ctrl+Z)` : "";
}

/** Call this after a change has been saved. `showAgain` is called if that change is undone. */
export function rememberScreen(showAgain) {
  if (state.lastStep && !screens.has(state.lastStep.number)) screens.set(state.lastStep.number, showAgain);
}

/**
 * Undo the last step. `otherwise` redraws the page if the step has no remembered screen, as after a reload.
 */
export function undo(otherwise) {
  enqueue(async () => {
    if (!state.lastStep) return;
    const { title, number } = state.lastStep;
    const answer = await post("undo", {});
    updateState(answer);
    if (!answer.wasUndone) return toast(`Did not undo ${title}: it has been changed elsewhere since.`, true);
    toast(`Undid ${title}.`);
    await (screens.get(number) ?? otherwise)();
    screens.delete(number);
  }).catch((error) => toast(error.message, true));
}
