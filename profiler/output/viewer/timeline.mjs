// The timeline: weight over time, and the phase that the user drags over.

import { beginDrawing, byId, clamp, oncePerPaint, themeColor } from "./page.mjs";
import { moment } from "./words.mjs";

/** @import { Profile } from "./profile.mjs" */

const AXIS_HEIGHT = 16;
const TICK_DISTANCE = 90;
const SHORTEST_DRAG = 3;

/**
 * @param {number} least
 * @returns {number} The next of 1, 2, 5, 10, 20, ...
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

export class Timeline {
  canvas = byId("timeline", HTMLCanvasElement);
  /** @type {Float64Array} */
  weights = new Float64Array(0);
  /** @type {Float64Array | null} The part that the search or the chosen function accounts for. */
  marked = null;
  markColor = "found";
  /** @type {[number, number] | null} */
  slots = null;
  /** @type {number | null} Where the pointer went down. */
  dragStart = null;
  redraw = oncePerPaint(() => this.draw());

  /**
   * @param {Profile["time"]} time
   * @param {() => void} changed
   */
  constructor(time, changed) {
    this.time = time;
    this.changed = changed;
    const { canvas } = this;
    new ResizeObserver(this.redraw).observe(canvas);
    canvas.addEventListener("keydown", (event) => this.handleKey(event));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.dragStart = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.dragTo(event.offsetX));
    canvas.addEventListener("pointerup", (event) => this.dragTo(event.offsetX));
    canvas.addEventListener("lostpointercapture", () => (this.dragStart = null));
  }

  /** @param {[number, number] | null} slots */
  choose(slots) {
    if (String(slots) === String(this.slots)) return;
    this.slots = slots;
    this.redraw();
    this.changed();
  }

  /** @param {number} x */
  dragTo(x) {
    if (this.dragStart === null) return;
    const { slots } = this.time;
    const [first, last] = [Math.min(x, this.dragStart), Math.max(x, this.dragStart)].map((edge) =>
      clamp(Math.floor((edge / this.canvas.clientWidth) * slots), 0, slots - 1),
    );
    this.choose(Math.abs(x - this.dragStart) < SHORTEST_DRAG ? null : [first, last]);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const end = this.time.slots - 1;
    const step = Math.ceil(this.time.slots / 50);
    if (!this.slots) {
      this.choose([0, Math.min(5 * step - 1, end)]);
      return;
    }
    const [first, last] = this.slots;
    if (event.shiftKey) {
      this.choose([first, clamp(last + direction * step, first, end)]);
    } else {
      const shift = clamp(direction * step, -first, end - last);
      this.choose([first + shift, last + shift]);
    }
  }

  /** @returns {string} The chosen phase in words, or "". */
  describe() {
    if (!this.slots) return "";
    const { start, step } = this.time;
    const [from, to] = [this.slots[0], this.slots[1] + 1].map((slot) => start + slot * step);
    return `${moment(from, step)} to ${moment(to, step)}`;
  }

  draw() {
    const { context, width, height } = beginDrawing(this.canvas);
    const floor = height - AXIS_HEIGHT;
    const peak = Math.max(1, ...this.weights);
    const edge = (/** @type {number} */ slot) => Math.round((slot * width) / this.time.slots);
    const drawBars = (/** @type {Float64Array} */ weights, /** @type {string} */ color) => {
      context.fillStyle = themeColor(color);
      weights.forEach((weight, slot) => {
        const size = weight && Math.max(1, ((floor - 4) * weight) / peak);
        context.fillRect(edge(slot), floor - size, edge(slot + 1) - edge(slot) || 1, size);
      });
    };
    drawBars(this.weights, "bars");
    if (this.marked) drawBars(this.marked, this.markColor);

    if (this.slots) {
      const [left, right] = [edge(this.slots[0]), edge(this.slots[1] + 1)];
      context.fillStyle = themeColor("veil");
      context.fillRect(0, 0, left, floor);
      context.fillRect(right, 0, width - right, floor);
      context.strokeStyle = themeColor("accent");
      context.lineWidth = 2;
      context.strokeRect(left, 1, right - left, floor - 2);
    }
    this.drawAxis(context, width, floor);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {number} top
   */
  drawAxis(context, width, top) {
    if (!width) return;
    const { start, step, slots } = this.time;
    const perPixel = (step * slots) / width;
    const tick = roundStep(perPixel * TICK_DISTANCE);
    context.fillStyle = themeColor("muted");
    for (let at = Math.ceil(start / tick) * tick; at < start + step * slots; at += tick) {
      const x = Math.round((at - start) / perPixel);
      const label = moment(at, tick);
      context.fillRect(x, top, 1, 5);
      if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, top + 9);
    }
  }
}
