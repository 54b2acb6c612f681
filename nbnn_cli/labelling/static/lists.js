// The open list of photos, with its heading, the navigation and the pager.

import { byId, counted, element, fill, name, number, toast } from "./dom.js";
import { SURE } from "./grid.js";
import { get, state } from "./server.js";

const LISTS = {
  next: {
    title: "Next up",
    hint: "Labelling these teaches the model the most.",
    empty: "No photo is left to ask about.",
  },
  check: {
    title: "Spot check",
    hint: "Guesses drawn at random. Confirm each right one and correct each wrong one: both count towards the estimate.",
    empty: "There are no guesses.",
  },
  suspects: {
    title: "Looks wrong",
    hint: "Your other labels speak against these, the most doubtful first. Many are only hard to tell. Correct each one, or confirm it.",
    empty: "No label looks wrong.",
  },
  offered: {
    title: "Changed in the CSV",
    hint: "Another program changed or removed these labels. Keep each change, or restore the earlier label.",
    empty: "No earlier label is waiting.",
  },
  like: {
    title: "More like this",
    hint: "The first photo, and then those that are most like it. This is how to find a rare class.",
    empty: "This photo has not been compared with the others.",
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
/** A key pressed this soon after the cards changed by themselves was meant for the old cards. */
const REACTION_MILLISECONDS = 600;

export class Lists {
  open = { kind: "next", label: "", photo: 0, start: 0, total: 0, pageSize: 0 };
  loading = true;
  /** Why the last list could not be loaded. */
  #failure = "";
  #loads = 0;
  #readyAt = 0;

  constructor(grid) {
    this.grid = grid;
    byId("show-guessed").onclick = () => this.visit("guessed", this.open.label);
    byId("show-labelled").onclick = () => this.visit("labelled", this.open.label);
    byId("previous-page").onclick = () => this.#turn(-this.open.pageSize);
    // Skip only the photos that are still in the list: deciding one removes it, and later ones move up.
    byId("next-page").onclick = () =>
      this.#turn(this.grid.photos.filter((photo) => photo.label === photo.listed).length);
  }

  async load(kind = this.open.kind, label = this.open.label, start = 0, photo = this.open.photo) {
    const load = ++this.#loads;
    this.#setLoading(true);
    const isProvisional = state.described < state.toDescribe;
    const answer = await get(`lists/${kind}?${new URLSearchParams({ label, photo, start })}`).catch(
      (error) => error,
    );
    if (load !== this.#loads) return;
    this.#failure = answer instanceof Error ? answer.message : "";
    const { photos, ...page } = this.#failure ? { photos: [], start: 0, total: 0 } : answer;
    // `listed` is a photo's label when the list was loaded, and `was` the label that the user last saw.
    this.restore(
      { kind, label, photo, isProvisional, ...page },
      photos.map((photo) => ({ ...photo, listed: photo.label, was: photo.label })),
    );
    document.querySelector("main").scrollTo(0, 0);
  }

  /** Open the list that the URL's fragment names, so that a reload keeps the user's place. */
  resume() {
    const {
      kind,
      label = "",
      photo,
      start,
    } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const exists =
      Object.hasOwn(LISTS, kind) && (!label || state.classes.some((each) => each.name === label));
    return exists ? this.load(kind, label, start, photo) : this.load();
  }

  /** Whether the cards have been shown long enough for a key press to be meant for them. */
  get isReady() {
    return !this.loading && performance.now() >= this.#readyAt;
  }

  /** Call this when the cards change by themselves, so that a key meant for the old ones is ignored. */
  ignoreKeysBriefly() {
    this.#readyAt = performance.now() + REACTION_MILLISECONDS;
  }

  /** Load the open list again, or the first one if its class is gone. */
  refresh() {
    const { label } = this.open;
    return !label || state.classes.some((each) => each.name === label) ? this.load() : this.load("next", "");
  }

  /** Show these photos, and discard any list that is still loading. */
  restore(open, photos, cursor) {
    this.#loads++;
    this.open = open;
    const { kind, label, photo, start } = open;
    history.replaceState(null, "", `#${new URLSearchParams({ kind, label, photo, start })}`);
    this.#setLoading(false);
    this.grid.show(open.kind, photos, cursor);
  }

  async visit(kind, label = "", start = 0, photo = undefined) {
    await this.load(kind, label, start, photo);
    this.grid.focus();
    document.querySelector("nav [aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  cycle(by) {
    const links = [...document.querySelectorAll("nav .link")];
    links.at((links.findIndex((link) => link.ariaCurrent === "true") + by) % links.length).click();
  }

  /** `confirmable` are the cards that "Confirm all" would confirm. */
  draw(confirmable) {
    const { kind, label, start, total, pageSize } = this.open;
    const { photos } = this.grid;
    const own = state.classes.find((each) => each.name === label);
    const waiting = this.loading || (["next", "check", "guessed"].includes(kind) && this.open.isProvisional);
    byId("title").textContent = LISTS[kind].title ?? label;
    byId("hint").textContent = this.#hint();
    byId("empty").textContent = this.#failure || (waiting ? "Looking at the photos…" : LISTS[kind].empty);
    byId("empty").hidden = photos.length > 0;
    const [all, verb] = [byId("confirm-all"), kind === "offered" ? "Keep" : "Confirm"];
    all.hidden = !confirmable.length;
    all.replaceChildren(`${verb} all ${confirmable.length} `, element("kbd", {}, "⇧↵"));
    all.classList.toggle("primary", kind === "guessed" && confirmable.every((photo) => photo.chance >= SURE));
    byId("restore-all").hidden = kind !== "offered" || !confirmable.length;
    byId("restore-all").textContent = `Restore all ${confirmable.length}`;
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
    const { kind, isProvisional } = this.open;
    const { checked, right } = state.spotCheck ?? {};
    const parts = [kind === "next" && this.grid.current?.note === "typical" ? FIRST_HINT : LISTS[kind].hint];
    if (kind === "check" && checked)
      parts.push(
        `${number(right)} of the ${counted(checked, "guess", "guesses")} that you checked ${right === 1 ? "was" : "were"} right.`,
      );
    if (isProvisional && this.grid.undecided.length)
      parts.push("These cards are from the photos looked at so far.");
    return parts.join(" ");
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
