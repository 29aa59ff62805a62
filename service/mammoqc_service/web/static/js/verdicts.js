// Storing verdicts, and undoing them.

import { api, statusOf } from "./api.js";
import { el, messageOf, toast } from "./dom.js";
import { keyButton } from "./keys.js";
import { go } from "./route.js";
import { recall, remember, warnOfLoss } from "./session.js";

const SLOW_MS = 600;
const PATIENCE_SECONDS = 10;
const MOST_UNDONE = 100;

/**
 * `replaces` is the number of the verdict that was seen. Without a label, that one is withdrawn.
 * @typedef {{id: string, replaces: number | null} & Pick<Api.Verdict, "label" | "category">} Change
 * @typedef {{href: string, verdicts: {id: string, number: number}[]}} Step What one key did.
 * @typedef {"saved" | "outdated" | "failed"} Outcome
 */

/** @type {Set<Promise<Outcome>>} */
const saving = new Set();
let undoing = false;

warnOfLoss(() => saving.size > 0 && "A verdict is not saved yet.");

/** @type {() => Step[]} */
const steps = () => recall("steps") ?? [];
export const canUndo = () => steps().length > 0;
export const isUndoing = () => undoing;

/**
 * Store the changes and say how that went. Undo takes them back together, and returns to `href`.
 * @type {(changes: Change[], description: string, href: string) => Promise<Outcome>}
 */
export function save(changes, description, href) {
  const outcome = store(changes, description, href).finally(() => saving.delete(outcome));
  saving.add(outcome);
  return outcome;
}

/** @type {typeof save} */
async function store(changes, description, href) {
  const answers = await shownIfSlow("Saving…", Promise.allSettled(changes.map(send)));
  const verdicts = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  if (verdicts.length) remember("steps", [...steps(), { href, verdicts }].slice(-MOST_UNDONE));
  const errors = answers.flatMap((answer) => (answer.status === "rejected" ? answer.reason : []));
  if (!errors.length) {
    const again = verdicts.length > 0 && keyButton(".quiet", "Z", "Undo", { onclick: undo });
    toast("done", el("span", description), again);
    return "saved";
  }
  const which = changes.length > 1 ? `${errors.length} of ${changes.length} not` : "Not";
  const unanswered = statusOf(errors[0]) === 0 ? ", as far as is known" : "";
  toast("error", `${which} saved${unanswered}. ${messageOf(errors[0])}`);
  return verdicts.length || statusOf(errors[0]) === 409 ? "outdated" : "failed";
}

/**
 * Gives the verdict that this added. One that stands already adds none.
 * @type {(change: Change) => Promise<Step["verdicts"]>}
 */
async function send({ id, ...change }) {
  const options = change.label
    ? { method: "PUT", json: change }
    : { method: "DELETE", parameters: { replaces: change.replaces } };
  /** @type {Api.Review} */
  const review = await api(`images/${id}/review`, { ...options, seconds: PATIENCE_SECONDS });
  const number = review.history.find((verdict) => !verdict.undone_at)?.number;
  return number && number !== change.replaces ? [{ id, number }] : [];
}

/** Take back the last step. If that is still on its way, wait for it. */
export async function undo() {
  if (undoing) return;
  undoing = true;
  const outcomes = await Promise.all(saving);
  if (outcomes.every((outcome) => outcome === "saved")) await takeBack();
  undoing = false;
}

async function takeBack() {
  const step = steps().at(-1);
  if (!step) return toast("error", "There is nothing to undo.");
  const requests = step.verdicts.map(({ id, number }) =>
    api(`images/${id}/review/undo`, {
      method: "POST",
      json: { number },
      seconds: PATIENCE_SECONDS,
    }),
  );
  const answers = await shownIfSlow("Undoing…", Promise.allSettled(requests));
  const errors = answers.flatMap((answer) => (answer.status === "rejected" ? answer.reason : []));
  if (errors.length) toast("error", `Not undone. ${messageOf(errors[0])}`);
  else toast("done", "Undone");
  const statuses = errors.map(statusOf);
  if (statuses.some((status) => status !== 404 && status !== 409)) return; // it can be tried again
  remember("steps", steps().slice(0, -1));
  if (!statuses.includes(404)) go(step.href);
}

/** @type {<Value>(text: string, work: Promise<Value>) => Promise<Value>} */
function shownIfSlow(text, work) {
  const timer = setTimeout(() => toast("busy", text), SLOW_MS);
  return work.finally(() => clearTimeout(timer));
}
