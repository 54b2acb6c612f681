// The open photo: its marks and finds, and what the pointer does to them.

import { byId, toast } from "../dom.js";
import { get, state } from "../server.js";
import { change } from "./marking.js";
import { BACKGROUND, box, centreOf, cross, distance, dot, holds } from "./shapes.js";
import { Viewport } from "./viewport.js";

/**
 * In screen pixels: how far the pointer may move during a click, and how near it must be to hit a dot or a
 * corner.
 */
const CLICK_TOLERANCE = 6;
const HIT_RADIUS = 9;
/** Each corner's x and y, as positions in a box [x0, y0, x1, y1]. */
const CORNERS = [[0, 1], [2, 1], [0, 3], [2, 3]]; // prettier-ignore

/** The box to draw for a mark: its own, or for a point on an object that of its matching find. */
const boxOf = (mark) => (mark.place.length === 4 ? mark.place : mark.label !== BACKGROUND && mark.box);
const ordered = ([x0, y0, x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];

export class Photo {
  row = 0;
  /** The photo as the server last sent it. `finds` is null until they are known. */
  shown = { marks: [], finds: null, minScores: {} };
  /** The class that a click gives. */
  label = null;
  selectedKey = null;
  /** The slider's value while it is being dragged. */
  trialScore = null;
  /** A box that was drawn before any class was named. */
  unnamed = null;
  #svg = byId("stage");
  #unsaved = new Set();
  #drag = null;
  #pointer = null;
  #loading = null;
  #loadedFor = "";

  /** `reopen(row)` shows a photo whose mark was undone. */
  constructor(onChange, reopen) {
    Object.assign(this, { onChange, reopen });
    this.view = new Viewport(this.#svg, () => this.#drawMarks());
    this.#svg.oncontextmenu = (event) => event.preventDefault();
    this.#svg.onpointerdown = (event) => this.#press(event);
    this.#svg.onpointermove = (event) => this.#move(event);
    this.#svg.onpointerup = (event) => this.#release(event);
    this.#svg.onpointerleave = () => (this.#pointer = null);
    this.#svg.onpointercancel = () => this.cancel();
  }

  get selected() {
    return this.shown.marks.find((mark) => mark.key === this.selectedKey);
  }

  /** The finds that are counted at the slider's current position. */
  get finds() {
    const counts = (find) =>
      this.trialScore && find.label === this.label ? find.score >= this.trialScore : find.counted;
    return (this.shown.finds ?? []).filter(counts);
  }

  /** Whether the finds on the screen reflect all the marks. */
  get isCurrent() {
    return !this.#unsaved.size && !this.#loading && !this.shown.isWaiting && this.shown.id === this.row;
  }

  countOf(label) {
    return [...this.shown.marks, ...this.finds].filter((each) => each.label === label).length;
  }

  open(row) {
    if (row !== this.shown.id) {
      Object.assign(this, { row, selectedKey: null, unnamed: null });
      this.shown = { marks: [], finds: null, minScores: this.shown.minScores };
      byId("picture").removeAttribute("href");
      this.draw();
    }
    this.#loadedFor = "";
    return this.refresh();
  }

  /** Fetch the marks and finds again, if they may have changed. One request runs at a time. */
  refresh() {
    const wanted = () => [this.row, state.revision, state.version, this.shown.isWaiting && state.described].join();
    if (this.#loading || this.#loadedFor === wanted()) return this.#loading;
    this.#loading = (async () => {
      while (this.#loadedFor !== wanted()) {
        const [asked, saved] = [wanted(), [...this.#unsaved].filter((mark) => mark.isSaved)];
        const shown = await get(`photos/${this.row}`);
        for (const mark of saved) this.#unsaved.delete(mark);
        const isSame = asked === wanted();
        if (shown.id === this.row) this.#show(shown);
        state.version = Math.max(state.version, shown.version ?? 0);
        this.#loadedFor = isSame ? wanted() : "";
      }
    })()
      .catch(() => {}) // `poll` reports a lost server.
      .finally(() => {
        this.#loading = null;
        this.draw();
      });
    return this.#loading;
  }

  #show(shown) {
    if (shown.id !== this.shown.id && shown.size) {
      const attributes = { href: `photos/${shown.id}/whole`, width: shown.size[0], height: shown.size[1] };
      for (const each of Object.entries(attributes)) byId("picture").setAttribute(...each);
      this.view.fit(shown.size);
    }
    this.shown = { ...shown, isWaiting: !shown.finds && !shown.problem };
    this.draw();
  }

  draw() {
    byId("finds").replaceChildren(...this.finds.map((find) => box(find.box, find.label)));
    this.#svg.setAttribute("aria-busy", !this.isCurrent);
    this.#drawMarks();
    this.onChange();
  }

  #drawMarks() {
    const drawn = (mark) => [
      boxOf(mark) && box(boxOf(mark), mark.label),
      mark.place.length === 2 &&
        (mark.label === BACKGROUND ? cross(mark.place, 6 / this.view.scale) : dot(mark.place, mark.label)),
    ];
    const marks = [...this.shown.marks, ...[...this.#unsaved].filter((mark) => mark.photo === this.row)];
    const handles = this.#handles().map((place) => dot(place, "", "handle"));
    byId("marks").replaceChildren(...marks.flatMap(drawn).filter(Boolean), ...handles);
    const place = this.#drag?.place ?? this.unnamed;
    byId("drawn").replaceChildren(...(place ? [(place.length === 4 ? box : dot)(place, this.label)] : []));
  }

  #handles() {
    if (!this.selected) return [];
    const edges = boxOf(this.selected);
    return edges ? CORNERS.map(([x, y]) => [edges[x], edges[y]]) : [this.selected.place];
  }

  /**
   * Save a change. New marks are drawn at once, from `#unsaved`, until the server's response includes them.
   */
  async #save(title, added, removed = []) {
    const [row, add] = [this.row, added.map((mark) => ({ ...mark, photo: this.row }))];
    for (const mark of add) this.#unsaved.add(mark);
    this.shown.marks = this.shown.marks.filter((mark) => !removed.includes(mark));
    this.selectedKey = null;
    this.draw();
    await change("marks", { title, add, remove: removed.map((mark) => mark.key) }, () => this.reopen(row));
    for (const mark of add) mark.isSaved = true;
    this.#loadedFor = "";
    await this.#loading;
    await this.open(this.row);
  }

  mark(place) {
    const own = state.classes.find((each) => each.name === this.label);
    if (!own) {
      this.unnamed = place.length === 4 ? place : null;
      byId("name").focus();
      toast(this.unnamed ? "Now type what that is, and press Enter." : "First type what you want to count.");
      return this.draw();
    }
    if (own.needsBox && place.length === 2 && ![...this.#unsaved].some((mark) => mark.label === own.name))
      return toast(`Drag a box around the first “${own.name}”, which gives the size. Then a click is enough.`, true);
    this.unnamed = null;
    // A box drawn around exactly one point of its class replaces that point.
    const isTaken = (mark) =>
      place.length === 4 && mark.label === own.name && mark.place.length === 2 && holds(place, mark.place);
    const taken = this.shown.marks.filter(isTaken);
    this.#save("the mark", [{ label: own.name, place }], taken.length === 1 ? taken : []);
  }

  /** Delete the selected mark, or else reject what is under the pointer. */
  remove(place = this.selected ? null : this.#pointer) {
    if (!this.selected && !place) return;
    const near = (each) => distance(centreOf(each.place ?? each.box), place);
    const under = place
      ? [...this.#marksAt(place), ...this.finds.filter((find) => holds(find.box, place))]
      : [this.selected];
    const [target] = under.sort((one, other) => near(one) - near(other));
    if (!target) return toast("There is no find or mark there to reject.");
    if (target.key) return this.#save("the deletion", [], [target]);
    this.shown.finds = this.shown.finds.filter((find) => find !== target);
    this.#save("the rejection", [{ label: BACKGROUND, place: centreOf(target.box) }]);
  }

  choose(label) {
    this.label = label;
    if (this.selected && this.selected.label !== label)
      this.#save("the change of class", [{ label, place: this.selected.place }], [this.selected]);
    else if (this.unnamed) this.mark(this.unnamed);
    this.draw();
  }

  /**
   * Check or uncheck the photo. Checking saves the finds on the screen as marks, so they must be up to date.
   */
  toggleChecked() {
    if (this.shown.isChecked) return this.#save("the unchecking", [], this.shown.marks.filter((mark) => !mark.place.length));
    if (this.shown.problem) return toast(this.shown.problem, true);
    if (!this.isCurrent) return toast("Wait for the finds, and look at them first.");
    const clicked = this.shown.marks.filter((mark) => mark.place.length === 2 && boxOf(mark));
    const boxes = [...clicked, ...this.finds].map((each) => ({ label: each.label, place: each.box }));
    this.shown.finds = [];
    this.#save("the check", [...boxes, { label: "", place: [] }], clicked);
  }

  cancel() {
    this.#drag = this.selectedKey = this.unnamed = null;
    this.draw();
  }

  #isNear(one, other) {
    return distance(one, other) * this.view.scale <= HIT_RADIUS;
  }

  #marksAt(place) {
    const isAt = (mark) =>
      (mark.place.length === 2 && this.#isNear(mark.place, place)) || (boxOf(mark) && holds(boxOf(mark), place));
    return this.shown.marks.filter(isAt);
  }

  #click(place) {
    if (!holds([0, 0, ...this.shown.size], place))
      return this.selected ? this.cancel() : toast("That is outside the photo. Nothing was marked.", true);
    // Boxes overlap in a crowd, so only a click in the middle of one selects it. Near its edge, a click marks
    // a neighbour.
    const isMeant = (mark) => {
      const [edges, centre] = [boxOf(mark), centreOf(mark.place)];
      const middle = edges && edges.map((edge, side) => edge + 0.4 * (centreOf(edges)[side % 2] - edge));
      return this.#isNear(centre, place) || (mark.label === this.label && middle && holds(middle, place));
    };
    const meant = this.#marksAt(place).find(isMeant);
    if (!meant && !this.selected) {
      const isRepeat = [...this.#unsaved].some((mark) => this.#isNear(centreOf(mark.place), place));
      return isRepeat || this.mark(place);
    }
    this.selectedKey = meant?.key;
    this.draw();
  }

  #press(event) {
    if (!this.shown.size || this.shown.problem) return;
    event.preventDefault();
    this.#svg.focus();
    this.#svg.setPointerCapture(event.pointerId);
    const [start, mark] = [this.view.placeOf(event), this.selected];
    const corner = mark && boxOf(mark) ? this.#handles().findIndex((at) => this.#isNear(at, start)) : -1;
    const pans = event.button !== 0 || event.ctrlKey || this.#svg.classList.contains("pans");
    const adjusted = (corner >= 0 || this.#marksAt(start).includes(mark)) && mark;
    this.#drag = { start, pans, corner, adjusted, first: event, last: event };
  }

  #move(event) {
    const [drag, place] = [this.#drag, (this.#pointer = this.view.placeOf(event))];
    if (!drag) return;
    drag.hasMoved ||= Math.hypot(event.x - drag.first.x, event.y - drag.first.y) > CLICK_TOLERANCE;
    if (!drag.hasMoved) return;
    if (drag.pans) this.view.panBy(drag.last.x - event.x, drag.last.y - event.y);
    else {
      const { start, corner, adjusted } = drag;
      let edges = [...start, ...place];
      if (corner >= 0) edges = boxOf(adjusted).with(CORNERS[corner][0], place[0]).with(CORNERS[corner][1], place[1]);
      else if (adjusted) edges = adjusted.place.map((edge, side) => edge + place[side % 2] - start[side % 2]);
      edges = edges.map((edge, side) => Math.max(0, Math.min(this.shown.size[side % 2], edge)));
      drag.place = edges.length === 4 ? ordered(edges) : edges;
      this.#drawMarks();
    }
    drag.last = event;
  }

  #release() {
    const drag = this.#drag;
    if (!drag) return;
    this.#drag = null;
    this.#drawMarks();
    const { button, shiftKey, ctrlKey } = drag.first;
    if (!drag.hasMoved && (button === 2 || shiftKey || ctrlKey)) this.remove(drag.start);
    else if (drag.pans) return;
    else if (!drag.hasMoved) this.#click(drag.start);
    else if (drag.adjusted) this.#save("the adjustment", [{ label: drag.adjusted.label, place: drag.place }], [drag.adjusted]);
    else this.mark(drag.place);
  }
}
