import { el } from "./dom.js";

const KEYS = [
  ["S", "Start with the first image that no colleague has open"],
  ["C", "Confirm the flag as it is named"],
  ["1 – 9", "An outlier of this category"],
  ["D", "Dismiss: an ordinary image"],
  ["U", "Unsure"],
  ["A X", "Confirm or dismiss all like flags of the study"],
  ["W", "Withdraw the image’s verdict"],
  ["N", "Write a note, and Enter to save it"],
  ["Z", "Undo your last verdict"],
  ["→ ←", "The next image, and the one before"],
  ["V", "The study’s next view"],
  ["H B L R", "Heat map, boxes, landmarks, reconstruction"],
  ["F", "Zoom to the box, and back"],
  ["+ − 0", "Zoom in, out, and fit. Or scroll, pinch and drag."],
  ["Esc", "To the worklist"],
];

export function showHelp() {
  const dialog = el(
    "dialog",
    { "aria-label": "Keys", onclose: () => dialog.remove(), onclick: () => dialog.close() },
    el("h2", "Keys"),
    el(
      "dl.keys",
      KEYS.map(([keys, text]) => [el("dt", el("kbd", keys)), el("dd", text)]),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
