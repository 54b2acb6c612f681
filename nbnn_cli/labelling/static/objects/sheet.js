// The sheet of questions: crops of the finds that the detector is least sure of.

import { byId, element, name, shape, toast } from "../dom.js";
import { get, enqueue } from "../server.js";
import { change } from "./marking.js";
import { BACKGROUND, box, holds } from "./shapes.js";

/** The questions on one sheet, and how many passed ones are remembered so as not to be asked again. */
const [QUESTIONS, MOST_PASSED] = [10, 100];
/** A crop is this many times as wide as its find. */
const CONTEXT = 2.6;
/** A key pressed this soon after a new sheet appears was meant for the old one. */
const REACTION_MILLISECONDS = 300;

export class Sheet {
  /** Each may have an `answer`: a label, or "" if it was passed. */
  questions = [];
  current = 0;
  isLoading = false;
  #passed = [];
  #shownAt = 0;

  /** `reopen()` shows the sheet when an answer is undone, and `visit(question)` opens its photo. */
  constructor(onChange, reopen, visit) {
    Object.assign(this, { onChange, reopen, visit });
  }

  /** Load a new sheet. With `passRest`, the unanswered questions count as passed, and are not asked again. */
  async load(passRest = false) {
    if (this.isLoading) return;
    const passed = this.questions.filter(({ answer }) => answer === "" || (passRest && !answer));
    this.#passed = [...this.#passed, ...passed].slice(-MOST_PASSED);
    this.isLoading = true;
    this.onChange();
    const answer = await enqueue(() => get(`sheet?count=${QUESTIONS + this.#passed.length}`)).catch((error) =>
      toast(error.message, true),
    );
    const isNew = ({ photo, box }) => !this.#passed.some((each) => each.photo === photo && holds(box, each.centre));
    const questions = (answer?.questions ?? []).filter(isNew).slice(0, QUESTIONS);
    Object.assign(this, { questions, current: 0, isLoading: false });
    this.#shownAt = performance.now();
    this.draw();
  }

  /**
   * Answer a question with a class, with BACKGROUND for no, or with "" to pass. Without `label`, it is yes.
   */
  async answer(label, at = this.current) {
    const [questions, question] = [this.questions, this.questions[at]];
    if (!question || this.isLoading || performance.now() - this.#shownAt < REACTION_MILLISECONDS) return;
    const [before, answer] = [question.answer, label ?? question.label];
    const restore = () => {
      question.answer = before;
      Object.assign(this, { questions, current: at });
      this.reopen();
      this.draw();
    };
    if (answer || !before) question.answer = answer;
    const next = [...questions.keys()].filter((each) => questions[each].answer === undefined);
    this.current = next.find((each) => each > at) ?? next[0] ?? at;
    this.draw();
    // The server replaces any earlier answer about the same place.
    const add = [{ photo: question.photo, label: answer, place: question.centre }];
    if (answer && !(await change("marks", { title: "the answer", add, remove: [] }, restore))) return restore();
    if (!next.length && questions === this.questions) this.load();
  }

  step(count) {
    this.current = Math.max(0, Math.min(this.questions.length - 1, this.current + count));
    this.draw();
  }

  get columns() {
    return getComputedStyle(byId("sheet")).gridTemplateColumns.split(" ").length;
  }

  draw() {
    byId("sheet").replaceChildren(...this.questions.map((question, at) => this.#card(question, at)));
    byId("sheet").children[this.current]?.scrollIntoView({ block: "nearest" });
    this.onChange();
  }

  #card(question, at) {
    const { answer, label } = question;
    question.crop ??= cropOf(question);
    question.crop.onclick = () => this.visit(question);
    const kind = answer === undefined ? "open" : answer === "" ? "passed" : answer === BACKGROUND ? "no" : "yes";
    const caption = { open: [name(label), "?"], passed: ["Passed"], no: ["✗ No object"], yes: ["✓ ", name(answer)] };
    const button = (text, key, given) =>
      element("button", { tabIndex: -1, onclick: () => this.answer(given, at) }, `${text} `, element("kbd", {}, key));
    return element(
      "div",
      { className: `card ${kind}`, "aria-current": at === this.current, title: `${question.path}: click to open it` },
      question.crop,
      element("p", {}, ...caption[kind]),
      element("div", { className: "buttons" }, button("Yes", "↵", label), button("No", "Del", BACKGROUND)),
    );
  }
}

function cropOf({ photo, label, box: edges, centre: [x, y], size }) {
  const longer = Math.max(edges[2] - edges[0], edges[3] - edges[1]);
  const side = Math.ceil(Math.min(CONTEXT * longer, Math.max(...size)));
  // The square stays within the photo where it can.
  const [left, top] = [x, y].map((at, axis) => {
    const room = size[axis] - side;
    return Math.round(room < 0 ? room / 2 : Math.max(0, Math.min(room, at - side / 2)));
  });
  const query = [left, top, left + side, top + side].map((edge) => `edge=${edge}`).join("&");
  return shape(
    "svg",
    { viewBox: `${left} ${top} ${side} ${side}`, role: "img", "aria-label": `A possible ${label}` },
    shape("image", { href: `photos/${photo}/small?${query}`, x: left, y: top, width: side, height: side }),
    box(edges, label),
  );
}
