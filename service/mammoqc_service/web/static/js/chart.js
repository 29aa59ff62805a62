// Rates over time.

import { el, svg } from "./dom.js";
import { percent } from "./words.js";

/** @typedef {{label: string, value: number | null, text: string}} Rate Null where there is none. */

/** A round number at or above every value. @param {Rate[]} points */
export function ceiling(points) {
  const most = Math.max(...points.map((point) => point.value ?? 0));
  return [0.01, 0.02, 0.04, 0.06, 0.1, 0.2, 0.4, 0.6].find((top) => top >= most) ?? 1;
}

/** @type {(points: Rate[], top: number, name: string) => SVGElement} */
export function bars(points, top, name) {
  const slot = 100 / Math.max(points.length, 12);
  const marks = points.map(({ label, value, text }, i) => {
    const place = { x: `${100 - (points.length - i - 0.12) * slot}%`, width: `${0.76 * slot}%` };
    const height = Math.max(100 * Math.min((value ?? 0) / top, 1), 1.5);
    return svg(
      "g",
      svg("title", `${label}: ${value === null ? "" : `${percent(value)}, `}${text}`),
      svg("rect.slot", { ...place, height: "100%" }),
      value !== null && svg("rect.bar", { ...place, y: `${100 - height}%`, height: `${height}%` }),
    );
  });
  return svg("svg.bars", { role: "img", "aria-label": name }, marks);
}

/** @type {(title: string, points: Rate[], top: number) => HTMLElement} */
export function chart(title, points, top) {
  const ends = new Set([points[0].label, points[points.length - 1].label]);
  const width = percent(Math.min(points.length / 12, 1));
  return el(
    "figure.chart",
    el("figcaption", title),
    el(
      ".y",
      [top, top / 2, 0].map((tick) => el("span", percent(tick, top < 0.02 ? 1 : 0))),
    ),
    bars(points, top, title),
    el(
      ".x",
      { style: { width } },
      [...ends].map((label) => el("span", label)),
    ),
  );
}
