// The tiles and tables of the figures. No table can be sorted, so none ranks people.

import { el } from "../dom.js";
import { link } from "../route.js";
import { capitalised, number, percent } from "../words.js";
import {
  amount,
  basis,
  dimensionName,
  estimate,
  figureOf,
  fullTitle,
  GRADES,
  intervalPlot,
  listLink,
  panel,
  SECTIONS,
  sizeOf,
  table,
} from "./parts.js";
import { trend, trendChart } from "./trend.js";

/**
 * `choose` sets the measure by which the groups are compared.
 * @typedef {{answer: Quality.Answer, filters: Params, choices: Quality.Choices, choose: (key: string) => void}} Shown
 */

const HEADLINES = ["grade:inadequate", "repeated", "incomplete", "pressure"];

/** A study has no view. @type {(shown: Shown, byView?: boolean) => Quality.Measure[]} */
const measuresOf = ({ answer }, byView = false) =>
  answer.measures.filter((one) => one.section in SECTIONS && !(byView && one.subject === "study"));

/** @type {(shown: Shown, byView?: boolean) => Quality.Measure[]} */
const headlines = (shown, byView) =>
  HEADLINES.flatMap((key) => measuresOf(shown, byView).filter((one) => one.key === key));

/** Whether the selection is less than the programme. @param {Quality.Answer} answer */
const isPart = ({ total, programme }) => total.images !== programme.images;

/** @type {(filters: Params, figures: Quality.Figures, key: string) => Child} */
function imagesLink(filters, figures, key) {
  const figure = figureOf(figures, key);
  if (!figure?.count) return figure ? basis(figure) : "–";
  return el("a", { href: listLink(filters, key) }, basis(figure));
}

/** @param {Shown} shown */
export function tiles(shown) {
  const { answer, filters, choices } = shown;
  const { total, programme } = answer;
  const figures = headlines(shown).map((measure) => {
    const usual = figureOf(programme, measure.key);
    return el(
      ".tile",
      el("h3", fullTitle(measure)),
      estimate(figureOf(total, measure.key), measure.unit, choices),
      el(
        "p",
        imagesLink(filters, total, measure.key),
        isPart(answer) && usual && ` · programme ${amount(usual.value, measure.unit)}`,
      ),
    );
  });
  const images = el("a", { href: listLink(filters) }, el("b", number(total.images)));
  const studies = el(
    "p",
    !filters.view && `in ${number(total.studies)} ${total.studies === 1 ? "study" : "studies"}`,
  );
  return el(".tiles", el(".tile", el("h3", "Images"), images, studies), figures);
}

/** @type {(shown: Shown, name: string) => HTMLElement} */
const groupLink = ({ filters }, name) =>
  el("a", { href: link("quality", { ...filters, [filters.by]: name }) }, name);

/** @param {Shown} shown */
export function groupSummary(shown) {
  const { answer, filters, choices } = shown;
  const measures = headlines(shown, filters.by === "view");
  /** @type {(name: Child, group: Quality.Figures, own: Params | null) => Child[]} */
  const row = (name, group, own) => [
    name,
    own ? el("a", { href: listLink(own) }, number(group.images)) : number(group.images),
    gradeBar(group, choices),
    ...measures.map(({ key, unit }) => {
      const figure = figureOf(group, key);
      const few = figure && !unit && sizeOf(figure) < choices.fewest_shown;
      const value = few ? basis(figure) : estimate(figure, unit, choices);
      return own && figure?.count ? el("a.plain", { href: listLink(own, key) }, value) : value;
    }),
  ];
  const rows = answer.groups.map((group) =>
    row(groupLink(shown, group.name), group, { ...filters, [filters.by]: group.name }),
  );
  const titles = measures.map((measure, i) => `${fullTitle(measure)}${i > 0 ? "?" : ""}`);
  const name = dimensionName(filters.by);
  const key = GRADES.map((grade) => el(`span.grade-${grade}`, el("i"), capitalised(grade)));
  return el(
    "section.box.groups",
    el(".heading", el("h2", `By ${name}`), el(".key", key)),
    table(
      [capitalised(name), "Images", "Grades", ...titles],
      [...rows, row(el("b", "Programme"), answer.programme, null)],
    ),
  );
}

/** @type {(figures: Quality.Figures, choices: Quality.Choices) => Child} */
function gradeBar({ rates }, { fewest_shown }) {
  const graded = rates["grade:perfect"]?.of ?? 0;
  if (graded < fewest_shown) return el("small", graded ? "too few" : "no grades");
  const shares = GRADES.map((grade) => percent(rates[`grade:${grade}`]?.value ?? 0));
  const name = GRADES.map((grade, i) => `${shares[i]} ${grade}`).join(", ");
  const parts = GRADES.map((grade, i) => el(`i.grade-${grade}`, { style: { width: shares[i] } }));
  return el(".grades", { role: "img", "aria-label": name, title: name }, parts);
}

