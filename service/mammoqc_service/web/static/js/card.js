// An image in a list.

import { loadPicture } from "./api.js";
import { el, put, whenSeen } from "./dom.js";
import { glares } from "./greys.js";
import { may } from "./session.js";
import { categoryName, moment, origin, verdictName, viewName } from "./words.js";

/** @type {Params} */
const STATUS = { queued: "Queued", skipped: "Skipped", failed: "Failed" };

/**
 * Fetched only once it is in view, since the audit log records it as seen.
 * @type {(entry: Api.Entry, signal: AbortSignal) => HTMLElement}
 */
export function thumbnail(entry, signal) {
  if (entry.status !== "scored") return el(".thumbnail", STATUS[entry.status]);
  if (!entry.has_preview) return el(".thumbnail", "Preview expired");
  if (!may("review")) return el(".thumbnail", "No access to pictures");
  const node = el(".thumbnail");
  const img = el("img", { alt: "" });
  const load = () =>
    loadPicture(img, entry.id, "preview", signal).then(
      () => put(node, img).classList.toggle("dimmed", glares(img)),
      () => put(node, "No preview"),
    );
  whenSeen(node, load, signal);
  return node;
}

/**
 * The verdict if there is one, or else what the service made of the image.
 * @param {Pick<Api.Entry, "status" | "pool" | "hints" | "verdict">} entry
 */
export function badge({ status, pool, hints, verdict }) {
  /** @type {(tone: string | null, text: string) => HTMLElement} */
  const named = (tone, text) => el(`span.badge.${tone}`, { title: text }, text);
  const flagged = pool === "flagged" || pool === "expected";
  if (verdict) return named(verdict.label, verdictName(verdict, flagged));
  if (pool === "expected") return named(pool, `Expected: ${categoryName(hints[0].category)}`);
  if (flagged) {
    return named("flag", hints.map((hint) => categoryName(hint.category)).join(", ") || "Other");
  }
  if (pool === "sampled") return named("check", "Spot check");
  return named(status, STATUS[status] ?? "Passed");
}

/** @type {(entry: Api.Entry, href: string, signal: AbortSignal) => HTMLElement} */
export function card(entry, href, signal) {
  return el(
    "a.card",
    { href },
    thumbnail(entry, signal),
    el(
      ".about",
      el(".line", badge(entry), el("span.score", { title: "Score" }, entry.score?.toFixed(1))),
      el(".line", el("b", viewName(entry)), el("time", moment(entry.received_at))),
      el("p.origin", { title: origin(entry) }, origin(entry)),
    ),
  );
}

/**
 * An image that was not scored has a reason to show, and no picture.
 * @type {typeof card}
 */
export function row(entry, href) {
  return el(
    "a.row",
    { href },
    badge(entry),
    el("span.reason", entry.reason ?? "Waiting to be scored."),
    el("span.origin", { title: origin(entry) }, origin(entry)),
    el("time", moment(entry.received_at)),
  );
}
