// How bright a picture is shown.

import { el } from "./dom.js";

const GLARE = 0.8; // mean grey level
const DIMMED = -0.8;

/**
 * Whether the picture is so white that it would dazzle in a dark room.
 * @param {HTMLImageElement} img
 */
export function glares(img) {
  const side = 16;
  const context = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true });
  if (!context) return false;
  context.drawImage(img, 0, 0, side, side);
  const reds = context.getImageData(0, 0, side, side).data.filter((_, i) => i % 4 === 0);
  return reds.reduce((sum, grey) => sum + grey) / reds.length > 255 * GLARE;
}

/** @type {(img: HTMLImageElement, dimmed: boolean) => HTMLElement} */
export function greySliders(img, dimmed) {
  const apply = () => {
    img.style.filter = `brightness(${3 ** +brightness.value}) contrast(${4 ** +contrast.value})`;
  };
  /** @type {(min: number, value: number) => HTMLInputElement} */
  const slider = (min, value) => {
    const input = el("input", { type: "range", min, max: 1, step: 0.05, value, oninput: apply });
    input.addEventListener("pointerup", () => input.blur()); // the arrow keys go back to the images
    return input;
  };
  const [brightness, contrast] = [slider(-1, dimmed ? DIMMED : 0), slider(0, 0)];
  apply();
  return el(".line", el("label", "Brightness", brightness), el("label", "Contrast", contrast));
}
