// Labelling and skipping. A card shows a decision only when the server has it on disk.

import { toast } from "./dom.js";
import { adopt, get, inTurn, post, state } from "./server.js";
import { rememberScreen } from "./undo.js";

const PAUSE_MILLISECONDS = 250;

export class Decisions {
  constructor(grid, lists) {
    this.grid = grid;
    this.lists = lists;
  }

  give(label) {
    this.#decide(this.grid.chosen, () => label);
  }

  /** It is a new class, unless it is an old one or the key of one. Returns false if it is refused. */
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

  /** Those of the photos for which Enter has something to confirm: a guess, or a label that is in question. */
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

  /** Give back the labels that another program has changed. */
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
   * Show the labels that the server has for the cards, whichever tab or program gave them. It must run in turn.
   * The next key on a card that was labelled elsewhere is still refused, as it may have been pressed unseen.
   */
  async follow({ isOwn = false, withGuesses = false } = {}) {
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
    inTurn(async () => {
      try {
        const news = await post("labels", {
          newClass,
          photos: decided.map((each, place) => ({ ...each, was: photos[place].was })),
        });
        news.cards.forEach(({ label, earlier, isOffered, isVouched }, place) =>
          Object.assign(photos[place], { label, earlier, isOffered, isVouched, was: label }),
        );
        adopt(news);
        rememberScreen(() => {
          this.lists.restore(open, shown, shown.indexOf(photos[0]));
          return this.follow({ isOwn: true });
        });
      } catch (error) {
        toast(error.message, true);
        if (error.isOutdated) this.lists.refresh();
      }
      for (const photo of photos) photo.saving--;
      this.grid.draw();
      // In turn, since an undo may have brought these cards back, and not yet fetched their labels.
      setTimeout(() => inTurn(() => this.#goOn(shown)), PAUSE_MILLISECONDS);
    });
  }

  /** When every question on the screen has its answer, bring the next ones. */
  #goOn(shown) {
    const { kind, start } = this.lists.open;
    const isAnswered = (photo) =>
      !photo.saving &&
      (kind === "offered" ? !photo.isOffered : photo.listed === null && photo.label !== null);
    if (shown === this.grid.photos && !this.lists.loading && shown.every(isAnswered))
      this.lists.load(undefined, undefined, start);
  }
}
