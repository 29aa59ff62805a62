// @ts-nocheck
// biome-ignore-all lint: being rewritten
// The picture with its layers, and the tools below it.

import { loadPicture } from "./api.js";
import { Camera, STEP } from "./camera.js";
import { el, notice, toast } from "./dom.js";
import { glares, greySliders } from "./greys.js";
import { keyButton, onKeys } from "./keys.js";
import { may } from "./session.js";

const REBUILT = "The breast as the autoencoder rebuilds it. It always blurs fine detail.";
const DIMMED = "This image is almost white. It is shown dimmed.";
const layers = { heat: true, boxes: true }; // these stay as they are set from image to image

export async function viewer({ result, frame }, signal) {
  const missing = whyNoPicture(result, frame);
  if (missing) return el(".viewer", notice(...missing));

  const preview = el("img.preview", { alt: "The mammogram", draggable: "false" });
  const heat = el("img.heat", { alt: "" });
  const rebuilt = el("img", { alt: "The autoencoder’s reconstruction", draggable: "false" });
  await Promise.all([
    loadPicture(preview, result.id, "preview", signal),
    loadPicture(heat, result.id, "heat", signal),
  ]);
  const boxes = el(
    ".boxes",
    result.hints.map((hint, i) => hint.box && box(hint.box, frame, i)),
  );
  const dimmed = glares(preview);
  const panes = [
    el(".pane", el(".frame", preview, heat, boxes), dimmed && el("p.caption", DIMMED)),
    el(".pane", { hidden: true }, el(".frame", rebuilt), el("p.caption", REBUILT)),
  ];
  const camera = new Camera(panes, frame, signal);

  const toggle = (key, text, pressed, apply, disabled = false) => {
    const set = (on) => {
      button.ariaPressed = on;
      apply(on);
    };
    const onclick = () => set(button.ariaPressed !== "true");
    const button = keyButton(".quiet", key, text, { onclick, disabled });
    set(pressed);
    return button;
  };
  const layer = (name, node) => (on) => (node.hidden = !(layers[name] = on));
  const compare = (on) => {
    panes[1].hidden = !on;
    if (!on || rebuilt.src) return;
    loadPicture(rebuilt, result.id, "reconstruction", signal).catch(
      (error) => signal.aborted || toast("error", error.message),
    );
  };
  const target = result.hints.find((hint) => hint.box)?.box;
  const buttons = {
    h: toggle("H", "Heat map", layers.heat, layer("heat", heat)),
    b: toggle("B", "Boxes", layers.boxes, layer("boxes", boxes)),
    r: toggle("R", "Reconstruction", false, compare, !frame.has_reconstruction),
    f: keyButton(".quiet", "F", "Zoom", { onclick: () => camera.focus(target) }),
  };
  const clicks = Object.entries(buttons).map(([key, button]) => [key, () => button.click()]);
  const zoomIn = () => camera.zoomBy(STEP);
  const zooms = { "+": zoomIn, "=": zoomIn, "-": () => camera.zoomBy(1 / STEP) };
  onKeys({ ...Object.fromEntries(clicks), ...zooms, 0: () => camera.zoomBy(0) }, signal);
  return el(
    ".viewer",
    el(".panes", panes, el("span.caveat", "Not for diagnosis")),
    el(".tools", Object.values(buttons), greySliders(preview, dimmed)),
  );
}

function whyNoPicture({ status, reason }, frame) {
  if (status === "queued") return ["Waiting to be scored", "The result will appear here."];
  if (status === "skipped") return ["Skipped, so not checked", reason];
  if (status === "failed") return ["Failed, so not checked", reason];
  if (!may("review")) return ["No access to pictures", "They need the scope “review”."];
  return !frame && ["The preview has expired", "Look at the image in the PACS to judge it."];
}

/** It bears no name, which would hide what it is about. The hints show which line is whose. */
function box([x, y, width, height], { rows, columns }, rank) {
  const share = (part, whole) => `${(100 * part) / whole}%`;
  const [left, top] = [share(x, columns), share(y, rows)];
  const style = { left, top, width: share(width, columns), height: share(height, rows) };
  return el(".box", { style, "data-rank": rank });
}
