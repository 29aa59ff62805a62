// Sending files and fetching their results. It goes on through an outage, and behind other pages.

import { api, statusOf } from "./api.js";
import { problemWith } from "./chosen-files.js";
import { messageOf } from "./dom.js";
import { may, recall, remember, warnOfLoss } from "./session.js";
import { counted, viewName } from "./words.js";

const SENT_AT_ONCE = 2;
const WAIT_SECONDS = 20;
const RETRY_MS = 3000;
const MOST_BREAKS = 3;
const MOST_REMEMBERED = 5000;
const OUTAGES = [0, 408, 502, 503, 504];
const BROKEN_OFF = "The service answers, but breaks off this transfer. The file may be too large.";
const FORGOTTEN = "The page was loaded again first. Choose the file again: that does no harm.";

/**
 * `stored` waits for its result. `unknown` is stored too, but its result is out of reach.
 * @typedef {"waiting" | "sending" | "stored" | "unknown" | "unsent" | "duplicate"} Progress
 * @typedef {object} Upload
 * @property {string} path
 * @property {Progress | Api.Result["outcome"]} state
 * @property {File} [file] Until it is needed no more
 * @property {string} [id] The service's
 * @property {string | null} [text] What its row says
 * @property {string} [score]
 * @property {Pick<Api.Entry, "status" | "hints">} [result]
 * @property {number} [breaks] How often the transfer broke off while the service answered
 */

/** @type {Upload[] | null} */
let list = null;
/** @type {Map<string, Upload>} */
const firstWithId = new Map();

/** `onChange` is set by the page. `outage` says why all is held up, if it is. */
export const watcher = { onChange: (/** @type {Upload} */ _) => {}, outage: "" };

/** Those of this person in this tab, also from before a reload. */
export function uploads() {
  if (list) return list;
  list = /** @type {Upload[]} */ (recall("uploads") ?? []);
  for (const upload of list) {
    if (upload.result && upload.id) firstWithId.set(upload.id, upload);
    if (isUnsent(upload)) change(upload, { state: "unsent", text: FORGOTTEN });
    else if (upload.state === "stored") toFollow(upload);
  }
  addEventListener("pagehide", () => {
    remember(
      "uploads",
      uploads()
        .slice(-MOST_REMEMBERED)
        .map(({ file: _, ...kept }) => kept),
    );
  });
  return list;
}

/** @param {Upload} upload */
const isUnsent = ({ state }) => state === "waiting" || state === "sending";

warnOfLoss(() => {
  const left = list?.filter(isUnsent).length;
  return !!left && `The upload has ${counted(left, "file")} to go.`;
});

/** A file that was not sent keeps its row. @param {import("./chosen-files.js").Chosen[]} chosen */
export function add(chosen) {
  const unsent = Map.groupBy(
    uploads().filter(({ state }) => state === "unsent"),
    (one) => one.path,
  );
  for (const { path, file, problem } of chosen) {
    const earlier = unsent.get(path)?.pop();
    const upload = earlier ?? { path, state: "unsent" };
    if (!earlier) uploads().push(upload);
    change(upload, { file, text: problem });
    if (file) enqueue(upload);
  }
}

export const retriable = () => uploads().filter(({ state, file }) => state === "unsent" && file);

/** @param {Upload} upload */
export function enqueue(upload) {
  change(upload, { state: "waiting", text: null, breaks: 0 });
  toSend(upload);
}

/** @type {(upload: Upload, changes: Partial<Upload>) => void} */
const change = (upload, changes) => watcher.onChange(Object.assign(upload, changes));

/**
 * A queue that a few loops work through. After an outage the upload joins it again, at the end.
 * @type {(loops: number, work: (upload: Upload) => Promise<void>) => (upload: Upload) => void}
 */
function queue(loops, work) {
  /** @type {Upload[]} */
  const waiting = [];
  let running = 0;
  return async (added) => {
    waiting.push(added);
    if (running === loops) return;
    running += 1;
    for (let upload = waiting.shift(); upload; upload = waiting.shift()) {
      try {
        await work(upload);
        watcher.outage = "";
      } catch (error) {
        watcher.outage = messageOf(error);
        change(upload, { state: upload.id ? "stored" : "waiting" });
        waiting.push(upload);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    running -= 1;
  };
}

/** @param {unknown} error */
const isOutage = (error) => OUTAGES.includes(statusOf(error) ?? -1);

/** @type {(file: File | undefined, wait: number) => Promise<Api.Result>} */
const post = (file, wait) =>
  api("images", { method: "POST", body: file, parameters: { wait }, seconds: null });

const toSend = queue(SENT_AT_ONCE, async (upload) => {
  const problem = upload.file && (await problemWith(upload.file));
  if (problem) return change(upload, { state: "unsent", text: problem });
  change(upload, { state: "sending" });
  try {
    // A token that cannot read gets a result only as the answer to its upload.
    take(upload, await post(upload.file, may("read") ? 0 : WAIT_SECONDS));
  } catch (error) {
    if (!isOutage(error)) return change(upload, { state: "unsent", text: messageOf(error) });
    if (statusOf(error) !== 0) throw error;
    await api("me"); // fails if the service is what is gone
    upload.breaks = (upload.breaks ?? 0) + 1;
    if (upload.breaks >= MOST_BREAKS) return change(upload, { state: "unsent", text: BROKEN_OFF });
    change(upload, { state: "waiting" });
    toSend(upload);
  }
});

const toFollow = queue(1, async (upload) => {
  const { id, file } = upload;
  const parameters = { wait: WAIT_SECONDS };
  try {
    if (may("read")) take(upload, await api(`images/${id}`, { parameters }));
    else if (file && !(await problemWith(file))) take(upload, await post(file, WAIT_SECONDS));
    else change(upload, { state: "unknown", text: "Your token cannot look up its result." });
  } catch (error) {
    if (isOutage(error)) throw error;
    change(upload, { state: "unknown", text: messageOf(error) });
  }
});

/** @type {(upload: Upload, result: Api.Result) => void} */
function take(upload, result) {
  const { id, status, outcome, score, hints, reason } = result;
  if (status === "queued") {
    change(upload, { state: "stored", id });
    return toFollow(upload);
  }
  const first = firstWithId.get(id);
  Object.assign(upload, { id, file: undefined });
  if (first) return change(upload, { state: "duplicate", text: `The same image as ${first.path}` });
  firstWithId.set(id, upload);
  change(upload, {
    state: outcome,
    result: { status, hints },
    text: reason ?? hints[0]?.evidence,
    score: score === null ? "" : `${viewName(result)}, score ${score.toFixed(1)}`,
  });
}
