// Changes to the marks. Each is one step of undo.

import { byId, toast } from "../dom.js";
import { adopt, inTurn, post } from "../server.js";
import { rememberScreen } from "../undo.js";

/** Resolves to whether it was saved. `showAgain` is called if it is undone. */
export function change(address, body, showAgain) {
  return inTurn(async () => {
    adopt(await post(address, body));
    if (byId("toast").className === "error") toast(""); // The slip that it was about has been mended.
    if (showAgain) rememberScreen(showAgain);
    return true;
  }).catch((error) => {
    toast(error.message, true);
    return false;
  });
}
