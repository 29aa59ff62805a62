// @ts-nocheck
// Zoom and pan.

const MOST_ZOOM = 8;
export const STEP = 1.5;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Shows the same part of the frame in every pane. `x` and `y` are the pixel in the middle. */
export class Camera {
  constructor(panes, { rows, columns }, signal) {
    Object.assign(this, { panes, rows, columns, zoom: 1, x: 0, y: 0 });
    const watcher = new ResizeObserver(() => this.draw());
    watcher.observe(panes[0]);
    signal.addEventListener("abort", () => watcher.disconnect());
    for (const pane of panes) {
      const zoomAt = (event, factor) => {
        event.preventDefault();
        const { left, top, width, height } = pane.getBoundingClientRect();
        this.zoomBy(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
      };
      pane.addEventListener("wheel", (event) => zoomAt(event, STEP ** (-event.deltaY / 200)));
      pane.addEventListener("dblclick", (event) => zoomAt(event, this.zoom > 1 ? 0 : 3));
      pane.addEventListener("pointerdown", (event) => pane.setPointerCapture(event.pointerId));
      pane.addEventListener("pointermove", (event) => {
        if (!pane.hasPointerCapture(event.pointerId)) return;
        this.x -= event.movementX / this.scale;
        this.y -= event.movementY / this.scale;
        this.draw();
      });
    }
  }

  /** Screen pixels for each of the image's. */
  get scale() {
    const { clientWidth, clientHeight } = this.panes[0];
    return this.zoom * Math.min(clientWidth / this.columns, clientHeight / this.rows);
  }

  /** The point at `dx`, `dy` from the pane's middle stays where it is. */
  zoomBy(factor, dx = 0, dy = 0) {
    const before = this.scale;
    this.zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.x += dx / before - dx / this.scale;
    this.y += dy / before - dy / this.scale;
    this.draw();
  }

  focus([x, y, width, height] = [0, 0, this.columns, this.rows]) {
    if (this.zoom > 1) return this.zoomBy(0);
    Object.assign(this, { x: x + width / 2, y: y + height / 2 });
    this.zoomBy(clamp(0.8 * Math.min(this.columns / width, this.rows / height), 1.6, 3));
  }

  draw() {
    const { scale, rows, columns } = this;
    if (!scale) return;
    const { clientWidth, clientHeight } = this.panes[0];
    const inside = (middle, side, room) => {
      const margin = Math.min(room / scale, side) / 2;
      return clamp(middle, margin, side - margin);
    };
    this.x = inside(this.x, columns, clientWidth);
    this.y = inside(this.y, rows, clientHeight);
    for (const pane of this.panes) {
      pane.classList.toggle("zoomed", this.zoom > 1);
      Object.assign(pane.firstChild.style, {
        width: `${columns * scale}px`,
        height: `${rows * scale}px`,
        left: `${clientWidth / 2 - this.x * scale}px`,
        top: `${clientHeight / 2 - this.y * scale}px`,
      });
    }
  }
}
