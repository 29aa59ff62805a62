// A measure over time.

import { el, svg } from "../dom.js";
import { day, number, percent } from "../words.js";
import { amount } from "./parts.js";

/** @param {[number, number] | undefined} fraction */
const share = (fraction) => (fraction ? fraction[0] / fraction[1] : 0);

/**
 * Bars for the selection, with a line across each for the programme. A small count is drawn faintly.
 * @param {Quality.Step[]} steps
 * @param {Quality.Measure} measure
 * @param {Quality.Choices} choices
 */
export function trend(steps, { key, title, unit }, { fewest_shown }) {
  const shares = steps.flatMap((step) => [share(step.total[key]), share(step.programme[key])]);
  const top = Math.max(...shares) || 1;
  const slot = 1 / Math.max(steps.length, 6);
  const marks = steps.map(({ since, total, programme }, i) => {
    const [own, usual] = [total[key], programme[key]];
    const [left, y] = [i * slot, percent(1 - share(usual) / top)];
    const height = Math.max(share(own) / top, 0.02);
    const few = !own || own[1] < fewest_shown;
    const value = own && (unit || !few) ? `${amount(share(own), unit)}, ` : "";
    const basis = own ? `${unit ? "mean" : number(own[0])} of ${number(own[1])}` : "none";
    return svg(
      "g",
      svg("title", `From ${day(since)}: ${value}${basis}`),
      svg("rect.slot", { x: percent(left), width: percent(slot), height: "100%" }),
      own &&
        svg(few ? "rect.bar.few" : "rect.bar", {
          x: percent(left + 0.15 * slot),
          width: percent(0.7 * slot),
          y: percent(1 - height),
          height: percent(height),
        }),
      usual && svg("line.usual", { x1: percent(left), x2: percent(left + slot), y1: y, y2: y }),
    );
  });
  const node = svg("svg.bars", { role: "img", "aria-label": `${title}, over time` }, marks);
  return { node, top, width: percent(steps.length * slot) };
}

/** @type {(answer: Quality.Answer, measure: Quality.Measure, choices: Quality.Choices) => HTMLElement} */
export function trendChart({ trend: steps, span }, measure, choices) {
  const { node, top, width } = trend(steps, measure, choices);
  const ends = new Set([steps[0].since, steps[steps.length - 1].since]);
  return el(
    "figure.chart",
    el("figcaption", `By ${span}`),
    el(
      ".y",
      [top, top / 2, 0].map((tick) => el("span", amount(tick, measure.unit))),
    ),
    node,
    el(
      ".x",
      { style: { width } },
      [...ends].map((since) => el("span", day(since))),
    ),
  );
}
