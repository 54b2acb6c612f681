// The strip of warnings below the header.

import { byId, element, fill } from "./dom.js";
import { state } from "./server.js";

const TWO_TABS = "This page is open in another tab too. Both save their work, and neither overwrites the other's.";
const dismissed = new Set();

/** `texts` can be dismissed. `lasting` are elements that stay until they are dealt with. */
export function drawNotices(texts, ...lasting) {
  const dismiss = (text) => () => dismissed.add(text) && drawNotices(texts, ...lasting);
  const notices = [...texts, state.tabs > 1 && TWO_TABS].filter(Boolean);
  // A notice that has gone is shown again when it comes back.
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
