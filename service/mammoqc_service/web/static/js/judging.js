// The buttons and keys that judge an image.

import { el, toast, whenShown } from "./dom.js";
import { keyButton, onKeys, unlessTyping } from "./keys.js";
import { noteClosed, writeNote } from "./note.js";
import { refresh } from "./route.js";
import { canUndo, isUndoing, save, undo } from "./verdicts.js";
import { CATEGORIES, verdictName, viewName } from "./words.js";

const SETTLE_MS = 400;

// What N does. Until the next page has settled, it still means the image that was just judged.
/** @type {{shown?: (() => void) | null, judged?: (() => void) | null}} */
const noteOn = {};

onKeys({ n: () => (noteOn.judged ?? noteOn.shown)?.() });
addEventListener("pageshown", () => setTimeout(() => (noteOn.judged = null), SETTLE_MS));

/** @param {Api.Image} image */
const firstHint = ({ hints }) => hints[0]?.category ?? "other";

/**
 * The study's other flags that have this one's first hint, and no verdict.
 * @param {Api.ImageDetail} detail
 */
const likeFlags = ({ result, study }) =>
  study.filter(
    (other) =>
      other.id !== result.id &&
      ["flagged", "expected"].includes(other.pool) &&
      firstHint(other) === firstHint(result) &&
      !other.verdict,
  );

/**
 * `moveOn` tells whether it has left the page.
 * @param {Api.ImageDetail} detail
 * @param {{moveOn: () => Promise<boolean>, onNotes: (notes: Api.Note[]) => void}} then
 * @param {AbortSignal} signal
 */
export function judging(detail, { moveOn, onNotes }, signal) {
  const { result, review } = detail;
  const flagged = !!result.flagged;
  const hinted = flagged ? firstHint(result) : null;
  const alike = flagged ? likeFlags(detail) : [];
  const href = location.hash;
  const note = () => writeNote(detail, (notes) => (signal.aborted ? refresh() : onNotes(notes)));
  let saving = false;

  function ready() {
    if (saving) toast("busy", "Still saving the last verdict…");
    else if (node.ariaDisabled || isUndoing() || location.hash !== href) {
      toast("error", "Too soon: that gave no verdict.");
    } else return true;
    return false;
  }

  /** @type {(label: Api.Label | null, category: string | null, others: Api.Entry[]) => void} */
  async function judge(label, category, others) {
    const changes = [
      { id: result.id, replaces: review.number },
      ...others.map(({ id }) => ({ id, replaces: null })),
    ];
    const which = others.length ? `${changes.length} views` : viewName(result);
    const description = `${which} · ${verdictName({ label, category }, flagged)}`;
    saving = true;
    noteOn.judged = signal.aborted ? null : note;
    const outcome = await save(
      changes.map((change) => ({ ...change, label, category })),
      description,
      href,
    );
    saving = false;
    if (outcome === "failed") noteOn.judged = null;
    if (outcome === "failed" || isUndoing()) return;
    node.ariaDisabled = "true";
    await noteClosed();
    if (signal.aborted) return;
    const left = outcome === "saved" && label && (await moveOn());
    if (!left && !signal.aborted) refresh();
  }

  /** @type {import("./keys.js").Commands} */
  const commands = {};
  /**
   * @param {string} selector
   * @param {string} key
   * @param {string} text
   * @param {{label: Api.Label | null, category?: string | null, others?: Api.Entry[]}} verdict
   */
  function button(selector, key, text, { label, category = null, others = [] }) {
    const act = () => judge(label, category, others);
    commands[key.toLowerCase()] = () => ready() && unlessTyping(act);
    const standing = !others.length && review.label === label && review.category === category;
    const attributes = { onclick: () => ready() && act(), "aria-current": standing && "true" };
    return keyButton(selector, key, text, attributes);
  }
  // On an image that passed, "confirm" could be taken for agreeing with the pass.
  commands.c = () => toast("error", "This image passed. Press D, or 1 to 9 for a miss.");

  const confirmed = /** @type {const} */ ({ label: "outlier", category: hinted });
  const all = `all ${alike.length + 1} like flags`;
  const node = el(
    "section.judging",
    { "aria-label": "Verdict", "aria-disabled": "true" },
    el(
      ".verdicts",
      flagged && button(".primary", "C", "Confirm", confirmed),
      button("", "D", flagged ? "Dismiss" : "Ordinary", { label: "inlier" }),
      button("", "U", "Unsure", { label: "uncertain" }),
    ),
    alike.length > 0 &&
      el(
        ".verdicts",
        button("", "A", `Confirm ${all}`, { ...confirmed, others: alike }),
        button("", "X", `Dismiss ${all}`, { label: "inlier", others: alike }),
      ),
    el("h3", flagged ? "Or confirm as" : "Or a missed outlier"),
    el(
      ".categories",
      Object.entries(CATEGORIES).map(([category, name], i) => {
        const selector = category === hinted ? ".quiet.hinted" : ".quiet";
        return button(selector, `${i + 1}`, name, { label: "outlier", category });
      }),
    ),
    el(
      ".actions",
      keyButton(".quiet", "N", "Note", { onclick: note }),
      canUndo() && keyButton(".quiet", "Z", "Undo", { onclick: undo }),
      review.label && button(".quiet", "W", "Withdraw verdict", { label: null }),
    ),
  );

  whenShown(() => {
    noteOn.shown = note;
    onKeys(commands, signal);
    whenKeysRest(signal, () => (node.ariaDisabled = null));
  }, signal);
  signal.addEventListener("abort", () => (noteOn.shown = null));
  return node;
}

/**
 * Keys that run on after a change of page were meant for the last image.
 * @type {(signal: AbortSignal, then: () => void) => void}
 */
function whenKeysRest(signal, then) {
  const rested = new AbortController();
  const waiting = AbortSignal.any([signal, rested.signal]);
  let timer = 0;
  function wait() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (!waiting.aborted) then();
      rested.abort();
    }, SETTLE_MS);
  }
  const onkeydown = () => document.querySelector("dialog[open]") || wait();
  addEventListener("keydown", onkeydown, { signal: waiting });
  wait();
}
