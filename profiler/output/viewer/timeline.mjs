// The timeline: weight over time, the recording's marks and pauses, and the chosen phase.

import { drawAxis } from "./axis.mjs";
import { beginDrawing, byId, clamp, oncePerPaint, showTooltip, themeColor } from "./page.mjs";
import { moment } from "./words.mjs";

/** @import { Mark, Profile } from "./profile.mjs" */

const AXIS_HEIGHT = 16;
const LABEL_HEIGHT = 14;
const SHORTEST_DRAG = 3;
const NARROWEST_BAR = 2;
/** How near a mark the pointer must come to be told of it. */
const MARK_REACH = 5;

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
  isDragging = false;
  /** The time between samples, where they measure time; else 0. */
  period = 0;
  /** @type {[number, number][]} */
  pauses = [];
  redraw = oncePerPaint(() => this.draw());

  /**
   * @param {Profile} profile
   * @param {() => void} changed
   */
  constructor({ time, marks }, changed) {
    this.time = time;
    this.changed = changed;
    const end = time.start + time.step * time.slots;
    this.marks = marks.filter(
      (mark) => mark.kind === "text" && mark.time >= time.start && mark.time < end,
    );
    for (const { kind, time: at } of marks) {
      const open = this.pauses.at(-1)?.[1] === Infinity;
      if (kind === "pause" && !open) this.pauses.push([at, Infinity]);
      if (kind === "resume" && open) this.pauses[this.pauses.length - 1][1] = at;
    }
    const { canvas } = this;
    new ResizeObserver(this.redraw).observe(canvas);
    canvas.addEventListener("keydown", (event) => this.handleKey(event));
    canvas.addEventListener("mousemove", (event) => showTooltip(this.markAt(event.offsetX), event));
    canvas.addEventListener("mouseleave", (event) => showTooltip(null, event));
    this.takeDrags(canvas, () => this.choose(null));
  }

  /**
   * @param {HTMLElement} surface Dragging over it chooses a phase.
   * @param {(pointer: PointerEvent) => void} clicked
   */
  takeDrags(surface, clicked) {
    const x = (/** @type {PointerEvent} */ event) =>
      event.clientX - this.canvas.getBoundingClientRect().left;
    surface.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.dragStart = x(event);
      surface.setPointerCapture(event.pointerId);
    });
    surface.addEventListener("pointermove", (event) => this.dragTo(x(event)));
    surface.addEventListener("pointerup", (event) => {
      this.dragTo(x(event));
      if (this.dragStart !== null && !this.isDragging) clicked(event);
    });
    surface.addEventListener("lostpointercapture", () => {
      this.dragStart = null;
      this.isDragging = false;
    });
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
    this.isDragging ||= Math.abs(x - this.dragStart) >= SHORTEST_DRAG;
    if (!this.isDragging) return;
    const { slots } = this.time;
    const [first, last] = [Math.min(x, this.dragStart), Math.max(x, this.dragStart)].map((edge) =>
      clamp(Math.floor((edge / this.canvas.clientWidth) * slots), 0, slots - 1),
    );
    this.choose([first, last]);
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

  /** @param {number} time */
  x(time) {
    const { start, step, slots } = this.time;
    return ((time - start) / (step * slots)) * this.canvas.clientWidth;
  }

  /** @returns {number} The slots in a bar: enough to see, and to hold a sample. */
  get barSlots() {
    const { slots, step } = this.time;
    const visible = (slots * NARROWEST_BAR) / (this.canvas.clientWidth || 1);
    return Math.max(1, Math.ceil(visible), Math.min(Math.round(this.period / step), slots >> 4));
  }

  /**
   * @param {number} x
   * @returns {string[] | null} A tooltip for the mark or pause there.
   */
  markAt(x) {
    const { step } = this.time;
    const distance = (/** @type {Mark} */ mark) => Math.abs(this.x(mark.time) - x);
    const [mark] = this.marks
      .filter((one) => distance(one) <= MARK_REACH)
      .sort((a, b) => distance(a) - distance(b));
    if (mark) return [mark.text, `mark at ${moment(mark.time, step)}`];
    const pause = this.pauses.find(([from, to]) => this.x(from) <= x && x <= this.x(to));
    if (!pause) return null;
    const end = pause[1] === Infinity ? "the end" : moment(pause[1], step);
    return ["paused", `nothing was sampled from ${moment(pause[0], step)} to ${end}`];
  }

  /**
   * What the timeline and the lanes both show over their bars: pauses, marks and the phase.
   * @param {CanvasRenderingContext2D} context With its origin at the start of time.
   * @param {number} height
   */
  drawOverlay(context, height) {
    const width = this.canvas.clientWidth;
    context.strokeStyle = themeColor("bars");
    context.lineWidth = 1;
    for (const pause of this.pauses) {
      const [left, right] = pause.map((time) => clamp(this.x(time), 0, width));
      context.save();
      context.beginPath();
      context.rect(left, 0, right - left, height);
      context.clip();
      context.beginPath();
      for (let x = left - height; x < right; x += 7) {
        context.moveTo(x, height);
        context.lineTo(x + height, 0);
      }
      context.stroke();
      context.restore();
    }
    if (this.slots) {
      const [left, right] = [this.slots[0], this.slots[1] + 1].map(
        (slot) => (slot * width) / this.time.slots,
      );
      context.fillStyle = themeColor("veil");
      context.fillRect(0, 0, left, height);
      context.fillRect(right, 0, width - right, height);
      context.fillStyle = themeColor("accent");
      for (const x of [left, right]) context.fillRect(clamp(x - 1, 0, width - 2), 0, 2, height);
    }
    context.fillStyle = themeColor("mark");
    for (const { time } of this.marks) context.fillRect(Math.floor(this.x(time)), 0, 1, height);
  }

  /**
   * A label that would cover an earlier one is left to the tooltip.
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   */
  drawLabels(context, width) {
    const pauses = this.pauses
      .filter(([, to]) => this.x(to) > 0)
      .map(([time]) => ({ time, text: "paused", color: "muted" }));
    const labels = [...pauses, ...this.marks.map((mark) => ({ ...mark, color: "mark" }))];
    let taken = 0;
    for (const { time, text, color } of labels.sort((a, b) => a.time - b.time)) {
      const x = Math.max(0, Math.floor(this.x(time)));
      if (x < taken || x > width) continue;
      const label = text.length > 32 ? `${text.slice(0, 31)}…` : text;
      const size = context.measureText(label).width + 8;
      const left = Math.min(x, width - size);
      if (left < taken) continue;
      context.fillStyle = themeColor(color);
      context.fillRect(left, 0, size, LABEL_HEIGHT);
      context.fillStyle = themeColor("page");
      context.fillText(label, left + 4, LABEL_HEIGHT / 2 + 1);
      taken = left + size + 1;
    }
  }

  draw() {
    const { context, width, height } = beginDrawing(this.canvas);
    const { start, step, slots } = this.time;
    const { barSlots } = this;
    const floor = height - AXIS_HEIGHT;
    const room = floor - 3 - (this.marks.length || this.pauses.length ? LABEL_HEIGHT : 0);
    const barsOf = (/** @type {Float64Array} */ weights) => {
      const bars = new Float64Array(Math.ceil(slots / barSlots));
      weights.forEach((weight, slot) => (bars[Math.floor(slot / barSlots)] += weight));
      return bars;
    };
    const all = barsOf(this.weights);
    const peak = Math.max(1, ...all);
    const edge = (/** @type {number} */ bar) => Math.round((bar * barSlots * width) / slots);
    const drawBars = (/** @type {Float64Array} */ bars, /** @type {string} */ color) => {
      context.fillStyle = themeColor(color);
      bars.forEach((weight, bar) => {
        const size = weight && Math.max(1, (room * weight) / peak);
        context.fillRect(edge(bar), floor - size, edge(bar + 1) - edge(bar) || 1, size);
      });
    };
    drawBars(all, "bars");
    if (this.marked) drawBars(barsOf(this.marked), this.markColor);
    this.drawOverlay(context, floor);
    this.drawLabels(context, width);
    drawAxis(context, { start, size: step * slots, width, top: floor });
  }
}
