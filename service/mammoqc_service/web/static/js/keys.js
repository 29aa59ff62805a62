// One-key commands. They leave alone the browser's own shortcuts and all typing, in a field or not.

import { el, toast } from "./dom.js";
import { warnOfLoss } from "./session.js";

const NEXT_LETTER_MS = 300; // a key that another follows this soon was the start of a word
const END_OF_TYPING_MS = 800;
const NOTE = "n"; // works in the midst of typing, and right after a verdict's key
const WORD_STARTS = ["an", "un"]; // a verdict and a note, unless a letter follows, as in "unclear"
const TEXT_FIELDS =
  "textarea, input:not([type=radio], [type=range], [type=checkbox], [type=date], [type=file])";
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "Meta", "CapsLock"];

/** @typedef {Record<string, (() => void) | undefined>} Commands */

/** @type {Set<Commands>} */
const active = new Set();
/** @type {{action: () => void, timer: number} | null} */
let held = null;
let lastKey = "";
let typingUntil = 0;
let wordUntil = 0; // a word can also begin with a key that acts at once, as "LCC" does

const refuse = () => toast("error", "That looked like typing, so it did nothing. N starts a note.");

/** @type {(commands: Commands, signal?: AbortSignal) => void} */
export function onKeys(commands, signal) {
  if (signal?.aborted) return;
  active.add(commands);
  signal?.addEventListener("abort", () => active.delete(commands));
}

/**
 * For a key that changes a verdict: wait to see that it was not a letter of a word.
 * @param {() => void} action
 */
export function unlessTyping(action) {
  if (document.activeElement?.matches("select")) return; // its letters choose an option
  if (performance.now() < wordUntil) refuse();
  else held = { action, timer: setTimeout(() => release()?.(), NEXT_LETTER_MS) };
}

function release() {
  const action = held?.action;
  clearTimeout(held?.timer);
  held = null;
  return action;
}

/** @param {KeyboardEvent} event */
function onKeydown(event) {
  // A held key would judge images that nobody has seen. Autofill sends events without a key.
  if (event.repeat || !event.key || MODIFIERS.includes(event.key)) return;
  const key = event.key.toLowerCase();
  const [again, startsWord] = [key === lastKey, WORD_STARTS.includes(lastKey + key)];
  lastKey = key;
  if (held && again) return;
  const shortcut = event.ctrlKey || event.metaKey || event.altKey;
  const letter = (key.length === 1 || key === "backspace") && !shortcut;
  const command = shortcut ? undefined : commandFor(event);
  const typing = held || performance.now() < typingUntil;

  if (letter && (command ? typing && key !== NOTE : typing || key !== " ")) {
    if (!(again && typing)) typingUntil = performance.now() + END_OF_TYPING_MS;
    if (release() || (command && !document.activeElement?.matches("select"))) refuse();
    return;
  }
  if (key === "enter" || key === "escape") typingUntil = wordUntil = 0;
  const verdict = release();
  if (verdict && startsWord) unlessTyping(verdict);
  else verdict?.();
  if (!command) return;
  event.preventDefault();
  command();
  if (letter && !held) wordUntil = performance.now() + NEXT_LETTER_MS;
}

/** @param {KeyboardEvent} event */
function commandFor({ key, code, shiftKey, target }) {
  const within = (/** @type {string} */ kind) => target instanceof Element && target.matches(kind);
  // A field keeps the focus for a moment after its dialog has closed.
  const inField = within(TEXT_FIELDS) && !within("dialog:not([open]) *");
  if (inField || document.querySelector("dialog[open]")) return;
  if (key.startsWith("Arrow") && within("input, select")) return;
  /** @type {Commands} */
  const commands = Object.assign({}, ...active);
  // On some keyboards the digits need Shift.
  const digit = shiftKey ? undefined : /^Digit(\d)$/.exec(code)?.[1];
  return commands[key.toLowerCase()] ?? commands[digit ?? ""];
}

addEventListener("keydown", onKeydown);
warnOfLoss(() => !!held && "A verdict is not saved yet.");

/** @type {(selector: string, key: string, text: Child, attributes: Attributes) => HTMLElement} */
export function keyButton(selector, key, text, attributes) {
  const shown = el("kbd", { "aria-hidden": "true" }, key);
  const shortcut = { "→": "ArrowRight", "←": "ArrowLeft" }[key] ?? key;
  return el(`button${selector}`, { "aria-keyshortcuts": shortcut, ...attributes }, shown, text);
}
