// Labelling and skipping photos. A card shows a decision only once the server has saved it.

import { toast } from "./dom.js";
import { updateState, get, enqueue, post, state } from "./server.js";
import { rememberScreen } from "./undo.js";

/** How long the last answer on a screen stays visible before the next questions replace it. */
const PAUSE_MILLISECONDS = 250;

export class Decisions {
  constructor(grid, lists) {
    this.grid = grid;
    this.lists = lists;
  }

  give(label) {
    this.#decide(this.grid.chosen, () => label);
  }

  /**
   * Label the chosen photos with a typed name, which becomes a class if it is new. A digit that is a class's
   * shortcut means that class. Returns false if the text looks like several shortcuts typed by mistake.
   */
  giveTyped(typed) {
    const keyed = state.classes.find((each) => each.key === typed[0]);
    const numbered = state.classes.filter((each) => /^\d/.test(each.name));
    const isKeys = keyed && /^\d+$/.test(typed) && !numbered.some((each) => each.name === typed);
    if (isKeys && typed.length > 1 && 2 * numbered.length < state.classes.length) {
      toast(
        `Not saved: “${typed}” looks like class keys. Press Esc to use the keys, or + Add to make it a class.`,
        true,
      );
      return false;
    }
    if (isKeys && !numbered.length) this.give(keyed.name);
    else this.#decide(this.grid.chosen, () => typed, typed);
    return true;
  }

  /** The photos that Enter would confirm: those with a guess, a suspect label or a changed label. */
  confirmable(photos) {
    const isOpen = {
      suspects: (photo) => photo.label && photo.label === photo.listed && !photo.isVouched,
      offered: (photo) => photo.isOffered,
    }[this.lists.open.kind];
    return photos.filter(
      (photo) => !photo.saving && (isOpen ? isOpen(photo) : photo.guess && photo.label === null),
    );
  }

  confirm(photos = this.grid.chosen) {
    const open = this.confirmable(photos);
    const keeps = this.lists.open.kind === "offered";
    if (open.length) this.#decide(open, (photo) => (keeps ? photo.label : (photo.label ?? photo.guess)));
    else this.grid.advance();
  }

  /** Restore the labels that another program has changed. */
  restore(photos = this.grid.chosen) {
    this.#decide(
      photos.filter((photo) => photo.isOffered),
      (photo) => photo.earlier,
    );
  }

  skip() {
    const { chosen } = this.grid;
    this.#decide(chosen, chosen.every((photo) => photo.label === "") ? (photo) => photo.earlier : () => "");
  }

  /**
   * Update the cards with the server's labels, whichever tab or program gave them. Call it through `enqueue`.
   * Unless `isOwn`, a card that was labelled elsewhere keeps its old `was`. The server then refuses the next
   * decision on it, which the user may have made before seeing the change.
   */
  async refresh({ isOwn = false, withGuesses = false } = {}) {
    const shown = this.grid.photos;
    const { photos } = await get(`cards?${shown.map((photo) => `id=${photo.id}`).join("&")}`);
    photos.forEach(({ guess, chance, note, ...decided }, place) => {
      Object.assign(shown[place], decided, withGuesses && { guess, chance });
      if (isOwn || decided.label === null) shown[place].was = decided.label;
    });
    this.grid.draw();
  }

  #decide(photos, labelOf, newClass = null) {
    if (!photos.length || !this.lists.isReady) return;
    const [open, shown] = [this.lists.open, this.grid.photos];
    const decided = photos.map((photo) => ({
      id: photo.id,
      label: labelOf(photo),
      guess: open.kind === "check" ? photo.guess : null,
    }));
    for (const photo of photos) photo.saving = (photo.saving ?? 0) + 1;
    this.grid.advance();
    enqueue(async () => {
      try {
        const answer = await post("labels", {
          newClass,
          photos: decided.map((each, place) => ({ ...each, was: photos[place].was })),
        });
        answer.cards.forEach(({ label, earlier, isOffered, isVouched }, place) =>
          Object.assign(photos[place], { label, earlier, isOffered, isVouched, was: label }),
        );
        updateState(answer);
        rememberScreen(() => {
          this.lists.restore(open, shown, shown.indexOf(photos[0]));
          return this.refresh({ isOwn: true });
        });
      } catch (error) {
        toast(error.message, true);
        if (error.isOutdated) this.lists.refresh();
      }
      for (const photo of photos) photo.saving--;
      this.grid.draw();
      // Enqueued, since an undo may have brought these cards back without having fetched their labels yet.
      setTimeout(() => enqueue(() => this.#loadNextIfDone(shown)), PAUSE_MILLISECONDS);
    });
  }

  /** Load the next questions once all those on the screen have been answered. */
  #loadNextIfDone(shown) {
    const { kind, start } = this.lists.open;
    const isAnswered = (photo) =>
      !photo.saving &&
      (kind === "offered" ? !photo.isOffered : photo.listed === null && photo.label !== null);
    if (shown === this.grid.photos && !this.lists.loading && shown.every(isAnswered))
      this.lists.load(undefined, undefined, start);
  }
}
