// An image's preview, with its landmarks and the places of its unmet checks.

import { request } from "../api.js";
import { el, put, svg } from "../dom.js";
import { may } from "../session.js";

/**
 * It is fetched only once it is in view, since the audit log records it as seen.
 * @type {(id: string, kept: boolean, signal: AbortSignal, marks?: Child) => HTMLElement}
 */
export function picture(id, kept, signal, marks) {
  if (!kept) return el(".picture", "The preview has expired. See the image in the PACS.");
  if (!may(["review", "own"])) return el(".picture", "No access to pictures");
  const node = el(".picture");
  async function load() {
    const { body } = await request(`quality/images/${id}/preview`, { signal });
    const img = el("img", { alt: "The mammogram", src: URL.createObjectURL(body) });
    await img.decode().finally(() => URL.revokeObjectURL(img.src));
    put(node, img, marks);
  }
  const watcher = new IntersectionObserver((changes) => {
    if (!changes.at(-1)?.isIntersecting) return;
    watcher.disconnect();
    load().catch(() => put(node, "The picture did not load."));
  });
  watcher.observe(node);
  signal.addEventListener("abort", () => watcher.disconnect());
  return node;
}

/** @param {Quality.ExaminedImage} image */
export function landmarks({ landmarks: found, checks, size, nipple_line }) {
  if (!size) return null;
  const { nipple, pectoral_line: muscle, inframammary_fold: fold } = found ?? {};
  const r = Math.max(...size) / 70;
  /** @type {(kind: string, from: Api.Point, to: Api.Point) => SVGElement} */
  const line = (kind, [x1, y1], [x2, y2]) => svg(`line.${kind}`, { x1, y1, x2, y2 });
  const boxes = Object.values(checks).map(({ met, box }) => {
    if (met !== false || !box) return null;
    const [x, y, width, height] = box;
    return svg("rect", { x, y, width, height });
  });
  return svg(
    "svg.landmarks",
    { viewBox: `0 0 ${size.join(" ")}`, role: "img", "aria-label": "Landmarks" },
    muscle && line("muscle", ...muscle),
    nipple_line && line("nipple-line", ...nipple_line),
    nipple && svg("circle.nipple", { cx: nipple[0], cy: nipple[1], r }),
    fold && svg("circle.fold", { cx: fold[0], cy: fold[1], r }),
    boxes,
  );
}
