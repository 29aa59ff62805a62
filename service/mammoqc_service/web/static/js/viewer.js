// The picture with its layers, and the tools below it.

import { loadPicture } from "./api.js";
import { Camera, STEP } from "./camera.js";
import { el, failure, messageOf, notice, put } from "./dom.js";
import { glares, greySliders } from "./greys.js";
import { keyButton, onKeys } from "./keys.js";
import { boxes, landmarks } from "./marks.js";
import { refresh } from "./route.js";
import { may } from "./session.js";

const REBUILT = "The breast as the autoencoder rebuilds it. It always blurs fine detail.";
const DIMMED = "This image is almost white. It is shown dimmed.";

/** By their keys. They stay as they are set from image to image. @type {Record<string, boolean>} */
const layersShown = { H: true, B: true, L: true };

/** @type {(detail: Api.ImageDetail, signal: AbortSignal) => Promise<HTMLElement>} */
export async function viewer({ result, frame }, signal) {
  if (result.status !== "scored" || !may("review") || !frame) {
    return el(".viewer", whyNoPicture(result));
  }
  const preview = el("img.preview", { alt: "The mammogram", draggable: "false" });
  const heat = el("img.heat", { alt: "" });
  const rebuilt = el("img", { alt: "The autoencoder’s reconstruction", draggable: "false" });
  const [caption, rebuiltCaption] = [el("p.caption"), el("p.caption", REBUILT)];
  const [hinted, points] = [boxes(result, frame), landmarks(result, frame)];

  loadPicture(heat, result.id, "heat", signal).catch((error) => {
    heat.remove();
    caption.append(` The heat map did not load. ${messageOf(error)}`);
  });
  try {
    await loadPicture(preview, result.id, "preview", signal);
  } catch (error) {
    signal.throwIfAborted();
    return el(".viewer", failure(error, refresh));
  }
  const dimmed = glares(preview);
  if (dimmed) caption.prepend(DIMMED);
  const panes = [
    el(".pane", el(".frame", preview, heat, points, hinted), caption),
    el(".pane", { hidden: true }, el(".frame", rebuilt), rebuiltCaption),
  ];
  const camera = new Camera(panes, frame, signal);

  /** @param {boolean} on */
  function compare(on) {
    panes[1].hidden = !on;
    if (!on || rebuilt.src) return;
    loadPicture(rebuilt, result.id, "reconstruction", signal).then(
      () => put(rebuiltCaption, REBUILT),
      (error) => put(rebuiltCaption, `The reconstruction did not load. ${messageOf(error)}`),
    );
  }
  const target = result.hints.find((hint) => hint.box)?.box ?? [0, 0, frame.columns, frame.rows];
  const buttons = {
    h: layerToggle("H", "Heat map", heat),
    b: layerToggle("B", "Boxes", hinted),
    l: layerToggle("L", "Landmarks", points),
    r: toggle("R", "Reconstruction", false, frame.has_reconstruction ? compare : null),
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

/** @param {Api.Result} result */
function whyNoPicture({ status, reason }) {
  if (status === "queued") return notice("Waiting to be scored", "The result will appear here.");
  if (status === "skipped") return notice("Skipped, so not checked", reason);
  if (status === "failed") return notice("Failed, so not checked", reason);
  if (!may("review")) return notice("No access to pictures", "They need the scope “review”.");
  return notice("The preview has expired", "Look at the image in the PACS to judge it.");
}

/**
 * Without `apply`, it is disabled.
 * @type {(key: string, text: string, on: boolean, apply: ((on: boolean) => void) | null) => HTMLElement}
 */
function toggle(key, text, on, apply) {
  const onclick = () => set(button.ariaPressed !== "true");
  const button = keyButton(".quiet", key, text, { onclick, disabled: !apply });
  /** @param {boolean} on */
  function set(on) {
    button.ariaPressed = `${on}`;
    apply?.(on);
  }
  set(on && !!apply);
  return button;
}

/** @type {(key: string, text: string, layer: Element | null) => HTMLElement} */
function layerToggle(key, text, layer) {
  /** @param {boolean} on */
  function show(on) {
    layersShown[key] = on;
    layer?.toggleAttribute("hidden", !on);
  }
  return toggle(key, text, layersShown[key], layer && show);
}
