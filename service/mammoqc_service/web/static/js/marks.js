// What is drawn over the picture. It bears no names, which would hide what it is about.

import { el, svg } from "./dom.js";

/**
 * The boxes of the hints, by their rank, and then those of other unmet checks.
 * @type {(result: Api.Result, frame: Api.Frame) => HTMLElement}
 */
export function boxes({ hints, checks }, { rows, columns }) {
  /** @type {(box: Api.Box | null, rank: number | string) => Child} */
  function drawn(box, rank) {
    if (!box) return null;
    const [left, top, width, height] = box.map(
      (n, i) => `${(100 * n) / (i % 2 ? rows : columns)}%`,
    );
    return el(".box", { style: { left, top, width, height }, "data-rank": rank });
  }
  const unmet = Object.values(checks).filter(
    (check) => check.met === false && !hints.some((hint) => hint.evidence === check.evidence),
  );
  return el(
    ".boxes",
    hints.map((hint, rank) => drawn(hint.box, rank)),
    unmet.map((check) => drawn(check.box, "check")),
  );
}

/**
 * Null if none was found.
 * @type {(result: Api.Result, frame: Api.Frame) => SVGElement | null}
 */
export function landmarks({ landmarks }, { rows, columns }) {
  if (!landmarks || !Object.values(landmarks).some(Boolean)) return null;
  const { nipple, pectoral_line: line, inframammary_fold: fold } = landmarks;
  const size = Math.max(rows, columns) / 70;
  return svg(
    "svg.landmarks",
    { viewBox: `0 0 ${columns} ${rows}`, "aria-hidden": "true" },
    nipple && svg("circle", { cx: nipple[0], cy: nipple[1], r: size }),
    line && svg("path", { d: `M ${line[0]} L ${line[1]}` }),
    fold &&
      svg("rect", { x: fold[0] - size, y: fold[1] - size, width: 2 * size, height: 2 * size }),
  );
}
