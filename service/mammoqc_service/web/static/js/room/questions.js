// The taps that record why a view was repeated, or why it was not.

import { api } from "../api.js";
import { el, messageOf, put } from "../dom.js";
import { viewLabel } from "./headline.js";

/** @type {Params} */
const WHY_REPEATED = {
  positioning: "Positioning",
  motion: "Motion",
  compression: "Compression",
  exposure: "Exposure",
  artefact: "Artefact",
  equipment: "Equipment",
  other: "Other",
};

/** @type {Params} */
const WHY_NOT = {
  not_tolerated: "She could not tolerate it",
  anatomical: "Anatomical reason",
  declined: "She declined",
  judged_adequate: "The study is adequate",
  other: "Other",
};

/**
 * @typedef {object} Question
 * @property {string} path Where the answer goes, below the study.
 * @property {{view?: string, image?: string | null}} about What is sent beside the answer.
 * @property {string} view
 * @property {string} button
 * @property {string} title
 * @property {Params} choices
 * @property {string | null} answer
 */

export class Questions {
  dialog = el("dialog.room-question", { "aria-labelledby": "room-question" });
  /** @type {Question[]} */
  #questions = [];
  #uid = "";
  #open = "";

  /**
   * An open question closes once it no longer applies, or was answered on another screen.
   * @param {Room.Study | null} study
   */
  follow(study) {
    this.#uid = study?.study_instance_uid ?? "";
    this.#questions = study
      ? [...study.repeats.map(whyRepeated), ...study.views.flatMap(whyNot)]
      : [];
    if (!this.#questions.some((one) => this.#key(one) === this.#open)) this.dialog.close();
  }

  /** @param {Room.View} view */
  buttonsFor({ name, image }) {
    return this.#questions
      .filter(({ view, about }) => view === name && (about.image ?? image) === image)
      .map((question) => {
        const kind = question.answer ? "button.answered" : "button";
        return el(kind, { onclick: () => this.#ask(question) }, question.button);
      });
  }

  /** @param {Question} question */
  #key = ({ path, about, answer }) => JSON.stringify([this.#uid, path, about, answer]);

  /** @param {Question} question */
  #ask(question) {
    const { path, about, title, choices, answer } = question;
    const address = `studies/${encodeURIComponent(this.#uid)}/${path}`;
    const problem = el("p.problem", { role: "alert" });
    const close = () => this.dialog.close();
    /** @param {string | null} reason */
    const send = (reason) =>
      api(address, { method: "PUT", json: { ...about, reason }, seconds: 10 }).then(
        close,
        (error) => put(problem, `Not saved. ${messageOf(error)}`),
      );
    const buttons = Object.entries(choices).map(([reason, text]) =>
      el(
        "button",
        { onclick: () => send(reason), "aria-pressed": String(reason === answer) },
        text,
      ),
    );
    const takeBack = answer && el("button", { onclick: () => send(null) }, "Take back");
    put(
      this.dialog,
      el("h2", { id: "room-question" }, title),
      el(".room-choices", buttons),
      problem,
      el(".actions", takeBack, el("button", { onclick: close, autofocus: true }, "Cancel")),
    );
    this.#open = this.#key(question);
    this.dialog.showModal();
  }
}

/** @type {(repeat: Room.Repeat) => Question} */
const whyRepeated = ({ view, image, reason, stated }) => ({
  path: `repeats/${image}`,
  about: {},
  view,
  button: reason ? `Repeated: ${reason}${stated ? "" : "?"}` : "Why repeated?",
  title: `Why was ${viewLabel(view)} repeated?`,
  choices: WHY_REPEATED,
  answer: stated ? reason : null,
});

/** @type {(view: Room.View) => Question[]} */
function whyNot({ name, state, image, no_repeat_reason }) {
  if (state !== "repeat" && state !== "missing" && !no_repeat_reason) return [];
  const question = {
    path: "not-repeated",
    about: { view: name, image },
    view: name,
    button: no_repeat_reason ? "Change reason" : image ? "Cannot repeat?" : "Cannot take it?",
    title: `Why is ${viewLabel(name)} not ${image ? "repeated" : "taken"}?`,
    choices: WHY_NOT,
    answer: no_repeat_reason,
  };
  return [question];
}
