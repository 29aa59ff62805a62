// An image in a list.

import { loadPicture, may } from "./api.js";
import { el, put } from "./dom.js";
import { categoryName, moment, origin, verdictName, viewName } from "./words.js";

const STATUS = { queued: "Queued", skipped: "Skipped", failed: "Failed" };

/** Fetched only once it is in view, since the audit log records it as seen. */
export function thumbnail(entry, signal) {
  if (entry.status !== "scored") return el(".thumbnail", STATUS[entry.status]);
  if (!entry.has_preview) return el(".thumbnail", "Preview expired");
  if (!may("review")) return el(".thumbnail", "No access to pictures");
  const node = el(".thumbnail");
  const watcher = new IntersectionObserver((changes) => {
    if (!changes.at(-1).isIntersecting) return;
    watcher.disconnect();
    const img = el("img", { alt: "" });
    loadPicture(img, entry.id, "preview", signal).then(
      () => put(node, img),
      () => put(node, "No preview"),
    );
  });
  watcher.observe(node);
  signal.addEventListener("abort", () => watcher.disconnect());
  return node;
}

/** The verdict if there is one, or else what the service made of the image. */
export function badge({ status, pool, hints, verdict }) {
  if (verdict) return el(`span.badge.${verdict.label}`, verdictName(verdict, pool === "flagged"));
  if (pool === "flagged") return el("span.badge.flag", categoryName(hints[0]?.category ?? "other"));
  if (pool === "sampled") return el("span.badge.check", "Spot check");
  return el(`span.badge.${status}`, STATUS[status] ?? "Passed");
}

export function card(entry, href, signal) {
  const more = entry.verdict ? [] : entry.hints.slice(1).map((hint) => categoryName(hint.category));
  return el(
    "a.card",
    { href },
    thumbnail(entry, signal),
    el(
      ".about",
      el(".line", badge(entry), more.length > 0 && el("span.more", `or ${more.join(", ")}`)),
      el(".line", el("b", viewName(entry)), el("time", moment(entry.received_at))),
      el("p.origin", { title: origin(entry) }, origin(entry)),
    ),
    el("span.score", { title: "Score" }, entry.score.toFixed(1)),
  );
}

/** An image that was not scored has a reason to show, and no picture. */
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
