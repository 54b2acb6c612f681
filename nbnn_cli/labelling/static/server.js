// Requests to the server, and the latest state that it has sent. URLs are relative, and so carry the token.

const POLL_MILLISECONDS = 1000;
const SERVER_GONE =
  "nbnn label has finished or stopped, and does not answer. Earlier decisions are saved. Run it again, and open the new address.";

// The tab's id must survive a reload. It is stored only during one, or a duplicated tab would inherit it.
const tab = sessionStorage.tab ?? String(Math.random());
delete sessionStorage.tab;
addEventListener("pagehide", () => (sessionStorage.tab = tab));

export const state = { classes: [], revision: -1 };
export const events = new EventTarget();

let lastChange = Promise.resolve();
let polling = true;

export async function get(address, options) {
  const url = new URL(address, location.href);
  url.searchParams.set("tab", tab);
  const response = await fetch(url, options).catch(() => {
    throw new Error(SERVER_GONE);
  });
  if (!response.ok)
    throw Object.assign(new Error(await response.text()), { isOutdated: response.status === 409 });
  return response.json();
}

export const post = (address, body) =>
  get(address, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

/** Run `work` after everything queued before it, so that quick key presses reach the server in order. */
export function enqueue(work) {
  const result = lastChange.then(work);
  lastChange = result.catch(() => {});
  return result;
}

/** Merge a response into `state` and notify the page, unless the response is older than `state`. */
export function updateState(answer) {
  if (!polling || answer.revision < state.revision) return;
  Object.assign(state, answer);
  events.dispatchEvent(new Event("state"));
}

export async function poll() {
  updateState(await get("state").catch((error) => ({ trouble: error.message })));
  if (polling) setTimeout(poll, state.isCurrent === false ? POLL_MILLISECONDS / 4 : POLL_MILLISECONDS);
}

export function stopPolling() {
  polling = false;
}
