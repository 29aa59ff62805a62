// The checks of an image or a study, with the controls that overrule them.

import { api, statusOf } from "../api.js";
import { el, messageOf, toast } from "../dom.js";
import { refresh } from "../route.js";
import { may } from "../session.js";
import { capitalised, moment, person } from "../words.js";
import { GRADES } from "./parts.js";

const CONFLICT = "A colleague has assessed this study meanwhile, or it was scored again.";

/** @param {boolean | null} met */
const word = (met) => (met === null ? "Not told" : met ? "Met" : "Not met");

/**
 * @param {Quality.Assessable} subject
 * @param {string} path Of its assessment
 * @param {Quality.ExaminedStudy} study
 * @param {boolean} graded
 */
export function assessment(subject, path, { titles, graded_checks }, graded) {
  const { checks, standing } = subject;
  const last = subject.assessment?.answers ? subject.assessment : null;
  const names = Object.keys(checks);
  const controls = new Map(names.map((name) => [name, control(name)]));
  const note = el("input", { maxlength: 2000, value: last?.note });
  const own = capitalised(subject.grade ?? "none");
  const grade = el(
    "select",
    el("option", { value: "" }, "As the checks give it"),
    GRADES.map((value) => {
      const selected = value === standing.grade && !!last?.grade_given;
      return el("option", { value, selected }, capitalised(value));
    }),
  );

  /** @param {string} name */
  function control(name) {
    const answers = checks[name].met === null ? [null, true, false] : [true, false];
    const options = answers.map((met) =>
      el("option", { value: String(met), selected: met === standing.checks[name] }, word(met)),
    );
    return el("select", { "aria-label": titles[name] }, options);
  }

  /** @param {string} name */
  function row(name) {
    const { met, evidence } = checks[name];
    const overruled = standing.checks[name] !== met && `Overruled: it was “${word(met)}”. `;
    const ungraded = !graded_checks.includes(name) && " This check does not count in the grade.";
    return el(
      "li",
      { "data-met": String(standing.checks[name]) },
      el("b", titles[name]),
      may("review") ? controls.get(name) : el("span", word(standing.checks[name])),
      el("small", overruled && el("em", overruled), evidence, met === false && ungraded),
    );
  }

  async function save() {
    const given = [...controls].map(([name, select]) => [name, JSON.parse(select.value)]);
    const shown = Object.fromEntries(names.map((name) => [name, checks[name].met]));
    const json = {
      checks: Object.fromEntries(given.filter(([name, met]) => met !== checks[name].met)),
      grade: grade.value || null,
      note: note.value,
      replaces: subject.assessment?.number ?? 0,
      shown: { checks: shown, grade: subject.grade },
    };
    const saved = await api(path, { method: "PUT", json }).catch((error) => {
      throw statusOf(error) === 409 ? new Error(`${CONFLICT} Reload to see that.`) : error;
    });
    subject.assessment = saved.assessment;
  }

  const withdraw = () =>
    api(path, { method: "DELETE", parameters: { replaces: last?.number } }).then(refresh, (error) =>
      toast("error", messageOf(error)),
    );
  const notable = /** @param {string} name */ (name) =>
    checks[name].met === false || standing.checks[name] !== checks[name].met;
  const others = names.filter((name) => !notable(name));
  const node = el(
    ".assessment",
    el("ul", names.filter(notable).map(row)),
    others.length > 0 &&
      el("details", el("summary", `${others.length} met or not told`), el("ul", others.map(row))),
    may("review") && graded && el("label.field", `Grade (automatic: ${own})`, grade),
    may("review") ? el("label.field", "Note", note) : last?.note && el("p.written", last.note),
    last &&
      el(
        ".line",
        el("small", `Assessed by ${person(last.reviewer)}, ${moment(last.assessed_at)}`),
        may("review") && el("button.quiet", { type: "button", onclick: withdraw }, "Withdraw"),
      ),
  );
  return { node, save };
}
