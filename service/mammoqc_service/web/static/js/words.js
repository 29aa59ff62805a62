// What things are called, and how numbers are written.

// In the order of their keys, 1 to 9.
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

export const KINDS = {
  fault: "A fault that a retake could mend",
  device: "A device in the body",
  finding: "A finding, not a technical fault",
};

export const categoryName = (category) => CATEGORIES[category] ?? category;

export const viewName = ({ laterality, view }) =>
  [laterality, view].filter(Boolean).join(" ") || "View unknown";

export const origin = ({ site, device }) =>
  [site, device].filter(Boolean).join(" · ") || "Site and device unknown";

export const person = (actor) => actor.replace(/^(token|user):/, "");

export function verdictName({ label, category }, flagged) {
  if (label === "outlier") return `${flagged ? "Confirmed" : "Missed"}: ${categoryName(category)}`;
  if (label === "inlier") return flagged ? "Dismissed" : "Ordinary";
  return label ? "Unsure" : "Verdict withdrawn";
}

/** A score is -log10 of the share of ordinary images that score higher. */
export function rarity(score) {
  if (score < 0.7) return "typical";
  if (score > 4) return "under 1 in 10,000";
  return `1 in ${number(Number((10 ** score).toPrecision(2)))}`;
}

export const number = (value) => Math.round(value).toLocaleString("en");

/** The service counts no further than 10,000. */
export const backlog = (value) => number(value) + (value >= 10000 ? "+" : "");

export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share, digits = 1) =>
  share === null ? "–" : `${(100 * share).toFixed(digits)}%`;

export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const day = (date) =>
  new Date(date).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
