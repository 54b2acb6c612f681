// Which list of photos is open, and the heading, the navigation and the pager around it.

import { byId, counted, element, fill, name, number, toast } from "./dom.js";
import { get, state } from "./server.js";

const LISTS = {
  next: {
    title: "Next up",
    hint: "Labelling these teaches the model the most.",
    empty: "No photo is left to ask about.",
  },
  check: {
    title: "Spot check",
    hint: "Guesses drawn at random, to see for yourself how many are right.",
    empty: "There are no guesses.",
  },
  suspects: {
    title: "Looks wrong",
    hint: "Your other labels put these in another class. They may well be right.",
    empty: "No label looks wrong.",
  },
  skipped: {
    title: "Skipped",
    hint: "These are neither asked about nor guessed.",
    empty: "No photo is skipped.",
  },
  unreadable: { title: "Unreadable", hint: "These cannot be guessed.", empty: "Every photo could be read." },
  guessed: {
    hint: "The surest guesses come first. Correct the wrong ones, then confirm the rest.",
    empty: "No photo is guessed to be of this class.",
  },
  labelled: { hint: "The photos that you have given this class.", empty: "No photo has this label yet." },
};
const FIRST_HINT = "Name these photos. Each is typical of a different part of the pile.";

export class Lists {
  open = { kind: "next", label: "", start: 0, total: 0, pageSize: 0 };
  loading = true;
  /** Whether each photo of the spot checks was guessed right, by its id. */
  checked = new Map();
  #loads = 0;

  constructor(grid) {
    this.grid = grid;
    byId("show-guessed").onclick = () => this.visit("guessed", this.open.label);
    byId("show-labelled").onclick = () => this.visit("labelled", this.open.label);
    byId("previous-page").onclick = () => this.#turn(-this.open.pageSize);
    // Photos that were decided here have left the list, and the later ones have moved up.
    byId("next-page").onclick = () =>
      this.#turn(this.grid.photos.filter((photo) => photo.label === photo.listed).length);
  }

  async load(kind = this.open.kind, label = this.open.label, start = 0) {
    const load = ++this.#loads;
    this.#setLoading(true);
    const answer = await get(`lists/${kind}?${new URLSearchParams({ label, start })}`).catch((error) =>
      toast(error.message, true),
    );
    if (load !== this.#loads) return;
    const { photos, ...page } = answer ?? { photos: [], start: 0, total: 0 };
    this.restore(
      { kind, label, ...page },
      photos.map((photo) => ({ ...photo, listed: photo.label })),
    );
    document.querySelector("main").scrollTo(0, 0);
  }

  /** Load the open list again, or the first one if its class is gone. */
  refresh() {
    const { label } = this.open;
    return !label || state.classes.some((each) => each.name === label) ? this.load() : this.load("next", "");
  }

  /** Show these photos, whatever is being loaded. */
  restore(open, photos, cursor) {
    this.#loads++;
    this.open = open;
    this.#setLoading(false);
    this.grid.show(open.kind, photos, cursor);
  }

  async visit(kind, label = "", start = 0) {
    await this.load(kind, label, start);
    this.grid.focus();
    document.querySelector("nav [aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  cycle(by) {
    const links = [...document.querySelectorAll("nav .link")];
    links.at((links.findIndex((link) => link.ariaCurrent === "true") + by) % links.length).click();
  }

  draw() {
    const { kind, label, start, total, pageSize } = this.open;
    const { photos, undecided } = this.grid;
    const own = state.classes.find((each) => each.name === label);
    const guesses = undecided.filter((photo) => photo.guess).length;
    const waiting = this.loading || (kind === "next" && state.described < state.toDescribe);
    byId("title").textContent = LISTS[kind].title ?? label;
    byId("hint").textContent = this.#hint();
    byId("empty").textContent = waiting ? "Looking at the photos…" : LISTS[kind].empty;
    byId("empty").hidden = photos.length > 0;
    byId("confirm-all").hidden = !guesses;
    byId("confirm-all").replaceChildren(`Confirm all ${guesses} `, element("kbd", {}, "⇧↵"));
    byId("class-tools").hidden = !own;
    for (const [side, title] of [
      ["guessed", "Guessed"],
      ["labelled", "Labelled"],
    ]) {
      byId(`show-${side}`).textContent = `${title} ${number(own?.[side] ?? 0)}`;
      byId(`show-${side}`).ariaPressed = kind === side;
    }
    byId("pager").hidden = total <= pageSize || !photos.length;
    byId("page").textContent = `${number(start + 1)}–${number(start + photos.length)} of ${number(total)}`;
    byId("previous-page").disabled = start === 0;
    byId("next-page").disabled = start + photos.length >= total;
    this.#drawLinks();
  }

  #hint() {
    const { kind } = this.open;
    if (kind === "next" && this.grid.current?.note === "typical") return FIRST_HINT;
    if (kind !== "check" || !this.checked.size) return LISTS[kind].hint;
    const right = [...this.checked.values()].filter(Boolean).length;
    return `${number(right)} of the ${counted(this.checked.size, "guess", "guesses")} that you checked ${right === 1 ? "was" : "were"} right.`;
  }

  #drawLinks() {
    const link = (isOpen, onclick, ...parts) =>
      element("button", { className: "link", ariaCurrent: isOpen, onclick }, ...parts);
    const count = (text, title = "") => element("span", { className: "count", title }, text);
    const always = ["next", ...(state.guessed ? ["check"] : [])];
    const kinds = Object.keys(LISTS).filter(
      (kind) => LISTS[kind].title && (always.includes(kind) || state[kind] || kind === this.open.kind),
    );
    fill(
      byId("lists"),
      kinds.map((kind) =>
        link(
          kind === this.open.kind,
          () => this.visit(kind),
          name(LISTS[kind].title),
          state[kind] && count(number(state[kind])),
        ),
      ),
    );
    byId("legend").hidden = !state.guessed;
    fill(
      byId("classes"),
      state.classes.map((each) => {
        const title = `${number(each.labelled)} labelled, ${number(each.guessed)} guessed${each.inherited ? `, ${number(each.inherited)} in the model` : ""}`;
        const counts = count(element("b", {}, number(each.labelled)), title);
        if (each.guessed) counts.append(` + ${number(each.guessed)}`);
        return link(
          each.name === this.open.label,
          () => this.visit(each.guessed ? "guessed" : "labelled", each.name),
          name(each.name),
          counts,
        );
      }),
    );
  }

  #turn(by) {
    this.visit(this.open.kind, this.open.label, this.open.start + by);
  }

  #setLoading(loading) {
    this.loading = loading;
    byId("grid").ariaBusy = loading;
  }
}