/** One measure, for each group and over time. @type {(shown: Shown, key: string) => Child} */
export function comparison(shown, key) {
  const { answer, filters, choices, choose } = shown;
  const measures = measuresOf(shown, filters.by === "view");
  const measure = measures.find((one) => one.key === key) ?? firstToLookAt(shown, measures);
  if (!measure) return null;
  const usual = figureOf(answer.programme, measure.key);
  const all = [answer.programme, ...answer.groups];
  const top = scale(
    all.map((group) => figureOf(group, measure.key)),
    choices,
  );
  /** @type {(name: Child, count: Child, group: Quality.Figures) => Child[]} */
  const row = (name, count, group) => {
    const figure = figureOf(group, measure.key);
    const few = !figure || sizeOf(figure) < choices.fewest_shown;
    const plot = intervalPlot(figure, usual?.value ?? 0, top, few);
    return [name, count, estimate(figure, measure.unit, choices), plot];
  };
  const rows = answer.groups.map((group) => {
    const count = imagesLink({ ...filters, [filters.by]: group.name }, group, measure.key);
    return row(groupLink(shown, group.name), count, group);
  });
  const options = measures.map((one) =>
    el("option", { value: one.key, selected: one === measure }, fullTitle(one)),
  );
  const picker = el("select", { id: "compared", "aria-label": "The measure to compare" }, options);
  picker.addEventListener("change", () => choose(picker.value));
  return el(
    "section.box.comparison",
    el(".heading", el("h2", "Compare"), picker),
    table(
      [capitalised(dimensionName(filters.by)), "Count", "Value", "Beside the programme?"],
      [...rows, row(el("b", "Programme"), usual && basis(usual), answer.programme)],
    ),
    trendChart(answer, measure, choices),
  );
}

/**
 * The check that is most often unmet, of those in which a group stands out if there are any.
 * @type {(shown: Shown, measures: Quality.Measure[]) => Quality.Measure | undefined}
 */
function firstToLookAt({ answer }, measures) {
  const count = /** @param {Quality.Measure} one */ (one) =>
    answer.total.rates[one.key]?.count ?? 0;
  const checks = measures.filter((one) => one.section === "checks");
  checks.sort((a, b) => count(b) - count(a));
  const marked = checks.find(({ key }) =>
    answer.groups.some(({ rates }) => rates[key]?.differs === "above"),
  );
  return marked ?? checks[0] ?? measures[0];
}

/**
 * The top of a scale that holds every interval of enough values.
 * @type {(figures: (Quality.Rate | Quality.Mean | undefined)[], choices: Quality.Choices) => number}
 */
function scale(figures, { fewest_shown }) {
  const known = figures.filter((figure) => !!figure);
  const enough = known.filter((figure) => sizeOf(figure) >= fewest_shown);
  const ends = (enough.length ? enough : known).map((figure) => figure.high ?? figure.value);
  return 1.05 * Math.max(0, ...ends) || 1;
}

/** @param {Shown} shown */
export function sections(shown) {
  const { answer, filters, choices, choose } = shown;
  const titles = ["Measure", "Count", "Value", ...(isPart(answer) ? ["Programme"] : []), "Trend?"];
  return Object.entries(SECTIONS).map(([section, heading]) => {
    const measures = measuresOf(shown).filter((one) => one.section === section);
    const occurs = /** @param {Quality.Measure} one */ (one) =>
      section === "grades" || figureOf(answer.programme, one.key)?.count;
    const listed = measures.filter(occurs);
    const rows = listed.map((measure) => {
      const [own, usual] = [answer.total, answer.programme].map((of) => figureOf(of, measure.key));
      const onclick = () => choose(measure.key);
      return [
        el("button.link", { onclick, title: "Compare by this" }, measure.title),
        imagesLink(filters, answer.total, measure.key),
        estimate(own, measure.unit, choices),
        ...(isPart(answer) ? [estimate(usual, measure.unit, choices)] : []),
        trend(answer.trend, measure, choices).node,
      ];
    });
    const none = measures.filter((one) => !occurs(one)).map((one) => one.title);
    return panel(
      heading,
      rows.length > 0 && table(titles, rows),
      none.length > 0 && el("p.none", `At zero in the whole programme: ${none.join(" · ")}`),
      !measures.length && el("p.none", "Nothing of this kind was counted in these days."),
    );
  });
}
