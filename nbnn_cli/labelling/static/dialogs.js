// The dialogs for adding, renaming, merging and removing a class, and for finishing.

import { byId, counted, element } from "./dom.js";
import { updateState, enqueue, post, state, stopPolling } from "./server.js";

export function show(dialog) {
  dialog.querySelector(".error").replaceChildren();
  dialog.showModal();
}

/** Send a dialog's request and close it. If the request fails, the dialog stays open and shows why. */
export async function submit(dialog, address, body) {
  const buttons = dialog.querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  try {
    const answer = await enqueue(() => post(address, body));
    dialog.close();
    return answer;
  } catch (error) {
    dialog.querySelector(".error").textContent = error.message;
  } finally {
    buttons.forEach((button) => (button.disabled = false));
  }
}

/**
 * Open the dialog for the class `old`, or for a new class if that is null. `then` gets the new name, or null
 * after a removal.
 */
export function editClass(old, then) {
  const [dialog, input] = [byId("class-dialog"), byId("class-name")];
  const own = state.classes.find((each) => each.name === old);
  const change = async (name) => {
    const answer = await submit(dialog, "classes", { old, new: name });
    if (!answer) return;
    updateState(answer);
    then(answer.newClass);
  };
  input.value = old ?? "";
  input.oninput = () => {
    const merges =
      own &&
      state.classes.some(
        (each) => each !== own && each.name.toLowerCase() === input.value.trim().toLowerCase(),
      );
    byId("class-submit").textContent = merges ? "Merge" : own ? "Rename" : "Add";
  };
  input.oninput();
  byId("class-title").textContent = own ? `Rename “${old}”` : "Add a class";
  byId("class-hint").textContent = own
    ? "To merge it into another class, give that class's name."
    : byId("class-hint").dataset.adding;
  byId("remove-class").hidden = !own || own.labelled + own.inherited > 0;
  byId("remove-class").onclick = () => change(null);
  byId("class-form").onsubmit = (event) => {
    event.preventDefault();
    change(input.value);
  };
  show(dialog);
  input.select();
}

export function finish() {
  const dialog = byId("finish-dialog");
  const model = state.model
    ? `Finishing trains ${state.model} on your labels alone.`
    : "No model is written, since -o was not given.";
  byId("finish-text").textContent =
    `${state.csv} has your ${counted(state.labelled, "label")} and ${counted(state.guessed, "guess", "guesses")}. ${model} ` +
    "Run the same command to go on later.";
  byId("sorted-folder").textContent = state.sortedFolder;
  byId("sort").onchange = () => (byId("with-guesses").disabled = !byId("sort").checked);
  byId("finish-form").onsubmit = async (event) => {
    event.preventDefault();
    byId("finish").textContent =
      state.described < state.toDescribe ? "Waiting for the last photos…" : "Finishing…";
    const answer = await submit(dialog, "finish", {
      sort: byId("sort").checked,
      withGuesses: byId("with-guesses").checked,
    });
    byId("finish").textContent = "Finish";
    if (answer) showEnd(answer.summary);
  };
  show(dialog);
}

export function showEnd(summary, ...more) {
  if (byId("end")) return;
  stopPolling();
  document.querySelector("dialog[open]")?.close();
  const lines = [...summary, "You can close this tab."].map((line) => element("p", {}, line));
  lines.splice(-1, 0, ...more);
  // Hide the rest of the page instead of removing it, since a timer or a late response may still update it.
  document.body.className = "finished";
  document.body.append(element("section", { id: "end" }, element("h1", {}, "Finished"), ...lines));
}
