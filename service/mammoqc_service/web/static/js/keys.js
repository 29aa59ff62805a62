// One-key commands, which leave alone what is typed into a field and the browser's own shortcuts.

import { el } from "./dom.js";

const TYPING = "textarea, select, input:not([type=radio], [type=range], [type=checkbox])";

export function onKeys(commands, signal) {
  const listener = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches(TYPING)) return;
    // A held key would judge images that nobody has seen.
    if (event.repeat || document.querySelector("dialog[open]")) return;
    if (event.key.startsWith("Arrow") && event.target.matches("input")) return;
    // On some keyboards the digits need Shift.
    const digit = /^Digit(\d)$/.exec(event.code)?.[1];
    const command = commands[event.key.toLowerCase()] ?? (event.shiftKey ? null : commands[digit]);
    if (command) {
      event.preventDefault();
      command();
    }
  };
  addEventListener("keydown", listener, { signal });
}

export function keyButton(selector, key, text, attributes) {
  const shown = el("kbd", { "aria-hidden": "true" }, key);
  return el(`button${selector}`, { "aria-keyshortcuts": key, ...attributes }, shown, text);
}

const HELP = [
  ["C", "Confirm the flag as it is named"],
  ["1 – 9", "An outlier of this category"],
  ["D", "Dismiss: an ordinary image"],
  ["U", "Unsure"],
  ["N", "Write a note, and Enter to end it"],
  ["Z", "Undo the last verdict"],
  ["→ ←", "The next image, and back"],
  ["V", "The study's next view"],
  ["H B R", "Heat map, boxes, reconstruction"],
  ["F", "Zoom to the box, and back"],
  ["+ − 0", "Zoom in, out, and fit. Or scroll and drag."],
  ["Esc", "To the worklist"],
];

export function showHelp() {
  const dialog = el(
    "dialog",
    { onclose: () => dialog.remove(), onclick: () => dialog.close() },
    el("h2", "Keys"),
    el(
      "dl.keys",
      HELP.map(([keys, text]) => [el("dt", el("kbd", keys)), el("dd", text)]),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
