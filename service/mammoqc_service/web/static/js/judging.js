// @ts-nocheck
// biome-ignore-all lint: being rewritten
// Giving a verdict by one key, and taking it back.

import { api } from "./api.js";
import { el, toast } from "./dom.js";
import { keyButton, onKeys } from "./keys.js";
import { go } from "./route.js";
import { caller } from "./session.js";
import { CATEGORIES, verdictName, viewName } from "./words.js";

const SETTLE_MS = 400;

const drafts = new Map(); // notes that have no verdict yet, by image
const given = []; // for each verdict, the one that it replaced

const send = (id, { label, category, note }) =>
  api(
    `images/${id}/review`,
    label ? { method: "PUT", json: { label, category, note } } : { method: "DELETE" },
  );

let underWay = null;

/** Changes go one at a time, in the order of their keys. One that fails drops those behind it. */
async function inTurn(change) {
  const turn = (underWay = Promise.resolve(underWay ?? true).then((fine) => fine && change()));
  await turn;
  if (underWay === turn) underWay = null;
}

export const undo = () => inTurn(takeBack);

async function takeBack() {
  const last = given.pop();
  if (!last) return false;
  try {
    const { id } = last.saved;
    const { reviewed_at } = await api(`images/${id}/review`);
    if (reviewed_at !== last.saved.reviewed_at) {
      toast("error", "Not undone: the image was judged again since.");
    } else {
      const restored = await send(id, last.before);
      const earlier = given.findLast(({ saved }) => saved.id === id);
      if (earlier && earlier.saved.reviewed_at === last.before.reviewed_at) {
        earlier.saved = restored;
      }
      if (last.saved.note) drafts.set(id, last.saved.note);
      toast("done", "Undone");
    }
    go(last.href);
    return true;
  } catch (error) {
    if (error.status !== 404) given.push(last);
    toast("error", `Not undone. ${error.message}`);
    return false;
  }
}

/** Disable `node` until the keys have rested: any that run on were meant for the last image. */
function settle(node, signal) {
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => (node.ariaDisabled = null), SETTLE_MS);
  };
  const onkeydown = ({ target }) => node.ariaDisabled && !node.contains(target) && wait();
  addEventListener("keydown", onkeydown, { signal });
  node.ariaDisabled = "true";
  wait();
}

/** `moveOn` is called once a verdict is stored. */
export function judging({ result, review }, moveOn, signal) {
  const { id, flagged } = result;
  const href = location.hash;
  const hinted = flagged && (result.hints[0]?.category ?? "other");
  const ownNote = (review.reviewer === caller.name && review.note) || "";

  function judge(label, category = null, then = moveOn) {
    if (underWay || node.ariaDisabled || location.hash !== href) {
      toast("error", "Too soon: that gave no verdict.");
    } else inTurn(() => save(label, category, then));
  }

  async function save(label, category, then) {
    try {
      const saved = await send(id, { label, category, note: note.value });
      drafts.delete(id);
      // A colleague may have judged since this page was built, and a repeat adds no verdict.
      const repeated = saved.history.length === review.history.length;
      given.push({ href, before: saved.history[repeated ? 0 : 1] ?? {}, saved });
      const text = `${viewName(result)} · ${verdictName(saved, flagged)}`;
      toast("done", el("span", text), keyButton(".quiet", "Z", "Undo", { onclick: undo }));
      if (!signal.aborted) await then();
      return true;
    } catch (error) {
      toast("error", `Not saved. ${error.message}`);
      return false;
    }
  }

  const note = el(
    "textarea",
    {
      rows: 1,
      maxlength: 2000,
      placeholder: "Note for the verdict (N)",
      "aria-label": "Note",
      oninput: () => drafts.set(id, note.value),
      onkeydown: (event) => {
        if (!["Enter", "Escape"].includes(event.key) || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        note.blur();
        if (event.key === "Enter" && review.label && note.value !== ownNote) {
          judge(review.label, review.category, () => go(href));
        }
      },
    },
    drafts.get(id) ?? ownNote,
  );

  const commands = { n: () => note.focus() };
  function button(selector, key, text, label, category = null) {
    const onclick = (commands[key.toLowerCase()] = () => judge(label, category));
    const standing = review.label === label && review.category === category;
    return keyButton(selector, key, text, { onclick, "aria-current": standing && "true" });
  }
  // On an image that passed, "confirm" could be taken for agreeing with the pass.
  if (!flagged)
    commands.c = () => toast("error", "This image passed. Press D, or 1 to 9 for a miss.");

  const node = el(
    "section.judging",
    { "aria-label": "Verdict" },
    note,
    el(
      ".verdicts",
      flagged && button(".primary", "C", "Confirm", "outlier", hinted),
      button("", "D", flagged ? "Dismiss" : "Ordinary", "inlier"),
      button("", "U", "Unsure", "uncertain"),
    ),
    el("h3", flagged ? "Or confirm as" : "Or a missed outlier"),
    el(
      ".categories",
      Object.entries(CATEGORIES).map(([category, name], i) =>
        button(
          category === hinted ? ".quiet.hinted" : ".quiet",
          `${i + 1}`,
          name,
          "outlier",
          category,
        ),
      ),
    ),
  );
  settle(node, signal);
  onKeys(commands, signal);
  return node;
}

onKeys({ z: undo });
