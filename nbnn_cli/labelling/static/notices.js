// The strip of warnings below the header.

import { byId, element, fill } from "./dom.js";
import { state } from "./server.js";

const TWO_TABS = "This page is open in another tab too. Both save their work, and neither overwrites the other's.";
const dismissed = new Set();

/** Show the notices. `texts` can be dismissed, and the elements in `lasting` cannot. */
export function drawNotices(texts, ...lasting) {
  const dismiss = (text) => () => dismissed.add(text) && drawNotices(texts, ...lasting);
  const notices = [...texts, state.tabs > 1 && TWO_TABS].filter(Boolean);
  // Forget a dismissal once its notice is gone, so that the notice shows again if it returns.
  for (const text of dismissed) if (!notices.includes(text)) dismissed.delete(text);
  fill(byId("notices"), [
    ...(state.trouble ? [element("p", { className: "error" }, state.trouble)] : []),
    ...lasting,
    ...notices
      .filter((text) => !dismissed.has(text))
      .map((text) =>
        element("p", {}, text, element("button", { className: "quiet", onclick: dismiss(text) }, "Dismiss")),
      ),
  ]);
}
