// The grid of cards, with its cursor and selection. A new label does not change the guesses on the screen, so
// the user confirms exactly what they saw.

import { byId, element, name, percent } from "./dom.js";

const REASONS = { typical: "Typical of a group", unlike: "Unlike any class", random: "Drawn at random" };
/** Guesses with a lower probability are shown as doubtful. */
export const SURE = 0.8;

export class Grid {
  photos = [];
  cursor = 0;
  selected = new Set();
  kind = "next";
  #wasClicked = false;

  constructor(onChange, onOpen) {
    this.onChange = onChange;
    this.onOpen = onOpen;
  }

  get current() {
    return this.photos[this.cursor];
  }

  /** The photos to which the next decision applies: the selected ones, or else the one at the cursor. */
  get chosen() {
    return this.photos.filter((photo) =>
      this.selected.size ? this.selected.has(photo) : photo === this.current,
    );
  }

  get undecided() {
    return this.photos.filter((photo) => photo.label === null && !photo.saving);
  }

  show(kind, photos, cursor = 0) {
    Object.assign(this, { kind, photos, cursor: Math.max(0, cursor) });
    this.selected.clear();
    const hadFocus = byId("grid").contains(document.activeElement);
    byId("grid").className = kind;
    byId("grid").replaceChildren(...photos.map((photo, place) => this.#card(photo, place)));
    this.draw();
    if (hadFocus) this.focus();
  }

  focus() {
    (byId("grid").children[this.cursor] ?? byId("grid")).focus({ preventScroll: true });
  }

  /**
   * Move the cursor by keyboard. This clears a selection made by clicking, or the next key would label those
   * cards.
   */
  moveByKey(place, selecting = false) {
    if (this.photos[place] && this.#wasClicked && !selecting) this.selected.clear();
    this.moveTo(place, selecting);
  }

  moveTo(place, selecting = false) {
    if (!this.photos[place]) return;
    if (!this.selected.size) this.#wasClicked = false;
    const ends = [this.cursor, place];
    if (selecting)
      this.photos
        .slice(Math.min(...ends), Math.max(...ends) + 1)
        .forEach((photo) => this.selected.add(photo));
    this.cursor = place;
    this.draw();
    byId("grid").children[place].scrollIntoView({ block: "nearest" });
    if (byId("grid").contains(document.activeElement)) this.focus();
  }

  step(across, down, selecting) {
    const columns = getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
    this.moveByKey(this.cursor + across + down * columns, selecting);
  }

  /** Move the cursor to the next undecided photo. */
  advance() {
    const open = this.undecided.map((photo) => this.photos.indexOf(photo));
    this.selected.clear();
    this.moveTo(
      open.find((place) => place >= this.cursor) ??
        open[0] ??
        Math.min(this.cursor + 1, this.photos.length - 1),
    );
  }

  toggle() {
    if (this.current && !this.selected.delete(this.current)) this.selected.add(this.current);
    this.draw();
  }

  select(photos) {
    this.selected = new Set(photos);
    this.draw();
  }

  draw() {
    this.photos.forEach((photo, place) => {
      const card = byId("grid").children[place];
      card.className = `card ${statusOf(photo)}${place === this.cursor ? " cursor" : ""}`;
      card.tabIndex = place === this.cursor ? 0 : -1;
      card.ariaSelected = this.selected.has(photo);
      card.querySelector(".verdict").replaceChildren(...verdictOf(photo));
      card.querySelector(".note").replaceChildren(...this.#note(photo));
    });
    this.onChange();
  }

  #note(photo) {
    if (this.kind === "unreadable") return [photo.note];
    const warning = (...parts) => [element("span", { className: "warning" }, ...parts)];
    if (photo.earlier) return [...warning("Was ", name(photo.earlier)), ` · ${fileOf(photo)}`];
    if (this.kind === "suspects" && photo.label === photo.listed && !photo.isVouched)
      return photo.label === photo.guess
        ? warning("Unlike its class")
        : warning("Looks like ", name(photo.guess));
    if (photo.label === null && REASONS[photo.note] && (photo.chance < SURE || photo.note === "random"))
      return [element("span", { className: photo.note }, REASONS[photo.note])];
    return [fileOf(photo)];
  }

  #card(photo, place) {
    const image = element("img", { src: `photos/${photo.id}/small`, alt: "", draggable: false });
    image.onerror = () => image.replaceWith(element("span", { className: "missing" }, "No picture"));
    const zoom = element("span", { className: "zoom", title: "Large view (.)", "aria-hidden": true });
    const card = element(
      "div",
      { role: "option", title: photo.path, "data-id": photo.id },
      element("div", { className: "frame" }, image, element("span", { className: "tick" }), zoom),
      element("p", { className: "verdict" }),
      element("p", { className: "note" }),
    );
    card.onclick = (event) => {
      this.moveTo(place, event.shiftKey);
      if (event.target === zoom) this.onOpen();
      else if (!event.shiftKey) this.toggle();
      this.#wasClicked = true;
    };
    card.ondblclick = () => this.onOpen();
    return card;
  }
}

export const fileOf = (photo) => photo.path.split("/").at(-1);

function statusOf(photo) {
  if (photo.saving) return "saving";
  return photo.label === null ? "open" : photo.label ? "labelled" : "skipped";
}

export function verdictOf(photo) {
  if (photo.saving) return ["Saving…"];
  if (photo.label !== null) return photo.label ? ["✓ ", name(photo.label)] : ["Skipped"];
  if (!photo.guess) return [element("span", { className: "muted" }, "What is this?")];
  const chance = element(
    "span",
    { className: photo.chance < SURE ? "chance low" : "chance" },
    percent(photo.chance),
  );
  return [name(photo.guess), "? ", chance];
}
