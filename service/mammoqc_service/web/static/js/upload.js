// The upload page: where files are dropped or picked, and a row for each.

import { badge } from "./card.js";
import { dropped, picked } from "./chosen-files.js";
import { el, put, toast } from "./dom.js";
import { go, here, imageLink, link } from "./route.js";
import { may } from "./session.js";
import { add, enqueue, retriable, uploads, watcher } from "./uploads.js";
import { counted, number } from "./words.js";

/** @typedef {import("./uploads.js").Upload} Upload */

/** @type {Params} */
const BADGES = {
  waiting: "Waiting",
  sending: "Sending…",
  stored: "Stored, scoring…",
  unknown: "Stored",
  duplicate: "Duplicate",
  unsent: "Not sent",
};
/** @type {Record<Upload["state"], string>} */
const COUNTED_AS = {
  flag: "flagged",
  pass: "passed",
  unjudged: "not checked",
  duplicate: "duplicate",
  unknown: "stored",
  unsent: "not sent",
  stored: "being scored",
  sending: "to go",
  waiting: "to go",
};

/** @type {Page["build"]} */
export function uploadPage(_, signal) {
  const [rows, summary, outage] = [el(".items"), el("p.summary"), el("p.problem")];
  const retry = el("button", { onclick: () => retriable().forEach(enqueue) }, "Try these again");
  /** @type {Map<Upload, HTMLElement>} */
  const drawn = new Map();
  let frame = 0;

  function summarise() {
    const counts = Map.groupBy(uploads(), ({ state }) => COUNTED_AS[state]);
    const words = [...new Set(Object.values(COUNTED_AS))].filter((word) => counts.has(word));
    put(
      summary,
      words.map((word) => `${number(counts.get(word)?.length ?? 0)} ${word}`).join(" · "),
    );
    put(outage, !!watcher.outage && `${watcher.outage} The upload will go on by itself.`);
    retry.hidden = !retriable().length;
  }

  /** @param {Upload} upload */
  function draw(upload) {
    const [before, now] = [drawn.get(upload), row(upload)];
    if (before) before.replaceWith(now);
    else rows.append(now);
    drawn.set(upload, now);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(summarise);
  }

  uploads().forEach(draw);
  summarise();
  watcher.onChange = (upload) => signal.aborted || draw(upload);
  return el(
    ".page.upload",
    el(
      ".drop",
      el("h1", "Drop files or folders here"),
      el("p", "DICOM, PNG, JPEG or TIFF. They are scored and kept like any other image."),
      el(".actions", picker("Choose files", false), picker("Choose a folder", true)),
    ),
    el(".line", el("div", { role: "status" }, summary, outage), retry),
    rows,
  );
}

/** @type {(text: string, folder: boolean) => HTMLElement} */
function picker(text, folder) {
  function take() {
    const files = picked(input.files);
    input.value = "";
    add(files);
    if (!folder) return;
    // The picker leaves out a file whose name it cannot read, and does not tell the page.
    if (files.length)
      toast("done", `The browser found ${counted(files.length, "file")} in the folder.`);
    else toast("error", "Nothing was sent: no folder was chosen, or it holds no files.");
  }
  const kind = { type: "file", multiple: true, webkitdirectory: folder };
  const input = el("input.unseen", { ...kind, onchange: take, oncancel: take });
  return el("label.button", input, text);
}

/** @param {Upload} upload */
function row({ path, state, id, text, score, result }) {
  const shown = result
    ? badge({ ...result, pool: state === "flag" ? "flagged" : "passed", verdict: null })
    : el(state === "unsent" ? "span.badge.failed" : "span.badge", BADGES[state]);
  const href = !!id && may("read") && imageLink(id);
  return el(
    "a.row",
    { href },
    shown,
    el("span.name", path),
    el("span.reason", text),
    el("span", score),
  );
}

// Anywhere in the page: the browser would otherwise leave it, to show the file.
for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  addEventListener(name, async (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name !== "drop") return;
    if (here().page !== "upload") go(link("upload"));
    if (may("submit")) add(await dropped(event.dataTransfer));
  });
}
