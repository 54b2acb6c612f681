// Labelling, skipping and undoing. A card shows a decision only when the server has it on disk.

import { toast } from "./dom.js";
import { adopt, inTurn, post, state } from "./server.js";

const PAUSE_MILLISECONDS = 250;

export class Decisions {
  /** This tab's steps since it last saw another's, with the cards that undo brings back. */
  #steps = [];
  #revision = -1;

  constructor(grid, lists) {
    this.grid = grid;
    this.lists = lists;
  }

  give(label) {
    this.#decide(this.grid.chosen, () => label);
  }

  /** It is a new class, unless it is an old one in another case, or the key of one. */
  giveTyped(typed) {
    const hasNumbers = state.classes.some((each) => /^\d/.test(each.name));
    const known =
      state.classes.find((each) => each.name === typed) ??
      state.classes.find((each) => each.name.toLowerCase() === typed.toLowerCase()) ??
      state.classes.find((each) => each.key === typed && /\d/.test(typed) && !hasNumbers);
    this.#decide(this.grid.chosen, () => known?.name ?? typed, known ? null : typed);
  }

  confirm(photos = this.grid.chosen) {
    const guessed = photos.filter((photo) => photo.guess && photo.label === null && !photo.saving);
    if (guessed.length) this.#decide(guessed, (photo) => photo.guess);
    else this.grid.advance();
  }

  skip() {
    this.give(this.grid.chosen.every((photo) => photo.label === "") ? null : "");
  }

  undo() {
    inTurn(async () => {
      const title = state.lastStep;
      if (!title) return;
      const step = this.#revision === state.revision && this.#steps.pop();
      adopt(await post("undo", { revision: state.revision }));
      toast(`Undid ${title}.`);
      if (!step) return this.lists.refresh();
      this.#revision = state.revision;
      for (const [photo, label] of step.before) {
        photo.label = label;
        this.lists.checked.delete(photo.id);
      }
      this.lists.restore(step.open, step.shown, step.shown.indexOf(step.before[0][0]));
    }).catch((error) => toast(error.message, true));
  }

  #decide(photos, labelOf, newClass = null) {
    if (!photos.length || this.lists.loading) return;
    const [open, shown] = [this.lists.open, this.grid.photos];
    for (const photo of photos) photo.saving = (photo.saving ?? 0) + 1;
    this.grid.advance();
    inTurn(async () => {
      const [revision, before] = [state.revision, photos.map((photo) => [photo, photo.label])];
      try {
        const news = await post("labels", {
          newClass,
          photos: photos.map((photo) => ({ id: photo.id, label: labelOf(photo), was: photo.label })),
        });
        for (const photo of photos) {
          photo.label = news.newClass ?? labelOf(photo);
          if (open.kind === "check" && photo.label)
            this.lists.checked.set(photo.id, photo.label === photo.guess);
        }
        if (revision !== this.#revision || news.revision > revision + 1) this.#steps = [];
        if (news.revision > revision) this.#steps.push({ open, shown, before });
        this.#revision = news.revision;
        adopt(news);
      } catch (error) {
        toast(error.message, true);
        if (error.isOutdated) this.lists.refresh();
      }
      for (const photo of photos) photo.saving--;
      this.grid.draw();
      setTimeout(() => this.#goOn(shown), PAUSE_MILLISECONDS);
    });
  }

  /** When every question on the screen has its answer, bring the next ones. */
  #goOn(shown) {
    const isAnswered = (photo) => photo.listed === null && photo.label !== null && !photo.saving;
    if (shown === this.grid.photos && !this.lists.loading && shown.every(isAnswered)) {
      this.lists.load(undefined, undefined, this.lists.open.start);
    }
  }
}
