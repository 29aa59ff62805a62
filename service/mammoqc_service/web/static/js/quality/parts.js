// What the quality pages share: names, numbers with their intervals, panels and forms.

import { el, messageOf, put, svg } from "../dom.js";
import { select } from "../filters.js";
import { link } from "../route.js";
import { capitalised, counted, number, percent } from "../words.js";

export const GRADES = ["perfect", "good", "moderate", "inadequate"];

/** @type {Params} */
export const SECTIONS = {
  grades: "Grades",
  checks: "Checks that were not met",
  pressure: "Pressure",
  dose: "Dose by thickness",
  repeats: "Repeats by reason",
  studies: "Studies",
  flags: "Flags",
};

/** @param {string} name */
export const dimensionName = (name) => (name === "operator" ? "radiographer" : name);

/** A title that is clear outside its section. @param {Quality.Measure} measure */
export function fullTitle({ key, section, title, unit }) {
  if (section === "checks") return `Not met: ${title}`;
  if (section === "grades" && key !== "grade:none") return `Graded ${title.toLowerCase()}`;
  if (section === "agreement") return `Agreed: ${title}`;
  if (section === "dose") return `Mean dose: ${title}`;
  if (section === "pressure" && !unit) return `Pressure: ${title}`;
  return key === "incomplete" ? "Incomplete studies" : title;
}

/** @type {(name: string, choices: Quality.Choices, value?: string) => HTMLElement} */
export function dimensionSelect(name, choices, value) {
  const title = dimensionName(name);
  const values = [...new Set([...choices.values[name], value ?? ""])].filter(Boolean);
  const options = [["", `All ${title}s`], ...values.map((text) => [text, text])];
  return select(name, capitalised(title), options, value);
}

/** The first day of the month that lies some months before. @type {(today: string, months: number) => string} */
export function monthStart(today, months) {
  const [year, month] = today.split("-").map(Number);
  return new Date(Date.UTC(year, month - 1 - months)).toJSON().slice(0, 10);
}

/** @type {(figures: Quality.Figures, key: string) => Quality.Rate | Quality.Mean | undefined} */
export const figureOf = ({ rates, means }, key) => rates[key] ?? means[key];

/** @type {(value: number, unit: string | null) => string} */
export const amount = (value, unit) =>
  unit ? `${value.toFixed(unit === "kPa" ? 1 : 2)} ${unit}` : percent(value);

/** @param {Quality.Rate | Quality.Mean} figure */
export const sizeOf = (figure) => ("of" in figure ? figure.of : figure.count);

/** @param {Quality.Rate | Quality.Mean} figure */
export const basis = (figure) =>
  "of" in figure
    ? `${number(figure.count)} of ${number(figure.of)}`
    : counted(figure.count, "value");

/**
 * A value with its interval. A small count gets no percentage, which would invite a ranking.
 * @param {Quality.Rate | Quality.Mean | null | undefined} figure
 * @param {string | null} unit
 * @param {Quality.Choices} choices
 */
export function estimate(figure, unit, { fewest_shown }) {
  if (!figure) return el("span.estimate", el("small", "–"));
  if (!unit && sizeOf(figure) < fewest_shown) return el("span.estimate", el("small", "too few"));
  const { value, low, high } = figure;
  const differs = "differs" in figure && figure.differs;
  const name = `${differs} the programme`;
  const mark = differs && el("i", { role: "img", "aria-label": name, title: name }, MARKS[differs]);
  const bare = /** @param {number} end */ (end) => amount(end, unit).replace(/%| .*/, "");
  const range = low === null || high === null ? "few values" : `${bare(low)} to ${bare(high)}`;
  return el("span.estimate", el("b", mark, amount(value, unit)), el("small", range));
}

const MARKS = { above: "▲ ", below: "▼ " };

/**
 * The interval as a bar, and the programme's value as a line, on a scale from 0 to `top`.
 * @type {(figure: Quality.Rate | Quality.Mean | undefined, usual: number, top: number, few: boolean) => SVGElement}
 */
export function intervalPlot(figure, usual, top, few) {
  const x = /** @param {number} value */ (value) => percent(Math.min(value / top, 1));
  const [low, high] = [figure?.low ?? figure?.value ?? 0, figure?.high ?? figure?.value ?? 0];
  const middle = { y1: "50%", y2: "50%" };
  return svg(
    "svg.interval",
    { "aria-hidden": "true", "data-differs": !!figure && "differs" in figure && !!figure.differs },
    svg("line.axis", { x1: 0, x2: "100%", ...middle }),
    figure && svg("line.range", { x1: x(low), x2: x(high), ...middle }),
    svg("line.usual", { x1: x(usual), x2: x(usual), y1: "10%", y2: "90%" }),
    figure && !few && svg("circle", { cx: x(figure.value), cy: "50%", r: 3.5 }),
  );
}

/** @type {(filters: Query, key?: string) => string} */
export const listLink = ({ since, until, operator, site, device, view }, key) =>
  link("quality/list", { since, until, operator, site, device, view, measure: key });

/** @param {string} id */
export const studyLink = (id) => link("quality/study", { image: id });

/** @param {string | null | undefined} grade */
export const gradeBadge = (grade) =>
  el(`span.badge.grade-${grade ?? "none"}`, capitalised(grade ?? "no grade"));

/** @type {(title: string, ...content: Child[]) => HTMLElement} */
export const panel = (title, ...content) => el("section.box", el("h2", title), content);

/**
 * The first cell of each row names it. A title that ends in "?" is left out on a narrow screen.
 * @type {(titles: string[], rows: Child[][]) => HTMLElement}
 */
export function table(titles, rows) {
  const kind = /** @param {number} i */ (i) => (titles[i].endsWith("?") ? ".wide" : "");
  const heads = titles.map((title, i) =>
    el(`th${kind(i)}`, { scope: "col" }, title.replace("?", "")),
  );
  const lines = rows.map((cells) =>
    el(
      "tr",
      cells.map((cell, i) => (i ? el(`td${kind(i)}`, cell) : el("th", { scope: "row" }, cell))),
    ),
  );
  return el(".scrolls", el("table", el("thead", el("tr", heads)), el("tbody", lines)));
}

/**
 * A form that is sent once at a time. If that fails it says why, and keeps what was typed.
 * @type {(fields: Child, button: string, send: (values: Params) => Promise<unknown>) => HTMLFormElement}
 */
export function sendingForm(fields, button, send) {
  const submit = el("button.primary", button);
  const problem = el("p.problem", { role: "alert" });
  const form = el("form.sending", { onsubmit, autocomplete: "off" }, fields, submit, problem);
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    put(problem);
    const values = /** @type {Params} */ (Object.fromEntries(new FormData(form)));
    await send(values).catch((error) => put(problem, `Not saved. ${messageOf(error)}`));
    submit.disabled = false;
  }
  return form;
}

/** @type {(name: string, title: string, value?: string) => HTMLElement} */
export const textField = (name, title, value = "") =>
  el("label.field.text", title, el("textarea", { name, required: true, maxlength: 2000 }, value));
