// Sending changes to the server. Each is one step of undo.

import { byId, toast } from "../dom.js";
import { updateState, enqueue, post } from "../server.js";
import { rememberScreen } from "../undo.js";

/** Send a change, and resolve to whether it was saved. `showAgain` is called if it is undone. */
export function change(address, body, showAgain) {
  return enqueue(async () => {
    updateState(await post(address, body));
    if (byId("toast").className === "error") toast(""); // An earlier error no longer applies.
    if (showAgain) rememberScreen(showAgain);
    return true;
  }).catch((error) => {
    toast(error.message, true);
    return false;
  });
}
