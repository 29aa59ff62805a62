// Zoom and pan, by wheel, pointer or two fingers.

const MOST_ZOOM = 8;
export const STEP = 1.5;

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * The middle of the fingers on the screen, and how far they are apart.
 * @param {Map<number, PointerEvent>} pointers
 */
function grip(pointers) {
  const [a, b = a] = pointers.values();
  const span = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  return { clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2, span };
}

/** Shows the same part of the frame in every pane. `x` and `y` are the pixel in the middle. */
export class Camera {
  zoom = 1;
  x = 0;
  y = 0;

  /**
   * @param {HTMLElement[]} panes
   * @param {Api.Frame} frame
   * @param {AbortSignal} signal
   */
  constructor(panes, { rows, columns }, signal) {
    this.panes = panes;
    this.rows = rows;
    this.columns = columns;
    const watcher = new ResizeObserver(() => this.draw());
    watcher.observe(panes[0]);
    signal.addEventListener("abort", () => watcher.disconnect());
    for (const pane of panes) this.follow(pane);
  }

  /** @param {HTMLElement} pane */
  follow(pane) {
    /** @type {(place: {clientX: number, clientY: number}, factor: number) => void} */
    const zoomAt = ({ clientX, clientY }, factor) => {
      const { left, top, width, height } = pane.getBoundingClientRect();
      this.zoomBy(factor, clientX - left - width / 2, clientY - top - height / 2);
    };
    pane.addEventListener("wheel", (event) => {
      event.preventDefault();
      zoomAt(event, STEP ** (-event.deltaY / 200));
    });
    pane.addEventListener("dblclick", (event) => zoomAt(event, this.zoom > 1 ? 0 : 3));

    /** @type {Map<number, PointerEvent>} */
    const pointers = new Map();
    pane.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pane.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
    });
    for (const end of /** @type {const} */ (["pointerup", "pointercancel"])) {
      pane.addEventListener(end, (event) => pointers.delete(event.pointerId));
    }
    pane.addEventListener("pointermove", (event) => {
      if (!pointers.has(event.pointerId)) return;
      const before = grip(pointers);
      const now = grip(pointers.set(event.pointerId, event));
      this.x -= (now.clientX - before.clientX) / this.scale;
      this.y -= (now.clientY - before.clientY) / this.scale;
      zoomAt(now, before.span ? now.span / before.span : 1);
    });
  }

  /** Screen pixels for each of the image's. */
  get scale() {
    const { clientWidth, clientHeight } = this.panes[0];
    return this.zoom * Math.min(clientWidth / this.columns, clientHeight / this.rows);
  }

  /**
   * The point at `dx`, `dy` from the pane's middle stays where it is.
   * @param {number} factor
   */
  zoomBy(factor, dx = 0, dy = 0) {
    const before = this.scale;
    if (!before) return;
    this.zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.x += dx / before - dx / this.scale;
    this.y += dy / before - dy / this.scale;
    this.draw();
  }

  /** @param {Api.Box} box */
  focus([x, y, width, height]) {
    if (this.zoom > 1) return this.zoomBy(0);
    Object.assign(this, { x: x + width / 2, y: y + height / 2 });
    this.zoomBy(clamp(0.8 * Math.min(this.columns / width, this.rows / height), 1.6, 3));
  }

  draw() {
    const { scale, rows, columns } = this;
    if (!scale) return;
    const { clientWidth, clientHeight } = this.panes[0];
    /** @type {(middle: number, side: number, room: number) => number} */
    const inside = (middle, side, room) => {
      const margin = Math.min(room / scale, side) / 2;
      return clamp(middle, margin, side - margin);
    };
    this.x = inside(this.x, columns, clientWidth);
    this.y = inside(this.y, rows, clientHeight);
    for (const pane of this.panes) {
      pane.classList.toggle("zoomed", this.zoom > 1);
      Object.assign(/** @type {HTMLElement} */ (pane.firstChild).style, {
        width: `${columns * scale}px`,
        height: `${rows * scale}px`,
        left: `${clientWidth / 2 - this.x * scale}px`,
        top: `${clientHeight / 2 - this.y * scale}px`,
      });
    }
  }
}
