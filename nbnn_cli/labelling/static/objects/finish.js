// The dialog that ends the run, and the table of counts after it.

import { show, showEnd, submit } from "../dialogs.js";
import { byId, counted, element, number } from "../dom.js";
import { state } from "../server.js";

export function finish(pile) {
  const [dialog, form] = [byId("finish-dialog"), byId("finish-form")];
  const model = pile.model ? `Finishing trains ${pile.model} on them.` : "No model is kept, since -o was not given.";
  byId("finish-text").textContent = `${state.csv} has your marks. ${model} Run the same command to go on later.`;
  const left = pile.paths.length - state.described;
  byId("finish-caveat").textContent =
    "These hold your marks, and the finds that you have not corrected." +
    (left > 0 ? ` They take a while: ${counted(left, "photo")} must be looked at first.` : "");
  const choices = [...form.querySelectorAll("input")];
  for (const choice of choices) choice.parentElement.querySelector("code").textContent = pile.exports[choice.name];
  form.onsubmit = async (event) => {
    event.preventDefault();
    byId("finish").textContent = "Finishing…";
    const wanted = choices.filter((each) => each.checked).map((each) => each.name);
    const answer = await submit(dialog, "finish", { wanted });
    byId("finish").textContent = "Finish";
    if (answer) showResults(answer, pile);
  };
  show(dialog);
}

export function showResults({ summary, counts: [header, ...rows] }, pile) {
  if (!header) return showEnd(summary);
  const columns = [...header.keys()].filter((at) => header[at].startsWith("count_"));
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const table = element(
    "table",
    {},
    line("th", ["Photo", ...columns.map((at) => header[at].slice("count_".length))]),
    ...rows.map((row) => line("td", [row[0], ...columns.map((at) => (row[at] === null ? row[1] : number(row[at])))])),
  );
  const more = pile.paths.length - rows.length;
  showEnd(summary, table, more > 0 ? element("p", {}, `The file has ${counted(more, "more photo")}.`) : "");
}
