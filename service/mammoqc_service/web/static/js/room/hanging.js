// The views in pairs, back to back: the right breast on the left, and the chest walls in the middle.

import { el, svg } from "../dom.js";
import { capitalised } from "../words.js";
import { viewLabel } from "./headline.js";

/** @import {Previews} from "./previews.js" */
/** @import {Questions} from "./questions.js" */
/** @typedef {{projection: string, R?: Room.View, L?: Room.View}} Pair */

const STATES = { repeat: "Repeat", missing: "To take", waiting: "Scoring…", look: "Look" };
const SIGNS = { repeat: "✕", missing: "", waiting: "", look: "!", good: "✓" };
/** @type {Params} */
const VARIANTS = { partial_view: "Part of the breast", supplementary_view: "Further view" };
const UNTURNED = { transposed: false, flipped_x: false, flipped_y: false };

/** @type {(study: Room.Study, previews: Previews, questions: Questions) => HTMLElement[]} */
export function hanging(study, previews, questions) {
  /** @type {(pair: Pair, side: "R" | "L") => HTMLElement} */
  function tile(pair, side) {
    const view = pair[side];
    const name = view?.name ?? (pair.projection && side + pair.projection);
    const state = view?.state ?? "absent";
    return el(
      `section.room-view.side-${side}`,
      { "data-view": name, "data-state": state },
      el("header", name && el("h2", viewLabel(name)), view && el("b", stateOf(view))),
      el(".room-picture", view?.frame && picture(view, view.frame, previews)),
      view && el(".room-notes", note(view), questions.buttonsFor(view)),
    );
  }
  return pairs(study.views).map((pair) => el(".room-pair", tile(pair, "R"), tile(pair, "L")));
}

/** @param {Room.View[]} views */
function pairs(views) {
  /** @type {Map<string, Pair>} */
  const found = new Map();
  const unnamed = views.filter(({ name }) => name === "unknown");
  for (const view of views.filter((one) => !unnamed.includes(one))) {
    const projection = view.name.slice(1);
    const key = projection + (VARIANTS[view.variant ?? ""] ?? "");
    found.set(key, { ...found.get(key), projection, [view.name[0]]: view });
  }
  /** @type {Pair[]} */
  const rest = [];
  for (let i = 0; i < unnamed.length; i += 2)
    rest.push({ projection: "", R: unnamed[i], L: unnamed[i + 1] });
  return [...found.values(), ...rest];
}

/** @param {Room.View} view */
function stateOf({ state, grade, no_repeat_reason, image }) {
  if (no_repeat_reason) return image ? "Not repeated" : "Not taken";
  // A reviewer may have dismissed the flag of an inadequate image.
  const graded = grade && grade !== "inadequate" ? capitalised(grade) : "Accepted";
  return `${SIGNS[state]} ${state === "good" ? graded : STATES[state]}`.trim();
}

/** @param {Room.View} view */
function note({ variant, synthetic, state, grade, feedback, reasons }) {
  const kind = VARIANTS[variant ?? ""] ?? (synthetic && "Synthetic 2D");
  const graded = state !== "good" && grade && capitalised(grade);
  const said = state === "look" ? reasons.at(-1) : state === "good" ? feedback[0] : null;
  const firstSentence = said?.split(/(?<=\.) /)[0];
  return el("p", { title: said }, [kind, graded, firstSentence].filter(Boolean).join(" · "));
}

/** @type {(view: Room.View, frame: Room.Frame, previews: Previews) => SVGElement} */
function picture({ name, landmarks, boxes }, frame, previews) {
  const { rows, columns, turn, nipple_line } = frame;
  const { transposed, flipped_x, flipped_y } = turn ?? UNTURNED;
  const [width, height] = transposed ? [rows, columns] : [columns, rows];
  const right = name.startsWith("R");
  const transform = [
    flipped_x !== (right && !!turn) && `matrix(-1 0 0 1 ${width} 0)`,
    flipped_y && `matrix(1 0 0 -1 0 ${height})`,
    transposed && "matrix(0 1 1 0 0 0)",
  ];
  const image = svg("image", { width: columns, height: rows, preserveAspectRatio: "none" });
  previews.load(frame).then((href) => href && image.setAttribute("href", href));

  const r = Math.max(rows, columns) / 45;
  /** @type {(kind: string, ends: Room.Line | null | undefined) => Child} */
  const line = (kind, ends) => ends && svg(`polyline.${kind}`, { points: ends.join(" ") });
  /** @type {(kind: string, point: Api.Point | null | undefined, r: number) => Child} */
  const ring = (kind, point, r) =>
    point && svg(`circle.${kind}`, { cx: point[0], cy: point[1], r });
  return svg(
    "svg",
    {
      role: "img",
      "aria-label": `${viewLabel(name)} with its landmarks`,
      viewBox: `0 0 ${width} ${height}`,
      preserveAspectRatio: name === "unknown" ? "xMidYMid" : right ? "xMaxYMid" : "xMinYMid",
    },
    svg(
      "g",
      { transform: transform.filter(Boolean).join(" ") || null },
      image,
      line("muscle", landmarks?.pectoral_line),
      line("nipple-line", nipple_line),
      ring("nipple", landmarks?.nipple, r),
      ring("fold", landmarks?.inframammary_fold, r / 2),
      boxes.map(([x, y, width, height]) => svg("rect", { x, y, width, height })),
    ),
  );
}
