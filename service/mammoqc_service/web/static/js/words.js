// What things are called, and how numbers are written.

/** In the order of their keys, 1 to 9. @type {Params} */
export const CATEGORIES = {
  implant: "Implant",
  pacemaker: "Pacemaker",
  loop_recorder: "Loop recorder",
  paddle: "Paddle",
  improper_placement: "Placement",
  incorrect_exposure: "Exposure",
  improper_radiography: "Fold or artefact",
  atypical_lesion: "Atypical lesion",
  other: "Other",
};

/** @type {Params} */
export const KINDS = {
  fault: "A fault that a retake could mend",
  device: "A device in the body",
  finding: "A finding, not a technical fault",
};

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} category */
export const categoryName = (category) => CATEGORIES[category] ?? category;

/** @param {{laterality: string | null, view: string | null}} image */
export const viewName = ({ laterality, view }) =>
  [laterality, view].filter(Boolean).join(" ") || "View unknown";

/** @param {{site: string | null, device: string | null}} image */
export const origin = ({ site, device }) =>
  [site, device].filter(Boolean).join(" · ") || "Site and device unknown";

/** @param {string} actor */
export const person = (actor) => actor.replace(/^(token|user):/, "");

/** @type {(verdict: Pick<Api.Verdict, "label" | "category">, flagged: boolean) => string} */
export function verdictName({ label, category }, flagged) {
  if (category) return `${flagged ? "Confirmed" : "Missed"}: ${categoryName(category)}`;
  if (label === "inlier") return flagged ? "Dismissed" : "Ordinary";
  return label ? "Unsure" : "Verdict withdrawn";
}

/**
 * A score is -log10 of the share of ordinary images that score higher.
 * @param {number} score
 */
export function rarity(score) {
  if (score < 0.7) return "typical";
  if (score > 4) return "under 1 in 10,000";
  return `1 in ${number(Number((10 ** score).toPrecision(2)))}`;
}

/**
 * A hint's confidence. It is an estimate, so it gets a word and no figure.
 * @param {number} confidence
 */
export const likelihood = (confidence) =>
  confidence >= 0.8 ? "likely" : confidence >= 0.4 ? "possible" : "only a guess";

/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");

/** The service counts no further than 10,000. @param {number} value */
export const backlog = (value) => number(value) + (value >= 10000 ? "+" : "");

/** @type {(value: number, noun: string) => string} */
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {(share: number | null, digits?: number) => string} */
export const percent = (share, digits = 1) =>
  share === null ? "–" : `${(100 * share).toFixed(digits)}%`;

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** @param {string} date */
export const day = (date) =>
  new Date(date).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
